"""Kubeconfigs for a control plane, with karmadactl's names in them."""

from fedctl.base.documents import dump_yaml
from fedctl.base.objects import encode

CONTEXT = "karmada-apiserver"
ADMIN_USER = "karmada-admin"


def kubeconfig(server: str, ca: str, user: str, certificate: str, key: str) -> str:
    credentials = {"client-certificate-data": encode(certificate), "client-key-data": encode(key)}
    return dump_yaml(
        {
            "apiVersion": "v1",
            "kind": "Config",
            "clusters": [{"name": CONTEXT, "cluster": _cluster(server, ca)}],
            "users": [{"name": user, "user": credentials}],
            "contexts": [{"name": CONTEXT, "context": {"cluster": CONTEXT, "user": user}}],
            "current-context": CONTEXT,
        }
    )


def cluster_info(server: str, ca: str) -> str:
    """What discovery reads: one cluster with an empty name, and no credentials."""
    clusters = [{"name": "", "cluster": _cluster(server, ca)}]
    return dump_yaml({"apiVersion": "v1", "kind": "Config", "clusters": clusters})


def _cluster(server: str, ca: str) -> dict[str, str]:
    return {"server": server, "certificate-authority-data": encode(ca)}
