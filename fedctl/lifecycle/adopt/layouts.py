"""How each installer lays a control plane out. docs/guides/adopt.md has the differences that users see."""

from collections.abc import Mapping
from typing import NamedTuple

from fedctl.base.objects import MANAGED_BY_LABEL, Obj, labels_of, name_of
from fedctl.config.components import ADDONS, COMPONENTS, ETCD, KUBE_CONTROLLER_MANAGER, Component
from fedctl.config.models.state import Installer

KARMADACTL_LABEL = "karmada.io/bootstrapping"
_CONTROLLERS = (
    "controllers=namespace,garbagecollector,serviceaccount-token,ttl-after-finished,bootstrapsigner,"
)
_IN_EVERY_LAYOUT = {
    *("allow-privileged=true", "authorization-mode=Node,RBAC", "enable-bootstrap-token-auth=true"),
    *("runtime-config=", "disable-admission-plugins=StorageObjectInUseProtection,ServiceAccount"),
    *("tls-min-version=VersionTLS13", "service-cluster-ip-range=10.96.0.0/12", "v=2", "v=4"),
    *("requestheader-allowed-names=front-proxy-client", "requestheader-extra-headers-prefix=X-Remote-Extra-"),
    *("requestheader-group-headers=X-Remote-Group", "requestheader-username-headers=X-Remote-User"),
    *(
        "leader-elect=true",
        "allocate-node-cidrs=true",
        "cluster-cidr=10.244.0.0/16",
        "node-cidr-mask-size=24",
    ),
    *("cluster-name=karmada-apiserver", "use-service-account-credentials=true", "snapshot-count=10000"),
    *("cluster-status-update-frequency=10s", "audit-log-maxage=0", "audit-log-maxbackup=0"),
    f"{_CONTROLLERS}tokencleaner,csrcleaner,csrsigning,clusterrole-aggregation",
}


class Layout(NamedTuple):
    installer: Installer
    prefix: str
    """Of its objects' names."""
    directories: tuple[str, ...]
    """Where its containers have their keys, their kubeconfig and etcd's data."""
    secrets: tuple[str, ...]
    """Those that only its Pods use, apart from the one with all the keys. An administrator's kubeconfig stays."""
    etcd: str = ETCD.name
    authorities: tuple[str, ...] = ("ca", "front-proxy-ca", "etcd-ca")
    """The CAs whose keys it keeps. fedctl makes the others anew."""
    aliases: Mapping[str, str] = {}
    """Its name for each key file that karmadactl names otherwise."""
    more_defaults: tuple[str, ...] = ()

    @property
    def keys(self) -> str:
        return f"{self.prefix}-cert"

    @property
    def etcd_signer(self) -> str:
        return "etcd-ca" if "etcd-ca" in self.authorities else "ca"

    @property
    def defaults(self) -> set[str]:
        """Arguments that nobody chose, each as NAME=VALUE."""
        return {*_IN_EVERY_LAYOUT, *self.more_defaults}

    def name_of(self, component: Component) -> str:
        if component is ETCD:
            return self.etcd
        if self.installer == "karmadactl" and component is KUBE_CONTROLLER_MANAGER:
            return component.name
        return f"{self.prefix}-{component.name.removeprefix('karmada-')}"


def _with_kubeconfigs(layout: Layout) -> Layout:
    own = [f"{layout.name_of(entry)}-config" for entry in (*COMPONENTS, *ADDONS) if entry.identity]
    return layout._replace(secrets=(*own, *layout.secrets))


KARMADACTL = _with_kubeconfigs(
    Layout(
        "karmadactl",
        "karmada",
        ("/etc/karmada/pki", "/etc/karmada/config", "/var/serving-cert", "/var/lib/karmada-etcd"),
        ("etcd-cert", "karmada-webhook-cert"),
    )
)


def of_the_chart(prefix: str) -> Layout:
    return Layout(
        "Helm",
        prefix,
        (
            *("/etc/karmada/pki", "/etc/kubernetes/pki", "/etc/etcd/pki", "/etc/kubeconfig"),
            *("/var/serving-cert", "/var/lib/etcd"),
        ),
        (f"{prefix}-webhook-cert", f"{prefix}-external-etcd-cert"),
        authorities=("ca",),
        aliases={"ca.crt": "server-ca.crt", "ca.key": "server-ca.key", "apiserver.crt": "karmada.crt"},
        more_defaults=("cluster-name=karmada", "v=5"),
    )


def of_the_operator(prefix: str) -> Layout:
    controllers = f"{_CONTROLLERS}csrcleaner,csrsigning,clusterrole-aggregation"
    return _with_kubeconfigs(
        Layout(
            "the operator",
            prefix,
            ("/etc/karmada/pki", "/etc/karmada/config", "/var/serving-cert", "/var/lib/etcd"),
            (f"{prefix}-etcd-cert", f"{prefix}-webhook-cert"),
            etcd=f"{prefix}-etcd",
            more_defaults=("cluster-name=karmada", "log-level=debug", controllers),
        )
    )


def layout_of(api_server: Obj) -> Layout:
    """By the API server's Deployment. The chart's labels are the user's, and Argo CD leaves no mark of Helm."""
    labels, prefix = labels_of(api_server), name_of(api_server).removesuffix("-apiserver")
    if labels.get(MANAGED_BY_LABEL) == "karmada-operator":
        return of_the_operator(prefix)
    return KARMADACTL if KARMADACTL_LABEL in labels else of_the_chart(prefix)
