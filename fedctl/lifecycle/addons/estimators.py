"""An estimator's own, read-only identity in its member."""

from dataclasses import replace

from fedctl.base.documents import dump_yaml
from fedctl.base.errors import FedctlError, InputError, RefusedError, not_one_of
from fedctl.base.objects import Obj, Ref, dig, encode, name_of, secret_text
from fedctl.config.models.member import CLUSTER_NAMESPACE
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.paths import path_of
from fedctl.manifests.member import OWNER
from fedctl.manifests.render import render
from fedctl.member.cluster import credentials, membership, readiness
from fedctl.member.cluster.lookup import list_members


def find_member(control_plane: Cluster, name: str) -> Obj:
    members = {name_of(obj): obj for obj in list_members(control_plane)}
    if name not in members:
        raise InputError(
            f"--cluster: {not_one_of(name, members)}" if members else "the control plane has no members"
        )
    return members[name]


def open_member(control_plane: Cluster, member: Obj, given: Target | None) -> Cluster:
    """Without a kubeconfig, through Karmada's proxy, which reaches the member just as the estimator must."""
    name = name_of(member)
    if why := readiness.why_unreachable(control_plane, name):
        raise FedctlError(
            f"the control plane cannot reach {name} at {dig(member, 'spec', 'apiEndpoint')}", details=[why]
        )
    own = control_plane.target
    target = given or replace(own, server=f"{own.server}{path_of(Ref.of(member))}/proxy")
    cluster = Cluster(target, f"member {name}", control_plane.cancel)
    if given and membership.identity_of(cluster) != dig(member, "spec", "id"):
        cluster.close()
        raise RefusedError(f"{given.server} is not the member {name}")
    return cluster


def _objects(member: Obj, owners: list[Obj]) -> list[Obj]:
    namespace = dig(member, "spec", "secretRef", "namespace", default=CLUSTER_NAMESPACE)
    return render("member/estimator", OWNER, member=name_of(member), namespace=namespace, owners=owners)


def grant(remote: Gate, control_plane: Cluster, member: Obj) -> str:
    """The estimator's kubeconfig."""
    name, spec = name_of(member), member["spec"]
    role = Ref("rbac.authorization.k8s.io/v1", "ClusterRole", f"karmada-controller-manager:karmada-{name}")
    uid = dig(remote.cluster.get(role), "metadata", "uid")
    owners = (
        [{"apiVersion": role.api_version, "kind": role.kind, "name": role.name, "uid": uid}] if uid else []
    )
    *supporting, empty = _objects(member, owners)
    for obj in supporting:
        remote.ensure(obj)
    token = credentials.await_token(remote, empty)
    known = Ref("v1", "Secret", dig(spec, "secretRef", "name", default=name), empty["metadata"]["namespace"])
    authority = secret_text(control_plane.get(known)).get("caBundle") or token.get("ca.crt", "")
    trust = (
        {"insecure-skip-tls-verify": True}
        if spec.get("insecureSkipTLSVerification")
        else {"certificate-authority-data": encode(authority)}
    )
    cluster = {
        "server": spec["apiEndpoint"],
        **trust,
        **({"proxy-url": spec["proxyURL"]} if spec.get("proxyURL") else {}),
    }
    return dump_yaml(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": name, "cluster": cluster}],
            "users": [{"name": "estimator", "user": {"token": token.get("token", "")}}],
            "contexts": [{"name": name, "context": {"cluster": name, "user": "estimator"}}],
            "current-context": name,
        }
    )


def revoke(remote: Gate, member: Obj) -> None:
    for obj in reversed(_objects(member, [])):
        remote.delete_own(Ref.of(obj))
