"""Backing a control plane up, and restoring it."""

import contextlib
from collections.abc import Callable, Collection, Sequence
from dataclasses import dataclass, replace
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, Settings, as_one_command, options_of, request_of
from fedctl.api.recovering import backup_facts
from fedctl.base.changes import Change, real_changes
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.lifecycle.restore.plan import RestorationPlan as Plan
    from fedctl.lifecycle.restore.resuming import Effect
    from fedctl.workloads.forecast.result import Forecast


@dataclass(frozen=True)
class BackupFile:
    path: Path | str
    """Text for an object in S3, and `-` for standard output."""
    size: int | None
    """None in a dry run."""
    encrypted: bool
    snapshot_size: int | None
    snapshot_sha256: str | None
    deleted: tuple[str, ...] = ()
    """The older backups that `keep` has deleted, or in a dry run would."""

    def as_json(self) -> Obj:
        return {
            "file": str(self.path),
            "bytes": self.size,
            "encrypted": self.encrypted,
            "snapshot": self.snapshot_sha256
            and {"bytes": self.snapshot_size, "sha256": self.snapshot_sha256},
            "deleted": list(self.deleted),
        }


@checked
def backup(
    file: str | Path,
    host: Host = CURRENT_CONTEXT,
    *,
    recipients: Sequence[str] = (),
    recipient_files: Sequence[str] = (),
    overwrite: bool = False,
    with_data: bool = True,
    keep: int | None = None,
    allow_unencrypted: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> BackupFile:
    """`file` may also be a directory, `-` or an s3:// location.

    `recipients` are age or SSH public keys. Without any, the backup holds every key unencrypted,
    and goes to S3 only with `allow_unencrypted`.
    """
    from fedctl.lifecycle import backup as backups
    from fedctl.lifecycle.backup import create, encryption, places
    from fedctl.plane import operations
    from fedctl.plane.access.host import open_host

    reporter = reporter or Reporter()
    with as_one_command(reporter), contextlib.ExitStack() as stack:
        keys = encryption.recipients(recipients, recipient_files)
        destination = places.destination(file, stack)
        if places.is_in_bucket(file) and not (keys or allow_unencrypted):
            raise InputError(
                "a backup holds every key of the federation, so fedctl does not send one to S3 unencrypted",
                next_step="pass --recipient or --recipients-file; or, to send it as it is, --allow-unencrypted",
            )
        places.check_options(destination, keep=keep, overwrite=overwrite)
        cluster, store = stack.enter_context(open_host(host.kubeconfig, host.context, host.namespace))
        plane = store.install()
        operations.require_allowed(plane.state, "backup")
        if not (with_data or plane.config.storage == "external"):
            reporter.warn("without etcd's data, `fedctl restore` cannot bring this federation back")
        target, surplus = places.choose(
            destination, plane, keep, with_data=with_data, is_encrypted=bool(keys)
        )
        path = target if isinstance(target, Path) else "-" if file == "-" else str(target)
        deleted = tuple(map(str, surplus))
        if dry_run:
            if with_data:
                backups.source_pod(cluster, plane)
            return BackupFile(path, None, bool(keys), None, None, deleted)
        made = create.back_up_and_retain(cluster, plane, target, surplus, keys, reporter, with_data=with_data)
        size = places.size_of(target)
    return BackupFile(
        path, size, bool(keys), made.snapshot_bytes or None, made.snapshot_sha256 or None, deleted
    )


@dataclass(frozen=True)
class RestorePlan:
    created: str
    karmada_version: str
    host_server: str
    namespace: str
    storage: str
    replaces_control_plane: bool
    replaces_ca: bool
    new_server: str | None
    """The address, if it is known to differ from `old_server`. Pull members must then register again."""
    old_server: str
    age: timedelta | None = None
    source: str = ""
    """The backup itself, where a directory was named."""


@dataclass(frozen=True)
class Restoration:
    namespace: str
    server: str
    kubeconfig: Path | None
    members: "list[Effect]"
    changes: list[Change]
    plan: RestorePlan | None = None
    forecast: "Forecast | None" = None
    """None in a dry run, and in a run that continues after dispatching was resumed."""

    def as_json(self) -> Obj:
        return {
            "changes": [change.as_json() for change in self.changes],
            "namespace": self.namespace,
            "server": self.server,
            "kubeconfig": self.kubeconfig and str(self.kubeconfig),
            "members": [effect.as_json() for effect in self.members],
            "forecast": self.forecast and self.forecast.as_json(),
            "backup": self.plan and backup_facts(self.plan.source, self.plan.created, self.plan.age),
        }


def _summary(plan: "Plan", host_server: str) -> RestorePlan:
    manifest, plane, old = plan.backup.manifest, plan.install, plan.replaced
    is_known = plane.config.components.api_server.networking.service_type != "LoadBalancer"
    return RestorePlan(
        str(manifest.get("created")),
        str(manifest.get("karmadaVersion")),
        host_server,
        plane.namespace,
        plane.config.storage,
        old is not None,
        old is not None and old.pki.get("ca.crt") != plan.backup.pki.get("ca.crt"),
        plane.server if is_known and plane.server != manifest.get("server") else None,
        str(manifest.get("server")),
        plan.backup.age,
        str(plan.backup.path),
    )


@checked
def restore(
    file: str | Path,
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    identity_files: Sequence[str] = (),
    approve_plan: Callable[[RestorePlan], bool] = lambda plan: not plan.replaces_control_plane,
    approve_effects: "Callable[[list[Effect]], bool]" = lambda effects: not effects,
    approve_forecast: "Callable[[Forecast], bool]" = lambda _: True,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    without_admission_rules: Collection[str] = (),
    reporter: Reporter | None = None,
) -> Restoration:
    """Unless the two functions approve, it replaces no control plane, and sends nothing to any member."""
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle import restore as restoring
    from fedctl.lifecycle.restore.plan import plan_restore
    from fedctl.lifecycle.restore.source import opened
    from fedctl.workloads.forecast.approval import approved

    reporter = reporter or Reporter()
    members: list[Effect] = []
    forecasts: list[Forecast] = []

    def agree(look: "Callable[[], tuple[Forecast, list[Effect]]]") -> None:
        def foresee() -> "Forecast":
            forecast, members[:] = look()
            return forecast

        def approve(forecast: "Forecast") -> bool:
            return approve_forecast(forecast) and approve_effects(members)

        try:
            forecasts.append(approved(foresee, approve, deletes_data=delete_volume_data))
        except RefusedError as refusal:
            refusal.details.append("Dispatching stays suspended. The API answers, and you can edit objects.")
            raise

    with as_one_command(reporter, is_destructive=True):
        options, request = options_of(skip_phases, ignore_checks, dry_run=dry_run), request_of(host, settings)
        options = replace(options, without_admission_rules=frozenset(without_admission_rules))
        with opened(file, identity_files, request) as (saved, cluster, store):
            gate = Gate(cluster, dry_run=dry_run)
            plan = plan_restore(gate, store, saved, request, options, reporter)
            if not (approve_plan(summary := _summary(plan, cluster.target.server)) or dry_run):
                raise RefusedError(
                    f"not confirmed that the restore may replace the control plane in {store.namespace}"
                )
            outcome = restoring.restore(gate, store, plan, options, reporter, agree)
    path = None if dry_run else outcome.kubeconfig
    return Restoration(
        store.namespace,
        outcome.install.server,
        path,
        members,
        real_changes(gate.changes),
        summary,
        next(iter(forecasts), None),
    )
