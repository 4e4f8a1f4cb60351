"""The forecast among 5,000 workloads and 500 imitated members, and among a tenth of each.

A quarter of the workloads are on the one real member, and each may go to any member.
"""

import statistics
import subprocess
import time

from benchmarks.reading.imitation import imitated_federation
from benchmarks.reading.timing import at_most, timed
from benchmarks.scale.members import ORIGINAL

SIZES = ((500, 50), (5000, 500))
SECONDS, MEGABYTES, GROWTH, FIRST_WORD_SECONDS = 10, 300, 12, 1


def _first_word(fedctl, words):
    started = time.monotonic()
    process = fedctl.start(*words, stderr=subprocess.STDOUT)
    process.stdout.readline()
    seconds = time.monotonic() - started
    process.communicate()
    return seconds


def _commands(members):
    others = [f"member-{number}" for number in range(1, members)]
    return {
        "unjoin": ("unjoin", ORIGINAL),
        "drain": ("drain", ORIGINAL),
        "taint, of half the members": (
            "taint",
            "clusters",
            ORIGINAL,
            *others[: members // 2 - 1],
            "old:NoExecute",
        ),
    }


def measure(lab, plane, runs):
    fedctl, costs, misses = plane.fedctl, {}, []
    plane.init("--failover=automatic")
    with imitated_federation(lab, plane) as (_, fleet, workloads):
        for size, members in SIZES:
            fleet.grow_to(members)
            workloads.grow_to(size, lambda number, members=members: number % 4 and number // 4 % members)
            time.sleep(10)
            for name, command in _commands(members).items():
                words, found = (*command, "--dry-run", "--kubeconfig", plane.kubeconfig), []
                for _ in range(runs):
                    timed(fedctl, *words, says="objects affected")()
                    found.append(fedctl.last_cost)
                seconds = statistics.median(cost.seconds for cost in found)
                title = f"{name}, {size:,} workloads on {members} members"
                misses += at_most(f"{title}, seconds", seconds, SECONDS)
                misses += at_most(f"{title}, MB", max(cost.megabytes for cost in found), MEGABYTES)
                misses += at_most(
                    f"{title}, seconds to the first word", _first_word(fedctl, words), FIRST_WORD_SECONDS
                )
                if name in costs:
                    misses += at_most(f"{name}, against a tenth", seconds / costs[name], GROWTH)
                costs[name] = seconds
    return misses
