"""One brief fault must not turn into a verdict."""

import pytest

from fedctl.health import control_plane
from fedctl.kube.errors import UnreachableError
from fedctl.kube.http import connect as dial
from fedctl.kube.http import retry
from fedctl.kube.stream.etcd import open_etcd
from fedctl.kube.watch import poll
from fedctl.member.join import discovery
from tests.unit.kube.stand_ins import answer, hang_up, refuse, stay_silent

FAULTS = pytest.mark.parametrize("fault", [hang_up, refuse(429), refuse(503)], ids=["reset", "429", "503"])


@FAULTS
def test_etcd_and_the_webhook_count_as_healthy(api, cluster, fault):
    labelled = answer({"metadata": {"labels": {"propagationpolicy.karmada.io/permanent-id": "1"}}})
    api.script = [fault, answer(b"ok"), fault, labelled]
    assert control_plane.storage(cluster).text == "healthy"
    assert control_plane.webhook(cluster).text == "a dry-run policy passes"


@FAULTS
def test_register_reads_cluster_info(api, cluster, fault):
    api.script = [fault, answer({"data": {"kubeconfig": "text"}})]
    assert discovery._fetch(cluster) == {"kubeconfig": "text"}


def test_one_stalled_request_does_not_use_up_a_wait(api, cluster, monkeypatch):
    monkeypatch.setattr(retry, "_AMPLE_TRY_SECONDS", 0)
    api.script = [stay_silent, answer({"a": 1})]
    assert poll(cluster, lambda: cluster.request("GET", "/").json(), timeout=3, what="it") == {"a": 1}


def test_a_backup_asks_again_for_a_port_forward_that_stalls(api, cluster, monkeypatch):
    monkeypatch.setattr(dial, "CONNECT_SECONDS", 1)
    api.script = [stay_silent, refuse(403, message="the second answer")]
    with (
        pytest.raises(UnreachableError, match="the second answer"),
        open_etcd(cluster, "ns", "etcd-0", cluster.target, cluster.cancel) as etcd,
    ):
        etcd.snapshot()


def test_a_retry_that_stalls_does_not_use_up_the_time_for_retrying(api, cluster, monkeypatch):
    """As when a connection that was idle for long is dropped, and the next request gets no answer."""
    monkeypatch.setattr(retry, "_AMPLE_TRY_SECONDS", 0)
    api.script = [hang_up, stay_silent, answer({"a": 1})]
    assert cluster.request("GET", "/", retry_for=3).json() == {"a": 1}
