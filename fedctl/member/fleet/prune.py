"""The members that a fleet file does not list: naming them, or letting them leave."""

from collections.abc import Collection

from fedctl.base.errors import RefusedError
from fedctl.base.objects import dig, name_of
from fedctl.base.parallel import map_at_once
from fedctl.member.fleet.run import FleetRun, Outcome, failing_only
from fedctl.member.leave.steps import Departure, LeaveOptions, depart, plan_departure


def unlisted(run: FleetRun, listed: Collection[str]) -> list[Outcome]:
    return [
        Outcome(name_of(cluster), dig(cluster, "spec", "syncMode", default=""), cluster, "unlisted")
        for cluster in sorted(run.members, key=name_of)
        if name_of(cluster) not in listed
    ]


class Pruning:
    """Making one only reads, so that the user can be asked before anything changes."""

    def __init__(self, run: FleetRun, listed: Collection[str], terms: LeaveOptions) -> None:
        self._run, self._terms = run, terms
        self._outcomes = unlisted(run, listed)
        plans = zip(self._outcomes, map_at_once(self._plan, self._outcomes, run.parallel), strict=True)
        self.departures = {outcome.name: departure for outcome, departure in plans if departure}

    def apply(self, applied: list[Outcome]) -> list[Outcome]:
        """A newcomer that failed may be a mistyped name, or the successor of a member that is to be removed."""
        # One that an earlier run registered, but that Karmada has never reached, is still a newcomer.
        known = {name_of(obj) for obj in self._run.members if dig(obj, "status", "kubernetesVersion")}
        newcomers = [outcome.name for outcome in applied if outcome.error and outcome.name not in known]
        leaving = [outcome for outcome in self._outcomes if outcome.name in self.departures]
        if not newcomers:
            map_at_once(self._remove, leaving, self._run.parallel)
            return self._outcomes
        for outcome in leaving:
            outcome.error = RefusedError(
                f"not removed, because {', '.join(newcomers)} could not be added",
                left="it stays a member, with its workloads",
            )
        return self._outcomes

    def _plan(self, outcome: Outcome) -> Departure | None:
        with failing_only(outcome):
            # With its entry, the file has lost the member's kubeconfig.
            departure = plan_departure(
                self._run.plane.cluster, outcome.name, None, self._terms, self._run.reporter
            )
            outcome.departure = departure.as_json()
            return departure
        return None

    def _remove(self, outcome: Outcome) -> None:
        run, task = self._run, f"remove {outcome.name}"
        with failing_only(outcome), run.reporter.task(task):
            departure = self.departures[outcome.name]
            stays = depart(run.gate_for(outcome), None, departure, self._terms, run.reporter, task)
            outcome.action, outcome.notes = "removed", [f"stays on it: {line}" for line in stays]
