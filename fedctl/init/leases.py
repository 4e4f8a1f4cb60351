"""Passing a controller's Lease on as soon as its holder has stopped. Nothing is scheduled until then."""

import contextlib

from fedctl.base import journal
from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.config.components import Component
from fedctl.kube.errors import ApiError, UnreachableError, WaitTimeoutError
from fedctl.kube.watch import wait_for
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.usable import lease_of

_LAPSES_AFTER_SECONDS = 15


def _pods(run: Run) -> Ref:
    return Ref("v1", "Pod", "", run.install.namespace)


def candidates(run: Run, component: Component) -> set[str]:
    """The Pods that may hold its Lease now."""
    if run.host.dry_run or run.install.state.is_first_install or lease_of(component, run.install) is None:
        return set()
    return set(map(name_of, run.host.cluster.list(_pods(run), labels=run.install.pod_selector(component))))


def pass_on(run: Run, component: Component, earlier: set[str]) -> None:
    """The kubelet deletes a Pod only once its containers have ended, so there can be no second leader.

    If anything fails, the Lease lapses by itself.
    """
    lease, labels = lease_of(component, run.install), run.install.pod_selector(component)
    if not (lease and earlier):
        return

    def have_stopped(pods: list[Obj]) -> bool:
        return not any(name_of(pod) in earlier and pod["metadata"].get("deletionTimestamp") for pod in pods)

    with contextlib.suppress(ApiError, UnreachableError, WaitTimeoutError), journal.unrecorded():
        what = f"the earlier Pods of {component.name} to stop"
        left = wait_for(
            run.host.cluster,
            _pods(run),
            have_stopped,
            timeout=_LAPSES_AFTER_SECONDS,
            what=what,
            labels=labels,
        )
        if not (gone := earlier - set(map(name_of, left))):
            return
        control_plane = run.control_plane().cluster
        live = control_plane.get(lease) or {}
        if dig(live, "spec", "holderIdentity", default="").partition("_")[0] in gone:
            run.host.guard()
            # It has the version that was read, so it fails if another Pod has taken the Lease meanwhile.
            control_plane.replace(live | {"spec": live["spec"] | {"holderIdentity": ""}})
