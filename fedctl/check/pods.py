"""Why a Pod is not ready, and whether waiting can help."""

import math
import re
from datetime import UTC, datetime
from typing import NamedTuple

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, condition, dig, holds, name_of
from fedctl.base.secrecy import redacted
from fedctl.kube import obstacles
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.waiting import explaining

_PULL_FAILURES = ("ErrImagePull", "ImagePullBackOff")
_HOPELESS = ("InvalidImageName", "ErrImageNeverPull")
_CANNOT_START = ("CreateContainerConfigError", "CreateContainerError", "RunContainerError")
_REGISTRY_SAID_NO = re.compile(
    r"not found|manifest unknown|unauthorized|denied|no such host|x509|(?<![\w.:])40[134]\b", re.I
)
_REGISTRY_IS_BUSY = re.compile(
    r"toomanyrequests|too many requests|QPS exceeded|unexpected EOF|\b50[0234] ", re.I
)
_BAD_FLAG = re.compile(r"unknown (shorthand )?flag|flag provided but not defined|invalid (argument|value) \"")
# The runtime's last step fails after the container has started, so its words arrive as the program's log.
_EXEC_FAILED = re.compile(r"exec(?: \S+| user process caused): [a-z ]+\s*$")
_WORK_HAS_BEGUN = ("TriggeredScaleUp", "Nominated", "Provisioning")
# This one says only that a provisioner was asked, and there may be none.
_HELP_IS_COMING = (*_WORK_HAS_BEGUN, "ExternalProvisioning")
_PROVISIONING_TRIES = 5
_TOO_SMALL = re.compile(
    r"size.{0,40}(not ?supported|invalid|minimum|at least|less than)|invalid.{0,10}size", re.I
)
_STEPS_DONE = ("Scheduled", "Pulled", "Created", "Started")
_LAPSE_SECONDS = 60
_BEING_SET_UP = ("ContainerCreating", "PodInitializing", "Pending")

_PULL_ADVICE = (
    "check the image's name and the pull Secrets; `fedctl images list` shows what a registry "
    "named by --private-image-registry must hold"
)


class Trouble(NamedTuple):
    state: str
    message: str = ""
    patience: float = math.inf
    """How many seconds it may last before it counts as permanent."""
    advice: str = ""

    @property
    def is_about_image(self) -> bool:
        return self.state in _PULL_FAILURES or self.state in _HOPELESS

    def __str__(self) -> str:
        return f"{self.state}: {self.message}" if self.message else self.state


def _sidecars(pod: Obj) -> list[Obj]:
    """Native ones: init containers that run for as long as the Pod does."""
    initial = dig(pod, "spec", "initContainers", default=[])
    names = {container["name"] for container in initial if container.get("restartPolicy") == "Always"}
    return [s for s in dig(pod, "status", "initContainerStatuses", default=[]) if s["name"] in names]


def containers(pod: Obj) -> list[Obj]:
    """The statuses of those whose turn it is: the first unfinished init container, or else the main ones."""
    sidecars = _sidecars(pod)
    unfinished = [
        status
        for status in dig(pod, "status", "initContainerStatuses", default=[])
        if status not in sidecars and dig(status, "state", "terminated", "exitCode") != 0
    ]
    return unfinished[:1] or list(dig(pod, "status", "containerStatuses", default=[]))


def _with_sidecars(pod: Obj) -> list[Obj]:
    return [*containers(pod), *_sidecars(pod)]


def restarts(pod: Obj) -> int:
    return sum(status.get("restartCount", 0) for status in _with_sidecars(pod))


def has_run(pod: Obj) -> bool:
    states = {state for status in containers(pod) for state in dig(status, "state", default={})}
    restarted = any(status.get("restartCount") for status in containers(pod))
    return restarted or bool(states & {"running", "terminated"})


def start_failure(ended: Obj) -> str:
    """Why the program of a terminated container could not be executed; empty if it ran."""
    message = str(ended.get("message", "")).strip()
    if ended.get("reason") in ("StartError", "ContainerCannotRun"):
        return message or str(ended["reason"])
    return message if _EXEC_FAILED.match(message) else ""


def _waiting_trouble(reason: str, message: str) -> Trouble:
    if reason in _PULL_FAILURES:
        # A node that cannot reach its registry gets one more try, which the kubelet makes after 10 s.
        patience = 0 if _REGISTRY_SAID_NO.search(message) else 12
        return Trouble(
            reason, message, math.inf if _REGISTRY_IS_BUSY.search(message) else patience, _PULL_ADVICE
        )
    if reason in _HOPELESS:
        return Trouble(reason, message, 0, _PULL_ADVICE)
    return Trouble(reason, message, 10 if reason in _CANNOT_START else math.inf)


def _container_trouble(status: Obj, earlier_restarts: int) -> Trouble | None:
    waiting = dig(status, "state", "waiting", default={})
    ended = dig(status, "state", "terminated")
    if waiting.get("reason") == "CrashLoopBackOff":
        ended = dig(status, "lastState", "terminated", default={})
    if ended and (why := start_failure(ended)):
        return Trouble("StartError", f"its binary cannot be executed: {why}", 0)
    if ended is not None:
        is_permanent = status.get("restartCount", 0) > earlier_restarts or _BAD_FLAG.search(
            ended.get("message", "")
        )
        how = f"exit code {ended.get('exitCode')} ({ended.get('reason', 'Error')})"
        return Trouble(waiting.get("reason", "Crashed"), how, 0 if is_permanent else math.inf)
    if waiting:
        return _waiting_trouble(waiting.get("reason", "Waiting"), waiting.get("message", ""))
    return None if status.get("ready") else Trouble("Running, not ready yet")


def _worst(pod: Obj, earlier_restarts: int) -> tuple[Obj, Trouble | None]:
    """A container that only waits for its turn, or is not ready yet, must not hide another's crash."""
    runs_once = dig(pod, "spec", "restartPolicy") == "Never"
    troubled = [
        (status, trouble)
        for status in _with_sidecars(pod)
        if not (runs_once and dig(status, "state", "terminated", "exitCode") == 0)
        and (trouble := _container_trouble(status, earlier_restarts))
    ]

    def mildness(entry: tuple[Obj, Trouble]) -> tuple[float, bool, bool]:
        trouble = entry[1]
        return trouble.patience, not trouble.message, trouble.state == "PodInitializing"

    return min(troubled, key=mildness) if troubled else ({}, None)


def troubled_container(pod: Obj) -> Obj:
    """The status of the container that `trouble_of` speaks of; empty if there is none."""
    return _worst(pod, 0)[0]


def trouble_of(pod: Obj, earlier_restarts: int = 0) -> Trouble | None:
    """One crash may be bad luck; a second since `earlier_restarts` is not."""
    if holds(pod, "Ready"):
        return None
    if dig(pod, "status", "phase") == "Failed" and dig(pod, "status", "reason"):
        return Trouble(pod["status"]["reason"], pod["status"].get("message", ""))
    scheduling = condition(pod, "PodScheduled")
    if scheduling.get("status") == "False":
        gated = scheduling.get("reason") != "Unschedulable"
        return Trouble(
            scheduling.get("reason", "Pending"), scheduling.get("message", ""), math.inf if gated else 12
        )
    status, trouble = _worst(pod, earlier_restarts)
    if trouble and len(_with_sidecars(pod)) > 1:
        return trouble._replace(message=f"{trouble.message} (container {status['name']})".strip())
    return trouble or Trouble(dig(pod, "status", "phase", default="Pending"))


def is_down(pod: Obj) -> bool:
    """Not so one that has started and only just stopped being ready, as etcd does while it elects a leader."""
    if holds(pod, "Ready"):
        return False
    since = condition(pod, "Ready").get("lastTransitionTime")
    if not (since and containers(pod) and all(status.get("started") for status in containers(pod))):
        return True
    return abs((datetime.now(UTC) - datetime.fromisoformat(since)).total_seconds()) >= _LAPSE_SECONDS


def is_backing_off(pod: Obj) -> bool:
    reasons = {dig(status, "state", "waiting", "reason") for status in _with_sidecars(pod)}
    crashed = any(dig(status, "state", "terminated") for status in _with_sidecars(pod))
    return crashed or bool(reasons & {"CrashLoopBackOff", *_PULL_FAILURES})


def _readable(cluster: Cluster, ref: Ref) -> Obj | None:
    try:
        return cluster.get(ref)
    except ApiError:
        return None


def events_of(cluster: Cluster, obj: Obj) -> list[Obj]:
    """Oldest first, with those of a Pod's PVCs."""
    namespace = obj["metadata"]["namespace"]
    selectors = [f"involvedObject.uid={obj['metadata']['uid']}"]
    for volume in dig(obj, "spec", "volumes", default=[]):
        if claim := dig(volume, "persistentVolumeClaim", "claimName"):
            # An earlier PVC of that name may have left events.
            uid = dig(
                _readable(cluster, Ref("v1", "PersistentVolumeClaim", claim, namespace)), "metadata", "uid"
            )
            named = f"involvedObject.kind=PersistentVolumeClaim,involvedObject.name={claim}"
            selectors.append(named + f",involvedObject.uid={uid}" * bool(uid))
    events = [
        event
        for fields in selectors
        for event in cluster.list(Ref("v1", "Event", "", namespace), fields=fields)
    ]
    return sorted(events, key=obstacles.time_of_event)


def _provisioning_failure(events: list[Obj]) -> Obj | None:
    """The latest, unless a volume was provisioned since. A provisioner tries again after a timeout."""
    outcomes = [
        event for event in events if event.get("reason") in ("ProvisioningFailed", "ProvisioningSucceeded")
    ]
    failures = [event for event in outcomes if event["reason"] == "ProvisioningFailed"]
    if not failures or outcomes[-1] is not failures[-1]:
        return None
    # A message with a request ID in it makes a new event each time.
    claim = dig(failures[-1], "involvedObject", "name")
    own = [event for event in failures if dig(event, "involvedObject", "name") == claim]
    return {
        "message": failures[-1].get("message", ""),
        "count": sum(event.get("count") or 1 for event in own),
    }


def help_is_coming(cluster: Cluster, pod: Obj) -> bool:
    """An autoscaler is adding a node, or a provisioner a volume."""
    events = events_of(cluster, pod)
    failure = _provisioning_failure(events)
    is_hopeless = failure and (
        _TOO_SMALL.search(failure["message"]) or failure.get("count", 1) >= _PROVISIONING_TRIES
    )
    return any(event.get("reason") in _HELP_IS_COMING for event in events) and not is_hopeless


def advice_on_volume(cluster: Cluster, pod: Obj) -> str | None:
    if failure := _provisioning_failure(_readable_events(cluster, pod)):
        if _TOO_SMALL.search(failure["message"]):
            return "the StorageClass has a minimum size: pass a larger --etcd-pvc-size, such as 20Gi"
        return "repair the StorageClass, or pass another --storage-classes-name or a larger --etcd-pvc-size"
    return None


def _readable_events(cluster: Cluster, pod: Obj) -> list[Obj]:
    try:
        return events_of(cluster, pod)
    except (ApiError, UnreachableError):
        return []


def explained(cluster: Cluster, pod: Obj, trouble: Trouble) -> Trouble:
    """While a Pod is being set up, only its events tell a slow pull from a volume that cannot be mounted."""
    if trouble.state not in _BEING_SET_UP:
        return trouble
    latest = _readable_events(cluster, pod)[-1:]
    said = [e.get("message", "").strip() for e in latest if e.get("reason") not in _STEPS_DONE]
    return trouble._replace(message=said[0]) if said else trouble


def stage(pod: Obj) -> int:
    """How many steps of its life it has behind it."""
    statuses = [
        *dig(pod, "status", "initContainerStatuses", default=[]),
        *dig(pod, "status", "containerStatuses", default=[]),
    ]
    started = sum(bool(status.get("state", {}).keys() & {"running", "terminated"}) for status in statuses)
    return 1 + bool(dig(pod, "spec", "nodeName")) + started + holds(pod, "Ready")


def is_advancing(cluster: Cluster, pod: Obj, *, has_advanced: bool) -> bool:
    """Whether more time is likely to help. `has_advanced` is what the wait itself has seen of late."""
    trouble = trouble_of(pod)
    if trouble is None:
        return has_advanced
    with explaining():
        events = _readable_events(cluster, pod)
    reasons = [event.get("reason") for event in events]
    if trouble.state == "Unschedulable":
        return any(reason in _WORK_HAS_BEGUN for reason in reasons) and "ProvisioningFailed" not in reasons
    if trouble.state in _BEING_SET_UP:
        if events and events[-1].get("type") == "Warning":
            return False
        return has_advanced or (bool(reasons) and reasons[-1] in ("Pulling", *_WORK_HAS_BEGUN))
    return has_advanced and trouble.state.startswith("Running") and not restarts(pod)


def event_lines(cluster: Cluster, obj: Obj) -> list[str]:
    events = events_of(cluster, obj)[-8:]
    return [
        f"{dig(e, 'involvedObject', 'kind')} {e.get('reason')}: {e.get('message', '').strip()}"
        for e in events
    ]


def _log_lines(cluster: Cluster, pod: Obj) -> list[str]:
    status = troubled_container(pod)
    waiting = bool(dig(status, "state", "waiting"))
    if not status or (waiting and not dig(status, "lastState", "terminated")):
        return []
    log = cluster.logs(
        pod["metadata"]["namespace"], name_of(pod), status["name"], tail=2000, previous=waiting
    )
    lines = [line[:400] for line in redacted(log).splitlines() if line.strip()]
    # A program that dislikes a flag buries that in its usage text.
    return [line for line in lines if _BAD_FLAG.search(line)][:1] or lines[-12:]


def describe(cluster: Cluster, pod: Obj) -> list[str]:
    """The Pod's state, events and last log lines; as much as this user may read."""
    node = dig(pod, "spec", "nodeName")
    state = trouble_of(pod) or "Ready"
    lines = [f"{Ref.of(pod)}{f' on {node}' if node else ''}, {restarts(pod)} restarts: {state}"]
    for title, read in (("Events", event_lines), ("Last log lines", _log_lines)):
        try:
            with explaining():
                found = read(cluster, pod)
        except CancelledError:
            raise
        except FedctlError as error:
            found = [f"not readable: {error.cause}"]
        lines += [f"{title}:", *(f"  {line}" for line in found or ["none"])]
    return lines
