"""An API server's very first start, which the next phases follow as soon as the server itself answers.

The kubelet and kube-proxy need up to two more seconds to route to a Pod that is ready. Nothing depends on a
server that has never run, so its Service may route to the Pod from the start, until the Pod is ready.
"""

import threading
from collections.abc import Callable
from functools import partial

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.check.rollout import wait_for_rollout
from fedctl.config import components
from fedctl.config.components import Component
from fedctl.config.phases import phase_of
from fedctl.init import access
from fedctl.init.run import Run
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll, wait_for
from fedctl.manifests.install import Install

# These take the API server two seconds, mostly idle. The CRDs need neither; the phase `rbac` waits for them.
_LATE_HOOKS = ("rbac/bootstrap-roles", "scheduling/bootstrap-system-priority-classes")


def applies_to(component: Component, run: Run) -> bool:
    install = run.install
    has_served = (
        install.state.holds_data if component is components.API_SERVER else install.state.served_clusters
    )
    # A second replica, or a second host on the same etcd, could answer for a Pod that does not.
    is_alone = install.config.workload(component).replicas == 1 and install.config.storage != "external"
    is_whole = not (run.options.dry_run or install.state.operation or "rbac" in run.options.skipped)
    return is_alone and is_whole and not has_served


def _routing_early(obj: Obj) -> Obj:
    return (
        obj | {"spec": obj["spec"] | {"publishNotReadyAddresses": True}} if obj["kind"] == "Service" else obj
    )


def _await_answer(host: Cluster, install: Install, component: Component) -> None:
    """fedctl can ask the API server itself. For the aggregated one, the kubelet's startup probe asks."""
    can_ask = component is components.API_SERVER

    def is_up(pod: Obj) -> bool:
        sign = ("state", "running") if can_ask else ("started",)
        return any(dig(status, *sign) for status in dig(pod, "status", "containerStatuses", default=[]))

    pods, labels = Ref("v1", "Pod", "", install.namespace), install.pod_selector(component)
    wait_for(
        host, pods, lambda found: any(map(is_up, found)), timeout=None, what=component.name, labels=labels
    )
    if can_ask:
        with Cluster(access.admin_target(install), access.NAME, host.cancel) as direct:
            await_readyz(direct, None, but_for=_LATE_HOOKS)


def await_readyz(cluster: Cluster, timeout: float | None, *, but_for: tuple[str, ...] = ()) -> None:
    query = "&".join(f"exclude=poststarthook/{hook}" for hook in but_for)
    ask = partial(cluster.request, "GET", f"/readyz?{query}", accept="*/*", timeout=5, retry_for=0)
    poll(cluster, ask, timeout=timeout, what="the API server's readiness")


def start(run: Run, component: Component, once: Callable[[], object], use: Callable[[bool], object]) -> None:
    """`use` does what the next phases wait for, and is told whether it comes before the Pod is ready."""
    *supporting, workload = run.blueprint.components[component]
    run.host.ensure_all(map(_routing_early, supporting))
    once()
    applied, phase, rolled_out = run.host.ensure(workload), phase_of(component), threading.Event()

    def roll_out() -> bool:
        try:
            wait_for_rollout(run.host, applied, run.timeout, partial(run.reporter.detail, phase))
        finally:
            rolled_out.set()
        return False

    def go_ahead() -> bool:
        try:
            _await_answer(run.host.cluster.with_cancel(rolled_out), run.install, component)
        except FedctlError:
            # The rollout has the time limit, and can say what is wrong.
            return False
        use(True)
        run.unblocked[phase].set()
        return True

    if not any(map_at_once(lambda part: part(), (roll_out, go_ahead))):
        use(False)
        run.unblocked[phase].set()
    # To the user the Service is one change, which is recorded already.
    Gate(run.host.cluster, guard=run.host.guard).ensure_all(
        obj for obj in supporting if obj["kind"] == "Service"
    )
