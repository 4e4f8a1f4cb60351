"""The forecasts for changes of members, and of what happens when one fails."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping

from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.kube.auth.target import Target
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.taints import taints_of
from fedctl.member.leave import Departure
from fedctl.workloads import behaviour
from fedctl.workloads.forecast.forecaster import Forecaster, edits_of
from fedctl.workloads.forecast.proposal import Order, Proposal
from fedctl.workloads.forecast.result import Forecast


def _as_it_will_report(newcomer: Obj, members: Iterable[Obj]) -> Obj:
    """A new member is taken to be like one that there is, so that nothing that might go there is overlooked."""
    like = next((member for member in members if dig(member, "status", "apiEnablements")), {})
    return newcomer | {"status": like.get("status") or {}}


def _works_of(departures: Iterable[Departure]) -> dict[Ref, dict[str, Order]]:
    works: dict[Ref, dict[str, Order]] = defaultdict(dict)
    for departure in departures:
        for item in departure.items:
            if not item.is_karmadas and item.ending != "ignore" and (item.goes or not item.is_container):
                works[item.ref][departure.name] = Order(
                    "delete" if item.goes else "release", item.manifest, also_on=item.elsewhere or ()
                )
    return works


def of_members(
    plane: Plane,
    present: Collection[Obj],
    wanted: Mapping[str, Obj],
    departures: Iterable[Departure] = (),
    ways_in: Mapping[str, Target] | None = None,
) -> Forecast:
    """`wanted` are Clusters as they are to be. If none differs from the `present` ones, nothing is read."""
    known, leaving = {name_of(member): member for member in present}, [d for d in departures if d.cluster]
    members: dict[str, Obj | None] = {
        name: member if name in known else _as_it_will_report(member, present)
        for name, member in wanted.items()
        if name not in known or edits_of(known[name], member)
    }
    may_evict = any(
        t["effect"] == "NoExecute" for member in members.values() for t in taints_of(member or {})
    )
    members |= {departure.name: None for departure in leaving}
    if not members:
        return Forecast()
    proposal = Proposal(
        members, works=_works_of(leaving), evicts=behaviour.evicts(plane) if may_evict else False
    )
    only_its_own = [d.cluster for d in leaving if d.cluster and not d.as_administrator]
    return Forecaster(plane, ways_in, only_its_own).foresee(proposal)


def of_failover(plane: Plane, *, is_automatic: bool) -> Forecast:
    """Evictions are turned on. Unless it `is_automatic`, a member that fails gets no taint that would cause one."""
    starts = behaviour.evicts(plane) is not True
    return Forecaster(plane).foresee(Proposal(evicts=True, starts_evicting=starts, fails_over=is_automatic))
