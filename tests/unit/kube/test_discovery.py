import signal
import threading
import time

import pytest

from fedctl.base.objects import Ref
from fedctl.kube.discovery import namespace_contents
from fedctl.kube.errors import ApiError
from fedctl.kube.http.retry import Retries
from tests.unit.kube.stand_ins import answer, refuse, stay_silent


def group(name, *versions):
    listed = [{"groupVersion": f"{name}/{version}"} for version in versions]
    return {"name": name, "preferredVersion": listed[0], "versions": listed}


def serving(**plurals):
    kinds = [
        {"name": name, "kind": kind, "namespaced": True, "verbs": ["list"]} for kind, name in plurals.items()
    ]
    return answer({"resources": kinds})


@pytest.fixture
def routes(api):
    one_item = answer({"items": [{"metadata": {"name": "a", "namespace": "ns"}}]})
    routes = {
        "/apis": answer({"groups": [group("zoo.test", "v2", "v1"), group("metrics.k8s.io", "v1beta1")]}),
        "/api/v1": serving(Event="events"),
        "/apis/zoo.test/v2": serving(Mouse="mice"),
        "/apis/zoo.test/v1": serving(Mouse="mice", Dodo="dodos"),
        "/apis/zoo.test/v2/namespaces/ns/mice": one_item,
        "/apis/zoo.test/v1/namespaces/ns/dodos": one_item,
    }
    api.script = [lambda call: routes.get(call.seen.path, refuse(403))(call)]
    return routes


@pytest.mark.usefixtures("routes")
def test_each_kind_is_listed_once_in_a_version_that_serves_it(cluster):
    assert [Ref.of(obj) for obj in namespace_contents(cluster, "ns")] == [
        Ref("zoo.test/v2", "Mouse", "a", "ns"),
        Ref("zoo.test/v1", "Dodo", "a", "ns"),
    ]


@pytest.mark.parametrize("path", ["/apis/zoo.test/v1", "/apis/zoo.test/v2/namespaces/ns/mice"])
def test_an_unavailable_group_is_not_taken_for_empty(cluster, routes, monkeypatch, path):
    monkeypatch.setattr(Retries, "wait_for_next", lambda *_: False)
    routes[path] = refuse(503)
    with pytest.raises(ApiError, match="503"):
        namespace_contents(cluster, "ns")


@pytest.mark.parametrize("path", ["/apis/zoo.test/v1", "/apis/zoo.test/v2/namespaces/ns/mice"])
def test_ctrl_c_does_not_wait_for_a_silent_server(cluster, routes, path):
    def interrupt(call):
        # The kernel may pick any thread, and then the main one is not woken.
        signal.pthread_kill(threading.get_ident(), signal.SIGINT)
        stay_silent(call)

    routes[path], started = interrupt, time.monotonic()
    # A job in a shell's background starts with SIGINT ignored.
    earlier = signal.signal(signal.SIGINT, signal.default_int_handler)
    try:
        with pytest.raises(KeyboardInterrupt):
            namespace_contents(cluster, "ns")
    finally:
        signal.signal(signal.SIGINT, earlier)
        cluster.cancel.set()
    assert time.monotonic() - started < 10
