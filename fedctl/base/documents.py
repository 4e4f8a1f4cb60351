"""Reading the text files that people write, however their editor saved them."""

import codecs
import re
from pathlib import Path
from typing import Any

import yaml

from fedctl.base.errors import InputError
from fedctl.base.files import user_path

MAX_BYTES = 16 * 2**20
MAX_DEPTH = 100
MAX_VALUES = 1_000_000

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)


class _Loader(_Base):  # type: ignore[misc]
    """As in kubectl, a date, `=` and `10:30` are text."""


def _text_unless_number(loader: Any, node: yaml.ScalarNode) -> Any:
    return node.value if ":" in node.value else _Base.yaml_constructors[node.tag](loader, node)


for _tag in ("timestamp", "value"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: node.value)
for _tag in ("int", "float"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _text_unless_number)


def decode(data: bytes, source: str) -> str:
    """UTF-8 with or without a BOM, or the UTF-16 that PowerShell's `>` writes; any line ending."""
    utf16 = data.startswith((codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE))
    try:
        text = data.decode("utf-16" if utf16 else "utf-8-sig")
    except UnicodeDecodeError as error:
        line = data.count(b"\n", 0, error.start) + 1
        raise InputError(f"{source}, line {line}: this is not UTF-8 text; save the file as UTF-8") from None
    return text.replace("\r\n", "\n").replace("\r", "\n")


def read_bytes(path: str | Path, limit: int = MAX_BYTES) -> bytes:
    try:
        with user_path(path).open("rb") as file:
            data = file.read(limit + 1)
    except OSError as error:
        raise InputError(f"cannot read {path}: {error.strerror}") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB")
    return data


def read_text(path: str | Path) -> str:
    return decode(read_bytes(path), str(path))


def _check_size(text: str, source: str) -> None:
    """Count values as they would be with aliases expanded, before anything is built."""
    total = 0
    anchored: dict[str, int] = {}
    open_collections: list[tuple[str | None, int]] = []
    for event in yaml.parse(text, Loader=_Loader):
        if isinstance(event, yaml.AliasEvent):
            if any(anchor == event.anchor for anchor, _ in open_collections):
                raise InputError(f"{source}: the anchor &{event.anchor} contains itself")
            total += anchored.get(event.anchor or "", 1)
        elif isinstance(event, yaml.ScalarEvent):
            total += 1
        elif isinstance(event, yaml.CollectionStartEvent):
            open_collections.append((event.anchor, total))
            total += 1
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, before = open_collections.pop()
            if anchor:
                anchored[anchor] = total - before
        if len(open_collections) > MAX_DEPTH:
            raise InputError(f"{source} is nested deeper than the limit of {MAX_DEPTH} levels")
        if total > MAX_VALUES:
            raise InputError(f"{source} expands to more than the limit of {MAX_VALUES:,} values")


def parse_yaml(text: str, source: str) -> list[Any]:
    """The documents of a YAML or JSON text, empty ones left out."""
    try:
        _check_size(text, source)
        return [document for document in yaml.load_all(text, Loader=_Loader) if document is not None]
    except yaml.MarkedYAMLError as error:
        # PyYAML's own message quotes the line, which may hold a key or a token.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {error.problem}") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(f"{source}: not valid YAML") from None


class _Dumper(yaml.SafeDumper):
    """Writes text so that kubectl reads the same text."""


# Go's parser takes `y`, `n`, `1234e567`, `089` and `0o7` for booleans and numbers; PyYAML would leave them bare.
_NOT_TEXT_IN_GO = re.compile(r"[yYnN]|[-+.0-9][-+._0-9eE]*|[-+]?0[bBoOxX][-+_0-9a-fA-F]+")
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


def _represent_text(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    needs_quotes = _NOT_TEXT_IN_GO.fullmatch(text) or _LINE_BREAKS.search(text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if needs_quotes else None)


_Dumper.add_representer(str, _represent_text)


def dump_yaml(*documents: Any) -> str:
    return yaml.dump_all(documents, Dumper=_Dumper, sort_keys=False, allow_unicode=True, width=2**16)
