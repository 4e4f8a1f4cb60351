"""`fedctl move --finish`: completing a move with the new host alone, once the old one is gone."""

import contextlib
from dataclasses import replace

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Ref, dig, name_of
from fedctl.base.progress import Reporter
from fedctl.config.components import AGGREGATED_API_SERVER
from fedctl.config.models.state import Move
from fedctl.config.phases import phase_of
from fedctl.kube.client import Cluster
from fedctl.kube.errors import UnreachableError
from fedctl.lifecycle.move import stages, write_stop
from fedctl.lifecycle.move.plan import Side
from fedctl.manifests.install import Install
from fedctl.member.cluster import redirection
from fedctl.member.cluster.lookup import list_members
from fedctl.plane import engine, operations
from fedctl.plane.access import admin
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation, Step
from fedctl.plane.options import Options
from fedctl.plane.plan.request import Request

_AGENTS_SECONDS = 30
_WRITE_STOP = Ref("admissionregistration.k8s.io/v1", "ValidatingAdmissionPolicyBinding", write_stop.NAME)


def _old_one_takes_writes(host: Cluster, install: Install, move: Move) -> bool:
    if move.other_server in ("", install.server) or not install.pki:
        return False
    target = replace(admin.admin_target(install), server=move.other_server)
    with contextlib.suppress(UnreachableError), Cluster(target, admin.NAME, host.cancel) as old:
        old.request("GET", "/version", timeout=3, retry_for=0, accept="*/*")
        return old.get(_WRITE_STOP) is None
    return False


def require_possible(target: Side) -> Move:
    install = target.store.install()
    operations.require_allowed(install.state, operations.FINISH_MOVE)
    move = install.state.move
    if move is None:
        raise RefusedError("no move to this host is under way", next_step=advised("init"))
    if move.is_copied is False:
        raise RefusedError(
            "the move stopped before the data was copied to this host",
            next_step=f"if the old host is gone for good, bring the newest backup here: {advised('restore FILE')}",
        )
    if _old_one_takes_writes(target.gate.cluster, install, move):
        raise RefusedError(
            f"the control plane at {move.other_server} takes writes again, so the copy here is out of date",
            next_step="with the old host's kubeconfig, delete the copy with move --abort, and move again",
        )
    return move


def _await_agents(report: stages.Report, run: Run) -> None:
    """Those that an earlier run has redirected, or whose address leads here, connect by themselves."""
    if phase_of(AGGREGATED_API_SERVER) in run.options.skipped:
        return
    with admin.connect(run.host.cluster, run.install, Reporter()) as control_plane:
        members = list_members(control_plane)
        names = {name_of(member) for member in members if dig(member, "spec", "syncMode") == "Pull"}
        connected = redirection.await_agents(control_plane, names, _AGENTS_SECONDS) if names else set()
    report.connected = sorted(connected)
    report.left_behind = dict.fromkeys(sorted(names - connected), "its agent still has the old address")


def _on_failure(run: Run, error: FedctlError) -> None:
    error.then(f"continue with: {advised(operations.FINISH_MOVE if run.install.state.move else 'init')}")


def finish(target: Side, request: Request, options: Options, reporter: Reporter) -> stages.Report:
    report = stages.Report()
    steps = [
        STORE,
        stages.START_SERVERS,
        Step("take writes", stages.open_to_writes, in_dry_run=False),
        stages.START_THE_REST,
        Step("agents", lambda run: _await_agents(report, run), is_shown=True, in_dry_run=False),
    ]
    operation = Operation(operations.FINISH_MOVE, steps, on_failure=_on_failure)
    report.outcome = engine.perform(operation, target.gate, target.store, request, options, reporter)
    return report
