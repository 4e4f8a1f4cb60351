"""`fedctl adopt`: back up, store another installer's keys and settings, then replace its workloads with ours."""

from collections.abc import Iterable, Sequence
from dataclasses import replace
from datetime import UTC, datetime
from functools import partial
from pathlib import Path
from typing import Any

from fedctl.base.advice import advised
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.check import dead_nodes
from fedctl.check.checks import Finding, Problem, enforce
from fedctl.config.components import API_SERVER, COMPONENTS, ETCD, WEBHOOK
from fedctl.config.models.state import Adoption, AdoptionStage
from fedctl.config.phases import phase_of
from fedctl.init.steps import CREATE_SERVICES, INSTALL, phase_step
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate, is_ours
from fedctl.kube.watch import wait_for
from fedctl.lifecycle import backup
from fedctl.lifecycle.adopt import copying, installers, originals, rollback
from fedctl.lifecycle.adopt.found import selector_of
from fedctl.lifecycle.adopt.layouts import KARMADACTL_LABEL
from fedctl.lifecycle.adopt.plan import COMMAND, AdoptionPlan
from fedctl.lifecycle.restore import checks, volumes
from fedctl.manifests import crd_format
from fedctl.plane import engine, writability
from fedctl.plane.apply import last_checks, trial
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import hurry_away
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
_HELMS_MARKS = dict.fromkeys(("meta.helm.sh/release-name", "meta.helm.sh/release-namespace"))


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


def _delete_theirs(run: Run, refs: Iterable[Ref]) -> None:
    found = [obj for obj in map_at_once(run.host.cluster.get, refs) if obj and not is_ours(obj)]
    map_at_once(lambda obj: run.host.delete(Ref.of(obj), uid=obj["metadata"]["uid"]), found, limit=16)


def _stop(run: Run, refs: list[Ref]) -> None:
    """Applying our workloads over theirs would leave their volumes in place, with every CA's key."""
    host, namespace = run.host.cluster, run.install.namespace
    _delete_theirs(run, refs)
    if run.host.dry_run:
        return
    copies = {Ref.of(copy["object"]): copy["object"] for copy in originals.read(host, namespace)}

    def await_gone(ref: Ref) -> None:
        own = selector_of(copies[ref]) if ref in copies else f"app={ref.name}"
        labels = f"{own},{MANAGED_BY_LABEL}!=fedctl"
        if ref.kind == "Deployment":
            hurry_away(run.host, namespace, labels)
        else:
            pods, what = Ref("v1", "Pod", "", namespace), f"{ref.name} to stop"
            wait_for(host, pods, lambda left: not left, timeout=run.timeout, what=what, labels=labels)

    map_at_once(await_gone, refs, limit=16)


def _stop_deployments(run: Run) -> None:
    if adoption := run.install.state.adoption:
        installers.disarm(run.host, adoption)
    _stop(run, [ref for ref in run.install.state.adopting if ref.kind == "Deployment"])


def _spared(run: Run) -> list[Ref]:
    """An etcd whose names are not ours runs until the end, since a rollback needs its emptyDir."""
    state = run.install.state
    etcd = [ref.name for ref in state.adopting if ref.kind == "StatefulSet" and ref.name != ETCD.name]
    if not (etcd and state.adoption and not state.adoption.reuses_volumes):
        return []
    return [ref for ref in state.adopting if ref.name.startswith(etcd[0])]


def _make_way(run: Run) -> None:
    install, spared = run.install, _spared(run)
    refs = [ref for ref in install.state.adopting[:-1] if ref not in spared]
    _stop(run, [ref for ref in refs if ref.kind == "StatefulSet"])
    _delete_theirs(run, [ref for ref in refs if ref.kind not in originals.WORKLOADS])
    # Without their marks, neither `karmadactl deinit` nor Helm takes them.
    marks: Obj = {"labels": {KARMADACTL_LABEL: None, **install.labels}}
    marks |= {"annotations": _HELMS_MARKS} if install.state.adoption else {}
    for ref in originals.kept_refs(install):
        run.host.patch(ref, {"metadata": marks})


def _stop_everything(run: Run) -> None:
    _stop_deployments(run)
    _make_way(run)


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


def _delete_leftovers(run: Run) -> None:
    if (adoption := run.install.state.adoption) is None:
        return
    _delete_theirs(run, _spared(run))
    for ref in (*(ref for ref in adoption.holders if not ref.group), *adoption.leftovers):
        try:
            run.host.delete(ref)
        except ApiError as error:
            if error.status != 403:
                raise
            run.reporter.warn(f"nothing uses {ref} any more, and you may not delete it")
    if adoption.reuses_volumes and not run.host.dry_run:
        copying.discard_old_data(run)
    for volume in adoption.old_volumes:
        run.reporter.note(
            f"{volume} keeps the old etcd's data, with its Secrets; delete it once you need it no more"
        )


def _finish(run: Run) -> None:
    # Without the copies there is no rollback, which would need what is deleted next.
    originals.drop(run.host, run.install.namespace)
    _delete_leftovers(run)
    run.host.delete(originals.keys_ref(run.install))
    run.record(adopting=(), adoption=None)


def _on_failure(run: Run, error: FedctlError) -> None:
    if not run.is_stored:
        return
    left = rollback.after_failure(run) if engine.can_roll_back_after(error) else rollback.UNFINISHED
    error.left = f"{left}. The backup is {run.backup}" if run.backup else left
    error.then(f"run `{advised('adopt')}` again")


def _switching(adoption: Adoption | None) -> list[Step]:
    """From the stage that an earlier run has reached."""
    stop, make_way = Step("stop", _stop_deployments, is_shown=True), Step("make way", _make_way)
    if adoption is None or adoption.stage == "in-place":
        return [Step("stop", _stop_everything, is_shown=True), CREATE_SERVICES, _SERVER]
    from_stage = {
        "copying": [
            Step("leave the old data unasked", Run.leave_control_plane_unasked),
            stop,
            Step("copy", copying.copy, is_shown=True, in_dry_run=False),
            _reaching("copied"),
        ],
        "copied": [
            make_way,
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
    return [step for name in names[names.index(adoption.stage) :] for step in from_stage[name]]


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
