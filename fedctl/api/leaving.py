"""Removing a member, in push or pull mode."""

import contextlib
from collections.abc import Callable
from dataclasses import dataclass, field
from functools import partial
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, as_one_command, named_or_current, opened_plane
from fedctl.api.consent import Consent, is_harmless
from fedctl.base.advice import advised
from fedctl.base.changes import Change, real_changes
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.kube.client import Cluster
    from fedctl.member.cluster.plane import Plane
    from fedctl.member.leave.steps import Departure, Layout, LeaveOptions
    from fedctl.workloads.forecast.result import Forecast


@dataclass(frozen=True)
class Leaving:
    departure: "Departure" = field(repr=False)
    stays: list[str]
    forecast: "Forecast"
    changes: list[Change] = field(default_factory=list)
    without_agent: str = ""
    """The member's URL, if it has no agent with whose credentials the control plane could be asked."""

    def as_json(self) -> Obj:
        about = {"stays": self.stays, "forecast": self.forecast.as_json()}
        if self.without_agent:
            return self.departure.as_json() | about | {"registered": None}
        return self.departure.as_json() | {"changes": [change.as_json() for change in self.changes]} | about


def _layout(name: str, cluster_namespace: str, agent_namespace: str = "", agent_name: str = "") -> "Layout":
    from fedctl.config.models.values import dns_label
    from fedctl.member.leave.steps import Layout

    problems = []
    for flag, value in {
        "NAME": name,
        "--cluster-namespace": cluster_namespace,
        "--namespace": agent_namespace,
    }.items():
        try:
            if value or flag == "NAME":
                dns_label(value)
        except ValueError as error:
            problems.append(f"{flag}: {error}")
    if problems:
        raise InputError.of(problems)
    given = {
        "cluster_namespace": cluster_namespace,
        "agent_namespace": agent_namespace,
        "agent_name": agent_name,
    }
    return Layout(**{key: value for key, value in given.items() if value})


@dataclass(frozen=True)
class _Removal:
    name: str
    mode: str
    layout: "Layout"
    options: "LeaveOptions"
    consent: Consent[Leaving]

    def carry_out(self, plane: "Plane", remote: "Cluster | None", *, as_its_agent: bool = False) -> Leaving:
        from fedctl.kube.gate import Gate
        from fedctl.member.leave.steps import depart, plan_departure
        from fedctl.workloads.forecast.members import of_members

        name, reporter, dry_run = self.name, self.consent.reporter, self.consent.dry_run
        with reporter.reading():
            departure = plan_departure(
                plane.cluster,
                name,
                remote,
                self.options,
                reporter,
                mode=self.mode,
                layout=self.layout,
                as_its_agent=as_its_agent,
            )
        if self.mode == "Pull" and departure.cluster and not (remote or self.options.force or dry_run):
            raise InputError(
                f"without the member's kubeconfig, the agent would stay on {name}",
                next_step="pass --cluster-kubeconfig, or --force",
            )
        ways_in = {name: remote.target} if remote and departure.footprint else {}
        forecast = self.consent.obtain(
            partial(of_members, plane, (), {}, [departure], ways_in),
            partial(Leaving, departure, departure.stays()),
        )
        gate = Gate(plane.cluster, dry_run=dry_run)
        with reporter.reading() if dry_run else reporter.task("leave"):
            stays = depart(
                gate, gate.to(remote) if remote else None, departure, self.options, reporter, "leave"
            )
        return Leaving(departure, stays, forecast, real_changes(gate.changes))

    def carry_out_as_agent(self, remote: "Cluster") -> Leaving:
        from fedctl.kube.client import CONTROL_PLANE, Cluster
        from fedctl.member.cluster.plane import Plane
        from fedctl.member.leave.deregistration import read_cluster
        from fedctl.member.leave.steps import Departure, agents_target
        from fedctl.workloads.forecast.result import Forecast

        if (target := agents_target(remote, self.name, self.layout)) is None:
            self.consent.reporter.warn(
                "without an agent the control plane cannot be asked; if it still lists the member: "
                f"{advised(f'unregister {self.name} --karmada-config FILE --force')}"
            )
            nothing = Departure(self.name, "", self.layout.cluster_namespace)
            return Leaving(nothing, [], Forecast(), without_agent=remote.target.server)
        with Cluster(target, CONTROL_PLANE) as plane:
            try:
                read_cluster(plane, self.name, as_its_agent=True)
            except FedctlError as error:
                error.next_step = "the agent's credentials do not work from here; pass --karmada-config"
                raise
            return self.carry_out(Plane(plane, target.server), remote, as_its_agent=True)


@checked
def unjoin(
    name: str,
    host: Host = CURRENT_CONTEXT,
    *,
    member_kubeconfig: str = "",
    member_context: str = "",
    cluster_namespace: str = "",
    force: bool = False,
    keep_workloads: bool = False,
    timeout: float | None = 60,
    approve: Callable[[Leaving], bool] = is_harmless,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Leaving:
    """Push mode."""
    from fedctl.kube.client import Cluster
    from fedctl.member.leave.steps import LeaveOptions

    consent = Consent(approve, delete_volume_data, dry_run, reporter or Reporter())
    options = LeaveOptions(force, keep_workloads, timeout)
    removal = _Removal(name, "Push", _layout(name, cluster_namespace), options, consent)
    with contextlib.ExitStack() as stack:
        remote = None
        if member_kubeconfig or member_context:
            target = named_or_current(str(member_kubeconfig), member_context, name)
            remote = stack.enter_context(Cluster(target, f"member {name}"))
        plane = stack.enter_context(opened_plane(host, consent.reporter, is_destructive=True))
        return removal.carry_out(plane, remote)


@checked
def unregister(
    name: str,
    host: Host = CURRENT_CONTEXT,
    *,
    member_kubeconfig: str = "",
    member_context: str = "",
    cluster_namespace: str = "",
    agent_namespace: str = "",
    agent_name: str = "",
    force: bool = False,
    keep_workloads: bool = False,
    timeout: float | None = 60,
    approve: Callable[[Leaving], bool] = is_harmless,
    delete_volume_data: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Leaving:
    """Pull mode. Without a `host`, it uses the agent's own credentials."""
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.member.leave.steps import LeaveOptions

    consent = Consent(approve, delete_volume_data, dry_run, reporter or Reporter())
    layout = _layout(name, cluster_namespace, agent_namespace, agent_name)
    removal = _Removal(name, "Pull", layout, LeaveOptions(force, keep_workloads, timeout), consent)
    with as_one_command(reporter, is_destructive=True), contextlib.ExitStack() as stack:
        remote = None
        if member_kubeconfig or member_context or host == CURRENT_CONTEXT:
            target = load_target(member_kubeconfig, member_context)
            remote = stack.enter_context(Cluster(target, f"member {name}"))
            if host == CURRENT_CONTEXT:
                return removal.carry_out_as_agent(remote)
        return removal.carry_out(stack.enter_context(opened_plane(host, consent.reporter)), remote)
