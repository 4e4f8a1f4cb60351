"""Which of the fitting members a policy's `spreadConstraints` leave."""

import itertools
import math
from collections.abc import Iterator
from typing import NamedTuple

from fedctl.base.objects import Obj, dig
from fedctl.base.text import counted, some_of
from fedctl.workloads.scheduler.candidates import Candidate, NoPlacementError

_MOST_REGION_SETS = 50_000
_ROOM_OUTWEIGHS_SCORE = 1000


class _Bounds(NamedTuple):
    least: int = 0
    most: int = 0


class _Region(NamedTuple):
    name: str
    members: list[Candidate]
    weight: int


def _unmet(problem: str) -> NoPlacementError:
    return NoPlacementError("SchedulerError", problem)


def _names(candidates: list[Candidate]) -> str:
    return some_of(sorted(entry.name for entry in candidates))


def _by_member(ranked: list[Candidate], bounds: _Bounds, needed: int) -> list[Candidate]:
    if len(ranked) < bounds.least:
        raise _unmet(f"minGroups asks for {bounds.least} members, and only these fit: {_names(ranked)}")
    if not bounds.most:
        raise _unmet("the constraint by cluster has no maxGroups, which the scheduler takes as 0")
    chosen, spare = ranked[: bounds.most], ranked[bounds.most :]
    for place in reversed(range(len(chosen)) if spare else ()):
        roomiest = max(range(len(spare)), key=lambda at: spare[at].capacity)
        if (
            sum(entry.capacity for entry in chosen) < needed
            and spare[roomiest].capacity > chosen[place].capacity
        ):
            chosen[place], spare[roomiest] = spare[roomiest], chosen[place]
    if (capacity := sum(entry.capacity for entry in chosen)) < needed:
        raise _unmet(
            f"maxGroups allows {counted(bounds.most, 'member')}, with room for at most {capacity} of {needed} replicas"
        )
    return chosen


def _weight_for_copies(members: list[Candidate], replicas: int) -> int:
    scores = [entry.score for entry in members if entry.capacity >= replicas]
    return len(scores) * _ROOM_OUTWEIGHS_SCORE + sum(scores) // max(len(scores), 1)


def _weight_for_shares(members: list[Candidate], share: int, least_members: int) -> int:
    totals = enumerate(itertools.accumulate(entry.capacity for entry in members), 1)
    used = members[: next((size for size, total in totals if size >= least_members and total >= share), None)]
    taken = min(share, sum(entry.capacity for entry in used))
    return taken * _ROOM_OUTWEIGHS_SCORE + sum(entry.score for entry in used) // len(used)


def _sufficient_sets(
    regions: list[_Region], bounds: _Bounds, least_members: int, taken: tuple[_Region, ...] = ()
) -> Iterator[list[_Region]]:
    """A set is not extended once it is enough."""
    if len(taken) >= bounds.least and sum(len(region.members) for region in taken) >= least_members:
        yield sorted(taken, key=lambda region: (-region.weight, region.name))
    elif len(taken) < bounds.most and len(taken) + len(regions) >= bounds.least:
        for at, region in enumerate(regions):
            yield from _sufficient_sets(regions[at + 1 :], bounds, least_members, (*taken, region))


def _best_regions(regions: list[_Region], bounds: _Bounds, least_members: int) -> list[_Region]:
    regions = sorted(regions, key=lambda region: (len(region.members), -region.weight, region.name))
    sets = sorted(
        itertools.islice(_sufficient_sets(regions, bounds, least_members), _MOST_REGION_SETS),
        key=lambda found: (
            -sum(region.weight for region in found),
            -sum(len(region.members) for region in found),
        ),
    )
    best = sets[0] if sets else []
    for smaller in sets:
        if len(smaller) < len(best) and best[: len(smaller)] == smaller:
            best = smaller
    return best


def _by_region(
    ranked: list[Candidate], bounds: _Bounds, of_members: _Bounds, replicas: int, *, divides: bool
) -> list[Candidate]:
    by_name: dict[str, list[Candidate]] = {}
    for entry in ranked:
        by_name.setdefault(entry.member["spec"]["region"], []).append(entry)
    if len(by_name) < bounds.least:
        raise _unmet(
            f"minGroups asks for {bounds.least} regions, and the members that fit are in {some_of(sorted(by_name))}"
        )
    share, least = math.ceil(replicas / max(bounds.least, 1)), max(bounds.least, of_members.least)
    regions = [
        _Region(
            name,
            members,
            _weight_for_shares(members, share, least) if divides else _weight_for_copies(members, replicas),
        )
        for name, members in by_name.items()
    ]
    if not (best := _best_regions(regions, bounds, of_members.least)):
        raise _unmet(
            f"maxGroups allows {counted(bounds.most, 'region')}, and no such choice has "
            f"the {counted(of_members.least, 'member')} that minGroups asks for"
        )
    others = sorted((entry for region in best for entry in region.members[1:]), key=lambda entry: entry.rank)
    return [region.members[0] for region in best] + others[: max(of_members.most - len(best), 0)]


def select(ranked: list[Candidate], binding: Obj) -> list[Candidate]:
    placement, replicas = binding["spec"]["placement"], binding["spec"].get("replicas", 0)
    strategy = placement.get("replicaScheduling") or {}
    divides, weights = strategy.get("replicaSchedulingType") == "Divided", strategy.get("weightPreference")
    is_static = weights is None or (dig(weights, "staticWeightList") and not dig(weights, "dynamicWeight"))
    bounds = {
        entry.get("spreadByField"): _Bounds(entry.get("minGroups", 0), entry.get("maxGroups", 0))
        for entry in placement.get("spreadConstraints") or []
    }
    if not bounds or (divides and strategy.get("replicaDivisionPreference") == "Weighted" and is_static):
        return ranked
    if "region" in bounds:
        return _by_region(
            ranked, bounds["region"], bounds.get("cluster", _Bounds()), replicas, divides=divides
        )
    if "cluster" in bounds:
        return _by_member(ranked, bounds["cluster"], replicas if divides else 0)
    raise _unmet("the scheduler can spread only by cluster and by region, not by a label")
