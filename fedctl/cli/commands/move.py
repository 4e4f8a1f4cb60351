"""`fedctl move`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import InputError
from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import boolean_flag, text
from fedctl.config.flags import TOPICS

if TYPE_CHECKING:
    from fedctl.api import Report

EXAMPLES = """
  fedctl move --to-kubeconfig new-host.config

  # With other storage there; it takes every setting of init
  fedctl move --to-kubeconfig new-host.config --etcd-storage-mode PVC --storage-classes-name fast

  # Until the cut-over: go back, and delete the copy
  fedctl move --abort --to-kubeconfig new-host.config

  # The old host died during the move
  fedctl move --finish --kubeconfig new-host.config
"""


def _question(planned: "Report[None]") -> str:
    return (
        f"The control plane moves to {planned.facts['hostServer']}, with {planned.facts['storage']} storage. "
        "It takes no writes while it is copied, and then stays stopped here. Move it?"
    )


def _is_it_gone(planned: "Report[None]") -> str:
    return f"The control plane on {planned.facts['previousHost']} must never run again. Is that host gone for good?"


def _moved(old_host: str, result: "Report[None]") -> str:
    seconds, path = result.facts["secondsWithoutWrites"], result.facts["kubeconfig"]
    outage = f" It took no writes for {seconds:.0f} s." if seconds else ""
    written = f"The kubeconfig is {path}. " if path else ""
    return f"The control plane is now at {result.facts['server']}.{outage}\n{written}{old_host}"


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
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.cli.ui.output import confirm
    from fedctl.cli.ui.presenting import present_change

    form, request = options.output_format(output), read_flags(typed)
    chosen, agree = parsing.leniency(skip, ignore), partial(confirm, yes=yes or dry_run)
    if finish and (abort or force or to_kubeconfig or to_context):
        raise InputError(
            "--finish takes the new host as --kubeconfig, and no --to-kubeconfig, --abort or --force"
        )
    if force and not abort:
        raise InputError("--force needs --abort")
    if abort:
        parsing.refuse_unused("--abort", typed)
        present_change(
            partial(
                api.abort_move,
                settings=request,
                to_kubeconfig=to_kubeconfig,
                to_context=to_context,
                force=force,
                **chosen,
            ),
            form,
            lambda _: "The move is undone, and the control plane runs where it was.",
            dry_run=dry_run,
            ask=lambda _: agree("Run the control plane on this host again?"),
        )
    elif finish:
        present_change(
            partial(api.finish_move, settings=request, **chosen),
            form,
            partial(_moved, "If the old host comes back, do not start the control plane there."),
            dry_run=dry_run,
            ask=lambda planned: agree(_is_it_gone(planned)),
        )
    else:
        present_change(
            partial(api.move, settings=request, to_kubeconfig=to_kubeconfig, to_context=to_context, **chosen),
            form,
            partial(_moved, "The old host keeps its data, and stays stopped."),
            dry_run=dry_run,
            ask=lambda planned: agree(_question(planned)),
        )


def add_to(app: typer.Typer) -> None:
    settings = {topic: flags for topic, flags in TOPICS.items() if topic != "Version"}
    options.command(
        app, "move", EXAMPLES, ["Host cluster", "Address", "etcd storage", "Local files"], settings
    )(move)
