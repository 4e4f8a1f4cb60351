"""Which override policies change an object for a member, and the manifest that the member then gets."""

import json
import re
from collections.abc import Iterable
from typing import Any

import jsonpatch
import jsonpointer

from fedctl.base.documents import dump_yaml, parse_yaml
from fedctl.base.errors import InputError
from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.workloads.images import Image
from fedctl.workloads.selectors import affinity_mismatch, selectors_of, specificity

_CONTAINERS = {
    "Pod": "/spec/containers",
    **dict.fromkeys(
        ("ReplicaSet", "Deployment", "DaemonSet", "StatefulSet", "Job"), "/spec/template/spec/containers"
    ),
}
"""Karmada looks for no others: not for init containers, and not in a CronJob."""
_FAILURES = (
    jsonpatch.JsonPatchException,
    jsonpointer.JsonPointerException,
    TypeError,
    ValueError,
    InputError,
)


class OverrideError(Exception):
    """Karmada cannot apply it either, and leaves that member's Work as it is."""


def selecting(overrides: Iterable[Obj], obj: Obj) -> list[Obj]:
    """In the order in which Karmada applies them."""
    namespace = Ref.of(obj).namespace
    ranked = [
        (bool(scope), specificity(policy, obj) if selectors_of(policy) else 1, name_of(policy), policy)
        for policy in overrides
        if (scope := Ref.of(policy).namespace) in ("", namespace)
    ]
    return [policy for _, rank, _, policy in sorted(ranked, key=lambda entry: entry[:3]) if rank]


def overriders_for(policy: Obj, member: Obj) -> tuple[list[Obj], str]:
    """Those of the rules that target the member; and if none does, why."""
    rules = dig(policy, "spec", "overrideRules") or [policy["spec"]]
    reasons = [affinity_mismatch(rule.get("targetCluster") or {}, member) for rule in rules]
    changes = [
        rule.get("overriders") or {} for rule, reason in zip(rules, reasons, strict=True) if not reason
    ]
    return changes, "" if changes else reasons[0]


def _with_metadata(obj: Obj, section: str, entry: Obj) -> Obj:
    present, given = dig(obj, "metadata", section, default={}), entry["value"]
    if entry["operator"] == "remove":
        changed = {key: value for key, value in present.items() if key not in given}
    else:
        changed = present | {k: v for k, v in given.items() if entry["operator"] == "add" or k in present}
    return obj if changed == present else obj | {"metadata": obj["metadata"] | {section: changed}}


def _patched(document: Any, operator: str, path: str, value: Any = None) -> Any:
    # Karmada's library counts a negative index from the end.
    parent, _, last = path.rpartition("/")
    if re.fullmatch(r"-[0-9]+", last) and isinstance(
        found := jsonpointer.resolve_pointer(document, parent), list
    ):
        path = f"{parent}/{len(found) + int(last) + (operator == 'add')}"
    return jsonpatch.apply_patch(document, [{"op": operator, "path": path, "value": value}])


def _containers(obj: Obj) -> dict[str, Obj]:
    """By their paths."""
    path = _CONTAINERS.get(obj["kind"])
    found = jsonpointer.resolve_pointer(obj, path, None) if path else None
    return {f"{path}/{index}": container for index, container in enumerate(found or [])}


def _with_images(obj: Obj, entry: Obj) -> Obj:
    paths = (
        [entry["predicate"]["path"]] if "predicate" in entry else [f"{at}/image" for at in _containers(obj)]
    )
    for path in paths:
        if not isinstance(image := jsonpointer.resolve_pointer(obj, path), str):
            raise TypeError
        obj = _patched(obj, "replace", path, str(Image.of(image).overridden(entry)))
    return obj


def _with_words(obj: Obj, field: str, entry: Obj) -> Obj:
    given = entry.get("value") or []
    for path, container in _containers(obj).items():
        if container.get("name") == entry["containerName"]:
            words = container.get(field) or []
            changed = [*words, *given] if entry["operator"] == "add" else [w for w in words if w not in given]
            obj = _patched(obj, "add", f"{path}/{field}", changed)
    return obj


def _with_field(obj: Obj, entry: Obj) -> Obj:
    """The field is a text that holds JSON or YAML. Karmada may lay the result out otherwise."""
    if not isinstance(text := jsonpointer.resolve_pointer(obj, entry["fieldPath"]), str):
        raise TypeError
    is_yaml = bool(entry.get("yaml"))
    inner = next(iter(parse_yaml(text, "the field")), None) if is_yaml else json.loads(text)
    for step in entry.get("yaml") or entry.get("json") or []:
        inner = _patched(inner, step["operator"], step["subPath"], step.get("value"))
    compact = json.dumps(inner, separators=(",", ":"), sort_keys=is_yaml, ensure_ascii=False)
    changed: Obj = _patched(
        obj, "replace", entry["fieldPath"], dump_yaml(json.loads(compact)) if is_yaml else compact
    )
    return changed


def _with_overriders(obj: Obj, overriders: Obj) -> Obj:
    """In Karmada's order."""
    for entry in overriders.get("imageOverrider") or []:
        obj = _with_images(obj, entry)
    for field in ("command", "args"):
        for entry in overriders.get(f"{field}Overrider") or []:
            obj = _with_words(obj, field, entry)
    for section in ("labels", "annotations"):
        for entry in overriders.get(f"{section}Overrider") or []:
            obj = _with_metadata(obj, section, entry)
    for entry in overriders.get("fieldOverrider") or []:
        obj = _with_field(obj, entry)
    for entry in overriders.get("plaintext") or []:
        obj = _patched(obj, entry["operator"], entry["path"], entry.get("value"))
    return obj


def overridden(obj: Obj, policies: Iterable[Obj], member: Obj) -> Obj:
    for policy in policies:
        for overriders in overriders_for(policy, member)[0]:
            try:
                obj = _with_overriders(obj, overriders)
            except _FAILURES:
                # The library's message would quote the object, which may be a Secret.
                raise OverrideError(f"{Ref.of(policy)} cannot be applied for {name_of(member)}") from None
    return obj
