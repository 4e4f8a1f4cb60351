"""What fedctl's own Jobs run in the host cluster."""

import contextlib
from collections.abc import Iterator
from typing import TYPE_CHECKING

from fedctl.api.calls import Host
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.kube.client import Cluster


@contextlib.contextmanager
def _located(host: Host) -> Iterator[tuple["Cluster", str]]:
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.plane.store import locate

    with Cluster(load_target(host.kubeconfig, host.context)) as cluster:
        yield cluster, locate(cluster, host.namespace)


def run_task(task: str, host: Host, reporter: Reporter) -> str:
    """A scheduled one. The result says what it did."""
    from fedctl.lifecycle import maintenance

    with _located(host) as (cluster, namespace):
        return maintenance.run(cluster, namespace, task, reporter)


def supersede(job: str, host: Host) -> list[str]:
    """Deletes the exported Jobs that are older than this one."""
    from fedctl.init import export
    from fedctl.kube.gate import Gate

    with _located(host) as (cluster, namespace):
        return list(export.supersede(Gate(cluster), namespace, job))
