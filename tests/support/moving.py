"""The two ends of a move, and a client that follows it."""

import contextlib
import copy
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor
from dataclasses import replace

from fedctl.base.errors import FedctlError
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from tests.lab.waiting import eventually


def on_host(plane, host):
    """The same control plane, as it is once it has moved there."""
    moved = copy.copy(plane)
    moved.host = host
    return moved


@contextlib.contextmanager
def writing_through_a_move(source, target):
    """It offers each write to both hosts, and checks that the new one has all that either confirmed.

    It gives a function for the longest time without a confirmed write.
    """
    old = load_target(str(source.kubeconfig), None)
    new = replace(old, server=f"https://{target.host.ip}:{source.port}")
    confirmed, stop = [], threading.Event()

    def write():
        for number in itertools.count():
            metadata = {"name": f"moving-{number}", "labels": {"writer": "moving"}}
            for side in (old, new):
                with contextlib.suppress(FedctlError), Cluster(side) as api:
                    path = "/api/v1/namespaces/default/configmaps"
                    api.request("POST", path, body={"metadata": metadata}, timeout=2, retry_for=0)
                    confirmed.append((metadata["name"], side.server, time.monotonic()))
                    break
            if stop.wait(0.1):
                return

    with ThreadPoolExecutor(1) as pool:
        work = pool.submit(write)
        try:
            eventually(lambda: len(confirmed) > 5)
            yield lambda: max(later[2] - earlier[2] for earlier, later in itertools.pairwise(confirmed))
            eventually(lambda: confirmed[-5][1] == new.server)
        finally:
            stop.set()
        work.result()
    stored = target.api.get("configmaps", "--selector=writer=moving")["items"]
    assert {obj["metadata"]["name"] for obj in stored} >= {name for name, _, _ in confirmed}
    assert [server for server, _ in itertools.groupby(entry[1] for entry in confirmed)] == [
        old.server,
        new.server,
    ]
