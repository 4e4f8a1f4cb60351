"""Taking a member's Cluster, and all that came with it, out of the control plane."""

import contextlib
import time
from collections.abc import Callable
from typing import NamedTuple

from fedctl.base import journal, progress
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.base.parallel import map_at_once
from fedctl.config.models.member import CLUSTER_NAMESPACE
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.manifests import member as manifests
from fedctl.member.cluster import works
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.member.leave.departure import Departure

_BINDINGS = [Ref("work.karmada.io/v1alpha2", kind) for kind in ("ResourceBinding", "ClusterResourceBinding")]
_AFTER_FORCE_SECONDS = 30
_REMINDER = "fedctl.io/reminder"
_REMIND_AFTER_SECONDS = (5.2, 5.6, 6, 7, 8)
"""Kubernetes takes 5 s to delete a namespace, and an agent may not look whether it has."""


class Receipt(NamedTuple):
    """Outlives the Cluster until the member is cleaned, so that a later run can still prove which cluster it was."""

    identity: str
    mode: str
    cluster_namespace: str


def receipt_ref(name: str) -> Ref:
    return Ref("v1", "ConfigMap", f"fedctl-left-{name}", "kube-system")


def read_receipt(plane: Cluster, name: str) -> Receipt | None:
    data = dig(plane.get(receipt_ref(name)), "data", default={})
    return Receipt(*(data[key] for key in Receipt._fields)) if data.keys() >= {*Receipt._fields} else None


def _write_receipt(plane: Gate, departure: Departure) -> None:
    ref, identity = receipt_ref(departure.name), dig(departure.cluster, "spec", "id", default="")
    metadata = {"name": ref.name, "namespace": ref.namespace, "labels": manifests.OWNER}
    data = Receipt(identity, departure.mode, departure.cluster_namespace)._asdict()
    plane.ensure({"apiVersion": ref.api_version, "kind": ref.kind, "metadata": metadata, "data": data})


def is_administrator(plane: Cluster) -> bool:
    """An agent sees its own Works only, and loses them with its execution space."""
    return plane.allowed("list", "work.karmada.io", "works")


def read_cluster(plane: Cluster, name: str, *, as_its_agent: bool) -> Obj | None:
    try:
        return plane.get(cluster_ref(name))
    except ApiError as error:
        # The agent's roles are deleted with the Cluster.
        if error.status == 403 and as_its_agent:
            return None
        raise


def _space(name: str) -> Ref:
    return Ref("v1", "Namespace", manifests.execution_space(name))


def _let_works_go(plane: Gate, name: str) -> None:
    """One that has only just appeared was never listed, so its objects stay."""
    found = works.list_works(plane.cluster, name)
    works.end(plane, [work for work in found if not works.is_ending(work)], lambda _: "release")
    works.drop_finalizers(plane, works.list_works(plane.cluster, name), (works.HOLD, works.EXECUTION))


def _blockers(plane: Cluster, name: str) -> list[str]:
    found = []
    with contextlib.suppress(ApiError):
        for obj in filter(None, [plane.get(cluster_ref(name)), plane.get(_space(name))]):
            found.append(f"{Ref.of(obj)}: {', '.join(works.finalizers_of(obj)) or 'being deleted'}")
        found += [f"{Ref.of(w)}: {', '.join(works.finalizers_of(w))}" for w in works.list_works(plane, name)]
        found += [
            f"{Ref.of(binding)}: karmada-scheduler has not taken {name} out of it"
            for kind in _BINDINGS
            for binding in plane.list(kind)
            if any(entry["name"] == name for entry in dig(binding, "spec", "clusters", default=[]))
        ]
    return found


def _remind_karmada(plane: Cluster, cluster: Obj, mark: str) -> None:
    """It sees that the execution space is gone only every 10 s, or when the Cluster changes."""
    # The agent that karmadactl registered may not update its Cluster.
    with contextlib.suppress(ApiError), journal.unrecorded():
        annotations = dig(cluster, "metadata", "annotations", default={}) | {_REMINDER: mark}
        plane.replace(cluster | {"metadata": cluster["metadata"] | {"annotations": annotations}})


def _await_removal(plane: Cluster, departure: Departure, timeout: float | None) -> bool:
    started, reminders = time.monotonic(), list(_REMIND_AFTER_SECONDS)

    def is_gone() -> bool | None:
        live = read_cluster(plane, departure.name, as_its_agent=not departure.as_administrator)
        if not live or live["metadata"]["uid"] != dig(departure.cluster, "metadata", "uid"):
            return True
        if reminders and time.monotonic() - started > reminders[0]:
            _remind_karmada(plane, live, str(reminders.pop(0)))
        return None

    try:
        return poll(plane, is_gone, timeout=timeout, what="Karmada to remove the Cluster", interval=0.2)
    except WaitTimeoutError:
        return False


def _force_removal(plane: Gate, name: str) -> None:
    works.drop_finalizers(plane, works.list_works(plane.cluster, name))
    works.drop_finalizers(plane, filter(None, [plane.cluster.get(cluster_ref(name))]))


def _belongings(departure: Departure) -> list[Ref]:
    """karmadactl's roles have no owner, and garbage collection may take its time over the rest."""
    name, namespace = departure.name, departure.cluster_namespace
    roles = [Ref.of(obj) for obj in manifests.agent_roles(name, namespace)]
    heartbeat = Ref("coordination.k8s.io/v1", "Lease", name, CLUSTER_NAMESPACE)
    return [*roles, manifests.agent_lease(name), heartbeat, _space(name)]


def _delete_belongings(plane: Gate, departure: Departure) -> None:
    def delete(ref: Ref) -> None:
        if (live := plane.cluster.get(ref)) and not works.is_ending(live):
            plane.delete(ref)

    map_at_once(delete, _belongings(departure))


def _delete_secrets(plane: Gate, cluster: Obj) -> None:
    for field in ("secretRef", "impersonatorSecretRef"):
        where = dig(cluster, "spec", field, default={})
        ref = Ref("v1", "Secret", where.get("name", ""), where.get("namespace", ""))
        secret = plane.cluster.get(ref) if ref.name and ref.namespace else None
        owners = dig(secret, "metadata", "ownerReferences", default=[])
        if any(owner["uid"] == cluster["metadata"]["uid"] for owner in owners):
            plane.delete(ref)


def _start_removal(plane: Gate, departure: Departure, cluster: Obj) -> None:
    name, uid = name_of(cluster), cluster["metadata"]["uid"]
    if departure.as_administrator:
        _write_receipt(plane, departure)
        plane.delete(cluster_ref(name), uid=uid)
        # Once the execution space is being deleted, no Work can be made again.
        _delete_belongings(plane, departure)
        _let_works_go(plane, name)
    elif not works.is_ending(cluster):
        _let_works_go(plane, name)
        plane.delete(cluster_ref(name), uid=uid)


def deregister(
    plane: Gate, departure: Departure, timeout: float | None, tell: Callable[[str], None], *, force: bool
) -> None:
    name, cluster = departure.name, departure.cluster
    if cluster is None:
        if departure.as_administrator:
            _delete_belongings(plane, departure)
            _let_works_go(plane, name)
        return
    _start_removal(plane, departure, cluster)
    with progress.telling(tell):
        is_gone = plane.dry_run or _await_removal(plane.cluster, departure, timeout)
    if force and not is_gone:
        if departure.as_administrator:
            _force_removal(plane, name)
        is_gone = _await_removal(plane.cluster, departure, _AFTER_FORCE_SECONDS)
    if not is_gone:
        flags = "--force" if departure.as_administrator else "--force --karmada-config FILE"
        raise FedctlError(
            f"the control plane has not removed {name} in time; it waits for:",
            details=_blockers(plane.cluster, name),
            left=f"the workloads of {name} are dealt with, and its Cluster is being deleted",
            next_step=f"run this again, or remove the finalizers: {departure.command(flags)}",
        )
    if departure.as_administrator:
        _delete_secrets(plane, cluster)
