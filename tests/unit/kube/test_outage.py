"""A server that goes away in the middle of a run, on a clock on which an outage lasts a second or two."""

import json
import subprocess
import sys
import threading
import time

import pytest

from fedctl.base import progress
from fedctl.base.errors import BusyError, CancelledError
from fedctl.base.objects import Ref
from fedctl.base.parallel import map_at_once
from fedctl.kube import lock
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http import retry
from fedctl.kube.http.connect import NotConnectedError
from fedctl.kube.http.limits import waiting_until
from fedctl.kube.lock import Lock
from fedctl.plane import engine
from fedctl.plane.access.admin import NoReadyPodError
from tests.unit.kube.stand_ins import StandInLeases, answer, hang_up, refuse, stay_silent

REF = Ref("v1", "ConfigMap", "note", "ns")
NOTE = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": "note", "namespace": "ns"}}


@pytest.fixture(autouse=True)
def quick_clock(monkeypatch):
    monkeypatch.setattr(retry, "FAULT_SECONDS", 0.2)
    monkeypatch.setattr(retry, "_QUIET_SECONDS", 0.2)
    monkeypatch.setattr(lock, "TRUSTED_SECONDS", 0.3)
    monkeypatch.setattr(lock, "RENEW_SECONDS", 0.1)


@pytest.fixture
def told():
    texts = []
    with progress.telling(texts.append):
        yield texts


def away_for(seconds, fault, then):
    back = time.monotonic() + seconds
    return lambda call: (fault if time.monotonic() < back else then)(call)


def seconds_to_fail(error, call):
    started = time.monotonic()
    with pytest.raises(error):
        call()
    return time.monotonic() - started


def refuse_connections(cluster, monkeypatch, times):
    dial, refusals = cluster.transport.dialer.dial, iter(range(times))

    def dial_or_refuse(*arguments):
        if next(refusals, None) is not None:
            raise NotConnectedError("connection refused")
        return dial(*arguments)

    cluster.close()
    monkeypatch.setattr(cluster.transport.dialer, "dial", dial_or_refuse)


def test_an_outage_may_last_longer_than_90_seconds():
    assert retry.OUTAGE_SECONDS > 90


@pytest.mark.parametrize("fault", [hang_up, stay_silent, refuse(503), refuse(500), refuse(429)])
def test_requests_wait_for_a_host_that_has_answered_and_warn_once(api, cluster, fault, told):
    cluster.get(REF)
    api.script = [away_for(1, fault, answer(NOTE))]
    assert map_at_once(lambda _: cluster.request("GET", "/", timeout=0.4).json(), range(3)) == [NOTE] * 3
    (warning,) = told
    assert "of the host cluster is not answering; fedctl keeps trying for up to 120 s" in warning


def test_an_outage_prints_nothing(api, pytestconfig):
    program = f"""
from fedctl.kube import client
from fedctl.kube.auth import target
from fedctl.kube.http import retry
retry._QUIET_SECONDS = 0
cluster = client.Cluster(target.Target("https://127.0.0.1:{api.port}", insecure=True))
cluster.request("GET", "/"), cluster.request("GET", "/")
"""
    api.script = [answer({}), hang_up, hang_up, answer({})]
    ran = subprocess.run([sys.executable, "-c", program], capture_output=True, cwd=pytestconfig.rootpath)
    assert (ran.returncode, ran.stdout, ran.stderr) == (0, b"", b"")


def test_a_call_that_nobody_hears_leaves_the_warning_to_the_next(api, cluster, told):
    cluster.get(REF)
    for listener in (progress.ignore, told.append):
        api.script = [away_for(0.6, hang_up, answer(NOTE))]
        with progress.telling(listener):
            cluster.get(REF)
    assert len(told) == 1


def test_one_reset_is_not_worth_a_warning(api, cluster, told, monkeypatch):
    monkeypatch.setattr(retry, "_QUIET_SECONDS", 3)
    api.script = [answer({}), hang_up, answer(NOTE)]
    assert (cluster.get(REF), cluster.get(REF), told) == ({}, NOTE, [])


def test_a_restarted_server_gets_a_moment_to_read_its_permissions(api, cluster, monkeypatch):
    monkeypatch.setattr(retry, "TRANSIENT_SECONDS", 1)
    api.script = [answer({}), refuse(403), answer(NOTE), refuse(403)]
    cluster.get(REF)
    refuse_connections(cluster, monkeypatch, times=5)
    assert cluster.get(REF) == NOTE
    refuse_connections(cluster, monkeypatch, times=1)
    assert seconds_to_fail(ApiError, lambda: cluster.get(REF)) < 5


def test_the_wait_ends_with_advice_that_works(api, cluster, monkeypatch):
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0.5)
    api.script = [answer({}), hang_up]
    cluster.get(REF)
    with pytest.raises(UnreachableError, match="Next: wait until the host cluster's API server is back"):
        cluster.get(REF)
    api.script = [answer(NOTE)]
    assert cluster.get(REF) == NOTE


def test_a_host_that_cannot_be_reached_gets_advice_at_once(api, connect):
    api.script = [answer(NOTE)]
    with pytest.raises(
        UnreachableError, match=r"cannot reach the host cluster.*\nNext: check .* --kubeconfig"
    ):
        connect(server="https://typo.test").get(REF)
    assert connect().get(REF) == NOTE


@pytest.mark.parametrize("command", ["status", "kubeconfig", "members list", "token list"])
def test_a_command_that_cannot_reach_its_cluster_names_a_flag_that_works(api, cli, home, command):
    for file, server in (("no-kubeconfig", "typo.test"), ("right", f"127.0.0.1:{api.port}")):
        cluster = {"server": f"https://{server}", "insecure-skip-tls-verify": True}
        (home / file).write_text(json.dumps({"clusters": [{"name": "", "cluster": cluster}]}))
    said = cli(*command.split()).err.splitlines()
    assert said[0].startswith("Error: cannot reach the ")
    assert said[-1].startswith("Next: check that the ")
    assert api.seen == []
    assert "cannot reach" not in cli(*command.split(), said[-1].split()[-1], "right").err
    assert api.seen


@pytest.mark.parametrize("fault", [hang_up, refuse(502)])
def test_a_load_balancer_with_no_server_behind_it_is_not_waited_for(api, cluster, fault, told):
    api.script = [fault]
    assert seconds_to_fail((ApiError, UnreachableError), lambda: cluster.get(REF)) < 5
    assert told == []


def test_a_broken_webhook_is_no_outage(api, cluster):
    api.script = [answer({}), refuse(500, message='Internal error occurred: failed calling webhook "a.b"')]
    cluster.get(REF)
    assert seconds_to_fail(ApiError, lambda: cluster.create(NOTE)) < 5


def test_a_control_plane_is_waited_for_if_silent_but_not_if_it_reports_a_failure(api, cluster):
    with Cluster(cluster.target, "control plane") as plane:
        plane.get(REF)
        api.script = [away_for(1, hang_up, answer(NOTE))]
        assert plane.get(REF) == NOTE
        api.script = [refuse(503)]
        assert seconds_to_fail(ApiError, lambda: plane.get(REF)) < 5


def test_short_limits_hold_in_an_outage(api, cluster):
    api.script = [answer({}), hang_up]
    cluster.get(REF)
    assert seconds_to_fail(UnreachableError, lambda: cluster.request("GET", "/", retry_for=0.2)) < 5
    with waiting_until(time.monotonic() + 0.3):
        assert seconds_to_fail(UnreachableError, lambda: cluster.get(REF)) < 5
    threading.Timer(0.3, cluster.cancel.set).start()
    assert seconds_to_fail(CancelledError, lambda: cluster.get(REF)) < 5


class StandInHost:
    """A lease, and the other writes that were carried out."""

    def __init__(self):
        self.leases, self.written = StandInLeases(), []

    def __call__(self, call):
        if "/leases" in call.seen.path:
            return self.leases(call)
        self.written.append(call.seen.body)
        return answer(call.seen.body)(call)


@pytest.fixture
def host(api):
    api.script = [StandInHost()]
    return api.script[0]


def test_the_lock_outlasts_an_outage_if_nobody_took_it(api, cluster, host):
    with Lock(cluster, "ns", "upgrade") as held:
        away = time.monotonic()
        api.script = [away_for(1.5, hang_up, host)]
        time.sleep(0.4)
        held.check()
        assert time.monotonic() - away > 1.5
        api.script = [away_for(1, hang_up, host)]
        cluster.create(NOTE)
    assert (host.written, host.leases.lease) == ([NOTE], None)


def test_a_write_is_not_repeated_if_the_lock_was_taken_in_the_outage(api, cluster, host):
    with Lock(cluster, "ns", "upgrade") as held:
        held.check()
        api.script = [away_for(1.5, hang_up, host)]
        threading.Timer(0.5, host.leases.hold, [0]).start()
        with pytest.raises(BusyError, match="taken over by ada@desk"):
            cluster.create(NOTE)
    assert host.written == []


def test_the_lock_names_an_outage_that_does_not_end(api, cluster, host, monkeypatch):
    monkeypatch.setattr(retry, "OUTAGE_SECONDS", 0.5)
    with Lock(cluster, "ns", "upgrade") as held:
        api.script = [hang_up]
        time.sleep(0.4)
        with pytest.raises(UnreachableError, match="no answer from the host cluster"):
            held.check()
        api.script = [host]


def test_a_renewal_that_landed_late_does_not_cost_the_lock(api, cluster, host, monkeypatch):
    monkeypatch.setattr(lock, "RENEW_SECONDS", 60)
    monkeypatch.setattr(lock, "TRUSTED_SECONDS", 0)
    with Lock(cluster, "ns", "upgrade") as held:
        api.seen.clear()
        api.script = [host, refuse(409, "Conflict"), host]
        held.check()
        assert [seen.method for seen in api.seen] == ["GET", "PUT", "GET", "PUT"]


@pytest.mark.parametrize("fault", [hang_up, stay_silent, refuse(503)])
def test_a_failure_in_the_wake_of_an_outage_rolls_nothing_back(api, cluster, fault, monkeypatch):
    monkeypatch.setattr(engine, "_UNSETTLING_OUTAGE_SECONDS", 0.5)
    not_ready = NoReadyPodError("no karmada-apiserver Pod is ready")
    cluster.get(REF)
    assert engine.can_roll_back_after(not_ready, cluster)
    api.script = [away_for(2, fault, answer(NOTE))]
    assert cluster.request("GET", "/", timeout=0.2).json() == NOTE
    assert not engine.can_roll_back_after(not_ready, cluster)


def test_lone_failures_far_apart_do_not_stop_a_rollback(api, cluster, monkeypatch):
    monkeypatch.setattr(engine, "_UNSETTLING_OUTAGE_SECONDS", 0.5)
    cluster.get(REF)
    for _ in range(2):
        api.script = [refuse(503), answer(NOTE)]
        assert cluster.get(REF) == NOTE
        time.sleep(0.6)
    assert engine.can_roll_back_after(NoReadyPodError("no karmada-apiserver Pod is ready"), cluster)
