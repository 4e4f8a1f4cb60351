"""Workloads that ask for a GPU or the like, for which the next minor version's scheduler finds no room anywhere."""

from fedctl.base.advice import advised
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter
from fedctl.check.checks import Finding, Problem
from fedctl.config.releases import Series
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install
from fedctl.member.cluster.lookup import list_members
from fedctl.plane.access import admin
from fedctl.workloads import bindings
from fedctl.workloads.scheduler.division import strategy_of
from fedctl.workloads.scheduler.room import requests_of, ungraded

CHECK = "UngradedRequests"


def affected(every: list[Obj], members: list[Obj]) -> list[str]:
    lines = []
    for binding in (
        binding for binding in every if strategy_of(binding) in ("dynamic weights", "aggregated")
    ):
        others = requests_of(binding).keys() - {"cpu", "memory"}
        if names := sorted(
            {name for member in (members if others else ()) for name in ungraded(member, binding)}
        ):
            lines.append(f"{bindings.object_of(binding)} asks for {', '.join(names)}")
    return lines


def findings(host: Cluster, install: Install, series: Series) -> list[Finding]:
    if series.falls_back_to_totals or not install.series.falls_back_to_totals:
        return []
    try:
        with admin.connect(host, install, Reporter()) as control_plane:
            every = bindings.list_bindings(control_plane)
            lines = affected(every, list_members(control_plane)) if every else []
    except CancelledError:
        raise
    except FedctlError as error:
        return [Finding(CHECK, Problem(f"not checked: {error.cause}", error.next_step or "", warning=True))]
    cause = (
        f"the scheduler of Karmada {series.latest.karmada} finds no room for a request that the members' resource "
        "grades do not cover, so these workloads would keep running, but could neither grow nor move"
    )
    fix = "divide them by static weights, or have the scheduler go by the members' totals: " + advised(
        "init --karmada-scheduler-extra-args=--feature-gates=CustomizedClusterResourceModeling=false"
    )
    return [Finding(CHECK, Problem(cause, fix, lines, warning=True))] if lines else []
