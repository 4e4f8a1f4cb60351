"""How long work tells the user what it is doing, without knowing where the words go."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import ContextVar
from functools import partial

from fedctl.base.errors import CancelledError

Listener = Callable[[str], None]


def ignore(_: str) -> None:
    """The listener for a wait that another one speaks for."""


_listener: ContextVar[Listener] = ContextVar("listener", default=ignore)


def listener() -> Listener:
    return _listener.get()


@contextlib.contextmanager
def telling(to: Listener) -> Iterator[None]:
    token = _listener.set(to)
    try:
        yield
    finally:
        _listener.reset(token)


def tell(text: str) -> None:
    """What this thread is waiting for now. It appears under the task that the thread works on."""
    listener()(text)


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

    def reading(self) -> contextlib.AbstractContextManager[None]:
        """Around work that only reads, and is usually over at once."""
        return contextlib.nullcontext()

    @contextlib.contextmanager
    def task(self, name: str) -> Iterator[None]:
        self.begin(name)
        try:
            with telling(partial(self.detail, name)):
                yield
        except BaseException as error:
            self.end(name, "stopped" if isinstance(error, CancelledError | KeyboardInterrupt) else "failed")
            raise
        self.end(name, "done")
