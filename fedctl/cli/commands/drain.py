"""`fedctl drain`."""

import sys
from typing import TYPE_CHECKING, Annotated, Any

import typer

from fedctl.base.errors import FedctlError
from fedctl.base.text import counted, one_line
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.workloads.drain.plan import Move

EXAMPLES = """
  fedctl drain east --dry-run
  fedctl drain east

  # Afterwards, bring the workloads back
  fedctl uncordon east --rebalance
"""
_MOST_NAMED = 10


def _result(move: "Move") -> str:
    return "left" if move.role == "container" else "stays" if move.reason else "moves"


def _line(move: "Move", moving: str) -> str:
    from fedctl.workloads.bindings import shares_text

    if move.reason:
        return one_line(f"{move.ref} {'is left' if _result(move) == 'left' else 'stays'}: {move.reason}")
    if move.role == "dependency":
        return f"{move.ref} {moving} with the workloads that use it"
    return f"{move.ref} {moving}: {shares_text(move.before)} -> {shares_text(move.after)}"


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


def _raise_if_any_stays(member: str, moves: "list[Move]", *, dry_run: bool) -> None:
    if staying := [move for move in moves if _result(move) == "stays"]:
        sys.stdout.flush()
        more = len(staying) - _MOST_NAMED
        raise FedctlError(
            f"{counted(len(staying), 'object')} {'would stay' if dry_run else 'still'} on {member}:",
            details=[
                *(one_line(f"- {move.ref}: {move.reason}") for move in staying[:_MOST_NAMED]),
                *([f"and {more} more"] if more > 0 else []),
            ],
            left=None
            if dry_run
            else (
                f"{member} is cordoned. `fedctl drain {member}` continues the drain, "
                f"and `fedctl uncordon {member}` takes back any unfinished move"
            ),
            next_step=next((move.next_step for move in staying if move.next_step), None),
        )


def drain(
    member: shared.MemberName,
    timeout: Annotated[
        str, text("--timeout", metavar="DURATION", help="For the whole drain; 0 for no limit. Default: 10m.")
    ] = "10m",
    deletes_data: Annotated[
        bool,
        boolean_flag(
            "--delete-volume-data", help="Also move workloads that use PVCs. They start with empty volumes."
        ),
    ] = False,
    dry_run: options.DryRun = False,
    yes: options.Yes = False,
    output: options.Output = "text",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
) -> None:
    """Cordon a member and move its workloads to others. An old copy is deleted only once its replacement is healthy."""
    form, seconds = options.output_format(output), shared.seconds_of("--timeout", timeout)

    from fedctl.cli.ui.output import confirm, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster.taints import find_members
    from fedctl.workloads.drain.plan import Planner
    from fedctl.workloads.drain.run import Drain

    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        find_members(plane.cluster, [member])
        moves = Planner(plane.cluster, member, deletes_data=deletes_data).moves()
        if not dry_run:
            for move in moves:
                reporter.say(_line(move, "will move"))
            leaving = sum(not move.reason for move in moves)
            confirm(f"Cordon {member} and move {counted(leaving, 'object')} off it?", yes=yes or not leaving)
            moves = Drain(Gate(plane.cluster), member, reporter, seconds, deletes_data=deletes_data).run()
    if form == "json":
        print_json(
            {
                "dryRun": dry_run,
                "member": member,
                "objects": list(map(_move_json, moves)),
                "warnings": reporter.warnings,
            }
        )
    else:
        print(
            *(_line(move, "would move" if dry_run else "moved") for move in moves),
            sep="\n",
            end="\n" if moves else "",
        )
    _raise_if_any_stays(member, moves, dry_run=dry_run)
    if form == "text":
        print(f"{member} {'would be' if dry_run else 'is'} cordoned and drained.")


def add_to(app: typer.Typer) -> None:
    options.command(app, "drain", EXAMPLES)(drain)
