import contextlib
import logging
import socket
import threading
import time
from concurrent.futures import ThreadPoolExecutor

import pytest

from fedctl.base import journal
from fedctl.base.errors import CancelledError, FedctlError, InputError
from fedctl.base.objects import Ref
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.paths import path_of
from tests.unit.kube.stand_ins import answer, hang_up, refuse, stay_silent, stream, trickle

REF = Ref("v1", "ConfigMap", "state", "ns")
CONFLICT = refuse(409, "Conflict")


def config_map(value, version="1"):
    metadata = {"name": "state", "namespace": "ns", "resourceVersion": version}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": {"key": value}}


@pytest.mark.parametrize(
    ("ref", "path"),
    [
        (Ref("v1", "Namespace", "a"), "/api/v1/namespaces/a"),
        (Ref("v1", "Endpoints", "a", "b"), "/api/v1/namespaces/b/endpoints/a"),
        (
            Ref("g.io/v1", "PropagationPolicy", namespace="b"),
            "/apis/g.io/v1/namespaces/b/propagationpolicies",
        ),
        (Ref("g.io/v1", "StorageClass"), "/apis/g.io/v1/storageclasses"),
        (Ref("g.io/v1", "Gateway"), "/apis/g.io/v1/gateways"),
        (Ref("g.io/v1", "ClusterRole", "system:a b?#"), "/apis/g.io/v1/clusterroles/system:a%20b%3F%23"),
    ],
)
def test_paths(ref, path):
    assert path_of(ref) == path


@pytest.mark.parametrize("name", ["..", "a/status"])
def test_a_name_cannot_lead_to_another_path(name):
    with pytest.raises(InputError, match="cannot be the name"):
        path_of(REF._replace(name=name))


def test_an_empty_name_does_not_delete_the_collection(api, cluster):
    with pytest.raises(ValueError, match="without a name"):
        cluster.delete(REF._replace(name=""))
    assert api.seen == []


def test_a_server_behind_a_path_prefix(api, connect):
    connect(server=f"https://127.0.0.1:{api.port}/k8s/clusters/c-1/").get(REF)
    assert api.seen[0].path == "/k8s/clusters/c-1/api/v1/namespaces/ns/configmaps/state"
    assert api.seen[0].headers.get_all("Host") == [f"127.0.0.1:{api.port}"]


def test_a_refusal_names_the_cluster_verb_and_object(api, cluster):
    api.script = [refuse(403, "Forbidden", "not for you")]
    with pytest.raises(ApiError) as caught:
        cluster.get(REF)
    assert str(caught.value) == "host cluster: cannot get ConfigMap ns/state: not for you (403 Forbidden)"
    assert (caught.value.status, caught.value.reason, caught.value.message) == (
        403,
        "Forbidden",
        "not for you",
    )
    assert len(api.seen) == 1


def test_a_redirect_is_not_followed(api, cluster):
    api.script = [answer(b"moved", 302, {"Location": "/login"})]
    with pytest.raises(ApiError, match="302 Found"):
        cluster.get(REF)
    assert len(api.seen) == 1


def test_a_web_page_is_not_taken_for_an_object(api, cluster):
    api.script = [answer(b"<html>")]
    with pytest.raises(FedctlError, match="did not answer in JSON"):
        cluster.get(REF)


@pytest.mark.parametrize(
    "fault",
    [*map(refuse, (429, 500, 502, 503, 504)), hang_up, stay_silent, stream(b"{", then=hang_up)],
    ids=["429", "500", "502", "503", "504", "reset", "stall", "cut-short"],
)
def test_a_brief_fault_is_retried(api, cluster, fault):
    cluster.request("GET", "/")
    api.script = [fault, answer({"ok": True})]
    assert cluster.request("GET", "/", timeout=0.4).json() == {"ok": True}


def test_retry_after_is_honoured(api, cluster):
    api.script = [refuse(429, headers={"Retry-After": "1"}), answer({})]
    started = time.monotonic()
    cluster.request("GET", "/")
    assert time.monotonic() - started >= 1


def test_retrying_ends(api, cluster):
    api.script = [refuse(503)]
    with pytest.raises(ApiError, match="503"):
        cluster.request("GET", "/", retry_for=0.3)
    assert 2 <= len(api.seen) <= 6


@pytest.mark.parametrize("fault", [stay_silent, stream(then=stay_silent), stream(then=trickle)])
def test_the_deadline_covers_the_whole_call(api, cluster, fault):
    api.script = [fault]
    with pytest.raises(UnreachableError, match=f"127.0.0.1:{api.port}: timed out"):
        cluster.request("GET", "/", timeout=0.2, retry_for=0)


def test_a_server_that_never_answered_is_not_waited_for(api, connect):
    api.stop()
    started = time.monotonic()
    with pytest.raises(UnreachableError, match=f"127.0.0.1:{api.port}: connection refused"):
        connect().get(REF)
    with pytest.raises(UnreachableError, match=r"typo\.test:443: the host name does not resolve"):
        connect(server="https://typo.test").get(REF)
    assert time.monotonic() - started < 5


def test_a_server_that_has_answered_is_waited_for(api, cluster):
    api.script = [answer({}, headers={"Connection": "close"})]
    cluster.get(REF)
    api.stop()
    started = time.monotonic()
    with pytest.raises(UnreachableError, match="connection refused"):
        cluster.request("GET", "/", retry_for=0.6)
    assert time.monotonic() - started > 0.2


def test_the_next_address_of_a_host_is_tried(api, cluster, monkeypatch):
    with socket.socket() as not_listening:
        not_listening.bind(("127.0.0.1", 0))
        addresses = [not_listening.getsockname(), ("127.0.0.1", api.port)]
        found = [(socket.AF_INET, socket.SOCK_STREAM, 0, "", address) for address in addresses]
        monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: found)
        assert cluster.get(REF) == {}


@pytest.mark.parametrize("fault", [stay_silent, refuse(429, headers={"Retry-After": "10"})])
def test_cancelling_ends_a_call_promptly(api, cluster, fault):
    cluster.get(REF)
    api.script = [fault]
    threading.Timer(0.1, cluster.cancel.set).start()
    started = time.monotonic()
    with pytest.raises(CancelledError):
        cluster.get(REF)
    assert time.monotonic() - started < 1


def test_cancelling_ends_a_name_lookup(connect, monkeypatch):
    cluster = connect(server="https://slow.test")
    monkeypatch.setattr(socket, "getaddrinfo", lambda *_, **__: cluster.cancel.set() or time.sleep(3))
    with pytest.raises(CancelledError):
        cluster.get(REF)


def test_a_create_whose_answer_was_lost_succeeds(api, cluster):
    api.script = [hang_up, CONFLICT, answer(config_map("ours", "2"))]
    assert cluster.create(config_map("ours", "")) == config_map("ours", "2")


def test_a_replace_whose_answer_was_lost_succeeds(api, cluster):
    api.script = [refuse(504), CONFLICT, answer(config_map("ours", "2"))]
    assert cluster.replace(config_map("ours")) == config_map("ours", "2")
    assert api.seen[-1].query["dryRun"] == "All"


@pytest.mark.parametrize("verb", ["create", "replace"])
def test_a_rival_write_is_not_taken_for_our_own(api, cluster, verb):
    api.script = [hang_up, CONFLICT, answer(config_map("theirs", "2")), answer(config_map("ours", "2"))]
    with pytest.raises(ApiError, match="409"):
        getattr(cluster, verb)(config_map("ours"))


def test_a_conflict_with_no_answer_lost_stands(api, cluster):
    api.script = [refuse(429), CONFLICT, answer(config_map("ours"))]
    with pytest.raises(ApiError, match="409"):
        cluster.create(config_map("ours"))


def test_a_delete_whose_answer_was_lost_counts(api, cluster):
    api.script = [hang_up, refuse(404)]
    assert [cluster.delete(REF), cluster.delete(REF)] == [True, False]


def test_a_list_starts_again_when_its_pages_expire(api, cluster):
    api.script = [
        answer({"metadata": {"continue": "next"}, "items": [{"n": "stale"}]}),
        refuse(410, "Expired"),
        answer({"metadata": {}, "items": [{"n": "fresh"}]}),
    ]
    assert cluster.list(REF._replace(name="")) == [{"apiVersion": "v1", "kind": "ConfigMap", "n": "fresh"}]


def test_thirty_threads_run_at_once_and_keep_their_connections(api, cluster):
    together = threading.Barrier(30, timeout=20)
    api.script = [lambda call: (together.wait(), answer(call.seen.body)(call))]
    with ThreadPoolExecutor(30) as threads:
        echoes = list(threads.map(lambda n: cluster.request("POST", "/", body=[n]).json(), range(90)))
    assert (echoes, api.connections) == ([[n] for n in range(90)], 30)


def test_the_debug_log_tells_a_dry_run_from_a_write(api, connect, caplog):
    api.script = [answer(config_map("a")), answer(config_map("a"))]
    with caplog.at_level(logging.DEBUG):
        for dry_run in (True, False):
            connect().apply(config_map("a"), dry_run=dry_run)
    assert [line.endswith(" dryRun") for line in caplog.messages if line.startswith("PATCH")] == [True, False]


def test_the_debug_log_holds_no_bodies_or_credentials(api, connect, caplog):
    api.script = [answer(config_map("s3cr3t"))]
    with caplog.at_level(logging.DEBUG):
        connect(token="s3cr3t").apply(config_map("s3cr3t"))
    assert "PATCH /api/v1/namespaces/ns/configmaps/state 200 " in caplog.text
    assert "s3cr3t" not in caplog.text


@pytest.mark.parametrize(
    ("script", "write", "summary"),
    [
        ([answer({})], lambda cluster: cluster.get(REF), "nothing was changed"),
        ([answer({})], lambda cluster: cluster.apply(config_map("a"), dry_run=True), "nothing was changed"),
        ([answer({})], lambda cluster: cluster.allowed("get", "", "pods"), "nothing was changed"),
        ([refuse(403)], lambda cluster: cluster.create(config_map("a")), "nothing was changed"),
        ([answer({})], lambda cluster: cluster.create(config_map("a")), f"fedctl created {REF} in the"),
        ([answer({})], lambda cluster: cluster.delete(REF), f"fedctl deleted {REF} in the"),
        (
            [hang_up, refuse(403)],
            lambda cluster: cluster.patch(REF, {}),
            f"fedctl may have changed {REF} in the",
        ),
    ],
)
def test_the_journal_has_each_write_that_may_have_landed(api, cluster, script, write, summary):
    cluster.get(REF)
    api.script, written = script, journal.Journal()
    with journal.keeping(written), contextlib.suppress(ApiError):
        write(cluster)
    assert written.summary().startswith(summary)


def test_a_query_arrives_as_it_was_given(api, cluster):
    query = {"labelSelector": "a.io/b in (c, d),e!=f", "continue": "x+y/z==&{李}%20", "empty": ""}
    cluster.request("GET", "/", query=query)
    assert api.seen[0].query == {key: value for key, value in query.items() if value}


@pytest.mark.parametrize("method", ["POST", "PUT", "PATCH", "DELETE"])
@pytest.mark.parametrize("body", [None, {}, {"a": None}])
def test_a_write_keeps_its_body_and_every_impersonated_group(api, connect, method, body):
    connect(as_user="ada", as_groups=("x", "y")).request(method, "/", body=body)
    (seen,) = api.seen
    assert (seen.body, seen.headers.get_all("Impersonate-Group")) == (body, ["x", "y"])
    assert seen.headers["User-Agent"].startswith("fedctl/")
