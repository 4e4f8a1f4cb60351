"""What `join` and `register` share: from flags to a Member, and from the result to text."""

from collections.abc import Callable, Mapping
from typing import Any

from pydantic import ValidationError

from fedctl.api.members import Membership
from fedctl.base.errors import InputError
from fedctl.base.text import split_commas
from fedctl.cli.ui.output import print_changes
from fedctl.cli.ui.presenting import present
from fedctl.config.load import settings
from fedctl.config.load.validation import explain
from fedctl.config.models.member import Member

_SYNTAX: dict[str, Callable[[list[str]], Any]] = {
    "labels": settings.parse_labels,
    "agent.resources.limits": settings.parse_labels,
    "agent.extraArgs": settings.parse_arguments,
}


def member_from_flags(flags: Mapping[str, tuple[str, Any]], problems: list[str]) -> Member:
    """`flags` has, by a setting's path, its flag's name and value. Raises with all problems, the caller's too."""
    given: settings.Settings = {}
    for path, (flag, value) in flags.items():
        try:
            if isinstance(value, list):
                value = _SYNTAX.get(path, split_commas)(value)
        except ValueError as error:
            problems.append(f"{flag}: {error}")
        else:
            # An empty proxy takes one away; any other empty flag is a script's unset variable.
            if value not in (None, "", [], {}) or (path in ("name", "proxy") and value == ""):
                settings.put(given, path, value)
    try:
        member = Member.model_validate(given)
    except ValidationError as failure:
        for entry in failure.errors():
            location = ".".join(map(str, entry["loc"]))
            flag = next(flag for path, (flag, _) in flags.items() if f"{location}.".startswith(f"{path}."))
            problems.append(f"{flag}: {explain(entry)}")
    if problems:
        raise InputError.of(problems)
    return member


def present_membership(call: Callable[..., Membership], form: str, *, dry_run: bool) -> None:
    def show(result: Membership) -> None:
        if dry_run or result.standing != "new":
            print_changes(result.changes, dry_run=dry_run)
        if not dry_run:
            version = result.kubernetes_version or "unknown"
            print(f"The member {result.name} is Ready ({result.mode.lower()} mode, Kubernetes {version}).")

    present(lambda reporter: call(dry_run=dry_run, reporter=reporter), show, form, dry_run=dry_run)
