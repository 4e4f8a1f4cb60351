"""The tokens with which a control plane acts in a member: made there, and copied here."""

from dataclasses import dataclass, field

from fedctl.base import invocation
from fedctl.base.objects import Obj, Ref, dig, encode, secret, secret_text
from fedctl.base.parallel import map_at_once
from fedctl.config.models.member import Member
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.manifests import member as manifests

_TOKEN_SECONDS = 30
_NAMESPACE_SECONDS = 90


@dataclass(frozen=True)
class Credentials:
    token: str = field(repr=False)
    impersonator_token: str = field(repr=False)
    ca_bundle: str = field(repr=False)


def ensure_namespace(gate: Gate, wanted: Obj) -> None:
    """One that exists keeps its labels. One that a departure is still deleting is waited for."""
    ref = Ref.of(wanted)

    def state() -> str | None:
        live = gate.cluster.get(ref)
        return "absent" if live is None else None if dig(live, "metadata", "deletionTimestamp") else "present"

    limit, what = invocation.wait_limit(_NAMESPACE_SECONDS), f"{ref} to finish terminating"
    if (state() or poll(gate.cluster, state, timeout=limit, what=what, interval=0.5, about=ref)) == "absent":
        gate.create_unless_there(wanted)


def await_token(gate: Gate, empty: Obj) -> dict[str, str]:
    return _token_in(gate, gate.ensure(empty), empty)


def _token_in(gate: Gate, live: Obj, empty: Obj) -> dict[str, str]:
    def filled() -> Obj | None:
        found = gate.cluster.get(Ref.of(empty))
        # Kubernetes deletes a token's Secret while its cache still shows the account's predecessor.
        found = found or gate.ensure(empty)
        return found if dig(found, "data", "token") else None

    if not (dig(live, "data", "token") or gate.dry_run):
        live = poll(
            gate.cluster,
            filled,
            timeout=invocation.wait_limit(_TOKEN_SECONDS),
            what=f"a token in {Ref.of(empty)}",
            interval=0.03,
            state=lambda: "the member's kube-controller-manager has not filled it in",
        )
    return secret_text(live)


def obtain(gate: Gate, member: Member, *, renew: bool) -> Credentials:
    """`gate` leads to the member."""
    accounts = manifests.accounts(member.name, member.cluster_namespace)
    tokens = manifests.account_tokens(member.name, member.cluster_namespace)
    ensure_namespace(gate, manifests.namespace(member.cluster_namespace))
    if renew:
        # A new Secret alone would get the very same token, which is tied to the account's UID.
        map_at_once(gate.delete, [Ref.of(obj) for obj in tokens])
        map_at_once(gate.delete, [Ref.of(obj) for obj in accounts if obj["kind"] == "ServiceAccount"])
    # In turn, since more connections cost more than they save. Kubernetes fills the Secrets meanwhile.
    service_accounts = [obj for obj in accounts if obj["kind"] == "ServiceAccount"]
    rbac = [obj for obj in accounts if obj not in service_accounts]
    for account in service_accounts:
        gate.ensure(account)
    applied = [gate.ensure(empty) for empty in tokens]
    for role_or_binding in rbac:
        gate.ensure(role_or_binding)
    own, impersonator = (_token_in(gate, live, empty) for live, empty in zip(applied, tokens, strict=True))
    return Credentials(own.get("token", ""), impersonator.get("token", ""), own.get("ca.crt", ""))


def with_authority(credentials: Credentials, ca_pem: str | None) -> Credentials:
    """An endpoint outside the cluster may have another CA than the one that its Pods see."""
    bundle = credentials.ca_bundle
    if ca_pem and ca_pem.strip() not in bundle:
        bundle = f"{bundle.strip()}\n{ca_pem.strip()}\n".lstrip()
    return Credentials(credentials.token, credentials.impersonator_token, bundle)


def is_stale(control_plane: Cluster, member: Member, credentials: Credentials) -> bool:
    held = control_plane.get(Ref("v1", "Secret", member.name, member.cluster_namespace))
    return secret_text(held).get("token") != credentials.token


def _secret_names(member: Member) -> tuple[str, str]:
    return member.name, f"{member.name}-impersonator"


def _owned_by(cluster: Obj | None) -> list[Obj]:
    control = {"controller": True, "blockOwnerDeletion": True}
    return [manifests.owner_reference(cluster) | control] if cluster else []


def tie_to(gate: Gate, member: Member, cluster: Obj) -> None:
    """Make the Cluster the owner of the Secrets that were published before it."""
    patch = {"metadata": {"ownerReferences": _owned_by(cluster)}}
    refs = [Ref("v1", "Secret", name, member.cluster_namespace) for name in _secret_names(member)]
    map_at_once(lambda ref: gate.patch(ref, patch), refs)


def publish(gate: Gate, member: Member, credentials: Credentials, owner: Obj | None) -> None:
    """Put them into the control plane."""
    references = _owned_by(owner)

    def put(entry: tuple[str, dict[str, str]]) -> None:
        name, files = entry
        wanted = secret(name, member.cluster_namespace, manifests.OWNER, files)
        wanted["metadata"]["ownerReferences"] = references
        # Before a member has a Cluster, it seldom has Secrets.
        if owner is None and not gate.dry_run and gate.create_unless_there(wanted):
            return
        # An agent may create and patch its Secrets, but not apply them.
        if (live := gate.cluster.get(Ref.of(wanted))) is None:
            gate.create(wanted)
            return
        differs = secret_text(live).get("token") != files["token"]
        patch: Obj = {"data": {key: encode(text) for key, text in files.items()}} if differs else {}
        # A Secret left by an earlier member of this name must not be collected along with that one.
        owners = [entry["uid"] for entry in dig(live, "metadata", "ownerReferences", default=[])]
        if owners != [entry["uid"] for entry in references]:
            patch["metadata"] = {"ownerReferences": references}
        if patch:
            gate.patch(Ref.of(wanted), patch)

    own = {"token": credentials.token, "caBundle": credentials.ca_bundle}
    map_at_once(
        put, zip(_secret_names(member), (own, {"token": credentials.impersonator_token}), strict=True)
    )
