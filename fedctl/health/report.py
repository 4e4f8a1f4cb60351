"""The whole health report, from causes to consequences."""

import contextlib
import time
from collections.abc import Callable, Iterable
from concurrent.futures import ThreadPoolExecutor
from contextvars import copy_context
from dataclasses import dataclass, field

from fedctl.base.advice import advised
from fedctl.base.errors import CancelledError, FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once, result_of
from fedctl.base.progress import Reporter
from fedctl.cert.expiry import Lifetime, lifetimes
from fedctl.cert.pki import has_lasting_keys
from fedctl.config import releases
from fedctl.config.well_known import CLUSTERS
from fedctl.health import control_plane as inside
from fedctl.health import etcd as data
from fedctl.health import host as outside
from fedctl.health import jobs as scheduled
from fedctl.health.lines import Line
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http.limits import waiting_until
from fedctl.kube.http.retry import TRANSIENT_SECONDS
from fedctl.kube.paths import path_of
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.control_plane import definitions
from fedctl.manifests.install import Install
from fedctl.member.cluster import readiness, roster
from fedctl.member.cluster.lookup import list_members
from fedctl.member.cluster.plane import Plane
from fedctl.plane import backup_record, operations, presence
from fedctl.plane.access import admin
from fedctl.plane.store import crds_of
from fedctl.workloads.orphans import finding
from fedctl.workloads.why.survey import survey

AREAS = (
    *(
        "Operation",
        "Certificates",
        "Nodes",
        "Isolation",
        "Drift",
        "Components",
        "etcd",
        "Backups",
        "Maintenance",
    ),
    *("APIs", "Members", "Workloads"),
)
_CAN_BREAK_ETCD = AREAS[:3]
_MOST_MEMBERS_PROBED = 16
_COUNTING_SECONDS = 30
_MEMBER_SECONDS = 2


@dataclass
class Report(Reporter):
    lines: list[Line] = field(default_factory=list)
    certificates: list[Lifetime] = field(default_factory=list)
    members: list[Obj] = field(default_factory=list)
    workloads: dict[str, int] | None = None
    backups: backup_record.Records = field(default_factory=dict)
    jobs: list[scheduled.History] = field(default_factory=list)

    @property
    def broken(self) -> list[Line]:
        return [line for line in self.lines if line.level == "broken"]

    def warn(self, text: str) -> None:
        self.lines.append(Line("APIs", "API server", "warning", text))

    def gather(self, probes: dict[tuple[str, str], Callable[[], Iterable[Line]]]) -> None:
        """A probe that fails is a finding, under its area and subject, and stops no other."""

        def run(key: tuple[str, str]) -> list[Line]:
            try:
                return list(probes[key]())
            except CancelledError:
                raise
            except FedctlError as error:
                return [Line(*key, "broken", error.cause, error.next_step or advised("init"))]

        self.lines += [line for lines in map_at_once(run, list(probes), limit=16) for line in lines]


def _require_cluster_api(cluster: Cluster) -> None:
    """Listing the members would wait for a Cluster API that is away, where this should say so at once."""
    cluster.request(
        "GET",
        path_of(CLUSTERS),
        query={"limit": "1"},
        timeout=5,
        retry_for=TRANSIENT_SECONDS,
        action="list Clusters",
    )


def _members(cluster: Cluster, install: Install, report: Report) -> list[Line]:
    _require_cluster_api(cluster)
    report.members = [summary.as_json() for summary in roster.summarise(cluster)]
    down = [m["name"] for m in report.members if not m["ready"] and m["mode"] == "Push"][
        :_MOST_MEMBERS_PROBED
    ]
    reasons = dict(
        zip(down, map_at_once(lambda name: readiness.why_unreachable(cluster, name), down, 16), strict=True)
    )
    return [
        inside.member(m, install.state.karmada_version, reasons.get(m["name"], "")) for m in report.members
    ]


def _workloads(plane: Plane, report: Report) -> list[Line]:
    """A workload's trouble is never the control plane's, so it does not fail `status`."""
    try:
        with waiting_until(time.monotonic() + _COUNTING_SECONDS), ThreadPoolExecutor(1) as beside:
            _require_cluster_api(plane.cluster)
            members = list_members(plane.cluster)
            searching = beside.submit(
                copy_context().run,
                finding.glance,
                plane.cluster,
                members,
                _MOST_MEMBERS_PROBED,
                _MEMBER_SECONDS,
            )
            counts, search = survey(plane, "", _MEMBER_SECONDS).counts(), result_of(searching)
    except (ApiError, UnreachableError) as error:
        return [Line("Workloads", "all", "warning", f"not counted: {error.cause}")]
    report.workloads = counts | {"orphaned": len(search.orphans)}
    return [inside.workloads(counts), *([inside.orphans(search, len(members))] if members else [])]


def _backups(host: Cluster, install: Install, report: Report) -> Iterable[Line]:
    report.backups = backup_record.read_all(host, install.namespace)
    return data.backups(report.backups, install)


def _jobs(host: Cluster, install: Install, report: Report) -> Iterable[Line]:
    try:
        report.jobs = scheduled.histories(host, install)
    except ApiError as error:
        return [Line("Maintenance", "all", "warning", f"not checked: {error.cause}")]
    return scheduled.lines(report.jobs, install.namespace)


def _drift(cluster: Cluster, blueprint: Blueprint, objects: list[Obj]) -> list[Line]:
    """The line on isolation stands for all that the member filter is going to change."""
    to_come = blueprint.changed_by_member_filter if blueprint.install.state.exposes_members else []
    return outside.drift(cluster, [obj for obj in objects if Ref.of(obj) not in to_come])


def _drift_inside(cluster: Cluster, blueprint: Blueprint) -> list[Line]:
    crds = definitions(blueprint.install, crds_of(blueprint.install))
    return _drift(cluster, blueprint, [*blueprint.namespaces, *blueprint.control_plane_objects, *crds])


def _look_inside(plane: Plane, blueprint: Blueprint, report: Report, *, with_workloads: bool) -> None:
    cluster, install = plane.cluster, blueprint.install
    report.gather({("etcd", "from the API server"): lambda: [inside.storage(cluster)]})
    if report.lines[-1].level == "broken":
        # Without its storage, the API server would only let every other question time out.
        return
    report.gather(
        {
            ("APIs", "its objects"): lambda: _drift_inside(cluster, blueprint),
            ("APIs", "its Leases"): lambda: inside.leases(cluster, install),
            ("APIs", "APIServices"): lambda: inside.api_services(cluster),
            ("APIs", "webhooks"): lambda: [inside.webhook(cluster)],
            ("Members", "all"): lambda: _members(cluster, install, report),
            ("Workloads", "all"): lambda: _workloads(plane, report) if with_workloads else [],
        }
    )


def _examine_unknown_release(host: Cluster, install: Install, report: Report) -> Report:
    """Its objects cannot be rendered, so the inventory says which workloads it has."""
    text = f"not checked, nor are APIs and members: this fedctl knows only Karmada {releases.KNOWN}"
    report.lines.append(
        Line("Drift", "all objects", "warning", text, "use the version of fedctl that installed it")
    )
    by_name = {entry.name: entry for entry in install.config.running}
    workloads = [
        (by_name[ref.name], {"apiVersion": ref.api_version, "kind": ref.kind, "metadata": ref._asdict()})
        for ref in install.state.host_objects
        if ref.api_version == "apps/v1" and ref.name in by_name
    ]
    report.gather(
        {
            ("Components", "all"): lambda: [outside.component(host, *pair) for pair in workloads],
            ("etcd", "members"): lambda: data.etcd(host, install),
        }
    )
    return report


def _order_of_areas(broken: list[Line]) -> list[str]:
    """A broken etcd member breaks everything that runs on it, so it comes first, after any cause of its own."""
    if not any(line.area == "etcd" and line.subject.startswith("etcd-") for line in broken):
        return list(AREAS)
    causes = [area for area in _CAN_BREAK_ETCD if any(line.area == area for line in broken)]
    return list(dict.fromkeys([*causes, "etcd", *AREAS]))


def examine(host: Cluster, install: Install, *, with_workloads: bool = True) -> Report:
    report = _examine(host, install, with_workloads=with_workloads)
    if operation := operations.blocking(install.state, "init"):
        # That operation blocks every other repair, and makes most of them needless.
        report.lines = [
            line._replace(next_step=operation.next_step) if "fedctl " in line.next_step else line
            for line in report.lines
        ]
    return report


def _examine(host: Cluster, install: Install, *, with_workloads: bool) -> Report:
    report = Report(list(outside.operation(install)), lifetimes(install.pki, install.config))
    report.lines += outside.certificates(report.certificates)
    if install.state.operation or install.state.move:
        return report
    if not install.is_of_a_known_release:
        return _examine_unknown_release(host, install, report)
    try:
        blueprint = Blueprint(install)
    except (KeyError, RefusedError) as missing:
        step = advised("init") if has_lasting_keys(install.pki) else advised(presence.PUT_BACK)
        text = f"incomplete: {missing.args[0]}" if install.pki else "the Secret is gone"
        report.lines.append(Line("Certificates", "fedctl-pki", "broken", text, step))
        return report
    workloads = {entry: objects[-1] for entry, objects in blueprint.components.items()}
    report.gather(
        {
            ("Nodes", "all"): lambda: outside.nodes(host, install),
            ("Isolation", "members"): lambda: outside.isolation(host, blueprint),
            ("Drift", host.name): lambda: _drift(host, blueprint, blueprint.host_objects),
            ("Components", "all"): lambda: map_at_once(
                lambda pair: outside.component(host, *pair), workloads.items()
            ),
            ("etcd", "members"): lambda: data.etcd(host, install),
            ("etcd", "encryption"): lambda: data.encryption(install),
            ("Backups", "last backup"): lambda: _backups(host, install, report),
            ("Maintenance", "all"): lambda: _jobs(host, install, report),
        }
    )
    with contextlib.ExitStack() as stack:
        try:
            cluster = stack.enter_context(admin.connect(host, install, report))
        except CancelledError:
            raise
        except FedctlError as error:
            report.lines.append(
                Line(
                    "APIs",
                    "API server",
                    "broken",
                    f"{error.cause}, so APIs and members were not checked",
                    "fix what is broken above",
                )
            )
        else:
            plane = Plane(cluster, install.server, host, install.namespace)
            _look_inside(plane, blueprint, report, with_workloads=with_workloads)
    if not any(line.area == "Drift" for line in report.lines):
        report.lines.append(Line("Drift", "all objects", "ok", "as the stored settings say"))
    order = _order_of_areas(report.broken)
    report.lines.sort(key=lambda line: order.index(line.area))
    return report
