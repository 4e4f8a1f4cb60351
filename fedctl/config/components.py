"""The control plane's components. Flags, config fields, images, workloads and phases derive from this table."""

from typing import Literal, NamedTuple

KARMADA_NAMESPACE = "karmada-system"
API_PORT = 5443
ETCD_CLIENT_SERVICE = "etcd-client"


class Health(NamedTuple):
    port: int
    scheme: Literal["HTTP", "HTTPS"] = "HTTP"
    ready: str = "/healthz"
    live: str = "/healthz"


class Port(NamedTuple):
    name: str
    service: int
    container: int


class Metrics(NamedTuple):
    """Where /metrics is served. Over HTTPS, a client needs permission for that URL in the control plane."""

    port: int = 8080
    scheme: Literal["http", "https"] = "http"


class Requests(NamedTuple):
    """What a container asks for unless the user says otherwise. docs/reference/resource-use.md has the measurements."""

    cpu: str = "10m"
    memory: str = "64Mi"


class Api(NamedTuple):
    """An API group that a component serves through the API server."""

    version: str
    group: str
    group_priority: int = 2000
    version_priority: int = 10


class Component(NamedTuple):
    name: str
    """Of the workload, its container and its Service."""
    setting: str
    """Its section of the config."""
    program: str
    origin: Literal["etcd", "kubernetes", "karmada", "nginx"]
    health: Health
    ports: tuple[Port, ...] = ()
    files: tuple[str, ...] = ()
    """The keys and certificates that it mounts."""
    identity: str = ""
    """The certificate in its kubeconfig."""
    lease: bool = False
    apis: tuple[Api, ...] = ()
    member: str = ""
    """For an estimator, whose it is."""
    capabilities: tuple[str, ...] = ()
    """The file capabilities of its binary in the official image, which cannot be executed without them."""
    requests: Requests = Requests()
    metrics: Metrics = Metrics()

    @property
    def is_addon(self) -> bool:
        return self.setting.startswith("addons.")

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
    requests=Requests("50m", "64Mi"),
    metrics=Metrics(2381),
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
    capabilities=("NET_BIND_SERVICE",),
    requests=Requests("100m", "512Mi"),
    metrics=Metrics(API_PORT, "https"),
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
    apis=(Api("v1alpha1", "cluster.karmada.io"),),
    metrics=Metrics(8443, "https"),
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
    metrics=Metrics(10257, "https"),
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

MEMBER_FILTER = Component(
    "member-filter",
    "components.memberFilter",
    "nginx",
    "nginx",
    AGGREGATED_API_SERVER.health,
    files=(*pair("aggregated-apiserver"), *pair("front-proxy-client")),
    requests=Requests("10m", "32Mi"),
)
SIDECARS = {AGGREGATED_API_SERVER: MEMBER_FILTER}
"""By the component whose Pod each runs in. It takes that component's port, and follows its replicas."""

COMPONENTS = (
    ETCD,
    API_SERVER,
    AGGREGATED_API_SERVER,
    KUBE_CONTROLLER_MANAGER,
    SCHEDULER,
    CONTROLLER_MANAGER,
    WEBHOOK,
)

DESCHEDULER = Component(
    "karmada-descheduler",
    "addons.karmadaDescheduler",
    "/bin/karmada-descheduler",
    "karmada",
    Health(10358),
    files=("estimator-ca.crt", *pair("descheduler-estimator-client")),
    identity="descheduler-client",
    lease=True,
)
SEARCH = Component(
    "karmada-search",
    "addons.karmadaSearch",
    "/bin/karmada-search",
    "karmada",
    Health(8443, "HTTPS", "/readyz", "/livez"),
    ports=(Port("server", 443, 8443),),
    files=(*pair("search"), "etcd-ca.crt", *pair("search-etcd-client")),
    identity="search-client",
    apis=(Api("v1alpha1", "search.karmada.io"),),
    metrics=Metrics(8443, "https"),
)
METRICS_ADAPTER = Component(
    "karmada-metrics-adapter",
    "addons.karmadaMetricsAdapter",
    "/bin/karmada-metrics-adapter",
    "karmada",
    Health(8443, "HTTPS", "/readyz", "/healthz"),
    ports=(Port("server", 443, 8443),),
    files=pair("metrics-adapter"),
    identity="metrics-adapter-client",
    apis=(
        Api("v1beta1", "metrics.k8s.io", 100, 200),
        Api("v1beta1", "custom.metrics.k8s.io", 100, 200),
        Api("v1beta2", "custom.metrics.k8s.io", 100, 200),
    ),
)
ESTIMATOR = Component(
    "karmada-scheduler-estimator",
    "addons.karmadaSchedulerEstimator",
    "/bin/karmada-scheduler-estimator",
    "karmada",
    Health(10351),
    ports=(Port("grpc", 10352, 10352),),
)
"""What every member's estimator shares; `estimator_of` gives the one that runs."""

ADDONS = (DESCHEDULER, SEARCH, METRICS_ADAPTER, ESTIMATOR)


def etcd_members(count: int) -> list[str]:
    """The names of etcd's members, which are those of their Pods."""
    return [f"{ETCD.name}-{index}" for index in range(count)]


def estimator_kubeconfig(member: str) -> str:
    """The file with an estimator's read-only access to its member. It is stored with the keys."""
    return f"estimator-of-{member}.kubeconfig"


def estimator_of(member: str) -> Component:
    files = ("estimator-ca.crt", *pair(f"estimator-of-{member}"), estimator_kubeconfig(member))
    return ESTIMATOR._replace(name=f"{ESTIMATOR.name}-{member}", files=files, member=member)


SCHEDULER_WITH_ESTIMATORS = ("estimator-ca.crt", *pair("scheduler-estimator-client"))
"""What the scheduler mounts once any member has an estimator."""
