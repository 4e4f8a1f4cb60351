"""Writing to a control plane without a break, to see whether it stays available."""

import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from fedctl.base.errors import FedctlError
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually


class Writer:
    """Creates one ConfigMap after another, and remembers those that the server confirmed."""

    def __init__(self, api, label):
        self.api, self.label, self.confirmed = api, label, []
        self.stop = threading.Event()

    def write(self):
        for number in itertools.count():
            if self.stop.wait(0.1):
                return
            name = f"{self.label}-{number}"
            metadata = {"name": name, "namespace": "default", "labels": {"writer": self.label}}
            with contextlib.suppress(FedctlError):
                self.api.apply({"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata})
                self.confirmed.append((name, time.monotonic()))

    def await_more(self, timeout=30):
        goal = len(self.confirmed) + 5
        eventually(lambda: len(self.confirmed) >= goal, timeout)

    def longest_pause(self):
        return max(later - earlier for (_, earlier), (_, later) in itertools.pairwise(self.confirmed))


def writing(plane, label):
    return writing_through(plane.kubeconfig, label)


@contextlib.contextmanager
def writing_through(kubeconfig, label, seconds_to_recover=30):
    with Cluster(load_target(str(kubeconfig), None)) as api, ThreadPoolExecutor(1) as pool:
        writer = Writer(api, label)
        work = pool.submit(writer.write)
        try:
            writer.await_more()
            yield writer
            writer.await_more(seconds_to_recover)
        finally:
            writer.stop.set()
        work.result()
    stored = Kubectl(kubeconfig).get("configmaps", f"--selector=writer={label}")["items"]
    assert {obj["metadata"]["name"] for obj in stored} >= {name for name, _ in writer.confirmed}
    print(f"{len(writer.confirmed)} writes, longest pause {writer.longest_pause():.1f} s")
