"""Timing commands in turns, and setting one against another."""

import statistics
import time

from benchmarks.compare.report import spread
from tests.lab.commands import LabError

_SETTLING_SECONDS = 10
LIMIT_SECONDS = 5
"""The default of --request-timeout."""


def timed(program, *words, says, count=1, code=0):
    """A function that runs the command once, and gives its time."""

    def run():
        result = program(*words, check=False)
        if result.returncode != code or (result.stdout + result.stderr).count(says) < count:
            raise LabError(f"not the answer that was to be timed: {result}")
        return program.last_cost.seconds

    return run


def medians(commands, runs):
    """After one run of each that does not count, in which karmadactl fills its cache."""
    time.sleep(_SETTLING_SECONDS)
    rounds = [[run() for run in commands.values()] for _ in range(runs + 1)][1:]
    times = dict(zip(commands, zip(*rounds, strict=True), strict=True))
    for name, seconds in times.items():
        print(f"{name}: {spread(seconds)}", flush=True)
    return [statistics.median(seconds) for seconds in times.values()]


def at_most(title, value, limit):
    print(f"{title}: {value:.2f}, at most {limit}", flush=True)
    return [f"{title}: {value:.2f} is above {limit}"] if value > limit else []


def delay_by_a_dead_member(title, seconds, usual):
    """A fifth of the usual time is the machine's drift."""
    return at_most(
        f"seconds that a dead member adds to {title}", seconds - usual, round(LIMIT_SECONDS + usual / 5, 2)
    )
