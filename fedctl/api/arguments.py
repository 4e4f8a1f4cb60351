"""Checking the types of a function's arguments, where a wrong one would be taken for something else."""

import functools
from collections.abc import Callable, Collection, Iterable
from datetime import timedelta
from os import PathLike
from typing import Any, ParamSpec, TypeVar

from fedctl.base.errors import InputError

Parameters = ParamSpec("Parameters")
Result = TypeVar("Result")


def _is_texts(value: Any) -> bool:
    """A string is a sequence of strings too, each of one letter."""
    is_several = isinstance(value, Collection) and not isinstance(value, str | bytes)
    return is_several and all(isinstance(entry, str | PathLike) for entry in value)


def _is_number(value: Any) -> bool:
    return isinstance(value, int | float) and not isinstance(value, bool)


_EXPECTED: dict[str, tuple[Callable[[Any], bool], str]] = {
    "collections.abc.Sequence[str]": (_is_texts, "a list of strings"),
    "collections.abc.Collection[str]": (_is_texts, "a list of strings"),
    "collections.abc.Sequence[str] | None": (
        lambda value: value is None or _is_texts(value),
        "a list of strings",
    ),
    "<class 'datetime.timedelta'>": (lambda value: isinstance(value, timedelta), "a timedelta"),
    "datetime.timedelta | None": (lambda value: value is None or isinstance(value, timedelta), "a timedelta"),
    "float | None": (lambda value: value is None or _is_number(value), "a number of seconds"),
    "int | None": (
        lambda value: value is None or (_is_number(value) and value == int(value)),
        "a whole number",
    ),
    # The text "false" is true.
    "<class 'bool'>": (lambda value: not isinstance(value, str), "True or False"),
}


def several(given: str | Iterable[str]) -> list[str]:
    """One name or many, each once."""
    return [given] if isinstance(given, str) else list(dict.fromkeys(given))


def checked(function: Callable[Parameters, Result]) -> Callable[Parameters, Result]:
    """It goes by the annotations of the keyword arguments."""

    @functools.wraps(function)
    def call(*args: Parameters.args, **keywords: Parameters.kwargs) -> Result:
        problems = [
            f"{name}: expected {rule[1]}, not {type(value).__name__}"
            for name, value in keywords.items()
            if (rule := _EXPECTED.get(str(function.__annotations__.get(name)))) and not rule[0](value)
        ]
        if problems:
            raise InputError.of(problems)
        return function(*args, **keywords)

    return call
