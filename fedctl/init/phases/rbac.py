"""The namespaces and roles inside the control plane."""

from fedctl.config.components import API_SERVER
from fedctl.config.phases import phase_of
from fedctl.init import starting
from fedctl.init.phases import Phase
from fedctl.plane.apply.run import Run


def _create(run: Run) -> None:
    run.ensure_inside(run.blueprint.namespaces)
    run.ensure_inside(run.blueprint.rbac)
    if run.is_ahead_of_api_server:
        starting.await_readyz(run.control_plane().cluster, run.timeout)


PHASE = Phase("rbac", _create, needs=(phase_of(API_SERVER),))
