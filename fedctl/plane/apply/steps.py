"""What each phase does."""

from collections.abc import Callable
from dataclasses import replace
from datetime import timedelta
from functools import partial

from fedctl.base.objects import Ref, holds
from fedctl.base.parallel import map_at_once
from fedctl.check.rollout import wait_for_rollout
from fedctl.config import components
from fedctl.config.components import Component
from fedctl.config.phases import phase_of
from fedctl.manifests import control_plane
from fedctl.plane.access import local_files, tokens
from fedctl.plane.apply import (
    encryption,
    etcd,
    etcd_address,
    failover,
    first_start,
    isolation,
    maintenance,
    registration,
    usable,
)
from fedctl.plane.apply.etcd import SECRETS_HASH as SECRETS_HASH
from fedctl.plane.apply.etcd import refresh_etcd_certificates as refresh_etcd_certificates
from fedctl.plane.apply.run import Run
from fedctl.plane.store import crds_of

_A_DAY = timedelta(hours=24)


def _start(run: Run, component: Component, once: Callable[[], object] = lambda: None) -> None:
    *supporting, workload = run.blueprint.components[component]
    run.host.ensure_all(supporting)
    once()
    tell = partial(run.reporter.detail, phase_of(component))
    wait_for_rollout(run.host, run.host.ensure(workload), run.timeout, tell)


def _start_server(
    run: Run, component: Component, *, once: Callable[[], object] = lambda: None, then: Callable[[], object]
) -> None:
    is_first = first_start.applies_to(component, run.install, replace(run.options, skipped=run.left_out))
    if is_first and not first_start.has_earlier_attempt(run, component):
        first_start.start(run, component, once, then)
    else:
        _start(run, component, once)
        then()


def _api_server(run: Run) -> None:
    _start_server(
        run,
        components.API_SERVER,
        once=partial(etcd_address.await_known, run),
        then=run.control_plane_if_running,
    )


def _rbac(run: Run) -> None:
    run.ensure_inside(run.blueprint.namespaces)
    run.ensure_inside(run.blueprint.rbac)
    if run.is_ahead_of_api_server:
        first_start.await_readyz(run.control_plane().cluster, run.timeout)


def _controller_manager(run: Run) -> None:
    _start(run, components.CONTROLLER_MANAGER, once=partial(failover.before_controllers_start, run))
    failover.apply_policy(run)


def _register_cluster_api(run: Run) -> None:
    service, api_service = run.blueprint.api_services[components.AGGREGATED_API_SERVER]
    # An APIService that is registered before it answers breaks discovery, and is retried ever more slowly.
    run.ensure_inside([service])
    run.ensure_inside([api_service])
    if not run.options.dry_run:
        usable.await_cluster_api(run.control_plane().cluster, Ref.of(api_service), run.timeout)
        run.record(served_clusters=True)


def _aggregated_api_server(run: Run) -> None:
    _start_server(run, components.AGGREGATED_API_SERVER, then=partial(_register_cluster_api, run))


def _addon(run: Run, component: Component) -> None:
    service, *api_services = run.blueprint.api_services.get(component, [{}])

    def register() -> None:
        run.ensure_inside([service] if api_services else [])
        run.ensure_inside(api_services)

    # Search needs its own APIService in order to start; any other would only break discovery meanwhile.
    _start(run, component, once=register if component is components.SEARCH else lambda: None)
    register()
    for api_service in [] if run.options.dry_run else api_services:
        usable.await_available(run.control_plane().cluster, Ref.of(api_service), run.timeout)


def _addons(run: Run) -> None:
    map_at_once(partial(_addon, run), [entry for entry in run.install.config.running if entry.is_addon])


def _crds(run: Run) -> None:
    # For five seconds after a kind is established the server holds back its objects, and `verify` makes one.
    tried = control_plane.dry_run_policy()["kind"]
    definitions = control_plane.definitions(run.install, crds_of(run.install))
    applied = run.ensure_inside([entry for entry in definitions if entry["spec"]["names"]["kind"] == tried])
    applied += run.ensure_inside([entry for entry in definitions if entry["spec"]["names"]["kind"] != tried])
    if run.options.dry_run:
        return
    cluster = run.control_plane().cluster
    for definition in applied:
        if not holds(definition, "Established"):
            usable.await_served(cluster, definition, run.timeout)


def _cluster_info(run: Run) -> None:
    registration.publish(run)
    registration.open_registration(run)


def _kubeconfig(run: Run) -> None:
    if not run.options.dry_run:
        local_files.write(run.install, run.reporter)


def _bootstrap_token(run: Run) -> None:
    if run.options.dry_run:
        return
    gate = run.control_plane()
    existing = tokens.list_tokens(gate.cluster)
    token = tokens.token_for_init(existing, _A_DAY if (ttl := run.options.token_ttl) is None else ttl)
    if token not in existing:
        gate.create(token.as_secret())
    if not {phase_of(components.KUBE_CONTROLLER_MANAGER), "cluster-info"} & run.left_out:
        tokens.await_signature(gate.cluster, token, run.timeout)
    run.token = token


def _prune(run: Run) -> None:
    state, blueprint = run.install.state, run.blueprint
    inside = [ref for ref in state.control_plane_objects if ref not in blueprint.control_plane_inventory]
    if inside and (gate := run.control_plane_if_running()):
        map_at_once(gate.delete_own, inside)
    map_at_once(
        run.host.delete_own, [ref for ref in state.host_objects if ref not in blueprint.host_inventory]
    )
    run.record(host_objects=blueprint.host_inventory, control_plane_objects=blueprint.control_plane_inventory)


STEPS: dict[str, Callable[[Run], object]] = {
    **{phase_of(component): partial(_start, component=component) for component in components.COMPONENTS},
    phase_of(components.ETCD): etcd.converge,
    phase_of(components.API_SERVER): _api_server,
    phase_of(components.AGGREGATED_API_SERVER): _aggregated_api_server,
    phase_of(components.CONTROLLER_MANAGER): _controller_manager,
    "kubeconfig": _kubeconfig,
    "rbac": _rbac,
    "crds": _crds,
    "addons": _addons,
    "webhooks": lambda run: run.ensure_inside(run.blueprint.webhooks),
    "cluster-info": _cluster_info,
    "isolation": isolation.converge,
    "verify": usable.verify,
    "bootstrap-token": _bootstrap_token,
    "maintenance": maintenance.converge,
    "prune": _prune,
    "encryption": lambda run: encryption.converge(run, partial(_start, run, components.API_SERVER)),
}
