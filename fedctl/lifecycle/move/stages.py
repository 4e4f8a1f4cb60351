"""`fedctl move`: one run on the target, inside one on the source, so that it holds both locks.

Until the source records the cut-over, the target runs no controller and refuses writes. From then on the source never
runs a controller again.
"""

import contextlib
import time
from dataclasses import dataclass, field, replace

from fedctl.base import progress
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.base.progress import Reporter
from fedctl.cert.pki import with_leaves
from fedctl.check.checks import enforce
from fedctl.config import components
from fedctl.config.phases import EVERY_PHASE, phase_of
from fedctl.init.steps import CREATE_SERVICES, phase_step
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.lifecycle import backup as backups
from fedctl.lifecycle.backup import referenced
from fedctl.lifecycle.move import write_stop
from fedctl.lifecycle.move.plan import MovePlan, Side
from fedctl.lifecycle.restore import checks, volumes
from fedctl.lifecycle.restore.stages import foreign_data
from fedctl.member.cluster import redirection
from fedctl.member.cluster.lookup import list_members
from fedctl.plane import backup_record, engine, operations, writability
from fedctl.plane.access import admin, local_files
from fedctl.plane.apply import mirrors, usable
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import deployments_of, stop_etcd, stop_quickly
from fedctl.plane.engine import STORE, Operation, Outcome, Step
from fedctl.plane.etcd import survey
from fedctl.plane.options import Options

_FOR_AGENTS = (components.API_SERVER.name, components.WEBHOOK.name)
"""What keeps running on the source until its agents have their new kubeconfig."""
_MOVING = "this control plane is moving to another host; write to it there in a moment"
_WEBHOOK = frozenset({phase_of(components.WEBHOOK)})
_SERVERS = _WEBHOOK | {"etcd", phase_of(components.API_SERVER), phase_of(components.AGGREGATED_API_SERVER)}
START_SERVERS = phase_step("start the API servers", _SERVERS, in_dry_run=False)
ESSENTIAL_PHASES = frozenset({"certs", "etcd", phase_of(components.API_SERVER)})


@dataclass
class Report:
    outcome: Outcome | None = None
    """The target's."""
    seconds_without_writes: float | None = None
    """None if an earlier run had stopped them."""
    connected: list[str] = field(default_factory=list)
    left_behind: dict[str, str] = field(default_factory=dict)
    """The pull members that have not connected to the new host, each with the reason."""


def _refresh_kubeconfigs(run: Run) -> None:
    """Those in other directories too, which would go on naming the old host."""
    run.leave_control_plane_unasked()
    if not (run.host.dry_run or "kubeconfig" in run.options.skipped):
        local_files.refresh(run.install, run.reporter)


START_THE_REST = phase_step("start the rest", EVERY_PHASE - {"bootstrap-token"}, first=_refresh_kubeconfigs)


def open_to_writes(target: Run) -> float:
    """When it began to take them."""
    with write_stop.connections(target) as (gate, as_admin):
        write_stop.end(gate, target.install, as_admin, target.timeout)
        opened = time.monotonic()
        usable.release_leases(gate, target.install)
    target.record(move=None)
    target.redraw(target.install)
    return opened


def _check_target(plan: MovePlan, run: Run, source: Cluster) -> None:
    """It also settles the state with which the target begins."""
    referenced.put_back(run.host, referenced.needed_by(run.install, plan.users_objects), run.reporter)
    if run.store.stored:
        return
    if not run.host.dry_run:
        mirrors.choose(run)
        # Unlike a restore, a move sets nothing aside, so this cannot be ignored.
        enforce(foreign_data(run.host, run.install), (), run.reporter)
        checks.prove(run, max([1, *(member.size for member in survey.survey(source, plan.source))]))
    install = run.install
    for claim in volumes.missing_claims(run.host.cluster, install):
        run.host.create(claim)
    is_on_a_node = install.config.storage == "hostPath"
    state = install.state.replace(
        holds_data=True, etcd_folder=install.config.etcd.local.data_path if is_on_a_node else ""
    )
    pki = with_leaves(install.pki, install.config, state, install.namespace)
    run.redraw(replace(install, state=state, pki=pki))


class _Mover:
    """Each action gets the target's run."""

    def __init__(self, plan: MovePlan, source: Run, report: Report) -> None:
        self._plan, self._source, self._report = plan, source, report
        self._stopped_at: float | None = None
        self._fingerprint = ""
        self._pull_members: list[Obj] = []
        self._redirected: set[str] = set()

    def _reach(self, stage: str) -> None:
        self._source.record(move=self._plan.move.replace(stage=stage))

    def _stop_writes(self, _: Run) -> None:
        source = self._source
        self._stopped_at = None if self._plan.source.state.move else time.monotonic()
        stop_quickly(
            source.host, source.install, [n for n in deployments_of(source.install) if n not in _FOR_AGENTS]
        )
        if not source.host.dry_run:
            with write_stop.connections(source) as (gate, as_admin):
                write_stop.begin(gate, source.install, as_admin, source.timeout, _MOVING)

    def _clear_target(self, target: Run) -> None:
        """An earlier run may have started it on a copy that is out of date by now."""
        stop_quickly(
            target.host,
            target.install,
            [n for n in deployments_of(target.install) if n != components.WEBHOOK.name],
        )
        stop_etcd(target.host, target.install)

    def _copy(self, target: Run) -> None:
        host, install = self._source.host.cluster, self._source.install
        self._fingerprint = write_stop.fingerprint(host, install)
        with contextlib.ExitStack() as stack:
            unmoved = replace(install, state=install.state.replace(move=None))
            backup = backups.in_passing(host, unmoved, "the move", stack)
            # One volume changes from an earlier copy to this one in a single step, and several do not.
            if target.install.config.etcd.local.replicas > 1:
                self._note_copy(target, is_copied=False)
            volumes.load(target.host, target.install, backup, "", progress.listener())
        self._note_copy(target, is_copied=True)
        backup_record.copy(host, target.host.cluster, target.install, target.reporter)

    def _note_copy(self, target: Run, *, is_copied: bool) -> None:
        assert target.install.state.move is not None
        target.record(move=target.install.state.move.replace(is_copied=is_copied))

    def _cut_over(self, target: Run) -> None:
        # A webhook that answers on the old host may be out of this one's reach.
        with write_stop.connections(target) as (gate, _):
            found = writability.findings(gate.cluster, target.blueprint)
            enforce(found, target.options.ignored, target.reporter)
        if write_stop.fingerprint(self._source.host.cluster, self._source.install) != self._fingerprint:
            raise FedctlError(
                "a write that was already under way reached this control plane after it was copied"
            )
        self._reach("cut-over")

    def _open(self, target: Run) -> None:
        opened = open_to_writes(target)
        if self._stopped_at:
            self._report.seconds_without_writes = opened - self._stopped_at

    def _redirect(self, target: Run) -> None:
        source, new = self._source, target.install
        if phase_of(components.AGGREGATED_API_SERVER) in target.options.skipped:
            return
        with admin.connect(target.host.cluster, new, Reporter()) as control_plane:
            members = list_members(control_plane)
            self._pull_members = [entry for entry in members if dig(entry, "spec", "syncMode") == "Pull"]
            able = [
                entry
                for entry in self._pull_members
                if redirection.has_own_identity(control_plane, name_of(entry))
            ]
        # An earlier run has done this, if it went on to stop the source.
        is_running = source.host.cluster.get(
            Ref("apps/v1", "Deployment", components.API_SERVER.name, new.namespace)
        )
        if new.server == source.install.server or not is_running:
            self._redirected = set(map(name_of, self._pull_members))
        elif able:
            with write_stop.connections(source) as (gate, _):
                self._redirected = redirection.redirect(gate, able, new)

    def _stop_source(self, _: Run) -> None:
        source = self._source
        for ref in (ref for ref in source.install.state.host_objects if ref.kind == "CronJob"):
            source.host.delete_own(ref)
        for names in ([components.API_SERVER.name], deployments_of(source.install)):
            stop_quickly(source.host, source.install, names)
        if source.install.config.storage != "emptyDir":
            stop_etcd(source.host, source.install)
        self._reach("moved")

    def _await_agents(self, target: Run) -> None:
        new, names = target.install, sorted(map(name_of, self._pull_members))
        keeps_address = new.server == self._source.install.server
        if keeps_address:
            target.reporter.warn(f"the address stays {new.server}: make it lead to the new host now")
        if not names:
            return
        with admin.connect(target.host.cluster, new, Reporter()) as control_plane:
            connected = redirection.await_agents(control_plane, self._redirected, target.timeout)
            if not keeps_address:
                redirection.note_new_certificates(Gate(control_plane, guard=target.host.guard), connected)
        self._report.connected = sorted(connected)
        silent = f"its agent has not connected to {new.server}"
        offline = "it was offline or its agent was deployed by hand, so it still has the old address"
        self._report.left_behind = {
            name: silent if name in self._redirected else offline for name in names if name not in connected
        }

    def steps(self) -> list[Step]:
        copying = [
            # The state comes before the keys: it is what stops an `init` from starting the target.
            Step("store the state", Run.record),
            STORE,
            Step("clear the target", self._clear_target, in_dry_run=False),
            CREATE_SERVICES,
            # This also waits for a load balancer, while the source still takes writes.
            phase_step("start the webhook", _WEBHOOK, in_dry_run=False),
            Step("stop writes", self._stop_writes, is_shown=True),
            Step("copy", self._copy, is_shown=True, in_dry_run=False),
            START_SERVERS,
            Step("cut over", self._cut_over, is_shown=True, in_dry_run=False),
        ]
        restart = [STORE, START_SERVERS]
        return [
            *(copying if self._plan.move.stage == "copying" else restart),
            *([Step("take writes", self._open, in_dry_run=False)] if self._plan.target.state.move else []),
            START_THE_REST,
            Step("redirect the agents", self._redirect, is_shown=True, in_dry_run=False),
            Step("stop the source", self._stop_source, is_shown=True),
            Step("agents", self._await_agents, is_shown=True, in_dry_run=False),
        ]


def _on_failure(source: Run, error: FedctlError) -> None:
    if (move := source.install.state.move) is None:
        return
    if move.stage == "copying":
        error.left = (
            "the data is safe on the source, which may be refusing writes; the target runs no controller"
        )
        error.then(
            f"run the same command again to continue, or to undo the move: {advised(operations.ABORT_MOVE)}"
        )
    else:
        error.left = "the cut-over is done, so the control plane is now the one on the target"
        error.then("run the same command again to finish")


def move(source: Side, target: Side, plan: MovePlan, options: Options, reporter: Reporter) -> Report:
    report = Report()

    def on_the_target(source_run: Run) -> None:
        def check(run: Run) -> None:
            with target.advising():
                _check_target(plan, run, source.gate.cluster)
            source_run.record(move=plan.move)

        steps = [
            *([Step("check the target", check)] if source.gate.dry_run else []),
            *_Mover(plan, source_run, report).steps(),
        ]
        inner = Operation(operations.MOVE, steps, check=check, on_failure=lambda *_: None)
        report.outcome = engine.perform(inner, target.gate, target.store, plan.target, options, reporter)

    outer = Operation(operations.MOVE, [Step("run on the target", on_the_target)], on_failure=_on_failure)
    engine.perform(outer, source.gate, source.store, plan.source, options, reporter)
    return report
