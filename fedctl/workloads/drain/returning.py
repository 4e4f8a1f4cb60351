"""Taking back what a drain or a rebalance has begun and not finished."""

from collections.abc import Collection

from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.workloads import bindings
from fedctl.workloads.bindings import Shares
from fedctl.workloads.drain import marks
from fedctl.workloads.drain.moves import Move
from fedctl.workloads.drain.writing import rewrite

_DEPENDENCY_SECONDS = 60


def restore_term(gate: Gate, binding: Obj, term: str) -> None:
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


def earlier_shares(binding: Obj, member: str) -> Shares:
    """Without any other member that it has left since."""
    present = {member, *bindings.shares_of(binding), *marks.held_members(binding, member)}
    return {name: count for name, count in marks.before_of(binding, member).shares.items() if name in present}


def take_back(gate: Gate, binding: Obj, member: str) -> Move:
    """For a move that has not finished. The old copies were never touched."""

    def revise(current: Obj) -> Obj | None:
        if not marks.is_held(current, member):
            return None
        restore_term(gate, current, marks.before_of(current, member).term)
        again = _placed_again(current, member, earlier_shares(current, member))
        # Without its note of the last placement, the scheduler runs once more, which clears a failure's condition.
        is_failed = bindings.scheduling_failure(current)
        return (
            marks.with_entry(again, "annotations", bindings.APPLIED_PLACEMENT, None) if is_failed else again
        )

    rewrite(gate, binding, revise)
    return Move(binding, "workload", bindings.shares_of(binding), earlier_shares(binding, member))


def follows_its_users(plane: Cluster, dependency: Obj, member: str) -> bool:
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
            if follows_its_users(gate.cluster, current, member)
            else None
        )

    rewrite(gate, dependency, revise)


def unfinished(plane: Cluster, member: str) -> list[Obj]:
    return bindings.list_bindings(plane, labels=f"{marks.key_of(member)}=moving")


def undo(gate: Gate, member: str) -> list[Move]:
    held = unfinished(gate.cluster, member)
    moves = [
        binding
        for binding in held
        if marks.is_held(binding, member) and not marks.is_dependency(binding, member)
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


def recall(gate: Gate, member: str, sparing: Collection[Ref] = ()) -> None:
    """Deletes the copies that a rebalance has sent ahead. `sparing` names objects."""

    def take(binding: Obj) -> None:
        rewrite(gate, binding, lambda current: marks.sending_ahead(current, member, {}))

    marked = bindings.list_bindings(gate.cluster, labels=marks.return_key_of(member))
    map_at_once(take, [binding for binding in marked if bindings.object_of(binding) not in sparing])
