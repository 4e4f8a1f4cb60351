"""Wait for something that a cluster does in its own time."""

import time

_LONGEST_PAUSE = 2


def eventually(fn, timeout=60, interval=0.25):
    """Call `fn` until it returns something true, and return that. An exception counts as "not yet".

    It pauses for as long as a try took, up to a point, so that asking leaves a core for what is waited for.
    """
    __tracebackhide__ = True
    deadline = time.monotonic() + timeout
    while True:
        cause, began = None, time.monotonic()
        try:
            if value := fn():
                return value
            last = f"returned {value!r}"
        except Exception as error:
            cause, last = error, f"raised {type(error).__name__}: {error}"
        if time.monotonic() >= deadline:
            raise AssertionError(f"still not true after {timeout} s; the last try {last}") from cause
        time.sleep(max(interval, min(time.monotonic() - began, _LONGEST_PAUSE)))
