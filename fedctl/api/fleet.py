"""All members at once: listing them, and bringing them to what a fleet file says."""

from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_plane
from fedctl.api.consent import Consent, is_harmless
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.member.fleet.apply import Intended
    from fedctl.member.fleet.run import Outcome
    from fedctl.member.leave.steps import Departure
    from fedctl.workloads.forecast.result import Forecast

MOST_PARALLEL = 100


def list_members(host: Host = CURRENT_CONTEXT, *, reporter: Reporter | None = None) -> list[Obj]:
    from fedctl.member.cluster.roster import summarise

    with opened_plane(host, reporter or Reporter(), changes=False) as plane:
        return [summary.as_json() for summary in summarise(plane.cluster)]


def fleet_file(host: Host = CURRENT_CONTEXT, *, reporter: Reporter | None = None) -> str:
    """The text of a fleet file for the members as they are."""
    from fedctl.member.fleet import listing

    with opened_plane(host, reporter or Reporter(), changes=False) as plane:
        return listing.fleet_file(plane.cluster)


@dataclass(frozen=True)
class Fleet:
    departures: "list[Departure]" = field(repr=False)
    forecast: "Forecast"
    outcomes: "list[Outcome]" = field(default_factory=list, repr=False)

    def as_json(self) -> Obj:
        return {
            "members": [outcome.as_json() for outcome in self.outcomes],
            "forecast": self.forecast.as_json(),
        }


def _raise_failures(result: Fleet, *, dry_run: bool) -> None:
    from fedctl.member.fleet.targets import at_most

    if failed := [outcome for outcome in result.outcomes if outcome.error]:
        causes = [f"{outcome.name}: {outcome.error}".replace("\n", "\n  ") for outcome in failed]
        raise FedctlError(
            f"{len(failed)} of {len(result.outcomes)} members failed:",
            result=result,
            details=[f"- {cause}" for cause in at_most(causes)],
            left=None if dry_run else "any other member is as the result shows",
            next_step="fix these and run the same command again; what is done is not done twice",
        )


def fleet_problems(
    parallel: object, *, prune: bool, keep_workloads: bool, force: bool, allow_empty: bool
) -> list[str]:
    is_in_range = isinstance(parallel, int) and 1 <= parallel <= MOST_PARALLEL
    problems = (
        [] if is_in_range else [f"--parallel: {str(parallel)!r} is not a number from 1 to {MOST_PARALLEL}"]
    )
    pruning_only = {"--keep-workloads": keep_workloads, "--force": force, "--allow-empty": allow_empty}
    return problems + [f"{flag} needs --prune" for flag, is_on in pruning_only.items() if is_on and not prune]


@checked
def apply_fleet(
    file: str | Path,
    host: Host = CURRENT_CONTEXT,
    *,
    parallel: int = 10,
    replace: bool = False,
    prune: bool = False,
    keep_workloads: bool = False,
    force: bool = False,
    allow_empty: bool = False,
    timeout: float | None = 300,
    approve: Callable[[Fleet], bool] = is_harmless,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Fleet:
    """It raises, with the result, if any member fails."""
    from fedctl.member.cluster.record import Intent
    from fedctl.member.fleet import apply as fleet
    from fedctl.member.leave import LeaveOptions
    from fedctl.workloads.forecast.members import of_members

    if problems := fleet_problems(
        parallel, prune=prune, keep_workloads=keep_workloads, force=force, allow_empty=allow_empty
    ):
        raise InputError.of(problems)
    candidates = fleet.read_file(str(file), may_be_empty=allow_empty or not prune)
    consent, agreed = Consent(approve, delete_volume_data, dry_run, reporter or Reporter()), list[Fleet]()
    with opened_plane(host, consent.reporter, is_destructive=prune) as plane:
        intent = Intent(replace, declared=True, timeout=timeout)
        run = fleet.start(plane, intent, consent.reporter, parallel, dry_run=dry_run)

        def agree(intended: "Intended") -> None:
            planned = partial(Fleet, intended.departures)
            foresee = partial(
                of_members, plane, run.members, intended.clusters, intended.departures, intended.ways_in
            )
            agreed.append(planned(consent.obtain(foresee, planned)))

        pruning = LeaveOptions(force, keep_workloads, timeout) if prune else None
        outcomes = fleet.apply(run, candidates, pruning, agree)
        agreed[0].outcomes.extend(outcomes)
        _raise_failures(agreed[0], dry_run=dry_run)
        return agreed[0]
