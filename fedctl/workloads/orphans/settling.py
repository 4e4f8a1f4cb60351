"""Taking orphans back, or deleting them."""

from collections import defaultdict
from collections.abc import Collection
from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, name_of, uid_of
from fedctl.base.text import some_of
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import is_container
from fedctl.kube.gate import Gate
from fedctl.kube.kinds import Kinds, await_kind
from fedctl.member.cluster import inspection
from fedctl.member.cluster.lookup import find_members, list_members
from fedctl.member.cluster.plane import Plane
from fedctl.workloads import advice
from fedctl.workloads.forecast.forecaster import Forecaster
from fedctl.workloads.forecast.proposal import Order, Proposal
from fedctl.workloads.forecast.result import Forecast
from fedctl.workloads.orphans import adopting, finding
from fedctl.workloads.orphans.claims import Claims
from fedctl.workloads.reading.get import Wanted


class Choice(NamedTuple):
    named: Collection[Wanted]
    """None for all."""
    namespace: str
    members: Collection[str]

    def _is(self, wanted: Wanted, ref: Ref, kinds: Kinds) -> bool:
        served = kinds.in_any_version(ref)
        words = (
            ref.kind.lower(),
            advice.kind_word(ref),
            *((served.plural, *served.short_names) if served else ()),
        )
        return wanted.name in ("", ref.name) and wanted.word.lower() in words

    def among(self, plane: Cluster) -> finding.Search:
        members = find_members(plane, list(self.members)) if self.members else list_members(plane)
        search, kinds = finding.search(plane, members), Kinds.of(plane)
        within = [entry for entry in search.orphans if self.namespace in ("", Ref.of(entry[1]).namespace)]
        chosen = {w: [entry for entry in within if self._is(w, Ref.of(entry[1]), kinds)] for w in self.named}
        if absent := [f"{w.word}/{w.name}" for w, found in chosen.items() if w.name and not found]:
            raise FedctlError(
                f"found no orphan {some_of(absent)}",
                next_step=f"see which there are: {advised('orphans list')}",
            )
        is_named = {id(obj) for found in chosen.values() for _, obj in found}
        return search._replace(
            orphans=[entry for entry in within if not self.named or id(entry[1]) in is_named]
        )


def _by_object(orphans: Collection[tuple[str, Obj]]) -> dict[Ref, dict[str, Obj]]:
    found: dict[Ref, dict[str, Obj]] = defaultdict(dict)
    for member, obj in orphans:
        found[Ref.of(obj)][member] = obj
    return found


class Adoption:
    def __init__(self, plane: Plane, orphans: Collection[tuple[str, Obj]]) -> None:
        self._plane, self._orphans, self._objects = plane, _by_object(orphans), list[Obj]()

    def plan(self) -> Forecast:
        forecaster = Forecaster(self._plane)
        self._objects = adopting.objects_for(self._orphans, forecaster.federation)
        return forecaster.foresee(Proposal(objects={Ref.of(obj): obj for obj in self._objects}))

    def carry_out(self, gate: Gate) -> None:
        for obj in self._objects:
            if not gate.dry_run:
                await_kind(gate.cluster, Ref.of(obj))
            gate.create_unless_there(obj)


class Deletion:
    def __init__(self, plane: Plane, orphans: Collection[tuple[str, Obj]]) -> None:
        self._plane, self._orphans = plane, orphans

    def plan(self) -> Forecast:
        works = {
            ref: {member: Order("delete", obj) for member, obj in copies.items()}
            for ref, copies in _by_object(self._orphans).items()
        }
        return Forecaster(self._plane).foresee(Proposal(works=works))

    def carry_out(self, gate: Gate) -> None:
        """What has got a Work meanwhile is Karmada's again, and stays."""
        plane = gate.cluster
        (claims := Claims(plane)).read(self._orphans)
        for cluster in find_members(plane, sorted({member for member, _ in self._orphans})):
            name = name_of(cluster)
            own = [obj for member, obj in self._orphans if member == name and claims.is_orphan(name, obj)]
            with inspection.view_of(plane, cluster) as view:
                if view is None:
                    raise FedctlError(
                        f"cannot reach {name}: {inspection.why_unseen(cluster)}", next_step="run this again"
                    )
                Kinds.learnt_by(view)
                for obj in sorted(own, key=lambda obj: is_container(Ref.of(obj))):
                    gate.to(view).delete(Ref.of(obj), uid=uid_of(obj))
