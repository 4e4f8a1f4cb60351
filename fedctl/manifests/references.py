"""The Secrets and ConfigMaps that a Pod names."""

from collections.abc import Iterator
from typing import Any, NamedTuple

from fedctl.base.objects import Obj, dig

KINDS = {
    **dict.fromkeys(("secret", "secretKeyRef", "secretRef"), "Secret"),
    **dict.fromkeys(("configMap", "configMapKeyRef", "configMapRef"), "ConfigMap"),
    "persistentVolumeClaim": "PersistentVolumeClaim",
}


def mappings(value: Any) -> list[Obj]:
    """What has another shape is left to the API server to refuse."""
    return [entry for entry in value if isinstance(entry, dict)] if isinstance(value, list) else []


def pod_spec_of(obj: Obj) -> Obj:
    """Of a workload or a CronJob. Empty for any other object."""
    return dict(dig(dig(obj, "spec", "jobTemplate", default=obj), "spec", "template", "spec", default={}))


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
    for entry in mappings(value):
        yield from references(entry)
    for field, given in value.items() if isinstance(value, dict) else ():
        kind = "Secret" if field == "imagePullSecrets" else KINDS.get(field)
        if kind not in ("Secret", "ConfigMap"):
            yield from references(given)
            continue
        for source in mappings(given) or mappings([given]):
            if source.get("secretName") or source.get("name"):
                yield Reference(kind, source)
