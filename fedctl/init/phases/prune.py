"""Deleting the objects of the inventory that are no longer rendered."""

from fedctl.base.parallel import map_at_once
from fedctl.init.phases import Phase
from fedctl.plane.apply.run import Run


def _prune(run: Run) -> None:
    state, blueprint = run.install.state, run.blueprint
    inside = [ref for ref in state.control_plane_objects if ref not in blueprint.control_plane_inventory]
    if inside and (gate := run.control_plane_if_running()):
        map_at_once(gate.delete_own, inside)
    map_at_once(
        run.host.delete_own, [ref for ref in state.host_objects if ref not in blueprint.host_inventory]
    )
    run.record(host_objects=blueprint.host_inventory, control_plane_objects=blueprint.control_plane_inventory)


PHASE = Phase("prune", _prune, needs=("maintenance", "isolation"))
