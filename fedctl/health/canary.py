"""`fedctl verify`: an object that goes the whole way to each member, and back out."""

import contextlib
import secrets
import threading
import time
from typing import NamedTuple

from fedctl.base.errors import FedctlError
from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref, dig, holds, name_of
from fedctl.base.progress import Reporter
from fedctl.kube.client import Cluster
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for
from fedctl.member.cluster import readiness
from fedctl.member.cluster.lookup import list_members

# Karmada propagates nothing from its own namespaces, and every cluster has this one.
_NAMESPACE = "default"
_LABEL = "fedctl.io/canary"
_CONFIG_MAPS = Ref("v1", "ConfigMap", "", _NAMESPACE)
_POLICIES = Ref("policy.karmada.io/v1alpha1", "PropagationPolicy", "", _NAMESPACE)
_BINDINGS = Ref("work.karmada.io/v1alpha2", "ResourceBinding", "", _NAMESPACE)
_ABANDONED_SECONDS = 900


class Arrival(NamedTuple):
    member: str
    seconds: float | None
    problem: str = ""


def _objects(name: str, members: list[str]) -> list[Obj]:
    metadata = {
        "name": name,
        "namespace": _NAMESPACE,
        "labels": {MANAGED_BY_LABEL: "fedctl", _LABEL: str(int(time.time()))},
    }
    placement = {"clusterAffinity": {"clusterNames": members}, "clusterTolerations": [{"operator": "Exists"}]}
    spec = {
        "resourceSelectors": [{"apiVersion": "v1", "kind": "ConfigMap", "name": name}],
        "placement": placement,
    }
    # The policy comes first, or a broad one of the user's could select the canary.
    return [
        {"apiVersion": _POLICIES.api_version, "kind": _POLICIES.kind, "metadata": metadata, "spec": spec},
        {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"purpose": "fedctl verify"}},
    ]


def _sweep(gate: Gate) -> None:
    """A killed run's canary is deleted; that of a run under way elsewhere stays."""
    for collection in (_CONFIG_MAPS, _POLICIES):
        for obj in gate.cluster.list(collection, labels=f"{_LABEL}<{int(time.time()) - _ABANDONED_SECONDS}"):
            gate.delete(Ref.of(obj))


def _await_arrivals(
    cluster: Cluster, binding: Ref, members: list[str], timeout: float | None
) -> list[Arrival]:
    started = time.monotonic()
    seconds: dict[str, float] = {}
    problems = dict.fromkeys(members, "karmada-controller-manager made no binding for it")

    def all_arrived(found: list[Obj]) -> bool:
        for obj in found:
            placed = {entry["name"] for entry in dig(obj, "spec", "clusters", default=[])}
            reports = {
                entry["clusterName"]: entry for entry in dig(obj, "status", "aggregatedStatus", default=[])
            }
            for name in members:
                if dig(reports.get(name), "applied"):
                    seconds.setdefault(name, round(time.monotonic() - started, 2))
                waiting = (
                    "it was dispatched, and not applied"
                    if name in placed
                    else "the scheduler did not place it"
                )
                problems[name] = dig(reports.get(name), "appliedMessage") or waiting
        return len(seconds) == len(members)

    def first_problem() -> str:
        return next(f"{name}: {problems[name]}" for name in members if name not in seconds)

    with contextlib.suppress(WaitTimeoutError):
        wait_for(cluster, binding, all_arrived, timeout=timeout, what="the canary", state=first_problem)
    return [Arrival(name, seconds.get(name), "" if name in seconds else problems[name]) for name in members]


def _withdraw(gate: Gate, objects: list[Obj], binding: Ref, reporter: Reporter, *, wait: bool) -> None:
    cluster = gate.cluster.with_cancel(threading.Event())
    try:
        for obj in reversed(objects):
            gate.to(cluster).delete(Ref.of(obj))
        works = Ref("work.karmada.io/v1alpha1", "Work")
        for ref, labels in ((binding, ""), (works, _LABEL)) if wait else ():
            wait_for(
                cluster,
                ref,
                lambda left: not left,
                timeout=20,
                what="the canary to be deleted",
                labels=labels,
            )
    except FedctlError as error:
        reporter.warn(
            f"the ConfigMap {Ref.of(objects[-1]).name} may not be gone everywhere yet: "
            + "; ".join([error.cause, *error.details[:1]])
        )


def verify(gate: Gate, timeout: float | None, reporter: Reporter) -> list[Arrival]:
    members = list_members(gate.cluster)
    # A Work for a member that is down could not be taken back until it returns.
    down = [
        Arrival(name_of(m), None, f"not Ready ({readiness.reason_of(m)})")
        for m in members
        if not holds(m, "Ready")
    ]
    if not (ready := [name_of(member) for member in members if holds(member, "Ready")]):
        return down
    name = f"fedctl-canary-{secrets.token_hex(4)}"
    objects, binding = _objects(name, ready), _BINDINGS._replace(name=f"{name}-configmap")
    _sweep(gate)
    arrivals: list[Arrival] = []
    try:
        for obj in objects:
            gate.create(obj)
        if not gate.dry_run:
            arrivals = _await_arrivals(gate.cluster, binding, ready, timeout)
    finally:
        if not gate.dry_run:
            _withdraw(gate, objects, binding, reporter, wait=bool(arrivals))
    return sorted([*arrivals, *down])
