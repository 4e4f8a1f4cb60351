"""Taking over a control plane that karmadactl made."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path

from fedctl.api.arguments import checked
from fedctl.api.calls import (
    CURRENT_CONTEXT,
    Host,
    Settings,
    few_settings,
    options_of,
    request_of,
    requested_host,
)
from fedctl.api.results import Report, always, report, require
from fedctl.base.advice import advised
from fedctl.base.changes import real_changes
from fedctl.base.errors import InputError
from fedctl.base.files import user_path
from fedctl.base.progress import Reporter


@checked
def adopt(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    backup_file: str | Path = "",
    recipients: Sequence[str] = (),
    recipient_files: Sequence[str] = (),
    approve: Callable[[Report[None]], bool] = always,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    """A run that resumes an adoption does not ask again."""
    from fedctl.config.components import ESTIMATOR
    from fedctl.config.load.init_file import to_file_form
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle import adopt as adoption
    from fedctl.lifecycle.backup import check_target, encryption

    options = options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose="adopt")
    request, keys = request_of(host, settings), encryption.recipients(recipients, recipient_files)
    path, reporter = user_path(str(backup_file)).absolute() if backup_file else None, reporter or Reporter()
    with requested_host(request, reporter, find=adoption.namespace_of, is_destructive=True) as (
        cluster,
        store,
    ):
        if store.stored and (path or keys) and not (path and path.exists()):
            raise InputError(
                "only the first run of an adoption makes a backup",
                next_step=f"leave out --backup and the recipients; for a new backup: {advised('backup FILE')}",
            )
        if path and not store.stored:
            check_target(path, overwrite=False)
        gate = Gate(cluster, dry_run=dry_run)
        plan = adoption.plan_adoption(gate, store, request, options, reporter)
        for member in plan.estimators:
            reporter.warn(
                f"the estimator for {member} holds an operator's kubeconfig, so it is deleted; "
                f"afterwards: {advised(f'addons enable {ESTIMATOR.name} -C {member}')}"
            )
        facts = {
            "namespace": plan.install.namespace,
            "karmadaVersion": plan.install.state.karmada_version,
            "server": plan.install.server,
            "settings": to_file_form(plan.install.config),
            "notKept": list(plan.unkept),
        }
        if plan.is_new:
            require(approve, Report(facts, None), dry_run=dry_run)
        outcome = adoption.adopt(gate, store, plan, request, options, reporter, path, keys)
    kubeconfig = None if dry_run or not outcome.kubeconfig else str(outcome.kubeconfig)
    return report(gate.changes, **facts, kubeconfig=kubeconfig, backup=outcome.backup or None)


@checked
def abort_adoption(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    approve: Callable[[Report[str]], bool] = always,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[str]:
    """The detail says how the control plane is left."""
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.adopt import rollback
    from fedctl.plane import engine

    options, request = (
        options_of((), (), dry_run=dry_run, purpose="adopt"),
        few_settings("abort", settings, host),
    )
    with requested_host(request, reporter := reporter or Reporter(), is_destructive=True) as (cluster, store):
        gate, plan = Gate(cluster, dry_run=dry_run), rollback.plan_abort(cluster, store, options)
        require(approve, Report({}, ""), dry_run=dry_run)
        engine.apply(plan, gate, reporter)
    return Report({}, rollback.ROLLED_BACK, real_changes(gate.changes))
