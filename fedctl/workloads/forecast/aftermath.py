"""The members as they will be once all the orders of one scenario are carried out."""

from collections.abc import Iterable

from fedctl.base.objects import Obj, Ref, dig, holds
from fedctl.member.cluster import works
from fedctl.workloads import bindings
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.forecast.proposal import Order, Shift
from fedctl.workloads.forecast.sight import Lookout


class Aftermath:
    def __init__(self, federation: Federation, lookout: Lookout, shifts: Iterable[Shift]) -> None:
        self._federation, self.sights, self.unseen = federation, lookout.sights, lookout.unseen
        self._orders: dict[tuple[str, Ref], Order] = {}
        self._lost_kinds: set[tuple[str, str, str]] = set()
        for shift in shifts:
            for member, order in shift.orders.items():
                self._orders[member, shift.ref.key] = order
                if shift.ref.kind == "CustomResourceDefinition" and order.action == "delete":
                    spec = order.manifest.get("spec")
                    self._lost_kinds.add((member, dig(spec, "group"), dig(spec, "names", "kind")))

    def is_up(self, member: str) -> bool:
        """One that is about to join gets the benefit of the doubt."""
        cluster = self._federation.members.get(member)
        return cluster is None or holds(cluster, "Ready") or member in self.sights

    def is_deleted(self, member: str, ref: Ref) -> bool:
        """Karmada deletes nothing that it does not manage."""
        order, sight = self._orders.get((member, ref.key)), self.sights.get(member)
        live = sight.objects.find(ref) if sight else None
        return bool(order and order.action == "delete" and (live is None or works.is_managed(live)))

    def goes(self, member: str, obj: Obj) -> bool:
        """Whether an object on the member is deleted, by itself or with an owner."""
        return any(self.is_deleted(member, Ref.of(link)) for link in self.sights[member].objects.lineage(obj))

    def has_now(self, member: str, ref: Ref) -> bool | None:
        """None if neither the member nor Karmada says."""
        sight, binding = self.sights.get(member), self._federation.bindings.get(ref)
        if sight and sight.objects.has_read(ref):
            return sight.objects.find(ref) is not None
        return True if binding and member in bindings.copies_of(binding) else None

    def will_have(self, member: str, ref: Ref) -> bool | None:
        order = self._orders.get((member, ref.key))
        if order and order.action == "send":
            return True
        return False if self.is_deleted(member, ref) else self.has_now(member, ref)

    def keepers_of(self, ref: Ref) -> list[str]:
        """The members that have it from Karmada, and keep it."""
        binding = self._federation.bindings.get(ref)
        return [
            name for name in (bindings.copies_of(binding) if binding else ()) if self.will_have(name, ref)
        ]

    def loses_the_kind_of(self, member: str, ref: Ref) -> bool:
        return (member, ref.group, ref.kind) in self._lost_kinds
