"""Reading members through Karmada's cluster proxy, over the connections to the control plane."""

import time
from collections.abc import Callable, Iterable, Mapping
from dataclasses import replace
from typing import Any, TypeVar

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, holds, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.kube.auth.target import Target
from fedctl.kube.auth.writing import kubeconfig_of
from fedctl.kube.client import Cluster, Response
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.paths import path_of
from fedctl.member.cluster.lookup import cluster_ref, find_members
from fedctl.member.cluster.plane import Plane

_AT_A_TIME = 16
_TRIAL_SECONDS = 5

Result = TypeVar("Result")


def proxy_path(member: str) -> str:
    return f"{path_of(cluster_ref(member))}/proxy"


class ProxiedMember(Cluster):
    """Each request has one try of `seconds`, since an error here most often means that the member is down."""

    def __init__(self, plane: Cluster, member: str, seconds: float) -> None:
        self.target, self.cancel, self.transport = plane.target, plane.cancel, plane.transport
        self.name, self.member, self.seconds = f"member {member}", member, seconds

    def close(self) -> None:
        """The connections are the control plane's."""

    def request(self, method: str, path: str, **options: Any) -> Response:
        once: Obj = options | {"timeout": self.seconds, "retry_for": 0}
        started = time.monotonic()
        try:
            return super().request(method, proxy_path(self.member) + path, **once)
        except UnreachableError as error:
            raise self._silence(error, started) from None

    def stream(
        self, path: str, query: Mapping[str, str], on_lines: Callable[[list[bytes]], None], **options: Any
    ) -> bytes:
        started = time.monotonic()
        try:
            return super().stream(proxy_path(self.member) + path, query, on_lines, **options)
        except UnreachableError as error:
            raise self._silence(error, started) from None

    def _silence(self, error: UnreachableError, started: float) -> UnreachableError:
        """The transport would blame the control plane."""
        is_late = time.monotonic() - started >= self.seconds
        return UnreachableError(f"no answer within {self.seconds:g} s" if is_late else error.cause)


def failure_text(error: FedctlError) -> str:
    return error.message if isinstance(error, ApiError) and error.message else error.cause


def ask_each(
    plane: Cluster,
    members: Iterable[Obj],
    ask: Callable[[ProxiedMember], Result],
    seconds: float,
    *,
    all_at_once: bool = False,
) -> dict[str, Result | FedctlError]:
    """By name. Members that are not Ready wait out their limit side by side, and beside the others."""
    ordered = sorted(members, key=lambda member: holds(member, "Ready"))
    doubtful = sum(all_at_once or not holds(member, "Ready") for member in ordered)

    def attempt(member: Obj) -> tuple[str, Result | FedctlError]:
        try:
            return name_of(member), ask(ProxiedMember(plane, name_of(member), seconds))
        except CancelledError:
            raise
        except FedctlError as error:
            return name_of(member), error

    return dict(sorted(map_at_once(attempt, ordered, _AT_A_TIME + doubtful), key=lambda entry: entry[0]))


def through_the_proxy(target: Target, member: str) -> Target:
    return replace(target, server=target.server.rstrip("/") + proxy_path(member))


def kubeconfig_for(
    plane: Plane, member: str, name: str, reporter: Reporter, user: Target | None = None
) -> str:
    """With the credentials of `user`, or else those that fedctl has for the control plane."""
    find_members(plane.cluster, [member])
    own = plane.cluster.target
    with Cluster(replace(user or own, server=own.server), plane.cluster.name, plane.cluster.cancel) as trial:
        try:
            ProxiedMember(trial, member, _TRIAL_SECONDS).request("GET", "/api")
        except (ApiError, UnreachableError) as error:
            reporter.warn(f"{member} does not answer to this kubeconfig yet: {failure_text(error)}")
    return kubeconfig_of(through_the_proxy(replace(user or own, server=plane.server), member), name)
