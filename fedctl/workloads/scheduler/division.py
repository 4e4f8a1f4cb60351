"""Dividing replicas among the chosen members."""

import heapq
import itertools
from collections.abc import Mapping, Sequence
from typing import Literal

from fedctl.base.objects import Obj, dig
from fedctl.base.text import some_of
from fedctl.workloads import bindings
from fedctl.workloads.bindings import Shares
from fedctl.workloads.scheduler.candidates import Candidate, NoPlacementError
from fedctl.workloads.scheduler.room import requests_of
from fedctl.workloads.selectors import affinity_mismatch

Strategy = Literal["duplicated", "static weights", "dynamic weights", "aggregated"]


def strategy_of(binding: Obj) -> Strategy:
    settings = dig(binding, "spec", "placement", "replicaScheduling")
    if not bindings.is_divided(binding):
        return "duplicated"
    if settings.get("replicaDivisionPreference") == "Aggregated":
        return "aggregated"
    return "dynamic weights" if dig(settings, "weightPreference", "dynamicWeight") else "static weights"


def _ties_go_to_the_last_name(binding: Obj) -> bool:
    """By the lowest bit of the UID's FNV-1a hash, which starts odd and flips with each odd byte."""
    uid = binding["spec"]["resource"].get("uid", "").encode()
    return bool(uid) and sum(uid) % 2 == 0


def _apportion(replicas: int, weights: Mapping[str, int], binding: Obj) -> Shares:
    """By Webster's method. Members that get nothing may be left out."""
    names = sorted(weights if any(weights.values()) else (), reverse=_ties_go_to_the_last_name(binding))
    # No member gets a replica before each heavier one has one, and the stable sort keeps the order of ties.
    heaviest = set(sorted(names, key=weights.__getitem__, reverse=True)[:replicas])
    names = [name for name in names if name in heaviest]
    queue = sorted((-float(weights[name]), 0, place) for place, name in enumerate(names))
    for _ in range(replicas if queue else 0):
        _, given, place = queue[0]
        heapq.heapreplace(queue, (-weights[names[place]] / (2 * given + 3), given + 1, place))
    return {names[place]: given for _, given, place in queue}


def static_weights(chosen: Sequence[Candidate], binding: Obj) -> dict[str, int]:
    rules = dig(
        binding, "spec", "placement", "replicaScheduling", "weightPreference", "staticWeightList", default=[]
    )
    if not rules:
        return {entry.name: 1 for entry in chosen}
    weights = {
        entry.name: max(
            (rule["weight"] for rule in rules if not affinity_mismatch(rule["targetCluster"], entry.member)),
            default=0,
        )
        for entry in chosen
    }
    return weights if any(weights.values()) else dict.fromkeys(weights, 1)


def _too_little_room(chosen: Sequence[Candidate], binding: Obj) -> NoPlacementError:
    requests = ", ".join(f"{name}={size}" for name, size in requests_of(binding).items())
    rooms = some_of(f"{entry.name} {entry.capacity}" for entry in chosen)
    return NoPlacementError(
        "Unschedulable",
        f"it needs {binding['spec'].get('replicas', 0)} replicas{requests and f' of {requests} each'}, "
        f"and there is room for {sum(entry.capacity for entry in chosen)} ({rooms})",
    )


def _by_room(chosen: Sequence[Candidate], replicas: int, binding: Obj, *, afresh: bool) -> Shares:
    """Unless it starts afresh, the scheduler leaves replicas where they are and hands out only the difference."""
    names = {entry.name for entry in chosen if entry.placed is not None}
    placed = {name: count for name, count in bindings.shares_of(binding).items() if name in names}
    kept: Shares = {}
    if afresh:
        weights = {entry.name: entry.capacity for entry in chosen}
    elif sum(placed.values()) > replicas:
        weights = placed
    else:
        kept, weights = placed, {entry.name: entry.room for entry in chosen}
    to_give = replicas - sum(kept.values())
    if strategy_of(binding) == "aggregated":
        order = sorted(weights, key=lambda name: (not kept.get(name), -weights[name]))
        totals = enumerate(itertools.accumulate(weights[name] for name in order), 1)
        weights = {
            name: weights[name]
            for name in order[: next((size for size, total in totals if total >= to_give), None)]
        }
    given = _apportion(to_give, weights, binding)
    return {name: kept.get(name, 0) + given.get(name, 0) for name in kept | given}


def _tier_by_tier(chosen: Sequence[Candidate], binding: Obj, *, afresh: bool) -> Shares:
    shares: Shares = {}
    remaining = binding["spec"].get("replicas", 0)
    for tier in sorted({entry.tier for entry in chosen}):
        members = [entry for entry in chosen if entry.tier == tier]
        part = min(remaining, sum(entry.capacity for entry in members))
        shares |= _by_room(members, part, binding, afresh=afresh)
        remaining -= part
    if remaining:
        raise _too_little_room(chosen, binding)
    return shares


def divide(chosen: Sequence[Candidate], binding: Obj, *, afresh: bool) -> Shares:
    replicas, strategy = binding["spec"].get("replicas", 0), strategy_of(binding)
    if not bindings.has_replicas(binding) or len(binding["spec"].get("components") or []) > 1:
        return {entry.name: 0 for entry in chosen}
    if strategy == "duplicated":
        shares = {entry.name: replicas for entry in chosen}
    elif strategy == "static weights":
        shares = _apportion(replicas, static_weights(chosen, binding), binding)
    else:
        shares = _tier_by_tier(chosen, binding, afresh=afresh)
    return {name: count for name, count in sorted(shares.items()) if count}
