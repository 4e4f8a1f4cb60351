"""`fedctl drain`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.text import counted, one_line
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options

if TYPE_CHECKING:
    from fedctl.api import Drainage
    from fedctl.cli.ui.reporting import Lines

EXAMPLES = """
  fedctl drain east --dry-run
  fedctl drain east

  # Afterwards, bring the workloads back
  fedctl uncordon east --rebalance
"""


def _question(planned: "Drainage") -> str:
    if not (leaving := sum(not move.reason for move in planned.moves)):
        return ""
    staying = [f"These stay on {planned.member}:", *planned.staying] if planned.staying else []
    return "\n".join([*staying, f"Cordon {planned.member} and move {counted(leaving, 'object')} off it?"])


def _show(result: "Drainage", *, dry_run: bool) -> None:
    for move in result.moves:
        if move.role == "container":
            print(one_line(f"{move.ref} is left: {move.reason}"))
        elif not (move.reason or dry_run):
            is_dependency = move.role == "dependency"
            print(
                move.ref, "moved with the workloads that use it" if is_dependency else f"moved: {move.shift}"
            )
    if not result.staying:
        print(f"{result.member} {'would be' if dry_run else 'is'} cordoned and drained.")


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

    from fedctl import api
    from fedctl.cli.ui.consent import Asking, show_and_ask
    from fedctl.cli.ui.presenting import present

    def call(reporter: "Lines") -> "Drainage":
        def approve(planned: "Drainage") -> bool:
            asking = Asking(_question(planned), yes, deletes_data, dry_run, form == "json", "insist")
            return show_and_ask(asking, reporter, planned.forecast)

        return api.drain(
            member,
            api.Host(kubeconfig, context, namespace),
            member_kubeconfig=cluster_kubeconfig,
            member_context=cluster_context,
            timeout=seconds,
            approve=approve,
            delete_volume_data=deletes_data,
            dry_run=dry_run,
            reporter=reporter,
        )

    present(call, lambda result: _show(result, dry_run=dry_run), form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    options.command(app, "drain", EXAMPLES)(drain)
