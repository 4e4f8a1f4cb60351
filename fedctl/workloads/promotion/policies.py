"""The policies that keep one object where it is, and as it is."""

import re
from collections.abc import Mapping

from fedctl.base.objects import Obj, Ref, digest, labels_of
from fedctl.workloads import bindings, selectors
from fedctl.workloads.forecast.federation import Federation

PROMOTED = "fedctl.io/promoted"
"""The label of the policies that `promote` writes. Its value is their format."""
_LONGEST_NAME = 63


def placement_for(replicas: Mapping[str, int | None]) -> Obj:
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


def short_name(ref: Ref, *, is_taken: bool = False) -> str:
    """Its binding's, if that will do for a policy and for a file."""
    name = bindings.binding_ref(ref).name
    plain = re.sub(r"[^a-z0-9]+", "-", name)[: _LONGEST_NAME - 9].strip("-")
    is_fit = re.fullmatch(r"[a-z0-9]+([-.][a-z0-9]+)*", name) and name.startswith(ref.name)
    return (
        name if is_fit and len(name) <= _LONGEST_NAME and not is_taken else f"{plain}-{digest(ref.key)[:8]}"
    )


def promoted_policies(federation: Federation) -> dict[Ref, list[Obj]]:
    """By the object that each is for. One that its owner has widened is theirs."""
    found: dict[Ref, list[Obj]] = {}
    for own, policy in (*federation.policies.items(), *federation.overrides.items()):
        chosen = selectors.selectors_of(policy)
        if PROMOTED in labels_of(policy) and len(chosen) == 1 and chosen[0].get("name"):
            ref = Ref(chosen[0]["apiVersion"], chosen[0]["kind"], chosen[0]["name"], own.namespace)
            found.setdefault(ref, []).append(policy)
    return found


def members_named_in(policy: Obj) -> list[str]:
    return list(policy["spec"].get("placement", {}).get("clusterAffinity", {}).get("clusterNames", []))


class Author:
    def __init__(self, federation: Federation) -> None:
        self.earlier = promoted_policies(federation)
        self._rivals = selectors.Index(federation.policies.values())
        self._owners = {Ref.of(policy)[2:]: ref for ref, found in self.earlier.items() for policy in found}
        self._taken = {ref[2:] for ref in (*federation.policies, *federation.overrides)}

    def is_free(self, name: str, ref: Ref) -> bool:
        """Or that of a policy which an earlier run wrote for this object."""
        return (name, ref.namespace) not in self._taken or self._owners.get((name, ref.namespace)) == ref

    def rivals_for(self, template: Obj) -> list[Obj]:
        own = self.earlier.get(Ref.of(template), [])
        return [
            policy
            for policy in selectors.claimants(self._rivals.near(template), template)
            if policy not in own
        ]

    def _for(self, ref: Ref, kind: Ref, name: str, spec: Obj) -> Obj:
        name = name or short_name(ref, is_taken=not self.is_free(short_name(ref), ref))
        self._taken.add((name, ref.namespace))
        self._owners[name, ref.namespace] = ref
        scope = {"namespace": ref.namespace} if ref.namespace else {}
        selector = {"apiVersion": ref.api_version, "kind": ref.kind, "name": ref.name} | scope
        return {
            "apiVersion": kind.api_version,
            "kind": kind.kind,
            "metadata": {"name": name} | scope,
            "spec": {"resourceSelectors": [selector], **spec},
        }

    def policy(self, template: Obj, placement: Obj, name: str = "") -> Obj:
        """It outranks every policy that would claim the template."""
        ref, rivals = Ref.of(template), self.rivals_for(template)
        priority = {"priority": max(map(selectors.priority_of, rivals)) + 1} if rivals else {}
        kind = bindings.POLICIES if ref.namespace else bindings.CLUSTER_POLICIES
        return self._for(ref, kind, name, {"placement": placement, **priority})

    def override(self, ref: Ref, overriders: Mapping[str, Obj], name: str = "") -> Obj:
        rules = [
            {"targetCluster": {"clusterNames": [member]}, "overriders": own}
            for member, own in overriders.items()
        ]
        kind = bindings.OVERRIDES if ref.namespace else bindings.CLUSTER_OVERRIDES
        return self._for(ref, kind, name, {"overrideRules": rules})


def marked(policy: Obj) -> Obj:
    return policy | {"metadata": policy["metadata"] | {"labels": {PROMOTED: "1"}}}
