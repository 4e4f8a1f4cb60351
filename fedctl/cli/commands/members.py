"""`fedctl members list | apply`."""

import sys
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.changes import real_changes
from fedctl.base.errors import InputError
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.ui.output import change_line
from fedctl.cli.ui.table import print_table

if TYPE_CHECKING:
    from fedctl.api import Fleet
    from fedctl.api.parts import Outcome
    from fedctl.cli.ui.reporting import Lines

APPLY_EXAMPLES = """
  fedctl members apply -f fleet.yaml --dry-run
  fedctl members apply -f fleet.yaml

  # Also remove the members that the file does not list, and leave their workloads running
  fedctl members apply -f fleet.yaml --prune --keep-workloads
"""
_PRUNING = "Pruning"
_WOULD = {
    "added": "would add",
    "updated": "would update",
    "replaced": "would replace",
    "removed": "would remove",
}


def _expiry_text(credential: dict[str, Any]) -> str:
    if problem := credential.get("problem"):
        return str(problem)
    if credential["expiry"] != "fixed":
        return "auto-renewed" if credential["expiry"] == "rotating" else str(credential["expiry"])
    is_past = credential["expires"] < f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return f"expired:{credential['expires'][:10]}" if is_past else str(credential["expires"][:10])


def _roster_row(member: dict[str, Any]) -> list[str]:
    from fedctl.config.taints import taint_text

    remarks = [mark for mark in ("leaving", "cordoned") if member[mark]]
    if not member["ready"]:
        remarks.append(": ".join(filter(None, [member["reason"], member["message"]])) or "no report yet")
    return [
        member["name"],
        member["mode"] or "unknown",
        member["status"],
        member["kubernetesVersion"] or "unknown",
        member["agentVersion"] or ("unknown" if member["mode"] == "Pull" else "-"),
        _expiry_text(member["credential"]),
        ",".join(map(taint_text, member["taints"])) or "-",
        "; ".join(remarks),
    ]


def list_members(
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    output: Annotated[
        str,
        text("--output", "-o", metavar="FORMAT", help="text, json, or fleet for a fleet file to start from."),
    ] = "text",
) -> None:
    """List the members: mode, readiness, versions, when their credentials expire, and taints."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    form, host = options.output_format(output, "fleet"), api.Host(kubeconfig, context, namespace)

    def call(reporter: "Lines") -> list[dict[str, Any]]:
        if not (members := api.list_members(host, reporter=reporter)) and form == "text":
            reporter.note("there are no members; add some with `fedctl join`, `register` or `members apply`")
        return members

    def show(members: list[dict[str, Any]]) -> None:
        if members:
            columns = ("NAME", "MODE", "READY", "KUBERNETES", "AGENT", "EXPIRES", "TAINTS", "NOTE")
            print_table(columns, map(_roster_row, members))

    if form == "fleet":
        present(lambda reporter: api.fleet_file(host, reporter=reporter), sys.stdout.write)
    else:
        present(call, show, form, as_json=lambda members: {"members": members})


def _outcome_row(outcome: "Outcome", *, dry_run: bool) -> list[str]:
    result = _WOULD.get(outcome.result, outcome.result) if dry_run else outcome.result
    is_untold = outcome.result in ("failed", "removed") or (dry_run and outcome.result == "added")
    remark = outcome.error.cause if outcome.error else "--prune removes it" if result == "unlisted" else ""
    return [outcome.name, outcome.mode, result, "-" if is_untold else str(outcome.is_ready), remark]


def _show(outcomes: list["Outcome"], *, dry_run: bool) -> None:
    for outcome in outcomes:
        # That a new member's objects were all created needs no mention.
        changes = real_changes(outcome.changes) if dry_run or outcome.action in ("", "replaced") else []
        if lines := [change_line(change, dry_run=dry_run) for change in changes] + outcome.notes:
            print(f"{outcome.name}:", *(f"  {line}" for line in lines), "", sep="\n")
    rows = [_outcome_row(outcome, dry_run=dry_run) for outcome in outcomes]
    print_table(("NAME", "MODE", "RESULT", "READY", "NOTE"), rows)


def apply(
    files: Annotated[
        list[str] | None,
        text("--filename", "-f", metavar="FILE", help="The fleet file; - for standard input."),
    ] = None,
    parallel: Annotated[str, text("--parallel", metavar="N", help="Members at a time. Default: 10.")] = "10",
    replace: shared.Replace = False,
    wait: Annotated[str, shared.waiting("5m")] = "5m",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    prune: Annotated[
        bool, boolean_flag("--prune", topic=_PRUNING, help="Remove the members that the file does not list.")
    ] = False,
    keep_workloads: Annotated[
        bool, boolean_flag("--keep-workloads", topic=_PRUNING, help="Leave their workloads running.")
    ] = False,
    force: Annotated[
        bool, boolean_flag("--force", topic=_PRUNING, help="Remove them even if they are dead.")
    ] = False,
    allow_empty: Annotated[
        bool,
        boolean_flag("--allow-empty", topic=_PRUNING, help="Let a file without members remove them all."),
    ] = False,
    yes: options.Yes = False,
    deletes_data: shared.DeleteVolumeData = False,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
) -> None:
    """Bring a whole fleet to what one file says, and wait until it is Ready."""
    from fedctl import api
    from fedctl.api.fleet import fleet_problems
    from fedctl.cli.ui.consent import Asking, show_and_ask
    from fedctl.cli.ui.presenting import present

    form, timeout = options.output_format(output), shared.seconds_of("--wait", wait)
    count = int(parallel) if parallel.isascii() and parallel.isdigit() and len(parallel) < 9 else parallel
    problems = ["pass one fleet file with -f FILE, or -f - for standard input"] * (len(files or []) != 1)
    problems += fleet_problems(
        count, prune=prune, keep_workloads=keep_workloads, force=force, allow_empty=allow_empty
    )
    if problems or not files:
        raise InputError.of(problems)
    if prune and not (yes or dry_run) and files == ["-"] and sys.stderr.isatty():
        raise InputError("with -f -, the question of --prune cannot be answered", next_step="pass --yes")

    def call(reporter: "Lines") -> "Fleet":
        def approve(planned: "Fleet") -> bool:
            for line in (line for departure in planned.departures for line in departure.lines()):
                reporter.say(line)
            asking = Asking("Apply the file?", yes, deletes_data, dry_run, form == "json")
            if names := [departure.name for departure in planned.departures]:
                asking = asking._replace(question=f"Remove {', '.join(names)}?", if_harmless="ask")
            return show_and_ask(asking, reporter, planned.forecast)

        return api.apply_fleet(
            files[0],
            api.Host(kubeconfig, context, namespace),
            parallel=int(count),
            replace=replace,
            prune=prune,
            keep_workloads=keep_workloads,
            force=force,
            allow_empty=allow_empty,
            timeout=timeout,
            approve=approve,
            delete_volume_data=deletes_data,
            dry_run=dry_run,
            reporter=reporter,
        )

    present(call, lambda result: _show(result.outcomes, dry_run=dry_run), form, dry_run=dry_run)


def renew(
    name: shared.MemberName,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    cluster_kubeconfig: shared.ClusterKubeconfig = "",
    cluster_context: shared.ClusterContext = "",
    wait: Annotated[str, shared.waiting("5m")] = "5m",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Give a pull member's agent a new certificate, also after the old one has expired. It needs no token."""
    from fedctl import api
    from fedctl.cli.ui.enrolment import member_from_flags, present_membership

    form, timeout = options.output_format(output), shared.seconds_of("--wait", wait)
    member_from_flags({"name": ("NAME", name), "mode": ("", "Pull")}, [])
    call = partial(
        api.renew_member,
        name,
        api.Host(kubeconfig, context, namespace),
        member_kubeconfig=cluster_kubeconfig,
        member_context=cluster_context,
        timeout=timeout,
    )
    present_membership(call, form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    group = options.group(
        "List the members, bring them all to what a fleet file says, or renew an agent's certificate."
    )
    options.command(group, "list")(list_members)
    options.command(group, "apply", APPLY_EXAMPLES)(apply)
    options.command(group, "renew", "\n  fedctl members renew east --cluster-kubeconfig east.config")(renew)
    app.add_typer(group, name="members")
