"""The stages of which a plan consists, and those that most plans have."""

import contextlib
from collections.abc import Callable
from typing import NamedTuple

from fedctl.base.objects import Ref, dig
from fedctl.config.phases import EVERY_PHASE
from fedctl.kube.watch import wait_for
from fedctl.plane.apply import load_balancer
from fedctl.plane.apply.run import UPKEEP, Run
from fedctl.plane.apply.runner import run_phases
from fedctl.plane.plan.request import Scope

Action = Callable[[Run], object]


class Stage(NamedTuple):
    """First its action, then its phases. It may lack either."""

    name: str = ""
    """Shown as a task while the action runs."""
    action: Action | None = None
    phases: frozenset[str] = frozenset()
    in_dry_run: bool = True
    """False if it needs the real effect of an earlier stage, or if a later one shows the same changes."""


def store_values(run: Run) -> None:
    """The inventory names each object before it is created, so that a killed run leaves none unknown."""
    state, blueprint = run.install.state, run.blueprint
    run.revise(
        host_objects=tuple(dict.fromkeys([*state.host_objects, *blueprint.host_inventory])),
        control_plane_objects=tuple(
            dict.fromkeys([*state.control_plane_objects, *blueprint.control_plane_inventory])
        ),
    )
    run.store.save(run.host, run.install)
    run.is_stored = True


def _apply_quotas(run: Run) -> None:
    """Admission goes by a quota's status, and a controller whose Pod is refused backs off."""
    for quota in run.host.ensure_all(run.blueprint.quotas):
        if not (run.options.dry_run or dig(quota, "status", "used")):
            wait_for(
                run.host.cluster,
                Ref.of(quota),
                lambda found: any(dig(live, "status", "used") for live in found),
                timeout=run.timeout,
                what=f"{Ref.of(quota)} to take effect",
            )


def perform(stage: Stage, run: Run) -> None:
    with run.stage(stage.phases):
        if stage.action:
            is_shown = stage.name and not run.options.dry_run
            with run.reporter.task(stage.name) if is_shown else contextlib.nullcontext():
                stage.action(run)
        if stage.phases:
            _apply_quotas(run)
            load_balancer.settle(run)
            run_phases(run)


STORE = Stage(action=store_values)
INSTALL = Stage(phases=EVERY_PHASE)
UPDATE = Stage(phases=EVERY_PHASE - UPKEEP)
"""Without a new token or kubeconfig."""
USUAL_STAGES = (STORE, INSTALL)
INIT_SCOPE = Scope(may_resize_etcd=True, may_turn_on_failover=True)
