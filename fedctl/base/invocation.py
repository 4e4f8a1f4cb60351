"""What the layers below the command line need to know of the command that is running, and tell it."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass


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


_BLANK = Invocation()
_current = _BLANK


def current() -> Invocation:
    """A process runs one command, so all threads share it. For a library's caller it is blank."""
    return _current


def is_running() -> bool:
    return _current is not _BLANK


def wait_limit(default: float | None) -> float | None:
    """The user's limit, or `default` if they gave none. None means no limit."""
    return default if _current.wait_seconds is None else _current.wait_seconds or None


def at_most(seconds: float) -> float:
    """For a wait of fixed length, which the user's limit may only shorten."""
    return min(seconds, _current.wait_seconds or seconds)


@contextlib.contextmanager
def advising_for(kubeconfig: str, context: str) -> Iterator[None]:
    """Advice is for that cluster meanwhile. After an error it stays so, since that is printed later."""
    run = _current if is_running() else Invocation()
    earlier = run.kubeconfig, run.context
    run.kubeconfig, run.context = kubeconfig, context
    yield
    run.kubeconfig, run.context = earlier


@contextlib.contextmanager
def running(invocation: Invocation) -> Iterator[None]:
    global _current
    earlier, _current = _current, invocation
    try:
        yield
    finally:
        _current = earlier
