"""`backup` and `restore` of an etcd that is full of data which does not compress."""

from collections import defaultdict

import pyrage

from benchmarks.scale.ballast import Ballast
from benchmarks.scale.cost import typical
from benchmarks.scale.growth import FLAT, Growth, Outage

RUNS = 1
TIMEOUT = 900


def one_round(plane, ballast):
    """The snapshot's size, and each command's cost."""
    recipient = pyrage.x25519.Identity.generate().to_public()
    costs = {}
    for command, file, flags in (
        ("backup, encrypted", "backup.age", ("--recipient", recipient)),
        ("backup", "backup.tar.gz", ()),
    ):
        made = plane.run("backup", file, *flags, "--overwrite", "--output=json", timeout=TIMEOUT).json()
        costs[command] = plane.fedctl.last_cost
    ballast.disturb()
    plane.run("restore", made["file"], "--yes", timeout=TIMEOUT)
    costs["restore"] = plane.fedctl.last_cost
    size = f"{made['snapshot']['bytes'] / 1e6:.0f} MB"
    print(
        f"snapshot {size}, archive {made['bytes'] / 1e6:.0f} MB:",
        *(f"{c} {costs[c]}" for c in costs),
        sep="  ",
    )
    print(f"{ballast.check()} ConfigMaps came back as they were", flush=True)
    return size, costs


def measure(lab, plane, sizes, runs):
    first_init = plane.fedctl.last_cost
    ballast, labels, measured = Ballast(plane), [], defaultdict(list)
    for megabytes in sizes:
        ballast.fill_to(megabytes * 10**6)
        snapshots, rounds = zip(*(one_round(plane, ballast) for _ in range(runs)), strict=True)
        labels.append(snapshots[0])
        for command in rounds[0]:
            measured[command].append(typical(costs[command] for costs in rounds))
    growths = [
        Growth(command, tuple(labels), *costs, memory_bound=FLAT) for command, costs in measured.items()
    ]
    return [*growths, Outage(f"a restore at {labels[0]}", measured["restore"][0].seconds, first_init.seconds)]
