"""Reading the text files that people write, however their editor saved them."""

import codecs
import contextlib
import re
from collections.abc import Iterator
from pathlib import Path
from typing import Any

import yaml
from yaml.representer import SafeRepresenter

from fedctl.base.allowance import MAX_BYTES, Allowance, parse_json
from fedctl.base.errors import InputError
from fedctl.base.files import user_path

_LONGEST_NUMBER = 100
_SLIPS = {
    r"^ *\t": "indent with spaces, not tabs",
    r"^```": "remove the ``` lines of Markdown",
    r"\xa0": "this line or the one before has a no-break space, as text from a web page may",
}

_Base: Any = getattr(yaml, "CSafeLoader", yaml.SafeLoader)
_CONSTRUCTOR = yaml.constructor.SafeConstructor()


class _Loader(_Base):  # type: ignore[misc]
    """As in kubectl, a date, `=`, `<<` and `10:30` are text."""


def number_or_boolean(node: yaml.Node) -> Any:
    """Of a node that is tagged as one. What only looks like one, such as `0x_`, is text."""
    text = _CONSTRUCTOR.construct_scalar(node)  # type: ignore[arg-type]
    if ":" in text or len(text) > _LONGEST_NUMBER:
        return text
    try:
        return _Base.yaml_constructors[node.tag](_CONSTRUCTOR, node)
    except (ValueError, LookupError):
        return text


for _tag in ("timestamp", "value", "merge"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", _Base.construct_scalar)
for _tag in ("int", "float", "bool"):
    _Loader.add_constructor(f"tag:yaml.org,2002:{_tag}", lambda _, node: number_or_boolean(node))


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
    except ValueError:
        raise InputError(f"cannot read {str(path)!r}: no file can have that name") from None
    if len(data) > limit:
        raise InputError(f"{path} is larger than the limit of {limit // 2**20} MiB")
    return data


def read_text(path: str | Path) -> str:
    return decode(read_bytes(path), str(path))


def _check_size(text: str, allowance: Allowance) -> None:
    """Count as if aliases were expanded, before anything is built."""
    # By anchor: the values, characters and levels that it stands for; None until it has ended.
    anchored: dict[str, tuple[int, int, int] | None] = {}
    # For each open collection: its anchor, and the three counts from before it.
    around: list[tuple[str | None, int, int, int]] = []
    deepest = 0
    for event in yaml.parse(text, Loader=_Loader):
        if isinstance(event, yaml.ScalarEvent):
            characters = len(event.value) + len(event.tag or "")
            allowance.spend(1, characters)
            if event.anchor:
                anchored[event.anchor] = 1, characters, 0
        elif isinstance(event, yaml.CollectionStartEvent):
            around.append((event.anchor, allowance.values, allowance.characters, deepest))
            deepest = len(around)
            allowance.spend(1, len(event.tag or ""), deepest)
            if event.anchor:
                anchored[event.anchor] = None
        elif isinstance(event, yaml.CollectionEndEvent):
            anchor, values, characters, earlier = around.pop()
            if anchor:
                anchored[anchor] = (
                    allowance.values - values,
                    allowance.characters - characters,
                    deepest - len(around),
                )
            deepest = max(deepest, earlier)
        elif isinstance(event, yaml.AliasEvent):
            if (size := anchored.get(event.anchor or "", (1, 0, 0))) is None:
                raise InputError(f"{allowance.source}: the anchor &{event.anchor} contains itself")
            deepest = max(deepest, len(around) + size[2])
            allowance.spend(size[0], size[1], deepest)


def _json_as_yaml(text: str, source: str) -> str:
    """JSON may write an emoji as two escapes, and leave characters bare that YAML refuses or reads as line breaks."""
    foreign = r"\\u([dD][89abAB]\w\w)\\u([dD][c-fC-F]\w\w)|([\x7f-\x9f\u2028\u2029\ufeff\ufffe\uffff])"
    if not (text.lstrip().startswith("{") and re.search(foreign, text)):
        return text
    try:
        parse_json(text, Allowance(source))
    except ValueError:
        return text

    def respelt(found: re.Match[str]) -> str:
        if not found.lastindex:
            return found[0]
        return f"\\U{ord(found[3] or bytes.fromhex(found[1] + found[2]).decode('utf-16-be')):08x}"

    return re.sub(rf"(?:\\\\){{1,1000}}|{foreign}", respelt, text)


def _likely_cause(text: str, line: int) -> str:
    """The parser's own words do not name these, and it may stumble only on the next line."""
    near = "\n".join(text.split("\n", line + 1)[max(line - 1, 0) : line + 1])
    return next((f"; {cause}" for sign, cause in _SLIPS.items() if re.search(sign, near, re.MULTILINE)), "")


@contextlib.contextmanager
def _parsing(text: str, allowance: Allowance) -> Iterator[str]:
    """Gives the text to parse if it is within the limits, and words the parser's errors."""
    source = allowance.source
    try:
        text = _json_as_yaml(text, source)
        _check_size(text, allowance)
        yield text
    except yaml.MarkedYAMLError as error:
        if "nesting depth" in str(error.problem):
            # libyaml reads ahead, so its own, higher limit may be met first.
            allowance.spend(0, depth=allowance.most_levels + 1)
        # PyYAML's own message quotes the line, which may hold a key or a token.
        line = f", line {error.problem_mark.line + 1}" if error.problem_mark else ""
        problem = "this anchor is already defined" if error.problem == "second occurrence" else error.problem
        hint = _likely_cause(text, error.problem_mark.line) if error.problem_mark else ""
        raise InputError(f"{source}{line}: not valid YAML: {problem}{hint}") from None
    except yaml.reader.ReaderError as error:
        line = f", line {text.count(chr(10), 0, text.find(chr(max(error.character, 0)))) + 1}"
        raise InputError(f"{source}{line}: not valid YAML: it holds a control character") from None
    except (yaml.YAMLError, ValueError):
        raise InputError(f"{source}: not valid YAML") from None


def parse_own_yaml(text: str) -> list[Any]:
    """For fedctl's own files. They need no check against the limits, which takes a pass of its own."""
    return [document for document in yaml.load_all(text, Loader=_Loader) if document is not None]


def parse_yaml(text: str, source: str) -> list[Any]:
    """The documents of a YAML or JSON text, empty ones left out."""
    with _parsing(text, Allowance(source)) as checked:
        return parse_own_yaml(checked)


def compose_yaml(text: str, allowance: Allowance) -> list[yaml.Node]:
    """The documents as nodes, which know their lines."""
    with _parsing(text, allowance) as checked:
        return list(yaml.compose_all(checked, Loader=_Loader))


class _Dumper(yaml.SafeDumper):
    """Writes text so that kubectl reads the same text."""


# Go's parser takes `y`, `1234e567`, `089`, `0o7` and `0_x1` for booleans and numbers; PyYAML would leave them bare.
_NOT_TEXT_IN_GO = re.compile(r"[yYnN]|[-+.0-9][-+.0-9eE]*|[-+]?0[bBoOxX][-+0-9a-fA-F]+")
_LINE_BREAKS = re.compile("[\x85\u2028\u2029]")


def _represent_text(dumper: SafeRepresenter, text: str) -> yaml.ScalarNode:
    needs_quotes = _NOT_TEXT_IN_GO.fullmatch(text.replace("_", "")) or _LINE_BREAKS.search(text)
    return dumper.represent_scalar("tag:yaml.org,2002:str", text, style='"' if needs_quotes else None)


_Dumper.add_representer(str, _represent_text)


class _BlockDumper(_Dumper):
    """Writes each line of a text on a line of its own, for people to compare."""

    def ignore_aliases(self, _data: Any) -> bool:
        return True


def _represent_lines(dumper: yaml.SafeDumper, text: str) -> yaml.ScalarNode:
    node = _represent_text(dumper, text)
    node.style = node.style or ("|" if "\n" in text else None)
    return node


_BlockDumper.add_representer(str, _represent_lines)


_QuickBase: Any = getattr(yaml, "CSafeDumper", yaml.SafeDumper)


class _QuickDumper(_QuickBase):  # type: ignore[misc]
    """It escapes other characters than `_Dumper` does, so it is for no text that is stored or hashed."""

    def ignore_aliases(self, _data: Any) -> bool:
        return True


_QuickDumper.add_representer(str, _represent_text)


def dump_yaml(*documents: Any, as_blocks: bool = False, quickly: bool = False) -> str:
    dumper = _BlockDumper if as_blocks else _QuickDumper if quickly else _Dumper
    return yaml.dump_all(documents, Dumper=dumper, sort_keys=False, allow_unicode=True, width=2**16)
