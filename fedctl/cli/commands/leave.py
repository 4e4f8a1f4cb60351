"""`fedctl unjoin` and `fedctl unregister`."""

import contextlib
import sys
from collections.abc import Callable
from functools import partial
from typing import TYPE_CHECKING, Annotated, NamedTuple

import typer

from fedctl.base.errors import FedctlError, InputError
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.cli.ui.reporting import Lines
    from fedctl.kube.auth.target import Target
    from fedctl.kube.client import Cluster
    from fedctl.member.cluster.plane import Plane
    from fedctl.member.leave.steps import Departure, Layout, LeaveOptions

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


class _Manner(NamedTuple):
    yes: bool
    deletes_data: bool
    dry_run: bool
    as_json: bool


def _check_names(names: dict[str, str]) -> None:
    from fedctl.config.models.values import dns_label

    problems = []
    for flag, value in names.items():
        try:
            if value or flag == "NAME":
                dns_label(value)
        except ValueError as error:
            problems.append(f"{flag}: {error}")
    if problems:
        raise InputError.of(problems)


def _layout(**given: str) -> "Layout":
    from fedctl.member.leave.steps import Layout

    return Layout(**{field: value for field, value in given.items() if value})


def _named_or_current(kubeconfig: str, context: str, name: str) -> "Target":
    from fedctl.kube.auth.kubeconfig import load_target

    if not context:
        with contextlib.suppress(InputError):
            return load_target(kubeconfig or None, name)
    return load_target(kubeconfig or None, context or None)


def _show_result(departure: "Departure", stays: list[str]) -> None:
    print("Nothing to do." if departure.is_over else f"The member {departure.name} has left.")
    if stays != departure.stays():
        print(f"Still on {departure.name}:", *(f"  {line}" for line in stays), sep="\n")


def _leave(
    plane: "Plane",
    remote: "Cluster | None",
    plan: "Callable[[], Departure]",
    terms: "LeaveOptions",
    manner: _Manner,
    reporter: "Lines",
) -> None:
    from fedctl.cli.ui import consent
    from fedctl.cli.ui.output import changes_json, print_json
    from fedctl.kube.gate import Gate
    from fedctl.member.leave.steps import depart
    from fedctl.workloads.forecast.members import of_members

    with consent.showing_progress(reporter):
        departure = plan()
    print(*departure.lines(), sep="\n", file=sys.stderr if manner.as_json else sys.stdout, flush=True)

    ways_in = {departure.name: remote.target} if remote and departure.footprint else {}
    foresee = partial(of_members, plane, (), {}, [departure], ways_in)
    asking = consent.Asking(
        f"Remove {departure.name} from the federation?",
        *manner,
        if_harmless="proceed" if departure.is_over else "ask",
    )
    forecast, gate = consent.obtain(foresee, asking, reporter), Gate(plane.cluster, dry_run=manner.dry_run)
    with consent.showing_progress(reporter) if manner.dry_run else reporter.task("leave"):
        stays = depart(gate, gate.to(remote) if remote else None, departure, terms, reporter, "leave")
    if manner.as_json:
        print_json(
            departure.as_json()
            | changes_json(gate.changes, reporter.warnings, dry_run=manner.dry_run)
            | {"stays": stays, "forecast": forecast.as_json()}
        )
    elif manner.dry_run:
        print("Nothing to do." if departure.is_over else "Nothing was changed. -o json lists every write.")
    else:
        _show_result(departure, stays)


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
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.client import Cluster
    from fedctl.member.leave.steps import LeaveOptions, plan_departure

    manner = _Manner(yes, deletes_data, dry_run, options.output_format(output) == "json")
    terms = LeaveOptions(force, keep_workloads, shared.seconds_of("--wait", wait))
    _check_names({"NAME": name, "--cluster-namespace": cluster_namespace})
    layout = _layout(cluster_namespace=cluster_namespace)
    with contextlib.ExitStack() as stack:
        remote = None
        if cluster_kubeconfig or cluster_context:
            target = _named_or_current(cluster_kubeconfig, cluster_context, name)
            remote = stack.enter_context(Cluster(target, f"member {name}"))
        reporter = stack.enter_context(reporting())
        plane = stack.enter_context(shared.opened_plane(kubeconfig, context, namespace, reporter))
        plan = partial(
            plan_departure, plane.cluster, name, remote, terms, reporter, mode="Push", layout=layout
        )
        _leave(plane, remote, plan, terms, manner, reporter)


def _leave_as_agent(
    remote: "Cluster", name: str, terms: "LeaveOptions", layout: "Layout", manner: _Manner, reporter: "Lines"
) -> None:
    from fedctl.cli.ui.output import print_json
    from fedctl.kube.client import Cluster
    from fedctl.member.cluster.plane import Plane
    from fedctl.member.leave.deregistration import read_cluster
    from fedctl.member.leave.steps import Departure, agents_target, plan_departure
    from fedctl.plane.access.admin import NAME
    from fedctl.workloads.forecast.result import Forecast

    target = agents_target(remote, name, layout)
    if target is None:
        reporter.warn(
            "without an agent the control plane cannot be asked; if it still lists the member: "
            f"fedctl unregister {name} --karmada-config FILE --force"
        )
        if manner.as_json:
            nothing = Departure(name, "", layout.cluster_namespace).as_json() | {"registered": None}
            nothing["forecast"] = Forecast().as_json()
            print_json(nothing | {"dryRun": manner.dry_run, "stays": [], "warnings": reporter.warnings})
        else:
            print(f"Nothing to do: {remote.target.server} has no agent.")
        return
    with Cluster(target, NAME) as plane:
        try:
            read_cluster(plane, name, as_its_agent=True)
        except FedctlError as error:
            error.next_step = "the agent's credentials do not work from here; pass --karmada-config"
            raise
        plan = partial(
            plan_departure,
            plane,
            name,
            remote,
            terms,
            reporter,
            mode="Pull",
            layout=layout,
            as_its_agent=True,
        )
        _leave(Plane(plane, target.server), remote, plan, terms, manner, reporter)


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
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.member.leave.steps import LeaveOptions, plan_departure

    manner = _Manner(yes, deletes_data, dry_run, options.output_format(output) == "json")
    terms = LeaveOptions(force, keep_workloads, shared.seconds_of("--wait", wait))
    _check_names({"NAME": name, "--cluster-namespace": cluster_namespace, "--namespace": agent_namespace})
    layout = _layout(
        cluster_namespace=cluster_namespace, agent_namespace=agent_namespace, agent_name=agent_name
    )
    names_plane = bool(kubeconfig or context or namespace)
    with contextlib.ExitStack() as stack:
        reporter, remote = stack.enter_context(reporting()), None
        if cluster_kubeconfig or cluster_context or not names_plane:
            target = load_target(cluster_kubeconfig or None, cluster_context or None)
            remote = stack.enter_context(Cluster(target, f"member {name}"))
            if not names_plane:
                _leave_as_agent(remote, name, terms, layout, manner, reporter)
                return
        plane = stack.enter_context(shared.opened_plane(kubeconfig, context, namespace, reporter))

        def plan() -> "Departure":
            departure = plan_departure(
                plane.cluster, name, remote, terms, reporter, mode="Pull", layout=layout
            )
            if departure.cluster and not (remote or force or dry_run):
                raise InputError(
                    f"without the member's kubeconfig, the agent would stay on {name}",
                    next_step="pass --cluster-kubeconfig, or --force",
                )
            return departure

        _leave(plane, remote, plan, terms, manner, reporter)


def add_to(app: typer.Typer) -> None:
    options.command(app, "unjoin", UNJOIN_EXAMPLES)(unjoin)
    options.command(app, "unregister", UNREGISTER_EXAMPLES)(unregister)
