"""`fedctl adopt`: back up, store another installer's keys and settings, then replace its workloads with ours."""

from collections.abc import Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from fedctl.base.advice import advised
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.check import dead_nodes
from fedctl.check.checks import Finding, Problem, enforce
from fedctl.config.components import API_SERVER, COMPONENTS, ETCD, WEBHOOK
from fedctl.config.models.state import Adoption, AdoptionStage
from fedctl.config.phases import phase_of
from fedctl.init.steps import CREATE_SERVICES, INSTALL, phase_step
from fedctl.kube.gate import Gate
from fedctl.lifecycle import backup
from fedctl.lifecycle.adopt import clearing, copying, originals, rollback
from fedctl.lifecycle.adopt.plan import COMMAND, AdoptionPlan
from fedctl.lifecycle.restore import checks, volumes
from fedctl.manifests import crd_format
from fedctl.plane import engine, writability
from fedctl.plane.apply import last_checks, trial
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation, Outcome, Step
from fedctl.plane.etcd import survey
from fedctl.plane.options import Options
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store, crds_of, pack_crds

_SERVER = phase_step("start the API server", map(phase_of, (ETCD, API_SERVER, WEBHOOK)), in_dry_run=False)
_EVERY_POD = phase_step(
    "start the rest",
    {*map(phase_of, COMPONENTS), "rbac", "crds", "webhooks", "addons", "verify"},
    in_dry_run=False,
)


def _check(plan: AdoptionPlan, run: Run) -> None:
    install, host = run.install, run.host.cluster
    copies = plan.is_new and install.state.adoption_is_at("copying")
    if copies:
        copying.renew_old_etcd(run)
    if plan.is_new:
        full = [member.name for member in survey.survey(host, install) if member.alarms]
        fix = "compact and defragment it, and disarm the alarm with etcdctl"
        findings = [
            Finding(writability.CHECK, Problem(f"{name} has an alarm, and takes no writes", fix))
            for name in full
        ]
        if not originals.has_expired(host, install):
            findings += writability.of_the_running(host, install, run.blueprint)
        enforce([*findings, *dead_nodes.findings(host, install)], run.options.ignored, run.reporter)
    if copies:
        size = copying.snapshot_size(run)
        enforce(copying.other_data(run), (), run.reporter)
        checks.prove(run, size)
    elif plan.is_new:
        trial.prove(run, install.config.running)
    else:
        trial.prove(run, trial.changed_components(run.store.install(), install))


def _create_claims(run: Run) -> None:
    for claim in volumes.missing_claims(run.host.cluster, run.install):
        run.host.create(claim)


def _back_up(chosen: Path | None, recipients: Sequence[Any], run: Run) -> None:
    install = run.install
    path, with_data = chosen or backup.safety_path(install, "adoption"), install.config.storage != "external"
    try:
        backup.back_up(run.host.cluster, install, path, list(recipients), run.reporter, with_data=with_data)
    except CancelledError:
        raise
    except FedctlError as error:
        fix = "see that etcd runs, that you may port-forward to it, and that --backup names a file you can write"
        problem = Problem(f"cannot back up the control plane: {error.cause}", fix, error.details)
        enforce([Finding("Backup", problem)], run.options.ignored, run.reporter)
    else:
        run.backup = str(path)
        run.reporter.note(f"the backup from before the adoption is {path}")


def _reaching(stage: AdoptionStage) -> Step:
    def record(run: Run) -> None:
        adoption = copying.adoption_of(run)
        when = adoption.copied_at or f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
        run.revise(adoption=adoption.replace(stage=stage, copied_at=when))
        # Whether the API server's Service routes depends on the stage.
        run.redraw(run.install)
        run.record()

    return Step(f"record {stage}", record, in_dry_run=False)


def _keep_found_crds(run: Run) -> None:
    """Stored like those of --crds, so that a repair or a restore applies the same. A missing one is built in."""
    if run.install.packed_crds or "crds" in run.options.skipped:
        return
    if run.host.dry_run and originals.has_expired(run.host.cluster, run.install):
        run.leave_control_plane_unasked()
    if (gate := run.control_plane_if_running()) is None:
        return

    def as_found(built_in: Obj) -> Obj:
        live = gate.cluster.get(Ref(crd_format.API_VERSION, crd_format.KIND, name_of(built_in)))
        # The conversion webhook's address and CA follow from the settings.
        return (
            built_in | {"spec": {k: v for k, v in live["spec"].items() if k != "conversion"}}
            if live
            else built_in
        )

    run.redraw(replace(run.install, packed_crds=pack_crds(map_at_once(as_found, crds_of(run.install)))))
    run.record()


def _finish(run: Run) -> None:
    # Without the copies there is no rollback, which would need what is deleted next.
    originals.drop(run.host, run.install.namespace)
    clearing.delete_leftovers(run)
    run.host.delete(originals.keys_ref(run.install))
    run.record(adopting=(), adoption=None)


def _on_failure(run: Run, error: FedctlError) -> None:
    if not run.is_stored:
        return
    can_roll_back = engine.can_roll_back_after(error, run.host.cluster)
    left = rollback.after_failure(run) if can_roll_back else rollback.UNFINISHED
    error.left = f"{left}. The backup is {run.backup}" if run.backup else left
    error.then(f"run `{advised('adopt')}` again")


def _switching(adoption: Adoption | None) -> list[Step]:
    """From the stage that an earlier run has reached."""
    stop_everything = Step("stop", clearing.stop_everything, is_shown=True)
    if adoption is None or adoption.stage == "in-place":
        return [stop_everything, CREATE_SERVICES, _SERVER]
    from_stage = {
        "copying": [
            Step("leave the old data unasked", Run.leave_control_plane_unasked),
            Step("stop", clearing.stop_deployments, is_shown=True),
            Step("copy", copying.copy, is_shown=True, in_dry_run=False),
            _reaching("copied"),
        ],
        "copied": [
            Step("make way", clearing.make_way),
            CREATE_SERVICES,
            Step("load", copying.swap_in, is_shown=True, in_dry_run=False),
            _reaching("loaded"),
        ],
        "loaded": [_SERVER, Step("stop writes", copying.stop_writes, in_dry_run=False), _reaching("trying")],
        "trying": [
            _SERVER,
            Step("store the CRDs found", _keep_found_crds),
            _EVERY_POD,
            _reaching("switched"),
        ],
        "switched": [
            *[_SERVER] * (adoption.stage == "switched"),
            Step("take writes", copying.take_writes, in_dry_run=False),
            _reaching("open"),
        ],
        "open": [],
    }
    names = list(from_stage)
    rest = [step for name in names[names.index(adoption.stage) :] for step in from_stage[name]]
    # A rollback that was killed may have started the old workloads again.
    return [stop_everything, *rest] if adoption.stage in ("copied", "loaded", "trying") else rest


def _operation(
    plan: AdoptionPlan, store: Store, backup_to: Path | None, recipients: Sequence[Any]
) -> Operation:
    if not plan.install.state.adopting:
        return Operation(COMMAND, (STORE, INSTALL), check=last_checks.storage_and_settings)
    first = [
        Step("back up", partial(_back_up, backup_to, recipients), in_dry_run=False),
        Step("copy the installer's objects", originals.keep),
        Step("create the PVCs", _create_claims if plan.install.state.adoption else lambda _: None),
    ]
    steps = [
        *(first if store.stored is None else []),
        STORE,
        *_switching(plan.install.state.adoption),
        Step("store the CRDs found", _keep_found_crds),
        INSTALL,
        Step("mark it finished", _finish),
    ]
    return Operation(COMMAND, steps, check=partial(_check, plan), on_failure=_on_failure)


def adopt(
    gate: Gate,
    store: Store,
    plan: AdoptionPlan,
    request: Request,
    options: Options,
    reporter: Reporter,
    backup_to: Path | None = None,
    recipients: Sequence[Any] = (),
) -> Outcome:
    """`request` is in the plan already."""
    operation = _operation(plan, store, backup_to, recipients)
    return engine.perform(operation, gate, store, plan.install, options, reporter)
