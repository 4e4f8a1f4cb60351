"""A stand-in for an API server's store: objects by their path, with versions, and selectors on labels."""

import itertools
import json
import re

from fedctl.base.objects import labels_of

_PATH = re.compile(r"(/api/v1|/apis/[^/]+/[^/]+)(?:/namespaces/([^/]+)(?=/))?/([^/]+)(?:/([^/]+))?")
_numbers = itertools.count(1)


def merged_with(obj, patch):
    if not (isinstance(obj, dict) and isinstance(patch, dict)):
        return patch
    merged = obj | {key: merged_with(obj.get(key), value) for key, value in patch.items()}
    return {key: value for key, value in merged.items() if value is not None}


def _is_selected(obj, selector):
    labels = labels_of(obj)
    for key, operator, wanted in re.findall(r"([^,=! ]+)(=|!=| in |)(\([^)]*\)|[^,]*)", selector):
        matches = labels.get(key) in wanted.strip("()").split(",") if operator else key in labels
        if matches == (operator == "!="):
            return False
    return True


def _refusal(status, reason):
    return status, {"kind": "Status", "code": status, "reason": reason, "message": reason}


def answer(objects, method, path, query, body, content_type):
    """The status and the body. `objects` is changed in place."""
    if path == "/apis/cluster.karmada.io/v1alpha1":
        return _refusal(404, "NotFound")
    if not (parts := _PATH.fullmatch(path)):
        return 200, {"gitVersion": "v1.34.1", "groups": [], "resources": []}
    group, namespace, plural, name = parts.groups()
    body = json.loads(body) if isinstance(body, bytes) else json.loads(json.dumps(body))
    if plural.endswith("reviews"):
        return 201, {"status": {"allowed": True}}
    if method == "GET" and not name:
        named = query.get("fieldSelector", "").partition("metadata.name=")[2] or "[^/]+"
        wanted = rf"{group}(/namespaces/{namespace or '[^/]+'})?/{plural}/{named}"
        found = [obj for key, obj in objects.items() if re.fullmatch(wanted, key)]
        return 200, {"items": [obj for obj in found if _is_selected(obj, query.get("labelSelector", ""))]}
    path = f"{path}/{body['metadata']['name']}" if method == "POST" else path
    live = objects.get(path)
    if live is None and method != "POST" and "apply" not in content_type:
        return _refusal(404, "NotFound")
    if method in ("GET", "DELETE"):
        return 200, objects.pop(path) if method == "DELETE" else live
    is_stale = method == "PUT" and body["metadata"]["resourceVersion"] != live["metadata"]["resourceVersion"]
    if is_stale or (live and method == "POST"):
        return _refusal(409, "Conflict")
    obj = merged_with(live, body) if "merge" in content_type else body
    own = {
        "uid": f"uid-{next(_numbers)}",
        "generation": 1,
        "managedFields": [{"manager": query.get("fieldManager")}],
    }
    obj["metadata"] |= {key: live["metadata"][key] for key in own} if live else own
    obj["metadata"]["resourceVersion"] = str(next(_numbers))
    if "dryRun" not in query:
        objects[path] = obj
    return 200, obj
