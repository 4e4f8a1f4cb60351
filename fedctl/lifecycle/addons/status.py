"""Whether each add-on is enabled and healthy."""

from collections.abc import Iterator
from typing import NamedTuple

from fedctl.base.objects import Ref, condition, holds
from fedctl.check import pods
from fedctl.check.rollout import is_rolled_out, pods_of
from fedctl.config.components import ADDONS, ESTIMATOR, Component
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install
from fedctl.manifests.monitoring import OWN_METRICS
from fedctl.member.cluster.lookup import cluster_ref


class AddonState(NamedTuple):
    name: str
    cluster: str
    state: str
    """enabled, disabled, unhealthy or unknown."""
    reason: str = ""


def _why_not_running(host: Cluster, install: Install, name: str) -> str:
    workload = host.get(Ref("apps/v1", "Deployment", name, install.namespace))
    if workload is None:
        return "its Deployment is missing"
    if not is_rolled_out(workload):
        return str(next(filter(None, map(pods.trouble_of, pods_of(host, workload))), "it is rolling out"))
    return ""


def _monitoring(host: Cluster, install: Install) -> AddonState:
    if not install.config.addons.monitoring.enabled:
        return AddonState("monitoring", "", "disabled")
    reason = _why_not_running(host, install, OWN_METRICS)
    return AddonState("monitoring", "", "unhealthy" if reason else "enabled", reason)


def _why_unhealthy(
    host: Cluster, control_plane: Cluster | None, install: Install, component: Component
) -> str:
    if reason := _why_not_running(host, install, component.name):
        return reason
    if control_plane and component.member and control_plane.get(cluster_ref(component.member)) is None:
        return "its member has left"
    for api in component.apis if control_plane else ():
        ref = Ref("apiregistration.k8s.io/v1", "APIService", f"{api.version}.{api.group}")
        if control_plane and not holds(service := control_plane.get(ref), "Available"):
            return f"{ref}: {condition(service, 'Available').get('message', 'it is missing')}"
    return ""


def states(
    host: Cluster, control_plane: Cluster | None, install: Install, member: str
) -> Iterator[AddonState]:
    for addon in ADDONS:
        running = [
            c
            for c in install.config.running
            if c.setting == addon.setting and c.member in ("", member or c.member)
        ]
        if not running:
            yield AddonState(addon.name, member if addon is ESTIMATOR else "", "disabled")
        for component in running:
            if reason := _why_unhealthy(host, control_plane, install, component):
                yield AddonState(addon.name, component.member, "unhealthy", reason)
            elif control_plane is None:
                yield AddonState(addon.name, component.member, "unknown", "the control plane does not answer")
            else:
                yield AddonState(addon.name, component.member, "enabled")
    yield _monitoring(host, install)
