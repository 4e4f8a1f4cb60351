"""Lists of names, and other people's text, in flags and messages."""

from collections.abc import Iterable


def some_of(names: Iterable[str], most: int = 5) -> str:
    listed = list(names)
    more = len(listed) - most
    return ", ".join(listed[:most]) + (f" and {more:,} more" if more > 0 else "")


def counted(number: int, noun: str) -> str:
    return f"{number:,} {noun}{'' if number == 1 else 's'}"


def one_line(text: str) -> str:
    """With nothing that a terminal would act on."""
    return "".join(character if character.isprintable() else " " for character in text)


def split_commas(texts: Iterable[str]) -> list[str]:
    return [piece.strip() for text in texts for piece in text.split(",") if piece.strip()]
