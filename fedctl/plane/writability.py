"""Whether the user's own webhooks and admission policies let an operation write what it must."""

from collections.abc import Collection, Iterator

from fedctl.base.advice import in_the_control_plane
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import FIELD_MANAGER, Obj, Ref, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.check.checks import Finding, Problem
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate, is_applied_from
from fedctl.kube.http.limits import pause
from fedctl.kube.paths import path_of
from fedctl.manifests import control_plane
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.install import Install
from fedctl.plane.access import admin
from fedctl.plane.store import crds_of

CHECK = "Writes"
OWN_WEBHOOKS = ("mutating-config", "validating-config", "fedctl-member-filter")
OWN_RULES = frozenset({*OWN_WEBHOOKS, "fedctl-registration", "fedctl-agents", "fedctl-move"})
_KINDS = [
    Ref("admissionregistration.k8s.io/v1", kind)
    for kind in (
        "MutatingWebhookConfiguration",
        "ValidatingWebhookConfiguration",
        "ValidatingAdmissionPolicyBinding",
    )
]
_WORKS = Ref("work.karmada.io/v1alpha1", "Work")
_LONGEST_WEBHOOK_SECONDS = 35


def _listed(cluster: Cluster, kind: Ref, **query: str) -> list[Obj]:
    try:
        items = cluster.request("GET", path_of(kind), query=query).json()["items"]
    except ApiError as error:
        if error.status != 404:
            raise
        return []
    return [{"apiVersion": kind.api_version, "kind": kind.kind} | item for item in items]


def _rules(cluster: Cluster) -> list[Obj]:
    return [obj for found in map_at_once(lambda kind: _listed(cluster, kind), _KINDS) for obj in found]


def remove(gate: Gate, names: Collection[str]) -> None:
    """No webhook or policy is asked about deleting another, so this always works."""
    if names and any([gate.delete(Ref.of(rule)) for rule in _rules(gate.cluster) if name_of(rule) in names]):  # noqa: C419
        # The API server learns of it from a cache of its own.
        pause(1, gate.cluster.cancel)


def _needed_writes(cluster: Cluster, blueprint: Blueprint, *, suspends_works: bool) -> list[Obj]:
    """An object that is as it should be is not written, so a policy that would refuse it does no harm."""
    install = blueprint.install
    own = [
        control_plane.marker(install),
        *blueprint.namespaces,
        *blueprint.control_plane_objects,
        *control_plane.definitions(install, crds_of(install)),
    ]
    live = map_at_once(cluster.get, list(map(Ref.of, own)))
    changed = [
        obj for obj, found in zip(own, live, strict=True) if not (found and is_applied_from(found, obj))
    ]
    place = {"name": "karmada-controller-manager", "namespace": install.namespace}
    lease = {"apiVersion": "coordination.k8s.io/v1", "kind": "Lease", "metadata": place}
    works = [
        {"apiVersion": _WORKS.api_version, "kind": _WORKS.kind, "spec": {"suspendDispatching": True}}
        | {"metadata": {key: work["metadata"][key] for key in ("name", "namespace")}}
        for work in (_listed(cluster, _WORKS, limit="1") if suspends_works else [])
    ]
    return [*changed, lease, *works, control_plane.dry_run_policy()]


def _refusal(cluster: Cluster, obj: Obj) -> str:
    try:
        cluster.request(
            "PATCH",
            path_of(Ref.of(obj)),
            query={"dryRun": "All", "fieldManager": FIELD_MANAGER, "force": "true"},
            body=obj,
            content_type="application/apply-patch+yaml",
            timeout=_LONGEST_WEBHOOK_SECONDS,
            retry_for=0,
        )
    except ApiError as error:
        return error.message
    return ""


def _is_named_in(message: str, rule: Obj) -> bool:
    webhooks = (f'webhook "{webhook["name"]}"' for webhook in rule.get("webhooks", []))
    return any(mention in message for mention in (*webhooks, f"binding '{name_of(rule)}'"))


def findings(cluster: Cluster, blueprint: Blueprint, *, in_a_backup: bool = False) -> Iterator[Finding]:
    """Every write is a dry run. Without a rule of the user's, there is none."""
    if not (rules := [rule for rule in _rules(cluster) if name_of(rule) not in OWN_RULES]):
        return
    writes = _needed_writes(cluster, blueprint, suspends_works=in_a_backup)
    refusals = list(zip(writes, map_at_once(lambda obj: _refusal(cluster, obj), writes), strict=True))
    for rule in rules:
        if refused := [(obj, message) for obj, message in refusals if _is_named_in(message, rule)]:
            (obj, message), name = refused[0], name_of(rule)
            way = (
                f"leave it out of the restored data with --without-admission-rule {name}"
                if in_a_backup
                else "delete it, " + in_the_control_plane(f"delete {rule['kind'].lower()} {name}")
            )
            cause = f"the {Ref.of(rule)} refuses a write that the control plane needs: {Ref.of(obj)}"
            yield Finding(CHECK, Problem(cause, f"repair it, or {way}", [message[:400]]))


def of_the_running(host: Cluster, present: Install, wanted: Blueprint) -> list[Finding]:
    """An API server that is down says nothing, and may be what the operation is to repair."""
    try:
        with admin.connect(host, present, Reporter(), as_mover=present.state.refuses_writes) as cluster:
            return list(findings(cluster, wanted))
    except CancelledError:
        raise
    except FedctlError:
        return []
