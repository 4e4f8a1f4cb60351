"""Waiting for a cluster to reach a state."""

import contextlib
import json
import queue
import threading
import time
from collections.abc import Callable, Generator
from typing import TypeVar

from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import start_apart
from fedctl.kube import obstacles
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, TlsError, UnreachableError, WaitTimeoutError
from fedctl.kube.http.limits import GLANCE_SECONDS, pause, waiting_until
from fedctl.kube.http.retry import is_brief
from fedctl.kube.paths import path_of, selectors
from fedctl.kube.waiting import Wait

# The server is asked to end each watch after this long, so one that outlives it has fallen silent.
WATCH_SECONDS = 10
SILENCE_SECONDS = 3.0
# How long a server may be away in the middle of a wait, as when it restarts.
OUTAGE_SECONDS = 60.0
_RECONNECT_SECONDS = 0.1
_LONGEST_RECONNECT_SECONDS = 1.0
# For so long, errors are what a server that is starting gives, and would only alarm the user.
_STARTING_SECONDS = 30

T = TypeVar("T")


class _Follower:
    """Keeps a collection up to date in a thread, and queues each state of it or the error that ended it."""

    def __init__(self, cluster: Cluster, ref: Ref, labels: str, fields: str) -> None:
        self._states: queue.SimpleQueue[list[Obj] | Exception] = queue.SimpleQueue()
        self.stop = threading.Event()
        self._cluster = cluster.with_cancel(self.stop)
        self._ref, self._labels, self._fields = ref, labels, fields
        self._objects: dict[Ref, Obj] = {}
        self._version = ""
        self._list(cluster)
        start_apart(self._run, f"watch {ref}")

    def next_state(self, seconds: float, cancel: threading.Event) -> list[Obj] | None:
        """None if nothing changes within that time."""
        deadline = time.monotonic() + seconds
        while True:
            pause(0, cancel)
            left = max(deadline - time.monotonic(), 0)
            try:
                state = self._states.get(timeout=min(left, GLANCE_SECONDS))
            except queue.Empty:
                if left <= GLANCE_SECONDS:
                    return None
            else:
                if isinstance(state, Exception):
                    raise state
                return state

    @property
    def is_behind(self) -> bool:
        return not self._states.empty()

    def _run(self) -> None:
        try:
            self._follow()
        except Exception as error:
            self._states.put(error)

    def _follow(self) -> None:
        delay, last_contact, stale = _RECONNECT_SECONDS, time.monotonic(), False
        while True:
            started = time.monotonic()
            try:
                if stale:
                    self._list(self._cluster)
                    stale, last_contact = False, time.monotonic()
                self._watch()
                last_contact = time.monotonic()
            except (ApiError, UnreachableError) as error:
                # After a 401 it is the list that refreshes the credentials, or fails permanently.
                fixed_by_list = not stale and isinstance(error, ApiError) and error.status in (401, 410)
                if not (fixed_by_list or is_brief(error, answered_before=True)):
                    raise
                if time.monotonic() - last_contact > OUTAGE_SECONDS:
                    raise
                stale = True
            if time.monotonic() - started > _LONGEST_RECONNECT_SECONDS:
                delay = _RECONNECT_SECONDS
            else:
                pause(delay, self.stop)
                delay = min(delay * 2, _LONGEST_RECONNECT_SECONDS)

    def _list(self, cluster: Cluster) -> None:
        items, self._version = cluster.list_with_version(self._ref, labels=self._labels, fields=self._fields)
        self._objects = {Ref.of(item): item for item in items}
        self._states.put(items)

    def _watch(self) -> None:
        query = selectors(self._ref, self._labels, self._fields) | {
            "watch": "true",
            "resourceVersion": self._version,
            "allowWatchBookmarks": "true",
            "timeoutSeconds": str(WATCH_SECONDS),
        }
        path = path_of(self._ref._replace(name=""))
        timeout = WATCH_SECONDS + SILENCE_SECONDS
        self._cluster.follow(path, query, self._take, timeout=timeout, action=f"watch {self._ref}")

    def _take(self, line: bytes) -> None:
        try:
            event = json.loads(line)
            change, obj = event["type"], event["object"]
        except (ValueError, LookupError, TypeError):
            change, obj = "ERROR", {"code": 502, "message": "the answer is not a watch event"}
        if change == "ERROR":
            status = obj.get("code", 500), obj.get("reason", ""), obj.get("message", "")
            raise ApiError(*status, cluster=self._cluster.name, action=f"watch {self._ref}")
        self._version = dig(obj, "metadata", "resourceVersion", default=self._version)
        if change == "BOOKMARK":
            return
        obj |= {"apiVersion": self._ref.api_version, "kind": self._ref.kind}
        if change == "DELETED":
            self._objects.pop(Ref.of(obj), None)
        else:
            self._objects[Ref.of(obj)] = obj
        self._states.put(list(self._objects.values()))


def snapshots(
    cluster: Cluster,
    ref: Ref,
    *,
    labels: str = "",
    fields: str = "",
    tick: float = 1.0,
    only_latest: bool = False,
) -> Generator[list[Obj], None, None]:
    """The whole set: at once, after every change, and at least every `tick` seconds."""
    follower = _Follower(cluster, ref, labels, fields)
    current: list[Obj] = []
    try:
        while True:
            if (state := follower.next_state(tick, cluster.cancel)) is not None:
                current = state
            if not (only_latest and follower.is_behind):
                yield list(current)
    finally:
        follower.stop.set()


def wait_for(
    cluster: Cluster,
    ref: Ref,
    done: Callable[[list[Obj]], bool],
    *,
    timeout: float | None,
    what: str,
    labels: str = "",
    fields: str = "",
    state: Callable[[], str] | None = None,
) -> list[Obj]:
    """The first state of the set for which `done` holds. `what` completes "waiting for ...".

    `state` says how things stand, where the objects themselves do not. A set that shrinks is making progress.
    """
    wait = Wait(timeout)
    states = snapshots(cluster, ref, labels=labels, fields=fields, tick=min(1.0, wait.seconds / 10))
    with contextlib.closing(states), wait.bounding_calls():
        while not done(objects := next(states)):
            wait.note_score(-len(objects))
            if wait.is_over:
                break
            standing = state() if state else obstacles.summary(objects[0]) if objects else ""
            wait.show(_waiting_for(what, standing))
        else:
            return objects
    absent = [f"{ref} does not exist"] if ref.name else []
    details = [*([state()] if state else []), *(obstacles.describe(cluster, objects) or absent)]
    error = _timed_out(wait, what, details)
    error.next_step = wait.advice(
        is_advancing=wait.has_advanced and not any(map(obstacles.is_overdue, objects))
    )
    raise error


def poll(
    cluster: Cluster,
    attempt: Callable[[], T | None],
    *,
    timeout: float | None,
    what: str,
    interval: float = 0.1,
    about: Ref | None = None,
    state: Callable[[], str] | None = None,
) -> T:
    """The first result that is not None. A failed call means "not yet", unless a certificate is at fault.

    `state` says what a result of None means. If time runs out, the cluster is asked about the object `about`.
    """
    wait = Wait(timeout)
    pause(0, cluster.cancel)
    with waiting_until(wait.deadline):
        while True:
            try:
                if (result := attempt()) is not None:
                    return result
                standing = shown = state() if state else ""
            except TlsError:
                raise
            except (ApiError, UnreachableError) as error:
                standing = f"last error: {error.cause}"
                shown = error.cause if time.monotonic() - wait.started > _STARTING_SECONDS else ""
            if (left := wait.deadline - time.monotonic()) <= 0:
                break
            wait.show(_waiting_for(what, shown))
            pause(min(interval, left), cluster.cancel)
    reported = obstacles.look_up(cluster, about) if about else []
    raise _timed_out(wait, what, [*filter(None, [standing]), *reported])


def _waiting_for(what: str, standing: str) -> str:
    return f"waiting for {what} ({standing})" if standing else f"waiting for {what}"


def _timed_out(wait: Wait, what: str, details: list[str]) -> WaitTimeoutError:
    return WaitTimeoutError(
        f"timed out after {round(wait.seconds, 1):g} s waiting for {what}", details=details
    )
