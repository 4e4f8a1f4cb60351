"""`fedctl.api.client`, used as a program would use it."""

import contextlib
import json
import os
import select
import socket
import sys
import tempfile
from concurrent.futures import ThreadPoolExecutor
from urllib.parse import urlsplit

import pytest
import urllib3
import websocket
from kubernetes.client import ApiClient, ApiException, CoreV1Api
from kubernetes.watch import Watch

from fedctl.api import FedctlError, Host, InputError, Reporter, client
from fedctl.base.objects import encode
from fedctl.kube.errors import TlsError
from fedctl.plane.access import admin
from tests.unit.kube.certificates import issue
from tests.unit.kube.stand_ins import StandInApi, answer, refuse, stay_silent, stream, tls_for
from tests.unit.kube.test_tunnel import frame, upgrade

CLUSTERS = "/apis/cluster.karmada.io/v1alpha1/clusters"


def listing(*items):
    return answer({"items": items}, headers={"Content-Type": "application/json"})


NAMESPACES = listing({"metadata": {"name": "shop"}})


def names_from(lent, **options):
    return [namespace.metadata.name for namespace in CoreV1Api(lent).list_namespace(**options).items]


@pytest.fixture
def kubeconfig(api, ca, tmp_path):
    def write(user=None, **cluster):
        reached = {"server": f"https://127.0.0.1:{api.port}", "certificate-authority-data": encode(ca.pem)}
        document = {
            "clusters": [{"name": "a", "cluster": reached | cluster}],
            "users": [{"name": "a", "user": user or {}}],
            "contexts": [{"name": "a", "context": {"cluster": "a", "user": "a"}}],
            "current-context": "a",
        }
        (tmp_path / "config").write_text(json.dumps(document))
        return Host(kubeconfig=str(tmp_path / "config"))

    return write


@pytest.mark.skipif(sys.platform != "linux", reason="only Linux has paths to memory")
@pytest.mark.parametrize("has_memfd", [True, False])
def test_a_client_certificate_needs_no_file(api, ca, kubeconfig, tmp_path, monkeypatch, has_memfd):
    if not has_memfd:
        monkeypatch.delattr(os, "memfd_create", raising=False)
    monkeypatch.setattr(tempfile, "tempdir", str(tmp_path / "absent"))
    ada = issue("ada", ca)
    host = kubeconfig({"client-certificate-data": encode(ada.pem), "client-key-data": encode(ada.key_pem)})
    api.script, files = [answer({}), NAMESPACES], set(tmp_path.rglob("*"))
    with client(host) as lent:
        assert isinstance(lent, ApiClient)
        assert names_from(lent) == ["shop"]
        assert set(tmp_path.rglob("*")) == files
    assert (api.seen[-1].path, api.seen[-1].client_name) == ("/api/v1/namespaces", "ada")


def test_a_write_carries_the_kubeconfigs_identity_and_not_fedctls_name(api, kubeconfig):
    with client(kubeconfig({"token": "t", "as": "ada", "as-groups": ["x", "y"]})) as lent:
        CoreV1Api(lent).create_namespace({"metadata": {"name": "shop"}})
    seen = api.seen[-1]
    assert (seen.method, seen.body) == ("POST", {"metadata": {"name": "shop"}})
    assert seen.headers.get_all("Authorization") == ["Bearer t"]
    assert (seen.headers["Impersonate-User"], seen.headers.get_all("Impersonate-Group")) == (
        "ada",
        ["x", "y"],
    )
    assert not seen.headers["User-Agent"].startswith("fedctl")


def test_a_member_is_reached_through_the_cluster_proxy(api, kubeconfig):
    api.script = [answer({}), answer({"metadata": {"name": "east"}}), NAMESPACES]
    with client(kubeconfig(server=f"https://127.0.0.1:{api.port}/prefix/"), member="east") as lent:
        assert names_from(lent) == ["shop"]
    assert api.seen[-1].path == f"/prefix{CLUSTERS}/east/proxy/api/v1/namespaces"


def test_an_unknown_member_is_named(api, kubeconfig):
    api.script = [answer({}), refuse(404), listing({"metadata": {"name": "east"}})]
    with pytest.raises(FedctlError, match="did you mean 'east'"), client(kubeconfig(), member="eest"):
        pass


@pytest.mark.parametrize("member", [None, ["east"], "..", "east/status"])
def test_a_wrong_member_does_not_lead_elsewhere(api, kubeconfig, member):
    with pytest.raises(InputError), client(kubeconfig(), member=member):
        pass
    assert api.seen == []


def test_a_rejected_token_is_renewed_once(api, kubeconfig, tmp_path):
    (token := tmp_path / "token").write_text("old")
    with client(kubeconfig({"tokenFile": str(token)})) as lent:
        token.write_text("new")
        api.script = [refuse(401), NAMESPACES, refuse(401)]
        assert names_from(lent) == ["shop"]
        with pytest.raises(ApiException, match="401"):
            names_from(lent)
    assert [seen.headers["Authorization"] for seen in api.seen[1:]] == ["Bearer old", *["Bearer new"] * 3]


@pytest.mark.parametrize("scheme", ["http", "https", "socks5"])
def test_proxy_url_beats_no_proxy(api, kubeconfig, start_proxy, server_tls, monkeypatch, scheme):
    monkeypatch.setenv("NO_PROXY", "*")
    proxy = start_proxy(api.port, socks=scheme == "socks5", tls=server_tls if scheme == "https" else None)
    api.script = [answer({}), NAMESPACES]
    with client(kubeconfig(**{"proxy-url": f"{scheme}://127.0.0.1:{proxy.port}"})) as lent:
        assert names_from(lent) == ["shop"]
    assert len(proxy.seen) == api.connections


def test_the_server_is_verified(api, kubeconfig, tmp_path):
    with client(kubeconfig()) as lent:
        api.tls = tls_for(issue("api", issue("other", authority=True), names=["127.0.0.1"]), tmp_path)
        with pytest.raises(TlsError, match="not signed by the expected"):
            names_from(lent)


def test_credentials_go_to_no_other_server(api, kubeconfig, server_tls, cleanup):
    other = StandInApi(server_tls)
    cleanup.callback(other.stop)
    elsewhere = f"https://127.0.0.1:{other.port}/"
    with client(kubeconfig({"token": "t"})) as lent:
        api.script = [answer(b"", 307, {"Location": elsewhere})]
        with pytest.raises(ApiException, match="307"):
            names_from(lent)
        with pytest.raises(urllib3.exceptions.HostChangedError):
            lent.call_api("GET", elsewhere)
    assert other.connections == 0


def test_the_packages_timeout_holds(api, kubeconfig):
    with client(kubeconfig()) as lent:
        assert CoreV1Api(lent).list_namespace(_preload_content=False).data == b"{}"
        api.script = [stay_silent]
        with pytest.raises(urllib3.exceptions.ReadTimeoutError):
            names_from(lent, _request_timeout=0.2)
    assert len(api.seen) == 3


def test_a_watch_gets_each_event_as_it_comes(api, kubeconfig):
    event = {"type": "ADDED", "object": {"metadata": {"name": "shop", "resourceVersion": "1"}}}
    api.script = [answer({}), stream(event, then=stay_silent)]
    with client(kubeconfig()) as lent:
        events = Watch().stream(CoreV1Api(lent).list_namespace, _request_timeout=10)
        with contextlib.closing(events):
            assert next(events)["object"].metadata.name == "shop"
    assert api.hung_up.wait(5)


def test_an_open_client_holds_up_no_other_call(kubeconfig):
    host = kubeconfig()

    def open_another():
        with client(host):
            return True

    with ThreadPoolExecutor(1) as thread, client(host):
        assert thread.submit(open_another).result(10)


def forward_to(port):
    def respond(call):
        upgrade(call)
        # A TLS socket is for one thread at a time, so the two directions take turns.
        frames = websocket.WebSocket()
        frames.sock, frames.connected = call.connection, True
        with (
            socket.create_connection(("127.0.0.1", port)) as pod,
            contextlib.suppress(websocket.WebSocketException),
        ):
            while not call.server.stopped.is_set():
                ready = select.select([pod, call.connection], [], [], 0.05)[0]
                if pod in ready:
                    if not (data := pod.recv(65536)):
                        return
                    call.wfile.write(frame(0, data))
                if call.connection in ready or call.connection.pending():
                    message = frames.recv_frame()
                    if message.opcode == websocket.ABNF.OPCODE_BINARY:
                        pod.sendall(message.data[1:])

    return respond


class Warnings(Reporter):
    def __init__(self):
        self.texts = []

    def warn(self, text):
        self.texts.append(text)


def test_a_hosts_kubeconfig_leads_through_a_port_forward(
    api, ca, kubeconfig, server_tls, cleanup, monkeypatch
):
    monkeypatch.setattr(admin, "_DIRECT_SECONDS", 0.1)
    plane, administrator = StandInApi(server_tls), issue("administrator", ca)
    cleanup.callback(plane.stop)
    plane.script = [NAMESPACES]
    files = {"ca.crt": ca.pem, "karmada.crt": administrator.pem, "karmada.key": administrator.key_pem}
    metadata = {"name": "api-0", "namespace": "karmada-system"}
    routes = {
        "services": listing({"metadata": metadata, "spec": {"ports": [{"nodePort": 32443}]}}),
        "karmada-cert": answer({"data": {name: encode(text) for name, text in files.items()}}),
        # Without nodes the published address is "localhost", which resolves in none of these tests.
        "nodes": listing(),
        "pods": listing(
            {"metadata": metadata, "status": {"conditions": [{"type": "Ready", "status": "True"}]}}
        ),
        "portforward": forward_to(plane.port),
    }
    api.script = [lambda call: routes.get(call.seen.path.rpartition("/")[2], refuse(404))(call)]
    host, warnings = Host(kubeconfig({"token": "for the host"}).kubeconfig, "", "karmada-system"), Warnings()
    with client(host, reporter=warnings) as lent:
        assert names_from(lent) == ["shop"]
    assert (plane.seen[-1].client_name, plane.seen[-1].headers["Authorization"]) == ("administrator", None)
    assert ["works through the host's API" in text for text in warnings.texts] == [True]
    with pytest.raises(ConnectionRefusedError):
        socket.create_connection(("127.0.0.1", urlsplit(lent.configuration.host).port))
