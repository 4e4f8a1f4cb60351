"""Looking at the members themselves just before an old copy goes, and afterwards."""

import time
from collections.abc import Collection, Iterable, Mapping

from fedctl.base import progress
from fedctl.base.objects import Ref, holds, name_of, uid_of
from fedctl.base.text import counted, some_of
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.member.cluster.lookup import find_members
from fedctl.workloads.drain.moves import Move
from fedctl.workloads.forecast.copies import Copy, seen_copy
from fedctl.workloads.forecast.sight import Lookout
from fedctl.workloads.inventory import PODS

_MOST_STAYING_LOOKED_AT = 3


def _successors(move: Move) -> list[str]:
    gaining = [name for name, count in move.after.items() if count > move.before.get(name, -1)]
    return gaining or sorted(move.after)[:_MOST_STAYING_LOOKED_AT]


class Handover:
    """Karmada calls every custom resource healthy, and knows nothing of a run that has just begun."""

    def __init__(
        self, plane: Cluster, ways_in: Mapping[str, Target], accepted_unseen: Collection[str]
    ) -> None:
        """For the members in `accepted_unseen`, the user has agreed to go by Karmada's word."""
        self._plane, self._ways_in, self._unseen = plane, ways_in, set(accepted_unseen)
        self._lookout, self._looked_for = Lookout(plane, {}, {}), set[Ref]()
        self.rest = 0.0
        """As many seconds as the last look took, so that looking takes at most half of a member's time."""

    def _look(self, wanted: list[tuple[str, Ref]]) -> None:
        started, names = time.monotonic(), {name for name, _ in wanted} - self._unseen
        members = {name_of(member): member for member in find_members(self._plane, sorted(names))}
        up = {name: member for name, member in members.items() if holds(member, "Ready")}
        self._lookout = Lookout(self._plane, up, self._ways_in)
        with progress.telling(progress.ignore):
            self._lookout.look((name, ref) for name, ref in wanted if name in up)
        self.rest = time.monotonic() - started

    def look_at(self, moves: Iterable[Move]) -> None:
        due = list(moves)
        self._look([(name, move.ref) for move in due for name in (*move.leaves, *_successors(move))])
        self._looked_for = {move.ref for move in due}

    def _copies(self, move: Move, names: list[str]) -> dict[str, Copy | None]:
        """On those that were seen."""
        sights = {name: sight for name in names if (sight := self._lookout.sights.get(name))}
        return {
            name: seen_copy(sight, live) if (live := sight.objects.find(move.ref)) else None
            for name, sight in sights.items()
        }

    def lack(self, move: Move) -> str:
        """Empty if the old copies may go now."""
        if move.role != "workload":
            return ""
        if move.ref not in self._looked_for:
            return "the members have not been looked at yet"
        successors = _successors(move)
        if hidden := [name for name in (*move.leaves, *successors) if name in self._lookout.unseen]:
            return f"fedctl cannot see into {hidden[0]}: {self._lookout.unseen[hidden[0]]}"
        old = {name: copy for name, copy in self._copies(move, move.leaves).items() if copy}
        for name, copy in old.items():
            if copy.runs:
                return f"{some_of(copy.runs)} is under way on {name}"
        new, needed = self._copies(move, successors), max((copy.ready for copy in old.values()), default=0)
        if move.ref.kind == "DaemonSet":
            needed = min(needed, 1)
        ready = sum(copy.ready for copy in new.values() if copy)
        if len(new) == len(successors) and ready < needed:
            return f"{ready} of {counted(needed, 'Pod')} ready on {some_of(successors)}"
        return ""

    def old_pods(self, member: str, moved: Collection[Ref]) -> list[Ref] | None:
        """Those of the objects that have left it, and any near them whose owner is gone. None if it is unseen."""
        self._look([(member, ref) for ref in moved])
        if (sight := self._lookout.sights.get(member)) is None:
            return None
        lingering = filter(None, map(sight.objects.find, moved))
        owned = {uid_of(pod) for obj in lingering for pod in sight.owned_by(obj, PODS)}
        return [
            Ref.of(pod)
            for pod in sight.objects.all(PODS)
            if uid_of(pod) in owned or sight.objects.has_lost_an_owner(pod)
        ]
