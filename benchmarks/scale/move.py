"""`move` of an etcd that is full of data which does not compress, there and back between two hosts."""

import statistics

from benchmarks.scale.ballast import Ballast
from benchmarks.scale.cost import typical
from benchmarks.scale.growth import FLAT, Growth, Outage
from tests.support.moving import on_host, writing_through_a_move

RUNS = 1
TIMEOUT = 900


def one_move(plane, other_host, ballast):
    """Its cost, and for how long a client could write to neither host. `plane` is on the other host afterwards."""
    with writing_through_a_move(plane, on_host(plane, other_host)) as pause:
        plane.run("move", "--to-kubeconfig", other_host.kubeconfig, "--yes", timeout=TIMEOUT)
    cost = plane.fedctl.last_cost
    plane.run("deinit", "--purge-data", "--yes")
    plane.host = other_host
    plane.api.kubectl("delete", "configmaps", "--selector=writer=moving", "--wait=false")
    print(f"move {cost}, {pause():.1f} s without writes; {ballast.check()} ConfigMaps arrived", flush=True)
    return cost, pause()


def measure(lab, plane, sizes, runs):
    first_init, ballast, costs, pauses = plane.fedctl.last_cost, Ballast(plane), [], []
    with lab.up("other-host") as other:
        hosts = {plane.host.name: other, other.name: plane.host}
        for megabytes in sizes:
            ballast.fill_to(megabytes * 10**6)
            moves = [one_move(plane, hosts[plane.host.name], ballast) for _ in range(runs)]
            costs.append(typical(cost for cost, _ in moves))
            pauses.append(statistics.median(pause for _, pause in moves))
    labels = tuple(f"{megabytes} MB" for megabytes in sizes)
    return [
        Growth("move", labels, *costs, memory_bound=FLAT),
        Outage(f"a move at {labels[0]}", pauses[0], first_init.seconds),
    ]
