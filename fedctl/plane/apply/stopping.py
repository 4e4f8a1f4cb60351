"""Stopping a control plane's Pods."""

from collections.abc import Collection

from fedctl.base import invocation, journal
from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.config.components import Component
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for
from fedctl.manifests.install import Install

_WAIT_SECONDS = 180
_SHORT_GRACE_SECONDS = 1


def wait_limit() -> float | None:
    return invocation.wait_limit(_WAIT_SECONDS)


def _stop(gate: Gate, install: Install, kind: str, apps: str) -> None:
    map_at_once(gate.delete_own, [ref for ref in install.state.host_objects if ref.kind == kind])
    if not gate.dry_run:
        wait_for(
            gate.cluster,
            Ref("v1", "Pod", "", install.namespace),
            lambda left: not left,
            timeout=wait_limit(),
            what="Pods to stop",
            labels=f"{install.pod_selector()},{apps}",
        )


def stop_workloads(gate: Gate, install: Install, *, keep_etcd: bool = False) -> None:
    """Clients first: an API server that has lost its etcd is slow to stop."""
    _stop(gate, install, "Deployment", "app!=etcd")
    if not keep_etcd:
        _stop(gate, install, "StatefulSet", "app")


def stop_etcd(gate: Gate, install: Install) -> None:
    _stop(gate, install, "StatefulSet", "app=etcd")


def stop_quickly(gate: Gate, install: Install, names: Collection[str]) -> None:
    """For Deployments that need no orderly end."""
    map_at_once(gate.delete_own, [Ref("apps/v1", "Deployment", name, install.namespace) for name in names])
    if names and not gate.dry_run:
        hurry_away(gate, install.namespace, f"{install.pod_selector()},app in ({','.join(names)})")


def hurry_away(gate: Gate, namespace: str, labels: str) -> None:
    """Waits for the Pods of a deleted workload to go. An open watch would hold each for half a minute."""
    host, pods = gate.cluster, Ref("v1", "Pod", "", namespace)
    hurried: set[str] = set()

    def are_gone(left: list[Obj]) -> bool:
        for pod in left:
            if pod["metadata"].get("deletionTimestamp") and (uid := pod["metadata"]["uid"]) not in hurried:
                hurried.add(uid)
                gate.guard()
                with journal.unrecorded():
                    host.delete(Ref.of(pod), grace_seconds=_SHORT_GRACE_SECONDS)
        return not left

    wait_for(host, pods, are_gone, timeout=wait_limit(), what="Pods to stop", labels=labels)


def deployments_of(install: Install) -> list[str]:
    return [ref.name for ref in install.state.host_objects if ref.kind == "Deployment"]


def await_old_pods_gone(
    host: Cluster, install: Install, timeout: float | None, component: Component | None = None
) -> None:
    """A rollout is complete while the old Pod is still stopping, and that one still uses its old keys."""
    wait_for(
        host,
        Ref("v1", "Pod", "", install.namespace),
        lambda pods: not any(pod["metadata"].get("deletionTimestamp") for pod in pods),
        timeout=timeout,
        what=f"the earlier Pods of {component.name if component else 'the control plane'} to stop",
        labels=install.pod_selector(component),
    )
