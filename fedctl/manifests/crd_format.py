"""Expands the compact format of `crds/` (see its README) into CustomResourceDefinitions."""

from collections.abc import Iterable
from typing import Any

from fedctl.base.allowance import MAX_DEPTH
from fedctl.base.errors import InputError
from fedctl.base.objects import Obj
from fedctl.config.releases import DEFAULT_RELEASE, numbers

API_VERSION = "apiextensions.k8s.io/v1"
KIND = "CustomResourceDefinition"

# Karmada's API takes about 9,000. Types that each use the next one twice would take for ever.
MAX_STEPS = 200_000

DEFAULT_SERIES = numbers(DEFAULT_RELEASE.karmada)[:2]
_IMPLIED_TYPES = {"properties": "object", "additionalProperties": "object", "items": "array"}


def is_compact(document: Any) -> bool:
    return (
        isinstance(document, dict) and "kind" not in document and ("types" in document or "group" in document)
    )


def expand(documents: Iterable[tuple[str, Obj]], series: tuple[int, int] = DEFAULT_SERIES) -> list[Obj]:
    """The CRDs of (file name, document) pairs. No two places in the result share an object."""
    files = list(documents)
    types = _Types(series)
    for source, document in files:
        types.add(source, document.get("types", {}))
    crds = []
    for source, document in files:
        try:
            crds += [
                _crd(document["group"], entry, types)
                for entry in document.get("resources", [])
                if types.has_reached(entry.get("$since", "v0.0"))
            ]
        except _SchemaError as error:
            raise InputError(f"{source}: {error}") from None
        except KeyError as error:
            raise InputError(f"{source}: a resource lacks the key {error}") from None
        except (AttributeError, TypeError):
            raise InputError(
                f"{source}: a resource or one of its types is not in the compact format"
            ) from None
    return crds


def _crd(group: str, resource: Obj, types: "_Types") -> Obj:
    versions = [
        {**types.copy(version), "schema": {"openAPIV3Schema": types.resolve(version["schema"])}}
        for version in resource["versions"]
    ]
    spec = {key: value for key, value in types.copy(resource).items() if key != "$since"}
    return {
        "apiVersion": API_VERSION,
        "kind": KIND,
        "metadata": {"name": f"{resource['names']['plural']}.{group}"},
        "spec": {"group": group, **spec, "versions": versions},
    }


class _SchemaError(Exception):
    """Raised where the name of the file is not at hand."""


class _Types:
    def __init__(self, series: tuple[int, int]) -> None:
        self._series = series
        self._schemas: dict[str, Obj] = {}
        self._steps = 0

    def add(self, source: str, schemas: Any) -> None:
        if not isinstance(schemas, dict):
            raise InputError(f"{source}: `types` must map names to schemas")
        if repeated := self._schemas.keys() & schemas.keys():
            raise InputError(
                f"{source}: already defined in another file: {', '.join(sorted(map(str, repeated)))}"
            )
        self._schemas.update(schemas)

    def copy(self, value: Any) -> Any:
        """Unlike `copy.deepcopy`, this separates what a YAML alias joined."""
        self._step()
        if isinstance(value, dict):
            return {key: self.copy(entry) for key, entry in value.items()}
        if isinstance(value, list):
            return [self.copy(entry) for entry in value]
        return value

    def resolve(self, schema: Obj, within: tuple[str, ...] = (), depth: int = 0) -> Obj:
        self._step()
        if depth > MAX_DEPTH:
            raise _SchemaError(f"the types are nested deeper than the limit of {MAX_DEPTH} levels")
        result = self._referenced(schema["$ref"], within, depth) if "$ref" in schema else {}
        for key, value in schema.items():
            if key == "properties":
                fields = {
                    name: self.resolve(field, within, depth + 1)
                    for name, field in value.items()
                    if self.has_reached(field.get("$since", "v0.0"))
                }
                result[key] = result.get(key, {}) | fields
            elif key == "required":
                result[key] = sorted({*result.get(key, []), *self.copy(value)})
            elif key in ("items", "additionalProperties") and isinstance(value, dict):
                result[key] = self.resolve(value, within, depth + 1)
            elif key == "enum":
                removed = [
                    gone for version, gone in schema.get("$removed", {}).items() if self.has_reached(version)
                ]
                result[key] = [
                    entry for entry in self.copy(value) if not any(entry in gone for gone in removed)
                ]
            elif key not in ("$ref", "$since", "$removed"):
                result[key] = self.copy(value)
            if key in _IMPLIED_TYPES:
                result.setdefault("type", _IMPLIED_TYPES[key])
        return result

    def has_reached(self, series: str) -> bool:
        try:
            return self._series >= numbers(f"{series}.0")[:2]
        except ValueError:
            raise _SchemaError(f"{series!r} is not a minor version such as v1.18") from None

    def _referenced(self, name: str, within: tuple[str, ...], depth: int) -> Obj:
        if name in within:
            raise _SchemaError(f"the type {name} contains itself: {' > '.join((*within, name))}")
        if name not in self._schemas:
            raise _SchemaError(
                f"no file defines the type {name}" + (f", used by {within[-1]}" if within else "")
            )
        return self.resolve(self._schemas[name], (*within, name), depth + 1)

    def _step(self) -> None:
        self._steps += 1
        if self._steps > MAX_STEPS:
            raise _SchemaError(f"the types expand to more than the limit of {MAX_STEPS:,} values")
