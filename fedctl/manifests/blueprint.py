"""All the objects of one control plane, rendered once and grouped as the phases apply them."""

from fedctl.base.objects import Obj, Ref
from fedctl.manifests import control_plane, host
from fedctl.manifests.install import Install


class Blueprint:
    def __init__(self, install: Install) -> None:
        self.install = install
        self.components = {entry: host.component_objects(entry, install) for entry in install.config.running}
        self.namespaces = control_plane.namespaces(install)
        self.rbac = control_plane.rbac(install)
        self.webhooks = control_plane.webhooks(install)
        self.api_service = control_plane.api_service(install)
        self.bootstrap = control_plane.bootstrap(install)
        self.registration_policy = control_plane.registration_policy(install)
        self.registration_rights = control_plane.registration_rights(install)

    @property
    def host_objects(self) -> list[Obj]:
        return [obj for objects in self.components.values() for obj in objects]

    @property
    def host_inventory(self) -> tuple[Ref, ...]:
        return tuple(map(Ref.of, self.host_objects))

    @property
    def control_plane_inventory(self) -> tuple[Ref, ...]:
        """Namespaces and CRDs stay out: pruning one would take users' objects with it."""
        registration = [*self.bootstrap, *self.registration_policy, *self.registration_rights]
        return tuple(map(Ref.of, [*self.rbac, *self.webhooks, *self.api_service, *registration]))
