"""`fedctl move --abort`: the source takes writes again and runs its controllers, and the copy is deleted."""

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.progress import Reporter
from fedctl.config.components import API_SERVER, WEBHOOK
from fedctl.config.phases import phase_of
from fedctl.init.steps import UPDATE, phase_step
from fedctl.lifecycle import remove
from fedctl.lifecycle.move import write_stop
from fedctl.lifecycle.move.plan import Side, holds_unused_copy
from fedctl.member.cluster import redirection
from fedctl.plane import engine, operations
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation, Step
from fedctl.plane.options import Options
from fedctl.plane.plan.request import request_for


def require_possible(source: Side, target: Side | None, *, force: bool) -> None:
    move = source.store.install().state.move
    if move is None and not (target and holds_unused_copy(target.store, source.store.install())):
        raise RefusedError("no move is under way")
    if move and move.stage == "receiving":
        raise RefusedError(
            "this is the target of a move", next_step="abort it with the other host's kubeconfig"
        )
    if move and move.stage != "copying" and not force:
        raise RefusedError(
            f"the cut-over is done: the control plane on {move.other_host} may have newer data, and drives the members",
            next_step="only if that one is gone for good, return to the data from before: "
            f"{advised('move --abort --force')}",
        )
    if move and move.stage != "copying" and target and target.store.stored:
        raise RefusedError(
            "the target still holds the control plane, and two would drive the members at once",
            next_step="purge it there first, or move it back",
        )


def _resume_writes(run: Run) -> None:
    with write_stop.connections(run) as (gate, as_admin):
        redirection.withdraw(gate)
        write_stop.end(gate, run.install, as_admin, run.timeout)


def _on_failure(run: Run, error: FedctlError) -> None:
    error.then("run the same command again" if run.install.state.move else f"finish with: {advised('init')}")


_ABORT = Operation(
    operations.ABORT_MOVE,
    (
        STORE,
        phase_step("start the API server", {"etcd", phase_of(API_SERVER), phase_of(WEBHOOK)}),
        Step("resume writes", _resume_writes, is_shown=True, in_dry_run=False),
        UPDATE,
        Step("forget the move", lambda run: run.record(move=None)),
    ),
    on_failure=_on_failure,
)


def abort(source: Side, target: Side | None, options: Options, reporter: Reporter) -> None:
    """The source comes first, since the target may be out of reach, and does nothing by itself."""
    if move := source.store.install().state.move:
        engine.perform(_ABORT, source.gate, source.store, request_for(), options, reporter)
        if move.stage != "copying":
            reporter.warn("pull members that followed the move need `fedctl register --replace`")
        elif target is None:
            reporter.warn(
                f"{move.other_host} may still hold a copy of the data and keys. To delete it: "
                f"{advised('move --abort --to-kubeconfig FILE')}"
            )
    if target and holds_unused_copy(target.store, source.store.install()):
        purge = remove.RemovalOptions(purge_data=True)
        removal = remove.plan_removal(target.gate.cluster, target.store, purge, reporter)
        assert removal is not None
        remove.remove(target.gate, target.store, removal, purge, reporter)
