"""The object that `kubectl apply` would leave, from the live one and the manifest."""

import contextlib
import json
from typing import Any

from fedctl.base.changes import contains
from fedctl.base.objects import Obj, Ref, annotation, dig, encode
from fedctl.config.models.quantities import amount
from fedctl.workloads.bindings import is_custom
from fedctl.workloads.inventory import LAST_APPLIED
from fedctl.workloads.preview.schema import Schema


def _outline(fields: Obj) -> Any:
    """Of a field manager's `fieldsV1`: the keys that it owns, and the keyed entries of lists."""
    entries = [_outline(inner) | json.loads(key[2:]) for key, inner in fields.items() if key.startswith("k:")]
    return entries or {key[2:]: _outline(inner) for key, inner in fields.items() if key.startswith("f:")}


def _applied_before(live: Obj) -> list[Any]:
    """A field that the last manifest had, and this one lacks, is removed. Any other stays."""
    managers = dig(live, "metadata", "managedFields", default=[])
    found = [
        _outline(entry.get("fieldsV1") or {})
        for entry in managers
        if entry.get("operation") == "Apply" and not entry.get("subresource")
    ]
    with contextlib.suppress(ValueError):
        found.append(json.loads(annotation(live, LAST_APPLIED)))
    return found


def _merged_list(live: list[Any], wanted: list[Any], earlier: list[Any], schema: Schema) -> list[Any]:
    key = schema.node["x-kubernetes-patch-merge-key"]
    before = [entry for found in earlier if isinstance(found, list) for entry in found]
    stated = [dig(entry, key) for entry in (*wanted, *before)]
    merged = [
        _merged(
            next((old for old in live if dig(old, key) == dig(entry, key)), None),
            entry,
            [old for old in before if dig(old, key) == dig(entry, key)],
            schema.item,
        )
        for entry in wanted
    ]
    return merged + [entry for entry in live if dig(entry, key) not in stated]


def _merged(live: Any, wanted: Any, earlier: list[Any], schema: Schema) -> Any:
    if isinstance(wanted, dict):
        live, earlier = live if isinstance(live, dict) else {}, [e for e in earlier if isinstance(e, dict)]
        is_union = "retainKeys" in schema.node.get("x-kubernetes-patch-strategy", "") and not contains(
            live, wanted
        )
        kept = {
            key: value
            for key, value in live.items()
            if key in wanted or not (is_union or any(key in found for found in earlier))
        }
        for key, value in wanted.items():
            kept[key] = _merged(
                live.get(key), value, [found.get(key) for found in earlier], schema.field(key)
            )
        return {key: value for key, value in kept.items() if value is not None}
    if isinstance(wanted, list) and "x-kubernetes-patch-merge-key" in schema.node:
        return _merged_list(live if isinstance(live, list) else [], wanted, earlier, schema)
    if isinstance(wanted, list):
        # The server fills the entries of an unchanged list in again.
        return (
            live
            if wanted in earlier and contains(live, wanted)
            else [_merged(None, e, [], schema.item) for e in wanted]
        )
    if schema.is_quantity and wanted is not None:
        return (
            live
            if amount(str(wanted)) is not None and amount(str(wanted)) == amount(str(live))
            else str(wanted)
        )
    return wanted


def applied(live: Obj | None, manifest: Obj, schema: Schema) -> Obj:
    wanted = {key: value for key, value in manifest.items() if key != "status"}
    earlier = _applied_before(live) if live else []
    if Ref.of(manifest)[:2] == ("v1", "Secret"):
        # The server moves these texts into `data`, and never takes one out again.
        texts = {
            key: encode(text)
            for key, text in (wanted.pop("stringData", None) or {}).items()
            if text is not None
        }
        wanted |= {"data": (wanted.get("data") or {}) | texts} if texts else {}
    result: Obj = _merged(live, wanted, earlier, schema)
    return schema.with_defaults(result) if is_custom(Ref.of(manifest)) else result
