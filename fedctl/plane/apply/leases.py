"""Passing a controller's Lease on as soon as its holder has stopped. The controller does nothing until then."""

import contextlib
from collections.abc import Callable

from fedctl.base import journal
from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.check.rollout import all_pods_of, label_selector
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError, WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for

LEASES = Ref("coordination.k8s.io/v1", "Lease")
_LAPSES_AFTER_SECONDS = 15


def in_use(control_plane: Cluster, name: str) -> Obj | None:
    """The Lease of that name, in any namespace. One that an earlier set-up left is renewed by nobody."""
    found = control_plane.list(LEASES, fields=f"metadata.name={name}")
    return max(found, key=lambda lease: dig(lease, "spec", "renewTime", default=""), default=None)


def candidates(gate: Gate, workload: Obj) -> set[str]:
    """The Pods that may hold its Lease now."""
    return set() if gate.dry_run else set(map(name_of, all_pods_of(gate.cluster, workload)))


def pass_on(
    gate: Gate, workload: Obj, earlier: set[str], control_plane: Callable[[], Cluster], lease: Ref
) -> None:
    """The kubelet deletes a Pod only once its containers have ended, so there can be no second leader.

    `gate` leads to the workload's cluster. If anything fails, the Lease lapses by itself.
    """
    if not earlier:
        return

    def have_stopped(pods: list[Obj]) -> bool:
        return not any(name_of(pod) in earlier and pod["metadata"].get("deletionTimestamp") for pod in pods)

    with contextlib.suppress(ApiError, UnreachableError, WaitTimeoutError), journal.unrecorded():
        left = wait_for(
            gate.cluster,
            Ref("v1", "Pod", "", workload["metadata"]["namespace"]),
            have_stopped,
            timeout=_LAPSES_AFTER_SECONDS,
            what=f"the earlier Pods of {name_of(workload)} to stop",
            labels=label_selector(workload),
        )
        if not (gone := earlier - set(map(name_of, left))):
            return
        live = control_plane().get(lease) or {}
        if dig(live, "spec", "holderIdentity", default="").partition("_")[0] in gone:
            gate.guard()
            # It has the version that was read, so it fails if another Pod has taken the Lease meanwhile.
            control_plane().replace(live | {"spec": live["spec"] | {"holderIdentity": ""}})
