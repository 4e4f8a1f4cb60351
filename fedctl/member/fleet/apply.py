"""`fedctl members apply`: adding and updating the members of a fleet file, then pruning the others."""

from collections.abc import Callable
from typing import NamedTuple

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, name_of
from fedctl.base.progress import Reporter
from fedctl.config.load.file import read_document
from fedctl.kube.auth.target import Target
from fedctl.member.cluster.lookup import list_members
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.record import Intent, as_scheduled_by
from fedctl.member.fleet import targets
from fedctl.member.fleet.prune import Pruning, unlisted
from fedctl.member.fleet.run import FleetRun, Outcome
from fedctl.member.fleet.targets import Candidate
from fedctl.member.leave import Departure, LeaveOptions


def read_file(path: str, *, may_be_empty: bool) -> list[Candidate]:
    if not (candidates := targets.load_candidates(read_document(path))) and not may_be_empty:
        raise RefusedError(
            "the file lists no members, so --prune would remove them all",
            next_step="pass --allow-empty if you mean that",
        )
    return candidates


def start(plane: Plane, intent: Intent, reporter: Reporter, parallel: int, *, dry_run: bool) -> FleetRun:
    return FleetRun(plane, list_members(plane.cluster), intent, reporter, parallel, dry_run)


class Intended(NamedTuple):
    """What a run is about to do to the members."""

    clusters: dict[str, Obj]
    """As they are to be."""
    ways_in: dict[str, Target]
    departures: list[Departure]


def apply(
    run: FleetRun,
    candidates: list[Candidate],
    pruning_with: LeaveOptions | None,
    approve: Callable[[Intended], None],
) -> list[Outcome]:
    """`approve` is called before anything changes, and raises to stop the run."""
    listed = {candidate.member.name for candidate in candidates}
    silent, known = targets.call_on(candidates, run.parallel), {name_of(obj): obj for obj in run.members}
    answering = {c.member.name: c for c in candidates if c.member.name not in silent}
    pruning = pruning_with and Pruning(run, listed, pruning_with)
    approve(
        Intended(
            {name: as_scheduled_by(c.member, known.get(name), run.intent) for name, c in answering.items()},
            {name: candidate.target for name, candidate in answering.items()},
            list(pruning.departures.values()) if pruning else [],
        )
    )
    outcomes = run.apply(candidates, silent)
    return outcomes + (pruning.apply(outcomes) if pruning else unlisted(run, listed))
