"""Waiting for a Service to switch to its new Pod, so that the first request after fedctl's exit is answered.

A server with one replica closes its port the moment its successor is ready. Until kube-proxy has caught up,
half of all new connections still go to that port, and one answered request proves nothing.
"""

import contextlib
from collections.abc import Callable
from functools import partial

from fedctl.base.objects import Ref
from fedctl.base.parallel import map_at_once
from fedctl.config.components import AGGREGATED_API_SERVER, API_SERVER, WEBHOOK, Component
from fedctl.config.phases import phase_of
from fedctl.kube.client import Cluster
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.watch import poll
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import await_old_pods_gone
from fedctl.plane.apply.usable import ask_cluster_api, webhook_sees_trial

_PATIENCE_SECONDS = 10
"""A Pod on a lost node never stops, and the phases have seen the control plane work."""
_CONNECTIONS = 12
"""All pass by chance once in 4,096 times."""


def _takes_every_connection(control_plane: Cluster) -> bool:
    with Cluster(control_plane.target, control_plane.name, control_plane.cancel) as fresh:
        for _ in range(_CONNECTIONS):
            fresh.request("GET", "/version", timeout=5, retry_for=0)
            fresh.close()
    return True


# The API server keeps a connection to the other two once it has one.
_TRIALS: dict[Component, Callable[[Cluster], object]] = {
    API_SERVER: _takes_every_connection,
    AGGREGATED_API_SERVER: ask_cluster_api,
    WEBHOOK: webhook_sees_trial,
}


def _was_replaced(run: Run, server: Component) -> bool:
    if phase_of(server) in run.left_out or run.install.config.workload(server).replicas > 1:
        return False
    workload = Ref.of(run.blueprint.workloads[server])
    return any(
        change.ref == workload and change.action not in ("created", "unchanged")
        for change in run.host.changes
    )


def _await_switch(run: Run, server: Component) -> None:
    with contextlib.suppress(WaitTimeoutError):
        await_old_pods_gone(run.host.cluster, run.install, _PATIENCE_SECONDS, server)
    cluster = run.control_plane().cluster
    # A port-forward does not pass through the Service.
    if server is not API_SERVER or cluster.target.server == run.install.server:
        with contextlib.suppress(WaitTimeoutError):
            what = f"the Service {server.name} to switch to its new Pod"
            poll(cluster, partial(_TRIALS[server], cluster), timeout=_PATIENCE_SECONDS, what=what)


def await_services(run: Run) -> None:
    if not run.host.dry_run and run.left_out.isdisjoint({"verify", phase_of(API_SERVER)}):
        map_at_once(partial(_await_switch, run), [server for server in _TRIALS if _was_replaced(run, server)])
