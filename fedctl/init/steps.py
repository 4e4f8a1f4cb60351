"""The phases as steps of an operation."""

from collections.abc import Iterable

from fedctl.base.objects import Ref, dig
from fedctl.config.phases import EVERY_PHASE
from fedctl.init import load_balancer, switching
from fedctl.init.runner import run_phases
from fedctl.kube.watch import wait_for
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import Action, Step
from fedctl.plane.plan.request import Scope

INIT_SCOPE = Scope(may_resize_etcd=True, may_turn_on_failover=True)


def _apply_quotas(run: Run) -> None:
    """Admission goes by a quota's status, and a controller whose Pod is refused backs off."""
    for quota in run.host.ensure_all(run.blueprint.quotas):
        if not (run.host.dry_run or dig(quota, "status", "used")):
            wait_for(
                run.host.cluster,
                Ref.of(quota),
                lambda found: any(dig(live, "status", "used") for live in found),
                timeout=run.timeout,
                what=f"{Ref.of(quota)} to take effect",
            )


def phase_step(
    name: str, phases: Iterable[str], *, first: Action | None = None, in_dry_run: bool = True
) -> Step:
    """`first` shares the phases' connection to the control plane, which a step of its own would not."""

    def act(run: Run) -> None:
        if first:
            first(run)
        _apply_quotas(run)
        load_balancer.settle(run)
        run_phases(run)
        switching.await_services(run)

    return Step(name, act, in_dry_run=in_dry_run, phases=frozenset(phases))


INSTALL = phase_step("run every phase", EVERY_PHASE)
UPDATE = phase_step("update the objects", EVERY_PHASE - {"kubeconfig", "bootstrap-token"})
"""For a command that changes a control plane and hands nothing out."""


def _create_services(run: Run) -> None:
    """On data that names them, each Pod looks the others up as it starts, and DNS would remember a miss."""
    run.host.ensure_all(obj for obj in run.blueprint.host_objects if obj["kind"] == "Service")


CREATE_SERVICES = Step("create the Services", _create_services, in_dry_run=False)
