"""Running a call of the API, and printing its result."""

import sys
from collections.abc import Callable
from typing import TYPE_CHECKING, Any, TypeVar

from fedctl.base.errors import FedctlError
from fedctl.cli.ui.output import print_changes, print_json
from fedctl.cli.ui.reporting import Lines, reporting

if TYPE_CHECKING:
    from fedctl.api import Report

Result = TypeVar("Result")


def present(
    call: Callable[[Lines], Result],
    show: Callable[[Result], object],
    form: str = "text",
    *,
    dry_run: bool | None = None,
    warns: bool | None = None,
    as_json: Callable[[Any], dict[str, Any]] = lambda result: result.as_json(),
) -> Result:
    """`show` prints the text. The JSON of a command that takes `dry_run` has that, and by default its warnings."""
    failure = None
    with reporting() as reporter:
        try:
            result = call(reporter)
        except FedctlError as error:
            if error.result is None:
                raise
            result, failure = error.result, error
    if form == "json":
        dry = {} if dry_run is None else {"dryRun": dry_run}
        warnings = {"warnings": reporter.warnings} if (bool(dry) if warns is None else warns) else {}
        print_json(dry | as_json(result) | warnings)
    else:
        show(result)
    # An error about the result comes after it.
    sys.stdout.flush()
    if failure:
        raise failure
    return result


def present_change(
    call: Callable[..., "Report[Any]"],
    form: str,
    done: Callable[["Report[Any]"], str] | None,
    *,
    dry_run: bool,
    ask: Callable[["Report[Any]"], object] | None = None,
) -> None:
    """A dry run lists the changes. So does a real one, unless there is a line to say when it is `done`."""

    def with_questions(reporter: Lines) -> "Report[Any]":
        approval = {"approve": approving(ask, reporter)} if ask else {}
        return call(dry_run=dry_run, reporter=reporter, **approval)

    def show(result: "Report[Any]") -> None:
        if dry_run or not done:
            print_changes(result.changes or (), dry_run=dry_run)
        else:
            print(done(result))

    present(with_questions, show, form, dry_run=dry_run)


def approving(ask: Callable[[Result], object], reporter: Lines) -> Callable[[Result], bool]:
    """`ask` raises unless the user agrees."""

    def approve(planned: Result) -> bool:
        with reporter.paused():
            ask(planned)
        return True

    return approve
