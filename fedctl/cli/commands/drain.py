"""`fedctl drain`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.errors import FedctlError
from fedctl.base.text import counted, one_line
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options

if TYPE_CHECKING:
    from fedctl.workloads.drain.moves import Move

EXAMPLES = """
  fedctl drain east --dry-run
  fedctl drain east

  # Afterwards, bring the workloads back
  fedctl uncordon east --rebalance
"""


def _result(move: "Move") -> str:
    return "left" if move.role == "container" else "stays" if move.reason else "moves"


def _print_moved(moves: "list[Move]") -> None:
    from fedctl.workloads.bindings import shares_text

    for move in moves:
        if move.role == "container":
            print(one_line(f"{move.ref} is left: {move.reason}"))
        elif move.role == "dependency" and not move.reason:
            print(f"{move.ref} moved with the workloads that use it")
        elif not move.reason:
            print(f"{move.ref} moved: {shares_text(move.before)} -> {shares_text(move.after)}")


def _staying_lines(moves: "list[Move]") -> list[str]:
    return [one_line(f"- {move.ref}: {move.reason}") for move in moves if _result(move) == "stays"]


def _move_json(move: "Move") -> dict[str, Any]:
    from fedctl.workloads.bindings import ref_json

    return {
        "object": ref_json(move.ref),
        "result": _result(move),
        "before": move.before,
        "after": move.after,
        "cause": move.reason or None,
        "next": move.next_step or None,
    }


def _raise_if_any_stays(member: str, moves: "list[Move]", *, dry_run: bool, deletes_data: bool) -> None:
    if lines := _staying_lines(moves):
        sys.stdout.flush()
        again = f"fedctl drain {member}{' --delete-volume-data' * deletes_data}"
        raise FedctlError(
            f"{counted(len(lines), 'object')} {'would stay' if dry_run else 'still'} on {member}:",
            details=lines,
            left=None
            if dry_run
            else (
                f"{member} is cordoned. `{again}` continues the drain, "
                f"and `fedctl uncordon {member}` takes back any unfinished move"
            ),
            next_step=next((move.next_step for move in moves if move.next_step), None),
        )


def drain(
    member: shared.MemberName,
    timeout: Annotated[str, shared.waiting("10m", "For the whole drain")] = "10m",
    deletes_data: shared.DeleteVolumeData = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    output: options.Output = "text",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    cluster_kubeconfig: shared.ClusterKubeconfig = "",
    cluster_context: shared.ClusterContext = "",
) -> None:
    """Cordon a member and move its workloads to others. An old copy is deleted only once its replacement is healthy."""
    form, seconds = options.output_format(output), shared.seconds_of("--timeout", timeout)

    from fedctl.cli.ui import consent
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.member.cluster.taints import find_members
    from fedctl.workloads.drain.run import Drain

    is_named = cluster_kubeconfig or cluster_context
    ways_in = {member: load_target(cluster_kubeconfig or None, cluster_context or None)} if is_named else {}
    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        find_members(plane.cluster, [member])
        run = Drain(plane, member, ways_in, deletes_data=deletes_data)

        def question() -> str:
            staying, leaving = _staying_lines(run.moves), sum(not move.reason for move in run.moves)
            asked = f"Cordon {member} and move {counted(leaving, 'object')} off it?"
            return (
                "\n".join([*[f"These stay on {member}:"] * bool(staying), *staying, asked]) if leaving else ""
            )

        asking = consent.Asking(question, yes, deletes_data, dry_run, form == "json", "insist")
        forecast = consent.obtain(run.plan, asking, reporter)
        if not dry_run:
            run.carry_out(reporter, seconds)
    if form == "json":
        about = {"forecast": forecast.as_json(), "warnings": reporter.warnings}
        print_json(
            {"dryRun": dry_run, "member": member, "objects": list(map(_move_json, run.moves)), **about}
        )
    else:
        _print_moved([move for move in run.moves if move.role == "container" or not dry_run])
    _raise_if_any_stays(member, run.moves, dry_run=dry_run, deletes_data=deletes_data)
    if form == "text":
        print(f"{member} {'would be' if dry_run else 'is'} cordoned and drained.")


def add_to(app: typer.Typer) -> None:
    options.command(app, "drain", EXAMPLES)(drain)
