"""The commonly used part of kubectl's JSONPath, whose dialect no Python library reads."""

import json
import re
from collections.abc import Callable, Iterator
from typing import Any

from fedctl.base.errors import InputError

Finder = Callable[[Any], list[Any]]

_STEP = re.compile(
    r"""\.(?P<key>(?:\\.|[\w/$-])+)
      | \['(?P<quoted>[^']*)'\]
      | \[(?P<index>-?[0-9]{1,9}|)\]
      | \[(?P<start>-?[0-9]{1,9}|):(?P<end>-?[0-9]{1,9}|)\]
      | (?P<every>\[\*\]|\.\*)
      | \[\?\(@(?P<tested>[^=!]+?)\s*(?P<operator>[=!])=\s*(?P<quote>["']?)(?P<value>.*?)(?P=quote)\)\]""",
    re.VERBOSE,
)
_PIECE = re.compile(r'\{("(?:\\.|[^"\\])*"|[^{}]*)\}')


def _unsupported(text: str) -> InputError:
    return InputError(
        f'{text!r} is not a path of .keys, [0], [1:3], [*] and [?(@.key=="value")]',
        next_step="use -o json with jq",
    )


def as_text(value: Any) -> str:
    return value if isinstance(value, str) else json.dumps(value, separators=(",", ":"), sort_keys=True)


def _inside(value: Any) -> list[Any]:
    return list(value.values()) if isinstance(value, dict) else value if isinstance(value, list) else []


def _step(found: re.Match[str]) -> Finder:
    if found["every"]:
        return _inside
    if found["start"] is not None:
        part = slice(*(int(bound) if bound else None for bound in (found["start"], found["end"])))
        return lambda value: value[part] if isinstance(value, list) else []
    if found["index"] is not None:
        # To kubectl, empty brackets mean the first.
        at = int(found["index"] or 0)
        return lambda value: [value[at]] if isinstance(value, list) and -len(value) <= at < len(value) else []
    if found["operator"]:
        tested, wants_equal = finder(found["tested"]), found["operator"] == "="
        return lambda value: [
            item
            for item in _inside(value)
            if any((as_text(v) == found["value"]) == wants_equal for v in tested(item))
        ]
    key = (found["key"] or found["quoted"]).replace("\\", "")
    return lambda value: [value[key]] if isinstance(value, dict) and key in value else []


def finder(text: str) -> Finder:
    path = text.strip().removeprefix("{").removesuffix("}").removeprefix("@")
    path = "" if path == "." else path if path[:1] in ("", ".", "[") else f".{path}"
    if _STEP.sub("", path):
        raise _unsupported(text)
    steps = list(map(_step, _STEP.finditer(path)))

    def find(obj: Any) -> list[Any]:
        values = [obj]
        for step in steps:
            values = [inner for value in values for inner in step(value)]
        return values

    return find


def _printer(pieces: Iterator[tuple[int, str]]) -> Callable[[Any], str]:
    """Up to the {end} of this level. Text and the expressions in braces take turns."""
    parts: list[Callable[[Any], str]] = []
    for at, piece in pieces:
        if at % 2 and piece.strip() == "end":
            break
        parts.append(_expression(piece.strip(), pieces) if at % 2 else _constant(piece))
    return lambda obj: "".join(part(obj) for part in parts)


def _constant(text: str) -> Callable[[Any], str]:
    return lambda _: text


def _expression(text: str, rest: Iterator[tuple[int, str]]) -> Callable[[Any], str]:
    if text.startswith('"'):
        try:
            return _constant(json.loads(text, strict=False))
        except ValueError:
            raise _unsupported(text) from None
    find = finder(text.removeprefix("range "))
    if text.startswith("range "):
        body = _printer(rest)
        return lambda obj: "".join(map(body, find(obj)))
    return lambda obj: " ".join(map(as_text, find(obj)))


def template(text: str) -> Callable[[Any], str]:
    pieces = _PIECE.split(text)
    if any("{" in piece for piece in pieces[::2]):
        raise InputError(f"{text!r} has a {{ that is not closed")
    return _printer(enumerate(pieces))
