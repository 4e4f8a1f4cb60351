"""The wall time and peak memory of one fedctl process."""

import statistics
import sys
from typing import NamedTuple

from tests.lab.programs import Fedctl

# A child starts with its parent's high-water mark of memory, so a small parent stands between the two.
LAUNCHER = """
import os, sys, time
started = time.monotonic()
_, status, usage = os.wait4(os.posix_spawn(sys.argv[2], sys.argv[2:], os.environ), 0)
with open(sys.argv[1], "w") as reading:
    print(time.monotonic() - started, usage.ru_maxrss * 1024 / 1e6, file=reading)
sys.exit(os.waitstatus_to_exitcode(status))
"""


class Cost(NamedTuple):
    seconds: float
    megabytes: float

    def __str__(self):
        return f"{self.seconds:.2f} s, {self.megabytes:.0f} MB"


def typical(costs):
    """The median time, and the highest peak."""
    seconds, megabytes = zip(*costs, strict=True)
    return Cost(statistics.median(seconds), max(megabytes))


class Metered:
    """For a Program that is started through the launcher."""

    @property
    def launcher(self):
        return [sys.executable, "-S", "-c", LAUNCHER, self.home / "cost"]

    @property
    def last_cost(self):
        return Cost(*map(float, (self.home / "cost").read_text().split()))


class MeteredFedctl(Metered, Fedctl):
    def command(self, args):
        return [*self.launcher, *super().command(args)]
