import os
import ssl
import tempfile

import pytest
from cryptography.hazmat.primitives.serialization import BestAvailableEncryption

from fedctl.base.errors import InputError
from fedctl.kube.errors import TlsError
from fedctl.kube.http import tls
from tests.unit.kube.certificates import issue
from tests.unit.kube.stand_ins import answer, tls_for


def test_a_chain_without_key_identifiers_or_key_usage_is_accepted(cluster):
    assert cluster.request("GET", "/version").status == 200


def test_an_intermediate_can_be_the_trust_anchor(api, ca, connect, tmp_path):
    intermediate = issue("intermediate", ca, authority=True)
    api.tls = tls_for(issue("api", intermediate, names=["127.0.0.1"]), tmp_path)
    assert connect(ca_pem=f"# Zertifikat für alle\n{intermediate.pem}").request("GET", "/").status == 200


@pytest.mark.parametrize(
    ("make_leaf", "problem"),
    [
        (
            lambda ca: issue("a", issue("other", authority=True), names=["127.0.0.1"]),
            "not signed by the expected",
        ),
        (lambda ca: issue("a", ca, names=["127.0.0.1"], days_left=-1), "expired"),
        (lambda ca: issue("a", ca, names=["elsewhere.test"]), "not valid for '127.0.0.1'"),
    ],
)
def test_a_bad_certificate_fails_at_the_first_try(api, ca, cluster, tmp_path, make_leaf, problem):
    api.tls = tls_for(make_leaf(ca), tmp_path)
    with pytest.raises(TlsError, match=f"127.0.0.1:{api.port}.*{problem}"):
        cluster.request("GET", "/version")
    assert (api.connections, api.seen) == (1, [])


def test_tls_server_name_is_the_name_that_is_checked(api, ca, connect, tmp_path):
    api.tls = tls_for(issue("common.test", ca, names=["inner.test"]), tmp_path)
    assert connect(tls_server_name="inner.test").request("GET", "/").status == 200
    api.tls = tls_for(issue("common.test", ca), tmp_path)
    with pytest.raises(TlsError, match="not valid for"):
        connect(tls_server_name="common.test").request("GET", "/")


def test_only_insecure_skips_the_check(connect):
    assert connect(ca_pem=None, insecure=True).request("GET", "/").status == 200
    with pytest.raises(TlsError):
        connect(ca_pem=None).request("GET", "/")


def test_without_a_ca_in_the_kubeconfig_the_error_names_ssl_cert_file(ca, connect, tmp_path, monkeypatch):
    with pytest.raises(TlsError, match="Next: set SSL_CERT_FILE to a PEM file"):
        connect(ca_pem=None).request("GET", "/")
    (tmp_path / "ca.pem").write_text(ca.pem)
    monkeypatch.setenv("SSL_CERT_FILE", str(tmp_path / "ca.pem"))
    assert connect(ca_pem=None).request("GET", "/").status == 200
    # A kubeconfig's own CA is the only one that counts, so the variable would be no help.
    with pytest.raises(TlsError) as refusal:
        connect(ca_pem=issue("other", authority=True).pem).request("GET", "/")
    assert refusal.value.next_step is None


def test_a_port_without_tls_is_reported_as_such(api, cluster):
    api.tls = None
    api.finish_request = lambda request, _: (request.recv(4096), request.sendall(b"HTTP/1.1 400 Bad\r\n\r\n"))
    with pytest.raises(TlsError, match="cannot agree on TLS"):
        cluster.request("GET", "/")


@pytest.fixture(params=["memfd", "shared memory", "neither"])
def on_every_system(request, monkeypatch, tmp_path):
    if request.param != "memfd":
        monkeypatch.delattr(os, "memfd_create", raising=False)
    if request.param == "neither":
        monkeypatch.setattr(tls, "_OPEN_FILES", tmp_path / "absent")


@pytest.mark.usefixtures("on_every_system")
def test_no_key_stays_on_disk_and_reconnecting_needs_none(api, ca, connect, tmp_path, monkeypatch):
    scratch = tmp_path / "scratch"
    scratch.mkdir()
    monkeypatch.setattr(tempfile, "tempdir", str(scratch))
    client = issue("ada", ca)
    cluster = connect(cert_pem=client.pem, key_pem=client.key_pem)
    api.script = [answer({}, headers={"Connection": "close"})]
    cluster.request("GET", "/")
    assert list(scratch.iterdir()) == []
    scratch.rmdir()
    cluster.request("GET", "/")
    assert (api.connections, [seen.client_name for seen in api.seen]) == (2, ["ada", "ada"])


@pytest.mark.usefixtures("on_every_system")
def test_unusable_key_material_is_an_input_error(ca, connect):
    client = issue("ada", ca)
    locked = client.key_as_pem(BestAvailableEncryption(b"password"))
    for fields, problem in [
        ({"cert_pem": client.pem, "key_pem": ca.key_pem}, "do not belong together"),
        ({"cert_pem": client.pem, "key_pem": locked}, "unencrypted PEM"),
        ({"ca_pem": "not a certificate"}, "not a certificate in PEM"),
        ({"tls_server_name": ".test"}, "tls-server-name is malformed"),
    ]:
        with pytest.raises(InputError, match=problem):
            connect(**fields).request("GET", "/")


def test_a_rejected_client_certificate_is_not_retried(api, connect):
    """With TLS 1.3 the verdict comes after the handshake, in place of the first answer."""

    def reject_and_wait(request, _):
        api.connections += 1
        with api.tls.wrap_socket(request.dup(), server_side=True, do_handshake_on_connect=False) as secured:
            with pytest.raises(ssl.SSLError):
                secured.do_handshake()
            # Closing with the request unread would reset the connection before the verdict is read.
            api.stopped.wait()

    api.finish_request = reject_and_wait
    stranger = issue("ada", issue("other", authority=True))
    with pytest.raises(TlsError, match="does not accept the client certificate"):
        connect(cert_pem=stranger.pem, key_pem=stranger.key_pem).request("GET", "/")
    assert api.connections == 1
