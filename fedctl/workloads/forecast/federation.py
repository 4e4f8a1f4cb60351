"""What the control plane holds, read once for any number of forecasts."""

import functools
from collections.abc import Collection

from fedctl.base import progress
from fedctl.base.objects import Obj, Ref, lean, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.discovery import FEW_NAMESPACES
from fedctl.kube.errors import ApiError
from fedctl.kube.kinds import Kinds
from fedctl.member.cluster.lookup import list_members
from fedctl.member.cluster.plane import Plane
from fedctl.workloads import bindings
from fedctl.workloads.behaviour import behaviour_of
from fedctl.workloads.inventory import Inventory
from fedctl.workloads.scheduler.deciding import Scheduler


class Federation:
    def __init__(self, plane: Plane, members: Collection[Obj] = ()) -> None:
        """`members` are for a user who may not list them."""
        progress.tell("reading the members and the bindings")
        self.cluster = plane.cluster
        self.hidden = ""
        """Why the bindings cannot be read. An agent may not, nor need one who only looks after Clusters."""
        self.members = {name_of(member): lean(member) for member in members or list_members(self.cluster)}
        self.behaviour = behaviour_of(plane)
        self.bindings: dict[Ref, Obj] = {}
        """By their objects."""
        self._inventories: list[Inventory] = []
        try:
            self.bindings = {
                bindings.object_of(entry): entry for entry in bindings.list_bindings(self.cluster)
            }
        except ApiError as error:
            if error.status != 403:
                raise
            self.hidden = "you may not list the bindings"

    def scheduler(self, members: Collection[Obj] | None = None) -> Scheduler:
        present = self.members.values() if members is None else members
        return Scheduler(present, self.bindings.values(), self.behaviour.series)

    def _of_both_scopes(self, *kinds: Ref) -> dict[Ref, Obj]:
        lists = map_at_once(lambda kind: self.cluster.list_with_version(kind, trim=lean)[0], kinds)
        return {Ref.of(obj): obj for found in lists for obj in found}

    @functools.cached_property
    def policies(self) -> dict[Ref, Obj]:
        return self._of_both_scopes(bindings.POLICIES, bindings.CLUSTER_POLICIES)

    @functools.cached_property
    def overrides(self) -> dict[Ref, Obj]:
        return self._of_both_scopes(bindings.OVERRIDES, bindings.CLUSTER_OVERRIDES)

    def _inventory_of(self, refs: Collection[Ref], namespaces: set[str] | None) -> Inventory:
        for known in self._inventories:
            if known.namespaces is None or (namespaces is not None and namespaces <= set(known.namespaces)):
                break
        else:
            # For more, it lists the whole cluster anyway, and can then answer every later question.
            is_few = namespaces is not None and len(namespaces) <= FEW_NAMESPACES
            self._inventories.append(known := Inventory(self.cluster, namespaces if is_few else None))
        known.read(refs)
        return known

    def templates(self, refs: Collection[Ref]) -> dict[Ref, Obj]:
        """Those that exist."""
        inventory = self._inventory_of(refs, {ref.namespace for ref in refs} - {""})
        return {ref: obj for ref in refs if (obj := inventory.find(ref))}

    @functools.cached_property
    def _kinds(self) -> Kinds:
        return Kinds.of(self.cluster)

    def _as_served(self, kind: Ref) -> Ref:
        """A selector may name a version that does not exist. Listing that would hide the kind from the others."""
        if self._kinds.exactly(*kind[:2]):
            return kind
        versions = (entry.api_version for entry in self._kinds.served if entry.kind == kind.kind)
        return kind._replace(api_version=next(versions, kind.api_version))

    def templates_of_kinds(self, kinds: Collection[Ref]) -> dict[Ref, Obj]:
        """Each in its namespace, and from all of them if it has none."""
        kinds = set(map(self._as_served, kinds))
        namespaces = {kind.namespace for kind in kinds}
        inventory = self._inventory_of(kinds, None if "" in namespaces else namespaces)
        return {
            Ref.of(obj): obj for kind in {Ref(*kind[:2]) for kind in kinds} for obj in inventory.all(kind)
        }
