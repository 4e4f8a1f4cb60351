"""Leaving out each move that the forecast says would lose something."""

from collections.abc import Mapping
from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref
from fedctl.workloads import advice, bindings
from fedctl.workloads.drain.moves import Move
from fedctl.workloads.forecast.forecaster import Forecaster
from fedctl.workloads.forecast.proposal import Proposal
from fedctl.workloads.forecast.result import WITH_DATA, Forecast, Loss

_OF_DATA = ("data", "empty-volume", "data-left")
_LEFT_TO_THE_USER = ("copy", "unseen")
"""One full copy of several must go if a member is to be empty, and a dead member must be drained unseen."""


class Plan(NamedTuple):
    moves: list[Move]
    forecast: Forecast
    """Of those that are made."""


def with_what_they_need(moves: list[Move]) -> list[Move]:
    """A program may read any object of its namespace, so while a workload stays, those do."""
    staying = {Ref.of(move.binding): move.ref for move in moves if move.reason}
    blockers = {
        move.ref.namespace: move.ref for move in reversed(moves) if move.role == "workload" and move.reason
    }

    def kept_if_needed(move: Move) -> Move:
        if move.reason:
            return move
        if user := next(filter(None, map(staying.get, bindings.needed_by(move.binding))), None):
            return move.staying(f"{user} stays, and needs it")
        scopes = (move.ref.namespace, "") if move.ref.namespace else blockers
        blocker = next(filter(None, map(blockers.get, scopes)), None)
        return (
            move.staying(f"{blocker} stays, and may need it")
            if blocker and move.role == "supporting"
            else move
        )

    return list(map(kept_if_needed, moves))


def _way_on(move: Move, loss: Loss, again: str) -> str:
    if loss.kind in _OF_DATA:
        return f"copy the data yourself if you need it, then: {advised(again, WITH_DATA)}"
    if loss.kind == "repeat" or (loss.kind == "run" and move.ref.kind in ("Job", "Pod")):
        return f"once it has finished, delete it; {advice.kubectl('delete', move.ref)}"
    if loss.kind == "run":
        return f"once that has finished: {advised(again)}"
    if loss.kind == "budget":
        return f"change that budget on {loss.member}, or delete it; then: {advised(again)}"
    if loss.kind == "replicas":
        return advice.edit("give it as many replicas as really run", move.ref)
    if loss.kind == "parted":
        return advice.edit("have one policy select both", bindings.claim_on(move.binding))
    return advice.why(move.ref)


def _obstacle(move: Move, losses: list[Loss], *, deletes_data: bool) -> Loss | None:
    passing = {*_LEFT_TO_THE_USER, *(_OF_DATA if deletes_data else ())}
    if move.to_write is None:
        # Its old copy is held already, and is kept until the run has ended.
        passing.add("run")
    found = [
        loss for loss in losses if loss.kind not in passing and (loss.is_certain or loss.kind != "last-copy")
    ]
    return min(
        found, key=lambda loss: ("repeat", "empty-volume", "parted", loss.kind).index(loss.kind), default=None
    )


def _without_losses(moves: list[Move], forecast: Forecast, again: str, *, deletes_data: bool) -> list[Move]:
    own = {outcome.ref: list(outcome.losses) for outcome in forecast.objects}
    by_binding = {Ref.of(move.binding): move for move in moves}
    for move in (move for move in moves if move.role == "dependency"):
        # Karmada takes a dependency away with its users, so only they can keep it.
        for user in filter(None, map(by_binding.get, bindings.needed_by(move.binding))):
            own.setdefault(user.ref, []).extend(
                loss._replace(text=f"{move.ref} would go with it, and {loss.text}")
                for loss in own.get(move.ref, ())
            )

    def judged(move: Move) -> Move:
        if move.reason or move.role == "dependency":
            return move
        loss = _obstacle(move, own.get(move.ref, []), deletes_data=deletes_data)
        return move.staying(f"if it moves, {loss.text}", _way_on(move, loss, again)) if loss else move

    return list(map(judged, moves))


def sparing(
    forecaster: Forecaster, moves: list[Move], members: Mapping[str, Obj], again: str, *, deletes_data: bool
) -> Plan:
    """What stays may be what another needs, so it goes on until nothing more has to. `again` is the command."""
    moves = sorted(moves, key=lambda move: (move.role != "workload", str(move.ref)))
    while True:
        moves = with_what_they_need(moves)
        made = {
            move.ref: (move.before, move.after)
            for move in moves
            if not move.reason and move.role != "dependency"
        }
        forecast = forecaster.foresee(Proposal(members, moves=made))
        rest = _without_losses(moves, forecast, again, deletes_data=deletes_data)
        if all(old is new for old, new in zip(moves, rest, strict=True)):
            return Plan(moves, forecast)
        moves = rest
