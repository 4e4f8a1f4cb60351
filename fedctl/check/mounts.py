"""Whether the Secrets, ConfigMaps and PVCs that a Pod's settings name exist."""

from collections.abc import Collection, Iterator
from typing import Any, NamedTuple

from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.check.checks import Problem
from fedctl.kube.client import Cluster

_KINDS = {
    **dict.fromkeys(("secret", "secretKeyRef", "secretRef"), "Secret"),
    **dict.fromkeys(("configMap", "configMapKeyRef", "configMapRef"), "ConfigMap"),
    "persistentVolumeClaim": "PersistentVolumeClaim",
}


class _Need(NamedTuple):
    kind: str
    name: str
    keys: tuple[str, ...]
    setting: str


def _mappings(value: Any) -> list[Obj]:
    """What has another shape is left to the API server to refuse."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def _needs_of(source: Any, setting: str, files: Collection[str] = ()) -> Iterator[_Need]:
    """`source` is a volume, a variable's valueFrom or the like. `files` are mounted from it one by one."""
    for field, kind in _KINDS.items():
        given = dig(source, field)
        name = dig(given, "secretName") or dig(given, "claimName") or dig(given, "name")
        if isinstance(name, str) and not given.get("optional"):
            keys = [item.get("key") for item in _mappings(given.get("items"))] or [given.get("key"), *files]
            wanted = () if field == "persistentVolumeClaim" else tuple(str(key) for key in keys if key)
            yield _Need(kind, name, wanted, setting)
    for part in _mappings(dig(source, "projected", "sources")):
        yield from _needs_of(part, setting)


def _needs(spec: Obj) -> Iterator[_Need]:
    containers = [*_mappings(spec.get("initContainers")), *_mappings(spec.get("containers"))]
    mounts = [mount for container in containers for mount in _mappings(container.get("volumeMounts"))]
    for volume in _mappings(spec.get("volumes")):
        files = [mount.get("subPath", "") for mount in mounts if mount.get("name") == volume.get("name")]
        yield from _needs_of(volume, f"the mount {volume.get('name')}", files)
    for container in containers:
        for variable in _mappings(container.get("env")):
            yield from _needs_of(variable.get("valueFrom"), f"the variable {variable.get('name')}")
        for source in _mappings(container.get("envFrom")):
            yield from _needs_of(source, "envFrom")


class Reference(NamedTuple):
    """Where a Pod names a Secret or a ConfigMap."""

    kind: str
    source: Obj

    @property
    def field(self) -> str:
        return "secretName" if "secretName" in self.source else "name"

    @property
    def name(self) -> str:
        return str(self.source[self.field])

    @property
    def is_optional(self) -> bool:
        return bool(self.source.get("optional"))


def references(value: Any) -> Iterator[Reference]:
    """All of them in a Pod or a part of one, the pull Secrets included."""
    for entry in _mappings(value):
        yield from references(entry)
    for field, given in value.items() if isinstance(value, dict) else ():
        kind = "Secret" if field == "imagePullSecrets" else _KINDS.get(field)
        if kind not in ("Secret", "ConfigMap"):
            yield from references(given)
            continue
        for source in _mappings(given) or _mappings([given]):
            if source.get("secretName") or source.get("name"):
                yield Reference(kind, source)


def problems(
    cluster: Cluster, workload: Obj, provided: Collection[Ref], to_be_deleted: Collection[Ref] = ()
) -> Iterator[Problem]:
    """`provided` are the objects that fedctl itself applies."""
    namespace = workload["metadata"]["namespace"]
    for need in _needs(workload["spec"]["template"]["spec"]):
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
