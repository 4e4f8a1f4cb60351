"""A kind's OpenAPI schema, as the control plane publishes it. A dry run would need the right to write."""

import functools
from collections.abc import Iterator, Mapping
from typing import Any, NamedTuple

from fedctl.base.errors import nearest, not_one_of
from fedctl.base.objects import Obj, Ref, dig
from fedctl.config.load.validation import Location
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.paths import version_path

_TYPES: dict[str, tuple[tuple[type, ...], str]] = {
    "object": ((dict,), "a mapping of `key: value` lines"),
    "array": ((list,), "a list"),
    "string": ((str,), "text; put a number, true, false, yes or no in quotes"),
    "integer": ((int,), "a whole number"),
    "number": ((int, float), "a number"),
    "boolean": ((bool,), "true or false"),
}
_OF_EVERY_OBJECT = ("apiVersion", "kind", "metadata")


class Schema(NamedTuple):
    node: Obj
    """Empty where nothing is known."""
    named: Mapping[str, Obj] = {}

    def _at(self, node: Any) -> "Schema":
        node = node if isinstance(node, dict) else {}
        if reference := (node.get("allOf") or [node])[0].get("$ref"):
            name = reference.rpartition("/")[2]
            node = self.named.get(name, {}) | node | {"name": name}
        return Schema(node, self.named)

    def field(self, key: str) -> "Schema":
        return self._at(dig(self.node, "properties", key) or self.node.get("additionalProperties"))

    @property
    def item(self) -> "Schema":
        return self._at(self.node.get("items"))

    @property
    def is_quantity(self) -> bool:
        return str(self.node.get("name")).endswith(".Quantity")

    def _unknown(self, value: Obj, at: Location) -> Iterator[tuple[Location, str]]:
        known = self.node.get("properties")
        is_open = self.node.get("additionalProperties") or self.node.get(
            "x-kubernetes-preserve-unknown-fields"
        )
        is_object = not at or self.node.get("x-kubernetes-embedded-resource")
        for key in value if known and not is_open else ():
            if key not in (known or {}) and not (is_object and key in _OF_EVERY_OBJECT):
                guess = nearest(key, known or {})
                yield (*at, key), "unknown field" + (f"; did you mean {guess!r}?" if guess else "")

    def problems(self, value: Any, *, is_whole: bool, at: Location = ()) -> Iterator[tuple[Location, str]]:
        """Only an object that `is_whole` must have every required field. No text quotes a free value."""
        types, expected = _TYPES.get(self.node.get("type", ""), ((), ""))
        if value is None and not (at and isinstance(at[-1], int)):
            return
        if (
            types
            and type(value) not in types
            and not (self.is_quantity or "int-or-string" in self.node.values())
        ):
            yield at, f"expected {expected}"
        elif isinstance(value, str) and value and value not in (choices := self.node.get("enum") or [value]):
            yield at, not_one_of(value, map(str, choices))
        elif isinstance(value, list):
            if len(value) < self.node.get("minItems", 0):
                yield at, "this cannot be empty"
            for index, entry in enumerate(value):
                yield from self.item.problems(entry, is_whole=is_whole, at=(*at, index))
        elif isinstance(value, dict) and self.node:
            yield from self._unknown(value, at)
            required = self.node.get("required", []) if is_whole else []
            yield from (((*at, key), "this is required") for key in required if value.get(key) is None)
            for key, entry in value.items():
                yield from self.field(key).problems(entry, is_whole=is_whole, at=(*at, key))

    def with_defaults(self, value: Any) -> Any:
        """For a custom resource. The schemas of Kubernetes' own kinds do not state their defaults."""
        if isinstance(value, list):
            return list(map(self.item.with_defaults, value))
        if not isinstance(value, dict) or not self.node or "name" in self.node:
            return value
        fields = self.node.get("properties", {})
        defaults = {key: node["default"] for key, node in fields.items() if "default" in node}
        return {key: self.field(key).with_defaults(entry) for key, entry in (defaults | value).items()}


class Schemas:
    def __init__(self, cluster: Cluster) -> None:
        self._cluster = cluster
        self.of = functools.cache(self._of)
        self._published = functools.cache(self._read)

    def _read(self, api_version: str) -> dict[str, Obj]:
        try:
            path, action = f"/openapi/v3{version_path(api_version)}", f"read the schema of {api_version}"
            return dict(
                dig(
                    self._cluster.request("GET", path, action=action).json(),
                    "components",
                    "schemas",
                    default={},
                )
            )
        except ApiError as error:
            if error.status != 404:
                raise
            return {}

    def _of(self, kind: Ref) -> Schema:
        named = self._published(kind.api_version)
        wanted = {"group": kind.group, "version": kind.api_version.rpartition("/")[2], "kind": kind.kind}
        found = (node for node in named.values() if wanted in node.get("x-kubernetes-group-version-kind", []))
        return Schema(next(found, {}), named)
