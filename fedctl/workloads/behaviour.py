"""How a control plane's scheduler and controllers are set up, as far as its user may see."""

import contextlib
from typing import NamedTuple

from fedctl.base.objects import Obj, Ref, dig
from fedctl.config import evictions, releases
from fedctl.config.components import SCHEDULER
from fedctl.config.well_known import FAILOVER_POLICY, MARKER
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.member.cluster import controller_manager
from fedctl.member.cluster.plane import Plane


class Behaviour(NamedTuple):
    series: releases.Series = releases.DEFAULT_SERIES
    has_estimators: bool = False


def _if_permitted(cluster: Cluster | None, ref: Ref) -> Obj | None:
    with contextlib.suppress(ApiError):
        return cluster.get(ref) if cluster else None
    return None


def behaviour_of(plane: Plane) -> Behaviour:
    """fedctl notes it in the control plane. For another installer, the scheduler's image tells the release."""
    noted = dig(_if_permitted(plane.cluster, MARKER), "data", default={})
    if not (version := noted.get("karmadaVersion", "")):
        scheduler = _if_permitted(plane.host, Ref("apps/v1", "Deployment", SCHEDULER.name, plane.namespace))
        for container in dig(scheduler, "spec", "template", "spec", "containers", default=[])[:1]:
            version = container["image"].partition("@")[0].rpartition(":")[2]
    return Behaviour(releases.nearest_series(version), noted.get("estimates") == "true")


def evicts(plane: Plane) -> bool | None:
    """Whether a NoExecute taint moves workloads off a member. None if that cannot be seen."""
    if arguments := controller_manager.arguments_in(plane):
        return evictions.evicts(arguments)
    if _if_permitted(plane.cluster, FAILOVER_POLICY):
        return True
    return {"true": True, "false": False}.get(dig(_if_permitted(plane.cluster, MARKER), "data", "evicts"))
