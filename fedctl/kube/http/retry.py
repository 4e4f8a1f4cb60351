"""Which failures are brief, and how long to wait before the next try."""

import math
import random
import time

from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http.connect import DroppedError, NotConnectedError
from fedctl.kube.http.limits import end_of_wait

OUTAGE_SECONDS = 120.0
"""How long a server that has answered before may be away, as when it restarts or is upgraded."""

TRANSIENT_SECONDS = 2.5
"""How long a probe retries: past one reset or one "Retry-After: 1", but not through an outage."""

_FIRST_PAUSE_SECONDS = 0.05
_LONGEST_PAUSE_SECONDS = 0.5
_SHORTEST_TRY_SECONDS = 1.0
_AMPLE_TRY_SECONDS = 5.0
# Refusals that come as a 500: of a field with the wrong name or type, and of a Pod that needs a quota.
_FINAL = ("failed to create typed patch object", "insufficient quota to match these scopes")


def is_brief(error: ApiError | UnreachableError, *, answered_before: bool) -> bool:
    if isinstance(error, ApiError):
        is_final = any(sign in error.message for sign in _FINAL)
        return error.status in (429, 500, 502, 503, 504) and not is_final
    return isinstance(error, DroppedError) or (isinstance(error, NotConnectedError) and answered_before)


def may_have_landed(error: ApiError | UnreachableError) -> bool:
    return error.status >= 500 if isinstance(error, ApiError) else isinstance(error, DroppedError)


class Backoff:
    """The tries of one call. Time for retrying counts from the first failure, so a stall gets a retry too."""

    def __init__(self, timeout: float, retry_for: float) -> None:
        self._timeout = timeout
        self._retry_for = retry_for
        self._ends = math.inf
        self._first_failures: dict[float, float] = {}
        self._pause = _FIRST_PAUSE_SECONDS

    def deadline_of_try(self) -> float:
        now = time.monotonic()
        # One stalled try must use up neither a whole wait nor all the time for retrying.
        left = min(end_of_wait(), self._ends) - now
        share = min(left, max(left / 2, _AMPLE_TRY_SECONDS))
        return now + min(self._timeout, max(share, _SHORTEST_TRY_SECONDS))

    def next_pause(self, retry_after: str = "", retry_for: float | None = None) -> float | None:
        """None when time is up. A failure with another `retry_for` than the earlier ones has a clock of its own."""
        now = time.monotonic()
        seconds = self._retry_for if retry_for is None else retry_for
        self._ends = min(self._first_failures.setdefault(seconds, now) + seconds, end_of_wait())
        pause = max(
            self._pause * random.uniform(0.8, 1.2), float(retry_after) if retry_after.isdecimal() else 0
        )
        self._pause = min(self._pause * 1.5, _LONGEST_PAUSE_SECONDS)
        return pause if now + pause < self._ends else None
