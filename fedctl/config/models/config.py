"""Every setting of a control plane, in the shape of karmadactl's `KarmadaInitConfig.spec`."""

from datetime import timedelta
from typing import Annotated, Any, Self

from pydantic import AfterValidator, BeforeValidator, Field, model_validator

from fedctl.base.durations import parse_duration
from fedctl.config.components import (
    ADDONS,
    API_PORT,
    COMPONENTS,
    ESTIMATOR,
    ETCD,
    KARMADA_NAMESPACE,
    SCHEDULER,
    SCHEDULER_WITH_ESTIMATORS,
    SIDECARS,
    Component,
    estimator_of,
)
from fedctl.config.models import values
from fedctl.config.models.audit import Audit
from fedctl.config.models.maintenance import Maintenance, Monitoring
from fedctl.config.models.member import MemberName
from fedctl.config.models.oidc import Oidc
from fedctl.config.models.pod import Limits, Proxy
from fedctl.config.models.section import (
    Count,
    Image,
    Labels,
    Name,
    Names,
    Namespace,
    PullPolicy,
    Registry,
    Section,
    Text,
    blank_or,
    listed,
)
from fedctl.config.models.urls import server_url
from fedctl.config.models.workload import Annotations, Sidecar, Tag, Workload
from fedctl.config.releases import KUBE_MIRRORS, release_of

Port = Annotated[Count, Field(ge=1, le=65535)]


class LocalEtcd(Workload):
    storage_mode: Annotated[str, AfterValidator(values.one_of("hostPath", "emptyDir", "PVC"))] = "hostPath"
    data_path: Annotated[str, blank_or(values.node_directory)] = "/var/lib/karmada-etcd"
    node_selector_labels: Labels = {}
    storage_classes_name: Name = ""
    pvc_size: Annotated[Text, AfterValidator(values.size)] = "5Gi"

    @property
    def asks_for_a_node(self) -> bool:
        """In hostPath mode, whether that is the user's choice and not the default."""
        return bool({"storage_mode", "data_path", "node_selector_labels"} & self.model_fields_set)


class ExternalEtcd(Section):
    endpoints: tuple[Annotated[str, AfterValidator(values.etcd_url)], ...] = ()
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    key_prefix: Text = ""


class Etcd(Section):
    local: LocalEtcd = Field(default_factory=LocalEtcd.left_out)
    external: ExternalEtcd = Field(default_factory=ExternalEtcd.left_out)


class Certificates(Section):
    ca_cert_file: str = ""
    ca_key_file: str = ""
    external_dns: tuple[Annotated[str, AfterValidator(values.certificate_name)], ...] = Field(
        default=(), alias="externalDNS"
    )
    external_ip: tuple[Annotated[str, AfterValidator(values.ip_address)], ...] = Field(
        default=(), alias="externalIP"
    )
    validity_period: Annotated[str, AfterValidator(values.lifetime)] = "8760h"
    key_algorithm: Annotated[
        str, AfterValidator(values.one_of("ECDSA-P256", "RSA-2048", "RSA-3072", "RSA-4096"))
    ] = "ECDSA-P256"


class SecretRef(Section):
    name: Name = ""


class HostCluster(Section):
    kubeconfig: str = ""
    context: Text = ""
    api_endpoint: Annotated[str, blank_or(server_url)] = ""
    secret_ref: SecretRef = Field(default_factory=SecretRef.left_out)
    domain: Annotated[str, blank_or(values.dns_name)] = ""


class PrivateRegistry(Section):
    registry: Registry = ""


class Images(Section):
    image_pull_policy: PullPolicy = "IfNotPresent"
    image_pull_secrets: Names = ()
    kube_image_mirror_country: Annotated[str, blank_or(values.one_of(*KUBE_MIRRORS))] = ""
    kube_image_registry: Registry = ""
    kube_image_tag: Tag = ""
    private_registry: PrivateRegistry = Field(default_factory=PrivateRegistry.left_out)
    helper_image: Image = ""
    fedctl_image: Image = ""
    karmada_image_registry: Registry = ""
    nginx_image_registry: Registry = ""

    @property
    def looks_for_mirrors(self) -> bool:
        return self.kube_image_mirror_country == "cn" and not self.private_registry.registry

    @property
    def karmada_registry(self) -> str:
        """Empty for Docker Hub's."""
        return self.private_registry.registry or self.karmada_image_registry


class Networking(Section):
    namespace: Namespace = KARMADA_NAMESPACE
    port: Port = 32443
    service_type: Annotated[str, AfterValidator(values.one_of("NodePort", "LoadBalancer", "ClusterIP"))] = (
        "NodePort"
    )
    advertise_port: Port | None = None
    load_balancer_class: Annotated[str, blank_or(values.label_key)] = ""
    ip_families: Annotated[
        tuple[Annotated[str, AfterValidator(values.one_of("IPv4", "IPv6"))], ...], BeforeValidator(listed)
    ] = Field(default=(), max_length=2)


class ApiServer(Workload):
    advertise_address: Annotated[str, blank_or(values.reachable_address)] = ""
    networking: Networking = Field(default_factory=Networking.left_out)
    service_annotations: Annotations = {}

    @property
    def published_port(self) -> int:
        networking = self.networking
        return networking.advertise_port or (
            networking.port if networking.service_type == "NodePort" else API_PORT
        )

    @property
    def node_port(self) -> int | None:
        """A load balancer's Service has one too, which Kubernetes picks unless the user did."""
        networking = self.networking
        is_chosen = networking.service_type == "LoadBalancer" and "port" in networking.model_fields_set
        return networking.port if networking.service_type == "NodePort" or is_chosen else None


class Components(Section):
    api_server: ApiServer = Field(default_factory=ApiServer.left_out, alias="karmadaAPIServer")
    aggregated_api_server: Workload = Field(
        default_factory=Workload.left_out, alias="karmadaAggregatedAPIServer"
    )
    kube_controller_manager: Workload = Field(default_factory=Workload.left_out)
    karmada_controller_manager: Workload = Field(default_factory=Workload.left_out)
    karmada_scheduler: Workload = Field(default_factory=Workload.left_out)
    karmada_webhook: Workload = Field(default_factory=Workload.left_out)
    member_filter: Sidecar = Field(default_factory=Sidecar.left_out)


class Addon(Workload):
    enabled: bool = False


def _fits_a_service_name(member: str) -> str:
    if len(estimator_of(member).name) > 63:
        raise ValueError(
            f"{member!r} is too long: the scheduler looks for a Service of at most 63 characters named after it"
        )
    return member


class Estimator(Workload):
    clusters: tuple[Annotated[MemberName, AfterValidator(_fits_a_service_name)], ...] = ()


class Addons(Section):
    karmada_descheduler: Addon = Field(default_factory=Addon.left_out)
    karmada_search: Addon = Field(default_factory=Addon.left_out)
    karmada_metrics_adapter: Addon = Field(default_factory=Addon.left_out)
    karmada_scheduler_estimator: Estimator = Field(default_factory=Estimator.left_out)
    monitoring: Monitoring = Field(default_factory=Monitoring.left_out)


class Config(Section):
    profile: Annotated[str, AfterValidator(values.one_of("default", "ha"))] = "default"
    failover: Annotated[str, AfterValidator(values.one_of("manual", "automatic"))] = "manual"
    encrypt_secrets: bool = True
    """Unless it is set, only a new install follows it: see `storage_keys.is_wanted`."""
    bootstrap_tokens: bool = True
    revocable_admin: bool = True
    """Unless it is set, only a new install follows it."""
    oidc: Oidc = Field(default_factory=Oidc.left_out)
    audit: Audit = Field(default_factory=Audit.left_out)
    certificates: Certificates = Field(default_factory=Certificates.left_out)
    etcd: Etcd = Field(default_factory=Etcd.left_out)
    host_cluster: HostCluster = Field(default_factory=HostCluster.left_out)
    images: Images = Field(default_factory=Images.left_out)
    components: Components = Field(default_factory=Components.left_out)
    addons: Addons = Field(default_factory=Addons.left_out)
    maintenance: Maintenance = Field(default_factory=Maintenance.left_out)
    proxy: Proxy = Field(default_factory=Proxy.left_out)
    resource_limits: Limits = {}
    karmada_version: Annotated[Text, blank_or(lambda version: release_of(version).karmada)] = ""
    crds: str = Field(default="", alias="karmadaCRDs")
    crds_sha256: Annotated[str, blank_or(values.sha256)] = Field(default="", alias="karmadaCRDsSHA256")
    karmada_data_path: str = ""
    karmada_pki_path: str = Field(default="", alias="karmadaPKIPath")
    wait_component_ready_timeout: Annotated[int, BeforeValidator(values.seconds)] = 300

    @model_validator(mode="after")
    def _take_profile(self) -> Self:
        """A profile changes defaults only, so what it sets stays out of the stored settings."""
        for component in (*COMPONENTS, *ADDONS) if self.profile == "ha" else ():
            section = self.workload(component)
            defaults: dict[str, object] = (
                {"replicas": 3, "storage_mode": "PVC"} if component is ETCD else {"replicas": 2}
            )
            section.__dict__.update({k: v for k, v in defaults.items() if k not in section.model_fields_set})
        return self

    def at(self, path: str) -> Any:
        """The value at a dotted path of the file's own key names."""
        value: Any = self
        for key in path.split("."):
            fields = type(value).model_fields
            value = getattr(value, next(name for name in fields if fields[name].alias == key))
        return value

    def workload(self, component: Component) -> Workload:
        settings: Workload = self.at(component.setting)
        return settings

    @property
    def storage(self) -> str:
        """hostPath, emptyDir, PVC or external."""
        return "external" if self.etcd.external.endpoints else self.etcd.local.storage_mode

    @property
    def has_own_encryption(self) -> bool:
        """The user gives the API server a file that says how to encrypt."""
        names = (entry.name.replace("_", "-") for entry in self.components.api_server.extra_args)
        return "encryption-provider-config" in names

    @property
    def running(self) -> tuple[Component, ...]:
        """The components that this config deploys."""
        return (
            *(entry for entry in COMPONENTS if entry is not ETCD or self.storage != "external"),
            *(entry for entry in ADDONS if entry is not ESTIMATOR and self.at(f"{entry.setting}.enabled")),
            *map(estimator_of, self.estimated),
        )

    @property
    def containers(self) -> tuple[Component, ...]:
        """Those components, and their sidecars."""
        return (*self.running, *SIDECARS.values())

    @property
    def estimated(self) -> list[str]:
        """The members that have an estimator."""
        return sorted(set(self.addons.karmada_scheduler_estimator.clusters))

    @property
    def schedules(self) -> dict[str, str]:
        """By the name of each task that has a CronJob."""
        own, monitoring = self.maintenance, self.addons.monitoring
        tasks = {"backup": own.backup, "drill": own.drill, "defrag": own.defrag, "renewal": own.renewal}
        given = {name: task.schedule for name, task in tasks.items() if task.schedule}
        return given | ({"metrics": monitoring.schedule} if monitoring.enabled else {})

    @property
    def renewal_margin(self) -> timedelta:
        """The CronJob renews the certificates once one has only this long left."""
        within = self.maintenance.renewal.within
        return parse_duration(within) if within else parse_duration(self.certificates.validity_period) / 3

    def files_of(self, component: Component) -> tuple[str, ...]:
        return component.files + (
            SCHEDULER_WITH_ESTIMATORS if component is SCHEDULER and self.estimated else ()
        )

    @property
    def timeout(self) -> int | None:
        return self.wait_component_ready_timeout or None
