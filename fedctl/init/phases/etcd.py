"""etcd: its members, its certificates, its Pods and its alarm."""

from functools import partial

from fedctl.base import progress
from fedctl.base.objects import Ref, digest
from fedctl.check.rollout import RolloutError, wait_for_rollout
from fedctl.config.components import ETCD
from fedctl.config.models.state import EtcdChange
from fedctl.config.phases import phase_of
from fedctl.init.phases import Phase
from fedctl.manifests.arguments import arguments_of
from fedctl.plane.apply import ownership
from fedctl.plane.apply.run import Run
from fedctl.plane.etcd import resize, rollout, room, survey
from fedctl.plane.etcd.members import etcd_pods

SECRETS_HASH = "fedctl.io/secrets"


def refresh_etcd_certificates(run: Run) -> None:
    """The kubelet refreshes a mounted Secret within two minutes, but at once when its Pod changes."""
    secret = run.blueprint.components[ETCD][0]
    if any(
        change.ref == Ref.of(secret) and change.action in ("updated", "repaired")
        for change in run.host.changes
    ):
        mark = {"metadata": {"annotations": {SECRETS_HASH: digest(secret["data"])}}}
        for pod in etcd_pods(run.host.cluster, run.install):
            run.host.patch(Ref.of(pod), mark)


def _apply_supporting_objects(run: Run) -> None:
    run.host.ensure_all(run.blueprint.components[ETCD][:-1])
    refresh_etcd_certificates(run)


def _tell_clients(run: Run) -> None:
    """Before any member restarts: an API server that knows only that one would be without its storage."""
    for component, (*supporting, workload) in run.blueprint.components.items():
        is_client = "etcd-servers" in arguments_of(component, run.install)
        if is_client and phase_of(component) not in run.left_out and run.host.cluster.get(Ref.of(workload)):
            run.host.ensure_all(supporting)
            wait_for_rollout(run.host, run.host.ensure(workload), run.timeout, progress.listener())


def _change_members(run: Run, change: EtcdChange) -> None:
    def record_wiped(left: tuple[str, ...]) -> None:
        run.record(etcd_change=change.replace(to_wipe=left))

    workload, apply_certificates = run.blueprint.workloads[ETCD], partial(_apply_supporting_objects, run)
    resize.converge(run.host, run.install, workload, run.timeout, apply_certificates, record_wiped)
    _tell_clients(run)
    run.record(etcd_change=None)


def _silent_members(run: Run) -> list[str]:
    members = survey.survey(run.host.cluster, run.install)
    return [member.name for member in members if not (member.is_working or member.is_off_limits)]


def _roll(run: Run) -> None:
    tell = partial(run.reporter.detail, phase_of(ETCD))
    rollout.roll(run.host, run.blueprint.workloads[ETCD], run.timeout, tell, partial(_silent_members, run))


def _converge(run: Run) -> None:
    state, workload, is_real = run.install.state, run.blueprint.workloads[ETCD], not run.host.dry_run
    if state.etcd_change and is_real:
        _change_members(run, state.etcd_change)
    else:
        _apply_supporting_objects(run)
    try:
        ownership.as_root_if_need_be(run, partial(_roll, run))
    except RolloutError as error:
        if workload["spec"]["replicas"] > 2:
            error.next_step = (
                survey.how_to_replace(survey.survey(run.host.cluster, run.install)) or error.next_step
            )
        raise
    if state.holds_data and is_real:
        room.clear_alarm(run.host, run.install, run.reporter)


PHASE = Phase(phase_of(ETCD), _converge, condition=lambda run: ETCD in run.install.config.running)
