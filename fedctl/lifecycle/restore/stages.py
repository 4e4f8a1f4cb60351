"""`fedctl restore`, in stages that the state records: loading, held, reviewing, released, done."""

import contextlib
import secrets
from collections.abc import Callable
from concurrent.futures import Future
from dataclasses import replace
from functools import partial
from typing import Literal

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import name_of
from fedctl.base.parallel import map_at_once, result_of
from fedctl.base.progress import Reporter
from fedctl.cert.pki import with_leaves
from fedctl.check.checks import Finding, Problem, enforce
from fedctl.config import components
from fedctl.config.models.state import Restore
from fedctl.config.phases import EVERY_PHASE, phase_of
from fedctl.config.well_known import CLUSTERS
from fedctl.init.steps import phase_step
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.paths import path_of
from fedctl.lifecycle import backup as backups
from fedctl.lifecycle.backup import referenced
from fedctl.lifecycle.restore import checks, drill, resuming, suspension, volumes
from fedctl.lifecycle.restore.plan import COMMAND, RestorationPlan
from fedctl.manifests import host as manifests
from fedctl.manifests import restore as scripts
from fedctl.manifests.install import Install
from fedctl.member.cluster.plane import Plane
from fedctl.plane import engine, helper_pods, mounted_keys, operations, replaced, writability
from fedctl.plane.access import admin
from fedctl.plane.apply import mirrors, usable
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import deployments_of, stop_etcd, stop_quickly, wait_limit
from fedctl.plane.engine import STORE, Operation, Outcome, Step
from fedctl.plane.etcd import data as etcd_data
from fedctl.plane.options import Options
from fedctl.plane.store import Store
from fedctl.workloads.forecast.result import Forecast

Agree = Callable[[Callable[[], tuple[Forecast, list[resuming.Effect]]]], None]
"""It may look as often as it likes, and raises to leave dispatching suspended."""

_CLOSED = frozenset(
    {"etcd", phase_of(components.API_SERVER), phase_of(components.WEBHOOK), "rbac", "crds", "webhooks"}
)
_OPENING = frozenset({phase_of(components.API_SERVER), phase_of(components.AGGREGATED_API_SERVER)})


def _keep_replaced(plan: RestorationPlan, run: Run) -> None:
    gate, reporter, old = run.host, run.reporter, plan.replaced
    if old and old.config.storage == "emptyDir" and old.state.holds_data:
        path = backups.safety_path(old, "restore")
        backups.back_up(gate.cluster, old, path, [], reporter)
        reporter.note(f"an emptyDir is deleted with its Pod, so what it holds is now in {path}")
    if not plan.resumes:
        mounted_keys.rescue(gate, run.store)
        replaced.keep(gate, plan.install, reporter)


def foreign_data(gate: Gate, install: Install) -> list[Finding]:
    directory = install.config.etcd.local.data_path
    if (
        install.config.storage != "hostPath"
        or install.state.etcd_folder == directory
        or not etcd_data.directory_holds_data(gate, install)
    ):
        return []
    cause = f"{directory} on the node {install.state.etcd_node} holds the data of an etcd that is not installed here"
    return [
        Finding(
            "EtcdData",
            Problem(
                cause,
                "choose another --etcd-data; ignoring this check sets that data aside in the same directory",
            ),
        )
    ]


def _members_of(host: Cluster, install: Install | None) -> tuple[str, ...]:
    """As far as it can still say: a control plane that is being restored is often down."""
    if install is None or install.state.operation or not install.state.served_clusters:
        return install.state.members_at_removal if install else ()
    with contextlib.suppress(FedctlError), admin.connect(host, install, Reporter()) as control_plane:
        found = control_plane.request("GET", path_of(CLUSTERS), timeout=10, retry_for=3).json()
        return tuple(map(name_of, found["items"]))
    return ()


def _progress(run: Run) -> Restore:
    assert run.install.state.restore is not None
    return run.install.state.restore


def _check(plan: RestorationPlan, run: Run) -> None:
    """It also settles the state with which the restore begins, since that names what the checks found."""
    # The trial Pods mount these, and may need them to pull their images.
    referenced.put_back(run.host, referenced.needed_by(run.install, plan.backup.referenced), run.reporter)
    mirrors.choose(run)
    foreign = [] if run.host.dry_run else foreign_data(run.host, run.install)
    enforce(foreign, run.options.ignored, run.reporter)
    has_users_rules = (
        plan.backup.admission_rules - writability.OWN_RULES - run.options.without_admission_rules
    )
    if has_users_rules and not (run.host.dry_run or {"all", writability.CHECK} & run.options.ignored):
        drill.try_writes(run, plan.backup)
    created = [] if run.host.dry_run else checks.prove(run, plan.backup.snapshot_bytes)
    install, host = run.install, run.host.cluster
    progress = (run.store.stored and run.store.stored.state.restore) or Restore(
        mark=secrets.token_hex(4),
        keeps_foreign_data=bool(foreign),
        earlier_members=_members_of(host, plan.replaced),
    )
    missing = [claim.name for claim in manifests.claims(install) if host.get(claim) is None]
    state = install.state.replace(
        restore=progress.replace(
            snapshot=plan.backup.snapshot_sha256,
            new_claims=tuple(dict.fromkeys([*progress.new_claims, *created, *missing])),
        ),
        holds_data=True,
        etcd_folder=install.config.etcd.local.data_path if install.config.storage == "hostPath" else "",
        # Agents keep connecting to the address that they were given.
        addresses=tuple(dict.fromkeys([*install.state.addresses, *plan.backup.stored.state.addresses])),
    )
    run.redraw(
        replace(install, state=state, pki=with_leaves(install.pki, install.config, state, install.namespace))
    )


def _reaching(stage: Literal["held", "reviewing", "released", "done"] | None) -> Step:
    def record(run: Run) -> None:
        run.revise(restore=_progress(run).replace(stage=stage) if stage else None)
        # Whether the API server's Service routes depends on the stage.
        run.redraw(run.install)
        run.record()

    return Step(f"record {stage}" if stage else "mark it finished", record)


def _on_works(name: str, act: Callable[[Gate], None]) -> Step:
    def action(run: Run) -> None:
        with admin.connect(run.host.cluster, run.install, Reporter()) as control_plane:
            act(Gate(control_plane, guard=run.host.guard))

    return Step(name, action, in_dry_run=False)


def _stop(run: Run) -> None:
    stop_quickly(run.host, run.install, deployments_of(run.install))
    stop_etcd(run.host, run.install)


def _hold(install: Install, control_plane: Gate) -> None:
    suspension.suspend(control_plane)
    # Another host may be using an external etcd, and its Pods hold the Leases rightly.
    if install.config.storage != "external":
        usable.release_leases(control_plane, install)


def _stop_and_load(plan: RestorationPlan, run: Run) -> None:
    stopped = Future[None]()

    def stop() -> None:
        try:
            with run.reporter.task("stop"):
                _stop(run)
        except BaseException as error:
            stopped.set_exception(error)
            raise
        stopped.set_result(None)

    def load() -> None:
        with run.reporter.task("load"):
            tell, mark = partial(run.reporter.detail, "load"), _progress(run).mark
            volumes.load(run.host, run.install, plan.backup, mark, tell, partial(result_of, stopped))

    # A killed run's Pod may still be writing to the volume.
    helper_pods.await_none(run.host.cluster, run.install.namespace, wait_limit())
    map_at_once(lambda part: part(), (stop, load))


def _review(agree: Agree, run: Run) -> None:
    def look() -> tuple[Forecast, list[resuming.Effect]]:
        if phase_of(components.AGGREGATED_API_SERVER) in run.options.skipped:
            return Forecast(), []
        with (
            run.reporter.task("compare"),
            admin.connect(run.host.cluster, run.install, Reporter()) as cluster,
        ):
            return resuming.review(Plane(cluster, run.install.server), _progress(run).earlier_members)

    agree(look)


class _Cleanup:
    """Deleting what the restore has replaced. Its Pods start along with the controllers."""

    def __init__(self) -> None:
        self._on_each_volume: Callable[[str, str], None] | None = None

    def prepare(self, run: Run) -> None:
        if _progress(run).snapshot:
            self._on_each_volume = run.lasting.enter_context(volumes.standing_by(run.host, run.install))

    def finish(self, run: Run) -> None:
        gate, install, progress = run.host, run.install, _progress(run)
        if self._on_each_volume:
            is_spare = replaced.may_discard(replaced.read(gate.cluster, install.namespace), install)
            script = scripts.discard_kept(progress.mark, unless_used=not is_spare)
            self._on_each_volume(script, "delete the replaced data")
        replaced.release(gate, install, run.reporter)


def _copy_state(run: Run) -> None:
    replaced.note_restoring(run.host, run.install)


def _delete_copy_of_state(run: Run) -> None:
    replaced.forget_restoring(run.host, run.install.namespace)


def _steps(plan: RestorationPlan, agree: Agree, *, dry_run: bool) -> list[Step]:
    """From the stage that an earlier run has reached."""
    loads, cleanup = plan.backup.snapshot_sha256 and not dry_run, _Cleanup()
    from_stage = {
        "loading": [
            Step("keep what is replaced", partial(_keep_replaced, plan), in_dry_run=False),
            # The state comes before the keys: it is what stops an `init` from starting the old data with them.
            Step("store the state", Run.record),
            STORE,
            Step("copy the new state", _copy_state, in_dry_run=False),
            Step("stop and load", partial(_stop_and_load, plan))
            if loads
            else Step("stop", _stop, is_shown=True),
            _reaching("held"),
        ],
        "held": [
            phase_step("start the API server, closed to agents", _CLOSED, in_dry_run=False),
            _on_works("suspend dispatching", partial(_hold, plan.install)),
            _reaching("reviewing"),
        ],
        "reviewing": [
            phase_step("open the API", _OPENING, in_dry_run=False),
            Step("review", partial(_review, agree), in_dry_run=False),
            _reaching("released"),
        ],
        "released": [
            _on_works("resume dispatching", suspension.resume),
            Step("prepare the cleanup", cleanup.prepare, in_dry_run=False),
            phase_step(
                "start the rest", EVERY_PHASE - {"bootstrap-token"}, first=Run.leave_control_plane_unasked
            ),
            Step("delete the copy of the new state", _delete_copy_of_state),
            _reaching("done"),
        ],
        "done": [Step("delete what was replaced", cleanup.finish, in_dry_run=False), _reaching(None)],
    }
    if (progress := plan.install.state.restore) is None:
        return [step for steps in from_stage.values() for step in steps]
    # A removal may have stopped the control plane since, and this run's flags may change it.
    start = "released" if progress.stage == "done" else progress.stage
    restart = phase_step("start the API servers", _CLOSED | _OPENING, in_dry_run=False)
    names = list(from_stage)
    rest = [step for name in names[names.index(start) :] for step in from_stage[name]]
    return [STORE, *([restart] if start in ("reviewing", "released") else []), *rest]


def _on_failure(run: Run, error: FedctlError) -> None:
    if not run.is_stored or (progress := run.install.state.restore) is None:
        return
    if progress.stage not in ("released", "done"):
        error.left = "nothing has been sent to any member, and what the restore replaces is kept"
    if "webhook" in error.cause or "ValidatingAdmissionPolicy" in error.cause:
        error.details.append(
            "--without-admission-rule NAME leaves a webhook or a policy out of the restored data"
        )
    undo = f", or to undo the restore: {advised(operations.ABORT_RESTORE)}" * (progress.stage != "done")
    error.then(f"run the same command again to continue{undo}")


def restore(
    gate: Gate, store: Store, plan: RestorationPlan, options: Options, reporter: Reporter, agree: Agree
) -> Outcome:
    steps = _steps(plan, agree, dry_run=gate.dry_run)
    begin = None if plan.install.state.restore else partial(_check, plan)
    if begin and gate.dry_run:
        steps.insert(0, Step("check", begin))
    operation = Operation(COMMAND, steps, check=begin, on_failure=_on_failure)
    return engine.perform(operation, gate, store, plan.install, options, reporter)
