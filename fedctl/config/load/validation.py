"""From settings to a Config, with every problem found on the way."""

from collections.abc import Callable, Iterator
from typing import Any, NamedTuple

from pydantic import BaseModel, ValidationError

from fedctl.base.errors import nearest
from fedctl.config.flags import FLAGS, flag_for
from fedctl.config.load import rules
from fedctl.config.load.settings import Settings, without
from fedctl.config.models.config import Config

Location = tuple[str | int, ...]

MOST_PROBLEMS = 100
"""Nobody reads more, and each costs a search for what was meant."""


class Verdict(NamedTuple):
    config: Config
    """With defaults in place of the values that are wrong."""
    wrong_values: list[str]
    conflicts: list[str]


def paths(model: type[BaseModel] = Config, prefix: str = "") -> Iterator[str]:
    """The dotted path of every section and setting."""
    for field in model.model_fields.values():
        yield f"{prefix}{field.alias}"
        if isinstance(field.annotation, type) and issubclass(field.annotation, BaseModel):
            yield from paths(field.annotation, f"{prefix}{field.alias}.")


def path_to_unset(name: str) -> str:
    """`--unset` takes a setting's path or its flag."""
    known = {path: path for path in paths()} | {flag.name[2:]: path for path, flag in FLAGS.items()}
    name = name.removeprefix("spec.").removeprefix("--")
    if name not in known:
        guess = nearest(name, known)
        raise ValueError(f"there is no setting {name!r}" + (f"; did you mean {guess!r}?" if guess else ""))
    return known[name]


def setting_of(location: Location) -> str:
    """The longest start of a location that is a setting or a section; an unknown key counts as one."""
    known = set(paths())
    path = str(location[0])
    for step in location[1:]:
        if not any(other.startswith(f"{path}.") for other in known):
            break
        path += f".{step}"
    return path


def explain(error: Any) -> str:
    """One of pydantic's errors in our words."""
    value, limits = error["input"], error.get("ctx", {})
    match error["type"]:
        case "value_error":
            return str(limits["error"])
        case "int_parsing" | "int_type" | "int_from_float" | "int_parsing_size":
            return f"{value!r} is not a whole number"
        case "greater_than_equal":
            return f"{value} is less than {limits['ge']}"
        case "less_than_equal":
            return f"{value} is more than {limits['le']}"
        case _:
            return str(error["msg"])


def validate(settings: Settings, describe: Callable[[ValidationError], list[str]] | None = None) -> Verdict:
    """`describe` words the wrong values of settings that did not come from flags."""
    if not isinstance(settings, dict):
        return Verdict(Config(), ["the settings are not a mapping"], [])
    unreadable: set[str] = set()
    wrong: list[str] = []
    try:
        config = Config.model_validate(settings)
    except ValidationError as failure:
        wrong = (describe or _by_flag)(failure)
        if failure.error_count() > MOST_PROBLEMS:
            return Verdict(Config(), wrong, [])
        unreadable = {setting_of(error["loc"]) for error in failure.errors()}
        try:
            config = Config.model_validate(without(settings, unreadable))
        except ValidationError:
            # An unknown key with a dot in it has no path by which it could be left out.
            return Verdict(Config(), wrong, [])
    # A rule that reads a wrong value would only see its default, and mislead.
    conflicts = [found.text for found in rules.conflicts(config) if not unreadable & set(found.reads)]
    return Verdict(config, wrong, conflicts)


def unknown_settings(settings: object) -> list[str]:
    try:
        Config.model_validate(settings)
    except ValidationError as failure:
        return [
            ".".join(map(str, error["loc"]))
            for error in failure.errors()
            if error["type"] == "extra_forbidden"
        ]
    return []


def _by_flag(failure: ValidationError) -> list[str]:
    errors = failure.errors(include_url=False)[:MOST_PROBLEMS]
    return [f"{flag_for(setting_of(error['loc']))}: {explain(error)}" for error in errors]
