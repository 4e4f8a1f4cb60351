"""`fedctl cordon`, `uncordon` and `taint`. Their lines are karmadactl's, which scripts may read."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.text import one_line
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag

if TYPE_CHECKING:
    from fedctl.api import Tainting, Uncordoning
    from fedctl.cli.ui.reporting import Lines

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
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    def show(members: dict[str, bool]) -> None:
        for name, changed in members.items():
            _say(f"{name} cluster {'cordoned' if changed else 'already cordoned'}", dry_run=dry_run)

    present(
        lambda reporter: api.cordon(
            names, api.Host(kubeconfig, context, namespace), dry_run=dry_run, reporter=reporter
        ),
        show,
    )


def _show_returns(result: "Uncordoning", *, dry_run: bool) -> None:
    for one in result.members:
        _say(f"{one.member} cluster {'uncordoned' if one.changed else 'already uncordoned'}", dry_run=dry_run)
        for move in one.moves:
            fate = f"stays: {move.reason}" if move.reason else f"returns: {move.shift}"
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
    from fedctl import api
    from fedctl.cli.ui.consent import Asking, show_and_ask
    from fedctl.cli.ui.presenting import present

    form, seconds = options.output_format(output), shared.seconds_of("--timeout", timeout)

    def call(reporter: "Lines") -> "Uncordoning":
        def approve(planned: api.Return) -> bool:
            asking = Asking(f"Move these to {planned.member}?", yes, deletes_data, dry_run, form == "json")
            return planned.forecast is None or show_and_ask(asking, reporter, planned.forecast)

        return api.uncordon(
            names,
            api.Host(kubeconfig, context, namespace),
            rebalance=rebalance,
            timeout=seconds,
            approve=approve,
            delete_volume_data=deletes_data,
            dry_run=dry_run,
            reporter=reporter,
        )

    present(call, lambda result: _show_returns(result, dry_run=dry_run), form, dry_run=dry_run, warns=False)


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
    from fedctl import api
    from fedctl.cli.ui.consent import Asking, show_and_ask
    from fedctl.cli.ui.presenting import present
    from fedctl.config.taints import names_and_changes

    form, (names, changes) = options.output_format(output), names_and_changes(words)
    asking = Asking("Change the taints?", yes, deletes_data, dry_run, form == "json", keeps_stdout=True)

    def call(reporter: "Lines") -> "Tainting":
        return api.taint(
            names,
            changes,
            api.Host(kubeconfig, context, namespace),
            overwrite=overwrite,
            approve=lambda planned: show_and_ask(asking, reporter, planned.forecast),
            delete_volume_data=deletes_data,
            dry_run=dry_run,
            reporter=reporter,
        )

    def show(result: "Tainting") -> None:
        verbs = {"untainted" if word.endswith("-") else "tainted" for word in changes}
        done = "modified" if overwrite or len(verbs) > 1 else verbs.pop()
        for name, changed in result.changed.items():
            _say(f"cluster/{name} {done if changed else 'unchanged'}", dry_run=dry_run)

    present(call, show, form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    options.command(app, "cordon")(cordon)
    options.command(app, "uncordon")(uncordon)
    options.command(app, "taint", TAINT_EXAMPLES)(taint)
