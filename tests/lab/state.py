"""Where the lab keeps its files, and the locks that let several runs share them."""

import fcntl
import os
from contextlib import contextmanager
from pathlib import Path

STATE = Path(os.environ.get("FEDCTL_LAB") or "/var/tmp/fedctl-lab").resolve()


@contextmanager
def locked(name):
    path = STATE / "locks" / name
    path.parent.mkdir(parents=True, exist_ok=True)
    with path.open("w") as lock:
        fcntl.flock(lock, fcntl.LOCK_EX)
        yield
