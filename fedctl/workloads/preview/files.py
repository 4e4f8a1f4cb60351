"""The objects in the files and directories that `kubectl apply -f` takes."""

from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from fedctl.base.errors import InputError
from fedctl.base.files import user_path
from fedctl.base.objects import Obj, dig
from fedctl.config.load.file import Document, read_manifests, shortened
from fedctl.config.load.validation import MOST_PROBLEMS, Location

_SUFFIXES = (".yaml", ".yml", ".json")


class Manifest(NamedTuple):
    obj: Obj
    document: Document
    at: Location = ()
    """Where it stands in a List."""

    def problem(self, at: Location, text: str) -> str:
        return f"{self.document.where((*self.at, *at))}: {shortened(text)}"


def _paths(given: str, *, is_recursive: bool) -> list[str]:
    if given.startswith(("http://", "https://")):
        raise InputError("fedctl downloads no manifests", next_step="pipe them in, and pass -f -")
    if given == "-" or not (directory := user_path(given)).is_dir():
        return [given]
    found = directory.rglob("*") if is_recursive else directory.iterdir()
    return sorted(str(path) for path in found if path.suffix in _SUFFIXES and path.is_file())


def _objects(value: Any, document: Document, at: Location, problems: list[str]) -> Iterator[Manifest]:
    if not isinstance(value, dict):
        problems.append(
            f"{document.where(at)}: expected a Kubernetes object, with apiVersion, kind and metadata"
        )
    elif str(value.get("kind")).endswith("List") and isinstance(value.get("items"), list):
        for index, item in enumerate(value["items"]):
            yield from _objects(item, document, (*at, "items", index), problems)
    elif str(value.get("apiVersion")).startswith("kustomize.config.k8s.io/"):
        problems.append(
            f"{document.where(at)}: this is for Kustomize; pipe in the output of `kubectl kustomize`"
        )
    elif lacking := [
        path
        for path in (("apiVersion",), ("kind",), ("metadata", "name"))
        if not (isinstance(found := dig(value, *path), str) and found)
    ]:
        problems += [f"{document.where((*at, *path))}: this is required, as text" for path in lacking]
    else:
        yield Manifest(value, document, at)


def manifests_in(files: Sequence[str], *, is_recursive: bool) -> list[Manifest]:
    problems: list[str] = []
    paths = dict.fromkeys(path for given in files for path in _paths(given, is_recursive=is_recursive))
    found = [
        manifest
        for path in paths
        for document in read_manifests(path)
        for manifest in _objects(document.data, document, (), problems)
    ]
    if problems:
        raise InputError.of(problems[:MOST_PROBLEMS])
    if not found:
        hint = "; -R also reads subdirectories" * (not is_recursive and not paths)
        raise InputError(f"there is no object in {', '.join(files)}{hint}")
    return found
