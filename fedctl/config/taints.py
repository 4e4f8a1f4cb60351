"""Taints as words of a command line."""

from collections.abc import Sequence

from fedctl.base.errors import InputError
from fedctl.base.objects import Obj

_TYPES = ("cluster", "clusters")


def taint_text(taint: Obj) -> str:
    return f"{taint['key']}{'=' + taint['value'] if taint.get('value') else ''}:{taint['effect']}"


def is_taint_change(word: str) -> bool:
    return "=" in word or ":" in word or word.endswith("-")


def names_and_changes(words: Sequence[str]) -> tuple[list[str], list[str]]:
    """The members come first, as `clusters NAME...` or as `cluster/NAME...`."""
    first = next((index for index, word in enumerate(words) if is_taint_change(word)), len(words))
    if first and words[0].lower() in _TYPES:
        names = list(words[1:first])
    else:
        pairs = [word.partition("/") for word in words[:first]]
        names = [name if kind.lower() in _TYPES else "" for kind, _, name in pairs]
    if not names or not all(name and "/" not in name for name in names):
        raise InputError("name the members first, as `clusters NAME...` or as `cluster/NAME`")
    return list(dict.fromkeys(names)), list(words[first:])
