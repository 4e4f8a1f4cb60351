"""What a drain does with each object that Karmada has put on the member. Nothing is written here."""

from collections.abc import Mapping
from dataclasses import dataclass, replace
from typing import Literal

from fedctl.base.objects import Obj, Ref, condition, dig, holds, name_of
from fedctl.base.text import some_of
from fedctl.kube.client import Cluster
from fedctl.member.cluster import membership, taints, works
from fedctl.workloads import advice, bindings
from fedctl.workloads.bindings import Shares
from fedctl.workloads.drain import marks
from fedctl.workloads.pods import pod_spec_of
from fedctl.workloads.scheduler import filters
from fedctl.workloads.scheduler.forecast import Forecast, forecast

Role = Literal["workload", "supporting", "dependency", "container"]
"""A workload may run Pods, which may need any supporting object. A dependency follows the workloads that name it.
A container is a namespace or a CRD, with which the member's own objects would be deleted."""

_CORDON = {"key": taints.UNSCHEDULABLE, "effect": "NoSchedule"}
_VOLUMES = ("PersistentVolumeClaim", "PersistentVolume")
WITH_DATA = "--delete-volume-data"


@dataclass(frozen=True)
class Move:
    binding: Obj
    role: Role
    before: Shares
    after: Shares
    to_write: Obj | None = None
    """The binding with the move begun. None if it stays, or has begun already."""
    reason: str = ""
    """Why it stays."""
    next_step: str = ""

    @property
    def ref(self) -> Ref:
        return bindings.object_of(self.binding)

    def staying(self, reason: str, next_step: str = "") -> "Move":
        return replace(self, after=self.before, to_write=None, reason=reason, next_step=next_step)


def is_on(binding: Obj, member: str) -> bool:
    return member in (
        *bindings.targets_of(binding),
        *(task["fromCluster"] for task in bindings.evictions_of(binding)),
    )


def is_dependency(binding: Obj, member: str) -> bool:
    """It is on the member only because another object needs it there."""
    if marks.is_held(binding, member):
        return member not in marks.before_of(binding, member).shares
    return member in bindings.targets_of(binding) and member not in bindings.shares_of(binding)


def role_of(binding: Obj, member: str, manifest: Obj | None) -> Role:
    ref = bindings.object_of(binding)
    if ref.kind in ("Namespace", "CustomResourceDefinition"):
        return "container"
    if is_dependency(binding, member):
        return "dependency"
    group = ref.api_version.rpartition("/")[0]
    is_custom = "." in group and not group.endswith(".k8s.io")
    return (
        "workload" if bindings.has_replicas(binding) or pod_spec_of(manifest) or is_custom else "supporting"
    )


def _claims_of(manifest: Obj | None) -> list[str]:
    volumes = dig(pod_spec_of(manifest), "volumes", default=[])
    named = [dig(volume, "persistentVolumeClaim", "claimName") for volume in volumes]
    return [*filter(None, named), *map(name_of, dig(manifest, "spec", "volumeClaimTemplates", default=[]))]


def _without_shrinking(binding: Obj, wanted: Shares) -> Shares:
    """The remaining members keep their replicas, since they would lose them before any new one is ready."""
    shares = bindings.shares_of(binding)
    missing = binding["spec"]["replicas"] - sum(shares.values())
    for _ in range(missing):
        neediest = max(wanted, key=lambda name: wanted[name] - shares.get(name, 0))
        shares[neediest] = shares.get(neediest, 0) + 1
    return shares


class Planner:
    def __init__(self, plane: Cluster, member: str, *, deletes_data: bool) -> None:
        self.member, self._deletes_data = member, deletes_data
        self._members = {name_of(entry): entry for entry in membership.list_members(plane)}
        self._all = bindings.list_bindings(plane)
        self._volumes = [binding for binding in self._all if bindings.object_of(binding).kind in _VOLUMES]
        self._manifests: Mapping[str, Obj] = {
            bindings.id_selector(work): manifest
            for work in works.list_works(plane, member)
            for manifest in works.manifests_of(work)
        }

    def _forecast(self, binding: Obj) -> Forecast:
        return forecast(binding, self._members.values(), self._all)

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

    def _kept_for_its_data(self, move: Move) -> Move | None:
        taken_along = [
            bindings.object_of(volume).name
            for volume in self._volumes
            if Ref.of(move.binding) in bindings.needed_by(volume)
        ]
        claims = sorted({*_claims_of(self._manifests.get(bindings.id_selector(move.binding))), *taken_along})
        if self._deletes_data or not (claims or move.ref.kind in _VOLUMES):
            return None
        reason = f"it uses the PVC {some_of(claims)}, whose data" if claims else "its data"
        fix = f"copy the data yourself if you need it, then: fedctl drain {self.member} {WITH_DATA}"
        return move.staying(f"{reason} cannot move with it", fix)

    def _with_nowhere_to_go(self, move: Move, result: Forecast) -> Move:
        others = result._replace(rejections={k: v for k, v in result.rejections.items() if k != self.member})
        detail = result.problem
        if result.reason == "NoClusterFit" and (nearest := others.nearest_rejected):
            name, reason = next(iter(others.rejections[nearest].items()))
            detail = f"{nearest} fails {name}: {reason}"
        fix = advice.edit("let its policy choose another member as well", bindings.claim_on(move.binding))
        return move.staying(f"no other member can take it ({detail or 'it has no replicas'})", fix)

    def _rescheduled(self, move: Move) -> Move:
        binding, member = move.binding, self.member
        result = self._forecast(marks.holding(binding, member))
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
        if gaining and move.ref.kind == "Job":
            return move.staying(
                f"a Job would start again from the beginning on {some_of(gaining)}",
                f"once it has finished, delete it; {advice.kubectl('delete', move.ref)}",
            )
        if suspended := [name for name in gaining if bindings.is_held_back(binding, name)]:
            return move.staying(
                f"its policy suspends dispatching to {some_of(suspended)}", advice.why(move.ref)
            )
        down = [name for name in after if not holds(self._members[name], "Ready")]
        if down and (len(down) == len(after) or bindings.is_divided(binding) or set(down) & set(gaining)):
            return move.staying(
                f"it would depend on {some_of(down)}, which is not Ready", "see why: fedctl members list"
            )
        return replace(move, after=after, to_write=held)

    def judge(self, found: Obj) -> Move:
        """On its own merits. Whether others need it is for `moves` to say."""
        binding, member = marks.without_retirements(found), self.member
        role = role_of(binding, member, self._manifests.get(bindings.id_selector(binding)))
        if marks.is_held(binding, member):
            return Move(found, role, marks.before_of(binding, member).shares, bindings.shares_of(binding))
        move = Move(binding, role, bindings.shares_of(binding), {})
        if role == "container":
            return move.staying("deleting it would also delete the member's own objects in it")
        if role == "dependency":
            return replace(move, to_write=marks.holding(binding, member))
        return self._kept_by_its_settings(move) or self._kept_for_its_data(move) or self._rescheduled(move)

    def moves(self) -> list[Move]:
        judged = [self.judge(binding) for binding in self._all if is_on(binding, self.member)]
        return sorted(
            with_what_they_need(judged, self.member),
            key=lambda move: (move.role != "workload", str(move.ref)),
        )


def blocker_among(moves: list[Move]) -> Move | None:
    return next((move for move in moves if move.role == "workload" and move.reason), None)


def with_what_they_need(moves: list[Move], member: str) -> list[Move]:
    """Nothing says which Service or Secret a workload uses, so while any workload stays, all of them do."""
    blocker = blocker_among(moves)
    staying = {Ref.of(move.binding): move.ref for move in moves if move.reason}

    def kept_if_needed(move: Move) -> Move:
        users = [
            staying[user]
            for user, shares in bindings.needed_by(move.binding).items()
            if user in staying and member in shares
        ]
        if users and not move.reason:
            return move.staying(f"{users[0]} stays, and needs it")
        return (
            move.staying(f"{blocker.ref} stays, and may need it")
            if blocker and move.role == "supporting" and not move.reason
            else move
        )

    return list(map(kept_if_needed, moves))
