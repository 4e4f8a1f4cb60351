"""The values of which a control plane is a pure function."""

import contextlib
from dataclasses import dataclass, field

from fedctl.base.errors import RefusedError
from fedctl.base.objects import INSTALL_LABEL, MANAGED_BY_LABEL
from fedctl.cert import kubeconfig
from fedctl.cert.pki import Pki
from fedctl.cert.table import handed_out
from fedctl.config.components import API_PORT, API_SERVER, ETCD, Component
from fedctl.config.models.config import Config
from fedctl.config.models.state import State
from fedctl.config.models.values import host_port, is_ip
from fedctl.config.releases import Series, minor_of, series_of


@dataclass(frozen=True)
class Install:
    namespace: str
    config: Config
    state: State
    pki: Pki
    packed_crds: bytes = field(default=b"", repr=False)
    """The CRDs that the user brought or an adoption found. Without any, the built-in ones apply."""

    @property
    def series(self) -> Series:
        """Raises RefusedError for one that this fedctl does not know."""
        return series_of(self.state.karmada_version, has_crds=self._has_untested_crds)

    @property
    def _has_untested_crds(self) -> bool:
        return bool(self.packed_crds) and self.state.untested_series == minor_of(self.state.karmada_version)

    @property
    def is_of_a_known_release(self) -> bool:
        """Otherwise a newer fedctl has installed or upgraded it, and this one cannot render its objects."""
        with contextlib.suppress(RefusedError):
            return bool(self.series)
        return False

    @property
    def labels(self) -> dict[str, str]:
        return {MANAGED_BY_LABEL: "fedctl", INSTALL_LABEL: self.state.install_id}

    @property
    def endpoint(self) -> str:
        """The published HOST:PORT."""
        server = self.config.components.api_server
        return host_port(server.advertise_address or self._found_address(), server.published_port)

    def _found_address(self) -> str:
        networking = self.config.components.api_server.networking
        if networking.service_type == "ClusterIP":
            return self.service_host(API_SERVER)
        found = self.state.addresses if networking.service_type == "NodePort" else self.state.load_balancer
        family = next(iter(networking.ip_families), "")
        suited = [a for a in found if not (family and is_ip(a)) or (":" in a) == (family == "IPv6")]
        return next(iter([*suited, *found]), "")

    @property
    def server(self) -> str:
        return f"https://{self.endpoint}"

    def pod_selector(self, component: Component | None = None) -> str:
        """Of one component's Pods, or of all."""
        return f"{INSTALL_LABEL}={self.state.install_id}" + (f",app={component.name}" if component else "")

    def replicas_in_template(self, component: Component) -> int:
        """The number of replicas that its Pod template is written for."""
        earlier = self.state.etcd_template_members if component is ETCD else 0
        return max(self.config.workload(component).replicas, earlier)

    def service_host(self, component: Component) -> str:
        name = self.state.api_service if component is API_SERVER else component.name
        return f"{name}.{self.namespace}.svc.{self.state.domain}"

    def admin_kubeconfig(self) -> str:
        return self._kubeconfig(self.server, kubeconfig.ADMIN_USER, handed_out(self.pki).name)

    def component_kubeconfig(self, component: Component) -> str:
        server = f"https://{self.service_host(API_SERVER)}:{API_PORT}"
        return self._kubeconfig(server, component.name, component.identity)

    def _kubeconfig(self, server: str, user: str, leaf: str) -> str:
        pki = self.pki
        return kubeconfig.kubeconfig(server, pki.trusted(), user, pki[f"{leaf}.crt"], pki[f"{leaf}.key"])
