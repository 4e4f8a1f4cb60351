"""Starting a component. After an API server's very first start, the next phases follow as soon as it answers.

The kubelet and kube-proxy need up to two more seconds to route to a Pod that is ready. Nothing depends on a
server that has never run, so its Service may route to the Pod from the start, until the Pod is ready.
"""

import threading
from collections.abc import Callable
from functools import partial

from fedctl.base import progress
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.check.rollout import wait_for_rollout
from fedctl.config import components
from fedctl.config.components import Component
from fedctl.config.phases import phase_of
from fedctl.config.well_known import MARKER
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll, wait_for
from fedctl.manifests.install import Install
from fedctl.plane.access import admin
from fedctl.plane.apply import leases
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.usable import lease_of

# These take the API server two seconds, mostly idle. The CRDs need neither; the phase `rbac` waits for them.
_LATE_HOOKS = ("rbac/bootstrap-roles", "scheduling/bootstrap-system-priority-classes")


def is_followed_early(
    component: Component, install: Install, left_out: frozenset[str], *, dry_run: bool
) -> bool:
    state = install.state
    has_served = state.holds_data if component is components.API_SERVER else state.served_clusters
    # A second replica, or a second host on the same etcd, could answer for a Pod that does not.
    is_alone = install.config.workload(component).replicas == 1 and install.config.storage != "external"
    is_plain_install = not (dry_run or state.operation or "rbac" in left_out)
    return is_alone and is_plain_install and not has_served


def _has_earlier_attempt(run: Run, component: Component) -> bool:
    """The Service would route to that attempt's Pods too, even to one that crashes or is on its way out."""
    pods, labels = Ref("v1", "Pod", "", run.install.namespace), run.install.pod_selector(component)
    workload = Ref.of(run.blueprint.components[component][-1])
    return bool(run.host.cluster.get(workload) or run.host.cluster.list(pods, labels=labels))


def await_readyz(cluster: Cluster, timeout: float | None, *, but_for: tuple[str, ...] = ()) -> None:
    query = "&".join(f"exclude=poststarthook/{hook}" for hook in but_for)
    ask = partial(cluster.request, "GET", f"/readyz?{query}", accept="*/*", timeout=5, retry_for=0)
    poll(cluster, ask, timeout=timeout, what="the API server's readiness")


def _await_container(host: Cluster, install: Install, component: Component, *sign: str) -> None:
    def shows_sign(pods: list[Obj]) -> bool:
        statuses = (entry for pod in pods for entry in dig(pod, "status", "containerStatuses", default=[]))
        return any(dig(status, *sign) for status in statuses if status["name"] == component.name)

    pods, labels = Ref("v1", "Pod", "", install.namespace), install.pod_selector(component)
    wait_for(host, pods, shows_sign, timeout=None, what=component.name, labels=labels)


def _await_answer(run: Run, component: Component, cancel: threading.Event) -> None:
    """fedctl can ask the API server itself. For the aggregated one, the kubelet's startup probe asks."""
    host = run.host.cluster.with_cancel(cancel)
    if component is not components.API_SERVER:
        _await_container(host, run.install, component, "started")
        return
    _await_container(host, run.install, component, "state", "running")
    with Cluster(admin.admin_target(run.install), admin.NAME, cancel) as direct:
        await_readyz(direct, None, but_for=_LATE_HOOKS)
        # No check covers the built-in namespaces, and the first write goes into this one.
        namespace = Ref("v1", "Namespace", MARKER.namespace)
        poll(direct, partial(direct.get, namespace), timeout=None, what=str(namespace))
    run.is_ahead_of_api_server = True


def _start_first(
    run: Run, component: Component, once: Callable[[], object], then: Callable[[], object]
) -> None:
    *supporting, workload = run.blueprint.components[component]
    (service,) = (obj for obj in supporting if obj["kind"] == "Service")
    routing_early = service | {"spec": service["spec"] | {"publishNotReadyAddresses": True}}
    run.host.ensure_all(routing_early if obj is service else obj for obj in supporting)
    once()
    applied, phase, rolled_out = run.host.ensure(workload), phase_of(component), threading.Event()

    def roll_out() -> None:
        try:
            wait_for_rollout(run.host, applied, run.timeout, partial(run.reporter.detail, phase))
        finally:
            rolled_out.set()

    def go_ahead() -> None:
        try:
            with progress.telling(progress.ignore):
                _await_answer(run, component, rolled_out)
        except FedctlError:
            # The rollout has the time limit, and can say what is wrong.
            return
        then()
        run.unblocked[phase].set()

    map_at_once(lambda part: part(), (roll_out, go_ahead))
    if not run.unblocked[phase].is_set():
        then()
    # To the user the Service is one change, which is recorded already.
    Gate(run.host.cluster, guard=run.host.guard).ensure(service)


def start(run: Run, component: Component, once: Callable[[], object] = lambda: None) -> None:
    *supporting, workload = run.blueprint.components[component]
    run.host.ensure_all(supporting)
    once()
    tell = partial(run.reporter.detail, phase_of(component))
    lease = None if run.install.state.is_first_install else lease_of(component, run.install)
    earlier = leases.candidates(run.host, workload) if lease else set()
    wait_for_rollout(run.host, run.host.ensure(workload), run.timeout, tell)
    changed = {change.ref for change in run.own_changes if change.action != "unchanged"}
    if lease and Ref.of(workload) in changed:
        leases.pass_on(run.host, workload, earlier, lambda: run.control_plane().cluster, lease)


def start_server(
    run: Run, component: Component, *, once: Callable[[], object] = lambda: None, then: Callable[[], object]
) -> None:
    """`once` comes before the workload is applied; `then` does what the next phases wait for."""
    is_first = is_followed_early(component, run.install, run.left_out, dry_run=run.host.dry_run)
    if is_first and not _has_earlier_attempt(run, component):
        _start_first(run, component, once, then)
    else:
        start(run, component, once)
        then()
