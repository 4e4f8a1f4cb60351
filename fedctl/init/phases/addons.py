"""The add-ons that are enabled, and the APIs that they serve."""

from functools import partial

from fedctl.base.objects import Ref, holds
from fedctl.base.parallel import map_at_once
from fedctl.config.components import AGGREGATED_API_SERVER, SEARCH, Component
from fedctl.config.phases import phase_of
from fedctl.init import starting
from fedctl.init.phases import Phase
from fedctl.kube.client import Cluster
from fedctl.kube.watch import wait_for
from fedctl.plane.apply.run import Run


def _await_available(cluster: Cluster, api_service: Ref, timeout: float | None) -> None:
    wait_for(
        cluster,
        api_service,
        lambda found: any(holds(obj, "Available") for obj in found),
        timeout=timeout,
        what=f"{api_service} to be available",
    )


def _start(run: Run, component: Component) -> None:
    service, *api_services = run.blueprint.api_services.get(component, [{}])

    def register() -> None:
        run.ensure_inside([service] if api_services else [])
        run.ensure_inside(api_services)

    # Search needs its own APIService in order to start; any other would only break discovery meanwhile.
    starting.start(run, component, once=register if component is SEARCH else lambda: None)
    register()
    for api_service in [] if run.host.dry_run else api_services:
        _await_available(run.control_plane().cluster, Ref.of(api_service), run.timeout)


def _enabled(run: Run) -> list[Component]:
    return [entry for entry in run.install.config.running if entry.is_addon]


def _start_all(run: Run) -> None:
    map_at_once(partial(_start, run), _enabled(run))


PHASE = Phase(
    "addons",
    _start_all,
    needs=(phase_of(AGGREGATED_API_SERVER), "crds"),
    condition=lambda run: bool(_enabled(run)),
)
