"""The objects of a restored control plane that a policy selects, and that had no Work yet when it was backed up."""

from dataclasses import dataclass

from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import objects_of_kind
from fedctl.workloads import bindings, selectors


@dataclass(frozen=True)
class Unplaced:
    """Karmada has not decided where it goes."""

    obj: Obj
    affinities: list[Obj]
    """Those of the policies that select it. An empty one allows every member."""

    def may_go_to(self, member: Obj) -> bool:
        return any(not selectors.affinity_mismatch(affinity, member) for affinity in self.affinities)


@dataclass(frozen=True)
class Unsent:
    placed: dict[str, list[Obj]]
    """By member, all that a binding sends there, whether or not it has its Work."""
    unplaced: list[Unplaced]

    def placed_on(self, member: Obj) -> list[Obj]:
        return self.placed.get(name_of(member), [])


def _affinities(policy: Obj) -> list[Obj]:
    placement = dig(policy, "spec", "placement", default={})
    return list(placement.get("clusterAffinities") or [placement.get("clusterAffinity") or {}])


def find(control_plane: Cluster) -> Unsent:
    policies = [*control_plane.list(bindings.POLICIES), *control_plane.list(bindings.CLUSTER_POLICIES)]
    kinds = {
        (entry["apiVersion"], entry["kind"])
        for policy in policies
        for entry in selectors.selectors_of(policy)
    }
    found = map_at_once(lambda kind: objects_of_kind(control_plane, Ref(*kind)), sorted(kinds))
    binding_of = {bindings.object_of(binding): binding for binding in bindings.list_bindings(control_plane)}
    result = Unsent({}, [])
    for obj in (obj for objects in found for obj in objects if not _is_skipped(obj)):
        binding = binding_of.get(Ref.of(obj))
        if binding and (bindings.is_decided(binding) or bindings.targets_of(binding)):
            for member in bindings.targets_of(binding):
                if not bindings.is_held_back(binding, member):
                    result.placed.setdefault(member, []).append(obj)
        elif chosen := [policy for policy in policies if selectors.specificity(policy, obj)]:
            result.unplaced.append(
                Unplaced(obj, [entry for policy in chosen for entry in _affinities(policy)])
            )
    return result


def _is_skipped(obj: Obj) -> bool:
    """By default Karmada propagates nothing from its own namespaces or those of Kubernetes."""
    return Ref.of(obj).namespace.startswith(("karmada-", "kube-")) or bool(
        obj["metadata"].get("deletionTimestamp")
    )
