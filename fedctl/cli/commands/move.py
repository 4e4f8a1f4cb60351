"""`fedctl move`."""

import contextlib
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base import invocation
from fedctl.base.errors import FedctlError, InputError
from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import boolean_flag, text
from fedctl.config.flags import TOPICS

if TYPE_CHECKING:
    from fedctl.lifecycle.move.plan import MovePlan as Plan
    from fedctl.lifecycle.move.plan import Side
    from fedctl.lifecycle.move.stages import Report
    from fedctl.plane.options import Options
    from fedctl.plane.plan.request import Request

EXAMPLES = """
  fedctl move --to-kubeconfig new-host.config

  # With other storage there; it takes every setting of init
  fedctl move --to-kubeconfig new-host.config --etcd-storage-mode PVC --storage-classes-name fast

  # Until the cut-over: go back, and delete the copy
  fedctl move --abort --to-kubeconfig new-host.config

  # The old host died during the move
  fedctl move --finish --kubeconfig new-host.config
"""
TARGET = "target cluster"


def _target(stack: contextlib.ExitStack, source: "Side", kubeconfig: str, context: str) -> "Side":
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.move.plan import Side
    from fedctl.plane.store import Store

    host = stack.enter_context(Cluster(load_target(kubeconfig or None, context or None), TARGET))
    store = Store(host, source.store.namespace)
    if store.stored and store.version == source.store.version:
        raise InputError("the target is the host that this control plane is on")
    return Side(Gate(host, source.gate.changes, dry_run=source.gate.dry_run), store, kubeconfig, context)


def _question(plan: "Plan", target: "Side") -> str:
    return (
        f"The control plane moves to {target.gate.cluster.target.server}, with {plan.target.config.storage} storage. "
        "It takes no writes while it is copied, and then stays stopped here. Move it?"
    )


def _show(
    report: "Report", previous: str, form: str, warnings: list[str], old_host: str, *, dry_run: bool
) -> None:
    from fedctl.cli.ui.output import changes_json, print_changes, print_json

    assert report.outcome is not None
    new, seconds = report.outcome.install, report.seconds_without_writes
    path = None if dry_run or not report.outcome.kubeconfig else str(report.outcome.kubeconfig)
    if form == "json":
        about = {
            "namespace": new.namespace,
            "server": new.server,
            "previousServer": previous or None,
            "kubeconfig": path,
            "secondsWithoutWrites": seconds and round(seconds, 1),
            "connected": report.connected,
            "leftBehind": report.left_behind,
        }
        print_json(changes_json(report.outcome.changes, warnings, dry_run=dry_run) | about)
    elif dry_run:
        print_changes(report.outcome.changes, dry_run=True)
    else:
        print(
            f"The control plane is now at {new.server}."
            + f" It took no writes for {seconds or 0:.0f} s." * bool(seconds)
        )
        print(*([f"The kubeconfig is {path}."] * bool(path)), old_host)
    if report.left_behind:
        raise FedctlError(
            "these pull members have not followed the move; their workloads keep running:",
            details=[f"{name}: {why}" for name, why in report.left_behind.items()],
            next_step="create a token with the new host's kubeconfig (token create --print-register-command), "
            "and run the printed command with --replace in each of them",
        )


def _finish(request: "Request", chosen: "Options", form: str, *, yes: bool) -> None:
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.move import finish
    from fedctl.lifecycle.move.plan import Side
    from fedctl.plane.access.host import open_requested_host

    with open_requested_host(request) as (host, store), reporting() as reporter:
        target = Side(Gate(host, dry_run=chosen.dry_run), store)
        begun = finish.require_possible(target)
        with reporter.paused():
            question = (
                f"The control plane on {begun.other_host} must never run again. Is that host gone for good?"
            )
            confirm(question, yes=yes or chosen.dry_run)
        report = finish.finish(target, request, chosen, reporter)
    old_host = "If the old host comes back, do not start the control plane there."
    _show(report, begun.other_server, form, reporter.warnings, old_host, dry_run=chosen.dry_run)


def move(
    typed: dict[str, list[str]],
    to_kubeconfig: Annotated[
        str, text("--to-kubeconfig", metavar="FILE", help="The kubeconfig of the new host cluster.")
    ] = "",
    to_context: Annotated[
        str,
        text("--to-context", metavar="NAME", help="Its context. Alone, a context in the present kubeconfig."),
    ] = "",
    yes: options.Yes = False,
    abort: Annotated[
        bool, boolean_flag("--abort", help="Undo a move that has not reached its cut-over.")
    ] = False,
    force: Annotated[
        bool,
        boolean_flag("--force", help="With --abort: start the old data again, since the new host is gone."),
    ] = False,
    skip: parsing.SkipPhases = None,
    ignore: parsing.IgnoreChecks = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    finish: Annotated[
        bool,
        boolean_flag(
            "--finish", help="With the new host's kubeconfig: complete a move whose old host is gone."
        ),
    ] = False,
) -> None:
    """Move a control plane to another host cluster, with its data and its members.

    Settings that you pass apply to the new host.
    """
    from fedctl.cli.ui.output import changes_json, confirm, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.move import abort as undoing
    from fedctl.lifecycle.move import stages
    from fedctl.lifecycle.move.plan import Side, plan_move
    from fedctl.plane import operations
    from fedctl.plane.access.host import open_requested_host
    from fedctl.plane.plan.request import read_request

    form, request = options.output_format(output), read_request(typed)
    purpose = operations.ABORT_MOVE if abort else operations.FINISH_MOVE if finish else operations.MOVE
    chosen = parsing.run_options(purpose, skip, ignore, dry_run=dry_run)
    if finish and (abort or force or to_kubeconfig or to_context):
        raise InputError(
            "--finish takes the new host as --kubeconfig, and no --to-kubeconfig, --abort or --force"
        )
    if abort:
        parsing.refuse_unused("--abort", typed)
    elif force or not (to_kubeconfig or to_context or finish):
        raise InputError("--force needs --abort" if force else "name the new host with --to-kubeconfig")
    elif needed := chosen.skipped & stages.ESSENTIAL_PHASES:
        raise InputError(f"--skip-phases: a move needs {', '.join(sorted(needed))}")
    if finish:
        _finish(request, chosen, form, yes=yes)
        return
    with contextlib.ExitStack() as stack:
        host, store = stack.enter_context(open_requested_host(request))
        source, reporter = Side(Gate(host, dry_run=dry_run), store), stack.enter_context(reporting())
        kubeconfig = to_kubeconfig or invocation.current().kubeconfig
        target = _target(stack, source, kubeconfig, to_context) if to_kubeconfig or to_context else None
        if target is None or abort:
            undoing.require_possible(source, target, force=force)
            confirm("Run the control plane on this host again?", yes=yes or dry_run)
            undoing.abort(source, target, chosen, reporter)
            report = None
        else:
            plan = plan_move(source, target, request, chosen, reporter)
            with reporter.paused():
                confirm(_question(plan, target), yes=yes or dry_run or plan.source.state.move is not None)
            report = stages.move(source, target, plan, chosen, reporter)
    if report:
        _show(
            report,
            plan.source.server,
            form,
            reporter.warnings,
            "The old host keeps its data, and stays stopped.",
            dry_run=dry_run,
        )
    elif form == "json":
        print_json(changes_json(source.gate.changes, reporter.warnings, dry_run=dry_run))
    elif dry_run:
        print_changes(source.gate.changes, dry_run=True)
    else:
        print("The move is undone, and the control plane runs where it was.")


def add_to(app: typer.Typer) -> None:
    settings = {topic: flags for topic, flags in TOPICS.items() if topic != "Version"}
    options.command(
        app, "move", EXAMPLES, ["Host cluster", "Address", "etcd storage", "Local files"], settings
    )(move)
