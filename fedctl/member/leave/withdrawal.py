"""Having Karmada take its workloads off a member, or stop managing them, while the member is still registered."""

import contextlib
import math
from collections.abc import Callable, Iterable
from dataclasses import dataclass

from fedctl.base.errors import FedctlError
from fedctl.base.objects import holds, name_of
from fedctl.kube import obstacles
from fedctl.kube.gate import Gate
from fedctl.kube.http.limits import pause
from fedctl.kube.waiting import Wait, explaining
from fedctl.member.cluster import readiness, works
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.member.leave.departure import Departure
from fedctl.member.leave.impact import Item

_COURTESY_SECONDS = 15
"""For what is only tidy: taking Karmada's labels off kept objects, and its impersonator's role away."""
_GLANCE_SECONDS = 0.3


def blocked(departure: Departure, cause: str, items: Iterable[Item], left: str | None = None) -> FedctlError:
    return FedctlError(
        cause,
        details=[f"{item.ref} is still to be deleted from it (Work {item.work})" for item in items],
        left=left,
        next_step="run this again once the member answers, or leave these behind: "
        f"{departure.command('--force')}",
    )


@dataclass
class Withdrawal:
    plane: Gate
    departure: Departure
    timeout: float | None
    force: bool
    tell: Callable[[str], None]

    def __post_init__(self) -> None:
        self._wait = Wait(self.timeout or None)

    def _is_ready(self) -> bool:
        return holds(self.plane.cluster.get(cluster_ref(self.departure.name)), "Ready")

    def _await_member(self) -> None:
        """Nothing is begun that only a member which is away could finish."""
        name, cluster = self.departure.name, self.plane.cluster
        while not holds(live := cluster.get(cluster_ref(name)), "Ready"):
            cause = f"the member {name} is not Ready ({readiness.reason_of(live)})"
            if self._wait.is_over:
                raise blocked(self.departure, cause, self.departure.going)
            self.tell(cause)
            pause(1, cluster.cancel)

    def _end(self, is_due: Callable[[str], bool], endings: dict[str, works.Ending]) -> None:
        found = [w for w in works.list_works(self.plane.cluster, self.departure.name) if is_due(name_of(w))]
        # A Work that was not listed must delete nothing.
        works.end(self.plane, found, lambda name: endings.get(name, "release"))

    def _unfinished(self, items: list[Item], wait: Wait, *, needs_ready: bool) -> list[Item]:
        items = [] if self.plane.dry_run else items
        while items:
            found = works.list_works(self.plane.cluster, self.departure.name)
            pending = {name_of(work) for work in found if works.is_pending(work)}
            items = [item for item in items if item.work in pending]
            wait.note_score(-len(pending))
            if not items or wait.is_over or (needs_ready and not self._is_ready()):
                break
            self.tell(f"waiting for {items[0].ref}" + (f" and {len(items) - 1} more" if items[1:] else ""))
            pause(_GLANCE_SECONDS, self.plane.cluster.cancel)
        return items

    def _delete(self, wave: list[Item]) -> list[Item]:
        """Returns those that Karmada did not confirm."""
        endings: dict[str, works.Ending] = {item.work: "delete" for item in wave}
        self._end(endings.__contains__, endings)
        return self._unfinished(wave, self._wait, needs_ready=self.force)

    def _timed_out(self, stuck: list[Item]) -> FedctlError:
        name, cluster = self.departure.name, self.plane.cluster
        error = blocked(
            self.departure,
            f"timed out after {self._wait.seconds:g} s waiting for the member {name}",
            stuck,
            f"{name} is still a member, and Karmada keeps trying to delete its workloads",
        )
        with explaining():
            live = cluster.get(cluster_ref(name))
            first = [work for work in works.list_works(cluster, name) if name_of(work) == stuck[0].work]
        error.details += obstacles.describe(cluster, first)
        if not holds(live, "Ready"):
            error.details.append(f"{name} is not Ready ({readiness.reason_of(live)})")
        elif more_time := self._wait.advice(is_advancing=self._wait.has_advanced):
            error.next_step = f"{more_time}. Or leave these behind: {self.departure.command('--force')}"
        return error

    def _apply(self) -> list[Item]:
        items, going = self.departure.items, self.departure.going
        endings = {item.work: item.ending for item in items}
        self._end(lambda name: endings.get(name) != "delete", endings)
        # A namespace or a CRD is deleted after what is in it, and not at all if that is stuck.
        containers = [item for item in going if item.is_container]
        stuck = self._delete([item for item in going if not item.is_container])
        stuck += containers if stuck else self._delete(containers)
        if stuck and not self.force:
            raise self._timed_out(stuck)
        self._end(lambda _: True, endings | {item.work: "release" for item in stuck})
        if not stuck:
            patience = min(self.timeout or math.inf, _COURTESY_SECONDS)
            self._unfinished(list(items), Wait(patience), needs_ready=True)
        return stuck

    def run(self) -> list[Item]:
        """Returns what should have been deleted and may not have been. The Works keep fedctl's finalizer."""
        if self.departure.going and not (self.force or self.plane.dry_run):
            self._await_member()
        try:
            return self._apply()
        except FedctlError:
            # No other tool knows this finalizer.
            with contextlib.suppress(FedctlError):
                found = works.list_works(self.plane.cluster, self.departure.name)
                works.drop_finalizers(self.plane, filter(works.is_ending, found), (works.HOLD,))
            raise
