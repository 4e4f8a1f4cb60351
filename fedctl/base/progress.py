"""How long work tells the user what it is doing, without knowing where the words go."""

import contextlib
from collections.abc import Iterator

from fedctl.base.errors import CancelledError


class Reporter:
    """Discards everything; the command line has subclasses that print. Any thread may call it."""

    def begin(self, task: str) -> None:
        """A task has started."""

    def detail(self, task: str, text: str) -> None:
        """What the task is waiting for now."""

    def end(self, task: str, outcome: str) -> None:
        """A task is over: "done", "failed" or "stopped"."""

    def note(self, text: str) -> None:
        """Something worth knowing."""

    def warn(self, text: str) -> None:
        """Something that may need action."""

    @contextlib.contextmanager
    def task(self, name: str) -> Iterator[None]:
        self.begin(name)
        try:
            yield
        except BaseException as error:
            self.end(name, "stopped" if isinstance(error, CancelledError | KeyboardInterrupt) else "failed")
            raise
        self.end(name, "done")
