"""`fedctl unjoin` and `fedctl unregister`."""

import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.api import Leaving
    from fedctl.cli.ui.reporting import Lines

UNJOIN_EXAMPLES = """
  # See what would be deleted from the member
  fedctl unjoin east --cluster-kubeconfig east.config --dry-run

  # Leave, and keep its workloads running
  fedctl unjoin east --cluster-kubeconfig east.config --keep-workloads

  # The member is dead
  fedctl unjoin east --force
"""
UNREGISTER_EXAMPLES = """
  # With the agent's own credentials
  fedctl unregister west --cluster-kubeconfig west.config

  # As an administrator, who also sees what runs on no other member
  fedctl unregister west --cluster-kubeconfig west.config --karmada-config karmada.config

  # The member is dead
  fedctl unregister west --karmada-config karmada.config --force
"""

Force = Annotated[
    bool,
    boolean_flag(
        "--force", help="Remove the member even if it is unreachable or was rebuilt; list what stays on it."
    ),
]
KeepWorkloads = Annotated[
    bool, boolean_flag("--keep-workloads", help="Keep its workloads running, without Karmada.")
]
Wait = Annotated[str, shared.waiting("60s")]


def _show(result: "Leaving", *, dry_run: bool) -> None:
    departure = result.departure
    if result.without_agent:
        print(f"Nothing to do: {result.without_agent} has no agent.")
    elif departure.is_over:
        print("Nothing to do.")
    else:
        print(
            "Nothing was changed. -o json lists every write."
            if dry_run
            else f"The member {departure.name} has left."
        )
    if not dry_run and result.stays != departure.stays():
        print(f"Still on {departure.name}:", *(f"  {line}" for line in result.stays), sep="\n")


def _leave(
    remove: "Callable[..., Leaving]", output: str, wait: str, *, yes: bool, deletes_data: bool, dry_run: bool
) -> None:
    from fedctl.cli.ui.consent import Asking, show_and_ask
    from fedctl.cli.ui.presenting import present

    form, timeout = options.output_format(output), shared.seconds_of("--wait", wait)

    def call(reporter: "Lines") -> "Leaving":
        def approve(planned: "Leaving") -> bool:
            departure = planned.departure
            with reporter.paused():
                print(
                    *departure.lines(),
                    sep="\n",
                    file=sys.stderr if form == "json" else sys.stdout,
                    flush=True,
                )
            question = "" if departure.is_over else f"Remove {departure.name} from the federation?"
            asking = Asking(question, yes, deletes_data, dry_run, form == "json", "ask")
            return show_and_ask(asking, reporter, planned.forecast)

        return remove(
            timeout=timeout,
            approve=approve,
            delete_volume_data=deletes_data,
            dry_run=dry_run,
            reporter=reporter,
        )

    present(call, lambda result: _show(result, dry_run=dry_run), form, dry_run=dry_run)


def unjoin(
    name: shared.MemberName,
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    cluster_kubeconfig: shared.ClusterKubeconfig = "",
    cluster_context: Annotated[
        str,
        text(
            "--cluster-context",
            metavar="NAME",
            topic="Member",
            help="The context to use in that kubeconfig. Default: the member's name, else the current one.",
        ),
    ] = "",
    cluster_namespace: shared.ClusterNamespace = "",
    force: Force = False,
    keep_workloads: KeepWorkloads = False,
    wait: Wait = "60s",
    yes: options.Yes = False,
    deletes_data: shared.DeleteVolumeData = False,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Remove a member in push mode. It first shows what becomes of its workloads."""
    from fedctl import api

    remove = partial(
        api.unjoin,
        name,
        api.Host(kubeconfig, context, namespace),
        member_kubeconfig=cluster_kubeconfig,
        member_context=cluster_context,
        cluster_namespace=cluster_namespace,
        force=force,
        keep_workloads=keep_workloads,
    )
    _leave(remove, output, wait, yes=yes, deletes_data=deletes_data, dry_run=dry_run)


def unregister(
    name: shared.MemberName,
    kubeconfig: Annotated[
        str,
        text(
            "--karmada-config",
            "--kubeconfig",
            metavar="FILE",
            topic="Control plane",
            help="Path to the kubeconfig of the control plane or of its host. Default: the agent's own credentials.",
        ),
    ] = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    cluster_kubeconfig: shared.ClusterKubeconfig = "",
    cluster_context: shared.ClusterContext = "",
    cluster_namespace: shared.ClusterNamespace = "",
    agent_namespace: Annotated[
        str,
        text(
            "--namespace",
            "-n",
            metavar="NAME",
            topic="Member",
            help="The agent's namespace. Default: found in the member.",
        ),
    ] = "",
    agent_name: Annotated[
        str,
        text(
            "--agent-name",
            metavar="NAME",
            topic="Member",
            help="The agent's Deployment. Default: karmada-agent.",
        ),
    ] = "",
    force: Force = False,
    keep_workloads: KeepWorkloads = False,
    wait: Wait = "60s",
    yes: options.Yes = False,
    deletes_data: shared.DeleteVolumeData = False,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Remove a member in pull mode, and its agent. It first shows what becomes of its workloads."""
    from fedctl import api

    remove = partial(
        api.unregister,
        name,
        api.Host(kubeconfig, context, namespace),
        member_kubeconfig=cluster_kubeconfig,
        member_context=cluster_context,
        cluster_namespace=cluster_namespace,
        agent_namespace=agent_namespace,
        agent_name=agent_name,
        force=force,
        keep_workloads=keep_workloads,
    )
    _leave(remove, output, wait, yes=yes, deletes_data=deletes_data, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    options.command(app, "unjoin", UNJOIN_EXAMPLES)(unjoin)
    options.command(app, "unregister", UNREGISTER_EXAMPLES)(unregister)
