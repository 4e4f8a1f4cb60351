"""`fedctl adopt`."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.cli.args import options, parsing

if TYPE_CHECKING:
    from fedctl.api import Report

EXAMPLES = """
  # See the settings that fedctl reads from it, and what would be replaced
  fedctl adopt --dry-run
  fedctl adopt

  # Put the old workloads back after an adoption that was interrupted
  fedctl adopt --abort
"""


def _adopted(result: "Report[None]") -> str:
    written = f" A new kubeconfig is {path}." if (path := result.facts["kubeconfig"]) else ""
    return f"fedctl now manages the control plane in {result.facts['namespace']}.{written}"


def adopt(
    typed: dict[str, list[str]],
    yes: options.Yes = False,
    skip: parsing.SkipPhases = None,
    ignore: parsing.IgnoreChecks = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    backup: parsing.BackupTo = "",
    recipients: parsing.Recipients = None,
    recipient_files: parsing.RecipientFiles = None,
    abort: Annotated[bool, options.boolean_flag("--abort", help="Roll back an unfinished adoption.")] = False,
) -> None:
    """Take over a control plane that karmadactl, Helm or the operator made, with its CA, data, CRDs and members.

    It takes a backup first, and rolls back if it fails. The Pods are replaced, so the API is down for about a minute.
    It takes every setting of init.
    """
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.base.documents import dump_yaml
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.presenting import present_change

    form, chosen = options.output_format(output), parsing.leniency(skip, ignore)
    request, agree = read_flags(typed), partial(confirm, yes=yes or dry_run, unattended="proceed")
    if abort:
        unused = {
            "backup": backup,
            "recipient": recipients,
            "recipients_file": recipient_files,
            "skip_phases": skip,
        }
        parsing.refuse_unused("--abort", typed, **unused, ignore_preflight_errors=ignore)
        present_change(
            partial(api.abort_adoption, settings=request),
            form,
            lambda result: f"Done: {result.detail}.",
            dry_run=dry_run,
            ask=lambda _: agree("Replace fedctl's Pods with the old ones?"),
        )
        return

    def ask(planned: "Report[None]") -> None:
        facts = planned.facts
        heading = (
            f"Karmada {facts['karmadaVersion']} in the namespace {facts['namespace']}, with these settings:"
        )
        print(
            heading,
            dump_yaml(facts["settings"]),
            *(f"Not kept: {line}" for line in facts["notKept"]),
            sep="\n",
            file=sys.stderr if form == "json" else sys.stdout,
            flush=True,
        )
        agree("Replace its Pods with fedctl's?")

    call = partial(
        api.adopt,
        settings=request,
        backup_file=backup,
        recipients=recipients or (),
        recipient_files=recipient_files or (),
        **chosen,
    )
    present_change(call, form, _adopted, dry_run=dry_run, ask=ask)


def add_to(app: typer.Typer) -> None:
    options.command(app, "adopt", EXAMPLES, ["Host cluster", "Version", "CRDs", "Local files"])(adopt)
