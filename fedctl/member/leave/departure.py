"""What one member's leaving will do, and how that reads."""

from dataclasses import dataclass, field

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref
from fedctl.member.leave.footprint import Footprint
from fedctl.member.leave.impact import Item

_MOST_OWN_OBJECTS = 20


def ref_as_json(ref: Ref) -> Obj:
    return {"apiVersion": ref.api_version, "kind": ref.kind, "namespace": ref.namespace, "name": ref.name}


def why_it_stays(item: Item) -> str:
    named = ", ".join(map(str, item.own_objects[:_MOST_OWN_OBJECTS]))
    unnamed = len(item.own_objects) - _MOST_OWN_OBJECTS
    return f"{item.ref}: {item.reason} {named}".rstrip() + (f" and {unnamed} more" if unnamed > 0 else "")


def _section(heading: str, entries: list[str]) -> list[str]:
    return [heading, *(f"  {entry}" for entry in entries)] if entries else []


@dataclass(frozen=True)
class Departure:
    name: str
    mode: str
    """Empty if the member is gone, and nothing says what it was."""
    cluster_namespace: str
    cluster: Obj | None = field(default=None, repr=False)
    items: tuple[Item, ...] = ()
    footprint: Footprint | None = None
    """None unless a kubeconfig was proven to lead to the member."""
    untouched: str = ""
    """What of Karmada's own stays on the member for lack of that proof."""
    as_administrator: bool = True

    def command(self, *flags: str) -> str:
        return advised("unregister" if self.mode == "Pull" else "unjoin", self.name, *flags)

    @property
    def going(self) -> list[Item]:
        return [item for item in self.items if item.goes and not item.is_karmadas]

    @property
    def staying(self) -> list[Item]:
        return [item for item in self.items if not (item.goes or item.is_karmadas)]

    @property
    def own_refs(self) -> list[Ref]:
        return self.footprint.refs if self.footprint else []

    @property
    def is_over(self) -> bool:
        return self.cluster is None and not self.own_refs

    def stays(self) -> list[str]:
        own = self.footprint.kept if self.footprint else filter(None, [self.untouched])
        return [*map(why_it_stays, self.staying), *own]

    def lines(self) -> list[str]:
        """The forecast says what becomes of the workloads."""
        own = "agent, accounts and roles" if self.mode == "Pull" else "accounts and roles"
        opening = f"The member {self.name} ({self.mode.lower()} mode) leaves the federation."
        return [
            opening if self.cluster else f"{self.name} is not a member of this federation.",
            *[f"Karmada's own {own} are deleted from {self.name}."] * bool(self.own_refs),
            *_section(f"To stay on {self.name}:", self.stays()),
        ]

    def as_json(self) -> Obj:
        def entry(item: Item) -> Obj:
            return ref_as_json(item.ref) | {
                "onlyHere": None if item.elsewhere is None else not item.elsewhere
            }

        return {
            "name": self.name,
            "mode": self.mode or None,
            "registered": self.cluster is not None,
            "delete": [entry(item) for item in self.going],
            "keep": [
                entry(item) | {"reason": item.reason, "ownObjects": list(map(ref_as_json, item.own_objects))}
                for item in self.staying
            ],
            "karmadaObjects": list(map(ref_as_json, self.own_refs)),
        }
