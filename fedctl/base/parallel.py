"""Doing the same thing to many items at once."""

from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from typing import TypeVar

Item = TypeVar("Item")
Result = TypeVar("Result")


def map_at_once(work: Callable[[Item], Result], items: Iterable[Item], limit: int = 8) -> list[Result]:
    """The results in order. After an error no new item starts, and those under way finish first."""
    pool = ThreadPoolExecutor(limit)
    interrupted = False
    try:
        return list(pool.map(work, items))
    except KeyboardInterrupt:
        interrupted = True
        raise
    finally:
        pool.shutdown(wait=not interrupted, cancel_futures=True)
