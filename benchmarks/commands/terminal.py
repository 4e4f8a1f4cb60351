"""Running a metered program on a terminal, and noting how long that stays as it is."""

import contextlib
import itertools
import os
import pty
import re
import time
from typing import NamedTuple

from tests.lab.commands import LabError

# An empty display is redrawn too, and nobody sees that.
_CONTROL_CODES = re.compile(rb"\x1b\[[0-9;?]*[A-Za-z]")


class Reading(NamedTuple):
    seconds: float
    megabytes: float
    silence: float


def on_a_terminal(program, words, cluster, env=None, *, excuse=None):
    """The exit code 1 is accepted if the terminal has shown the `excuse`."""
    screen, terminal = pty.openpty()
    moments, shown = [time.monotonic()], b""
    with os.fdopen(screen, "rb", buffering=0) as reader:
        env = {"TERM": "xterm-256color", **(env or {})}
        process = program.start(*words, cluster=cluster, env=env, stdout=terminal, stderr=terminal)
        os.close(terminal)
        # Linux reports the other end's closing as an error.
        with contextlib.suppress(OSError):
            while chunk := reader.read(1 << 16):
                if _CONTROL_CODES.sub(b"", chunk).strip():
                    moments.append(time.monotonic())
                shown += chunk
    code = process.wait()
    if code and not (code == 1 and excuse and excuse.encode() in shown):
        raise LabError(f"exited with {code}: {shown[-1500:].decode(errors='replace')}")
    moments.append(time.monotonic())
    return Reading(*program.last_cost, max(later - earlier for earlier, later in itertools.pairwise(moments)))
