"""Waiting for a workload, and giving up early on what will not fix itself."""

import contextlib
import time
from collections.abc import Callable

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, condition, dig, holds, labels_of, name_of
from fedctl.check import pods
from fedctl.check.pods import Trouble
from fedctl.kube import obstacles
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.waiting import Wait
from fedctl.kube.watch import snapshots

_REVISION = "deployment.kubernetes.io/revision"
_LOOK_EVERY_SECONDS = 1.0
_REFUSED_POD_PATIENCE = 8
_SILENT_CONTROLLER_SECONDS = 5
_NOT_OBSERVED = "the cluster's kube-controller-manager has not acted on the change"


class RolloutError(FedctlError):
    """A workload did not become ready."""


def is_observed(workload: Obj) -> bool:
    return bool(
        dig(workload, "status", "observedGeneration", default=0) >= workload["metadata"]["generation"]
    )


def is_rolled_out(workload: Obj) -> bool:
    counts = {
        dig(workload, "status", key, default=0) for key in ("replicas", "updatedReplicas", "readyReplicas")
    }
    return is_observed(workload) and counts == {workload["spec"]["replicas"]}


def label_selector(workload: Obj) -> str:
    return ",".join(f"{key}={value}" for key, value in workload["spec"]["selector"]["matchLabels"].items())


def all_pods_of(cluster: Cluster, workload: Obj) -> list[Obj]:
    return cluster.list(
        Ref("v1", "Pod", "", workload["metadata"]["namespace"]), labels=label_selector(workload)
    )


def _is_leaving(pod: Obj) -> bool:
    return bool(pod["metadata"].get("deletionTimestamp"))


def pods_of(cluster: Cluster, workload: Obj) -> list[Obj]:
    """Those that are not on their way out."""
    return [pod for pod in all_pods_of(cluster, workload) if not _is_leaving(pod)]


def _is_current(cluster: Cluster, workload: Obj) -> Callable[[Obj], bool]:
    if workload["kind"] == "StatefulSet":
        revision = dig(workload, "status", "updateRevision")
        return lambda pod: labels_of(pod).get("controller-revision-hash") == revision
    ref = Ref("apps/v1", "ReplicaSet", "", workload["metadata"]["namespace"])
    revision = dig(workload, "metadata", "annotations", _REVISION)
    hashes = {
        labels_of(replica_set).get("pod-template-hash")
        for replica_set in cluster.list(ref, labels=label_selector(workload))
        if dig(replica_set, "metadata", "annotations", _REVISION) == revision
    }
    return lambda pod: labels_of(pod).get("pod-template-hash") in hashes


def keeps_data_in_pod(pod: Obj) -> bool:
    return any("emptyDir" in v and v["name"] == "etcd-data" for v in dig(pod, "spec", "volumes", default=[]))


class _Watcher:
    """Looks at a rollout's Pods from time to time, and remembers how long each has been in trouble."""

    def __init__(self, gate: Gate, wait: Wait) -> None:
        self._gate, self._cluster, self._wait = gate, gate.cluster, wait
        self._since: dict[tuple[str, str], float] = {}
        self._restarts: dict[str, int] = {}
        self._replaced: set[str] = set()
        self._unready: list[Obj] = []
        self._lagging: list[Obj] = []
        """Those that are on their way out, or are outdated and not ready."""
        self._refusal = ""
        self._progress = ""

    def skip_back_off(self, workload: Obj) -> None:
        """A Pod that failed before this run may sit out minutes of back-off, though its cause is fixed."""
        for pod in pods_of(self._cluster, workload):
            self._restarts[pod["metadata"]["uid"]] = pods.restarts(pod)
            if pods.is_backing_off(pod) and not (pods.has_run(pod) and keeps_data_in_pod(pod)):
                self._replace(pod)

    def look(self, workload: Obj, pause: str) -> str:
        """What the rollout is waiting for. Raises if that will not come."""
        every = all_pods_of(self._cluster, workload)
        existing = [pod for pod in every if not _is_leaving(pod)]
        current = list(filter(_is_current(self._cluster, workload), existing))
        self._wait.note_score(sum(map(pods.stage, current)))
        if pause:
            self._wait.note_progress()
        self._unready, self._refusal = [pod for pod in current if not holds(pod, "Ready")], ""
        outdated = [pod for pod in existing if pod not in current and not holds(pod, "Ready")]
        self._lagging = [*filter(_is_leaving, every), *outdated]
        # A StatefulSet waits for a broken Pod to be ready before it replaces it.
        for pod in filter(pods.is_down, outdated) if workload["kind"] == "StatefulSet" else []:
            self._replace(pod)
        if not self._unready:
            self._check_refusal(workload, complete=len(existing) > workload["spec"]["replicas"])
        troubles = [self._judge(workload, pod) for pod in self._unready]
        ready = f"{dig(workload, 'status', 'readyReplicas', default=0)}/{workload['spec']['replicas']} ready"
        if troubles:
            reason = str(pods.explained(self._cluster, self._unready[0], troubles[0]))
        else:
            reason = pause or self._refusal or next(map(obstacles.summary, self._lagging), "")
        self._progress = f"{ready}; {reason}" if reason else ready
        return self._progress

    def timed_out(self, workload: Obj) -> RolloutError:
        cluster, wait, unready = self._cluster, self._wait, self._unready[:3]
        details = [line for pod in unready for line in pods.describe(cluster, pod)]
        if unready:
            is_advancing = all(
                pods.is_advancing(cluster, pod, has_advanced=wait.has_advanced) for pod in unready
            )
        else:
            details = obstacles.describe(cluster, [workload, *self._lagging])
            is_advancing = wait.has_advanced and not (
                self._refusal or any(map(obstacles.is_overdue, self._lagging))
            )
        standing = self._progress or _NOT_OBSERVED
        return RolloutError(
            f"{name_of(workload)} is not ready after {wait.seconds:g} s ({standing})",
            details=details,
            next_step=wait.advice(is_advancing=is_advancing),
        )

    def _replace(self, pod: Obj) -> None:
        if (uid := pod["metadata"]["uid"]) not in self._replaced:
            self._replaced.add(uid)
            self._gate.delete(Ref.of(pod), uid=uid)

    def _outlasts(self, uid: str, kind: str, patience: float) -> bool:
        now = time.monotonic()
        return now - self._since.setdefault((uid, kind), now) >= patience

    def _judge(self, workload: Obj, pod: Obj) -> Trouble:
        uid = pod["metadata"]["uid"]
        trouble = pods.trouble_of(pod, self._restarts.get(uid, 0)) or Trouble("Ready")
        # A failing pull goes back and forth between two states, which share their advice.
        is_permanent = self._outlasts(uid, trouble.advice or trouble.state, trouble.patience)
        if is_permanent and not (
            trouble.state == "Unschedulable" and pods.help_is_coming(self._cluster, pod)
        ):
            raise RolloutError(
                f"{name_of(workload)} cannot start ({trouble.state})",
                details=pods.describe(self._cluster, pod),
                next_step=trouble.advice or pods.advice_on_volume(self._cluster, pod),
            )
        return trouble

    def _check_refusal(self, workload: Obj, *, complete: bool) -> None:
        """Admission or a quota may refuse the Pods, and then there is none to look at."""
        if workload["kind"] == "Deployment":
            refusal = condition(workload, "ReplicaFailure").get("message")
        elif complete or dig(workload, "status", "replicas", default=0) >= workload["spec"]["replicas"]:
            refusal = None
        else:
            latest = pods.events_of(self._cluster, workload)[-1:]
            refusal = next(
                (event["message"] for event in latest if event.get("reason") == "FailedCreate"), None
            )
        self._refusal = refusal or ""
        if refusal and self._outlasts(workload["metadata"]["uid"], "refused", _REFUSED_POD_PATIENCE):
            raise RolloutError(f"{name_of(workload)} cannot create its Pods", details=[refusal])


def wait_for_rollout(
    gate: Gate,
    workload: Obj,
    timeout: float | None,
    tell: Callable[[str], None],
    pace: Callable[[Obj], str] = lambda _: "",
) -> None:
    """`workload` is the object as the server last returned it.

    `pace` sees it at every look, and may hold the rollout back on purpose; then it returns the reason.
    """
    if gate.dry_run or is_rolled_out(workload):
        return
    wait = Wait(timeout or None)
    watcher = _Watcher(gate, wait)
    states = snapshots(gate.cluster, Ref.of(workload), tick=_LOOK_EVERY_SECONDS)
    with contextlib.closing(states), wait.bounding_calls():
        watcher.skip_back_off(workload)
        last_look = time.monotonic()
        for found in states:
            if not found:
                raise RolloutError(f"{Ref.of(workload)} was deleted while fedctl waited for it")
            if is_rolled_out(workload := found[0]):
                return
            is_over, unseen_for = wait.is_over, time.monotonic() - last_look
            if is_observed(workload) and (is_over or unseen_for >= _LOOK_EVERY_SECONDS * 0.9):
                tell(watcher.look(workload, pace(workload)))
                last_look = time.monotonic()
            elif unseen_for >= _SILENT_CONTROLLER_SECONDS:
                tell(_NOT_OBSERVED)
            if is_over:
                break
    raise watcher.timed_out(workload)
