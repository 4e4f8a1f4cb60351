"""Reading objects, their Pods and what those lack, on one member."""

import functools
from collections.abc import Collection, Mapping
from typing import NamedTuple

from fedctl.base.objects import Obj, Ref, dig, holds, uid_of
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.errors import ApiError
from fedctl.kube.kinds import Kind
from fedctl.workloads import pods
from fedctl.workloads.inventory import JOBS, PODS, Inventory


class Sighting(NamedTuple):
    obj: Obj | None
    pods: list[Obj]
    last_job: Obj | None = None
    """The newest that it owns."""
    missing: Mapping[Ref, bool] = {}
    """What its Pods wait for and the member lacks, each with whether the control plane has it."""


def _exists(cluster: Cluster, ref: Ref) -> bool | None:
    """None if the user may not know."""
    try:
        return bool(cluster.list_with_version(ref, accept=METADATA_ONLY)[0])
    except ApiError as error:
        if error.status != 403:
            raise
        return None


class Looking:
    def __init__(self, plane: Cluster, member: Cluster) -> None:
        self._member = member
        self._in_the_plane = functools.cache(functools.partial(_exists, plane))
        self._on_the_member = functools.cache(functools.partial(_exists, member))

    def _sighting(self, obj: Obj, own: list[Obj], last_job: Obj | None = None) -> Sighting:
        waiting = (pod for pod in own if dig(pod, "status", "phase") == "Pending")
        lacking = [
            need for pod in waiting for need in pods.needs_of(pod) if self._on_the_member(need) is False
        ]
        return Sighting(obj, own, last_job, {need: bool(self._in_the_plane(need)) for need in lacking})

    def at_all(self, refs: Collection[Ref]) -> dict[Ref, Sighting]:
        """It goes by the owners, whatever the kinds."""
        namespaces = {ref.namespace for ref in refs}
        objects = Inventory(self._member, None if "" in namespaces else namespaces)
        objects.read([*refs, PODS, JOBS])
        objects.read_owners([*objects.all(PODS), *objects.all(JOBS)])
        pods_by_owner, jobs_by_owner, found = objects.by_owner(PODS), objects.by_owner(JOBS), {}
        for ref in refs:
            if (obj := objects.find(ref)) is None:
                found[ref] = Sighting(None, [])
                continue
            jobs = [job for job in jobs_by_owner.get(uid_of(obj), []) if job is not obj]
            ended = [job for job in jobs if holds(job, "Complete") or holds(job, "Failed")]
            over = {uid_of(pod) for job in ended for pod in pods_by_owner.get(uid_of(job), [])}
            own = [pod for pod in pods_by_owner.get(uid_of(obj), []) if uid_of(pod) not in over]
            last = max(ended, key=lambda job: job["metadata"]["creationTimestamp"], default=None)
            found[ref] = self._sighting(obj, own, last)
        return found

    def at_one(self, kind: Kind, ref: Ref) -> Sighting:
        """Cheaper, for a kind that has a selector for its Pods, or runs none."""
        try:
            obj = self._member.request("GET", kind.path(ref.namespace, ref.name), action=f"get {ref}").json()
        except ApiError as error:
            if error.status != 404:
                raise
            return Sighting(None, [])
        return self._sighting(obj, pods.pods_of(self._member, obj))
