"""The scheduler's three steps together: filter the members, spread over them, divide the replicas."""

import functools
from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import dataclass, field, replace

from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.config.releases import DEFAULT_SERIES, Series
from fedctl.workloads import bindings
from fedctl.workloads.scheduler import division, spread
from fedctl.workloads.scheduler.candidates import Candidate, NoPlacementError
from fedctl.workloads.scheduler.filters import Filters, Rejections
from fedctl.workloads.scheduler.room import demand_of, room_on

_MOST_ROUNDS = 5


@dataclass(frozen=True)
class Decision:
    term: str
    filters: Filters
    members: Mapping[str, Obj] = field(repr=False)
    chosen: Sequence[Candidate] = field(default=(), repr=False)
    shares: bindings.Shares = field(default_factory=dict)
    reason: str = ""
    """If scheduling would fail: the reason that the scheduler would report."""
    problem: str = ""
    other_terms: "tuple[Decision, ...]" = ()
    """The other groups of `clusterAffinities` that were tried, and failed."""

    @functools.cached_property
    def rejections(self) -> dict[str, Rejections]:
        """By member, and empty for one that fits."""
        return {name: self.filters.rejections(member) for name, member in self.members.items()}

    def nearest_rejected(self, but: str = "") -> tuple[str, Rejections]:
        """The member that is most likely meant: one that some group names, and else has the least against it."""
        rejected = [
            (name, found)
            for attempt in (self, *self.other_terms)
            for name, found in attempt.rejections.items()
            if found and name != but
        ]
        return min(
            rejected,
            key=lambda entry: ("ClusterAffinity" in entry[1], len(entry[1]), entry[0]),
            default=("", {}),
        )


class Scheduler:
    """Most bindings ask the same of the members, so each question is put to them once."""

    def __init__(
        self, members: Iterable[Obj], neighbours: Iterable[Obj] = (), series: Series = DEFAULT_SERIES
    ) -> None:
        """The `neighbours` are the other bindings."""
        self.members, self._series = {name_of(member): member for member in members}, series
        self._grouped: dict[str, list[Obj]] = defaultdict(list)
        for binding in neighbours:
            if binding["spec"].get("workloadAffinityGroups"):
                self._grouped[Ref.of(binding).namespace].append(binding)
        self._admitted: dict[str, list[tuple[str, int]]] = {}
        self._rooms: dict[tuple[str, str], int] = {}
        self._newcomers: dict[tuple[str, str], list[Candidate]] = {}

    def filters(self, binding: Obj, term: Obj | None = None) -> Filters:
        return Filters(binding, term, self._grouped.get(bindings.object_of(binding).namespace, ()))

    def _candidate(self, name: str, tier: int, placed: int | None, binding: Obj, demand: str) -> Candidate:
        if (name, demand) not in self._rooms:
            self._rooms[name, demand] = room_on(self.members[name], binding, self._series)
        room = self._rooms[name, demand]
        return Candidate(name, self.members[name], tier, placed, room, room + (placed or 0))

    def _ranked(self, binding: Obj, filters: Filters) -> list[Candidate]:
        question, demand, placed = filters.question, demand_of(binding), bindings.shares_of(binding)
        if question not in self._admitted:
            named = (self.members[name] for name in filters.narrowed(self.members))
            self._admitted[question] = [(name_of(m), filters.tier(m)) for m in named if filters.admits(m)]
        if (question, demand) not in self._newcomers:
            found = (self._candidate(*entry, None, binding, demand) for entry in self._admitted[question])
            self._newcomers[question, demand] = sorted(found, key=lambda entry: entry.rank)
        staying = [
            self._candidate(name, filters.tier(member), count, binding, demand)
            for name, count in placed.items()
            if (member := self.members.get(name)) and not filters.rejections(member)
        ]
        known = {*placed, *(task["fromCluster"] for task in bindings.evictions_of(binding))}
        ranked = sorted(staying, key=lambda entry: entry.rank)
        ranked += [entry for entry in self._newcomers[question, demand] if entry.name not in known]
        # Within a tier, a member that has the object comes before every newcomer.
        return sorted(ranked, key=lambda entry: entry.tier) if filters.has_tiers else ranked

    def _within(self, term: Obj | None, binding: Obj, *, afresh: bool) -> Decision:
        filters = self.filters(binding, term)
        result = Decision(dig(term, "affinityName", default=""), filters, self.members)
        if not (ranked := self._ranked(binding, filters)):
            problem = "no member passes every filter" if self.members else "there are no members"
            return replace(result, reason="NoClusterFit", problem=problem)
        try:
            result = replace(result, chosen=spread.select(ranked, binding))
            return replace(result, shares=division.divide(result.chosen, binding, afresh=afresh))
        except NoPlacementError as error:
            return replace(result, reason=error.reason, problem=error.problem)

    def decide(self, binding: Obj, *, afresh: bool = False) -> Decision:
        """What the scheduler would make of the binding if it ran now. `afresh` is as after a rebalance."""
        terms = binding["spec"]["placement"].get("clusterAffinities") or [None]
        names, reached = [dig(term, "affinityName") for term in terms], bindings.term_of(binding)
        starts_over = reached not in names or (afresh and self._series.reschedules_from_first_group)
        failed: list[Decision] = []
        for term in terms[0 if starts_over else names.index(reached) :]:
            result = self._within(term, binding, afresh=afresh)
            if not result.reason:
                return replace(result, other_terms=tuple(failed))
            failed.append(result)
        return replace(failed[0], other_terms=tuple(failed[1:]))

    def settle(self, binding: Obj, *, afresh: bool = False) -> Decision:
        """The scheduler runs again after its own write, unless the replicas are divided and all assigned.

        The shares are those that the binding ends with. Of the failures, only NoClusterFit takes any away.
        """
        for _ in range(_MOST_ROUNDS):
            result, placed = self.decide(binding, afresh=afresh), bindings.shares_of(binding)
            if result.reason not in ("", "NoClusterFit"):
                return replace(result, shares=placed)
            if result.shares == placed or (bindings.is_divided(binding) and not result.reason):
                break
            binding = bindings.with_shares(binding, result.shares)
            binding = binding if result.reason else bindings.with_term(binding, result.term)
        return result
