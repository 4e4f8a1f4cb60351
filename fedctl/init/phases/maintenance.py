"""The CronJobs, and the objects for monitoring."""

from fedctl.base import progress
from fedctl.base.objects import Ref, dig
from fedctl.check.rollout import wait_for_rollout
from fedctl.init.phases import Phase
from fedctl.manifests.monitoring import METRICS_FILE, OWN_METRICS
from fedctl.plane.apply.run import Run


def _start_monitoring(run: Run) -> None:
    *supporting, server = run.blueprint.monitoring
    own = Ref("v1", "ConfigMap", OWN_METRICS, run.install.namespace)
    applied = {Ref.of(obj): obj for obj in run.host.ensure_all(supporting)}
    if not run.host.dry_run and dig(applied[own], "data", METRICS_FILE) is None:
        # Until the Job's first run, Prometheus would get a 404.
        run.host.patch(own, {"data": {METRICS_FILE: ""}})
    wait_for_rollout(run.host, run.host.ensure(server), run.timeout, progress.listener())


def _converge(run: Run) -> None:
    if run.blueprint.monitoring:
        _start_monitoring(run)
    # Only the holder of a Role's permissions may bind it, which the server can tell only once it exists.
    for kinds in (("ServiceAccount", "Role"), ("RoleBinding",), ("CronJob",)):
        run.host.ensure_all(obj for obj in run.blueprint.maintenance if obj["kind"] in kinds)


PHASE = Phase(
    "maintenance", _converge, needs=("verify",), condition=lambda run: bool(run.install.config.schedules)
)
