"""Bringing work back to a member. The new copies are sent ahead, and the others shrink only once those are ready."""

from dataclasses import replace

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, holds, labels_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.base.text import counted
from fedctl.kube.gate import Gate
from fedctl.kube.http.limits import pause
from fedctl.kube.waiting import Wait
from fedctl.kube.watch import poll
from fedctl.member.cluster import taints
from fedctl.member.cluster.plane import Plane
from fedctl.workloads import advice, bindings
from fedctl.workloads.bindings import Shares
from fedctl.workloads.drain import marks, returning
from fedctl.workloads.drain.handover import Handover
from fedctl.workloads.drain.moves import Move, role_of
from fedctl.workloads.drain.replacement import Replacements
from fedctl.workloads.drain.sparing import sparing, with_what_they_need
from fedctl.workloads.drain.writing import rewrite
from fedctl.workloads.forecast.forecaster import Forecaster
from fedctl.workloads.forecast.result import Forecast
from fedctl.workloads.scheduler.deciding import Scheduler
from fedctl.workloads.scheduler.division import strategy_of

_LOOK_AGAIN_SECONDS = 0.5
_DEPENDENCY_SECONDS = 60


def _without_growing(now: Shares, wanted: Shares) -> Shares:
    """A copy that is there already cannot be given replicas ahead, so those stay with the members that have them."""
    shares = {name: min(count, now.get(name, count)) for name, count in wanted.items()}
    for _ in range(sum(wanted.values()) - sum(shares.values())):
        poorest = max(now, key=lambda name: now[name] - shares.get(name, 0))
        shares[poorest] = shares.get(poorest, 0) + 1
    return shares


def _destination(binding: Obj, member: str, scheduler: Scheduler) -> tuple[Shares, str]:
    """Where it was before a drain, if its policy still allows that; else its share, if it is divided by weight."""
    if marks.key_of(member) in labels_of(binding):
        earlier = bindings.with_term(binding, marks.before_of(binding, member).term)
        # The decision below takes the member to have the object, which exempts it from these filters.
        if not scheduler.filters(earlier).as_a_newcomer(scheduler.members[member]):
            result = scheduler.decide(
                bindings.with_shares(earlier, returning.earlier_shares(binding, member))
            )
            if member in result.shares:
                return result.shares, result.term
    if strategy_of(binding) in ("static weights", "dynamic weights"):
        result = scheduler.decide(binding, afresh=True)
        if member in result.shares:
            return result.shares, result.term
    return {}, ""


def _newcomers(move: Move) -> Shares:
    return {name: count for name, count in move.after.items() if name not in move.before}


class Rebalance:
    def __init__(self, plane: Plane, gate: Gate, member: str, *, deletes_data: bool) -> None:
        self._plane, self._gate, self._member, self._deletes_data = plane, gate, member, deletes_data
        self._moves: dict[Ref, Move] = {}
        """By binding."""
        self._terms: dict[Ref, str] = {}
        self._replacements, self._handover = (
            Replacements(plane.cluster, member),
            Handover(plane.cluster, {}, ()),
        )
        self.late: list[Move] = []

    def plan(self) -> Forecast:
        """As if the cordon were lifted."""
        forecaster, member = Forecaster(self._plane), self._member
        federation = forecaster.federation
        own = federation.members[member]
        lifted = {member: taints.edited(own, taints.cordon_edit(own, cordoned=False))}
        scheduler, found = federation.scheduler((federation.members | lifted).values()), []
        for binding in federation.bindings.values():
            now = bindings.shares_of(binding)
            is_placed = holds(binding, "Scheduled") and bindings.claim_on(binding)
            if now and is_placed and member not in now and not marks.is_held(binding, member):
                shares, self._terms[Ref.of(binding)] = _destination(binding, member, scheduler)
                after = _without_growing(now, shares) if bindings.is_divided(binding) else shares
                found += [Move(binding, "workload", now, after, binding)] if shares else []
        templates = federation.templates([move.ref for move in found])
        moves = [self._checked(replace(m, role=role_of(m.binding, templates.get(m.ref))), own) for m in found]
        moving = {Ref.of(move.binding) for move in moves}
        moves += [
            Move(binding, "dependency", {}, {})
            for binding in federation.bindings.values()
            if Ref.of(binding) not in moving and bindings.needed_by(binding).keys() & moving
        ]
        again = f"uncordon {member} --rebalance"
        moves, forecast = sparing(forecaster, moves, lifted, again, deletes_data=self._deletes_data)
        self._moves = {Ref.of(move.binding): move for move in moves if move.role != "dependency"}
        self._handover = Handover(self._plane.cluster, {}, forecast.unseen)
        return forecast

    def _checked(self, move: Move, cluster: Obj) -> Move:
        if not holds(cluster, "Ready"):
            return move.staying(f"{self._member} is not Ready", f"see why: {advised('members list')}")
        if move.binding["spec"].get("preserveResourcesOnDeletion") and move.leaves:
            return move.staying(
                "its policy has preserveResourcesOnDeletion, so the old copy would keep running"
            )
        if any(bindings.is_held_back(move.binding, name) for name in _newcomers(move)):
            return move.staying("its policy suspends dispatching", advice.why(move.ref))
        return move

    def _send_ahead(self) -> None:
        gate, member = self._gate, self._member
        ahead = {ref: _newcomers(move) for ref, move in self._moves.items() if not move.reason}
        every = bindings.list_bindings(gate.cluster)
        for binding in every:
            along = {name: 0 for user in bindings.needed_by(binding) for name in ahead.get(user, ())}
            if along:
                ahead[Ref.of(binding)] = along | ahead.get(Ref.of(binding), {})

        def send(binding: Obj) -> None:
            rewrite(
                gate, binding, lambda current: marks.sending_ahead(current, member, ahead[Ref.of(binding)])
            )

        sent = [binding for binding in every if Ref.of(binding) in ahead]
        returning.recall(gate, member, sparing=set(map(bindings.object_of, sent)))
        map_at_once(send, sent)

    def _switch(self, binding: Obj) -> str:
        """What it still waits for."""
        ref, member, lack = Ref.of(binding), self._member, [""]

        def revise(current: Obj) -> Obj | None:
            move, now, lack[0] = self._moves[ref], bindings.shares_of(current), ""
            if member in now:
                # The scheduler has put it there by itself, as it does with a copy for every member.
                self._moves[ref] = replace(move, after=now)
                return marks.sending_ahead(marks.unmarked(current, member), member, {})
            if now != move.before:
                self._moves[ref] = move.staying("it was scheduled again meanwhile")
                return None
            lack[0] = self._replacements.lack_ahead(current) or self._handover.lack(move)
            if lack[0]:
                return None
            returning.restore_term(self._gate, current, self._terms[ref])
            settled = marks.sending_ahead(marks.unmarked(current, member), member, {})
            return bindings.with_shares(settled, move.after)

        rewrite(self._gate, binding, revise)
        return lack[0]

    def _under_way(self) -> dict[Ref, Obj]:
        marked = bindings.list_bindings(self._gate.cluster, labels=marks.return_key_of(self._member))
        self._moves = {Ref.of(move.binding): move for move in with_what_they_need(list(self._moves.values()))}
        return {ref: b for b in marked if (move := self._moves.get(ref := Ref.of(b))) and not move.reason}

    def _await_switches(self, wait: Wait) -> None:
        while pending := self._under_way():
            self._replacements.look_again()
            # Services and the like leave their old places after the workloads have.
            turn = {ref: b for ref, b in pending.items() if self._moves[ref].role == "workload"} or pending
            self._handover.look_at(
                self._moves[ref]
                for ref, binding in turn.items()
                if self._moves[ref].role == "workload" and not self._replacements.lack_ahead(binding)
            )
            lacks = dict(zip(turn, map_at_once(self._switch, turn.values()), strict=True))
            waiting = [(self._moves[ref], lack) for ref, lack in lacks.items() if lack]
            if waiting and wait.is_over:
                self.late += [
                    move.staying(f"timed out: {lack}", advice.why(move.ref)) for move, lack in waiting
                ]
                self._moves |= {Ref.of(move.binding): move for move in self.late}
            elif waiting:
                wait.show(f"{counted(len(waiting), 'move')} under way; {waiting[0][0].ref}: {waiting[0][1]}")
                pause(max(_LOOK_AGAIN_SECONDS, self._handover.rest), self._gate.cluster.cancel)

    def _tidy(self) -> None:
        """Until Karmada has noted that its users are on the member, a dependency is there only as a copy sent ahead."""
        gate, member = self._gate, self._member

        def have_followed() -> bool | None:
            marked = bindings.list_bindings(gate.cluster, labels=marks.return_key_of(member))
            return (
                all(returning.follows_its_users(gate.cluster, binding, member) for binding in marked) or None
            )

        what = f"dependencies to follow their users to {member}"
        poll(gate.cluster, have_followed, timeout=_DEPENDENCY_SECONDS, what=what, interval=0.5)
        returning.recall(gate, member)
        # What stays for a reason keeps its mark, so that a later run can still bring it back.
        for binding in bindings.list_bindings(gate.cluster, labels=f"{marks.key_of(member)}=moved"):
            if Ref.of(binding) not in self._moves:
                rewrite(gate, binding, lambda current: marks.unmarked(current, member))

    def carry_out(self, reporter: Reporter, timeout: float | None) -> list[Move]:
        if not self._gate.dry_run:
            wait = Wait(timeout)
            with reporter.task("rebalance"):
                self._send_ahead()
                with wait.bounding_calls():
                    self._await_switches(wait)
                self._tidy()
        return list(self._moves.values())
