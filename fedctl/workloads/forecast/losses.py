"""What one object loses of its copies, replicas, data and runs."""

from collections.abc import Collection, Iterator, Sequence

from fedctl.base.objects import Obj, Ref, dig, labels_of, name_of
from fedctl.base.text import counted, some_of
from fedctl.kube.discovery import is_container
from fedctl.workloads import bindings, pods
from fedctl.workloads.forecast.aftermath import Aftermath
from fedctl.workloads.forecast.copies import Copy, Step, volumes_owned_by
from fedctl.workloads.forecast.proposal import Shift
from fedctl.workloads.forecast.result import Loss
from fedctl.workloads.selectors import label_mismatch


def _names(refs: Sequence[Ref]) -> str:
    return some_of(f"{'PV' if ref.kind == 'PersistentVolume' else 'PVC'} {ref.name}" for ref in refs)


def _ready(step: Step) -> int:
    return step.old.ready if step.old else 0


def _still_ready(step: Step) -> int:
    if not step.stops:
        return _ready(step)
    return min(_ready(step), step.after or 0)


def _allows(budget: Obj, stopped: int, step: Step) -> bool:
    """Kubernetes scales a relative budget along with its workload, so that one minds only a copy's deletion."""
    allowed = dig(budget, "status", "disruptionsAllowed", default=0)
    is_relative = not isinstance(dig(budget, "spec", "minAvailable"), int)
    return bool(stopped <= allowed or (allowed and is_relative and step.after is not None))


class Losses:
    def __init__(self, shift: Shift, steps: Sequence[Step], world: Aftermath, stuck: Collection[str]) -> None:
        """On the members that are `stuck`, no new Pod of it can start."""
        self._shift, self._steps, self._world, self._stuck = shift, steps, world, stuck
        self._losing = [(step, step.old) for step in steps if step.old and step.loses]
        self._stopping = [(step, old) for step, old in self._losing if step.stops]
        self._gaining = [step.member for step in steps if step.gains]
        if shift.may_go_anywhere and self._losing:
            self._gaining.append("another member")

    def _last_copy(self) -> Iterator[Loss]:
        if not self._stopping or is_container(self._shift.ref):
            return
        remaining = [step for step in self._steps if step.after is not None or step.action == "released"]
        gone = some_of(step.member for step, _ in self._stopping)
        if not (remaining or self._shift.may_go_anywhere):
            yield Loss("last-copy", f"it is deleted from {gone}, and then runs nowhere")
        elif self._shift.doubt and not any(step.old for step in remaining):
            yield Loss("last-copy", f"it is deleted from {gone}, and may then run nowhere", is_certain=False)

    def _ready_in_the_end(self, step: Step) -> int:
        if step.after is None or not self._world.is_up(step.member):
            return _still_ready(step) * (step.after is None)
        if step.member in self._stuck:
            return _still_ready(step)
        if self._stopping[0][1].replicas is not None:
            return step.after
        # A kind without replicas is taken to run what it ran before.
        is_new = step.old is None or step.member not in (self._shift.earlier or self._shift.present)
        return max(old.ready for _, old in self._stopping) if is_new else _ready(step)

    def _ready_without_surplus(self, step: Step) -> int:
        earlier, member = self._shift.earlier, step.member
        if earlier is None or step.stops or earlier.get(member) == self._shift.present.get(member):
            return _ready(step)
        return min(_ready(step), earlier.get(member, 0))

    def _replicas(self) -> Iterator[Loss]:
        if not any(old.ready > _still_ready(step) for step, old in self._stopping):
            return
        up = [step for step in self._steps if step.stops or self._world.is_up(step.member)]
        before, in_the_end = sum(map(self._ready_without_surplus, up)), sum(map(self._ready_in_the_end, up))
        lowest = min(before, in_the_end) if self._shift.is_graceful else sum(map(_still_ready, up))
        if lowest == before:
            return
        is_divided = bindings.is_divided(self._shift.binding or {"spec": {}})
        are_whole = all(step.after is None for step, _ in self._stopping) and not is_divided
        if are_whole and lowest >= max(old.ready for _, old in self._stopping):
            gone = some_of(step.member for step, _ in self._stopping)
            yield Loss(
                "copy", f"its copy on {gone} is deleted, so {lowest} of {before} ready replicas remain"
            )
        else:
            later = f", until {some_of(self._gaining)} has started more" * bool(
                in_the_end > lowest and self._gaining
            )
            yield Loss("replicas", f"its ready replicas fall from {before} to {lowest}{later}")

    def _budgets(self, step: Step, old: Copy) -> Iterator[Loss]:
        """A budget that leaves along with its workload has nothing left to guard."""
        sight, stopped = self._world.sights.get(step.member), old.ready - _still_ready(step)
        serving = [pod for pod in old.pods if pods.is_serving(pod)]
        for namespace in {Ref.of(pod).namespace for pod in serving} if sight and stopped else ():
            for budget in sight.budgets_in(namespace) if sight else ():
                selector = dig(budget, "spec", "selector")
                guarded = sum(
                    selector is not None and not label_mismatch(selector, labels_of(p)) for p in serving
                )
                if not (
                    _allows(budget, min(stopped, guarded), step) or self._world.goes(step.member, budget)
                ):
                    allowed = counted(dig(budget, "status", "disruptionsAllowed", default=0), "Pod")
                    text = (
                        f"the PodDisruptionBudget {name_of(budget)} on {step.member} lets {allowed} stop, "
                        f"and this stops {min(stopped, guarded)}"
                    )
                    yield Loss("budget", text, step.member)

    def _deleted_volumes(self, step: Step, old: Copy) -> list[Ref]:
        taken_along = [ref for ref in old.claims if self._world.is_deleted(step.member, ref)]
        if step.after is None:
            return list(dict.fromkeys([*old.owned_volumes, *taken_along])) if step.stops else taken_along
        if dig(old.obj, "spec", "persistentVolumeClaimRetentionPolicy", "whenScaled") != "Delete":
            return []
        ordinals = {ref: ref.name.rpartition(f"-{name_of(old.obj)}-")[2] for ref in old.claims}
        start = dig(old.obj, "spec", "ordinals", "start", default=0)
        return [
            ref
            for ref, ordinal in ordinals.items()
            if ordinal.isdecimal() and int(ordinal) >= start + step.after
        ]

    def _data(self, step: Step, old: Copy) -> Iterator[Loss]:
        member, is_sure = step.member, not self._shift.may_go_anywhere
        if deleted := self._deleted_volumes(step, old):
            yield Loss("data", f"the data in {_names(deleted)} on {member} is deleted", member)
        if old.claims and self._gaining:
            text = (
                f"it starts on {some_of(self._gaining)} without the data in {_names(old.claims)} on {member}"
            )
            yield Loss("empty-volume", text, member, is_sure)
        elif step.action == "deleted" and (left := [ref for ref in old.claims if ref not in deleted]):
            yield Loss(
                "data-left", f"the data in {_names(left)} stays on {member}, where it no longer runs", member
            )
        if bindings.is_custom(self._shift.ref) and not old.is_seen and (step.stops or self._gaining):
            yield Loss(
                "data" if step.stops else "empty-volume",
                f"it may own volumes on {member}",
                member,
                is_certain=False,
            )

    def _runs(self, step: Step, old: Copy) -> Iterator[Loss]:
        if old.runs and step.stops:
            yield Loss(
                "run", f"{some_of(old.runs)} is under way on {step.member}, and is killed", step.member
            )
        is_one_run = old.has_finished or (old.runs and self._shift.ref.kind in ("Job", "Pod"))
        if is_one_run and self._gaining:
            past = "has finished" if old.has_finished else "has begun"
            text = (
                f"it {past} on {step.member}, and starts again from the beginning on {some_of(self._gaining)}"
            )
            yield Loss("repeat", text, step.member, not self._shift.may_go_anywhere)

    def _contents(self, step: Step) -> Iterator[Loss]:
        member, sight = step.member, self._world.sights.get(step.member)
        if sight is None:
            yield Loss(
                "data", f"any volumes that go with it on {member} are deleted", member, is_certain=False
            )
            return
        inside = [
            obj for obj in sight.contents[self._shift.ref] if not self._world.is_deleted(member, Ref.of(obj))
        ]
        if inside:
            named = some_of(str(Ref.of(obj)) for obj in inside)
            yield Loss("contents", f"deleting it from {member} also deletes {named}", member)
        if volumes := [ref for obj in inside for ref in volumes_owned_by(sight, obj)]:
            yield Loss("data", f"the data in {_names(volumes)} on {member} is deleted", member)

    def _of_sending(self, step: Step) -> Iterator[Loss]:
        # Only the Works of a backup bring back a copy that Karmada takes to be there.
        member, is_back = step.member, step.action == "created" and step.member in self._shift.present
        if step.action == "overwritten":
            yield Loss(
                "overwrite", f"it overwrites an object on {member} that Karmada does not manage", member
            )
        elif step.action == "unknown":
            yield Loss("unseen", f"it replaces whatever {member} has now", member, is_certain=False)
        elif is_back and not self._losing and self._shift.ref.kind == "Job":
            yield Loss("repeat", f"it was deleted from {member}, and runs there again", member)

    def all(self, emptied: Sequence[str]) -> Iterator[Loss]:
        """`emptied` are the members from which this namespace or CRD is deleted with what it holds."""
        yield from self._last_copy()
        yield from self._replicas()
        for step, old in self._losing:
            yield from (*self._budgets(step, old), *self._data(step, old), *self._runs(step, old))
            if step.member in emptied:
                yield from self._contents(step)
        for step in self._steps:
            yield from self._of_sending(step)
        involved = [step.member for step in self._steps if step.stops or (self._stopping and step.gains)]
        if (unseen := [name for name in involved if name in self._world.unseen]) and not is_container(
            self._shift.ref
        ):
            yield Loss(
                "unseen", f"fedctl cannot see what is on {some_of(unseen)}", unseen[0], is_certain=False
            )
