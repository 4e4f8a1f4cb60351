"""The result of the functions that have no class of their own for it."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, field
from typing import Generic, TypeVar

from fedctl.base.changes import Change, real_changes
from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj

Detail = TypeVar("Detail")


@dataclass(frozen=True)
class Report(Generic[Detail]):
    facts: Obj
    """By the keys of the command's JSON output."""
    detail: Detail = field(repr=False)
    """For the command's text."""
    changes: list[Change] | None = None

    def as_json(self) -> Obj:
        listed = {} if self.changes is None else {"changes": [change.as_json() for change in self.changes]}
        return listed | self.facts


def report(changes: Iterable[Change], **facts: object) -> Report[None]:
    return Report(facts, None, real_changes(changes))


def always(_planned: object) -> bool:
    return True


def require(approve: Callable[[Report[Detail]], bool], planned: Report[Detail], *, dry_run: bool) -> None:
    """A dry run asks too, and goes on whatever the answer."""
    if not (approve(planned) or dry_run):
        raise RefusedError("not confirmed")
