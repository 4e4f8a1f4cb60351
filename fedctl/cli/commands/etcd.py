"""`fedctl etcd`."""

from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.errors import FedctlError
from fedctl.cli.args import member_options, options, parsing
from fedctl.config.flags import only

if TYPE_CHECKING:
    from fedctl.plane.etcd.survey import Member

REPLACE_EXAMPLES = """
  # After its node or its PVC was lost
  fedctl etcd replace etcd-1
"""


def _mebibytes(size: int) -> str:
    return f"{size / 2**20:.1f}Mi"


def _as_json(member: "Member") -> dict[str, Any]:
    return {
        "name": member.name,
        "node": (member.pod or {}).get("spec", {}).get("nodeName"),
        "role": member.role or None,
        "version": member.status.get("version"),
        "bytes": member.size if member.status else None,
        "bytesInUse": member.size_in_use if member.status else None,
        "alarms": member.alarms,
        "problem": member.problem or None,
    }


def _print_members(members: "list[Member]", quota: int) -> None:
    from fedctl.cli.ui.table import print_table

    def row(member: "Member") -> list[str]:
        about = _as_json(member)
        sizes = [
            _mebibytes(size) if member.status else None for size in (member.size, member.size_in_use, quota)
        ]
        state = member.problem or ", ".join(f"alarm {name}" for name in member.alarms) or "healthy"
        return [
            cell or "-" for cell in (member.name, about["node"], member.role, about["version"], *sizes, state)
        ]

    print_table(["MEMBER", "NODE", "ROLE", "VERSION", "SIZE", "IN USE", "QUOTA", "STATUS"], map(row, members))


def status(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    output: options.Output = "text",
) -> None:
    """Show each etcd member's role, size and alarms, and fail if one is in trouble. It changes nothing."""
    from fedctl.cli.ui.output import print_json
    from fedctl.health import etcd as health
    from fedctl.lifecycle.etcd_care import with_own_etcd
    from fedctl.plane.access.host import open_host
    from fedctl.plane.etcd import survey

    form = options.output_format(output)
    with open_host(kubeconfig, context, namespace) as (host, store):
        members = survey.survey(host, install := with_own_etcd(store))
    findings, quota = health.lines(members, install), survey.quota_of(install)
    if form == "json":
        print_json(
            {
                "quorum": survey.has_quorum(members),
                "quotaBytes": quota,
                "members": list(map(_as_json, members)),
                "findings": [line.as_json() for line in findings],
            }
        )
    else:
        _print_members(members, quota)
    for line in findings:
        if line.level == "broken":
            raise FedctlError(f"{line.subject}: {line.text}", next_step=line.next_step)


def defrag(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    _timeout: member_options.ShorterWaits = "",
) -> None:
    """Give etcd's free space back, one member at a time, and clear its alarm once there is room."""
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.etcd_care import defragment
    from fedctl.plane.access.host import open_host

    form = options.output_format(output)
    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        before, after = defragment(Gate(host, dry_run=dry_run), store, reporter)
    sizes = {member.name: member.size for member in after}
    done = [member for member in before if member.is_working]
    cleared = sorted({name for m in before for name in m.alarms} - {name for m in after for name in m.alarms})
    if form == "json":
        members = [
            {"name": m.name, "bytesBefore": m.size, "bytesAfter": None if dry_run else sizes[m.name]}
            for m in done
        ]
        print_json(
            {"dryRun": dry_run, "members": members, "clearedAlarms": cleared, "warnings": reporter.warnings}
        )
        return
    for member in done:
        if dry_run:
            print(
                f"Would defragment {member.name}: {_mebibytes(member.size)}, {_mebibytes(member.size_in_use)} in use"
            )
        else:
            print(
                f"Defragmented {member.name}: from {_mebibytes(member.size)} to {_mebibytes(sizes[member.name])}"
            )
    if cleared:
        print("The alarm is cleared, and etcd takes writes again.")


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
    from fedctl.cli.ui.output import changes_json, confirm, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle import etcd_care
    from fedctl.plane import engine
    from fedctl.plane.access.host import open_host
    from fedctl.plane.plan.request import read_request

    form, chosen = (
        options.output_format(output),
        parsing.run_options(etcd_care.REPLACE, None, ignore, dry_run=dry_run),
    )
    settings, names = read_request(typed).settings, ", ".join(dict.fromkeys(members))
    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        gate = Gate(host, dry_run=dry_run)
        plan = etcd_care.plan_replacement(gate, store, members, settings, chosen, reporter)
        with reporter.paused():
            confirm(
                f"The other members hold all the data. Delete the Pod and PVC of {names}?", yes=yes or dry_run
            )
        engine.apply(plan, gate, reporter)
    if form == "json":
        print_json(changes_json(gate.changes, reporter.warnings, dry_run=dry_run))
    elif dry_run:
        print_changes(gate.changes, dry_run=True)
    else:
        print(f"Replaced {names}. Every member has the data and a vote.")


def add_to(app: typer.Typer) -> None:
    group = options.group("The control plane's etcd.")
    options.command(group, "status")(status)
    options.command(group, "defrag")(defrag)
    options.command(group, "replace", REPLACE_EXAMPLES, topics=only("waitComponentReadyTimeout"))(replace)
    app.add_typer(group, name="etcd")
