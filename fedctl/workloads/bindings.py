"""Reading ResourceBindings and ClusterResourceBindings, which say where one object goes."""

import json
from collections.abc import Mapping
from typing import Any

from fedctl.base.objects import Obj, Ref, annotation, condition, dig, labels_of, lean
from fedctl.base.parallel import map_at_once
from fedctl.base.text import some_of
from fedctl.kube.client import Cluster

BINDINGS = Ref("work.karmada.io/v1alpha2", "ResourceBinding")
CLUSTER_BINDINGS = BINDINGS._replace(kind="ClusterResourceBinding")
POLICIES = Ref("policy.karmada.io/v1alpha1", "PropagationPolicy")
CLUSTER_POLICIES = POLICIES._replace(kind="ClusterPropagationPolicy")
OVERRIDES = POLICIES._replace(kind="OverridePolicy")
CLUSTER_OVERRIDES = POLICIES._replace(kind="ClusterOverridePolicy")
DEFAULT_SCHEDULER = "default-scheduler"
APPLIED_PLACEMENT = "policy.karmada.io/applied-placement"
COUNTS_READY_REPLICAS = ("Deployment", "StatefulSet", "ReplicaSet")
"""Their status leaves `readyReplicas` out while it is zero."""
_ID_LABELS = ("resourcebinding.karmada.io/permanent-id", "clusterresourcebinding.karmada.io/permanent-id")

Shares = dict[str, int]
"""Replicas by member. An object without replicas has 0 on each."""


def binding_ref(obj: Ref) -> Ref:
    name = f"{obj.name.replace(':', '.')}-{obj.kind}".lower()
    return (BINDINGS if obj.namespace else CLUSTER_BINDINGS)._replace(name=name, namespace=obj.namespace)


def list_bindings(plane: Cluster, *, namespace: str = "", labels: str = "") -> list[Obj]:
    refs = [BINDINGS._replace(namespace=namespace), *([] if namespace else [CLUSTER_BINDINGS])]
    lists = map_at_once(lambda ref: plane.list_with_version(ref, labels=labels, trim=lean)[0], refs)
    return [entry for found in lists for entry in found]


def object_of(binding: Obj) -> Ref:
    named = binding["spec"]["resource"]
    return Ref(named["apiVersion"], named["kind"], named["name"], named.get("namespace", ""))


def id_selector(obj: Obj) -> str:
    """The label that a binding shares with its Works; empty for any other Work."""
    return next((f"{key}={value}" for key, value in labels_of(obj).items() if key in _ID_LABELS), "")


def id_label_of(policy: Ref) -> str:
    return f"{policy.kind.lower()}.karmada.io/permanent-id"


def claim_on(obj: Obj) -> Ref | None:
    """The policy whose marks an object or its binding carries."""
    for kind in (POLICIES, CLUSTER_POLICIES):
        name, namespace = (
            annotation(obj, f"{kind.kind.lower()}.karmada.io/{key}") for key in ("name", "namespace")
        )
        if name and labels_of(obj).get(id_label_of(kind)):
            return kind._replace(name=name, namespace=namespace)
    return None


def _shares(entries: list[Obj] | None) -> Shares:
    return {entry["name"]: entry.get("replicas", 0) for entry in entries or []}


def shares_of(binding: Obj) -> Shares:
    return _shares(binding["spec"].get("clusters"))


def with_spec(binding: Obj, **fields: object) -> Obj:
    return binding | {"spec": binding["spec"] | fields}


def entries_of(shares: Shares) -> list[Obj]:
    return [{"name": name} | ({"replicas": count} if count else {}) for name, count in shares.items()]


def with_shares(binding: Obj, shares: Shares) -> Obj:
    return with_spec(binding, clusters=entries_of(shares))


def _required_by(binding: Obj) -> dict[Ref, Shares]:
    return {
        BINDINGS._replace(name=entry["name"], namespace=entry.get("namespace", "")): _shares(
            entry.get("clusters")
        )
        for entry in binding["spec"].get("requiredBy") or []
    }


def needed_by(binding: Obj) -> dict[Ref, Shares]:
    """The bindings that take this object along as a dependency, each with the members that it was last seen on."""
    return {ref: shares for ref, shares in _required_by(binding).items() if ref[2:] != Ref.of(binding)[2:]}


def sent_ahead(binding: Obj) -> Shares:
    """The copies that fedctl has started before it moves replicas there. The binding names itself as their user."""
    return next(
        (shares for ref, shares in _required_by(binding).items() if ref[2:] == Ref.of(binding)[2:]), {}
    )


def copies_of(binding: Obj) -> Shares:
    """Wherever Karmada keeps a copy, for whatever reason."""
    evicted = {task["fromCluster"]: task.get("replicas", 0) for task in evictions_of(binding)}
    return evicted | dict.fromkeys(targets_of(binding), 0) | sent_ahead(binding) | shares_of(binding)


def targets_of(binding: Obj) -> list[str]:
    return sorted(set(shares_of(binding)).union(*needed_by(binding).values()))


def evictions_of(binding: Obj) -> list[Obj]:
    return list(dig(binding, "spec", "gracefulEvictionTasks", default=[]))


def statuses_of(binding: Obj) -> dict[str, Obj]:
    return {entry["clusterName"]: entry for entry in dig(binding, "status", "aggregatedStatus", default=[])}


def term_of(binding: Obj) -> str:
    """The group of `clusterAffinities` that the scheduler has got to."""
    return str(dig(binding, "status", "schedulerObservingAffinityName", default=""))


def with_term(binding: Obj, term: str) -> Obj:
    return binding | {"status": dig(binding, "status", default={}) | {"schedulerObservingAffinityName": term}}


def has_replicas(binding: Obj) -> bool:
    return (
        any(binding["spec"].get(key) for key in ("replicas", "components"))
        or "replicaRequirements" in binding["spec"]
    )


def is_divided(binding: Obj) -> bool:
    kind = dig(binding, "spec", "placement", "replicaScheduling", "replicaSchedulingType")
    return kind == "Divided" and has_replicas(binding) and len(binding["spec"].get("components") or []) <= 1


def is_decided(binding: Obj) -> bool:
    """The scheduler has placed the binding as it now is."""
    return bool(
        dig(binding, "status", "schedulerObservedGeneration") == binding["metadata"].get("generation")
    )


def scheduling_failure(binding: Obj) -> str:
    reported = condition(binding, "Scheduled")
    return f"{reported.get('reason')}: {reported.get('message')}" if reported.get("status") == "False" else ""


def is_held_back(binding: Obj, member: str) -> bool:
    """Karmada sends that member no change."""
    suspension = dig(binding, "spec", "suspension", default={})
    return bool(suspension.get("dispatching")) or member in dig(
        suspension, "dispatchingOnClusters", "clusterNames", default=[]
    )


def shares_text(shares: Mapping[str, int]) -> str:
    return (
        some_of(f"{name} ({count})" if count else name for name, count in sorted(shares.items()))
        or "no member"
    )


def has_new_placement(binding: Obj) -> bool:
    """One that the scheduler has not acted on. Of `clusterAffinities`, it minds only the group that it has got to."""
    try:
        applied = json.loads(annotation(binding, APPLIED_PLACEMENT))
    except ValueError:
        return True

    def minded(placement: Obj) -> Any:
        terms = placement.get("clusterAffinities") or []
        current = [term for term in terms if term["affinityName"] == term_of(binding)]
        return without_blanks(placement | {"clusterAffinities": current or terms})

    return bool(minded(applied) != minded(binding["spec"]["placement"]))


def is_rescaled(binding: Obj) -> bool:
    shares, replicas = shares_of(binding).values(), binding["spec"].get("replicas", 0)
    return sum(shares) != replicas if is_divided(binding) else any(count != replicas for count in shares)


def without_blanks(value: Any) -> Any:
    """Karmada's programs leave out empty fields when they copy an object."""
    if isinstance(value, list):
        return list(map(without_blanks, value))
    if not isinstance(value, dict):
        return value
    return {key: kept for key, entry in value.items() if (kept := without_blanks(entry))}


def ref_json(ref: Ref) -> Obj:
    return {
        "apiVersion": ref.api_version,
        "kind": ref.kind,
        "namespace": ref.namespace or None,
        "name": ref.name,
    }


def is_custom(ref: Ref) -> bool:
    """Not one of Kubernetes' own kinds, so it may own anything."""
    return "." in ref.group and not ref.group.endswith(".k8s.io")
