"""`fedctl upgrade apply`: back up, update the APIs, then the components; and roll back if any of that fails."""

import contextlib
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import encode
from fedctl.base.progress import Reporter
from fedctl.config.components import API_SERVER
from fedctl.config.models.state import Upgrade
from fedctl.config.phases import phase_of
from fedctl.init.steps import UPDATE, phase_step
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.lifecycle.backup import encryption
from fedctl.lifecycle.upgrade import safety_backup
from fedctl.lifecycle.upgrade.plan import UpgradePlan
from fedctl.lifecycle.upgrade.rollback import record_what_ran, roll_back
from fedctl.manifests.install import Install
from fedctl.plane import engine, operations
from fedctl.plane.access import admin
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation, Step, locked
from fedctl.plane.options import Options
from fedctl.plane.plan.request import Request, request_for
from fedctl.plane.store import Store, settings_to_store

_APIS = phase_step("update the APIs", {"rbac", "crds", "webhooks"}, in_dry_run=False)
_ON_THE_DATA = phase_step("update etcd and the API server", {"etcd", phase_of(API_SERVER)}, in_dry_run=False)


def clear_abandoned_lock(gate: Gate, namespace: str) -> None:
    """An upgrade that was killed after its last change leaves its lock, and no work for the next run."""
    with contextlib.suppress(FedctlError), locked(gate, namespace, "upgrade apply"):
        pass


def _back_up(path: Path | None, recipients: list[Any], run: Run) -> None:
    before = run.store.install()
    made = safety_backup.make(run.host.cluster, run.store, path, recipients, run.reporter)
    crds = None if before.packed_crds == run.install.packed_crds else encode(before.packed_crds)
    run.revise(
        upgrade=Upgrade(
            release=before.state.release, settings=settings_to_store(before), backup=str(made), crds=crds
        )
    )


def _note_backup(run: Run) -> None:
    assert run.install.state.upgrade is not None
    run.backup = run.install.state.upgrade.backup
    safety_backup.forget(run.install)


def _refuse_another_backup(earlier: Upgrade, path: Path | None, recipients: list[Any]) -> None:
    is_plain = False
    with contextlib.suppress(OSError), Path(earlier.backup).open("rb") as file:
        is_plain = file.read(len(encryption.MAGIC)) != encryption.MAGIC
    if (path and str(path) != earlier.backup) or (recipients and is_plain):
        raise InputError(
            f"this upgrade made its backup when it began, as {earlier.backup}, and makes no other",
            next_step="run the command again without --backup, --recipient and --recipients-file",
        )


def _is_serving(host: Cluster, install: Install) -> bool:
    with contextlib.suppress(admin.NoReadyPodError):
        return bool(admin.ready_pod(host, install.namespace, API_SERVER)())
    return False


def _on_failure(run: Run, error: FedctlError) -> None:
    earlier = run.install.state.upgrade
    if not (run.is_stored and earlier):
        return
    if engine.can_roll_back_after(error, run.host.cluster):
        now, timeout = (
            Store(run.host.cluster, run.install.namespace),
            run.install.config.wait_component_ready_timeout,
        )
        left = roll_back(run.host, now, timeout, run.options, run.reporter)
    else:
        left = "the upgrade is not finished"
    error.left = f"{left}. The backup is {earlier.backup}"
    error.then(
        f"run `{advised(f'upgrade apply --to {run.install.state.karmada_version}')}` again, with the same flags"
    )


def _apply(
    gate: Gate, store: Store, request: Request, backup: Step | None, options: Options, reporter: Reporter
) -> str:
    writes_files = request.config.karmada_data_path or request.config.karmada_pki_path
    steps = [
        *filter(None, [backup]),
        STORE,
        Step("note the backup", _note_backup, in_dry_run=False),
        # An upgrade that is resumed may find the API server down. The next step starts it, and updates these too.
        *([_APIS] if _is_serving(gate.cluster, store.install()) else []),
        _ON_THE_DATA,
        Step("record what ran on the data", record_what_ran, in_dry_run=False),
        phase_step(UPDATE.name, UPDATE.phases | {"kubeconfig"}) if writes_files else UPDATE,
        Step("mark it finished", lambda run: run.record(upgrade=None, held_by_rollback=())),
    ]
    operation = Operation(options.purpose, steps, on_failure=_on_failure)
    return engine.perform(operation, gate, store, request, options, reporter).backup


def apply_upgrade(
    gate: Gate,
    store: Store,
    plan: UpgradePlan,
    backup_to: Path | None,
    recipients: list[Any],
    options: Options,
    reporter: Reporter,
) -> str:
    """Where the backup is."""
    if earlier := plan.install.state.upgrade:
        _refuse_another_backup(earlier, backup_to, recipients)
    backup = None if earlier else Step("back up", partial(_back_up, backup_to, recipients), in_dry_run=False)
    return _apply(gate, store, plan.request, backup, replace(options, purpose="upgrade apply"), reporter)


def finish_first(gate: Gate, store: Store, request: Request, options: Options, reporter: Reporter) -> Store:
    """Any other change would roll out an unfinished upgrade's images, with no rollback. Returns the new store."""
    state = store.install().state
    if not operations.UPGRADE.is_under_way(state):
        return store
    # Wrong input is refused before anything changes.
    engine.prepare(Operation(options.purpose, [UPDATE]), gate, store, request, options, Reporter())
    timeout = request.config.wait_component_ready_timeout
    verb = "would finish" if gate.dry_run else "finishes"
    reporter.note(f"an upgrade to {state.karmada_version} is under way, so fedctl {verb} that first")
    if gate.dry_run:
        return store
    as_stored = replace(request_for({"waitComponentReadyTimeout": timeout}), scope=request.scope)
    _apply(gate, store, as_stored, None, options, reporter)
    return Store(gate.cluster, store.namespace)
