"""Bringing many members to what a fleet file says, at once, and past any that fail."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import partial

from fedctl.base import journal
from fedctl.base.changes import Change, real_changes
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, holds
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.kube.gate import Gate
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.record import Intent
from fedctl.member.fleet.all_ready import await_all_ready
from fedctl.member.fleet.targets import Candidate
from fedctl.member.join import pull, push
from fedctl.member.join.bootstrap import find_entrance
from fedctl.member.join.registrar import AdminRegistrar

_RESULTS = {"new": "added", "rebuilt": "replaced"}


@dataclass
class Outcome:
    name: str
    mode: str
    cluster: Obj | None = None
    action: str = ""
    """Added, replaced, removed or unlisted. Empty for a member that stays the one it was."""
    changes: list[Change] = field(default_factory=list)
    error: FedctlError | None = None
    notes: list[str] = field(default_factory=list)
    departure: Obj | None = None
    """What a pruned member takes with it, and what it leaves."""
    needs_reconnect: bool = False
    writes: journal.Journal = field(default_factory=journal.Journal, repr=False, compare=False)

    def take(self, enrolment: push.Enrolment) -> None:
        self.cluster, self.action = enrolment.cluster, _RESULTS.get(enrolment.standing, "")

    @property
    def result(self) -> str:
        if self.error:
            return "failed"
        changed = any(change.action != "unchanged" for change in self.changes)
        return self.action or ("updated" if changed else "unchanged")

    @property
    def is_ready(self) -> bool:
        return holds(self.cluster, "Ready") and self.result not in ("failed", "removed")

    def as_json(self) -> Obj:
        error = self.error
        return {
            "name": self.name,
            "mode": self.mode,
            "result": self.result,
            "ready": self.is_ready,
            "changes": [change.as_json() for change in real_changes(self.changes)],
            "notes": self.notes,
            "departure": self.departure,
            "error": error
            and {
                "cause": error.cause,
                "details": error.details,
                "state": error.left,
                "next": error.next_step,
            },
        }


@contextlib.contextmanager
def failing_only(*outcomes: Outcome) -> Iterator[None]:
    """An error is these members' outcome, and not the end of the run."""
    try:
        with journal.keeping(outcomes[0].writes) if len(outcomes) == 1 else contextlib.nullcontext():
            yield
    except FedctlError as error:
        for outcome in outcomes:
            outcome.error = outcome.error or error


@dataclass(frozen=True)
class FleetRun:
    plane: Plane
    members: list[Obj]
    """The Clusters as they were at the start."""
    intent: Intent
    reporter: Reporter
    parallel: int
    dry_run: bool = False

    def gate_for(self, outcome: Outcome) -> Gate:
        return Gate(self.plane.cluster, outcome.changes, dry_run=self.dry_run)

    def apply(self, candidates: list[Candidate], silent: dict[str, FedctlError]) -> list[Outcome]:
        """In the order of the file. `silent` are those already known not to answer."""
        outcomes = {
            member.name: Outcome(member.name, member.mode, error=silent.get(member.name))
            for member in (candidate.member for candidate in candidates)
        }
        answering = [candidate for candidate in candidates if candidate.member.name not in silent]
        pulled = [candidate for candidate in answering if candidate.member.mode == "Pull"]
        registrar = self._registrar() if pulled else None
        # A pull member keeps its worker until its agent runs, so the quick ones go first.
        self._join([c for c in answering if c.member.mode == "Push"], outcomes)
        if registrar:
            map_at_once(
                lambda c: self._register(c, outcomes[c.member.name], registrar), pulled, self.parallel
            )
        pushed = [outcome for outcome in outcomes.values() if outcome.mode == "Push"]
        self._reconnect([outcome for outcome in pushed if outcome.needs_reconnect])
        self._confirm([outcome for outcome in pushed if not outcome.error])
        return list(outcomes.values())

    def _registrar(self) -> AdminRegistrar:
        server, authority = find_entrance(self.plane, self.reporter)
        return AdminRegistrar(self.plane.cluster, server, authority, self.intent.timeout)

    def _join(self, candidates: list[Candidate], outcomes: dict[str, Outcome]) -> None:
        """Each step for all, before the next: once Karmada knows a member, it keeps the API servers busy."""
        if not candidates:
            return

        def prepare(candidate: Candidate) -> push.Applicant | FedctlError:
            outcome, member = outcomes[candidate.member.name], candidate.member
            gate = self.gate_for(outcome)
            try:
                with journal.keeping(outcome.writes), candidate.connect() as cluster:
                    return push.prepare(
                        gate, gate.to(cluster), member, self.members, self.intent, self.reporter
                    )
            except FedctlError as error:
                return error

        def tie(enrolment: push.Enrolment) -> None:
            with failing_only(outcome := outcomes[enrolment.member.name]):
                push.tie_secrets(self.gate_for(outcome), enrolment)

        with self.reporter.task("credentials"):
            applicants = map_at_once(prepare, candidates, self.parallel)
        pairs = zip(applicants, (outcomes[candidate.member.name] for candidate in candidates), strict=True)
        enrolments = map_at_once(lambda pair: self._admit(*pair), pairs, self.parallel)
        map_at_once(tie, filter(None, enrolments), self.parallel)

    def _admit(self, applicant: push.Applicant | FedctlError, outcome: Outcome) -> push.Enrolment | None:
        gate = self.gate_for(outcome)
        with failing_only(outcome), self.reporter.task(f"member {outcome.name}"):
            if isinstance(applicant, FedctlError):
                raise applicant
            enrolment = push.admit(gate, applicant)
            outcome.needs_reconnect = enrolment.needs_reconnect
            push.check_route(gate, enrolment)
            outcome.take(enrolment)
            return enrolment
        return None

    def _register(self, candidate: Candidate, outcome: Outcome, registrar: AdminRegistrar) -> None:
        task = f"member {outcome.name}"
        with failing_only(outcome), self.reporter.task(task), candidate.connect() as cluster:
            remote = self.gate_for(outcome).to(cluster)
            outcome.take(pull.register(remote, registrar, candidate.member, self.intent, self.reporter, task))

    def _reconnect(self, outcomes: list[Outcome]) -> None:
        if not outcomes:
            return
        gate = Gate(self.plane.cluster, dry_run=self.dry_run)
        with failing_only(*outcomes), self.reporter.task("reconnect"):
            push.reconnect(gate, self.plane.host, self.intent.timeout)
        for outcome in outcomes:
            outcome.changes += gate.changes

    def _confirm(self, outcomes: list[Outcome]) -> None:
        if self.dry_run or not outcomes:
            return
        by_name = {outcome.name: outcome for outcome in outcomes}
        with failing_only(*outcomes), self.reporter.task("ready"):
            tell = partial(self.reporter.detail, "ready")
            for name, answer in await_all_ready(
                self.plane.cluster, by_name, self.intent.timeout, tell
            ).items():
                if isinstance(answer, FedctlError):
                    answer.left = f"{name} stays registered, and gets no workloads until it is Ready"
                    answer.next_step = answer.next_step or (
                        "give its entry an `endpoint` that the control plane can connect to, and apply again"
                    )
                    by_name[name].error = answer
                else:
                    by_name[name].cluster = answer
