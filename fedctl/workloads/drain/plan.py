"""What a drain does with each object that Karmada has put on the member. Nothing is written here."""

from collections.abc import Mapping
from dataclasses import replace

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, condition, dig, holds
from fedctl.base.text import some_of
from fedctl.member.cluster import taints
from fedctl.workloads import advice, bindings
from fedctl.workloads.bindings import Shares
from fedctl.workloads.drain import marks
from fedctl.workloads.drain.moves import Move, Role, role_of
from fedctl.workloads.drain.sparing import Plan, sparing
from fedctl.workloads.forecast.forecaster import Forecaster
from fedctl.workloads.scheduler import filters
from fedctl.workloads.scheduler.deciding import Decision

_CORDON = {"key": taints.UNSCHEDULABLE, "effect": "NoSchedule"}


def is_on(binding: Obj, member: str) -> bool:
    return member in (
        *bindings.targets_of(binding),
        *(task["fromCluster"] for task in bindings.evictions_of(binding)),
    )


def _without_shrinking(binding: Obj, wanted: Shares) -> Shares:
    """The remaining members keep their replicas, since they would lose them before any new one is ready."""
    shares = bindings.shares_of(binding)
    missing = binding["spec"]["replicas"] - sum(shares.values())
    for _ in range(missing):
        neediest = max(wanted, key=lambda name: wanted[name] - shares.get(name, 0))
        shares[neediest] = shares.get(neediest, 0) + 1
    return shares


class Planner:
    def __init__(self, forecaster: Forecaster, member: str, *, deletes_data: bool) -> None:
        self.member, self._forecaster, self._deletes_data = member, forecaster, deletes_data
        federation = forecaster.federation
        self._members, self._scheduler = federation.members, federation.scheduler()
        self._there = {ref: binding for ref, binding in federation.bindings.items() if is_on(binding, member)}
        self._templates: Mapping[Ref, Obj] = federation.templates(self._there)

    def _role_of(self, binding: Obj) -> Role:
        role = role_of(binding, self._templates.get(bindings.object_of(binding)))
        return "dependency" if role != "container" and marks.is_dependency(binding, self.member) else role

    def _kept_by_its_settings(self, move: Move) -> Move | None:
        binding, member, policy = move.binding, self.member, bindings.claim_on(move.binding)
        spec, explain = binding["spec"], advice.why(move.ref)
        if task := next((t for t in bindings.evictions_of(binding) if t["fromCluster"] == member), None):
            return move.staying(f"{task['producer']} is evicting it already ({task['reason']})", explain)
        if policy is None:
            return move.staying("no policy claims it, so the scheduler would not place it again", explain)
        if dig(spec, "suspension", "scheduling") or condition(binding, "Scheduled").get("status") != "True":
            return move.staying(
                "the scheduler is not placing it "
                f"({bindings.scheduling_failure(binding) or 'suspended, or not yet seen'})",
                explain,
            )
        if spec.get("preserveResourcesOnDeletion"):
            return move.staying(
                "its policy has preserveResourcesOnDeletion, so the old copy would keep running",
                advice.patch_spec("turn that off", policy, {"preserveResourcesOnDeletion": False}),
            )
        if not filters.untolerated(binding, [_CORDON]):
            return move.staying(
                "its policy tolerates the cordon, so it would come back",
                advice.edit("remove that clusterToleration", policy),
            )
        return None

    def _with_nowhere_to_go(self, move: Move, result: Decision) -> Move:
        detail = result.problem or "it has no replicas"
        fix = advice.edit("let its policy choose another member as well", bindings.claim_on(move.binding))
        nearest, rejections = result.nearest_rejected(but=self.member)
        if result.reason == "NoClusterFit" and nearest:
            name, reason = next(iter(rejections.items()))
            detail = f"{nearest} fails {name}: {reason}"
            if name == "TaintToleration" and taints.is_cordoned(self._members[nearest]):
                detail, fix = f"{nearest} is cordoned", advised(f"uncordon {nearest}")
        return move.staying(f"no other member can take it ({detail})", fix)

    def _rescheduled(self, move: Move) -> Move:
        binding, member = move.binding, self.member
        result = self._scheduler.decide(marks.holding(binding, member))
        if result.reason or not result.shares:
            return self._with_nowhere_to_go(move, result)
        held = marks.holding(binding, member, move.before.keys() - result.shares.keys())
        remaining, after = bindings.shares_of(held), result.shares
        if bindings.is_divided(binding) and any(after[name] < count for name, count in remaining.items()):
            # With all replicas assigned, the scheduler leaves the binding alone.
            after = _without_shrinking(held, after)
            held = bindings.with_shares(held, after)
        gaining = [
            name for name, count in after.items() if name not in move.before or count > move.before[name]
        ]
        if suspended := [name for name in gaining if bindings.is_held_back(binding, name)]:
            return move.staying(
                f"its policy suspends dispatching to {some_of(suspended)}", advice.why(move.ref)
            )
        down = [name for name in after if not holds(self._members[name], "Ready")]
        if down and (len(down) == len(after) or bindings.is_divided(binding) or set(down) & set(gaining)):
            return move.staying(
                f"it would depend on {some_of(down)}, which is not Ready",
                f"see why: {advised('members list')}",
            )
        return replace(move, after=after, to_write=held)

    def judge(self, found: Obj) -> Move:
        """On its own merits. What the move would cost is for `plan` to say."""
        binding, member = marks.without_retirements(found), self.member
        role = self._role_of(binding)
        if marks.is_held(binding, member):
            return Move(found, role, marks.before_of(binding, member).shares, bindings.shares_of(binding))
        move = Move(binding, role, bindings.shares_of(binding), {})
        if role == "container":
            return move.staying("deleting it would also delete the member's own objects in it")
        if role == "dependency":
            return replace(move, to_write=marks.holding(binding, member))
        return self._kept_by_its_settings(move) or self._rescheduled(move)

    def plan(self) -> Plan:
        moves = [self.judge(binding) for binding in self._there.values()]
        again = f"drain {self.member}"
        return sparing(self._forecaster, moves, {}, again, deletes_data=self._deletes_data)
