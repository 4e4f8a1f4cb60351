"""`fedctl members list | apply`."""

import sys
from datetime import UTC, datetime
from functools import partial
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.errors import FedctlError, InputError
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.ui.output import change_line, print_json, real_changes
from fedctl.cli.ui.table import print_table

if TYPE_CHECKING:
    from fedctl.cli.ui.consent import Asking
    from fedctl.cli.ui.reporting import Lines
    from fedctl.member.fleet.apply import Intended
    from fedctl.member.fleet.run import FleetRun, Outcome
    from fedctl.workloads.forecast.result import Forecast

APPLY_EXAMPLES = """
  fedctl members apply -f fleet.yaml --dry-run
  fedctl members apply -f fleet.yaml

  # Also remove the members that the file does not list, and leave their workloads running
  fedctl members apply -f fleet.yaml --prune --keep-workloads
"""
_PRUNING = "Pruning"
_MOST_PARALLEL = 100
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
    from fedctl.member.cluster.taints import taint_text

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
    from fedctl.cli.ui.reporting import reporting
    from fedctl.member.cluster.roster import summarise

    form = options.output_format(output, "fleet")
    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        if form == "fleet":
            from fedctl.member.fleet.listing import fleet_file

            print(fleet_file(plane.cluster), end="")
            return
        members = [summary.as_json() for summary in summarise(plane.cluster)]
        if not members and form == "text":
            reporter.note("there are no members; add some with `fedctl join`, `register` or `members apply`")
    if form == "json":
        print_json({"members": members})
    elif members:
        print_table(
            ("NAME", "MODE", "READY", "KUBERNETES", "AGENT", "EXPIRES", "TAINTS", "NOTE"),
            map(_roster_row, members),
        )


def _outcome_json(outcome: "Outcome") -> dict[str, Any]:
    error = outcome.error
    return {
        "name": outcome.name,
        "mode": outcome.mode,
        "result": outcome.result,
        "ready": outcome.is_ready,
        "changes": [change.as_json() for change in real_changes(outcome.changes)],
        "notes": outcome.notes,
        "departure": outcome.departure,
        "error": error
        and {"cause": error.cause, "details": error.details, "state": error.left, "next": error.next_step},
    }


def _outcome_row(outcome: "Outcome", *, dry_run: bool) -> list[str]:
    result = _WOULD.get(outcome.result, outcome.result) if dry_run else outcome.result
    is_untold = outcome.result in ("failed", "removed") or (dry_run and outcome.result == "added")
    remark = outcome.error.cause if outcome.error else "--prune removes it" if result == "unlisted" else ""
    return [outcome.name, outcome.mode, result, "-" if is_untold else str(outcome.is_ready), remark]


def _show(
    outcomes: list["Outcome"], forecast: "Forecast", warnings: list[str], form: str, *, dry_run: bool
) -> None:
    if form == "json":
        members = list(map(_outcome_json, outcomes))
        print_json(
            {"dryRun": dry_run, "members": members, "forecast": forecast.as_json(), "warnings": warnings}
        )
        return
    for outcome in outcomes:
        # That a new member's objects were all created needs no mention.
        changes = real_changes(outcome.changes) if dry_run or outcome.action in ("", "replaced") else []
        if lines := [change_line(change, dry_run=dry_run) for change in changes] + outcome.notes:
            print(f"{outcome.name}:", *(f"  {line}" for line in lines), "", sep="\n")
    rows = [_outcome_row(outcome, dry_run=dry_run) for outcome in outcomes]
    print_table(("NAME", "MODE", "RESULT", "READY", "NOTE"), rows)


def _raise_failures(outcomes: list["Outcome"], *, dry_run: bool) -> None:
    from fedctl.member.fleet.targets import at_most

    if failed := [outcome for outcome in outcomes if outcome.error]:
        sys.stdout.flush()
        causes = [f"{outcome.name}: {outcome.error}".replace("\n", "\n  ") for outcome in failed]
        raise FedctlError(
            f"{len(failed)} of {len(outcomes)} members failed:",
            details=[f"- {cause}" for cause in at_most(causes)],
            left=None if dry_run else "any other member is as the result shows",
            next_step="fix these and run the same command again; what is done is not done twice",
        )


def _agree(intended: "Intended", run: "FleetRun", asking: "Asking", reporter: "Lines") -> "Forecast":
    from fedctl.cli.ui import consent
    from fedctl.workloads.forecast.members import of_members

    for line in (line for departure in intended.departures for line in departure.lines()):
        reporter.say(line)
    if names := [departure.name for departure in intended.departures]:
        asking = asking._replace(question=f"Remove {', '.join(names)}?", if_harmless="ask")
    foresee = partial(
        of_members, run.plane, run.members, intended.clusters, intended.departures, intended.ways_in
    )
    return consent.obtain(foresee, asking, reporter)


def _check_flags(files: list[str], parallel: str, pruning_only: dict[str, bool], *, prune: bool) -> int:
    problems = [] if len(files) == 1 else ["pass one fleet file with -f FILE, or -f - for standard input"]
    count = int(parallel) if parallel.isascii() and parallel.isdigit() and len(parallel) < 9 else 0
    if not 1 <= count <= _MOST_PARALLEL:
        problems.append(f"--parallel: {parallel!r} is not a number from 1 to {_MOST_PARALLEL}")
    problems += [f"{flag} needs --prune" for flag, is_on in pruning_only.items() if is_on and not prune]
    if problems:
        raise InputError.of(problems)
    return count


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
    form, timeout = options.output_format(output), shared.seconds_of("--wait", wait)
    pruning_only = {"--keep-workloads": keep_workloads, "--force": force, "--allow-empty": allow_empty}
    workers = _check_flags(files or [], parallel, pruning_only, prune=prune)
    path = (files or [])[0]
    if prune and not (yes or dry_run) and path == "-" and sys.stderr.isatty():
        raise InputError("with -f -, the question of --prune cannot be answered", next_step="pass --yes")

    from fedctl.cli.ui.consent import Asking
    from fedctl.cli.ui.reporting import reporting
    from fedctl.member.cluster.record import Intent
    from fedctl.member.fleet import apply as fleet
    from fedctl.member.leave import LeaveOptions

    candidates = fleet.read_file(path, may_be_empty=allow_empty or not prune)
    intent, leaving = (
        Intent(replace, declared=True, timeout=timeout),
        LeaveOptions(force, keep_workloads, timeout),
    )
    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        run = fleet.start(plane, intent, reporter, workers, dry_run=dry_run)
        asking = Asking("Apply the file?", yes, deletes_data, dry_run, form == "json")
        agreed: list[Forecast] = []
        outcomes = fleet.apply(
            run,
            candidates,
            leaving if prune else None,
            lambda intended: agreed.append(_agree(intended, run, asking, reporter)),
        )
    _show(outcomes, agreed[0], reporter.warnings, form, dry_run=dry_run)
    _raise_failures(outcomes, dry_run=dry_run)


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
    from fedctl.api.members import membership_of
    from fedctl.cli.ui.enrolment import member_from_flags, show_membership
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.kube.gate import Gate
    from fedctl.member.join.renewal import renew_agent

    form, timeout = options.output_format(output), shared.seconds_of("--wait", wait)
    is_named = cluster_kubeconfig or cluster_context
    problems = (
        [] if is_named else ["say how to reach the member, with --cluster-kubeconfig or --cluster-context"]
    )
    member = member_from_flags({"name": ("NAME", name), "mode": ("", "Pull")}, problems)
    with (
        Cluster(load_target(cluster_kubeconfig or None, cluster_context or None), f"member {name}") as remote,
        reporting() as reporter,
        shared.opened_plane(kubeconfig, context, namespace, reporter) as plane,
    ):
        enrolment = renew_agent(plane, gate := Gate(remote, dry_run=dry_run), member, timeout, reporter)
    show_membership(membership_of(enrolment, gate.changes), reporter, form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    group = options.group(
        "List the members, bring them all to what a fleet file says, or renew an agent's certificate."
    )
    options.command(group, "list")(list_members)
    options.command(group, "apply", APPLY_EXAMPLES)(apply)
    options.command(group, "renew", "\n  fedctl members renew east --cluster-kubeconfig east.config")(renew)
    app.add_typer(group, name="members")
