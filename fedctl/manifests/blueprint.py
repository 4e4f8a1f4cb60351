"""All the objects of one control plane, rendered once and grouped as the phases apply them."""

from collections.abc import Mapping

from fedctl.base.objects import Obj, Ref
from fedctl.cert.pki import found_pki, with_leaves
from fedctl.config.components import AGGREGATED_API_SERVER, Component, estimator_kubeconfig
from fedctl.config.load.settings import without
from fedctl.config.models.config import Config
from fedctl.config.models.state import State
from fedctl.manifests import control_plane, host, maintenance, member_filter, monitoring
from fedctl.manifests.install import Install


class Blueprint:
    def __init__(self, install: Install) -> None:
        self.install, self.series = install, install.series
        self.components = {entry: host.component_objects(entry, install) for entry in install.config.running}
        needs_quota = install.state.adaptations.system_priority == "needs-quota"
        self.quotas = [host.priority_quota(install)] if needs_quota else []
        own = [obj for objects in self.components.values() for obj in objects]
        self.monitoring = monitoring.host_objects(install)
        self.maintenance = maintenance.objects(install, [*own, *self.monitoring])
        self.namespaces = control_plane.namespaces(install)
        self.rbac = [*control_plane.rbac(install), *monitoring.control_plane_objects(install)]
        self.webhooks = control_plane.webhooks(install)
        self.api_services = {
            entry: control_plane.api_services(entry, install)
            for entry in install.config.running
            if entry.apis
        }
        self.bootstrap = control_plane.bootstrap(install)
        self.registration_policy = control_plane.registration_policy(install)
        self.registration_rights = control_plane.registration_rights(install)
        self.filter_webhook = member_filter.webhook(install)
        self.failover = control_plane.failover(install)

    @property
    def host_objects(self) -> list[Obj]:
        own = [obj for objects in self.components.values() for obj in objects]
        return [*self.quotas, *own, *self.monitoring, *self.maintenance]

    @property
    def workloads(self) -> dict[Component, Obj]:
        return {component: objects[-1] for component, objects in self.components.items()}

    @property
    def host_inventory(self) -> tuple[Ref, ...]:
        return tuple(map(Ref.of, self.host_objects))

    @property
    def control_plane_objects(self) -> list[Obj]:
        """Namespaces and CRDs stay out: pruning one would take users' objects with it."""
        apis = [obj for objects in self.api_services.values() for obj in objects]
        return [*self.rbac, *self.webhooks, *apis, *self.registration, *self.failover]

    @property
    def registration(self) -> list[Obj]:
        return [*self.bootstrap, *self.registration_policy, self.filter_webhook, *self.registration_rights]

    @property
    def changed_by_member_filter(self) -> list[Ref]:
        """The objects that differ on a control plane from before the release that brought it."""
        pod = self.components[AGGREGATED_API_SERVER]
        others = [*self.registration, *self.failover, *self.maintenance]
        return list(map(Ref.of, [*pod, *member_filter.role(self.install), *others]))

    @property
    def control_plane_inventory(self) -> tuple[Ref, ...]:
        return tuple(map(Ref.of, self.control_plane_objects))


def try_rendering(config: Config, supplied: Mapping[str, str]) -> None:
    """With throwaway keys, to find what shows only in the objects, such as a patch that removes a volume."""
    state, namespace = (
        State(install_id="trial", etcd_node="node"),
        config.components.api_server.networking.namespace,
    )
    quick = Config.model_validate(without(config.explicit(), ["certificates.keyAlgorithm"]))
    keys = found_pki(quick, supplied) | dict.fromkeys(map(estimator_kubeconfig, config.estimated), "")
    Blueprint(Install(namespace, config, state, with_leaves(keys, quick, state, namespace)))
