"""Making a forecast."""

from collections.abc import Collection, Iterator, Mapping
from dataclasses import replace

from fedctl.base import progress
from fedctl.base.changes import ChangedField, differences
from fedctl.base.objects import Obj, Ref, annotation, dig, labels_of
from fedctl.base.text import counted
from fedctl.config.taints import taint_text
from fedctl.kube.auth.target import Target
from fedctl.kube.discovery import is_container
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.taints import taints_of
from fedctl.workloads.forecast.aftermath import Aftermath
from fedctl.workloads.forecast.copies import Step, step_of
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.forecast.losses import Losses
from fedctl.workloads.forecast.partings import left_behind, unmet_needs
from fedctl.workloads.forecast.placing import CONFLICT_RESOLUTION, scenarios_of
from fedctl.workloads.forecast.proposal import NOW, Order, Proposal, Scenarios, Shift
from fedctl.workloads.forecast.result import Forecast, Loss, OnMember, Outcome
from fedctl.workloads.forecast.scheduling import AT_THE_NEXT_DECISION
from fedctl.workloads.forecast.sight import Lookout
from fedctl.workloads.inventory import replicas_of, with_replicas

_UNTOUCHED_LOOKED_AT = 2
"""For the others, Karmada's report is enough. A workload may have a copy on each of hundreds."""
_BEYOND_A_FAILURE = ("last-copy", "data", "empty-volume", "repeat", "contents")
"""What an eviction takes, and the member's failure alone would not."""


def _scheduled_by(member: Obj) -> Obj:
    location = {key: dig(member, "spec", key) or None for key in ("provider", "region", "zones")}
    return {
        "labels": labels_of(member),
        "taints": ",".join(map(taint_text, taints_of(member))) or None,
        **location,
    }


def edits_of(old: Obj, new: Obj) -> list[ChangedField]:
    """Those that the scheduler minds."""
    return list(differences(_scheduled_by(old), _scheduled_by(new)))


def _only_adds(order: Order) -> bool:
    if order.action != "send" or annotation(order.manifest, CONFLICT_RESOLUTION) == "overwrite":
        return False
    if order.follows is None:
        return True
    before, after = replicas_of(order.follows), replicas_of(order.manifest)
    return with_replicas(order.follows, after) == order.manifest and (before or 0) <= (after or 0)


def _members_to_see(shift: Shift, proposal: Proposal) -> list[str]:
    """A change that only adds can harm nothing, whatever the members have."""
    if shift.decider != "works" and all(map(_only_adds, shift.orders.values())):
        return [member for member in shift.orders if proposal.minds_additions and member not in shift.present]
    return [*shift.orders, *shift.untouched[:_UNTOUCHED_LOOKED_AT]]


def _emptied(shift: Shift, proposal: Proposal) -> list[str]:
    """A member that leaves keeps every namespace and CRD that holds anything else."""
    return [
        member
        for member, order in (shift.orders.items() if is_container(shift.ref) else ())
        if order.action == "delete" and proposal.members.get(member, {}) is not None
    ]


def _outcome(shift: Shift, steps: list[Step], losses: list[Loss]) -> Outcome:
    return Outcome(
        shift.ref,
        {step.member: step.before for step in steps if step.before is not None},
        {step.member: step.after for step in steps if step.after is not None},
        "unknown" if shift.doubt else shift.decider,
        shift.doubt or shift.cause,
        [OnMember(step.member, step.action, step.fields) for step in steps if step.action != "unchanged"],
        losses,
    )


class Forecaster:
    """It reads each thing once, so a second forecast from the same one is cheap, and no more recent."""

    def __init__(
        self, plane: Plane, ways_in: Mapping[str, Target] | None = None, members: Collection[Obj] = ()
    ) -> None:
        """`ways_in` are the kubeconfigs that the user has for members."""
        self.federation = Federation(plane, members)
        self._lookout = Lookout(plane.cluster, self.federation.members, ways_in or {})

    def _judged(self, shifts: list[Shift], proposal: Proposal) -> Iterator[Outcome]:
        world = Aftermath(self.federation, self._lookout, shifts)
        for shift in shifts:
            steps = [
                step_of(shift, member, world.sights.get(member), is_unseen=member in world.unseen)
                for member in sorted({*shift.present, *shift.orders})
            ]
            unmet = list(unmet_needs(shift, steps, world))
            own = Losses(shift, steps, world, {loss.member for loss in unmet}).all(_emptied(shift, proposal))
            losses = [*own, *unmet, *left_behind(shift, steps, world)]
            if shift.doubt and not shift.may_go_anywhere:
                losses = [loss._replace(is_certain=False) for loss in losses]
            if (outcome := _outcome(shift, steps, losses)).members or losses or shift.cause:
                yield outcome

    def _out_of_sight(self, edits: Mapping[str, list[ChangedField]], proposal: Proposal) -> Iterator[Outcome]:
        """Without the bindings, any edit that could take a workload away counts."""
        for member, fields in edits.items() if self.federation.hidden else ():
            old, new = self.federation.members[member], proposal.members[member] or {}
            evicts = proposal.evicts is not False and any(
                taint["effect"] == "NoExecute" and taint not in taints_of(old) for taint in taints_of(new)
            )
            if evicts or set(fields) != {"taints"}:
                loss = Loss("unseen", f"workloads may leave {member}", member, is_certain=False)
                yield Outcome(cluster_ref(member), {}, {}, "unknown", self.federation.hidden, losses=[loss])

    def foresee(self, proposal: Proposal) -> Forecast:
        return self.judge(scenarios_of(self.federation, proposal), proposal)

    def judge(self, scenarios: Scenarios, proposal: Proposal) -> Forecast:
        known, scenarios = self.federation.members, dict(scenarios)
        shifts = [shift for of_then in scenarios.values() for shift in of_then]
        wanted = [(member, shift.ref) for shift in shifts for member in _members_to_see(shift, proposal)]
        self._lookout.look(wanted, ((m, shift.ref) for shift in shifts for m in _emptied(shift, proposal)))
        progress.tell(f"judging {counted(len(shifts), 'object')}")
        outcomes: dict[Ref, Outcome] = {
            entry.ref: entry for entry in self._judged(scenarios.pop(NOW), proposal)
        }
        for when, of_then in scenarios.items():
            for later in self._judged(of_then, proposal):
                if losses := [
                    loss._replace(is_certain=False, when=when)
                    for loss in later.losses
                    if when == AT_THE_NEXT_DECISION or loss.kind in _BEYOND_A_FAILURE
                ]:
                    now = outcomes.get(later.ref) or Outcome(
                        later.ref, later.before, later.before, "scheduler"
                    )
                    outcomes[later.ref] = replace(now, losses=[*now.losses, *losses])
        edits = {
            name: fields
            for name, member in proposal.members.items()
            if member and name in known and (fields := edits_of(known[name], member))
        }
        found = [*outcomes.values(), *self._out_of_sight(edits, proposal)]
        unseen = {
            name: why for name, _ in wanted if name in known and (why := self._lookout.unseen.get(name))
        }
        return Forecast(
            edits,
            sorted(found, key=lambda entry: (not entry.losses, str(entry.ref))),
            dict(sorted(unseen.items())),
        )
