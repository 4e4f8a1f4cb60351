"""A stand-in for karmada-aggregated-apiserver, where that program is absent.

It keeps Clusters in this process. In the Pod, behind the real member filter, a relay leads to it. Like the real
one, it runs no admission and stores the whole of a status update. It leaves authorization to the API server.
"""

import contextlib
import itertools
import json
import ssl
import threading
import uuid
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from urllib.parse import parse_qsl, urlsplit

from fedctl.cert import issue, pem
from tests.lab import images
from tests.support.stand_in_api import merged_with

IMAGE = "docker.io/lab/stand-in-cluster-api:1"
GROUP_VERSION = "cluster.karmada.io/v1alpha1"
_PATH = f"/apis/{GROUP_VERSION}"
_DISCOVERY = {
    "kind": "APIResourceList",
    "apiVersion": "v1",
    "groupVersion": GROUP_VERSION,
    "resources": [{"name": "clusters", "kind": "Cluster", "namespaced": False, "verbs": ["get", "list"]}],
}


def _stored_form(sent, uid, version):
    """With the name and the ID first, as Go writes them."""
    metadata = (
        {"name": sent["metadata"]["name"]} | sent["metadata"] | {"uid": uid, "resourceVersion": version}
    )
    spec = {key: sent["spec"][key] for key in sorted(sent["spec"], key=lambda key: key != "id")}
    return {"kind": "Cluster", "apiVersion": GROUP_VERSION, "metadata": metadata, "spec": spec} | {
        "status": sent.get("status") or {}
    }


class _Clusters:
    def __init__(self):
        self._by_name, self._versions = {}, map(str, itertools.count(1))

    def answer(self, method, path, query, sent):
        if path in ("/readyz", "/livez", _PATH):
            return 200, _DISCOVERY
        if not path.startswith(f"{_PATH}/clusters"):
            return 404, None
        name = path.removeprefix(f"{_PATH}/clusters").strip("/").removesuffix("/status")
        is_real = "dryRun" not in query and not (sent or {}).get("dryRun")
        target = self._by_name if is_real else dict(self._by_name)
        if method == "GET" and not name:
            only = query.get("fieldSelector", "").removeprefix("metadata.name=")
            items = [cluster for key, cluster in target.items() if only in ("", key)]
            return 200, {"kind": "ClusterList", "apiVersion": GROUP_VERSION, "metadata": {}, "items": items}
        if method == "POST":
            made = _stored_form(sent, str(uuid.uuid4()), next(self._versions))
            return (201, made) if target.setdefault(sent["metadata"]["name"], made) is made else (409, None)
        if name not in target:
            return 404, None
        if method in ("PUT", "PATCH"):
            sent = merged_with(target[name], sent) if method == "PATCH" else sent
            sent = sent if path.endswith("/status") else sent | {"status": target[name]["status"]}
            target[name] = _stored_form(sent, target[name]["metadata"]["uid"], next(self._versions))
        return 200, target.pop(name) if method == "DELETE" else target[name]


def _handler(clusters):
    class Handler(BaseHTTPRequestHandler):
        protocol_version = "HTTP/1.1"

        def handle_one_request(self):
            with contextlib.suppress(OSError):
                return super().handle_one_request()
            self.close_connection = True
            return None

        def answer(self):
            url, sent = urlsplit(self.path), self.rfile.read(int(self.headers.get("Content-Length", 0)))
            code, body = clusters.answer(
                self.command, url.path, dict(parse_qsl(url.query)), json.loads(sent or "null")
            )
            failure = {"kind": "Status", "apiVersion": "v1", "status": "Failure", "code": code}
            data = json.dumps(body or failure, separators=(",", ":")).encode() + b"\n"
            self.send_response(code)
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(data)))
            self.end_headers()
            self.wfile.write(data)

        do_GET = do_POST = do_PUT = do_PATCH = do_DELETE = answer  # noqa: N815

        def log_message(self, *_):
            pass

    return Handler


@contextlib.contextmanager
def stand_in_cluster_api(lab, host, folder):
    """Gives the flags with which `init` runs it."""
    authority, credentials = issue.new_authority("stand-in", issue.new_key()), folder / "stand-in.pem"
    credentials.write_text(pem.certificate_text(authority.certificate) + pem.key_text(authority.key))
    tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    tls.load_cert_chain(credentials)
    with ThreadingHTTPServer((lab.desk_ip, 0), _handler(_Clusters())) as server:
        server.socket = tls.wrap_socket(server.socket, server_side=True, do_handshake_on_connect=False)
        relay = folder / "relay"
        relay.write_text(
            '#!/bin/sh\ncase "$*" in *--help*) exit;; esac\ntrap exit TERM\n'
            f"nc -ll -p 8444 -e nc {lab.desk_ip} {server.server_port} &\nwait\n"
        )
        host.load(images.Image([IMAGE], images.busybox() | {"/bin/karmada-aggregated-apiserver": str(relay)}))
        threading.Thread(target=server.serve_forever, daemon=True).start()
        try:
            yield ("--karmada-aggregated-apiserver-image", IMAGE)
        finally:
            server.shutdown()
