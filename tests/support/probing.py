"""Ten requests a second to a control plane, none of which is repeated."""

import contextlib
import itertools
import threading
import time
from concurrent.futures import ThreadPoolExecutor

from fedctl.base.errors import FedctlError
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.manifests.control_plane import dry_run_policy

_POLICIES = "/apis/policy.karmada.io/v1alpha1/namespaces/karmada-system/propagationpolicies"
# Through etcd, the aggregated API server and the webhook.
_REQUESTS = (
    ("GET", "/api/v1/namespaces/kube-system/configmaps/fedctl-install", {}),
    ("GET", "/apis/cluster.karmada.io/v1alpha1/clusters", {}),
    ("POST", _POLICIES, {"query": {"dryRun": "All"}, "body": dry_run_policy()}),
    ("POST", "/api/v1/namespaces/default/configmaps", {"body": {"metadata": {"generateName": "probe-"}}}),
)


class Probe:
    def __init__(self, target):
        self._target, self.sent, self.failures = target, 0, []

    def send(self, method, path, options):
        """On a connection of its own, as kubectl would."""
        began = time.monotonic()
        try:
            with Cluster(self._target, "control plane") as api:
                api.request(method, path, **options, timeout=15, retry_for=0)
        except FedctlError as error:
            when = f"{time.strftime('%T')}, after {time.monotonic() - began:.1f} s"
            self.failures.append((began, f"{when}, {method} {path}: {error.cause}"))

    @property
    def longest_pause(self):
        """In seconds, with failures less than a second apart counted as one pause."""
        longest, start, times = 0, None, sorted(began for began, _ in self.failures)
        for earlier, later in itertools.pairwise([float("-inf"), *times]):
            start = later if later - earlier > 1 else start
            longest = max(longest, later - start + 0.1)
        return longest


@contextlib.contextmanager
def probing(plane):
    probe, stop = Probe(load_target(str(plane.kubeconfig), None)), threading.Event()

    def pace(pool):
        started = time.monotonic()
        for request in itertools.cycle(_REQUESTS):
            if stop.wait(max(started + probe.sent / 10 - time.monotonic(), 0)):
                return
            probe.sent += 1
            pool.submit(probe.send, *request)

    with ThreadPoolExecutor(160) as pool:
        pacing = pool.submit(pace, pool)
        try:
            yield probe
        finally:
            stop.set()
            pacing.result()
    print(f"{len(probe.failures)} of {probe.sent} requests failed; longest pause {probe.longest_pause:.1f} s")
    print(*(text for _, text in sorted(probe.failures)[:10]), sep="\n")
