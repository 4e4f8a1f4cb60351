"""Moving a control plane to a newer Karmada."""

from collections.abc import Callable, Collection, Sequence
from pathlib import Path
from typing import TYPE_CHECKING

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
from fedctl.api.results import Report, always, require
from fedctl.base.changes import real_changes
from fedctl.base.errors import RefusedError
from fedctl.base.files import user_path
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.api.parts import UpgradePlan


def _facts(plan: "UpgradePlan") -> Obj:
    return {
        "from": plan.source,
        "to": plan.target.karmada,
        "images": [{"component": name, "from": old, "to": new} for name, old, new in plan.images],
        "notes": plan.notes,
        "problems": [
            {"check": f.check, "cause": f.problem.cause, "warning": f.problem.warning} for f in plan.findings
        ],
        "laggingAgents": [
            {key: agent[key] for key in ("name", "agentVersion")} for agent in plan.lagging_agents
        ],
    }


def _enforce(planned: "Report[UpgradePlan]", ignored: frozenset[str], reporter: Reporter) -> None:
    from fedctl.check.checks import enforce

    try:
        enforce(planned.detail.findings, ignored, reporter)
    except RefusedError as refusal:
        refusal.result = planned
        raise


@checked
def plan_upgrade(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    to: str = "",
    ignore_checks: Collection[str] = (),
    reporter: Reporter | None = None,
) -> "Report[UpgradePlan]":
    """It raises RefusedError, with the result, if something blocks the upgrade."""
    from fedctl.lifecycle import upgrade as upgrading

    options, request = options_of((), ignore_checks, dry_run=True), request_of(host, settings)
    with requested_host(request, reporter := reporter or Reporter(), changes=False) as (cluster, store):
        plan = upgrading.plan_upgrade(cluster, store, to, request)
        _enforce(planned := Report(_facts(plan), plan), options.ignored, reporter)
    return planned


@checked
def upgrade(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    to: str = "",
    backup_file: str | Path = "",
    recipients: Sequence[str] = (),
    recipient_files: Sequence[str] = (),
    approve: "Callable[[Report[UpgradePlan]], bool]" = always,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> "Report[UpgradePlan]":
    from fedctl.check.checks import enforce
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle import upgrade as upgrading
    from fedctl.lifecycle.backup import encryption
    from fedctl.plane import operations

    options = options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose="upgrade apply")
    request, keys = request_of(host, settings), encryption.recipients(recipients, recipient_files)
    path, saved = user_path(str(backup_file)).absolute() if backup_file else None, ""
    with requested_host(request, reporter := reporter or Reporter(), is_destructive=True) as (cluster, store):
        operations.require_allowed(store.install().state, options.purpose)
        gate, plan = Gate(cluster, dry_run=dry_run), upgrading.plan_upgrade(cluster, store, to, request)
        if plan.has_work:
            enforce(plan.findings, options.ignored, reporter)
            require(approve, Report(_facts(plan), plan), dry_run=dry_run)
            saved = upgrading.apply_upgrade(gate, store, plan, path, keys, options, reporter)
        else:
            upgrading.clear_abandoned_lock(gate, store.namespace)
    return Report(_facts(plan) | {"backup": saved or None}, plan, real_changes(gate.changes))


@checked
def abort_upgrade(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    approve: Callable[[Report[str]], bool] = always,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[str]:
    """The detail says how the control plane is left."""
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.upgrade import rollback

    options = options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose="upgrade apply")
    request = few_settings("abort", settings, host)
    with requested_host(request, reporter := reporter or Reporter(), is_destructive=True) as (cluster, store):
        gate, facts = Gate(cluster, dry_run=dry_run), {"to": rollback.under_way(store).release.karmada}
        require(approve, Report(facts, ""), dry_run=dry_run)
        left = rollback.abort(gate, store, request.config.wait_component_ready_timeout, options, reporter)
    return Report(facts, left, real_changes(gate.changes))
