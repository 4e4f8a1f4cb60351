"""Replacing the members of a replicated etcd one at a time, with a pause after each.

DNS caches keep a replaced member's old address, so the quorum may be lost if the next one is replaced too soon. The
StatefulSet asks for a pause with `minReadySeconds`, but Kubernetes before 1.34 ignores that for Parallel Pods. So
fedctl lowers `rollingUpdate.partition` step by step. The manifest has no such field, and each step follows from the
Pods alone, so a later run continues from wherever a killed one stopped.
"""

import time
from collections.abc import Callable
from datetime import UTC, datetime

from fedctl.base.objects import Obj, Ref, condition, dig, holds, labels_of, name_of
from fedctl.check import pods
from fedctl.check.rollout import is_rolled_out, pods_of, wait_for_rollout
from fedctl.kube.gate import Gate
from fedctl.plane.etcd.members import ordinal_of

PAUSE_SECONDS = 30
ON_DELETE: Obj = {"type": "OnDelete", "rollingUpdate": None}


def from_member(ordinal: int) -> Obj:
    return {"type": "RollingUpdate", "rollingUpdate": {"partition": ordinal}}


def _partition(strategy: Obj) -> int | None:
    if strategy.get("type") == "OnDelete":
        return None
    return int(dig(strategy, "rollingUpdate", "partition", default=0))


class _Pacer:
    def __init__(self, gate: Gate, silent_members: Callable[[], list[str]] = list) -> None:
        self._silent_members = silent_members
        # To the user the roll is one change, which is recorded already.
        self._gate = Gate(gate.cluster, guard=gate.guard)
        self._ready_since: dict[tuple[str, str], float] = {}

    def allow(self, live: Obj, strategy: Obj) -> None:
        self._gate.patch(Ref.of(live), {"spec": {"updateStrategy": strategy}})

    def _is_settled(self, pod: Obj, *, is_new: bool) -> bool:
        """The node's clock may differ from ours, so a member that this roll replaced is timed from first sight."""
        became_ready, now = condition(pod, "Ready")["lastTransitionTime"], time.monotonic()
        age = (
            0
            if is_new
            else max((datetime.now(UTC) - datetime.fromisoformat(became_ready)).total_seconds(), 0)
        )
        return (
            now - self._ready_since.setdefault((pod["metadata"]["uid"], became_ready), now - age)
            >= PAUSE_SECONDS
        )

    def _next_step(self, live: Obj) -> tuple[Obj, str]:
        members = {ordinal_of(name_of(pod)): pod for pod in pods_of(self._gate.cluster, live)}
        revision = dig(live, "status", "updateRevision")
        new = {n for n, pod in members.items() if labels_of(pod).get("controller-revision-hash") == revision}
        ready = {n for n, pod in members.items() if holds(pod, "Ready")}
        working = {n for n, pod in members.items() if not pods.is_down(pod)}
        if not (to_go := working - new):
            return from_member(0), ""
        following = max(to_go)
        if any(n not in working | new for n in range(following)):
            # It may need the new settings to start, and no partition gives it those while a higher one stays.
            return ON_DELETE, ""
        settled = [self._is_settled(members[n], is_new=n in new) for n in ready]
        if len(ready) < live["spec"]["replicas"]:
            return from_member(following + 1), ""
        before = f"before {name_of(members[following])} is replaced"
        if not all(settled):
            return from_member(following + 1), f"pausing {PAUSE_SECONDS} s for DNS caches {before}"
        # A Pod stays ready for up to a minute after its node has died.
        if silent := self._silent_members():
            return from_member(following + 1), f"waiting for {', '.join(silent)} to answer {before}"
        return from_member(following), ""

    def pace(self, live: Obj) -> str:
        strategy, why = self._next_step(live)
        if _partition(strategy) != _partition(live["spec"]["updateStrategy"]):
            self.allow(live, strategy)
        return why


def roll(
    gate: Gate,
    workload: Obj,
    timeout: float | None,
    tell: Callable[[str], None],
    silent_members: Callable[[], list[str]] = list,
) -> None:
    """Applies etcd's StatefulSet and waits for it. An `updateStrategy` from the user's patch is left to work."""
    replicas = workload["spec"]["replicas"]
    if gate.dry_run or replicas == 1 or "updateStrategy" in workload["spec"]:
        wait_for_rollout(gate, gate.ensure(workload), timeout, tell)
        return
    pacer, preview = _Pacer(gate, silent_members), gate.preview(workload)
    if preview.live and any(field.startswith("spec.template") for field in preview.fields):
        pacer.allow(workload, from_member(replicas))
    live = gate.ensure(workload)
    is_held = _partition(live["spec"]["updateStrategy"]) != 0
    if is_held and preview.action == "unchanged":
        gate.record("repaired", Ref.of(live), ("spec.updateStrategy",))
    wait_for_rollout(gate, live, timeout, tell, pacer.pace)
    if preview.live and (is_held or not is_rolled_out(live)):
        pacer.allow(live, from_member(0))
