"""Changing members' taints."""

from dataclasses import dataclass

from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, dig, name_of
from fedctl.kube.gate import Gate
from fedctl.member.cluster import record

UNSCHEDULABLE = "cluster.karmada.io/unschedulable"


@dataclass(frozen=True)
class Removal:
    key: str
    effect: str = ""
    """Empty for every effect."""

    def matches(self, taint: Obj) -> bool:
        return taint["key"] == self.key and self.effect in ("", taint["effect"])

    def __str__(self) -> str:
        return f"{self.key}:{self.effect}" if self.effect else self.key


@dataclass(frozen=True)
class Edit:
    add: tuple[Obj, ...] = ()
    remove: tuple[Removal, ...] = ()
    overwrite: bool = False
    may_be_absent: bool = False

    def applied_to(self, cluster: Obj) -> list[Obj]:
        taints, name = taints_of(cluster), name_of(cluster)
        absent = [str(removal) for removal in self.remove if not any(map(removal.matches, taints))]
        if absent and not self.may_be_absent:
            raise FedctlError(f"the member {name} has no taint {', '.join(absent)}")
        taints = [taint for taint in taints if not any(removal.matches(taint) for removal in self.remove)]
        for new in self.add:
            slot = Removal(new["key"], new["effect"])
            old = next(filter(slot.matches, taints), None)
            # The same taint again keeps the time at which it was added, from which evictions are timed.
            if old is None:
                taints.append(new)
            elif old.get("value", "") != new.get("value", ""):
                if not self.overwrite:
                    raise RefusedError(
                        f"the member {name} has the taint {slot} already, with another value",
                        next_step="pass --overwrite",
                    )
                taints[taints.index(old)] = new
        return taints


def cordon_edit(cluster: Obj, *, cordoned: bool) -> Edit:
    if not cordoned:
        return Edit(remove=(Removal(UNSCHEDULABLE, "NoSchedule"),), may_be_absent=True)
    return Edit() if is_cordoned(cluster) else Edit(add=({"key": UNSCHEDULABLE, "effect": "NoSchedule"},))


def taints_of(cluster: Obj) -> list[Obj]:
    return list(dig(cluster, "spec", "taints", default=[]))


def is_cordoned(cluster: Obj) -> bool:
    return any(map(Removal(UNSCHEDULABLE, "NoSchedule").matches, taints_of(cluster)))


def edited(cluster: Obj, edit: Edit) -> Obj:
    taints = edit.applied_to(cluster)
    return (
        cluster if taints == taints_of(cluster) else cluster | {"spec": cluster["spec"] | {"taints": taints}}
    )


def write(gate: Gate, cluster: Obj, edit: Edit) -> bool:
    """Whether anything changed. A taint that someone adds meanwhile is kept."""
    before = len(gate.changes)
    record.write_cluster(gate, cluster, lambda known: edited(known or cluster, edit))
    return len(gate.changes) > before
