"""Running a short-lived Pod, and leaving none behind."""

import contextlib
import math
import secrets
import threading
import time
from collections.abc import Callable, Iterator

from fedctl.base.errors import FedctlError
from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref, dig
from fedctl.check import pods
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import snapshots

_HELPERS = f"app=fedctl-helper,{MANAGED_BY_LABEL}=fedctl"
_OTHER_IMAGE = "name an image with a shell that the node can get: --helper-image"
_REMOVAL_SECONDS = 60.0
# Ctrl-C has a second in all, and releasing the lock comes after this.
_HURRIED_REMOVAL_SECONDS = 0.2


def sweep(gate: Gate, namespace: str) -> None:
    """Remove the helpers of a run that was killed."""
    for pod in gate.cluster.list(Ref("v1", "Pod", "", namespace), labels=_HELPERS):
        if not pod["metadata"].get("deletionTimestamp"):
            gate.delete(Ref.of(pod))


def _named(pod: Obj) -> Obj:
    """If the server chose the name, a request that is repeated after a lost answer would start a second Pod."""
    metadata = dict(pod["metadata"])
    prefix = metadata.pop("generateName", "")
    return pod | {"metadata": {"name": prefix + secrets.token_hex(4)} | metadata}


def _remove(cluster: Cluster, pod: Ref, seconds: float) -> None:
    """One that stays goes with the next run's `sweep`."""
    give_up = threading.Event()

    def delete() -> None:
        with contextlib.suppress(FedctlError):
            cluster.with_cancel(give_up).delete(pod, grace_seconds=0)

    thread = threading.Thread(target=delete, daemon=True)
    thread.start()
    try:
        thread.join(seconds)
    finally:
        give_up.set()


@contextlib.contextmanager
def running(gate: Gate, pod: Obj) -> Iterator[Obj]:
    gate.guard()
    pod, seconds = _named(pod), _REMOVAL_SECONDS
    try:
        yield gate.cluster.create(pod)
    except KeyboardInterrupt:
        seconds = _HURRIED_REMOVAL_SECONDS
        raise
    finally:
        _remove(gate.cluster, Ref.of(pod), seconds)


def _lacks_program(pod: Obj) -> bool:
    """A shell exits with 127 for a missing command, and a container runtime with 128."""
    return any(
        dig(status, "state", "terminated", "exitCode") in (127, 128) for status in pods.containers(pod)
    )


def await_success(cluster: Cluster, pod: Obj, what: str, timeout: float | None) -> Obj:
    """`what` completes "cannot ..."."""
    ended = await_end(cluster, pod, what, timeout)
    if dig(ended, "status", "phase") != "Succeeded":
        raise _failure(cluster, ended, what)
    return ended


def _failure(cluster: Cluster, pod: Obj, what: str) -> FedctlError:
    trouble = pods.trouble_of(pod)
    return FedctlError(
        f"cannot {what}",
        details=pods.describe(cluster, pod),
        next_step=_OTHER_IMAGE if (trouble and trouble.advice) or _lacks_program(pod) else None,
    )


def await_end(
    cluster: Cluster,
    pod: Obj,
    what: str,
    timeout: float | None,
    or_until: Callable[[Obj], bool] = lambda _: False,
) -> Obj:
    """Until its programs have run, whatever their exit codes."""
    started = time.monotonic()
    since: dict[str, float] = {}
    with contextlib.closing(snapshots(cluster, Ref.of(pod))) as states:
        while found := next(states):
            phase, now = dig(found[0], "status", "phase"), time.monotonic()
            if (
                or_until(found[0])
                or phase == "Succeeded"
                or (phase == "Failed" and not _lacks_program(found[0]))
            ):
                return found[0]
            trouble = pods.trouble_of(found[0]) or pods.Trouble("Running")
            for_good = now - since.setdefault(trouble.advice or trouble.state, now) >= trouble.patience
            if phase == "Failed" or for_good or now - started >= (timeout or math.inf):
                raise _failure(cluster, found[0], what)
    raise FedctlError(f"cannot {what}: {Ref.of(pod)} was deleted")
