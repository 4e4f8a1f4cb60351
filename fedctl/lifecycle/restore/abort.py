"""`fedctl restore --abort`: back to what an unfinished restore replaced."""

from dataclasses import replace
from functools import partial

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.cert.pki import Pki, has_lasting_keys, with_leaves
from fedctl.config.models.state import Restore
from fedctl.config.well_known import PKI_SECRET, STATE_SECRET
from fedctl.init.steps import UPDATE
from fedctl.kube.gate import Gate
from fedctl.lifecycle.restore import volumes
from fedctl.manifests import restore as scripts
from fedctl.manifests.install import Install
from fedctl.plane import engine, operations, presence, replaced
from fedctl.plane.access import local_files
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import stop_workloads
from fedctl.plane.engine import STORE, Operation, Step
from fedctl.plane.options import Options
from fedctl.plane.store import Store


def under_way(store: Store) -> Restore:
    state = store.install().state
    operations.require_allowed(state, operations.ABORT_RESTORE)
    if state.restore is None:
        raise RefusedError(
            "no restore is under way",
            next_step=f"if the control plane is stopped: {operations.how_to_repair(state)}",
        )
    return state.restore


def _stop_and_undo_storage(progress: Restore, run: Run) -> None:
    gate, install = run.host, run.install
    stop_workloads(gate, install)
    if progress.snapshot and not gate.dry_run:
        volumes.run_on_each(gate, install, scripts.swap_back(progress.mark), "put the replaced data back")
    for name in progress.new_claims:
        gate.delete_own(Ref("v1", "PersistentVolumeClaim", name, install.namespace))


def _put_back_keys(keys: Pki | None, run: Run) -> None:
    """Before the state, which is what lets an interrupted abort be repeated."""
    if keys is None:
        run.host.delete_own(Ref("v1", "Secret", PKI_SECRET, run.install.namespace))
    else:
        run.store.save_keys(run.host, replace(run.install, pki=keys))


def _delete_the_rest(run: Run) -> None:
    for ref in (*run.install.state.host_objects, Ref("v1", "Secret", STATE_SECRET, run.install.namespace)):
        run.host.delete_own(ref)


def _put_back(old: Install, run: Run) -> None:
    inventory = tuple(dict.fromkeys([*old.state.host_objects, *run.install.state.host_objects]))
    run.install = replace(old, state=old.state.replace(host_objects=inventory))
    run.store.save_state(run.host, run.install)
    if not has_lasting_keys(old.pki):
        run.reporter.warn(
            f"its keys were lost before the restore, so it stays stopped; next: {advised(presence.PUT_BACK)}"
        )
    if old.config.storage == "emptyDir" and old.state.holds_data:
        run.reporter.warn(
            "an emptyDir is deleted with its Pod, so etcd starts empty; for its data, restore the "
            f"before-restore-*.tar.gz in {local_files.data_directory(old)} on the machine that began the restore"
        )


def _prepare_to_start(run: Run) -> None:
    old = run.install
    run.redraw(replace(old, pki=with_leaves(old.pki, old.config, old.state, old.namespace)))
    run.leave_control_plane_unasked()


def _on_failure(run: Run, error: FedctlError) -> None:
    is_undone = run.install.state.restore is None
    error.then(f"continue with: {advised('init' if is_undone else operations.ABORT_RESTORE)}")


def abort(gate: Gate, store: Store, options: Options, reporter: Reporter) -> None:
    progress, old = under_way(store), replaced.read(gate.cluster, store.namespace)
    was_running = old and has_lasting_keys(old.pki) and not (old.state.operation or old.state.move)
    keys = replaced.read_keys(gate.cluster, store.namespace)
    steps = [
        # From here on, a repeated restore must load again.
        Step("record loading", lambda run: run.record(restore=progress.replace(stage="loading"))),
        Step("stop", partial(_stop_and_undo_storage, progress), is_shown=True),
        Step("put the keys back", partial(_put_back_keys, keys)),
        Step("delete the copy of the new state", lambda _: replaced.forget_restoring(gate, store.namespace)),
        Step("put the state back", partial(_put_back, old))
        if old
        else Step("delete the rest", _delete_the_rest),
        Step("delete the replaced values", lambda _: replaced.drop(gate, store.namespace)),
        *([Step("renew what has expired", _prepare_to_start), STORE, UPDATE] if was_running else []),
    ]
    operation = Operation(operations.ABORT_RESTORE, steps, on_failure=_on_failure)
    engine.perform(operation, gate, store, store.install(), options, reporter)
