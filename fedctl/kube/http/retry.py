"""Whether a failed call is tried again, when, and for how long."""

import contextlib
import math
import random
import threading
import time
from collections.abc import Callable, Iterator
from contextvars import ContextVar

from fedctl.base import invocation, progress
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http.connect import DroppedError, NotConnectedError
from fedctl.kube.http.limits import Limit, end_of_wait, pause
from fedctl.kube.http.transport import Transport

OUTAGE_SECONDS = 120.0
"""How long a server that has answered before may be away, as when it restarts or is upgraded."""

FAULT_SECONDS = 15.0
"""How long a request is retried if its failure is no outage."""

TRANSIENT_SECONDS = 2.5
"""How long a probe retries: past one reset or one "Retry-After: 1", but not through an outage."""

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.5
_SHORTEST_TRY_SECONDS = 1.0
_AMPLE_TRY_SECONDS = 5.0
_QUIET_SECONDS = 3.0
# Refusals that come as a 500: of a field with the wrong name or type, and of a Pod that needs a quota.
_FINAL = ("failed to create typed patch object", "insufficient quota to match these scopes")
# The API server is up, and names what is broken.
_WEBHOOK_FAILURE = "failed calling webhook"

_is_fenced: ContextVar[bool] = ContextVar("is_fenced", default=True)


def is_brief(error: ApiError | UnreachableError, *, answered_before: bool) -> bool:
    if isinstance(error, ApiError):
        is_final = any(sign in error.message for sign in _FINAL)
        return error.status in (429, 500, 502, 503, 504) and not is_final
    return isinstance(error, DroppedError) or (isinstance(error, NotConnectedError) and answered_before)


def may_have_landed(error: ApiError | UnreachableError) -> bool:
    return error.status >= 500 if isinstance(error, ApiError) else isinstance(error, DroppedError)


@contextlib.contextmanager
def fenced_by(check: Callable[[], None]) -> Iterator[None]:
    """`check` runs before a write is repeated, and raises if this run may no longer write.

    The gate checks the lock before a write's first try, but the retries can outlast the Lease.
    """
    checks = invocation.current().lock_checks
    checks.append(check)
    try:
        yield
    finally:
        checks.remove(check)


@contextlib.contextmanager
def unfenced() -> Iterator[None]:
    """For this thread's renewal of the lock, which cannot wait for itself."""
    token = _is_fenced.set(False)
    try:
        yield
    finally:
        _is_fenced.reset(token)


class Retries:
    """The tries of one call. Time for retrying counts from the first failure, so a stall gets a retry too.

    Without `retry_for`, the call waits through an outage of a server that has answered before.
    """

    def __init__(
        self,
        transport: Transport,
        cancel: threading.Event,
        retry_for: float | None,
        *,
        name: str = "cluster",
        is_host: bool = False,
        is_write: bool = False,
    ) -> None:
        self._transport, self._cancel, self._retry_for = transport, cancel, retry_for
        self._name, self._is_host, self._is_write = name, is_host, is_write
        self._started = time.monotonic()
        self._ends = math.inf
        self._first_failures: dict[float, float] = {}
        self._pause = _FIRST_PAUSE_SECONDS
        self._was_down = False

    def limit_of_try(self, timeout: float) -> Limit:
        now = time.monotonic()
        # One stalled try must use up neither a whole wait nor all the time for retrying.
        left = min(end_of_wait(), self._ends) - now
        share = min(left, max(left / 2, _AMPLE_TRY_SECONDS))
        return Limit(now + min(timeout, max(share, _SHORTEST_TRY_SECONDS)), self._cancel)

    def wait_for_next(self, failure: ApiError | UnreachableError, retry_after: str = "") -> bool:
        """False, at once, if there is to be no further try."""
        now, allowed = time.monotonic(), self._seconds_allowed(failure)
        if self._is_outage(failure):
            self._transport.note_away(now)
        # A failure that is allowed another time than the earlier ones has a clock of its own.
        self._ends = min(self._first_failures.setdefault(allowed, now) + allowed, end_of_wait())
        seconds = max(
            self._pause * random.uniform(0.8, 1.2), float(retry_after) if retry_after.isdecimal() else 0
        )
        self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
        if now + seconds >= self._ends:
            return False
        pause(seconds, self._cancel)
        if self._retry_for is None:
            self._tell_if_lasting(failure)
            if self._is_write and _is_fenced.get():
                for check in list(invocation.current().lock_checks):
                    check()
        return True

    def _seconds_allowed(self, failure: ApiError | UnreachableError) -> float:
        may_mend = is_brief(failure, answered_before=self._transport.answered)
        if self._retry_for is not None:
            return self._retry_for if may_mend else 0
        self._was_down = self._was_down or isinstance(failure, NotConnectedError)
        if self._was_down and isinstance(failure, ApiError) and failure.status == 403:
            # An API server that has just started denies requests until it has read the RBAC objects.
            return TRANSIENT_SECONDS
        if not may_mend:
            return 0
        return invocation.at_most(OUTAGE_SECONDS) if self._is_outage(failure) else FAULT_SECONDS

    def _is_outage(self, failure: ApiError | UnreachableError) -> bool:
        if not self._transport.served:
            return False
        if isinstance(failure, UnreachableError):
            return True
        # From a control plane, a 5xx is how a dead member, webhook or aggregated server is reported.
        return self._is_host and _WEBHOOK_FAILURE not in failure.message

    def _tell_if_lasting(self, failure: ApiError | UnreachableError) -> None:
        is_lasting = self._is_outage(failure) and time.monotonic() - self._started >= _QUIET_SECONDS
        # It is said once, so a thread that nobody hears, such as the lock's, must leave it to another.
        is_heard = progress.listener() is not progress.ignore
        if is_lasting and is_heard and self._transport.outage_warning.acquire(blocking=False):
            progress.tell(
                f"the API server of the {self._name} is not answering; fedctl keeps trying for up to "
                f"{invocation.at_most(OUTAGE_SECONDS):.0f} s ({failure.cause})"
            )
