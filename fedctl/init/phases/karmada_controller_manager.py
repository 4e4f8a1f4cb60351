"""The controller manager and the failover policy, which is held back for members that fedctl may have cut off.

The policy evicts only from a member whose condition CompleteAPIEnablements is known. Karmada writes that condition
whenever it reaches the member, so making it Unknown holds failover back until exactly then.
"""

from functools import partial

from fedctl.base.objects import Obj, Ref, condition, name_of
from fedctl.base.parallel import map_at_once
from fedctl.config.components import AGGREGATED_API_SERVER, API_SERVER, CONTROLLER_MANAGER, ETCD, WEBHOOK
from fedctl.config.phases import phase_of
from fedctl.config.well_known import CLUSTERS
from fedctl.init import starting
from fedctl.init.phases import Phase
from fedctl.kube.client import Cluster
from fedctl.kube.watch import poll
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import await_old_pods_gone

_WEBHOOK_SECONDS = 60
_HELD = {
    "type": "CompleteAPIEnablements",
    "status": "Unknown",
    "reason": "AwaitingReconnection",
    "message": "fedctl interrupted the control plane; there is no failover until this member has connected again",
}


def _follows_an_outage(run: Run) -> bool:
    interrupting = {API_SERVER.name, ETCD.name}
    changed = any(
        change.ref.name in interrupting and change.action != "unchanged" for change in run.host.changes
    )
    return changed or run.host.cluster.get(Ref.of(run.blueprint.workloads[CONTROLLER_MANAGER])) is None


def _hold(run: Run, control_plane: Cluster, name: str) -> None:
    def attempt() -> Obj:
        cluster = control_plane.get(CLUSTERS._replace(name=name)) or {}
        # A member that had failed before is failing over already.
        if condition(cluster, "Ready").get("status") == "True":
            condition(cluster, _HELD["type"]).update(_HELD)
            run.host.guard()
            control_plane.replace(cluster, subresource="status")
        return cluster

    poll(control_plane, attempt, timeout=run.timeout, what=f"failover to be held back for {name}")


def _hold_failover_back(run: Run) -> None:
    has_members = (
        run.install.state.served_clusters and phase_of(AGGREGATED_API_SERVER) not in run.options.skipped
    )
    if run.host.dry_run or not (run.blueprint.failover and has_members and _follows_an_outage(run)):
        return
    # Through an old API server, a member could still connect once more and only then be cut off.
    await_old_pods_gone(run.host.cluster, run.install, run.timeout, API_SERVER)
    control_plane = run.control_plane().cluster
    map_at_once(partial(_hold, run, control_plane), list(map(name_of, control_plane.list(CLUSTERS))))


def _apply_policy(run: Run) -> None:
    for policy in run.blueprint.failover:
        # An old webhook Pod, which refuses NoExecute in such a policy, may answer for a moment longer.
        poll(
            run.host.cluster,
            partial(run.ensure_inside, [policy]),
            timeout=_WEBHOOK_SECONDS,
            what=f"the webhook to admit {Ref.of(policy)}",
            interval=0.5,
        )


def _start(run: Run) -> None:
    starting.start(run, CONTROLLER_MANAGER, once=partial(_hold_failover_back, run))
    _apply_policy(run)


PHASE = Phase(
    phase_of(CONTROLLER_MANAGER),
    _start,
    needs=(phase_of(AGGREGATED_API_SERVER), phase_of(WEBHOOK), "crds", "webhooks"),
)
