"""Making a template and a policy from an orphan's copies, so that Karmada manages them again as they are."""

import copy
from collections.abc import Mapping

from fedctl.base.advice import advised
from fedctl.base.changes import differences
from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, Ref, dig, digest
from fedctl.base.text import some_of
from fedctl.workloads import advice, bindings, selectors
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.inventory import replicas_of, with_replicas

_JOB_LABELS = (
    "controller-uid",
    "batch.kubernetes.io/controller-uid",
    "job-name",
    "batch.kubernetes.io/job-name",
)
_MEMBERS_NOTES = (
    *(
        "deployment.kubernetes.io/",
        "deprecated.daemonset.",
        "pv.kubernetes.io/",
        "kubectl.kubernetes.io/last-applied",
    ),
    *("volume.kubernetes.io/", "volume.beta.kubernetes.io/storage-provisioner"),
)
_MEMBERS_FIELDS = {
    "Service": ("clusterIP", "clusterIPs", "healthCheckNodePort"),
    "PersistentVolumeClaim": ("volumeName",),
    "Pod": ("nodeName",),
}
"""Karmada keeps these as each member has them."""
_LONGEST_POLICY_NAME = 63


def _is_the_users(key: str) -> bool:
    is_karmadas = key.partition("/")[0].endswith("karmada.io") and not key.endswith("/retain-replicas")
    return not (is_karmadas or key.startswith(_MEMBERS_NOTES))


def as_a_template(live: Obj) -> Obj:
    """Without what the member or Karmada has added."""
    obj, ref = copy.deepcopy({key: value for key, value in live.items() if key != "status"}), Ref.of(live)
    sections = {
        section: {k: v for k, v in dig(live, "metadata", section, default={}).items() if _is_the_users(k)}
        for section in ("labels", "annotations")
    }
    obj["metadata"] = {
        key: value
        for key, value in ({"name": ref.name, "namespace": ref.namespace} | sections).items()
        if value
    }
    spec = obj.get("spec") or {}
    if spec.get("clusterIP") != "None":
        for field in _MEMBERS_FIELDS.get(ref.kind, ()):
            spec.pop(field, None)
    if ref.kind == "Job" and not spec.get("manualSelector"):
        spec.pop("selector", None)
        for labels in (dig(spec, "template", "metadata", "labels", default={}), sections["labels"]):
            for key in _JOB_LABELS:
                labels.pop(key, None)
    if ref.kind == "ServiceAccount":
        obj.pop("secrets", None)
    return obj


def _placement(replicas: Mapping[str, int | None]) -> Obj:
    placement: Obj = {"clusterAffinity": {"clusterNames": sorted(replicas)}}
    if len(set(replicas.values())) > 1:
        weights = [
            {"targetCluster": {"clusterNames": [name]}, "weight": count}
            for name, count in sorted(replicas.items())
        ]
        placement["replicaScheduling"] = {
            "replicaSchedulingType": "Divided",
            "replicaDivisionPreference": "Weighted",
            "weightPreference": {"staticWeightList": weights},
        }
    return placement


def _policy(template: Obj, placement: Obj, federation: Federation) -> Obj:
    """It outranks every policy that would claim the template, and deletes nothing if someone deletes it."""
    ref = Ref.of(template)
    kind = bindings.POLICIES if ref.namespace else bindings.CLUSTER_POLICIES
    name = bindings.binding_ref(ref).name
    if (
        len(name) > _LONGEST_POLICY_NAME
        or kind._replace(name=name, namespace=ref.namespace) in federation.policies
    ):
        name = f"{name[: _LONGEST_POLICY_NAME - 9].rstrip('.-')}-{digest([ref, placement])[:8]}"
    rivals = selectors.claimants(federation.policies.values(), template)
    spec: Obj = {
        "resourceSelectors": [{"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name}],
        "placement": placement,
        **({"priority": max(map(selectors.priority_of, rivals)) + 1} if rivals else {}),
    }
    metadata = {"name": name} | ({"namespace": ref.namespace} if ref.namespace else {})
    return {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": metadata, "spec": spec}


def _merged(ref: Ref, copies: Mapping[str, Obj]) -> tuple[Obj, Obj]:
    """The template, and the placement that gives each member what it has."""
    templates = {member: as_a_template(obj) for member, obj in sorted(copies.items())}
    replicas = {member: replicas_of(obj) for member, obj in templates.items()}
    (first, template), *others = templates.items()
    can_divide = ref.kind in bindings.COUNTS_READY_REPLICAS and all(replicas.values())
    for member, other in others:
        if fields := list(
            differences(template, with_replicas(other, replicas[first]) if can_divide else other)
        ):
            raise RefusedError(
                f"the copies of {ref} on {first} and {member} differ in {some_of(fields)}",
                next_step="make them equal, or take back one: "
                f"{advised(f'orphans adopt {advice.naming(ref)} -C {first}')}",
            )
    placement = _placement(replicas)
    if "replicaScheduling" in placement:
        template = with_replicas(template, sum(count or 0 for count in replicas.values()))
    return template, placement


def objects_for(orphans: Mapping[Ref, Mapping[str, Obj]], federation: Federation) -> list[Obj]:
    """In the order in which to create them. A policy comes before its template, so that no other claims that."""
    namespaces = {Ref("v1", "Namespace", ref.namespace) for ref in orphans if ref.namespace}
    present = federation.templates([*orphans, *namespaces])
    if known := [ref for ref in orphans if ref in present]:
        members = some_of(sorted(orphans[known[0]]))
        raise RefusedError(
            f"the control plane has a {known[0]} of its own, which it does not send to {members}",
            next_step=advice.edit(
                f"let its policy choose {members}, and Karmada takes that copy back",
                bindings.claim_on(present[known[0]]),
            ),
        )
    # Karmada sends every namespace to every member, with no policy.
    made = {
        ref: {"apiVersion": "v1", "kind": ref.kind, "metadata": {"name": ref.name}}
        for ref in namespaces - present.keys()
    }
    rest = []
    for ref, copies in sorted(orphans.items(), key=lambda entry: (bool(entry[0].namespace), str(entry[0]))):
        template, placement = _merged(ref, copies)
        if ref.kind == "Namespace":
            made[ref] = template
        else:
            rest += [_policy(template, placement, federation), template]
    return [*made.values(), *rest]
