"""`fedctl orphans list | adopt | delete`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.text import counted, split_commas
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.api import Orphans
    from fedctl.cli.ui.reporting import Lines

EXAMPLES = """
  fedctl orphans list
  fedctl orphans adopt deployment/web -n shop
  fedctl orphans delete --all -C east --dry-run
"""
Named = Annotated[
    list[str] | None, typer.Argument(metavar="[KIND/NAME...]", help="Orphans, as listed.", show_default=False)
]
Every = Annotated[bool, boolean_flag("--all", help="Every orphan, within -n and -C.")]
Within = Annotated[str, text("--namespace", "-n", metavar="NAME", help="Only in this namespace.")]
Members = Annotated[
    list[str] | None,
    text("--clusters", "-C", metavar="NAMES", help="Only on these members, separated by commas."),
]


def _show_list(result: "Orphans") -> None:
    from fedctl.cli.ui.table import print_table

    if result.found:
        print_table(("NAMESPACE", "NAME", "CLUSTER"), result.rows())
    else:
        print(f"No orphan on {counted(result.searched, 'member')}.")


def list_orphans(
    object_namespace: Within = "",
    members: Members = None,
    output: options.Output = "text",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
) -> None:
    """List what Karmada once sent to members and no longer knows of."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    form, within = options.output_format(output), shared.checked_namespace(object_namespace)
    host, names = api.Host(kubeconfig, context, namespace), split_commas(members or [])
    present(
        lambda reporter: api.list_orphans(host, namespace=within, members=names, reporter=reporter),
        _show_list,
        form,
    )


def _settling(verb: str, summary: str) -> options.Function:
    def settle(
        words: Named = None,
        every: Every = False,
        object_namespace: Within = "",
        members: Members = None,
        yes: options.Yes = False,
        deletes_data: shared.DeleteVolumeData = False,
        dry_run: options.DryRun = False,
        output: options.Output = "text",
        kubeconfig: shared.PlaneKubeconfig = "",
        context: shared.PlaneContext = "",
        namespace: shared.PlaneNamespace = "",
        _timeout: shared.ShorterWaits = "",
    ) -> None:
        from fedctl import api
        from fedctl.cli.ui.consent import Asking, show_and_ask
        from fedctl.cli.ui.output import print_changes
        from fedctl.cli.ui.presenting import present

        form, within = options.output_format(output), shared.checked_namespace(object_namespace)

        def call(reporter: "Lines") -> "Orphans":
            def approve(planned: "Orphans") -> bool:
                question = f"{verb} {counted(len(planned.found), 'orphan')}?" * bool(planned.found)
                asking = Asking(question, yes, deletes_data, dry_run, form == "json", "ask")
                return planned.forecast is None or show_and_ask(asking, reporter, planned.forecast)

            return api.settle_orphans(
                verb.lower(),
                api.Host(kubeconfig, context, namespace),
                objects=words or (),
                every=every,
                namespace=within,
                members=split_commas(members or []),
                approve=approve,
                delete_volume_data=deletes_data,
                dry_run=dry_run,
                reporter=reporter,
            )

        present(call, lambda result: print_changes(result.changes, dry_run=dry_run), form, dry_run=dry_run)

    settle.__doc__ = summary
    return settle


def add_to(app: typer.Typer) -> None:
    group = options.group(
        "List the objects that members run and Karmada has forgotten; take them back, or delete them."
    )
    options.command(group, "list", EXAMPLES)(list_orphans)
    adopting = "Give orphans a template and a policy, so that Karmada manages them again as they are."
    options.command(group, "adopt", EXAMPLES)(_settling("Adopt", adopting))
    options.command(group, "delete", EXAMPLES)(_settling("Delete", "Delete orphans from their members."))
    app.add_typer(group, name="orphans")
