"""One YAML document that a user wrote, and the line of everything in it."""

import json
import math
import re
import sys
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from fedctl.base import invocation
from fedctl.base.allowance import MAX_BYTES, Allowance
from fedctl.base.documents import compose_yaml, decode, number_or_boolean, read_bytes
from fedctl.base.errors import InputError, nearest
from fedctl.base.files import user_path
from fedctl.config.load.validation import MOST_PROBLEMS, Location, explain

# Thousands of members may share a long text through an alias.
MAX_EXPANDED_BYTES = 256 * 2**20

_TAG = "tag:yaml.org,2002:"
_KINDS = {
    yaml.MappingNode: ("map",),
    yaml.SequenceNode: ("seq",),
    yaml.ScalarNode: ("str", "int", "float", "bool", "null", "timestamp", "value", "merge"),
}
# No setting lies deeper, and to remember a place costs memory for each step to it.
_DEEPEST_SETTING = 16
_LONGEST_TEXT = 400
# What stands under these keys goes to the API server unchecked, so it is read as kubectl reads it.
_KUBERNETES_FRAGMENTS = frozenset(
    {"patch", "securityContext", "podSecurityContext", "valueFrom"}
    | {"secret", "configMap", "persistentVolumeClaim", "projected", "downwardAPI", "csi", "nfs", "ephemeral"}
)
_FREE_TEXT = frozenset({"metadata", "annotations", "serviceAnnotations"})
_MAY_BE_SECRET = ("proxy", "env", "password", "token")
_IN_KARMADAS_GUIDES = {"imageRepository": "repository", "imageTag": "tag"}
_EXPECTED = {
    "missing": "this is required",
    "model_type": "expected a mapping of `key: value` lines",
    "dict_type": "expected a mapping of `key: value` lines",
    "tuple_type": "expected a list",
    "list_type": "expected a list",
    "bool_type": "expected true or false",
    "bool_parsing": "expected true or false",
    "string_type": "expected text; put a number, true or false in quotes",
}


@dataclass(frozen=True)
class Blank:
    """In place of the value that a key lacks."""

    cut_from: str = field(default="", repr=False)
    """If a comma split the key off a value, that entry as it should be written."""


@dataclass(frozen=True)
class Document:
    data: dict[str, Any] = field(repr=False)
    source: str
    folder: Path
    """What a relative path in the document starts from."""
    lines: dict[Location, int] = field(repr=False)
    blanks: dict[Location, Blank] = field(default_factory=dict, repr=False)
    """The keys with no value. Outside a patch, `data` lacks them."""

    def line(self, location: Location) -> int:
        """For what the document does not hold, the line of the nearest thing around it."""
        while location not in self.lines:
            location = location[:-1]
        return self.lines[location]

    def where(self, location: Location) -> str:
        """`FILE, line N: path`"""
        place = f"{self.source}, line {self.line(location)}"
        return f"{place}: {_dotted(location)}" if location else place

    def problems(self, error: ValidationError, model: type[BaseModel], prefix: Location = ()) -> list[str]:
        """What `model` found wrong with the part of the document at `prefix`, from the top down."""
        return self.listed(
            [((*prefix, *entry["loc"]), entry) for entry in error.errors(include_url=False)],
            lambda entry: _describe(entry, model),
        )

    def listed(self, found: list[tuple[Location, Any]], describe: Callable[[Any], str] = str) -> list[str]:
        found = sorted(found, key=lambda problem: self.line(problem[0]))
        lines = [f"{self.where(at)}: {shortened(describe(what))}" for at, what in found[:MOST_PROBLEMS]]
        return list(dict.fromkeys(lines)) + _unlisted(len(found))


def _unlisted(count: int) -> list[str]:
    return [f"and {count - MOST_PROBLEMS:,} more"] if count > MOST_PROBLEMS else []


def shortened(text: str) -> str:
    """A message may quote a value of any length."""
    half = _LONGEST_TEXT // 2
    return text if len(text) <= _LONGEST_TEXT else f"{text[:half]}...{text[-half:]}"


def _composed(path: str, most_characters: int) -> tuple[str, list[yaml.Node]]:
    """`-` is standard input."""
    source, content = ("standard input", _read_standard_input()) if path == "-" else (path, read_bytes(path))
    return source, compose_yaml(decode(content, source), Allowance(source, most_characters=most_characters))


def read_manifests(path: str) -> list[Document]:
    """Each document that is not empty, with the values that kubectl would read."""
    source, roots = _composed(path, MAX_BYTES)
    documents = []
    for root in (node for node in roots if not _is_null(node)):
        reader = _Reader(source, as_kubectl=True)
        documents.append(Document(reader.read(root, (), _line_of(root)), source, Path(), reader.lines, {}))
        reader.refuse_repeats()
    return documents


def read_document(path: str, most_characters: int = MAX_EXPANDED_BYTES) -> Document:
    source, roots = _composed(path, most_characters)
    directory = Path.cwd() if path == "-" else user_path(path).absolute().parent
    root, reader = _only_mapping(roots, source), _Reader(source)
    document = Document(reader.read(root, (), _line_of(root)), source, directory, reader.lines, reader.blanks)
    reader.refuse_repeats()
    return document


def _read_standard_input() -> bytes:
    with invocation.current().without_spinners():
        content = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
    if len(content) > MAX_BYTES:
        raise InputError(f"standard input is larger than the limit of {MAX_BYTES // 2**20} MiB")
    return content


def _only_mapping(documents: list[yaml.Node], source: str) -> yaml.Node:
    roots = [node for node in documents if not _is_null(node)]
    if not roots:
        raise InputError(f"{source} is empty")
    if len(roots) > 1:
        raise InputError(
            f"{source}, line {_line_of(roots[1])}: a second document starts here; only one is read"
        )
    if not isinstance(roots[0], yaml.MappingNode):
        raise InputError(f"{source}, line {_line_of(roots[0])}: {_EXPECTED['dict_type']}")
    return roots[0]


class _Reader:
    def __init__(self, source: str, *, as_kubectl: bool = False) -> None:
        self._source, self._as_kubectl = source, as_kubectl
        self.lines: dict[Location, int] = {}
        self.blanks: dict[Location, Blank] = {}
        self._cut: dict[yaml.Node, Blank] = {}
        self.repeats: dict[yaml.Node, tuple[int, str]] = {}

    def refuse_repeats(self) -> None:
        if self.repeats:
            raise InputError.of([text for _, text in sorted(self.repeats.values())])

    def _problem(self, node: yaml.Node, at: Location, text: str) -> str:
        return ": ".join(filter(None, [f"{self._source}, line {_line_of(node)}", _dotted(at), text]))

    def _check(self, node: yaml.Node, at: Location) -> None:
        if node.tag.removeprefix(_TAG) not in _KINDS[type(node)]:
            raise InputError(self._problem(node, at, "a YAML tag cannot be used; put a leading ! in quotes"))
        if isinstance(node, yaml.ScalarNode) and "\0" in node.value and _FREE_TEXT.isdisjoint(at):
            # The API server would take it, and then no container could start.
            raise InputError(self._problem(node, at, "a text cannot hold a NUL character"))

    def read(self, node: yaml.Node, at: Location, line: int) -> Any:
        self._check(node, at)
        if len(at) <= _DEEPEST_SETTING:
            self.lines[at] = line
        if isinstance(node, yaml.MappingNode):
            entries = self._entries(node, at)
            for name, (key, value) in entries.items():
                if _is_null(value) and len(at) < _DEEPEST_SETTING:
                    self.lines[*at, name] = _line_of(key)
                    self.blanks[*at, name] = self._cut.get(key, Blank())
            return {
                name: self.read(value, (*at, name), _line_of(key))
                for name, (key, value) in entries.items()
                # In a patch, null is how a field is removed.
                if not _is_null(value) or "patch" in at or self._as_kubectl
            }
        if isinstance(node, yaml.SequenceNode):
            items = [item for item in node.value if self._as_kubectl or not _is_null(item)]
            return [self.read(item, (*at, index), _line_of(item)) for index, item in enumerate(items)]
        if self._as_kubectl:
            return _go_scalar(node)
        is_weight = at[-3::2] == ("preferredDuringSchedulingIgnoredDuringExecution", "weight")
        return _scalar(node, as_kubectl=is_weight or not _KUBERNETES_FRAGMENTS.isdisjoint(at[:-1]))

    def _entries(self, node: yaml.Node, at: Location) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own keys beat those that `<<` brings in, and of those the earlier wins."""
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if not isinstance(key, yaml.ScalarNode):
                raise InputError(
                    self._problem(key, at, "a key must be text; is a {{ template }} not filled in?")
                )
            self._check(key, at)
            if key.tag == f"{_TAG}merge":
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    if not isinstance(other, yaml.MappingNode):
                        raise InputError(self._problem(key, at, "`<<` takes a mapping, or a list of them"))
                    for name, entry in self._entries(other, at).items():
                        merged.setdefault(name, entry)
            elif key.value not in own:
                own[key.value] = key, value
            elif len(self.repeats) < MOST_PROBLEMS:
                text = f"this key is already given on line {_line_of(own[key.value][0])}"
                self.repeats.setdefault(key, (_line_of(key), self._problem(key, (*at, key.value), text)))
        if node.flow_style:  # type: ignore[attr-defined]
            self._cut.update(_cut_at_commas(node.value))
        return merged | own


def _cut_at_commas(entries: list[tuple[yaml.Node, yaml.Node]]) -> Iterator[tuple[yaml.Node, Blank]]:
    """YAML reads `{value: a,b}` as the value `a` and a key `b`. Gives each such key."""
    runs: list[tuple[str, list[yaml.Node]]] = []
    for key, value in entries:
        last = runs[-1][1][-1] if runs else None
        is_adjacent = isinstance(last, yaml.ScalarNode) and last.end_mark.index + 1 == key.start_mark.index
        if is_adjacent and _is_null(value) and not value.value:
            runs[-1][1].append(key)
        else:
            runs.append((key.value, [value]))
    for name, pieces in runs:
        if pieces[1:] and not _is_null(pieces[0]):
            whole = json.dumps(",".join(piece.value for piece in pieces), ensure_ascii=False)
            blank = Blank(f"{name}: {whole}")
            yield from ((key, blank) for key in pieces[1:])


def _scalar(node: yaml.Node, as_kubectl: bool) -> Any:
    """`1.10`, `010` and `no` stay as they were typed; a field that wants a number or a boolean converts them."""
    kind, text = node.tag.removeprefix(_TAG), node.value
    if kind == "null":
        return None
    if kind not in ("int", "float", "bool"):
        return text
    value = number_or_boolean(node)
    if isinstance(value, float):
        # JSON has no `.inf` or `.nan`.
        return value if as_kubectl and math.isfinite(value) else text
    return value if as_kubectl or str(value).lower() == text else text


def _go_scalar(node: yaml.Node) -> Any:
    """Go's parser also takes `y` and `n` for booleans, and `1e3` and `0o17` for numbers."""
    if not node.style and node.tag == f"{_TAG}str":  # type: ignore[attr-defined]
        if node.value in ("y", "Y", "n", "N"):
            return node.value in ("y", "Y")
        if re.fullmatch(r"0o[0-7]{1,20}", node.value):
            return int(node.value, 8)
        if re.fullmatch(r"[-+]?[0-9]{1,30}(\.[0-9]{0,30})?([eE][-+]?[0-9]{1,2})?", node.value):
            return number if (number := float(node.value)) % 1 else int(number)
    value = _scalar(node, as_kubectl=True)
    # kubectl sends 2.0 as 2.
    return int(value) if isinstance(value, float) and value.is_integer() else value


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == f"{_TAG}null")


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _dotted(location: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location if step != "[key]")
    text = shortened("".join(steps).removeprefix("."))
    return text if text.isprintable() else repr(text)


def may_be_secret(location: Location) -> bool:
    return any(word in str(step).lower() for step in location for word in _MAY_BE_SECRET)


def unknown_key(key: str, keys: list[str]) -> str:
    if (meant := _IN_KARMADAS_GUIDES.get(key)) in keys:
        return f"unknown key, which karmadactl ignores; remove it, or rename it to {meant!r} to take effect"
    guess = nearest(shortened(key), keys)
    return f"unknown key; did you mean {guess!r}?" if guess else f"unknown key; use {', '.join(keys)}"


def _describe(error: Any, model: type[BaseModel]) -> str:
    location, value = error["loc"], error["input"]
    if error["type"] == "extra_forbidden":
        return unknown_key(str(location[-1]), _keys_at(model, location[:-1]))
    if error["type"] == "string_type" and isinstance(value, dict | list):
        return f"expected text, not a {'mapping' if isinstance(value, dict) else 'list'}"
    text = _EXPECTED.get(error["type"]) or explain(error)
    if may_be_secret(location):
        return text.replace(repr(value), "the value") if isinstance(value, str) else text
    return text


def _keys_at(model: type[BaseModel], location: Location) -> list[str]:
    for step in location:
        # An index or a free key leads to the same model as the list or mapping that holds it.
        inner = next(
            (f.annotation for name, f in model.model_fields.items() if (f.alias or name) == step), None
        )
        model = next(_models_in(inner), model)
    return [entry.alias or name for name, entry in model.model_fields.items()]


def _models_in(annotation: Any) -> Iterator[type[BaseModel]]:
    if arguments := get_args(annotation):
        for argument in arguments:
            yield from _models_in(argument)
    elif isinstance(annotation, type) and issubclass(annotation, BaseModel):
        yield annotation
