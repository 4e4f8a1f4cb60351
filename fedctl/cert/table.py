"""Every certificate of a control plane: who signs it, whom it names and what it is for."""

from typing import Literal, NamedTuple

AUTHORITIES = {"ca": "karmada", "front-proxy-ca": "front-proxy-ca", "etcd-ca": "etcd-ca"}
"""File name and common name."""

ADMIN = "karmada"


class Leaf(NamedTuple):
    name: str
    signer: str
    common_name: str
    usage: Literal["client", "server", "both"] = "client"
    group: str = ""
    service: str = ""
    """The Service whose names a server's certificate carries."""


LEAVES = (
    Leaf(ADMIN, "ca", "system:admin", group="system:masters"),
    Leaf("apiserver", "ca", "karmada-apiserver", "server", service="karmada-apiserver"),
    Leaf(
        "aggregated-apiserver",
        "ca",
        "karmada-aggregated-apiserver",
        "server",
        service="karmada-aggregated-apiserver",
    ),
    Leaf("webhook", "ca", "karmada-webhook", "server", service="karmada-webhook"),
    Leaf("aggregated-apiserver-client", "ca", "system:karmada:aggregated-apiserver"),
    Leaf("kube-controller-manager-client", "ca", "system:kube-controller-manager"),
    Leaf("scheduler-client", "ca", "system:karmada:scheduler"),
    Leaf("controller-manager-client", "ca", "system:karmada:controller-manager"),
    Leaf("webhook-client", "ca", "system:karmada:webhook"),
    Leaf("front-proxy-client", "front-proxy-ca", "front-proxy-client"),
    # etcd's HTTP gateway dials etcd itself with the serving certificate.
    Leaf("etcd-server", "etcd-ca", "karmada-etcd-server", "both", service="etcd"),
    Leaf("etcd-peer", "etcd-ca", "karmada-etcd-peer", "both", service="etcd"),
    Leaf("etcd-client", "etcd-ca", "karmada-etcd-client"),
    Leaf("aggregated-apiserver-etcd-client", "etcd-ca", "karmada-aggregated-apiserver-etcd-client"),
)


def leaf(name: str) -> Leaf:
    return next(entry for entry in LEAVES if entry.name == name)
