"""The scheduler's three steps together: filter the members, spread over them, divide the replicas."""

from collections.abc import Collection, Sequence
from typing import NamedTuple

from fedctl.base.objects import Obj, dig, name_of
from fedctl.workloads import bindings
from fedctl.workloads.scheduler import division, spread
from fedctl.workloads.scheduler.candidates import Candidate, NoPlacementError
from fedctl.workloads.scheduler.filters import Filters, Rejections
from fedctl.workloads.scheduler.room import room_on


class Forecast(NamedTuple):
    term: str
    rejections: dict[str, Rejections]
    """By member, and empty for one that fits."""
    chosen: list[Candidate]
    shares: bindings.Shares
    reason: str = ""
    """If scheduling would fail: the reason that the scheduler would report."""
    problem: str = ""
    other_terms: "tuple[Forecast, ...]" = ()
    """The other groups of `clusterAffinities` that were tried, and failed."""

    @property
    def nearest_rejected(self) -> str:
        """The member that is most likely meant: one that the affinity names, and else has the least against it."""
        rejected = {name: found for name, found in self.rejections.items() if found}
        return min(
            rejected,
            key=lambda name: ("ClusterAffinity" in rejected[name], len(rejected[name]), name),
            default="",
        )


def _within(
    term: Obj | None, binding: Obj, members: Collection[Obj], neighbours: Sequence[Obj], *, afresh: bool
) -> Forecast:
    filters, placed = Filters(binding, term, neighbours), bindings.shares_of(binding)
    rejections = {name_of(member): filters.rejections(member) for member in members}
    fitting = [
        Candidate(name, member, filters.tier(member), placed.get(name), room_on(member, binding))
        for name, member in zip(rejections, members, strict=True)
        if not rejections[name]
    ]
    result = Forecast(dig(term, "affinityName", default=""), rejections, [], {})
    if not fitting:
        return result._replace(
            reason="NoClusterFit",
            problem="no member passes every filter" if members else "there are no members",
        )
    try:
        result = result._replace(chosen=spread.select(sorted(fitting, key=lambda entry: entry.rank), binding))
        return result._replace(shares=division.divide(result.chosen, binding, afresh=afresh))
    except NoPlacementError as error:
        return result._replace(reason=error.reason, problem=error.problem)


def forecast(
    binding: Obj, members: Collection[Obj], neighbours: Sequence[Obj] = (), *, afresh: bool = False
) -> Forecast:
    """What the scheduler would make of the binding if it ran now. `afresh` is as after a rebalance."""
    terms = binding["spec"]["placement"].get("clusterAffinities") or [None]
    names = [dig(term, "affinityName") for term in terms]
    # It never goes back to an earlier group.
    start = names.index(bindings.term_of(binding)) if bindings.term_of(binding) in names else 0
    failed: list[Forecast] = []
    for term in terms[start:]:
        result = _within(term, binding, members, neighbours, afresh=afresh)
        if not result.reason:
            return result._replace(other_terms=tuple(failed))
        failed.append(result)
    return failed[0]._replace(other_terms=tuple(failed[1:]))
