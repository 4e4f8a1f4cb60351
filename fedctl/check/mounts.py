"""Whether the Secrets, ConfigMaps and PVCs that a Pod's settings name exist."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.check.checks import Problem
from fedctl.kube.client import Cluster
from fedctl.manifests.references import KINDS, mappings, pod_spec_of


class _Need(NamedTuple):
    kind: str
    name: str
    keys: tuple[str, ...]
    setting: str


def _needs_of(source: Any, setting: str, files: Collection[str] = ()) -> Iterator[_Need]:
    """`source` is a volume, a variable's valueFrom or the like. `files` are mounted from it one by one."""
    for field, kind in KINDS.items():
        given = dig(source, field)
        name = dig(given, "secretName") or dig(given, "claimName") or dig(given, "name")
        if isinstance(name, str) and not given.get("optional"):
            keys = [item.get("key") for item in mappings(given.get("items"))] or [given.get("key"), *files]
            wanted = () if field == "persistentVolumeClaim" else tuple(str(key) for key in keys if key)
            yield _Need(kind, name, wanted, setting)
    for part in mappings(dig(source, "projected", "sources")):
        yield from _needs_of(part, setting)


def _needs(spec: Obj) -> Iterator[_Need]:
    containers = [*mappings(spec.get("initContainers")), *mappings(spec.get("containers"))]
    mounts = [mount for container in containers for mount in mappings(container.get("volumeMounts"))]
    for volume in mappings(spec.get("volumes")):
        files = [mount.get("subPath", "") for mount in mounts if mount.get("name") == volume.get("name")]
        yield from _needs_of(volume, f"the mount {volume.get('name')}", files)
    for container in containers:
        for variable in mappings(container.get("env")):
            yield from _needs_of(variable.get("valueFrom"), f"the variable {variable.get('name')}")
        for source in mappings(container.get("envFrom")):
            yield from _needs_of(source, "envFrom")


def problems(
    cluster: Cluster, workload: Obj, provided: Collection[Ref], to_be_deleted: Collection[Ref] = ()
) -> Iterator[Problem]:
    """`provided` are the objects that fedctl itself applies."""
    namespace = workload["metadata"]["namespace"]
    for need in _needs(pod_spec_of(workload)):
        ref = Ref("v1", need.kind, need.name, namespace)
        if ref in provided:
            continue
        whose = f"{need.setting} of {name_of(workload)} needs"
        if ref in to_be_deleted:
            yield Problem(f"{whose} the {ref}, which adoption deletes", "use a copy of it under another name")
        elif (live := cluster.get(ref)) is None:
            yield Problem(f"{whose} the {ref}, which does not exist", "create it, or correct the setting")
        elif missing := [
            key for key in need.keys if key not in live.get("data", {}) | live.get("binaryData", {})
        ]:
            yield Problem(
                f"{whose} the key {missing[0]}, which the {ref} lacks", "add the key, or correct the setting"
            )
