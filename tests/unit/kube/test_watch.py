import contextlib
import itertools
import json
import threading
import time

import pytest

from fedctl.base import progress
from fedctl.base.errors import CancelledError
from fedctl.base.objects import Ref, name_of
from fedctl.kube import watch
from fedctl.kube.errors import ApiError, TlsError, UnreachableError, WaitTimeoutError
from fedctl.kube.watch import poll, snapshots, wait_for
from tests.unit.kube.stand_ins import answer, eventually, hang_up, refuse, stay_silent, stream

PODS = Ref("v1", "Pod", namespace="ns")
QUIET = stream(then=stay_silent)


def listing(*names):
    return answer({"metadata": {"resourceVersion": "1"}, "items": [{"metadata": {"name": n}} for n in names]})


def event(change, name, version="2"):
    return {"type": change, "object": {"metadata": {"name": name, "resourceVersion": version}}}


def first_states(cluster, count, tick=20):
    with contextlib.closing(snapshots(cluster, PODS, tick=tick)) as states:
        return [[name_of(pod) for pod in state] for state in itertools.islice(states, count)]


def test_each_change_yields_the_whole_set_however_it_is_split(api, cluster):
    data = "".join(json.dumps(e) + "\n" for e in (event("ADDED", "b"), event("DELETED", "a"))).encode()
    api.script = [listing("a"), stream(data[:9], data[9:], then=stay_silent)]
    assert first_states(cluster, 3) == [["a"], ["a", "b"], ["b"]]


def test_a_quiet_watch_ticks(api, cluster):
    api.script = [listing("a"), QUIET]
    assert first_states(cluster, 3, tick=0.01) == [["a"]] * 3


def test_an_ended_watch_resumes_from_its_bookmark(api, cluster):
    api.script = [
        listing(),
        stream(event("BOOKMARK", "", "7")),
        stream(event("ADDED", "a"), then=stay_silent),
    ]
    assert first_states(cluster, 2) == [[], ["a"]]
    assert [seen.query.get("resourceVersion") for seen in api.seen] == [None, "1", "7"]


@pytest.mark.parametrize(
    "fault",
    [
        pytest.param(stream({"type": "ERROR", "object": {"code": 410, "reason": "Expired"}}), id="410-event"),
        pytest.param(refuse(410), id="410"),
        pytest.param(refuse(401), id="401"),
        pytest.param(refuse(503), id="503"),
        pytest.param(stream(b'{"type": "AD', then=hang_up), id="cut"),
        pytest.param(stream(b"<html>\n"), id="garbage"),
        pytest.param(QUIET, id="silent"),
    ],
)
def test_a_broken_watch_lists_again(api, cluster, monkeypatch, fault):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 0)
    monkeypatch.setattr(watch, "SILENCE_SECONDS", 0.5)
    api.script = [listing("a"), fault, listing("b"), QUIET]
    assert first_states(cluster, 2) == [["a"], ["b"]]


def test_a_forbidden_watch_raises(api, cluster):
    api.script = [listing(), refuse(403)]
    with pytest.raises(ApiError, match="cannot watch Pod ns"):
        first_states(cluster, 2)


def test_an_outage_that_lasts_raises(api, cluster, monkeypatch):
    monkeypatch.setattr(watch, "OUTAGE_SECONDS", 0)
    api.script = [listing(), hang_up]
    with pytest.raises(UnreachableError):
        first_states(cluster, 2)


def test_closing_frees_the_connection(api, cluster):
    api.script = [listing(), stream(event("ADDED", "a"), then=stay_silent)]
    first_states(cluster, 2)
    assert api.hung_up.wait(2)
    assert eventually(lambda: not any(t.name.startswith("watch") for t in threading.enumerate()))


def test_a_wait_times_out_on_a_silent_server(api, cluster):
    api.script = [listing(), QUIET]
    with pytest.raises(WaitTimeoutError, match=r"timed out after 0\.2 s waiting for a Pod"):
        wait_for(cluster, PODS, bool, timeout=0.2, what="a Pod")


def test_a_wait_with_no_time_still_looks_once(api, cluster):
    api.script = [listing("a"), QUIET]
    assert len(wait_for(cluster, PODS, bool, timeout=0, what="a Pod")) == 1


def test_cancelling_ends_waits_without_a_limit(api, cluster):
    api.script = [listing(), QUIET]
    threading.Timer(0.3, cluster.cancel.set).start()
    with pytest.raises(CancelledError):
        wait_for(cluster, PODS, bool, timeout=None, what="a Pod")
    with pytest.raises(CancelledError):
        poll(cluster, lambda: None, timeout=None, what="nothing")


def test_poll_takes_failures_for_not_yet_and_false_for_a_result(api, cluster):
    api.script = [refuse(403), refuse(404), answer(False)]
    assert (
        poll(cluster, lambda: cluster.request("GET", "/").json(), timeout=9, what="it", interval=0) is False
    )


def test_poll_ends_on_time_and_quotes_the_last_failure(api, cluster):
    api.script = [refuse(503, message="still starting")]
    started = time.monotonic()
    with pytest.raises(WaitTimeoutError, match=r"last error: .*still starting"):
        poll(cluster, lambda: cluster.list(PODS), timeout=0.3, what="the API")
    assert time.monotonic() - started < 5


def test_poll_does_not_wait_out_a_wrong_certificate(connect):
    cluster = connect(tls_server_name="other.test")
    with pytest.raises(TlsError):
        poll(cluster, lambda: cluster.list(PODS), timeout=5, what="the API")


@pytest.mark.parametrize(("starting_seconds", "is_shown"), [(30, False), (0, True)])
def test_poll_shows_a_failure_only_once_it_has_lasted(api, cluster, monkeypatch, starting_seconds, is_shown):
    monkeypatch.setattr("fedctl.kube.waiting._QUIET_SECONDS", 0)
    monkeypatch.setattr("fedctl.kube.watch._STARTING_SECONDS", starting_seconds)
    api.script, told = [refuse(403, message="still starting"), answer(True)], []
    with progress.telling(told.append):
        poll(cluster, lambda: cluster.request("GET", "/").json(), timeout=9, what="it", interval=0)
    assert ["still starting" in text for text in told] == [is_shown]
