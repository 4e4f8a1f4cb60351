"""A patch in the manner of `kubectl patch`: mappings merge, null removes, and named list entries merge."""

from typing import Any

_LIST_KEYS = ("mountPath", "containerPort", "name")


def _key_of(entries: list[Any]) -> str | None:
    return next((key for key in _LIST_KEYS if all(isinstance(e, dict) and key in e for e in entries)), None)


def _patched_list(original: list[Any], patch: list[Any]) -> list[Any]:
    key = _key_of([*original, *patch]) if patch else None
    if key is None:
        return [patched(None, entry) for entry in patch]
    merged = {str(entry[key]): entry for entry in original}
    for entry in patch:
        if entry.get("$patch") == "delete":
            merged.pop(str(entry[key]), None)
        else:
            merged[str(entry[key])] = patched(merged.get(str(entry[key])), entry)
    return list(merged.values())


def patched(original: Any, patch: Any) -> Any:
    if isinstance(patch, list):
        return _patched_list(original if isinstance(original, list) else [], patch)
    if not isinstance(patch, dict):
        return patch
    result = dict(original) if isinstance(original, dict) and patch.get("$patch") != "replace" else {}
    for key, value in patch.items():
        if value is None or (isinstance(value, dict) and value.get("$patch") == "delete"):
            result.pop(key, None)
        elif key != "$patch":
            result[key] = patched(result.get(key), value)
    return result
