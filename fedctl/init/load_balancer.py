"""A load balancer's address, which must be known before the API server's certificate can name it."""

import contextlib
from dataclasses import replace

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, dig
from fedctl.cert.pki import with_leaves
from fedctl.check import pods
from fedctl.config.components import API_SERVER
from fedctl.config.models.values import reachable_address
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.waiting import explaining, more_time
from fedctl.kube.watch import wait_for
from fedctl.plane.apply.run import Run

_TASK = "load-balancer"
PENDING = "load-balancer.invalid"
"""Stands for the address in a dry run, before there is one."""


def _addresses(services: list[Obj]) -> list[str]:
    found = []
    for service in services:
        for entry in dig(service, "status", "loadBalancer", "ingress", default=[]):
            # A name outlasts the IPs behind it.
            for key in ("hostname", "ip"):
                with contextlib.suppress(ValueError):
                    found.append(reachable_address(entry.get(key, "")))
    return found


def _await_addresses(run: Run, service: Obj) -> list[str]:
    host, what = run.host.cluster, "an address from the load balancer"
    with run.reporter.task(_TASK):
        try:
            return _addresses(
                wait_for(
                    host,
                    Ref.of(service),
                    lambda found: bool(_addresses(found)),
                    timeout=run.timeout,
                    what=what,
                )
            )
        except WaitTimeoutError:
            with explaining():
                events = pods.events_of(host, service)
                details = pods.event_lines(host, service) or ["No controller has reported on it."]
            is_being_made = bool(events) and all(event.get("type") == "Normal" for event in events)
            other_way = (
                "use --service-type NodePort, or name the address with --karmada-apiserver-advertise-address"
            )
            raise FedctlError(
                f"{Ref.of(service)} has no load balancer's address after {run.timeout} s",
                details=details,
                next_step=f"{more_time(run.timeout or 0)}. Or {other_way}" if is_being_made else other_way,
            ) from None


def settle(run: Run) -> None:
    server = run.install.config.components.api_server
    if server.networking.service_type != "LoadBalancer":
        return
    service = run.host.ensure(
        next(obj for obj in run.blueprint.components[API_SERVER] if obj["kind"] == "Service")
    )
    addresses = _addresses([service])
    if not (addresses or server.advertise_address):
        addresses = [PENDING] if run.host.dry_run else _await_addresses(run, service)
    install = run.install
    state = install.state.replace(
        load_balancer=tuple(dict.fromkeys([*addresses, *install.state.load_balancer]))
    )
    if state != install.state:
        run.redraw(
            replace(
                install, state=state, pki=with_leaves(install.pki, install.config, state, install.namespace)
            )
        )
        run.store.save(run.host, run.install)
