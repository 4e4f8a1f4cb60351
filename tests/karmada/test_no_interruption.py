"""What clients see while a control plane's Pods are replaced."""

import re
import time

import pytest

from tests.lab.waiting import eventually
from tests.support import releases
from tests.support.planes import Plane
from tests.support.probing import probing

pytestmark = pytest.mark.timeout(1800)

# The API server keeps an HTTP/1.1 connection to a webhook, and never repeats a POST that crosses with its closing.
CLOSED_BY_A_WEBHOOK = re.compile(
    r"failed to call webhook: .*(EOF|connection reset|server closed idle connection)"
)
# etcd drops a write that reaches its leader just as that hands over, which each member may do once.
DROPPED_BY_ETCD = re.compile("etcdserver:")
# The aggregated API server refuses requests a moment before it closes its connections, and has no flag against that.
REFUSED_WHILE_STOPPING = re.compile(r"GET /apis/cluster\.karmada\.io/.*apiserver is shutting down")
WEBHOOK_PODS, AGGREGATED_PODS, ETCD_PODS = 2, 2, 3


def unexplained_failures(probe, *, replaces_etcd=False):
    """All but the three that the manual names, of which each Pod that stops can cause one."""
    failures = [text for _, text in probe.failures]
    for cause, limit in (
        (CLOSED_BY_A_WEBHOOK, WEBHOOK_PODS),
        (REFUSED_WHILE_STOPPING, AGGREGATED_PODS),
        (DROPPED_BY_ETCD, ETCD_PODS * replaces_etcd),
    ):
        if len(explained := list(filter(cause.search, failures))) <= limit:
            failures = [text for text in failures if text not in explained]
    return failures


def await_old_pods_gone(plane):
    eventually(lambda: len(plane.get("pods")["items"]) == len(plane.pods()), 120, 1)


@releases.needs(releases.PREVIOUS)
def test_under_ha_no_request_fails_in_a_renewal_an_upgrade_or_a_change_of_settings(fedctl, lab):
    with lab.up("available") as host:
        host.take_cpu_priority()
        releases.load_images(releases.PREVIOUS, host)
        plane = Plane(fedctl, host, karmada=True, storage="PVC")
        plane.install("--profile=ha", f"--karmada-version={releases.PREVIOUS}", timeout=600)

        def failures_in(*command, replaced):
            before = plane.pod_uids()[replaced]
            with probing(plane) as probe:
                plane.run(*command, timeout=900)
                await_old_pods_gone(plane)
            assert probe.sent > 100
            assert not before & plane.pod_uids()[replaced]
            return unexplained_failures(probe, replaces_etcd=replaced == "etcd")

        assert failures_in("certs", "renew", replaced="karmada-apiserver") == []
        assert failures_in("upgrade", "apply", replaced="karmada-aggregated-apiserver") == []
        setting = "--karmada-apiserver-extra-args=--event-ttl=2h"
        assert failures_in("init", setting, replaced="karmada-apiserver") == []
        assert failures_in("init", "--etcd-extra-args=--snapshot-count=9000", replaced="etcd") == []


def test_under_ha_a_client_with_both_cas_sees_no_failure_in_a_ca_rotation(fedctl, lab):
    with lab.up("rotating") as host:
        host.take_cpu_priority()
        plane = Plane(fedctl, host, karmada=True, storage="PVC")
        plane.install("--profile=ha", timeout=600)
        for flag in ("--until=trust", "--yes"):
            # The first stage rewrites the kubeconfig, so the second probe has the new bundle.
            with probing(plane) as probe:
                plane.run("certs", "rotate-ca", flag, timeout=1200)
            assert probe.sent > 100
            assert unexplained_failures(probe, replaces_etcd=True) == []


def test_a_single_replica_pauses_only_briefly_in_a_renewal(fedctl, lab):
    with lab.up("single") as host:
        host.take_cpu_priority()
        plane = Plane(fedctl, host, karmada=True)
        plane.install()
        with probing(plane) as probe:
            plane.run("certs", "renew")
            await_old_pods_gone(plane)
        assert probe.longest_pause < 10


def test_once_init_has_replaced_a_single_replica_every_request_is_answered(fedctl, lab):
    with lab.up("switching") as host:
        host.take_cpu_priority()
        plane = Plane(fedctl, host, karmada=True)
        plane.install()
        for server in ("karmada-apiserver", "karmada-aggregated-apiserver", "karmada-webhook"):
            before = plane.pod_uids()[server]
            with probing(plane) as probe:
                plane.init(f"--{server}-extra-args=--v=1")
                ended, sent_by_then = time.monotonic(), probe.sent
                time.sleep(2)
            assert probe.sent > sent_by_then + 10
            assert not before & plane.pod_uids()[server]
            assert [text for began, text in probe.failures if began > ended] == []
