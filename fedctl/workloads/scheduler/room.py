"""How many more replicas fit on a member, going by its Cluster's status. An estimator add-on may count fewer."""

import functools
from collections.abc import Mapping
from fractions import Fraction

from fedctl.base.objects import Obj, dig
from fedctl.config.models.quantities import amount

UNLIMITED = 2**31 - 1
_PODS_ON_A_NODE = 110


@functools.cache
def _number(quantity: str | int) -> Fraction:
    return amount(str(quantity)) or Fraction(0)


def _fitting(free: Mapping[str, Fraction], requests: Mapping[str, Fraction], at_most: int) -> int:
    return max(min([at_most, *(free.get(name, 0) // size for name, size in requests.items())]), 0)


def _by_grades(member: Obj, nodes: list[Obj], requests: Mapping[str, Fraction]) -> int:
    """Each node counts as having only the least that its grade stands for."""
    least = {
        model["grade"]: {entry["name"]: _number(entry["min"]) for entry in model["ranges"]}
        for model in member["spec"]["resourceModels"]
    }
    return sum(
        entry["count"] * _fitting(least[entry["grade"]], requests, _PODS_ON_A_NODE)
        for entry in nodes
        if entry.get("count") and entry["grade"] in least
    )


def requests_of(binding: Obj) -> dict[str, str]:
    return dict(dig(binding, "spec", "replicaRequirements", "resourceRequest", default={}))


def room_on(member: Obj, binding: Obj) -> int:
    if not binding["spec"].get("replicas"):
        return UNLIMITED
    summary = dig(member, "status", "resourceSummary", default={})
    requests = {name: _number(size) for name, size in requests_of(binding).items() if _number(size)}
    free = {
        name: _number(dig(summary, "allocatable", name, default=0))
        - sum(_number(dig(summary, use, name, default=0)) for use in ("allocated", "allocating"))
        for name in ("pods", *requests)
    }
    pods, nodes = max(int(free["pods"]), 0), summary.get("allocatableModelings")
    if "replicaRequirements" in binding["spec"] and nodes and dig(member, "spec", "resourceModels"):
        return min(pods, _by_grades(member, nodes, requests))
    return _fitting(free, requests, pods)
