"""`fedctl etcd`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.errors import FedctlError
from fedctl.cli.args import member_options, options, parsing
from fedctl.config.flags import FEW_SETTINGS, only

if TYPE_CHECKING:
    from fedctl.api import Report

REPLACE_EXAMPLES = """
  # After its node or its PVC was lost
  fedctl etcd replace etcd-1
"""


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:.1f}Mi"


def _print_members(result: "Report[None]") -> None:
    from fedctl.cli.ui.table import print_table

    def row(member: dict[str, Any]) -> list[str]:
        sizes = (member["bytes"], member["bytesInUse"], result.facts["quotaBytes"])
        state = member["problem"] or ", ".join(f"alarm {name}" for name in member["alarms"]) or "healthy"
        return [
            *(member[key] or "-" for key in ("name", "node", "role", "version")),
            *("-" if member["bytes"] is None else _mebibytes(size) for size in sizes),
            state,
        ]

    print_table(
        ["MEMBER", "NODE", "ROLE", "VERSION", "SIZE", "IN USE", "QUOTA", "STATUS"],
        map(row, result.facts["members"]),
    )


def status(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    output: options.Output = "text",
) -> None:
    """Show each etcd member's role, size and alarms, and fail if one is in trouble. It changes nothing."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    form, host = options.output_format(output), api.Host(kubeconfig, context, namespace)
    result = present(lambda reporter: api.etcd_status(host, reporter=reporter), _print_members, form)
    for line in result.facts["findings"]:
        if line["level"] == "broken":
            raise FedctlError(f"{line['subject']}: {line['text']}", next_step=line["next"])


def defrag(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    _timeout: member_options.ShorterWaits = "",
) -> None:
    """Give etcd's free space back, one member at a time, and clear its alarm once there is room."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    def show(result: "Report[dict[str, int]]") -> None:
        for member in result.facts["members"]:
            name, before = member["name"], _mebibytes(member["bytesBefore"])
            if dry_run:
                print(f"Would defragment {name}: {before}, {_mebibytes(result.detail[name])} in use")
            else:
                print(f"Defragmented {name}: from {before} to {_mebibytes(member['bytesAfter'])}")
        if result.facts["clearedAlarms"]:
            print("The alarm is cleared, and etcd takes writes again.")

    form, host = options.output_format(output), api.Host(kubeconfig, context, namespace)
    present(
        lambda reporter: api.defragment_etcd(host, dry_run=dry_run, reporter=reporter),
        show,
        form,
        dry_run=dry_run,
    )


def replace(
    typed: dict[str, list[str]],
    members: Annotated[
        list[str], typer.Argument(metavar="MEMBER...", help="Such as etcd-1.", show_default=False)
    ],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    yes: options.Yes = False,
    ignore: parsing.IgnoreChecks = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Delete a member with its PVC, and add a new one that copies the data from the others."""
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.presenting import present_change

    form, ignored = options.output_format(output), parsing.leniency(None, ignore)["ignore_checks"]
    host, names = api.Host(kubeconfig, context, namespace), ", ".join(dict.fromkeys(members))
    question = f"The other members hold all the data. Delete the Pod and PVC of {names}?"
    present_change(
        partial(api.replace_etcd_members, members, host, read_flags(typed), ignore_checks=ignored),
        form,
        lambda _: f"Replaced {names}. Every member has the data and a vote.",
        dry_run=dry_run,
        ask=lambda _: confirm(question, yes=yes or dry_run),
    )


def add_to(app: typer.Typer) -> None:
    group = options.group("The control plane's etcd.")
    options.command(group, "status")(status)
    options.command(group, "defrag")(defrag)
    options.command(group, "replace", REPLACE_EXAMPLES, topics=only(*FEW_SETTINGS["etcd replace"]))(replace)
    app.add_typer(group, name="etcd")
