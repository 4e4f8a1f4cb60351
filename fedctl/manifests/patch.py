"""A patch in the manner of `kubectl patch`: mappings merge, null removes, and a Pod's keyed lists merge."""

from typing import Any

# Kubernetes replaces any other list as a whole.
_MERGE_KEYS = {
    **dict.fromkeys(("containers", "initContainers", "env", "volumes", "imagePullSecrets"), "name"),
    "volumeMounts": "mountPath",
    "ports": "containerPort",
    "topologySpreadConstraints": "topologyKey",
}
_REPLACE_LIST = {"$patch": "replace"}


def _patched_list(original: list[Any], patch: list[Any], key: str | None) -> list[Any]:
    has_keys = all(isinstance(entry, dict) and key in entry for entry in (*original, *patch))
    if not (patch and has_keys):
        return [patched(None, entry) for entry in patch if entry != _REPLACE_LIST]
    merged = {str(entry[key]): entry for entry in original}
    for entry in patch:
        if entry.get("$patch") == "delete":
            merged.pop(str(entry[key]), None)
        else:
            merged[str(entry[key])] = patched(merged.get(str(entry[key])), entry)
    return list(merged.values())


def patched(original: Any, patch: Any, field: str = "") -> Any:
    if isinstance(patch, list):
        return _patched_list(original if isinstance(original, list) else [], patch, _MERGE_KEYS.get(field))
    if not isinstance(patch, dict):
        return patch
    result = dict(original) if isinstance(original, dict) and patch.get("$patch") != "replace" else {}
    for key, value in patch.items():
        if value is None or (isinstance(value, dict) and value.get("$patch") == "delete"):
            result.pop(key, None)
        elif key != "$patch":
            result[key] = patched(result.get(key), value, key)
    return result
