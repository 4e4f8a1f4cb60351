"""The URL path of an object or a collection, without asking the server."""

from urllib.parse import quote

from fedctl.base.errors import InputError
from fedctl.base.objects import Ref


def plural_of(kind: str) -> str:
    word = kind.lower()
    if word == "endpoints":
        return word
    if word.endswith(("s", "x", "z", "ch", "sh")):
        return f"{word}es"
    if word.endswith("y") and not word.endswith(("ay", "ey", "oy", "uy")):
        return f"{word[:-1]}ies"
    return f"{word}s"


def version_path(api_version: str) -> str:
    return f"/apis/{api_version}" if "/" in api_version else f"/api/{api_version}"


def collection_path(api_version: str, plural: str, namespace: str = "") -> str:
    root = version_path(api_version)
    return f"{root}/namespaces/{segment(namespace)}/{plural}" if namespace else f"{root}/{plural}"


def path_of(ref: Ref, plural: str = "") -> str:
    collection = collection_path(ref.api_version, plural or plural_of(ref.kind), ref.namespace)
    return f"{collection}/{segment(ref.name)}" if ref.name else collection


def selectors(ref: Ref, labels: str, fields: str) -> dict[str, str]:
    """The query that narrows a list or a watch, to one object if `ref` has a name."""
    if ref.name:
        name = ref.name.replace("\\", "\\\\").replace(",", "\\,").replace("=", "\\=")
        fields = ",".join(filter(None, (f"metadata.name={name}", fields)))
    return {key: value for key, value in (("labelSelector", labels), ("fieldSelector", fields)) if value}


def segment(name: str) -> str:
    # Quoting does not help with these: servers decode the path before they route it.
    if name in (".", "..") or "/" in name:
        raise InputError(f"{name!r} cannot be the name of a Kubernetes object")
    return quote(name, safe=":")
