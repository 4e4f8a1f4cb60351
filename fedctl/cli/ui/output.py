"""Results on stdout, and questions."""

import contextlib
import json
import os
import sys
from collections.abc import Iterable, Iterator
from typing import Any, Literal

from fedctl.base.changes import Change, Replacement, real_changes
from fedctl.base.errors import RefusedError

_WOULD = {"created": "create", "updated": "update", "repaired": "repair", "deleted": "delete"}
_MOST_FIELDS = 4
_READER_LEFT = 141
"""What a shell reports for a program that SIGPIPE ended."""


def print_json(value: Any) -> None:
    print(json.dumps(value, indent=2))


def change_line(change: Change, *, dry_run: bool) -> str:
    verb = f"would {_WOULD[change.action]}" if dry_run else change.action
    if isinstance(change, Replacement):
        verb = "would replace" if dry_run else "replaced"
    fields = ", ".join(change.fields[:_MOST_FIELDS]) + (", ..." if len(change.fields) > _MOST_FIELDS else "")
    if change.action == "repaired":
        fields = f"{'overwriting' if dry_run else 'overwrote'} an edit of {fields}"
    return f"{change.cluster}: {verb} {change.ref}" + (f" ({fields})" if fields else "")


def print_changes(changes: Iterable[Change], *, dry_run: bool) -> None:
    print(
        "\n".join(change_line(change, dry_run=dry_run) for change in real_changes(changes))
        or "Nothing to change."
    )


def changes_json(changes: Iterable[Change], warnings: list[str], *, dry_run: bool) -> dict[str, Any]:
    return {
        "dryRun": dry_run,
        "changes": [change.as_json() for change in real_changes(changes)],
        "warnings": warnings,
    }


def is_attended() -> bool:
    return bool(sys.stdin and sys.stdin.isatty())


def confirm(question: str, *, yes: bool = False, unattended: Literal["read", "proceed"] = "read") -> None:
    """Returns only on a yes. Without a terminal, the command either reads the answer from a pipe or proceeds."""
    if yes or (unattended == "proceed" and not is_attended()):
        return
    sys.stdout.flush()
    print(f"{question} [y/N] ", end="", file=sys.stderr, flush=True)
    answer = sys.stdin.readline() if sys.stdin else ""
    if not is_attended():
        print(file=sys.stderr)
    if answer.strip().lower() not in ("y", "yes"):
        raise RefusedError("not confirmed", next_step="answer y, or pass --yes")


@contextlib.contextmanager
def ending_if_unread() -> Iterator[None]:
    """For a command that only reads, and prints from threads that wait on the network, once `head` has had enough."""
    try:
        yield
    except BrokenPipeError:
        os._exit(_READER_LEFT)
