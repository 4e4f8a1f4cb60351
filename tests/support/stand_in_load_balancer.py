"""A stand-in for a cloud's load balancer controller, which the lab lacks."""

import contextlib
import json

from tests.lab import network

IP = "10.78.0.1"


def assign(plane, **ingress):
    """Report an `ip` or a `hostname` on the API server's Service."""
    status = json.dumps({"status": {"loadBalancer": {"ingress": [ingress]}}})
    plane.kubectl(
        "patch", "service", "karmada-apiserver", "--subresource=status", "--type=merge", "-p", status
    )


@contextlib.contextmanager
def routed_to(cluster):
    """kube-proxy serves a load balancer's IP on any node that its packets reach."""
    network.configure(cluster.desk, f"route add {IP} via {cluster.ip}")
    try:
        yield
    finally:
        network.configure(cluster.desk, f"route delete {IP}")
