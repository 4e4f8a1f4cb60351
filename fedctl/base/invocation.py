"""One command, or one call of the API: what all layers need to know of it, and tell it."""

import contextlib
from collections.abc import Callable, Iterator
from contextvars import Context, ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING

if TYPE_CHECKING:
    from fedctl.base.advice import Suggestion


@dataclass
class Invocation:
    wait_flag: str = ""
    """The flag that limits this command's waits."""
    wait_seconds: int | None = None
    """That limit, if a flag or the config file gave it. Zero means no limit."""
    is_destructive: bool = False
    """Then it never chooses among several control planes."""
    kubeconfig: str = ""
    context: str = ""
    """Both as a flag or the config file named them, and empty otherwise."""
    implied_namespace: str = ""
    """That of the control plane whose own kubeconfig was given in place of its host's."""
    namespace_flag: str = "--namespace"
    namespace: str | None = None
    """What another command must be given to find the same control plane. None until a host was opened."""
    spell: "Callable[[Suggestion], str] | None" = None
    """How the command line writes out an advised command."""
    without_spinners: Callable[[], contextlib.AbstractContextManager[None]] = contextlib.nullcontext
    """Around anything else that needs the terminal, such as a prompt."""
    lock_checks: list[Callable[[], None]] = field(default_factory=list)
    """One for each lock that it holds. Each covers its writes to every cluster, from every thread."""


_BLANK = Invocation()
_current = ContextVar("invocation", default=_BLANK)


def current() -> Invocation:
    """The threads that `fedctl.base.parallel` starts share that of their starter."""
    return _current.get()


def is_running() -> bool:
    return current() is not _BLANK


def bare_context() -> Context:
    """It has this invocation, but not the caller's task, journal or wait."""
    context = Context()
    context.run(_current.set, current())
    return context


def wait_limit(default: float | None) -> float | None:
    """The user's limit, or `default` if they gave none. None means no limit."""
    given = current().wait_seconds
    return default if given is None else given or None


def at_most(seconds: float) -> float:
    """For a wait of fixed length, which the user's limit may only shorten."""
    return min(seconds, current().wait_seconds or seconds)


@contextlib.contextmanager
def advising_for(kubeconfig: str, context: str) -> Iterator[None]:
    """Advice is for that cluster meanwhile. After an error it stays so, since that is printed later."""
    run = current() if is_running() else Invocation()
    earlier = run.kubeconfig, run.context
    run.kubeconfig, run.context = kubeconfig, context
    yield
    run.kubeconfig, run.context = earlier


@contextlib.contextmanager
def running(invocation: Invocation) -> Iterator[None]:
    token = _current.set(invocation)
    try:
        yield
    finally:
        _current.reset(token)
