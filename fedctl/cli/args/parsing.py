"""Flag values that several commands read alike."""

from collections.abc import Callable, Mapping
from typing import Annotated, Any, TypedDict, TypeVar

from fedctl.base.errors import InputError
from fedctl.base.text import split_commas
from fedctl.cli.args.options import text

Value = TypeVar("Value")

Unset = Annotated[
    list[str] | None, text("--unset", metavar="SETTING", help="Return a stored setting to its default.")
]
BackupTo = Annotated[
    str, text("--backup", metavar="FILE", help="Where to write the backup. Default: beside the kubeconfig.")
]
SkipPhases = Annotated[
    list[str] | None, text("--skip-phases", metavar="PHASES", help="Phases of init to leave out.")
]
IgnoreChecks = Annotated[
    list[str] | None,
    text(
        "--ignore-preflight-errors",
        metavar="CHECKS",
        help="Treat the failures of these checks, or of all, as warnings.",
    ),
]
Recipients = Annotated[
    list[str] | None,
    text("--recipient", "-r", metavar="KEY", help="Encrypt the backup to this age or SSH public key."),
]
RecipientFiles = Annotated[
    list[str] | None,
    text(
        "--recipients-file", "-R", metavar="FILE", help="Encrypt the backup to the public keys in this file."
    ),
]


def parsed(flag: str, parse: Callable[[Any], Value], given: Any) -> Value:
    try:
        return parse(given)
    except ValueError as error:
        raise InputError(f"{flag}: {error}") from None


def parsed_or_noted(flag: str, parse: Callable[[Any], Any], given: Any, problems: list[str]) -> Any:
    """For a command that reports all its problems together. None if this value is one."""
    try:
        return parsed(flag, parse, given)
    except InputError as error:
        problems.append(error.cause)
    return None


class Leniency(TypedDict):
    skip_phases: frozenset[str]
    ignore_checks: frozenset[str]


def leniency(skip: list[str] | None, ignore: list[str] | None) -> Leniency:
    """As keyword arguments for the API."""
    from fedctl.config.phases import ignored_checks, skipped_phases

    return Leniency(
        skip_phases=parsed("--skip-phases", skipped_phases, split_commas(skip or [])),
        ignore_checks=parsed("--ignore-preflight-errors", ignored_checks, split_commas(ignore or [])),
    )


def refuse_unused(reason: str, typed: Mapping[str, list[str]], **others: object) -> None:
    """For a flag such as --abort, with which only the host and the longest wait can be chosen."""
    from fedctl.config.flags import NAMESPACE, flag_for

    usable = ("hostCluster.kubeconfig", "hostCluster.context", NAMESPACE, "waitComponentReadyTimeout")
    unused = [flag_for(path) for path, texts in typed.items() if path not in usable and any(texts)]
    unused += [f"--{name.replace('_', '-')}" for name, value in others.items() if value]
    if unused:
        raise InputError(
            f"{', '.join(unused)} would have no effect with {reason}", next_step="leave that out"
        )
