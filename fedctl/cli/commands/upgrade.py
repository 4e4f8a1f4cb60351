"""`fedctl upgrade`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import text
from fedctl.cli.ui import advice
from fedctl.config.flags import ADDON_TOPICS, TOPICS

if TYPE_CHECKING:
    from fedctl.lifecycle.upgrade import UpgradePlan as Plan
    from fedctl.plane.options import Options
    from fedctl.plane.plan.request import Request

EXAMPLES = """
  fedctl upgrade plan
  fedctl upgrade apply

  # Roll back one that was interrupted
  fedctl upgrade apply --abort
"""
To = Annotated[
    str, text("--to", metavar="VERSION", help="Default: one minor version towards the default release.")
]
_AGENTS = "`fedctl members apply -f FILE` or `fedctl register ... --replace` upgrades them"


def _lagging(plan: "Plan") -> list[dict[str, Any]]:
    return [
        {"name": member["name"], "agentVersion": member["agentVersion"]} for member in plan.lagging_agents
    ]


def _as_json(plan: "Plan") -> dict[str, Any]:
    return {
        "from": plan.source,
        "to": plan.target.karmada,
        "images": [{"component": name, "from": old, "to": new} for name, old, new in plan.images],
        "notes": list(map(advice.in_prose, plan.notes)),
        "problems": [
            {"check": f.check, "cause": f.problem.cause, "warning": f.problem.warning} for f in plan.findings
        ],
        "laggingAgents": _lagging(plan),
    }


def _plan_lines(plan: "Plan") -> list[str]:
    if not plan.has_work:
        return [f"The control plane is at {plan.target.karmada} already."]
    lines = [f"Karmada {plan.source} to {plan.target.karmada}{' (begun earlier)' * plan.resumes}:"]
    return [
        *lines,
        *(f"  {name}: {old} -> {new}" for name, old, new in plan.images),
        *(f"Note: {advice.in_prose(note)}" for note in plan.notes),
    ]


def _agent_lines(plan: "Plan") -> list[str]:
    names = [f"{agent['name']} ({agent['agentVersion'] or 'unknown'})" for agent in _lagging(plan)]
    return (
        [f"Agents not at {plan.target.karmada}: {', '.join(names)}. {advice.in_prose(_AGENTS)}."]
        if names
        else []
    )


def plan(
    typed: dict[str, list[str]],
    to: To = "",
    ignore: parsing.IgnoreChecks = None,
    output: options.Output = "text",
) -> None:
    """Show what an upgrade would change, and fail if something blocks it."""
    from fedctl.check.checks import enforce
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import Lines
    from fedctl.lifecycle.upgrade import plan_upgrade
    from fedctl.plane.access.host import open_requested_host
    from fedctl.plane.plan.request import read_request

    form, chosen = (
        options.output_format(output),
        parsing.run_options("upgrade plan", None, ignore, dry_run=True),
    )
    request = read_request(typed)
    with open_requested_host(request) as (host, store):
        planned = plan_upgrade(host, store, to, request)
    if form == "json":
        print_json(_as_json(planned))
    else:
        print("\n".join([*_plan_lines(planned), *_agent_lines(planned)]))
    enforce(planned.findings, chosen.ignored, Lines())


def _abort(request: "Request", chosen: "Options", form: str, *, yes: bool) -> None:
    from fedctl.cli.ui.output import changes_json, confirm, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.upgrade import rollback
    from fedctl.plane.access.host import open_requested_host

    with open_requested_host(request) as (host, store), reporting() as reporter:
        gate, source = Gate(host, dry_run=chosen.dry_run), rollback.under_way(store).release.karmada
        confirm(f"Roll back to {source}?", yes=yes or chosen.dry_run, unattended="proceed")
        left = rollback.abort(gate, store, request.config.wait_component_ready_timeout, chosen, reporter)
    if form == "json":
        print_json(changes_json(gate.changes, reporter.warnings, dry_run=chosen.dry_run) | {"to": source})
    else:
        print_changes(gate.changes, dry_run=chosen.dry_run)
        print(f"{left[0].upper()}{left[1:]}.")


def apply(
    typed: dict[str, list[str]],
    to: To = "",
    backup: parsing.BackupTo = "",
    recipients: parsing.Recipients = None,
    recipient_files: parsing.RecipientFiles = None,
    yes: options.Yes = False,
    skip: parsing.SkipPhases = None,
    ignore: parsing.IgnoreChecks = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    abort: Annotated[bool, options.boolean_flag("--abort", help="Roll back an unfinished upgrade.")] = False,
) -> None:
    """Back up, update the CRDs, webhooks and roles, then the components. A failure is rolled back."""
    from fedctl.base.files import user_path
    from fedctl.check.checks import enforce
    from fedctl.cli.ui.output import changes_json, confirm, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.backup import encryption
    from fedctl.lifecycle.upgrade import apply_upgrade, clear_abandoned_lock, plan_upgrade
    from fedctl.plane import operations
    from fedctl.plane.access.host import open_requested_host
    from fedctl.plane.plan.request import read_request

    form, chosen = (
        options.output_format(output),
        parsing.run_options("upgrade apply", skip, ignore, dry_run=dry_run),
    )
    request, keys = read_request(typed), encryption.recipients(recipients or [], recipient_files or [])
    if abort:
        unused = {"to": to, "backup": backup, "recipient": recipients, "recipients_file": recipient_files}
        parsing.refuse_unused("--abort", typed, **unused)
        return _abort(request, chosen, form, yes=yes)
    prose, saved = sys.stderr if form == "json" else sys.stdout, ""
    with open_requested_host(request) as (host, store), reporting() as reporter:
        operations.require_allowed(store.install().state, chosen.purpose)
        gate, planned = Gate(host, dry_run=dry_run), plan_upgrade(host, store, to, request)
        print("\n".join(_plan_lines(planned)), file=prose, flush=True)
        if planned.has_work:
            enforce(planned.findings, chosen.ignored, reporter)
            confirm("Upgrade?", yes=yes or dry_run, unattended="proceed")
            saved = apply_upgrade(
                gate, store, planned, user_path(backup).absolute() if backup else None, keys, chosen, reporter
            )
        else:
            clear_abandoned_lock(gate, store.namespace)
    if form == "json":
        print_json(
            changes_json(gate.changes, reporter.warnings, dry_run=dry_run)
            | _as_json(planned)
            | {"backup": saved or None}
        )
        return None
    if dry_run:
        print_changes(gate.changes, dry_run=True)
    for line in [
        *([f"Upgraded to {planned.target.karmada}. The backup from before is {saved}"] if saved else []),
        *_agent_lines(planned),
    ]:
        print(line)
    return None


def add_to(app: typer.Typer) -> None:
    upgrade = options.group("Move a control plane to a newer Karmada, with the settings that it has.")
    for name, function in (("plan", plan), ("apply", apply)):
        options.command(upgrade, name, EXAMPLES, ["Host cluster", "Images", "CRDs"], TOPICS | ADDON_TOPICS)(
            function
        )
    app.add_typer(upgrade, name="upgrade")
