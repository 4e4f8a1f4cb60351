"""A proposed change, and what it comes to for one object."""

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from typing import Literal, NamedTuple

from fedctl.base.objects import Obj, Ref
from fedctl.workloads.bindings import Shares

Decider = Literal["scheduler", "fedctl", "works"]
"""With "works", the Works say where the object goes, and nothing decides that anew."""


class Order(NamedTuple):
    """What Karmada is to do with one object on one member."""

    action: Literal["send", "delete", "release"]
    manifest: Obj
    """What it sends. Otherwise what it last sent, which must stand in for a copy that cannot be seen."""
    follows: Obj | None = None
    """What it sent before. Without that, the manifest is set against what the member has."""
    also_on: Collection[str] = ()
    """The other members that have a Work for it. Without a binding, nothing else says so."""


@dataclass(frozen=True)
class Proposal:
    members: Mapping[str, Obj | None] = field(default_factory=dict)
    """Each Cluster as it will be. None for a member that leaves."""
    objects: Mapping[Ref, Obj | None] = field(default_factory=dict)
    """Policies, overrides and templates as they will be. None for one that is deleted."""
    moves: Mapping[Ref, tuple[Shares, Shares]] = field(default_factory=dict)
    """From where to where fedctl itself moves these objects. It lets no copy go before the new ones are ready."""
    works: Mapping[Ref, Mapping[str, Order]] = field(default_factory=dict)
    """By object and member, what happens whatever the binding says."""
    unplaced: Mapping[Ref, Mapping[str, Order]] = field(default_factory=dict)
    """Objects that the scheduler is yet to see, each for all the members that its policy allows."""
    evicts: bool | None = False
    """Whether NoExecute taints evict. None if that is not known."""
    starts_evicting: bool = False
    """So the taints that members have already take effect."""
    fails_over: bool = False
    """From now on, any member that fails is emptied."""
    minds_additions: bool = False
    """Then a member that only gains a copy is looked at too, to see whether it has an object of that name."""


@dataclass(frozen=True)
class Shift:
    ref: Ref
    present: Shares
    """Where Karmada takes it to be now."""
    orders: Mapping[str, Order]
    decider: Decider
    binding: Obj | None = field(default=None, repr=False)
    is_graceful: bool = False
    """No old copy goes or shrinks before the new ones are ready."""
    cause: str = ""
    """Why it gets less than it asks for."""
    doubt: str = ""
    """Why fedctl cannot tell where it goes."""
    may_go_anywhere: bool = False
    """It may have other copies, or get some, that fedctl knows nothing of."""
    earlier: Shares | None = None
    """Where it was before fedctl began to move it. Until the old copies go, the new ones are surplus."""

    @property
    def untouched(self) -> list[str]:
        return [member for member in self.present if member not in self.orders]


Scenarios = dict[str, list[Shift]]
"""By the event on which they depend, such as "if east fails". What happens in any case is under NOW."""
NOW = ""
