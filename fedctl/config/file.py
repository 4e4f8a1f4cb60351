"""One YAML document that a user wrote, and the line of everything in it."""

import sys
from collections.abc import Iterator
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, get_args

import yaml
from pydantic import BaseModel, ValidationError

from fedctl.base.documents import MAX_BYTES, decode, parse_yaml, read_bytes
from fedctl.base.errors import InputError, nearest
from fedctl.base.files import user_path
from fedctl.config.validation import Location, explain

_Composer: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_TAG = "tag:yaml.org,2002:"
# What stands under these keys goes to the API server unchecked, so it is read as kubectl reads it.
_KUBERNETES_FRAGMENTS = frozenset(
    {"patch", "affinity", "securityContext", "podSecurityContext", "valueFrom"}
    | {"secret", "configMap", "persistentVolumeClaim", "projected", "downwardAPI", "csi", "nfs", "ephemeral"}
)
_MAY_BE_SECRET = ("proxy", "env", "password", "token")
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
class Document:
    data: dict[str, Any] = field(repr=False)
    source: str
    folder: Path
    """What a relative path in the document starts from."""
    lines: dict[Location, int] = field(repr=False)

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
        found = [((*prefix, *entry["loc"]), _describe(entry, model)) for entry in error.errors()]
        found.sort(key=lambda problem: self.line(problem[0]))
        return list(dict.fromkeys(f"{self.where(location)}: {text}" for location, text in found))


def read_document(path: str) -> Document:
    """`-` is standard input."""
    if path == "-":
        source, folder, content = "standard input", Path.cwd(), _read_standard_input()
    else:
        source, folder, content = path, user_path(path).absolute().parent, read_bytes(path)
    root = _only_mapping(decode(content, source), source)
    reader = _Reader()
    document = Document(reader.read(root, (), _line_of(root)), source, folder, reader.lines)
    if reader.repeats:
        raise InputError.of(
            [
                f"{source}, line {line}: {_dotted(location)}: this key is already given on line {first}"
                for line, first, location in sorted(reader.repeats.values(), key=lambda repeat: repeat[0])
            ]
        )
    return document


def _read_standard_input() -> bytes:
    content = sys.stdin.buffer.read(MAX_BYTES + 1) if sys.stdin else b""
    if len(content) > MAX_BYTES:
        raise InputError(f"standard input is larger than the limit of {MAX_BYTES // 2**20} MiB")
    return content


def _only_mapping(text: str, source: str) -> yaml.Node:
    # This enforces the limits and words the syntax errors, so that what follows is safe to walk.
    parse_yaml(text, source)
    roots: list[yaml.Node] = [node for node in yaml.compose_all(text, Loader=_Composer) if not _is_null(node)]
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
    def __init__(self) -> None:
        self.lines: dict[Location, int] = {}
        self.repeats: dict[yaml.Node, tuple[int, int, Location]] = {}

    def read(self, node: yaml.Node, at: Location, line: int) -> Any:
        self.lines[at] = line
        if isinstance(node, yaml.MappingNode):
            return {
                name: self.read(value, (*at, name), _line_of(key))
                for name, (key, value) in self._entries(node, at).items()
                # In a patch, null is how a field is removed.
                if not _is_null(value) or "patch" in at
            }
        if isinstance(node, yaml.SequenceNode):
            items = [item for item in node.value if not _is_null(item)]
            return [self.read(item, (*at, index), _line_of(item)) for index, item in enumerate(items)]
        return _scalar(node, as_kubectl=not _KUBERNETES_FRAGMENTS.isdisjoint(at[:-1]))

    def _entries(self, node: yaml.Node, at: Location) -> dict[str, tuple[yaml.Node, yaml.Node]]:
        """A mapping's own keys beat those that `<<` brings in, and of those the earlier wins."""
        own: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        merged: dict[str, tuple[yaml.Node, yaml.Node]] = {}
        for key, value in node.value:
            if key.tag == f"{_TAG}merge":
                for other in value.value if isinstance(value, yaml.SequenceNode) else [value]:
                    merged = self._entries(other, at) | merged
            elif key.value in own:
                self.repeats.setdefault(key, (_line_of(key), _line_of(own[key.value][0]), (*at, key.value)))
            else:
                own[key.value] = key, value
        return merged | own


def _scalar(node: yaml.Node, as_kubectl: bool) -> Any:
    """`1.10`, `010` and `no` stay as they were typed; a field that wants a number or a switch converts them."""
    kind, text = node.tag.removeprefix(_TAG), node.value
    if kind == "null":
        return None
    if kind not in ("int", "float", "bool") or ":" in text:
        return text
    constructor = yaml.constructor.SafeConstructor()
    value = constructor.construct_object(node)  # type: ignore[no-untyped-call,unused-ignore]
    return value if as_kubectl or (kind != "float" and str(value).lower() == text) else text


def _is_null(node: yaml.Node) -> bool:
    return bool(node.tag == f"{_TAG}null")


def _line_of(node: yaml.Node) -> int:
    return int(node.start_mark.line) + 1


def _dotted(location: Location) -> str:
    steps = (f"[{step}]" if isinstance(step, int) else f".{step}" for step in location if step != "[key]")
    return "".join(steps).removeprefix(".")


def _describe(error: Any, model: type[BaseModel]) -> str:
    location, value = error["loc"], error["input"]
    if error["type"] == "extra_forbidden":
        keys = _keys_at(model, location[:-1])
        guess = nearest(str(location[-1]), keys)
        return f"unknown key; did you mean {guess!r}?" if guess else f"unknown key; use {', '.join(keys)}"
    if error["type"] == "string_type" and isinstance(value, dict | list):
        return f"expected text, not a {'mapping' if isinstance(value, dict) else 'list'}"
    text = _EXPECTED.get(error["type"]) or explain(error)
    if any(word in str(step).lower() for step in location for word in _MAY_BE_SECRET):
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
