"""Putting objects back on a member: those of a drain that did not finish, and on request those that left."""

from typing import NamedTuple

from fedctl.base.objects import Obj, Ref, holds, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.member.cluster import membership, taints
from fedctl.workloads import advice, bindings
from fedctl.workloads.bindings import Shares
from fedctl.workloads.drain import marks
from fedctl.workloads.drain.plan import is_dependency
from fedctl.workloads.drain.writing import rewrite
from fedctl.workloads.scheduler.division import strategy_of
from fedctl.workloads.scheduler.filters import Filters
from fedctl.workloads.scheduler.forecast import forecast

_DEPENDENCY_SECONDS = 60


class Return(NamedTuple):
    ref: Ref
    before: Shares
    after: Shares


def _restore_term(gate: Gate, binding: Obj, term: str) -> None:
    """The scheduler never goes back to an earlier group of `clusterAffinities` by itself.

    This makes the caller's write conflict, so the members are restored only on a binding that has the group.
    """
    if term and term != bindings.term_of(binding) and not gate.dry_run:
        gate.cluster.patch(
            Ref.of(binding), {"status": {"schedulerObservingAffinityName": term}}, subresource="status"
        )


def _placed_again(binding: Obj, member: str, shares: Shares) -> Obj:
    cleared = marks.unmarked(marks.without_holds(binding, member), member)
    return bindings.with_shares(
        marks.retiring(cleared, bindings.shares_of(binding).keys() - shares.keys()), shares
    )


def _earlier_shares(binding: Obj, member: str) -> Shares:
    """Without any other member that it has left since."""
    present = {member, *bindings.shares_of(binding), *marks.held_members(binding, member)}
    return {name: count for name, count in marks.before_of(binding, member).shares.items() if name in present}


def take_back(gate: Gate, binding: Obj, member: str) -> Return:
    """For a move that has not finished. The old copies were never touched."""

    def revise(current: Obj) -> Obj | None:
        if not marks.is_held(current, member):
            return None
        _restore_term(gate, current, marks.before_of(current, member).term)
        again = _placed_again(current, member, _earlier_shares(current, member))
        # Without its note of the last placement, the scheduler runs once more, which clears a failure's condition.
        is_failed = bindings.scheduling_failure(current)
        return (
            marks.with_entry(again, "annotations", bindings.APPLIED_PLACEMENT, None) if is_failed else again
        )

    rewrite(gate, binding, revise)
    return Return(bindings.object_of(binding), bindings.shares_of(binding), _earlier_shares(binding, member))


def _follows_its_users(plane: Cluster, dependency: Obj, member: str) -> bool:
    """Until Karmada has copied its users' members to it, only the hold keeps it for those that came back."""
    users = {ref: plane.get(ref) for ref in bindings.needed_by(dependency)}
    return all(
        user is None
        or member in bindings.needed_by(dependency)[ref]
        or member not in bindings.shares_of(user)
        for ref, user in users.items()
    )


def release_dependency(gate: Gate, dependency: Obj, member: str) -> None:
    def revise(current: Obj) -> Obj | None:
        return (
            marks.unmarked(marks.without_holds(current, member), member)
            if _follows_its_users(gate.cluster, current, member)
            else None
        )

    rewrite(gate, dependency, revise)


def unfinished(plane: Cluster, member: str) -> list[Obj]:
    return bindings.list_bindings(plane, labels=f"{marks.key_of(member)}=moving")


def undo(gate: Gate, member: str) -> list[Return]:
    held = unfinished(gate.cluster, member)
    moves = [
        binding for binding in held if marks.is_held(binding, member) and not is_dependency(binding, member)
    ]
    returned = map_at_once(lambda binding: take_back(gate, binding, member), moves)

    def are_all_released() -> bool | None:
        rest = unfinished(gate.cluster, member)
        map_at_once(lambda binding: release_dependency(gate, binding, member), rest)
        return None if rest else True

    if len(held) > len(moves) and not gate.dry_run:
        poll(
            gate.cluster,
            are_all_released,
            timeout=_DEPENDENCY_SECONDS,
            what=f"dependencies to follow their users to {member}",
            interval=0.5,
        )
    return returned


class _Rebalancing:
    def __init__(self, gate: Gate, member: str) -> None:
        self._gate, self._member = gate, member
        self.bindings = bindings.list_bindings(gate.cluster)
        # A dry run has not lifted the cordon.
        members = {name_of(entry): entry for entry in membership.list_members(gate.cluster)}
        own = members[member]
        self._cluster = bindings.with_spec(
            own, taints=taints.cordon_edit(own, cordoned=False).applied_to(own)
        )
        self._members = (members | {member: self._cluster}).values()

    def _as_before(self, binding: Obj) -> Shares:
        """Empty if its policy no longer allows that."""
        earlier = bindings.with_term(binding, marks.before_of(binding, self._member).term)
        shares = _earlier_shares(binding, self._member)
        # The forecast below takes the member to have the object, which exempts it from these filters.
        if Filters(earlier, None, self.bindings).as_a_newcomer(self._cluster):
            return {}
        result = forecast(bindings.with_shares(earlier, shares), self._members, self.bindings)
        return result.shares if self._member in result.shares else {}

    def _afresh(self, binding: Obj) -> Shares:
        """Only for replicas that are divided by weight: any other workload would move as a whole."""
        is_weighted = strategy_of(binding) in ("static weights", "dynamic weights")
        shares = forecast(binding, self._members, self.bindings, afresh=True).shares if is_weighted else {}
        return shares if self._member in shares else {}

    def bring_back(self, binding: Obj) -> Return | None:
        member, outcome = self._member, list[Return]()

        def revise(current: Obj) -> Obj | None:
            outcome.clear()
            now, is_marked = (
                bindings.shares_of(current),
                marks.key_of(member) in current["metadata"].get("labels", {}),
            )
            cleared = marks.unmarked(current, member) if is_marked else None
            if marks.is_held(current, member):
                return None
            if member in now or not (holds(current, "Scheduled") and bindings.claim_on(current)):
                return cleared
            if is_marked and (shares := self._as_before(current)):
                _restore_term(self._gate, current, marks.before_of(current, member).term)
                wanted = _placed_again(current, member, shares)
            elif shares := self._afresh(current):
                wanted = bindings.with_spec(cleared or current, **advice.rescheduling(current))
            else:
                return cleared
            outcome.append(Return(bindings.object_of(current), now, shares))
            return wanted

        rewrite(self._gate, binding, revise)
        return outcome[0] if outcome else None


def rebalance(gate: Gate, member: str) -> list[Return]:
    run = _Rebalancing(gate, member)
    return list(filter(None, map_at_once(run.bring_back, run.bindings)))
