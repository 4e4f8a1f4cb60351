"""Showing a forecast, and asking whether to go ahead."""

import contextlib
import threading
from collections.abc import Callable, Iterator
from functools import partial
from typing import TYPE_CHECKING, Literal, NamedTuple

from fedctl.base import progress
from fedctl.base.errors import RefusedError
from fedctl.base.parallel import start_thread
from fedctl.base.text import counted
from fedctl.cli.ui.output import confirm, is_attended
from fedctl.cli.ui.reporting import Lines

if TYPE_CHECKING:
    from fedctl.workloads.forecast.result import Forecast

_FIRST_WORD_SECONDS, _NEXT_WORD_SECONDS = 0.25, 1.5


class Asking(NamedTuple):
    question: str | Callable[[], str]
    """A function is called once the forecast is made. Its empty question is not asked, unless there is a loss."""
    yes: bool
    deletes_data: bool
    dry_run: bool
    as_json: bool
    if_harmless: Literal["proceed", "ask", "insist"] = "proceed"
    """Without a terminal, `ask` proceeds, and `insist` reads the answer from a pipe."""
    keeps_stdout: bool = False
    """Scripts read the command's own lines there."""


@contextlib.contextmanager
def showing_progress(reporter: Lines) -> Iterator[None]:
    """Work that is over at once says nothing."""
    doing, done = ["reading the control plane"], threading.Event()

    def speak() -> None:
        seconds = _FIRST_WORD_SECONDS
        while not done.wait(seconds):
            reporter.say(f"{doing[0][:1].upper()}{doing[0][1:]}...")
            seconds = _NEXT_WORD_SECONDS

    speaker = start_thread(speak)
    try:
        with progress.telling(lambda text: doing.__setitem__(0, text)):
            yield
    finally:
        done.set()
        speaker.join()


def _show(forecast: "Forecast", asking: Asking, reporter: Lines) -> None:
    lines = forecast.lines()
    if asking.dry_run and forecast.losses:
        flags = ["a yes"] * (not asking.yes) + ["--delete-volume-data"] * (
            forecast.loses_data and not asking.deletes_data
        )
        lines += [f"The real run needs {' and '.join(flags)}."] * bool(flags)
    if asking.dry_run and not (asking.as_json or asking.keeps_stdout):
        print(*lines, sep="\n", flush=True)
    elif forecast.objects or forecast.unseen or (asking.dry_run and not asking.as_json):
        reporter.say("\n".join(lines))


def show_and_ask(asking: Asking, reporter: Lines, forecast: "Forecast") -> bool:
    """It raises unless the user agrees, or need not."""
    from fedctl.workloads.forecast.approval import refuse_to_lose_data

    _show(forecast, asking, reporter)
    if not (asking.deletes_data or asking.dry_run):
        refuse_to_lose_data(forecast)
    question = asking.question() if callable(asking.question) else asking.question
    is_needless = not forecast.losses and (asking.if_harmless == "proceed" or not question)
    if asking.yes or asking.dry_run or is_needless:
        return True
    if forecast.losses and not is_attended():
        harmed = len({ref for ref, _ in forecast.losses})
        raise RefusedError(
            f"the forecast names a loss for {counted(harmed, 'object')}, and nobody has confirmed that",
            next_step="if you accept it, run this again with --yes",
        )
    with reporter.paused():
        confirm(question or "Go on?", unattended="read" if asking.if_harmless == "insist" else "proceed")
    return True


def obtain(foresee: Callable[[], "Forecast"], asking: Asking, reporter: Lines) -> "Forecast":
    """Returns only if the change may go ahead."""
    from fedctl.workloads.forecast.approval import approved

    def with_progress() -> "Forecast":
        with showing_progress(reporter):
            return foresee()

    if asking.dry_run:
        _show(forecast := with_progress(), asking, reporter)
        return forecast
    return approved(with_progress, partial(show_and_ask, asking, reporter), deletes_data=asking.deletes_data)
