"""A stand-in for metrics-server, which the lab lacks. It reports one fixed usage for one node."""

import json
import ssl
import threading
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

from tests.lab.network import DESK_IP

API = "/apis/metrics.k8s.io/v1beta1"
USAGE = {"cpu": "123m", "memory": "456Mi"}


class _Handler(BaseHTTPRequestHandler):
    def do_GET(self):
        answer = self.server.answers.get(self.path.partition("?")[0])
        body = json.dumps(answer).encode()
        self.send_response(200 if answer else 404)
        self.send_header("Content-Type", "application/json")
        self.send_header("Content-Length", str(len(body)))
        self.end_headers()
        self.wfile.write(body)

    def log_message(self, *_):
        pass


def _answers(node):
    version = "metrics.k8s.io/v1beta1"
    nodes = {
        "name": "nodes",
        "singularName": "",
        "namespaced": False,
        "kind": "NodeMetrics",
        "verbs": ["get"],
    }
    return {
        API: {"apiVersion": "v1", "kind": "APIResourceList", "groupVersion": version, "resources": [nodes]},
        f"{API}/nodes/{node}": {
            "apiVersion": version,
            "kind": "NodeMetrics",
            "metadata": {"name": node},
            "timestamp": "2026-01-01T00:00:00Z",
            "window": "10s",
            "usage": USAGE,
        },
    }


class StandInMetricsServer(ThreadingHTTPServer):
    def __init__(self, cluster):
        super().__init__((DESK_IP, 0), _Handler)
        self.cluster, self.answers = cluster, _answers(cluster.name)
        tls = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        tls.load_cert_chain(cluster.folder / "pki/apiserver.crt", cluster.folder / "pki/apiserver.key")
        self.socket = tls.wrap_socket(self.socket, server_side=True, do_handshake_on_connect=False)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        place = {"name": "stand-in-metrics-server", "namespace": "kube-system"}
        self.cluster.apply(
            {
                "apiVersion": "v1",
                "kind": "Service",
                "metadata": place,
                "spec": {"type": "ExternalName", "externalName": DESK_IP},
            },
            {
                "apiVersion": "apiregistration.k8s.io/v1",
                "kind": "APIService",
                "metadata": {"name": "v1beta1.metrics.k8s.io"},
                "spec": {
                    "group": "metrics.k8s.io",
                    "version": "v1beta1",
                    "groupPriorityMinimum": 100,
                    "versionPriority": 100,
                    "insecureSkipTLSVerify": True,
                    "service": place | {"port": self.server_address[1]},
                },
            },
        )
        return self

    def __exit__(self, *_):
        self.cluster.kubectl("delete", "apiservice", "v1beta1.metrics.k8s.io")
        self.shutdown()
        self.server_close()
