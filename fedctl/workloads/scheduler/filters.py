"""The scheduler's filters, under its own names. Each gives its reason to reject a member, or nothing."""

from collections.abc import Collection, Sequence

from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.config.taints import taint_text
from fedctl.member.cluster.taints import taints_of
from fedctl.workloads import bindings
from fedctl.workloads.selectors import affinity_mismatch, location_of, tolerates

Rejections = dict[str, str]
"""By filter. The scheduler stops at the first, in a random order."""

LEAVING = "Leaving"
"""No plugin: the scheduler passes over a Cluster that is being deleted."""
NAMES = (
    *("ClusterAffinity", "TaintToleration", "APIEnablement", "SpreadConstraint", "ClusterEviction"),
    *("WorkloadAffinity", "WorkloadAntiAffinity", LEAVING),
)


def untolerated(binding: Obj, taints: Sequence[Obj]) -> list[Obj]:
    tolerations = dig(binding, "spec", "placement", "clusterTolerations", default=[])
    return [
        taint
        for taint in taints
        if taint["effect"] in ("NoSchedule", "NoExecute")
        and not any(tolerates(entry, taint) for entry in tolerations)
    ]


class Filters:
    def __init__(self, binding: Obj, term: Obj | None, neighbours: Sequence[Obj]) -> None:
        """`term` is one of `clusterAffinities`. The `neighbours` include the bindings of its affinity groups."""
        self._binding, self._object = binding, bindings.object_of(binding)
        self._placement, self._placed = binding["spec"]["placement"], bindings.shares_of(binding)
        self._evicted = {task["fromCluster"]: task for task in bindings.evictions_of(binding)}
        overflow = dig(term, "overflowAffinities", default=[]) if bindings.has_replicas(binding) else []
        self._affinities = [term or self._placement.get("clusterAffinity") or {}, *overflow]
        self._friends, self._rivals = (
            self._in_group(key, neighbours) for key in ("affinityGroup", "antiAffinityGroup")
        )

    def _in_group(self, key: str, neighbours: Sequence[Obj]) -> dict[Ref, bindings.Shares]:
        group = dig(self._binding, "spec", "workloadAffinityGroups", key)
        return {
            other: bindings.shares_of(entry)
            for entry in (neighbours if group else ())
            if dig(entry, "spec", "workloadAffinityGroups", key) == group
            and (other := bindings.object_of(entry)) != self._object
            and other.namespace == self._object.namespace
        }

    @property
    def question(self) -> str:
        """Two bindings with the same one admit the same newcomers."""
        rules = [self._placement.get(key) for key in ("clusterTolerations", "spreadConstraints")]
        return repr((self._affinities, rules, self._object[:2], self._friends, self._rivals))

    @property
    def has_tiers(self) -> bool:
        return len(self._affinities) > 1

    def narrowed(self, names: Collection[str]) -> Collection[str]:
        """Without the members that `clusterNames` rules out."""
        lists = [affinity.get("clusterNames") for affinity in self._affinities]
        return {name for listed in lists for name in listed or () if name in names} if all(lists) else names

    def tier(self, member: Obj) -> int:
        """0, or the number of the first overflow group that a fitting member is in."""
        return next(
            at for at, affinity in enumerate(self._affinities) if not affinity_mismatch(affinity, member)
        )

    def _as_any_member(self, member: Obj) -> Rejections:
        mismatches = [affinity_mismatch(affinity, member) for affinity in self._affinities]
        return {
            "ClusterAffinity": mismatches[0] if all(mismatches) else "",
            "SpreadConstraint": self._lacking_location(member),
            LEAVING: "its Cluster is being deleted" if dig(member, "metadata", "deletionTimestamp") else "",
        }

    def admits(self, member: Obj) -> bool:
        """As if it had never had the object."""
        return not (any(self._as_any_member(member).values()) or self.as_a_newcomer(member))

    def rejections(self, member: Obj) -> Rejections:
        name, found = name_of(member), self._as_any_member(member)
        if task := self._evicted.get(name):
            found["ClusterEviction"] = f"{task['producer']} is evicting the object from it ({task['reason']})"
        if name not in self._placed:
            found |= self.as_a_newcomer(member)
        return {key: found[key] for key in NAMES if found.get(key)}

    def as_a_newcomer(self, member: Obj) -> Rejections:
        """The filters that spare a member which has the object already."""
        name = name_of(member)
        taints = ", ".join(map(taint_text, untolerated(self._binding, taints_of(member))))
        friend = next((ref for ref, shares in self._friends.items() if shares and name not in shares), None)
        rival = next((ref for ref, shares in self._rivals.items() if name in shares), None)
        found = {
            "TaintToleration": taints and f"the policy does not tolerate its taint {taints}",
            "APIEnablement": self._lacking_api(member),
            "WorkloadAffinity": f"{friend}, of the same affinity group, is not on it" if friend else "",
            "WorkloadAntiAffinity": f"{rival}, of the same anti-affinity group, is on it" if rival else "",
        }
        return {key: reason for key, reason in found.items() if reason}

    def _lacking_api(self, member: Obj) -> str:
        api_version, kind = self._object[:2]
        is_served = any(
            resource["kind"] == kind
            for group in dig(member, "status", "apiEnablements", default=[])
            if group["groupVersion"] == api_version
            for resource in group.get("resources") or []
        )
        return "" if is_served else f"it has not reported that it serves {kind} in {api_version}"

    def _lacking_location(self, member: Obj) -> str:
        fields = (entry.get("spreadByField") for entry in self._placement.get("spreadConstraints") or [])
        lacking = [
            field
            for field in fields
            if field in ("provider", "region", "zone") and not location_of(member, field)
        ]
        return f"the policy spreads by {lacking[0]}, and it has none" if lacking else ""
