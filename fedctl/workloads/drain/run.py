"""Making a drain's moves: hold the old copies, wait for the new ones, and let the old ones go."""

from collections.abc import Mapping
from dataclasses import replace
from functools import partial

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.base.text import counted
from fedctl.kube.auth.target import Target
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.gate import Gate
from fedctl.kube.http.limits import pause
from fedctl.kube.waiting import Wait
from fedctl.manifests.member import execution_space
from fedctl.member.cluster import taints, works
from fedctl.member.cluster.lookup import find_members
from fedctl.member.cluster.plane import Plane
from fedctl.workloads import advice, bindings
from fedctl.workloads.drain import marks, returning
from fedctl.workloads.drain.handover import Handover
from fedctl.workloads.drain.moves import Move
from fedctl.workloads.drain.plan import Planner, is_on
from fedctl.workloads.drain.replacement import Replacements
from fedctl.workloads.drain.sparing import with_what_they_need
from fedctl.workloads.drain.writing import rewrite
from fedctl.workloads.forecast.forecaster import Forecaster
from fedctl.workloads.forecast.result import Forecast

_LOOK_AGAIN_SECONDS = 0.5


class Drain:
    def __init__(
        self, plane: Plane, member: str, ways_in: Mapping[str, Target], *, deletes_data: bool
    ) -> None:
        self._plane, self._gate, self._member = plane, Gate(plane.cluster), member
        self._ways_in, self._deletes_data = ways_in, deletes_data
        self._wait, self._replacements = Wait(None), Replacements(plane.cluster, member)
        self._handover = Handover(plane.cluster, ways_in, ())
        self._moves: dict[Ref, Move] = {}
        """By binding."""

    @property
    def moves(self) -> list[Move]:
        """Each with a reason if it is to stay on the member, or has stayed."""
        return list(self._moves.values())

    def _planner(self) -> Planner:
        return Planner(Forecaster(self._plane, self._ways_in), self._member, deletes_data=self._deletes_data)

    def plan(self) -> Forecast:
        moves, forecast = self._planner().plan()
        self._moves = {Ref.of(move.binding): move for move in moves}
        self._handover = Handover(self._plane.cluster, self._ways_in, forecast.unseen)
        return forecast

    def carry_out(self, reporter: Reporter, timeout: float | None) -> None:
        self._wait = Wait(timeout)
        (cluster,) = find_members(self._gate.cluster, [self._member])
        with reporter.task("cordon"):
            taints.write(self._gate, cluster, taints.cordon_edit(cluster, cordoned=True))
            returning.recall(self._gate, self._member)
        with reporter.task("start the moves"):
            # Something may have arrived since the plan, which only the cordon prevents.
            self._begin_all(self._planner())
        with reporter.task("wait for the replacements"), self._wait.bounding_calls():
            self._await_replacements()
        if not self._replacements.is_ready(self._member):
            reporter.warn(
                f"{self._member} is not Ready, so its old copies may still run; Karmada deletes them once it is back"
            )
            return
        with reporter.task("delete the old copies"), self._wait.bounding_calls():
            self._await_deletions()
            self._await_old_pods(reporter)

    def _keep(self, moves: list[Move]) -> None:
        self._moves |= {Ref.of(move.binding): move for move in moves}

    def _begin_all(self, planner: Planner) -> None:
        def begin(move: Move) -> None:
            def revise(current: Obj) -> Obj | None:
                if not is_on(current, self._member):
                    return None
                self._keep([latest := move if current is move.binding else planner.judge(current)])
                return latest.to_write

            rewrite(self._gate, move.binding, revise)

        self._moves = {Ref.of(move.binding): move for move in planner.plan().moves}
        # Karmada deletes a dependency as soon as its user is evicted, though the old Pods still run.
        for role in ("dependency", "workload", "supporting"):
            map_at_once(begin, [move for move in self._moves.values() if move.role == role and move.to_write])
            self._keep(with_what_they_need(self.moves))

    def _release(self, binding: Obj) -> str:
        """What it still waits for. The write fails if the binding is no longer the one that was judged."""
        lack = [""]

        def revise(current: Obj) -> Obj | None:
            if not marks.is_held(current, self._member):
                return None
            move = self._moves[Ref.of(binding)]
            lack[0] = self._replacements.lack(current) or self._handover.lack(move)
            return (
                None
                if lack[0]
                else marks.at_stage(marks.without_holds(current, self._member), self._member, "moved")
            )

        rewrite(self._gate, binding, revise)
        return lack[0]

    def _advance(self, binding: Obj, *, workloads_remain: bool) -> str:
        """One step for a held binding. Returns what it waits for."""
        member, move = self._member, self._moves[Ref.of(binding)]
        if marks.is_dependency(binding, member) or not marks.is_held(binding, member):
            if not workloads_remain:
                returning.release_dependency(self._gate, binding, member)
            return "the workloads that use it have not all moved"
        if failure := bindings.scheduling_failure(binding):
            move = move.staying(
                f"the scheduler found no other place for it ({failure})", advice.why(move.ref)
            )
        if move.reason:
            self._keep([move])
            returning.take_back(self._gate, binding, member)
            return ""
        self._keep([replace(move, after=bindings.shares_of(binding))])
        if move.role == "supporting" and workloads_remain:
            return "the workloads have not all moved"
        return self._release(binding)

    def _await_replacements(self) -> None:
        while held := [
            b for b in returning.unfinished(self._gate.cluster, self._member) if Ref.of(b) in self._moves
        ]:
            self._replacements.look_again()
            self._keep(with_what_they_need(self.moves))
            moves = [self._moves[Ref.of(binding)] for binding in held]
            remain = any(move.role == "workload" for move in moves)
            self._handover.look_at(
                replace(move, after=bindings.shares_of(binding))
                for move, binding in zip(moves, held, strict=True)
                if move.role == "workload" and not self._replacements.lack(binding)
            )
            lacks = map_at_once(partial(self._advance, workloads_remain=remain), held)
            waiting = [(move, lack) for move, lack in zip(moves, lacks, strict=True) if lack]
            waiting.sort(key=lambda entry: entry[0].role != "workload")
            if waiting and self._wait.is_over:
                self._keep(
                    [
                        replace(
                            move,
                            reason=f"timed out, and the old copy is kept: {lack}",
                            next_step=advice.why(move.ref),
                        )
                        for move, lack in waiting
                    ]
                )
                return
            if waiting:
                self._wait.show(
                    f"{counted(len(waiting), 'move')} under way; {waiting[0][0].ref}: {waiting[0][1]}"
                )
            pause(max(_LOOK_AGAIN_SECONDS, self._handover.rest), self._gate.cluster.cancel)

    def _undeleted(self) -> list[Move]:
        """Including those that an interrupted run had marked as moved."""
        plane, member = self._gate.cluster, self._member
        found, _ = plane.list_with_version(
            works.WORKS._replace(namespace=execution_space(member)), accept=METADATA_ONLY
        )
        present = set(map(bindings.id_selector, found))
        for binding in bindings.list_bindings(plane, labels=f"{marks.key_of(member)}=moved"):
            if bindings.id_selector(binding) in present and Ref.of(binding) not in self._moves:
                self._keep(
                    [
                        Move(
                            binding,
                            "workload",
                            marks.before_of(binding, member).shares,
                            bindings.shares_of(binding),
                        )
                    ]
                )
        left = [
            move
            for move in self._moves.values()
            if not move.reason and bindings.id_selector(move.binding) in present
        ]
        for move, latest in zip(
            left, map_at_once(lambda move: plane.get(Ref.of(move.binding)), left), strict=True
        ):
            if latest and is_on(latest, member):
                self._keep([move.staying(f"it was put back on {member} meanwhile", advice.why(move.ref))])
        return [move for move in left if not self._moves[Ref.of(move.binding)].reason]

    def _await_deletions(self) -> None:
        while (left := self._undeleted()) and not self._wait.is_over:
            self._wait.show(f"{counted(len(left), 'object')} left, such as {left[0].ref}")
            pause(_LOOK_AGAIN_SECONDS, self._gate.cluster.cancel)
        again = advised(f"drain {self._member}")
        self._keep(
            [
                replace(move, reason="timed out: Karmada has not deleted the old copy yet", next_step=again)
                for move in left
            ]
        )

    def _await_old_pods(self, reporter: Reporter) -> None:
        """Including those of an interrupted run, whose Works are gone."""
        member, moved = self._member, dict[Ref, Move]()
        for binding in bindings.list_bindings(self._gate.cluster, labels=f"{marks.key_of(member)}=moved"):
            before = marks.before_of(binding, member).shares
            move = self._moves.get(Ref.of(binding)) or Move(
                binding, "workload", before, bindings.shares_of(binding)
            )
            if move.role == "workload" and not (move.reason or is_on(binding, member)):
                moved[move.ref] = move
        while moved and (left := self._handover.old_pods(member, moved)) != []:
            if left is None:
                reporter.warn(f"fedctl cannot see into {member}, so the old Pods there may still be stopping")
                return
            if self._wait.is_over:
                late, again = f"timed out: {left[0]} has not stopped yet", advised(f"drain {member}")
                near = [move for move in moved.values() if move.ref.namespace in ("", left[0].namespace)]
                owners = [move for move in near if left[0].name.startswith(move.ref.name)] or near
                self._keep([replace(move, reason=late, next_step=again) for move in owners])
                return
            self._wait.show(f"{counted(len(left), 'old Pod')} still stopping, such as {left[0]}")
            pause(max(_LOOK_AGAIN_SECONDS, self._handover.rest), self._gate.cluster.cancel)
