"""Making a drain's moves: hold the old copies, wait for the new ones, and let the old ones go."""

from dataclasses import replace
from functools import partial

from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.base.text import counted
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.gate import Gate
from fedctl.kube.http.limits import pause
from fedctl.kube.waiting import Wait
from fedctl.manifests.member import execution_space
from fedctl.member.cluster import taints, works
from fedctl.workloads import advice, bindings
from fedctl.workloads.drain import marks, returning
from fedctl.workloads.drain.plan import (
    Move,
    Planner,
    is_dependency,
    is_on,
    with_what_they_need,
)
from fedctl.workloads.drain.replacement import Replacements
from fedctl.workloads.drain.writing import rewrite

_LOOK_AGAIN_SECONDS = 0.5


class Drain:
    def __init__(
        self, gate: Gate, member: str, reporter: Reporter, timeout: float | None, *, deletes_data: bool
    ) -> None:
        self._gate, self._member, self._reporter, self._deletes_data = gate, member, reporter, deletes_data
        self._wait, self._replacements = Wait(timeout), Replacements(gate.cluster, member)
        self._moves: dict[Ref, Move] = {}
        """By binding."""

    def run(self) -> list[Move]:
        """Each with a reason if it is still on the member."""
        (cluster,) = taints.find_members(self._gate.cluster, [self._member])
        with self._reporter.task("cordon"):
            taints.write(self._gate, cluster, taints.cordon_edit(cluster, cordoned=True))
        with self._reporter.task("start the moves"):
            self._begin_all(Planner(self._gate.cluster, self._member, deletes_data=self._deletes_data))
        with self._reporter.task("wait for the replacements"), self._wait.bounding_calls():
            self._await_replacements()
        with self._reporter.task("delete the old copies"), self._wait.bounding_calls():
            self._await_deletions()
        return list(self._moves.values())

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

        self._keep(planner.moves())
        # Karmada deletes a dependency as soon as its user is evicted, though the old Pods still run.
        for role in ("dependency", "workload", "supporting"):
            map_at_once(begin, [move for move in self._moves.values() if move.role == role and move.to_write])
            self._keep(with_what_they_need(list(self._moves.values()), self._member))

    def _release(self, binding: Obj) -> str:
        """What it still waits for. The write fails if the binding is no longer the one that was judged."""
        lack = [""]

        def revise(current: Obj) -> Obj | None:
            if not marks.is_held(current, self._member):
                return None
            lack[0] = self._replacements.lack(current)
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
        if is_dependency(binding, member) or not marks.is_held(binding, member):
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
            self._keep(with_what_they_need(list(self._moves.values()), self._member))
            moves = [self._moves[Ref.of(binding)] for binding in held]
            remain = any(move.role == "workload" for move in moves)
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
            pause(_LOOK_AGAIN_SECONDS, self._gate.cluster.cancel)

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
        if not self._replacements.is_ready(self._member):
            self._reporter.warn(
                f"{self._member} is not Ready, so its old copies may still run; Karmada deletes them once it is back"
            )
            return
        while (left := self._undeleted()) and not self._wait.is_over:
            self._wait.show(f"{counted(len(left), 'object')} left, such as {left[0].ref}")
            pause(_LOOK_AGAIN_SECONDS, self._gate.cluster.cancel)
        again = f"fedctl drain {self._member}"
        self._keep(
            [
                replace(move, reason="timed out: Karmada has not deleted the old copy yet", next_step=again)
                for move in left
            ]
        )
