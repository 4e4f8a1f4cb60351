"""`fedctl deinit`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.advice import advised
from fedctl.cli.args import member_options, options
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.api import Report
    from fedctl.api.removing import Removal
    from fedctl.cli.ui.reporting import Lines

EXAMPLES = """
  # Stop the control plane; `fedctl init` brings it back
  fedctl deinit

  # Delete it permanently
  fedctl deinit --purge-data --purge-namespace --yes
"""


def deinit(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    yes: Annotated[
        bool, boolean_flag("--yes", "-y", "--force", "-f", help="Do not ask for confirmation.")
    ] = False,
    keep_members: Annotated[
        bool, boolean_flag("--keep-members", help="Continue although members are registered.")
    ] = False,
    purge_data: Annotated[
        bool,
        boolean_flag(
            "--purge-data", help="Also delete etcd's data, the keys and the settings. This cannot be undone."
        ),
    ] = False,
    purge_namespace: Annotated[
        bool,
        boolean_flag(
            "--purge-namespace", help="Also delete the namespace, if it holds only what fedctl made."
        ),
    ] = False,
    helper_image: Annotated[
        str, text("--helper-image", metavar="IMAGE", help="An image with a shell, to delete the data with.")
    ] = "",
    folders: Annotated[
        list[str] | None,
        text("--karmada-data", "-d", "--karmada-pki", metavar="DIR", help="Where init wrote files to purge."),
    ] = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    wait: Annotated[str, member_options.waiting("3m")] = "3m",
) -> None:
    """Remove a control plane from its host. Its data and keys stay, unless purged."""
    from fedctl import api
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.presenting import approving, present

    form = options.output_format(output)
    # This only checks the value: the waits read their limit from the invocation.
    member_options.seconds_of("--wait", wait)
    prose = sys.stderr if form == "json" else sys.stdout

    def ask(planned: "Report[Removal]") -> None:
        plan, where = (
            planned.detail.plan,
            f"the namespace {planned.facts['namespace']} of {planned.detail.host_server}",
        )
        if plan is None:
            print(f"Nothing to remove: fedctl has no control plane in {where}.", file=prose)
        elif not (doomed := [f"  {entry}" for entry in (*plan.deletions, *planned.facts["erased"])]):
            print(f"The control plane in {where} is already stopped.", file=prose)
        else:
            print(
                f"This {'would' if dry_run else 'will'} delete, from {where}:", *doomed, sep="\n", file=prose
            )
            question = "Delete this control plane and its data permanently?" if purge_data else "Remove it?"
            confirm(question, yes=yes or dry_run)

    def call(reporter: "Lines") -> "Report[Removal]":
        return api.uninstall(
            api.Host(kubeconfig, context, namespace),
            purge_data=purge_data,
            purge_namespace=purge_namespace,
            keep_members=keep_members,
            helper_image=helper_image,
            directories=folders or (),
            approve=approving(ask, reporter),
            dry_run=dry_run,
            reporter=reporter,
        )

    def show(result: "Report[Removal]") -> None:
        if plan := result.detail.plan:
            print(*(["Done."] * (not dry_run)), *(f"Kept {entry}" for entry in plan.kept), sep="\n")
        if plan and not purge_data:
            print(
                f"`{advised('init')}` brings it back; `{advised('deinit --purge-data')}` deletes it permanently."
            )

    present(call, show, form, dry_run=dry_run, warns=False)


def add_to(app: typer.Typer) -> None:
    options.command(app, "deinit", EXAMPLES)(deinit)
