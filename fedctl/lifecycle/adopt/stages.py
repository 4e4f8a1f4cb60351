"""`fedctl adopt`: back up, store a karmadactl install's keys and settings, then replace its workloads with ours."""

from collections.abc import Sequence
from dataclasses import replace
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
from fedctl.config.components import API_SERVER, ETCD, WEBHOOK
from fedctl.config.phases import phase_of
from fedctl.init.steps import INSTALL, phase_step
from fedctl.kube.gate import Gate, is_ours
from fedctl.kube.watch import wait_for
from fedctl.lifecycle import backup
from fedctl.lifecycle.adopt import originals, rollback
from fedctl.lifecycle.adopt.plan import COMMAND, KARMADACTL_LABEL, KEYS, AdoptionPlan
from fedctl.manifests import crd_format
from fedctl.manifests import host as manifests
from fedctl.plane import engine, writability
from fedctl.plane.apply import last_checks, trial
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation, Outcome, Step
from fedctl.plane.etcd import survey
from fedctl.plane.options import Options
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store, crds_of, pack_crds

_SERVER = phase_step("start the API server", map(phase_of, (ETCD, API_SERVER, WEBHOOK)), in_dry_run=False)


def _check(plan: AdoptionPlan, run: Run) -> None:
    install, host = run.install, run.host.cluster
    if plan.is_new:
        full = [member.name for member in survey.survey(host, install) if member.alarms]
        fix = "compact and defragment it, and disarm the alarm with etcdctl"
        findings = [
            Finding(writability.CHECK, Problem(f"{name} has an alarm, and takes no writes", fix))
            for name in full
        ]
        if not originals.has_expired(host, install.namespace):
            findings += writability.of_the_running(host, install, run.blueprint)
        enforce([*findings, *dead_nodes.findings(host, install)], run.options.ignored, run.reporter)
    trial.prove(
        run, install.config.running if plan.is_new else trial.changed_components(run.store.install(), install)
    )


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


def _delete_karmadactls_objects(run: Run) -> None:
    """Applying ours over karmadactl's would leave its volumes in place, with every CA's key."""
    gate, host, install = run.host, run.host.cluster, run.install

    def remove(obj: Obj) -> None:
        gate.delete(Ref.of(obj), uid=obj["metadata"]["uid"])

    def stop(ref: Ref) -> None:
        if (live := host.get(ref)) and not is_ours(live):
            remove(live)
        if gate.dry_run:
            return
        wait_for(
            host,
            Ref("v1", "Pod", "", install.namespace),
            lambda left: all(map(is_ours, left)),
            timeout=install.config.timeout,
            what=f"{ref.name} to stop",
            labels=f"app={ref.name}",
        )

    for kind in ("Deployment", "StatefulSet"):
        map_at_once(stop, [ref for ref in install.state.adopting if ref.kind == kind], limit=16)
    others = [ref for ref in install.state.adopting if ref.kind in ("Service", "Secret") and ref.name != KEYS]
    map_at_once(remove, [obj for obj in map_at_once(host.get, others) if obj and not is_ours(obj)])
    # Without its label, `karmadactl deinit` no longer takes them.
    labels = {KARMADACTL_LABEL: None, **install.labels}
    for ref in (Ref("v1", "Service", API_SERVER.name, install.namespace), *manifests.claims(install)):
        gate.patch(ref, {"metadata": {"labels": labels}})


def _keep_found_crds(run: Run) -> None:
    """Stored like those of --crds, so that a repair or a restore applies the same. A missing one is built in."""
    if run.install.packed_crds or "crds" in run.options.skipped:
        return
    if run.host.dry_run and originals.has_expired(run.host.cluster, run.install.namespace):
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
    originals.drop(run.host, run.install.namespace)
    run.host.delete(Ref("v1", "Secret", KEYS, run.install.namespace))
    run.record(adopting=())


def _on_failure(run: Run, error: FedctlError) -> None:
    if not run.is_stored:
        return
    left = rollback.after_failure(run) if engine.can_roll_back_after(error) else rollback.UNFINISHED
    error.left = f"{left}. The backup is {run.backup}" if run.backup else left
    error.then(f"run `{advised('adopt')}` again")


def _operation(
    plan: AdoptionPlan, store: Store, backup_to: Path | None, recipients: Sequence[Any]
) -> Operation:
    if not plan.install.state.adopting:
        return Operation(COMMAND, (STORE, INSTALL), check=last_checks.storage_and_settings)
    first = [
        Step("back up", partial(_back_up, backup_to, recipients), in_dry_run=False),
        Step("copy karmadactl's objects", originals.keep),
    ]
    steps = [
        *(first if store.stored is None else []),
        STORE,
        Step("stop", _delete_karmadactls_objects, is_shown=True),
        _SERVER,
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
