"""Kubernetes objects are plain dicts; this is how they are named, marked and read."""

import base64
import hashlib
import json
from collections.abc import Mapping
from typing import Any, NamedTuple

Obj = dict[str, Any]

FIELD_MANAGER = "fedctl"
MANAGED_BY_LABEL = "app.kubernetes.io/managed-by"
INSTALL_LABEL = "fedctl.io/install"


class Ref(NamedTuple):
    """Names one object or, without a name, a collection. No namespace means the whole cluster."""

    api_version: str
    kind: str
    name: str = ""
    namespace: str = ""

    @classmethod
    def of(cls, obj: Obj) -> "Ref":
        metadata = obj["metadata"]
        return cls(obj["apiVersion"], obj["kind"], metadata.get("name", ""), metadata.get("namespace", ""))

    @property
    def group(self) -> str:
        return self.api_version.rpartition("/")[0]

    @property
    def key(self) -> "Ref":
        """The same in every version of the object's API."""
        return Ref(self.group, self.kind, self.name, self.namespace)

    def __str__(self) -> str:
        return f"{self.kind} {'/'.join(part for part in (self.namespace, self.name) if part)}".strip()


def dig(value: Any, *path: str, default: Any = None) -> Any:
    """The value at `path`, or `default` where a step is missing or null."""
    for key in path:
        # Asking for the abstract class alone takes three times as long.
        value = value.get(key) if isinstance(value, (dict, Mapping)) else None
    return default if value is None else value


def name_of(obj: Obj) -> str:
    return str(obj["metadata"]["name"])


def uid_of(obj: Obj) -> str:
    return str(obj["metadata"].get("uid", ""))


def labels_of(obj: Obj | None) -> dict[str, str]:
    return dict(dig(obj, "metadata", "labels", default={}))


def annotation(obj: Obj | None, key: str) -> str:
    return str(dig(obj, "metadata", "annotations", key, default=""))


def condition(obj: Obj | None, kind: str) -> Obj:
    """The status condition of that type; empty if there is none."""
    conditions: list[Obj] = dig(obj, "status", "conditions", default=[])
    return next((entry for entry in conditions if entry.get("type") == kind), {})


def holds(obj: Obj | None, kind: str) -> bool:
    return condition(obj, kind).get("status") == "True"


def lean(obj: Obj) -> Obj:
    """Without its managedFields, which are often half of it. A server keeps them when such an object is written."""
    obj["metadata"].pop("managedFields", None)
    return obj


def encode(data: str | bytes) -> str:
    return base64.b64encode(data.encode() if isinstance(data, str) else data).decode()


def secret(name: str, namespace: str, labels: dict[str, str], files: dict[str, str]) -> Obj:
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": name, "namespace": namespace, "labels": labels},
        "type": "Opaque",
        "data": {file: encode(text) for file, text in files.items()},
    }


def secret_text(secret: Obj | None) -> dict[str, str]:
    return {key: base64.b64decode(value).decode() for key, value in dig(secret, "data", default={}).items()}


def digest(value: Any) -> str:
    """A short fingerprint of any JSON value."""
    return hashlib.sha256(json.dumps(value, sort_keys=True).encode()).hexdigest()[:20]
