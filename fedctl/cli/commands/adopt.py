"""`fedctl adopt`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import InputError
from fedctl.cli.args import options, parsing

if TYPE_CHECKING:
    from fedctl.cli.ui.reporting import Lines
    from fedctl.lifecycle.adopt import AdoptionPlan as Plan
    from fedctl.plane.options import Options
    from fedctl.plane.plan.request import Request

EXAMPLES = """
  # See the settings that fedctl reads from it, and what would be replaced
  fedctl adopt --dry-run
  fedctl adopt

  # Put karmadactl's workloads back after an adoption that was interrupted
  fedctl adopt --abort
"""


def _abort(request: "Request", chosen: "Options", form: str, *, yes: bool) -> None:
    from fedctl.cli.ui.output import changes_json, confirm, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.adopt import rollback
    from fedctl.plane import engine
    from fedctl.plane.access.host import open_requested_host

    with open_requested_host(request) as (host, store), reporting() as reporter:
        gate, plan = Gate(host, dry_run=chosen.dry_run), rollback.plan_abort(host, store, chosen)
        confirm("Replace fedctl's Pods with karmadactl's?", yes=yes or chosen.dry_run, unattended="proceed")
        engine.apply(plan, gate, reporter)
    if form == "json":
        print_json(changes_json(gate.changes, reporter.warnings, dry_run=chosen.dry_run))
    elif chosen.dry_run:
        print_changes(gate.changes, dry_run=True)
    else:
        print(f"Done: {rollback.ROLLED_BACK}.")


def _announce(plan: "Plan", reporter: "Lines", form: str) -> None:
    from fedctl.base.documents import dump_yaml
    from fedctl.config.components import ESTIMATOR
    from fedctl.config.load.init_file import to_file_form

    install = plan.install
    if plan.is_new:
        heading = f"Karmada {install.state.karmada_version} in the namespace {install.namespace}, with these settings:"
        prose = sys.stderr if form == "json" else sys.stdout
        print(heading, dump_yaml(to_file_form(install.config)), sep="\n", file=prose, flush=True)
    for member in plan.estimators:
        reporter.warn(
            f"the estimator for {member} holds an operator's kubeconfig, so it is deleted; "
            f"afterwards: fedctl addons enable {ESTIMATOR.name} -C {member}"
        )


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
    """Take over a control plane that `karmadactl init` made, with its CA, data, CRDs and members.

    It takes a backup first, and rolls back if it fails. The Pods are replaced, so the API is down for about a minute.
    It takes every setting of init.
    """
    from fedctl.base.files import user_path
    from fedctl.cli.ui.output import changes_json, confirm, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.config.load.init_file import to_file_form
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle import adopt as adoption
    from fedctl.lifecycle.backup import check_target, encryption
    from fedctl.plane.access.host import open_requested_host
    from fedctl.plane.plan.request import read_request

    form, chosen = options.output_format(output), parsing.run_options("adopt", skip, ignore, dry_run=dry_run)
    request = read_request(typed)
    if abort:
        unused = {
            "backup": backup,
            "recipient": recipients,
            "recipients_file": recipient_files,
            "skip_phases": skip,
        }
        parsing.refuse_unused("--abort", typed, **unused, ignore_preflight_errors=ignore)
        return _abort(request, chosen, form, yes=yes)
    keys, path = encryption.recipients(recipients or [], recipient_files or []), user_path(backup).absolute()
    with open_requested_host(request, find=adoption.locate_stock) as (host, store), reporting() as reporter:
        if store.stored and (backup or keys) and not (backup and path.exists()):
            raise InputError(
                "only the first run of an adoption makes a backup",
                next_step="leave out --backup and the recipients; for a new backup: fedctl backup FILE",
            )
        if backup and not store.stored:
            check_target(path, overwrite=False)
        gate = Gate(host, dry_run=dry_run)
        plan = adoption.plan_adoption(gate, store, request, chosen, reporter)
        _announce(plan, reporter, form)
        confirm(
            "Replace its Pods with fedctl's?", yes=yes or dry_run or not plan.is_new, unattended="proceed"
        )
        outcome = adoption.adopt(gate, store, plan, request, chosen, reporter, path if backup else None, keys)
    install, kubeconfig = plan.install, None if dry_run else outcome.kubeconfig and str(outcome.kubeconfig)
    if form == "json":
        result = {
            "namespace": install.namespace,
            "karmadaVersion": install.state.karmada_version,
            "server": install.server,
            "kubeconfig": kubeconfig,
            "settings": to_file_form(install.config),
            "backup": outcome.backup or None,
        }
        print_json(changes_json(gate.changes, reporter.warnings, dry_run=dry_run) | result)
    elif dry_run:
        print_changes(gate.changes, dry_run=True)
    else:
        written = f" A new kubeconfig is {kubeconfig}." if kubeconfig else ""
        print(f"fedctl now manages the control plane in {install.namespace}.{written}")
    return None


def add_to(app: typer.Typer) -> None:
    options.command(app, "adopt", EXAMPLES, ["Host cluster", "Version", "CRDs", "Local files"])(adopt)
