"""Waiting for many push members with one watch."""

import contextlib
import time
from collections.abc import Callable, Collection

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, condition, holds, name_of
from fedctl.base.parallel import map_at_once
from fedctl.config.well_known import CLUSTERS
from fedctl.kube.client import Cluster
from fedctl.kube.waiting import Wait
from fedctl.kube.watch import snapshots
from fedctl.member.cluster import readiness

_INQUIRIES_AT_ONCE = 32


def _await_reports(
    control_plane: Cluster, names: Collection[str], wait: Wait, tell: Callable[[str], None]
) -> dict[str, Obj]:
    """The Clusters, once Karmada has said of each whether it is Ready."""
    with contextlib.closing(snapshots(control_plane, CLUSTERS)) as states, wait.bounding_calls():
        while True:
            found = {name_of(cluster): cluster for cluster in next(states) if name_of(cluster) in names}
            silent = sum(not condition(cluster, "Ready") for cluster in found.values())
            if not silent or wait.is_over:
                return found
            wait.note_score(-silent)
            tell(f"waiting for {silent} of {len(names)} members")


def await_all_ready(
    control_plane: Cluster, names: Collection[str], timeout: float | None, tell: Callable[[str], None]
) -> dict[str, Obj | FedctlError]:
    """By name, the Ready Cluster or why it is not. Only a member in trouble costs requests of its own."""
    wait = Wait(timeout or None)
    found = _await_reports(control_plane, names, wait, tell)
    was_advancing = wait.has_advanced

    def inquire(name: str) -> Obj | FedctlError:
        # Zero would mean no limit.
        left = max(wait.deadline - time.monotonic(), 0.001) if timeout else None
        try:
            return readiness.await_ready(control_plane, name, left, lambda _: None)
        except FedctlError as error:
            is_in_the_queue = name in found and not condition(found[name], "Ready")
            error.next_step = wait.advice(is_advancing=is_in_the_queue and was_advancing) or error.next_step
            return error

    troubled = [name for name in names if not holds(found.get(name), "Ready")]
    if troubled:
        tell(f"not Ready yet: {', '.join(troubled)}")
    return {**found, **dict(zip(troubled, map_at_once(inquire, troubled, _INQUIRIES_AT_ONCE), strict=True))}
