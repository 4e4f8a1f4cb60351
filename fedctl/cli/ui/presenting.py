"""Running a call of the API, and printing its result."""

import sys
from collections.abc import Callable
from typing import Any, TypeVar

from fedctl.base.errors import IncompleteError
from fedctl.cli.ui.output import print_json
from fedctl.cli.ui.reporting import Lines, reporting

Result = TypeVar("Result")


def present(
    call: Callable[[Lines], Result],
    show: Callable[[Result], object],
    form: str = "text",
    *,
    dry_run: bool | None = None,
    warns: bool = False,
    as_json: Callable[[Any], dict[str, Any]] = lambda result: result.as_json(),
) -> Result:
    """`show` prints the text. The JSON of a command that takes `dry_run` has that and its warnings too."""
    failure = None
    with reporting() as reporter:
        try:
            result = call(reporter)
        except IncompleteError as error:
            result, failure = error.result, error
    if form == "json":
        dry = {} if dry_run is None else {"dryRun": dry_run}
        print_json(dry | as_json(result) | ({"warnings": reporter.warnings} if dry or warns else {}))
    else:
        show(result)
    # An error about the result comes after it.
    sys.stdout.flush()
    if failure:
        raise failure
    return result
