"""Waiting until a member is Ready, and saying why it is not."""

import contextlib
import time
from collections.abc import Callable

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, condition, dig, holds
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.paths import path_of
from fedctl.kube.waiting import Wait
from fedctl.kube.watch import snapshots
from fedctl.member.cluster.lookup import cluster_ref

_UNREACHABLE_SECONDS = 6


class NotReadyError(FedctlError):
    """A member did not become Ready."""


def why_unreachable(control_plane: Cluster, name: str) -> str:
    """Karmada's condition says only that a member is not reachable. Its proxy takes the same route, and says why."""
    try:
        control_plane.request("GET", f"{path_of(cluster_ref(name))}/proxy/version", timeout=8, retry_for=0)
    except ApiError as error:
        if error.status == 401:
            return "the member rejects the control plane's token"
        return error.message if error.status >= 500 else ""
    except UnreachableError:
        return "it does not answer"
    return ""


def reason_of(cluster: Obj | None) -> str:
    ready = condition(cluster, "Ready")
    return (
        f"{ready.get('reason')}: {ready.get('message')}" if ready else "no controller has reported on it yet"
    )


def await_ready(control_plane: Cluster, name: str, timeout: float | None, tell: Callable[[str], None]) -> Obj:
    wait = Wait(timeout or None)
    failing_since: float | None = None
    with contextlib.closing(snapshots(control_plane, cluster_ref(name))) as states, wait.bounding_calls():
        while found := next(states):
            cluster = found[0]
            if holds(cluster, "Ready"):
                return cluster
            tell(f"waiting for {name} to be Ready ({reason_of(cluster)})")
            # A member that has just recovered stays not Ready for half a minute, though it answers.
            is_connected_to = dig(cluster, "spec", "syncMode") == "Push" and condition(cluster, "Ready")
            asked = time.monotonic()
            why = why_unreachable(control_plane, name) if is_connected_to else ""
            now = time.monotonic()
            failing_since = (failing_since or asked) if why else None
            if now - (failing_since or now) >= _UNREACHABLE_SECONDS or wait.is_over:
                endpoint = dig(cluster, "spec", "apiEndpoint")
                details = [f"the control plane cannot reach {endpoint}: {why}"] if why else []
                raise NotReadyError(f"the member {name} is not Ready ({reason_of(cluster)})", details=details)
    raise NotReadyError(f"the member {name} was deleted while fedctl waited for it")
