"""What else is done with a backup or a restore: a drill, putting back lost Secrets, and rolling back."""

from collections.abc import Callable, Collection, Sequence
from datetime import timedelta
from pathlib import Path

from fedctl.api.arguments import checked
from fedctl.api.calls import (
    CURRENT_CONTEXT,
    Host,
    Settings,
    as_one_command,
    few_settings,
    options_of,
    request_of,
    requested_host,
)
from fedctl.api.results import Report, always, report, require
from fedctl.base.advice import advised
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter


def backup_facts(source: object, created: object, age: timedelta | None) -> Obj:
    return {"source": str(source), "created": created, "ageSeconds": age and round(age.total_seconds())}


@checked
def drill(
    file: str | Path,
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    identity_files: Sequence[str] = (),
    without_admission_rules: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[tuple[str, timedelta | None]]:
    """The detail is the namespace and the backup's age."""
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.restore import drill as drilling
    from fedctl.lifecycle.restore.source import opened

    request, reporter = request_of(host, settings), reporter or Reporter()
    with (
        as_one_command(reporter, is_destructive=True),
        opened(file, identity_files, request) as (saved, cluster, store),
    ):
        gate = Gate(cluster, dry_run=dry_run)
        counts = drilling.drill(gate, store, saved, request, reporter, list(without_admission_rules))
    about = backup_facts(saved.path, saved.manifest.get("created"), saved.age)
    return Report({"backup": about, "objects": counts}, (store.namespace, saved.age))


@checked
def restore_secrets(
    file: str | Path,
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    identity_files: Sequence[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    """Puts back the Secret fedctl-state or fedctl-pki, and keeps the live data."""
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.restore.keep_data import put_back
    from fedctl.lifecycle.restore.source import opened

    request, reporter = few_settings("abort", settings, host), reporter or Reporter()
    with (
        as_one_command(reporter, is_destructive=True),
        opened(file, identity_files, request) as (saved, cluster, store),
    ):
        gate = Gate(cluster, dry_run=dry_run)
        if put_back(gate, store, saved, reporter).state.operation == "removed" and not dry_run:
            reporter.warn(
                f"the control plane is not running. To start it on the data that it left: {advised('init')}"
            )
    return report(gate.changes, backup=backup_facts(saved.path, saved.manifest.get("created"), saved.age))


@checked
def abort_restore(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    approve: Callable[[Report[None]], bool] = always,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.restore.abort import abort, under_way

    options = options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose="restore")
    request = few_settings("abort", settings, host)
    with requested_host(request, reporter := reporter or Reporter(), is_destructive=True) as (cluster, store):
        under_way(store)
        require(approve, Report({}, None), dry_run=dry_run)
        abort(gate := Gate(cluster, dry_run=dry_run), store, options, reporter)
    return report(gate.changes)
