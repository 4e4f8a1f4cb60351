"""Opening a control plane from its own kubeconfig, or from its host's."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass

from fedctl.base.progress import Reporter
from fedctl.kube.auth.target import Target
from fedctl.kube.client import CONTROL_PLANE, HOST_OR_PLANE, Cluster
from fedctl.plane.access.mistaken import is_control_plane


@dataclass(frozen=True)
class Plane:
    cluster: Cluster
    server: str
    """Where others connect to it, which a tunnel hides."""
    host: Cluster | None = None
    namespace: str = ""
    """Its namespace in the host."""

    @property
    def default_namespace(self) -> str:
        """For its objects. A host's context says nothing about those."""
        return self.cluster.target.namespace or "default"


@contextlib.contextmanager
def open_plane(target: Target, reporter: Reporter, namespace: str = "") -> Iterator[Plane]:
    """`namespace` picks one of several control planes in a host."""
    with Cluster(target, HOST_OR_PLANE) as cluster:
        if is_control_plane(cluster):
            cluster.name = CONTROL_PLANE
            yield Plane(cluster, target.server)
            return
        cluster.name = "host cluster"
        # The stored values and keys take a fifth of a second to import.
        from fedctl.member.cluster.hosted import through_host

        with through_host(cluster, namespace, reporter) as (hosted, server, found_in):
            yield Plane(hosted, server, cluster, found_in)
