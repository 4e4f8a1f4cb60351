"""Running a short-lived Pod, and leaving none behind."""

import contextlib
import re
import secrets
import threading
import time
from collections.abc import Callable, Iterable, Iterator, Sequence

from fedctl.base import invocation, journal
from fedctl.base.errors import FedctlError
from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref, dig
from fedctl.base.parallel import start_apart
from fedctl.check import pods
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UploadError
from fedctl.kube.gate import Gate
from fedctl.kube.waiting import Wait
from fedctl.kube.watch import snapshots, wait_for

_HELPERS = f"app=fedctl-helper,{MANAGED_BY_LABEL}=fedctl"
# Admission may add containers, such as a service mesh's proxy. This names the ones that fedctl sent.
_OWN_CONTAINERS = "fedctl.io/containers"
_NO_SUCH_PROGRAM = re.compile(r"executable file .*not found|no such file or directory")
_OTHER_IMAGE = "name an image with a shell that the node can get: --helper-image"
_REMOVAL_SECONDS = 60.0
# Ctrl-C has a second in all, and releasing the lock comes after this.
_HURRIED_REMOVAL_SECONDS = 0.2


class ImageError(FedctlError):
    """The node cannot get the Pod's image."""


class HeldUpError(FedctlError):
    """The Pod lacks its volume, or only needs more time. That says nothing about what it was to run."""


def sweep(gate: Gate, namespace: str) -> None:
    """Remove the helpers of a run that was killed."""
    for pod in gate.cluster.list(Ref("v1", "Pod", "", namespace), labels=_HELPERS):
        if not pod["metadata"].get("deletionTimestamp"):
            try:
                with journal.unrecorded():
                    gate.delete(Ref.of(pod))
            except ApiError as error:
                # A scheduled Job that starts no Pod may delete none.
                if error.status != 403:
                    raise


def await_none(host: Cluster, namespace: str, timeout: float | None) -> None:
    """Until those that `sweep` has deleted are gone."""
    pods, what = Ref("v1", "Pod", "", namespace), "an earlier run's helper Pods to stop"
    wait_for(host, pods, lambda left: not left, timeout=timeout, what=what, labels=_HELPERS)


def _named(pod: Obj) -> Obj:
    """If the server chose the name, a request that is repeated after a lost answer would start a second Pod."""
    metadata = dict(pod["metadata"])
    prefix = metadata.pop("generateName", "")
    return pod | {"metadata": {"name": prefix + secrets.token_hex(4)} | metadata}


def _specs(pod: Obj) -> list[Obj]:
    return [*pod["spec"].get("initContainers", []), *pod["spec"]["containers"]]


def _marked(pod: Obj) -> Obj:
    own = {_OWN_CONTAINERS: ",".join(container["name"] for container in _specs(pod))}
    annotations = dig(pod, "metadata", "annotations", default={}) | own
    return pod | {"metadata": pod["metadata"] | {"annotations": annotations}}


def _remove(cluster: Cluster, pod: Ref, seconds: float) -> None:
    """One that stays is deleted by the next run's `sweep`."""
    give_up = threading.Event()

    def delete() -> None:
        with contextlib.suppress(FedctlError):
            cluster.with_cancel(give_up).delete(pod, grace_seconds=0)

    thread = start_apart(delete, "removal")
    try:
        thread.join(seconds)
    finally:
        give_up.set()


@contextlib.contextmanager
def running(gate: Gate, pod: Obj) -> Iterator[Obj]:
    gate.guard()
    pod, seconds = _marked(_named(pod)), invocation.at_most(_REMOVAL_SECONDS)
    try:
        with journal.unrecorded():
            created = gate.cluster.create(pod)
        yield created
    except KeyboardInterrupt:
        seconds = _HURRIED_REMOVAL_SECONDS
        raise
    finally:
        _remove(gate.cluster, Ref.of(pod), seconds)


def _without_injected(pod: Obj) -> Obj:
    """The Pod with the statuses of its own containers, and the phase that they alone would give it.

    An injected init container stays in view while none of ours runs, since it may be what holds them up.
    """
    marked = dig(pod, "metadata", "annotations", _OWN_CONTAINERS)
    own = marked.split(",") if marked else [container["name"] for container in _specs(pod)]
    status = dict(pod.get("status", {}))
    all_initial = status.get("initContainerStatuses", [])
    initial = [entry for entry in all_initial if entry["name"] in own]
    main = [entry for entry in status.get("containerStatuses", []) if entry["name"] in own]
    codes = [dig(entry, "state", "terminated", "exitCode") for entry in main]
    failed_early = any(dig(entry, "state", "terminated", "exitCode") for entry in initial)
    ended = failed_early or (bool(codes) and None not in codes)
    if ended:
        status["phase"] = "Failed" if failed_early or any(codes) else "Succeeded"
    held_up = not ended and not any(dig(entry, "state", "running") for entry in (*initial, *main))
    status |= {"initContainerStatuses": all_initial if held_up else initial, "containerStatuses": main}
    return pod | {"status": status}


def _endings(pod: Obj) -> list[Obj]:
    return list(filter(None, (dig(status, "state", "terminated") for status in pods.containers(pod))))


def _could_not_run(pod: Obj) -> bool:
    """A shell exits with 127 for a missing command."""
    return any(ended.get("exitCode") == 127 or pods.start_failure(ended) for ended in _endings(pod))


def _has_ended(pod: Obj) -> bool:
    """Not so a Pod that was evicted, or whose injected init container failed."""
    phase = dig(pod, "status", "phase")
    if phase != "Failed":
        return bool(phase == "Succeeded")
    own = dig(pod, "metadata", "annotations", _OWN_CONTAINERS, default="")
    ours_ended = bool(_endings(pod)) and (not own or pods.containers(pod)[0]["name"] in own.split(","))
    return ours_ended and not _could_not_run(pod) and not dig(pod, "status", "reason")


def await_success(cluster: Cluster, pod: Obj, what: str, timeout: float | None) -> Obj:
    """`what` completes "cannot ..."."""
    ended = await_end(cluster, pod, what, timeout)
    if dig(ended, "status", "phase") != "Succeeded":
        raise _failure(cluster, ended, what)
    return ended


def _needs_another_shell(pod: Obj, trouble: pods.Trouble) -> bool:
    """Only the containers that run a shell take their image from --helper-image."""
    name = pods.troubled_container(pod).get("name")
    command = next((spec.get("command") for spec in _specs(pod) if spec["name"] == name), None)
    lacks_program = _NO_SUCH_PROGRAM.search(trouble.message) or "exit code 127 " in trouble.message
    return bool(command and command[0] == "sh" and (trouble.advice or lacks_program))


def _failure(cluster: Cluster, pod: Obj, what: str, expired: Wait | None = None) -> FedctlError:
    cause, details = f"cannot {what}", pods.describe(cluster, pod)
    trouble = pods.trouble_of(pod) or pods.Trouble("Ready")
    if _needs_another_shell(pod, trouble):
        return FedctlError(cause, details=details, next_step=_OTHER_IMAGE)
    if trouble.advice:
        kind = ImageError if trouble.is_about_image else FedctlError
        return kind(cause, details=details, next_step=trouble.advice)
    advice = pods.advice_on_volume(cluster, pod)
    if expired and not advice:
        advice = expired.advice(
            is_advancing=pods.is_advancing(cluster, pod, has_advanced=expired.has_advanced)
        )
    return (HeldUpError if advice else FedctlError)(cause, details=details, next_step=advice)


def await_end(
    cluster: Cluster,
    pod: Obj,
    what: str,
    timeout: float | None,
    or_until: Callable[[Obj], bool] = lambda _: False,
) -> Obj:
    """Until its own containers have run, whatever their exit codes.

    `or_until` and the caller see the Pod as if no container had been injected, its phase included.
    """
    wait = Wait(timeout or None)
    since: dict[str, float] = {}
    with contextlib.closing(snapshots(cluster, Ref.of(pod))) as states, wait.bounding_calls():
        while found := next(states):
            seen, now = _without_injected(found[0]), time.monotonic()
            if or_until(seen) or _has_ended(seen):
                return seen
            wait.note_score(pods.stage(seen))
            trouble = pods.trouble_of(seen) or pods.Trouble("Running")
            is_permanent = now - since.setdefault(trouble.advice or trouble.state, now) >= trouble.patience
            if is_permanent and trouble.state == "Unschedulable":
                is_permanent = not pods.help_is_coming(cluster, seen)
            if is_permanent or dig(seen, "status", "phase") == "Failed":
                raise _failure(cluster, seen, what)
            if wait.is_over:
                raise _failure(cluster, seen, f"{what} within {wait.seconds:g} s", wait)
            if wait.is_due_to_show:
                wait.show(f"waiting to {what} ({Ref.of(pod)}: {pods.explained(cluster, seen, trouble)})")
    raise FedctlError(f"cannot {what}: {Ref.of(pod)} was deleted")


def await_standing_by(cluster: Cluster, pod: Obj, what: str, timeout: float | None) -> None:
    """Until all of its own containers run."""

    def is_settled(seen: Obj) -> bool:
        statuses = dig(seen, "status", "containerStatuses", default=[])
        return bool(_endings(seen)) or bool(statuses and all(dig(s, "state", "running") for s in statuses))

    if _endings(seen := await_end(cluster, pod, what, timeout, or_until=is_settled)):
        raise _failure(cluster, seen, what)


def run_inside(
    gate: Gate,
    pod: Obj,
    command: Sequence[str],
    what: str,
    *,
    container: str = "helper",
    pieces: Iterable[bytes] = (),
    patience: float | None = None,
) -> None:
    """In a Pod that stands by. `pieces` are the command's input."""
    from fedctl.kube.stream.upload import feed  # Its WebSocket library is slow to import.

    gate.guard()
    try:
        feed(gate.cluster, Ref.of(pod), container, command, pieces, patience)
    except UploadError as error:
        last_lines = "\n".join(error.details).splitlines()[-5:]
        raise FedctlError(f"cannot {what}", details=[line[:300] for line in last_lines]) from None


def run_script(gate: Gate, pod: Obj, script: str, what: str) -> None:
    """The script waits for one byte, so it does not run for a request that fedctl has given up and repeats."""
    run_inside(gate, pod, ["sh", "-c", f'[ "$(head -c 1)" = y ] || exit 1; {script}'], what, pieces=[b"y"])
