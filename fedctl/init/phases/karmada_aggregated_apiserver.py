"""The aggregated API server, and the Cluster API that it serves."""

from functools import partial

from fedctl.base.objects import Ref
from fedctl.config.components import AGGREGATED_API_SERVER
from fedctl.config.phases import phase_of
from fedctl.init import starting
from fedctl.init.phases import Phase
from fedctl.kube.client import Cluster
from fedctl.kube.watch import poll
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.usable import ask_cluster_api


def _await_cluster_api(cluster: Cluster, api_service: Ref, timeout: float | None) -> None:
    attempt = partial(ask_cluster_api, cluster)
    poll(cluster, attempt, timeout=timeout, what="the Cluster API", interval=0.05, about=api_service)


def _register_cluster_api(run: Run) -> None:
    service, api_service = run.blueprint.api_services[AGGREGATED_API_SERVER]
    # An APIService that is registered before it answers breaks discovery, and is retried ever more slowly.
    run.ensure_inside([service])
    run.ensure_inside([api_service])
    if not run.host.dry_run:
        _await_cluster_api(run.control_plane().cluster, Ref.of(api_service), run.timeout)
        run.record(served_clusters=True)


def _start(run: Run) -> None:
    starting.start_server(run, AGGREGATED_API_SERVER, then=partial(_register_cluster_api, run))


PHASE = Phase(phase_of(AGGREGATED_API_SERVER), _start, needs=("rbac",))
