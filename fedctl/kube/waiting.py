"""What all waits share: the user's limit, showing what is awaited, and knowing whether it got nearer."""

import contextlib
import math
import time
from collections.abc import Iterator

from fedctl.base import invocation, progress
from fedctl.kube.http.limits import waiting_until

_QUIET_SECONDS = 3.0
_LAST_CALL_SECONDS = 5.0
_LEAST_ADVISED_SECONDS = 300
# Progress counts if it came in the second half of the wait, within these bounds.
_RECENT_SECONDS = (10.0, 60.0)


class Wait:
    """`timeout` is None for no limit. A shorter limit that the user gave replaces it."""

    def __init__(self, timeout: float | None) -> None:
        self.seconds = math.inf if timeout is None else invocation.at_most(timeout)
        self.started = time.monotonic()
        self.deadline = self.started + self.seconds
        self._shown = self.started
        self._best: float | None = None
        self._advanced = -math.inf

    @property
    def is_over(self) -> bool:
        return time.monotonic() >= self.deadline

    def bounding_calls(self) -> contextlib.AbstractContextManager[None]:
        """A call that begins just before the end may finish, but does not wait out an outage."""
        return waiting_until(self.deadline + _LAST_CALL_SECONDS)

    @property
    def is_due_to_show(self) -> bool:
        """Most waits are over before they are worth a line."""
        return time.monotonic() - self._shown >= _QUIET_SECONDS

    def show(self, text: str) -> None:
        if self.is_due_to_show:
            self._shown = time.monotonic()
            progress.tell(text)

    def note_score(self, score: float) -> None:
        """A higher score is nearer to the goal. The first is no progress, and nor is one that only returns."""
        if self._best is not None and score > self._best:
            self.note_progress()
        self._best = score if self._best is None else max(score, self._best)

    def note_progress(self) -> None:
        self._advanced = time.monotonic()

    @property
    def has_advanced(self) -> bool:
        shortest, longest = _RECENT_SECONDS
        return time.monotonic() - self._advanced <= min(max(self.seconds / 2, shortest), longest)

    def advice(self, *, is_advancing: bool) -> str | None:
        return more_time(self.seconds) if is_advancing else None


MORE_TIME = "it was still making progress, so allow more time"


def more_time(seconds: float) -> str:
    """The advice after a wait of that length which was getting somewhere."""
    flag = invocation.current().wait_flag
    how = f": {flag} {max(math.ceil(2 * seconds), _LEAST_ADVISED_SECONDS)}" if flag else ""
    return MORE_TIME + how


@contextlib.contextmanager
def explaining() -> Iterator[None]:
    """For the calls that ask why a wait failed, since the reason may be that the server is away."""
    with waiting_until(time.monotonic() + _LAST_CALL_SECONDS):
        yield
