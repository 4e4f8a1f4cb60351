"""Recognising a kubeconfig that leads to a control plane or to a member, where a command needs the host."""

import contextlib

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref
from fedctl.config.well_known import CLUSTERS, MARKER
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.http.retry import TRANSIENT_SECONDS

PASS_THE_HOST = "pass --kubeconfig or --context for the cluster in which the control plane's Pods run"
_ON_EVERY_MEMBER = Ref("rbac.authorization.k8s.io/v1", "ClusterRole", "karmada-impersonator")


def _has(cluster: Cluster, ref: Ref) -> bool:
    with contextlib.suppress(ApiError):
        return cluster.get(ref) is not None
    return False


def is_control_plane(cluster: Cluster) -> bool:
    try:
        cluster.request("GET", f"/apis/{CLUSTERS.api_version}", retry_for=TRANSIENT_SECONDS)
    except ApiError as error:
        if error.status == 404:
            return _has(cluster, MARKER)
        # Only a server that knows the Cluster API can say that it is unavailable.
        if error.status != 503:
            raise
    return True


def is_member(cluster: Cluster) -> bool:
    return _has(cluster, _ON_EVERY_MEMBER)


def refuse_a_control_plane(cluster: Cluster) -> None:
    with contextlib.suppress(ApiError):
        if is_control_plane(cluster):
            cause = "is a Karmada control plane itself, and this machine does not know its host"
            raise FedctlError(f"{cluster.target.server} {cause}", next_step=PASS_THE_HOST)


def as_a_member(cluster: Cluster) -> str:
    return f"{cluster.target.server} is a member of a federation, and hosts no control plane"
