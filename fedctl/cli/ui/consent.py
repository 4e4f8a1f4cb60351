"""Showing a forecast, and asking whether to go ahead."""

from typing import TYPE_CHECKING, Literal, NamedTuple

from fedctl.base.errors import RefusedError
from fedctl.base.text import counted
from fedctl.cli.ui.output import confirm, is_attended
from fedctl.cli.ui.reporting import Lines

if TYPE_CHECKING:
    from fedctl.api.parts import Forecast


class Asking(NamedTuple):
    question: str
    """An empty one is not asked, unless there is a loss."""
    yes: bool
    deletes_data: bool
    dry_run: bool
    as_json: bool
    if_harmless: Literal["proceed", "ask", "insist"] = "proceed"
    """Without a terminal, `ask` proceeds, and `insist` reads the answer from a pipe."""
    keeps_stdout: bool = False
    """Scripts read the command's own lines there."""


def _show(forecast: "Forecast", asking: Asking, reporter: Lines) -> None:
    lines = forecast.lines()
    if asking.dry_run and forecast.losses:
        flags = ["a yes"] * (not asking.yes) + ["--delete-volume-data"] * (
            forecast.loses_data and not asking.deletes_data
        )
        lines += [f"The real run needs {' and '.join(flags)}."] * bool(flags)
    if asking.dry_run and not (asking.as_json or asking.keeps_stdout):
        with reporter.paused():
            print(*lines, sep="\n", flush=True)
    elif forecast.objects or forecast.unseen or (asking.dry_run and not asking.as_json):
        reporter.say("\n".join(lines))


def show_and_ask(asking: Asking, reporter: Lines, forecast: "Forecast") -> bool:
    """It raises unless the user agrees, or need not."""
    _show(forecast, asking, reporter)
    if not (asking.deletes_data or asking.dry_run):
        forecast.refuse_to_lose_data()
    is_needless = not forecast.losses and (asking.if_harmless == "proceed" or not asking.question)
    if asking.yes or asking.dry_run or is_needless:
        return True
    if forecast.losses and not is_attended():
        harmed = len({ref for ref, _ in forecast.losses})
        raise RefusedError(
            f"the forecast names a loss for {counted(harmed, 'object')}, and nobody has confirmed that",
            next_step="if you accept it, run this again with --yes",
        )
    with reporter.paused():
        confirm(
            asking.question or "Go on?", unattended="read" if asking.if_harmless == "insist" else "proceed"
        )
    return True
