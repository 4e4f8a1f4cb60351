"""Every certificate of a control plane: who signs it, whom it names and what it is for."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

from fedctl.config.models.config import Config
from fedctl.config.well_known import ADMIN_USER

AUTHORITIES = {"ca": "karmada", "front-proxy-ca": "front-proxy-ca", "etcd-ca": "etcd-ca"}
"""File name and common name."""

OTHER = "other-"
"""During a rotation, this prefix names the CA or signing key that is trusted and does not sign: the new or the old."""

ADMIN = "karmada"
"""In system:masters, which nothing can revoke. fedctl itself uses it."""
REVOCABLE_ADMIN = "admin"
"""For the kubeconfig that fedctl hands out."""
ADMIN_GROUP = "admin.group"
"""The file with that certificate's group. A binding makes the group an administrator, and revoking replaces it."""
SCRAPER = "metrics-client"
"""With it, Prometheus may read the API servers' metrics and nothing else."""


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
    # etcd's HTTP gateway connects to etcd itself with the serving certificate.
    Leaf("etcd-server", "etcd-ca", "karmada-etcd-server", "both", service="etcd"),
    Leaf("etcd-peer", "etcd-ca", "karmada-etcd-peer", "both", service="etcd"),
    Leaf("etcd-client", "etcd-ca", "karmada-etcd-client"),
    Leaf("aggregated-apiserver-etcd-client", "etcd-ca", "karmada-aggregated-apiserver-etcd-client"),
)

# An estimator answers any client that its CA signed, which must not include members' agents.
ESTIMATOR_AUTHORITY = "estimator-ca"

ADDON_LEAVES = (
    Leaf("descheduler-client", "ca", "system:karmada:descheduler"),
    Leaf("search-client", "ca", "system:karmada:search"),
    Leaf("metrics-adapter-client", "ca", "system:karmada:metrics-adapter"),
    Leaf(SCRAPER, "ca", "fedctl:metrics"),
    Leaf("search", "ca", "karmada-search", "server", service="karmada-search"),
    Leaf("metrics-adapter", "ca", "karmada-metrics-adapter", "server", service="karmada-metrics-adapter"),
    Leaf("search-etcd-client", "etcd-ca", "karmada-search-etcd-client"),
    Leaf("scheduler-estimator-client", ESTIMATOR_AUTHORITY, "karmada-scheduler"),
    Leaf("descheduler-estimator-client", ESTIMATOR_AUTHORITY, "karmada-descheduler"),
)


def leaves_of(config: Config) -> list[Leaf]:
    """The certificates that this config calls for."""
    used = {file for entry in config.running for file in (*config.files_of(entry), f"{entry.identity}.crt")}
    used |= {f"{SCRAPER}.crt"} if config.addons.monitoring.enabled else set()
    estimators = [
        Leaf(f"estimator-of-{entry.member}", ESTIMATOR_AUTHORITY, entry.name, "server", service=entry.name)
        for entry in config.running
        if entry.member
    ]
    leaves = [*LEAVES, *(entry for entry in ADDON_LEAVES if f"{entry.name}.crt" in used), *estimators]
    return [entry for entry in leaves if entry.signer != "etcd-ca" or config.storage != "external"]


def handed_out(files: Mapping[str, str]) -> Leaf:
    """The certificate in the administrator's kubeconfig, for a control plane with these keys."""
    if ADMIN_GROUP in files:
        return Leaf(REVOCABLE_ADMIN, "ca", ADMIN_USER, group=files[ADMIN_GROUP])
    return leaf(ADMIN)


def leaf(name: str) -> Leaf:
    return next(entry for entry in (*LEAVES, *ADDON_LEAVES) if entry.name == name)
