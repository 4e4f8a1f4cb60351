"""How many more replicas fit on a member, going by its Cluster's status. An estimator add-on may count fewer."""

import functools
from collections.abc import Mapping
from fractions import Fraction

from fedctl.base.objects import Obj, dig
from fedctl.config.models.quantities import amount
from fedctl.config.releases import Series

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


def demand_of(binding: Obj) -> str:
    """Two bindings with the same one have the same room on every member."""
    spec = binding["spec"]
    return repr((bool(spec.get("replicas")), "replicaRequirements" in spec, requests_of(binding)))


def ungraded(member: Obj, binding: Obj) -> list[str]:
    """The resources that the binding asks for, and that the member's grades do not cover."""
    if not dig(member, "status", "resourceSummary", "allocatableModelings"):
        return []
    models = dig(member, "spec", "resourceModels", default=[])
    graded = {entry["name"] for model in models for entry in model["ranges"]}
    return [
        name for name, size in requests_of(binding).items() if models and _number(size) and name not in graded
    ]


def room_on(member: Obj, binding: Obj, series: Series) -> int:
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
    is_graded = "replicaRequirements" in binding["spec"] and nodes and dig(member, "spec", "resourceModels")
    if is_graded and not (series.falls_back_to_totals and ungraded(member, binding)):
        return min(pods, _by_grades(member, nodes, requests))
    return _fitting(free, requests, pods)
