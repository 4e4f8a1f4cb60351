"""Progress on stderr: live on a terminal, plain lines elsewhere."""

import contextlib
import os
import sys
import threading
import time
from collections.abc import Iterator
from typing import Any

from fedctl.base import invocation
from fedctl.base.parallel import start_thread
from fedctl.base.progress import Reporter, telling
from fedctl.cli.args import options

_REPEAT_SECONDS = 20
_QUIET_SECONDS = 3
_BLANK_SECONDS = 0.5
"""On a busy machine, Python's start and the import of rich add more than a second to the first wait."""
_FIRST_WORD_SECONDS, _NEXT_WORD_SECONDS = 0.25, 1.5


class Lines(Reporter):
    def __init__(self) -> None:
        self.warnings: list[str] = []
        self.seconds: dict[str, float] = {}
        self._started: dict[str, float] = {}
        self._said: dict[tuple[str, str], float] = {}
        self._lock = threading.Lock()

    def say(self, line: str, style: str = "") -> None:
        with self._lock:
            # In one write, or another thread's line of `--debug` could land before the line break.
            print(f"{line}\n", end="", file=sys.stderr, flush=True)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        """For a question or for standard output, which a live display would draw over."""
        yield

    def alive(self) -> contextlib.AbstractContextManager[None]:
        """Around the whole command."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def reading(self) -> Iterator[None]:
        """Work that is over at once says nothing."""
        doing, done = ["reading the control plane"], threading.Event()

        def speak() -> None:
            seconds = _FIRST_WORD_SECONDS
            while not done.wait(seconds):
                self.say(f"{doing[0][:1].upper()}{doing[0][1:]}...")
                seconds = _NEXT_WORD_SECONDS

        speaker = start_thread(speak)
        try:
            with telling(lambda text: doing.__setitem__(0, text)):
                yield
        finally:
            done.set()
            speaker.join()

    def start_clock(self, task: str) -> None:
        """For details that belong to no task on the screen."""
        self._started[task] = time.monotonic()

    def begin(self, task: str) -> None:
        self.start_clock(task)

    def detail(self, task: str, text: str) -> None:
        """A short wait is not worth a line, and a long one shows that it is alive."""
        now = time.monotonic()
        waited = now - self._started.get(task, now)
        if waited >= _QUIET_SECONDS and self._is_news(task, text):
            self.say(f"[{task}] {waited:.0f} s: {text}")

    def outside_a_task(self, text: str) -> None:
        if self._is_news("", text):
            self.say(text[:1].upper() + text[1:])

    def _is_news(self, task: str, text: str) -> bool:
        """Several waits of one task take turns, so the last line alone does not tell."""
        now = time.monotonic()
        if (task, text) in self._said and now - self._said[task, text] < _REPEAT_SECONDS:
            return False
        self._said[task, text] = now
        return True

    def end(self, task: str, outcome: str) -> None:
        self.seconds[task] = round(time.monotonic() - self._started[task], 2)
        if outcome != "stopped":
            self.say(
                f"[{task}] {outcome} ({self.seconds[task]:.1f} s)", "green" if outcome == "done" else "red"
            )

    def note(self, text: str) -> None:
        self.say(f"Note: {text}")

    def warn(self, text: str) -> None:
        self.warnings.append(text)
        self.say(f"Warning: {text}", "yellow")


class Live(Lines):
    """A spinner for each task under way, below the lines of those that are over."""

    def __init__(self) -> None:
        super().__init__()
        self._rows: dict[str, Any] = {}
        self._made: Any = None
        self._between_tasks: Any = None
        self._pauses = 0
        self._drawing = threading.RLock()

    @property
    def _progress(self) -> Any:
        """A command that says nothing does not pay for importing rich."""
        with self._lock:
            self._made = self._made or _spinners()
            return self._made

    def _stop(self) -> None:
        with self._drawing:
            if self._made and self._made.live.is_started:
                self._made.stop()

    def _draw(self) -> None:
        with self._drawing:
            if self._between_tasks is not None:
                self._progress.update(self._between_tasks, visible=not self._rows)
            if not self._pauses:
                self._progress.start()

    @contextlib.contextmanager
    def alive(self) -> Iterator[None]:
        """Slow work that belongs to no task gets a spinner too."""
        done = threading.Event()

        def keep_drawing() -> None:
            while not done.wait(_BLANK_SECONDS):
                if self._between_tasks is None:
                    self._between_tasks = self._progress.add_task("working", detail="", visible=False)
                self._draw()

        drawer = start_thread(keep_drawing)
        try:
            yield
        finally:
            done.set()
            drawer.join()
            self._stop()

    def say(self, line: str, style: str = "") -> None:
        self._progress.console.print(line, style=style, markup=False, highlight=False, soft_wrap=True)

    @contextlib.contextmanager
    def paused(self) -> Iterator[None]:
        with self._drawing:
            self._pauses += 1
            self._stop()
        try:
            yield
        finally:
            with self._drawing:
                self._pauses -= 1

    def begin(self, task: str) -> None:
        super().begin(task)
        self._rows[task] = self._progress.add_task(task, detail="")
        self._draw()

    def detail(self, task: str, text: str) -> None:
        if task in self._rows:
            self._progress.update(self._rows[task], detail=text)
        else:
            super().detail(task, text)

    def end(self, task: str, outcome: str) -> None:
        self._progress.remove_task(self._rows.pop(task))
        super().end(task, outcome)


@contextlib.contextmanager
def reporting() -> Iterator[Lines]:
    is_live = (
        sys.stderr.isatty()
        and not options.is_debugging()
        and os.environ.get("TERM") not in ("dumb", "unknown")
    )
    reporter = Live() if is_live else Lines()
    if invocation.is_running():
        invocation.current().without_spinners = reporter.paused
    with telling(reporter.outside_a_task), reporter.alive():
        yield reporter


def _spinners() -> Any:
    from rich.console import Console
    from rich.progress import Progress, SpinnerColumn, TextColumn, TimeElapsedColumn
    from rich.table import Column

    console = Console(stderr=True)
    detail = Column(overflow="fold", ratio=1)
    return Progress(
        SpinnerColumn("dots" if console.encoding.startswith("utf") else "line"),
        TextColumn("{task.description}", markup=False),
        TimeElapsedColumn(),
        TextColumn("{task.fields[detail]}", style="dim", markup=False, table_column=detail),
        console=console,
        transient=True,
        expand=True,
        redirect_stdout=False,
    )
