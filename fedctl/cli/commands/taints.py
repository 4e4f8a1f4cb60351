"""`fedctl cordon`, `uncordon` and `taint`. Their lines are karmadactl's, which scripts may read."""

import sys
from collections.abc import Sequence
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import FedctlError
from fedctl.base.text import counted, one_line
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag

if TYPE_CHECKING:
    from fedctl.base.objects import Obj
    from fedctl.base.progress import Reporter
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster.plane import Plane
    from fedctl.workloads.drain.moves import Move
    from fedctl.workloads.forecast.result import Forecast

TAINT_EXAMPLES = """
  fedctl taint clusters east west dedicated=gpu:NoSchedule
  fedctl taint cluster/east dedicated=batch:NoSchedule --overwrite

  # Remove one effect of a key, or all of them
  fedctl taint clusters east dedicated:NoSchedule-
  fedctl taint clusters east dedicated-
"""
Names = Annotated[list[str], typer.Argument(metavar="NAME...", help="The members.", show_default=False)]


def _say(line: str, *, dry_run: bool) -> None:
    print(f"{line} (dry run)" if dry_run else line)


def cordon(
    names: Names,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    dry_run: options.DryRun = False,
) -> None:
    """Send a member no new workloads. Those that it has stay."""
    from fedctl.base.objects import name_of
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints

    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        for cluster in taints.find_members(plane.cluster, list(dict.fromkeys(names))):
            changed = taints.write(gate, cluster, taints.cordon_edit(cluster, cordoned=True))
            _say(
                f"{name_of(cluster)} cluster {'cordoned' if changed else 'already cordoned'}", dry_run=dry_run
            )


def _take_back(gate: "Gate", name: str, reporter: "Reporter", *, rebalance: bool) -> "list[Move]":
    from fedctl.kube.errors import ApiError
    from fedctl.workloads.drain import returning

    try:
        if not rebalance:
            returning.recall(gate, name)
        return returning.undo(gate, name)
    except ApiError as error:
        # Permission to change Clusters is enough to lift a cordon.
        if error.status not in (403, 404):
            raise
        reporter.note(f"any unfinished drain of {name} was not taken back: {error.message}")
        return []


def _returns_json(name: str, moves: "list[Move]", *, changed: bool) -> dict[str, object]:
    from fedctl.workloads.bindings import ref_json

    return {
        "name": name,
        "changed": changed,
        "objects": [
            {"object": ref_json(move.ref), "before": move.before, "after": move.after}
            for move in moves
            if not move.reason
        ],
        "staying": [
            {"object": ref_json(move.ref), "cause": move.reason, "next": move.next_step or None}
            for move in moves
            if move.reason
        ],
    }


def _print_returns(moves: "list[Move]", *, dry_run: bool) -> None:
    from fedctl.workloads.bindings import shares_text

    for move in moves:
        fate = (
            f"stays: {move.reason}"
            if move.reason
            else f"returns: {shares_text(move.before)} -> {shares_text(move.after)}"
        )
        _say(one_line(f"{move.ref} {fate}"), dry_run=dry_run)


def uncordon(
    names: Names,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    dry_run: options.DryRun = False,
    rebalance: Annotated[
        bool,
        boolean_flag(
            "--rebalance", help="Also bring back what a drain moved, and its share of weighted workloads."
        ),
    ] = False,
    timeout: Annotated[str, shared.waiting("10m", "For --rebalance")] = "10m",
    yes: options.Yes = False,
    deletes_data: shared.DeleteVolumeData = False,
    output: options.Output = "text",
) -> None:
    """Let a cordoned member take new workloads again. It takes back the moves of a drain that did not finish."""
    from fedctl.base.objects import name_of
    from fedctl.cli.ui import consent
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints
    from fedctl.workloads.drain.rebalancing import Rebalance

    form, seconds, members, late = (
        options.output_format(output),
        shared.seconds_of("--timeout", timeout),
        [],
        [],
    )
    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        for cluster in taints.find_members(plane.cluster, list(dict.fromkeys(names))):
            name, about = name_of(cluster), {}
            run = Rebalance(plane, gate, name, deletes_data=deletes_data)
            if rebalance:
                asking = consent.Asking(f"Move these to {name}?", yes, deletes_data, dry_run, form == "json")
                about = {"forecast": consent.obtain(run.plan, asking, reporter).as_json()}
            changed = taints.write(gate, cluster, taints.cordon_edit(cluster, cordoned=False))
            if form == "text":
                _say(f"{name} cluster {'uncordoned' if changed else 'already uncordoned'}", dry_run=dry_run)
            moves = _take_back(gate, name, reporter, rebalance=rebalance) + run.carry_out(reporter, seconds)
            members.append(_returns_json(name, moves, changed=changed) | about)
            late += run.late
            if form == "text":
                _print_returns(moves, dry_run=dry_run)
    if form == "json":
        print_json({"dryRun": dry_run, "members": members})
    if late:
        sys.stdout.flush()
        raise FedctlError(
            f"{counted(len(late), 'object')} did not become ready in time, such as {late[0].ref}",
            left="those run where they did, and their new copies are deleted again",
            next_step=late[0].next_step,
        )


def _warn_if_nothing_is_evicted(
    plane: "Plane", name: str, added: "Sequence[Obj]", forecast: "Forecast", reporter: "Reporter"
) -> None:
    from fedctl.member.cluster.taints import taint_text
    from fedctl.workloads import behaviour

    for entry in (entry for entry in added if entry["effect"] == "NoExecute" and not forecast.objects):
        if behaviour.evicts(plane) is False:
            reporter.warn(
                f"{taint_text(entry)} will evict nothing, because failover is off; "
                f"to move workloads now: fedctl drain {name}"
            )


def taint(
    words: Annotated[
        list[str],
        typer.Argument(
            metavar="clusters NAME... TAINT...",
            help="KEY[=VALUE]:EFFECT adds a taint, KEY[:EFFECT]- removes it. EFFECT is NoSchedule or NoExecute.",
            show_default=False,
        ),
    ],
    overwrite: Annotated[bool, boolean_flag("--overwrite", help="Let a taint's value change.")] = False,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    deletes_data: shared.DeleteVolumeData = False,
    output: options.Output = "text",
) -> None:
    """Add taints to members, or remove them. It first shows what that does to workloads."""
    from fedctl.base.objects import name_of
    from fedctl.cli.ui import consent
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster import taints
    from fedctl.workloads.forecast.members import of_members

    form, (names, edit) = options.output_format(output), taints.parse_arguments(words, overwrite=overwrite)
    done = "modified" if overwrite or (edit.add and edit.remove) else "tainted" if edit.add else "untainted"
    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        with consent.showing_progress(reporter):
            gate, clusters = Gate(plane.cluster, dry_run=dry_run), taints.find_members(plane.cluster, names)
        # All are worked out first, so that an edit which one member refuses reaches none.
        wanted = {name_of(cluster): taints.edited(cluster, edit) for cluster in clusters}
        asking = consent.Asking(
            "Change the taints?", yes, deletes_data, dry_run, form == "json", keeps_stdout=True
        )
        forecast = consent.obtain(partial(of_members, plane, clusters, wanted), asking, reporter)
        _warn_if_nothing_is_evicted(plane, names[0], edit.add, forecast, reporter)
        members = []
        for name, cluster in zip(wanted, clusters, strict=True):
            members.append({"name": name, "changed": (changed := taints.write(gate, cluster, edit))})
            if form == "text":
                _say(f"cluster/{name} {done if changed else 'unchanged'}", dry_run=dry_run)
    if form == "json":
        about = {"forecast": forecast.as_json(), "warnings": reporter.warnings}
        print_json({"dryRun": dry_run, "members": members, **about})


def add_to(app: typer.Typer) -> None:
    options.command(app, "cordon")(cordon)
    options.command(app, "uncordon")(uncordon)
    options.command(app, "taint", TAINT_EXAMPLES)(taint)
