"""Every setting of a control plane, in the shape of karmadactl's `KarmadaInitConfig.spec`."""

from collections.abc import Callable
from typing import Annotated, Any

from pydantic import AfterValidator, BaseModel, BeforeValidator, ConfigDict, Field
from pydantic.alias_generators import to_camel

from fedctl.config import values
from fedctl.config.components import COMPONENTS, ETCD, KARMADA_NAMESPACE, Component
from fedctl.config.releases import KUBE_MIRRORS


def _blank_or(check: Callable[[str], str]) -> AfterValidator:
    return AfterValidator(lambda text: check(text) if text else "")


def _not_a_boolean(value: Any) -> Any:
    if isinstance(value, bool):
        raise ValueError(f"{str(value).lower()} is not a whole number")
    return value


Count = Annotated[int, BeforeValidator(_not_a_boolean)]
Name = Annotated[str, _blank_or(values.object_name)]
Image = Annotated[str, _blank_or(values.image)]
Registry = Annotated[str, _blank_or(values.registry)]
Tag = Annotated[str, _blank_or(values.image_tag)]
Labels = dict[
    Annotated[str, AfterValidator(values.label_key)], Annotated[str, AfterValidator(values.label_value)]
]


class Section(BaseModel):
    model_config = ConfigDict(frozen=True, extra="forbid", alias_generator=to_camel, defer_build=True)


class Argument(Section):
    name: Annotated[str, AfterValidator(values.argument_name)]
    value: str | None = None


class Workload(Section):
    image: Image = ""
    replicas: Count = Field(default=1, ge=1, le=100)
    priority_class: Name = "system-node-critical"
    extra_args: tuple[Argument, ...] = ()


class LocalEtcd(Workload):
    storage_mode: Annotated[str, AfterValidator(values.one_of("hostPath", "emptyDir", "PVC"))] = "hostPath"
    data_path: Annotated[str, _blank_or(values.node_folder)] = "/var/lib/karmada-etcd"
    node_selector_labels: Labels = {}
    storage_classes_name: Name = ""
    pvc_size: Annotated[str, AfterValidator(values.size)] = "5Gi"


class ExternalEtcd(Section):
    endpoints: tuple[Annotated[str, AfterValidator(values.etcd_url)], ...] = ()
    ca_file: str = ""
    cert_file: str = ""
    key_file: str = ""
    key_prefix: str = ""


class Etcd(Section):
    local: LocalEtcd = Field(default_factory=LocalEtcd)
    external: ExternalEtcd = Field(default_factory=ExternalEtcd)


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


class HostCluster(Section):
    kubeconfig: str = ""
    context: str = ""
    domain: Annotated[str, _blank_or(values.dns_name)] = ""


class PrivateRegistry(Section):
    registry: Registry = ""


class Images(Section):
    image_pull_policy: Annotated[str, AfterValidator(values.one_of("Always", "IfNotPresent", "Never"))] = (
        "IfNotPresent"
    )
    image_pull_secrets: tuple[Annotated[str, AfterValidator(values.object_name)], ...] = ()
    kube_image_mirror_country: Annotated[str, _blank_or(values.one_of(*KUBE_MIRRORS))] = ""
    kube_image_registry: Registry = ""
    kube_image_tag: Tag = ""
    private_registry: PrivateRegistry = Field(default_factory=PrivateRegistry)
    helper_image: Image = ""


class Networking(Section):
    namespace: Annotated[str, AfterValidator(values.dns_label)] = KARMADA_NAMESPACE
    port: Count = Field(default=32443, ge=1, le=65535)


class ApiServer(Workload):
    advertise_address: Annotated[str, _blank_or(values.dialable_address)] = ""
    networking: Networking = Field(default_factory=Networking)


class Components(Section):
    api_server: ApiServer = Field(default_factory=ApiServer, alias="karmadaAPIServer")
    aggregated_api_server: Workload = Field(default_factory=Workload, alias="karmadaAggregatedAPIServer")
    kube_controller_manager: Workload = Field(default_factory=Workload)
    karmada_controller_manager: Workload = Field(default_factory=Workload)
    karmada_scheduler: Workload = Field(default_factory=Workload)
    karmada_webhook: Workload = Field(default_factory=Workload)


class Config(Section):
    certificates: Certificates = Field(default_factory=Certificates)
    etcd: Etcd = Field(default_factory=Etcd)
    host_cluster: HostCluster = Field(default_factory=HostCluster)
    images: Images = Field(default_factory=Images)
    components: Components = Field(default_factory=Components)
    crds: str = Field(default="", alias="karmadaCRDs")
    crds_sha256: Annotated[str, _blank_or(values.sha256)] = Field(default="", alias="karmadaCRDsSHA256")
    karmada_data_path: str = ""
    karmada_pki_path: str = Field(default="", alias="karmadaPKIPath")
    wait_component_ready_timeout: Annotated[int, BeforeValidator(values.seconds)] = 300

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
    def running(self) -> tuple[Component, ...]:
        """The components that this config deploys."""
        return tuple(entry for entry in COMPONENTS if entry is not ETCD or self.storage != "external")

    @property
    def timeout(self) -> int | None:
        return self.wait_component_ready_timeout or None
