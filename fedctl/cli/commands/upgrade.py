"""`fedctl upgrade`."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.advice import advised
from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import text
from fedctl.config.flags import ADDON_TOPICS, TOPICS

if TYPE_CHECKING:
    from fedctl.api import Report
    from fedctl.api.parts import Request
    from fedctl.api.parts import UpgradePlan as Plan
    from fedctl.cli.ui.reporting import Lines

EXAMPLES = """
  fedctl upgrade plan
  fedctl upgrade apply

  # Roll back one that was interrupted
  fedctl upgrade apply --abort
"""
To = Annotated[
    str, text("--to", metavar="VERSION", help="Default: one minor version towards the default release.")
]


def _as_json(result: "Report[Plan]") -> dict[str, Any]:
    return result.as_json() | {"notes": list(result.detail.notes)}


def _plan_lines(plan: "Plan") -> list[str]:
    if not plan.has_work:
        return [f"The control plane is at {plan.target.karmada} already."]
    lines = [f"Karmada {plan.source} to {plan.target.karmada}{' (begun earlier)' * plan.resumes}:"]
    return [
        *lines,
        *(f"  {name}: {old} -> {new}" for name, old, new in plan.images),
        *(f"Note: {note}" for note in plan.notes),
    ]


def _agent_lines(plan: "Plan") -> list[str]:
    names = [f"{agent['name']} ({agent['agentVersion'] or 'unknown'})" for agent in plan.lagging_agents]
    how = f"`{advised('members apply -f FILE')}` or `fedctl register ... --replace` upgrades them"
    return [f"Agents not at {plan.target.karmada}: {', '.join(names)}. {how}."] if names else []


def plan(
    typed: dict[str, list[str]],
    to: To = "",
    ignore: parsing.IgnoreChecks = None,
    output: options.Output = "text",
) -> None:
    """Show what an upgrade would change, and fail if something blocks it."""
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.cli.ui.presenting import present

    def show(result: "Report[Plan]") -> None:
        print("\n".join([*_plan_lines(result.detail), *_agent_lines(result.detail)]))

    form, ignored = options.output_format(output), parsing.leniency(None, ignore)["ignore_checks"]
    call = partial(api.plan_upgrade, settings=read_flags(typed), to=to, ignore_checks=ignored)
    present(lambda reporter: call(reporter=reporter), show, form, as_json=_as_json)


def _abort(request: "Request", chosen: parsing.Leniency, form: str, *, yes: bool, dry_run: bool) -> None:
    from fedctl import api
    from fedctl.cli.ui.output import confirm, print_changes
    from fedctl.cli.ui.presenting import approving, present

    def ask(planned: "Report[str]") -> None:
        confirm(f"Roll back to {planned.facts['to']}?", yes=yes or dry_run, unattended="proceed")

    def show(result: "Report[str]") -> None:
        print_changes(result.changes or (), dry_run=dry_run)
        print(f"{result.detail[0].upper()}{result.detail[1:]}.")

    call = partial(api.abort_upgrade, settings=request, dry_run=dry_run, **chosen)
    present(
        lambda reporter: call(approve=approving(ask, reporter), reporter=reporter),
        show,
        form,
        dry_run=dry_run,
    )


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
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.cli.ui.output import confirm, print_changes
    from fedctl.cli.ui.presenting import approving, present

    form, chosen = options.output_format(output), parsing.leniency(skip, ignore)
    request = read_flags(typed)
    if abort:
        unused = {"to": to, "backup": backup, "recipient": recipients, "recipients_file": recipient_files}
        parsing.refuse_unused("--abort", typed, **unused)
        _abort(request, chosen, form, yes=yes, dry_run=dry_run)
        return

    def ask(planned: "Report[Plan]") -> None:
        print(
            "\n".join(_plan_lines(planned.detail)),
            file=sys.stderr if form == "json" else sys.stdout,
            flush=True,
        )
        confirm("Upgrade?", yes=yes or dry_run, unattended="proceed")

    def call(reporter: "Lines") -> "Report[Plan]":
        return api.upgrade(
            settings=request,
            to=to,
            backup_file=backup,
            recipients=recipients or (),
            recipient_files=recipient_files or (),
            approve=approving(ask, reporter),
            dry_run=dry_run,
            reporter=reporter,
            **chosen,
        )

    def show(result: "Report[Plan]") -> None:
        lines = [] if result.detail.has_work else _plan_lines(result.detail)
        if saved := result.facts["backup"]:
            lines.append(f"Upgraded to {result.facts['to']}. The backup from before is {saved}")
        if dry_run:
            print_changes(result.changes or (), dry_run=True)
        for line in (*lines, *_agent_lines(result.detail)):
            print(line)

    present(call, show, form, dry_run=dry_run, as_json=_as_json)


def add_to(app: typer.Typer) -> None:
    upgrade = options.group("Move a control plane to a newer Karmada, with the settings that it has.")
    for name, function in (("plan", plan), ("apply", apply)):
        options.command(upgrade, name, EXAMPLES, ["Host cluster", "Images", "CRDs"], TOPICS | ADDON_TOPICS)(
            function
        )
    app.add_typer(upgrade, name="upgrade")
