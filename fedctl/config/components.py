"""The control plane's programs. Flags, config fields, images, workloads and phases derive from this table."""

from typing import Literal, NamedTuple

KARMADA_NAMESPACE = "karmada-system"
API_PORT = 5443


class Health(NamedTuple):
    port: int
    scheme: Literal["HTTP", "HTTPS"] = "HTTP"
    ready: str = "/healthz"
    live: str = "/healthz"


class Port(NamedTuple):
    name: str
    service: int
    container: int


class Component(NamedTuple):
    name: str
    """Of the workload, its container and its Service."""
    setting: str
    """Its section of the config."""
    program: str
    origin: Literal["etcd", "kubernetes", "karmada"]
    health: Health
    ports: tuple[Port, ...] = ()
    files: tuple[str, ...] = ()
    """The keys and certificates that it mounts."""
    identity: str = ""
    """The certificate in its kubeconfig."""
    lease: bool = False

    @property
    def flag(self) -> str:
        return f"karmada-{self.name}" if self.name == "kube-controller-manager" else self.name


def pair(name: str) -> tuple[str, str]:
    return f"{name}.crt", f"{name}.key"


ETCD = Component(
    "etcd",
    "etcd.local",
    "/usr/local/bin/etcd",
    "etcd",
    Health(2381, "HTTP", "/readyz", "/livez"),
    ports=(Port("client", 2379, 2379), Port("server", 2380, 2380)),
    files=("etcd-ca.crt", *pair("etcd-server"), *pair("etcd-peer")),
)
API_SERVER = Component(
    "karmada-apiserver",
    "components.karmadaAPIServer",
    "kube-apiserver",
    "kubernetes",
    # Restarting an API server does not bring its etcd back.
    Health(API_PORT, "HTTPS", "/readyz", "/livez?exclude=etcd"),
    ports=(Port("server", API_PORT, API_PORT),),
    files=(
        *("ca.crt", *pair("apiserver")),
        *("etcd-ca.crt", *pair("etcd-client")),
        *("front-proxy-ca.crt", *pair("front-proxy-client")),
        *("sa.key", "sa.pub"),
    ),
)
AGGREGATED_API_SERVER = Component(
    "karmada-aggregated-apiserver",
    "components.karmadaAggregatedAPIServer",
    "/bin/karmada-aggregated-apiserver",
    "karmada",
    Health(8443, "HTTPS", "/readyz", "/livez"),
    ports=(Port("server", 443, 8443),),
    files=(*pair("aggregated-apiserver"), "etcd-ca.crt", *pair("aggregated-apiserver-etcd-client")),
    identity="aggregated-apiserver-client",
)
KUBE_CONTROLLER_MANAGER = Component(
    "kube-controller-manager",
    "components.kubeControllerManager",
    "kube-controller-manager",
    "kubernetes",
    Health(10257, "HTTPS"),
    ports=(Port("server", 10257, 10257),),
    files=(*pair("ca"), "sa.key"),
    identity="kube-controller-manager-client",
    lease=True,
)
SCHEDULER = Component(
    "karmada-scheduler",
    "components.karmadaScheduler",
    "/bin/karmada-scheduler",
    "karmada",
    Health(10351),
    identity="scheduler-client",
    lease=True,
)
CONTROLLER_MANAGER = Component(
    "karmada-controller-manager",
    "components.karmadaControllerManager",
    "/bin/karmada-controller-manager",
    "karmada",
    Health(10357),
    identity="controller-manager-client",
    lease=True,
)
WEBHOOK = Component(
    "karmada-webhook",
    "components.karmadaWebhook",
    "/bin/karmada-webhook",
    "karmada",
    Health(8443, "HTTPS", "/readyz/", "/readyz/"),
    ports=(Port("webhook", 443, 8443),),
    files=pair("webhook"),
    identity="webhook-client",
)

COMPONENTS = (
    ETCD,
    API_SERVER,
    AGGREGATED_API_SERVER,
    KUBE_CONTROLLER_MANAGER,
    SCHEDULER,
    CONTROLLER_MANAGER,
    WEBHOOK,
)
