"""Doing the same thing to many items at once."""

import threading
from collections.abc import Callable, Iterable
from concurrent.futures import Future, ThreadPoolExecutor, wait
from contextvars import copy_context
from typing import TypeVar

from fedctl.base import invocation

Item = TypeVar("Item")
Result = TypeVar("Result")
_WAKE_SECONDS = 0.1


def result_of(future: Future[Result]) -> Result:
    """A Ctrl-C that reaches another thread would not wake an endless wait in this one."""
    while wait([future], _WAKE_SECONDS).not_done:
        pass
    return future.result()


def start_thread(work: Callable[[], object], name: str | None = None) -> threading.Thread:
    """A daemon thread that works for the caller's command and task."""
    thread = threading.Thread(target=copy_context().run, args=(work,), name=name, daemon=True)
    thread.start()
    return thread


def start_apart(work: Callable[[], object], name: str) -> threading.Thread:
    """A daemon thread of the caller's command, which the caller's task and wait do not bind."""
    return invocation.bare_context().run(start_thread, work, name)


def map_at_once(work: Callable[[Item], Result], items: Iterable[Item], limit: int = 8) -> list[Result]:
    """The results in order. After an error no new item starts, and those under way finish first."""
    pool = ThreadPoolExecutor(limit)
    failures: list[BaseException] = []
    interrupted = False

    def unless_failed(item: Item) -> Result:
        if failures:
            raise failures[0]
        try:
            return work(item)
        except BaseException as error:
            failures.append(error)
            raise

    try:
        # Each item works within the caller's task, and within the caller's wait.
        return list(map(result_of, [pool.submit(copy_context().run, unless_failed, item) for item in items]))
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        pool.shutdown(wait=not interrupted, cancel_futures=True)
