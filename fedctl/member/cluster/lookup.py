"""Finding members' Cluster objects. It imports little, since start-up is a third of the time of `fedctl get`."""

from collections.abc import Sequence

from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, nearest
from fedctl.base.objects import Obj, Ref, lean, name_of
from fedctl.base.parallel import map_at_once
from fedctl.config.well_known import CLUSTERS
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, WaitTimeoutError
from fedctl.kube.watch import poll

_UNAVAILABLE_SECONDS = 30
_CLUSTER_API = Ref("apiregistration.k8s.io/v1", "APIService", "v1alpha1.cluster.karmada.io")


def cluster_ref(name: str) -> Ref:
    return CLUSTERS._replace(name=name)


def list_members(control_plane: Cluster) -> list[Obj]:
    """Right after an install or a restart, the Cluster API may need a moment."""

    def attempt() -> list[Obj] | ApiError:
        try:
            return control_plane.list(CLUSTERS)
        except ApiError as error:
            if error.status in (401, 403):
                return error
            raise

    try:
        found = poll(
            control_plane,
            attempt,
            timeout=invocation.wait_limit(_UNAVAILABLE_SECONDS),
            what="the Cluster API",
            interval=0.5,
            about=_CLUSTER_API,
        )
    except WaitTimeoutError as error:
        next_step = f"repair the control plane: {advised('init')}"
        raise FedctlError(
            "the control plane does not serve Clusters", details=error.details, next_step=next_step
        ) from None
    if isinstance(found, ApiError):
        raise found
    return found


def find_members(control_plane: Cluster, names: Sequence[str]) -> list[Obj]:
    found = map_at_once(lambda name: control_plane.get(cluster_ref(name)) if name else None, names)
    for name in (name for name, cluster in zip(names, found, strict=True) if cluster is None):
        guess = nearest(name, map(name_of, list_members(control_plane)))
        raise FedctlError(
            f"there is no member {name!r}" + (f"; did you mean {guess!r}?" if guess else ""),
            next_step=f"see which there are: {advised('members list')}",
        )
    return [lean(cluster) for cluster in found if cluster]
