"""Reaching a control plane as its administrator: directly, or else through the host's API."""

import contextlib
from collections.abc import Callable, Iterator
from dataclasses import replace
from datetime import UTC, datetime, timedelta

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref, holds, name_of
from fedctl.base.progress import Reporter
from fedctl.cert.pki import Pki, issue_pair, with_new_handed_out
from fedctl.cert.table import ADMIN, handed_out, leaf
from fedctl.config.components import API_PORT, API_SERVER, Component
from fedctl.kube.auth.target import Target
from fedctl.kube.client import CONTROL_PLANE, Cluster
from fedctl.kube.errors import TlsError, UnreachableError, WaitTimeoutError
from fedctl.kube.watch import poll
from fedctl.manifests.install import Install
from fedctl.plane import operations

NAME = CONTROL_PLANE
MOVER = "fedctl:move"
"""The user whose writes a control plane still takes while it is being moved or adopted."""
_OTHER_ADDRESS = "Members and kubectl need that address; --karmada-apiserver-advertise-address sets another"

_TUNNEL_ROUNDS = 3
_DIRECT_SECONDS = 4
"""kube-proxy may need a moment to route to a Pod that has just become ready."""


class NoReadyPodError(UnreachableError):
    """The host answers, and the component is down."""


def _is_valid(pki: Pki, name: str) -> bool:
    with contextlib.suppress(KeyError, ValueError):
        return f"{name}.key" in pki and pki.expiry(name) > datetime.now(UTC) + timedelta(seconds=30)
    return False


def with_valid_admin(install: Install, lifetime: timedelta = timedelta(hours=24)) -> Install:
    """With fresh administrators' certificates, never stored, where the stored ones have expired."""
    pki = install.pki
    if not _is_valid(pki, handed_out(pki).name):
        pki = with_new_handed_out(pki, install.config, install.state, lifetime)
    if not _is_valid(pki, ADMIN):
        pki |= issue_pair(leaf(ADMIN), pki.authority(), lifetime, [])
    return install if pki is install.pki else replace(install, pki=pki)


def ready_pod(host: Cluster, namespace: str, component: Component) -> Callable[[], str]:
    def name() -> str:
        for pod in host.list(Ref("v1", "Pod", "", namespace), labels=f"app={component.name}"):
            if holds(pod, "Ready") and not pod["metadata"].get("deletionTimestamp"):
                return name_of(pod)
        raise NoReadyPodError(f"no {component.name} Pod is ready in {namespace}", next_step=advised("init"))

    return name


def _await_answer(cluster: Cluster, seconds: float) -> None:
    def attempt() -> object:
        return cluster.request("GET", "/version", timeout=min(seconds, 5), retry_for=0)

    poll(cluster, attempt, timeout=seconds, what=cluster.target.server, interval=0.05)


def admin_target(install: Install, *, as_mover: bool = False) -> Target:
    pki = with_valid_admin(install).pki
    if as_mover:
        pki |= issue_pair(leaf(ADMIN)._replace(common_name=MOVER), pki.authority(), timedelta(hours=24), [])
    return Target(
        install.server,
        ca_pem=pki.trusted(),
        cert_pem=pki[f"{ADMIN}.crt"],
        key_pem=pki[f"{ADMIN}.key"],
    )


@contextlib.contextmanager
def connect(
    host: Cluster, install: Install, reporter: Reporter, *, as_mover: bool = False
) -> Iterator[Cluster]:
    server = install.config.components.api_server
    if server.networking.service_type == "ClusterIP" and not server.advertise_address:
        # That only the host's API leads there is no news.
        reporter = Reporter()
    target = admin_target(install, as_mover=as_mover)
    # During a restore the address leads nowhere, and during a move it may lead to the other host.
    directly = not (install.state.is_closed or install.state.move)
    is_new = server.networking.service_type == "LoadBalancer" and not install.state.holds_data
    waiting = f"A new load balancer may take minutes to answer; `{advised('status')}` shows whether it does"
    advice = waiting if is_new else _OTHER_ADDRESS
    try:
        with reach(
            host, install.namespace, target, reporter, directly=directly, advice=advice
        ) as control_plane:
            yield control_plane
    except NoReadyPodError as error:
        error.details += [operation.cause for operation in operations.under_way(install.state)[:1]]
        error.next_step = operations.how_to_repair(install.state)
        raise


@contextlib.contextmanager
def reach(
    host: Cluster,
    namespace: str,
    target: Target,
    reporter: Reporter,
    *,
    directly: bool = True,
    advice: str = _OTHER_ADDRESS,
) -> Iterator[Cluster]:
    pod, why = ready_pod(host, namespace, API_SERVER), "its address was not tried"
    pod()
    if directly:
        with Cluster(target, NAME, host.cancel) as direct:
            try:
                _await_answer(direct, _DIRECT_SECONDS)
            except (WaitTimeoutError, TlsError) as error:
                why = (error.details or [error.cause])[0].removeprefix("last error: ")
            else:
                yield direct
                return
        reporter.warn(
            f"{target.server} cannot be reached from this machine ({why}), so fedctl works through the "
            f"host's API. {advice}"
        )
    from fedctl.kube.stream.tunnel import (
        Tunnel,  # Its WebSocket library is slow to import, and seldom needed.
    )

    with (
        Tunnel(host, namespace, pod, API_PORT) as tunnel,
        Cluster(replace(target, server=f"https://127.0.0.1:{tunnel.port}"), NAME, host.cancel) as tunnelled,
    ):
        for rounds_left in reversed(range(_TUNNEL_ROUNDS)):
            try:
                _await_answer(tunnelled, 10)
                break
            except WaitTimeoutError as error:
                # Each try needs three requests. If two of them stall, one round is over with no reason to give up.
                if not (rounds_left and "timed out" in (tunnel.last_error or "".join(error.details))):
                    raise FedctlError(
                        "the control plane answers neither directly nor through a port-forward",
                        details=[why, tunnel.last_error or str(error)],
                    ) from None
        yield tunnelled
