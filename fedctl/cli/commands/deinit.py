"""`fedctl deinit`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.errors import InputError
from fedctl.cli.args import member_options, options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.ui import advice

if TYPE_CHECKING:
    from fedctl.lifecycle.remove import RemovalPlan as Plan

EXAMPLES = """
  # Stop the control plane; `fedctl init` brings it back
  fedctl deinit

  # Delete it permanently
  fedctl deinit --purge-data --purge-namespace --yes
"""


def _listing(plan: "Plan") -> list[str]:
    doomed = [*map(str, plan.deletions), *filter(None, [plan.erased_folder]), *map(str, plan.local_files)]
    return [f"  {entry}" for entry in doomed]


def _as_json(namespace: str, plan: "Plan | None", *, dry_run: bool) -> dict[str, Any]:
    refs = plan.deletions if plan else []
    return {
        "namespace": namespace,
        "dryRun": dry_run,
        "deleted": [{"kind": ref.kind, "namespace": ref.namespace, "name": ref.name} for ref in refs],
        "erased": [*filter(None, [plan.erased_folder]), *map(str, plan.local_files)] if plan else [],
        "kept": plan.kept if plan else [],
        "members": plan.members if plan else [],
    }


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
    from fedctl.cli.ui.output import confirm, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.config.models.values import image
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.remove import RemovalOptions, plan_removal, remove
    from fedctl.plane.access.host import open_host

    as_json = options.output_format(output) == "json"
    # This only checks the value: the waits read their limit from the invocation.
    member_options.seconds_of("--wait", wait)
    try:
        helper_image = helper_image and image(helper_image)
    except ValueError as error:
        raise InputError(f"--helper-image: {error}") from None
    removal = RemovalOptions(purge_data, purge_namespace, keep_members, helper_image, tuple(folders or ()))
    prose = sys.stderr if as_json else sys.stdout
    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        if (helper_image or folders) and not purge_data:
            reporter.warn(
                "--helper-image, --karmada-data and --karmada-pki have no effect without --purge-data"
            )
        plan = plan_removal(host, store, removal, reporter)
        where = f"the namespace {store.namespace} of {host.target.server}"
        if plan is None:
            print(f"Nothing to remove: fedctl has no control plane in {where}.", file=prose)
        elif not (listing := _listing(plan)):
            print(f"The control plane in {where} is already stopped.", file=prose)
        else:
            print(
                f"This {'would' if dry_run else 'will'} delete, from {where}:", *listing, sep="\n", file=prose
            )
            confirm(
                "Delete this control plane and its data permanently?" if purge_data else "Remove it?",
                yes=yes or dry_run,
            )
        if plan:
            remove(Gate(host, dry_run=dry_run), store, plan, removal, reporter)
    if as_json:
        print_json(_as_json(store.namespace, plan, dry_run=dry_run))
    elif plan:
        print(*(["Done."] * (not dry_run)), *(f"Kept {entry}" for entry in plan.kept), sep="\n")
        if not purge_data:
            print(
                advice.in_prose(
                    "`fedctl init` brings it back; `fedctl deinit --purge-data` deletes it permanently."
                )
            )


def add_to(app: typer.Typer) -> None:
    options.command(app, "deinit", EXAMPLES)(deinit)
