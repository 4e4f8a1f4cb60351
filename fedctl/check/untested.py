"""Whether fedctl understands how the CRDs of a release that it does not know differ from the newest that it does."""

from collections.abc import Iterator

from fedctl.base.objects import Obj, dig, name_of
from fedctl.check.checks import Finding, Problem
from fedctl.config import releases
from fedctl.manifests import crds

CHECK = "Untested"
_CHECKED_ON_OBJECTS = {"type", "enum", "required", "minItems"}
_NESTED = {"properties", "items", "additionalProperties"}


def _of_schema(old: Obj, new: Obj, path: str) -> Iterator[str]:
    """A new field is harmless, and a lost one is looked for in the stored objects."""
    for key in sorted((old.keys() | new.keys()) - _CHECKED_ON_OBJECTS - _NESTED - {"description"}):
        if old.get(key) != new.get(key):
            yield f"{path or 'the root'} has another {key}"
    for key in ("items", "additionalProperties"):
        if isinstance(old.get(key), dict) and isinstance(new.get(key), dict):
            yield from _of_schema(old[key], new[key], f"{path}[]")
        elif old.get(key) != new.get(key):
            yield f"{path} has other {key}"
    before, after = old.get("properties", {}), new.get("properties", {})
    for name in sorted(before.keys() & after.keys()):
        yield from _of_schema(before[name], after[name], f"{path}.{name}".removeprefix("."))


def _outline(spec: Obj) -> dict[str, object]:
    versions = [
        (entry["name"], entry["served"], entry["storage"], sorted(entry.get("subresources") or ()))
        for entry in spec["versions"]
    ]
    return {
        "scope": spec["scope"],
        "kind": spec["names"]["kind"],
        "versions or subresources": sorted(versions),
    }


def schemas_of(definition: Obj) -> dict[str, Obj]:
    """By version."""
    return {
        entry["name"]: dig(entry, "schema", "openAPIV3Schema", default={})
        for entry in definition["spec"]["versions"]
    }


def not_understood(known: list[Obj], brought: list[Obj]) -> Iterator[str]:
    before, after = ({name_of(crd): crd for crd in side} for side in (known, brought))
    yield from (
        f"{name} is new, and may need webhooks and roles that fedctl lacks"
        for name in after
        if name not in before
    )
    yield from (f"{name} is gone" for name in before if name not in after)
    for name in (name for name in before if name in after):
        old, new = _outline(before[name]["spec"]), _outline(after[name]["spec"])
        yield from (f"{name} differs in its {key}" for key in old if old[key] != new[key])
        for version, schema in schemas_of(before[name]).items() if old == new else ():
            yield from (
                f"{name}: {text}" for text in _of_schema(schema, schemas_of(after[name])[version], "")
            )


def findings(version: str, brought: list[Obj]) -> list[Finding]:
    newest = releases.NEWEST_SERIES
    if differences := list(not_understood(crds.bundled(newest.number), brought)):
        cause = f"fedctl does not understand how the CRDs for Karmada {version} differ from those of {newest.name}"
        return [Finding(CHECK, Problem(cause, "install a newer fedctl", differences), ignorable=False)]
    doubt = Problem(
        f"this fedctl is untested with Karmada {version}, and gives it {newest.name}'s arguments, roles and webhooks",
        f"install a newer fedctl. Or read that release's upgrade notes, and pass --ignore-preflight-errors {CHECK}",
    )
    return [Finding(CHECK, doubt)]
