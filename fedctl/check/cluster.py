"""Checks that hold for any cluster that fedctl writes to: its version, its clock and our permissions."""

import re
from collections import defaultdict
from collections.abc import Iterable, Iterator
from datetime import UTC, datetime, timedelta
from email.utils import parsedate_to_datetime
from typing import NamedTuple

from fedctl.base.durations import format_duration
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.cert.issue import BACKDATING
from fedctl.check.checks import Finding, Problem, enforce
from fedctl.config.releases import OLDEST_HOST
from fedctl.kube.client import Cluster


class Permission(NamedTuple):
    verb: str
    group: str
    resource: str
    namespace: str = ""


def _reported_version(cluster: Cluster) -> tuple[str, tuple[int, int] | None]:
    reported = str(cluster.request("GET", "/version").json().get("gitVersion"))
    match = re.match(r"v(\d+)\.(\d+)", reported)
    return reported, (int(match[1]), int(match[2])) if match else None


def stream_permissions(cluster: Cluster, resource: str, namespace: str) -> list[Permission]:
    """For pods/exec or pods/portforward. A WebSocket begins as a GET; from 1.35 on it also counts as a create."""
    is_older = (_reported_version(cluster)[1] or (1, 35)) < (1, 35)
    return [
        Permission(verb, "", resource, namespace) for verb in (("get",) if is_older else ("get", "create"))
    ]


def version(cluster: Cluster) -> Iterator[Problem]:
    reported, minor = _reported_version(cluster)
    if not minor:
        yield Problem(f"the {cluster.name} reports the unknown version {reported!r}", warning=True)
    elif minor < OLDEST_HOST:
        oldest = ".".join(map(str, OLDEST_HOST))
        yield Problem(f"the {cluster.name} runs Kubernetes {reported}", f"use one with {oldest} or later")


def clock(cluster: Cluster) -> Iterator[Problem]:
    date = cluster.request("GET", "/version").headers.get("Date")
    skew = datetime.now(UTC) - parsedate_to_datetime(date) if date else timedelta()
    if abs(skew) > timedelta(minutes=1):
        side = "ahead of" if skew > timedelta() else "behind"
        yield Problem(
            f"this machine's clock is {format_duration(skew)} {side} the {cluster.name}'s",
            "set both clocks; certificates and tokens made here are judged there",
            warning=abs(skew) < BACKDATING - timedelta(minutes=1),
        )


def rights(cluster: Cluster, needed: Iterable[Permission]) -> Iterator[Problem]:
    if cluster.allowed("*", "*", "*"):
        return
    asked = list(needed)
    denied: dict[str, list[str]] = defaultdict(list)
    for right, allowed in zip(asked, map_at_once(lambda right: cluster.allowed(*right), asked), strict=True):
        if not allowed:
            where = f" in {right.namespace}" if right.namespace else ""
            denied[f"{right.resource}{where}"].append(right.verb)
    if denied:
        yield Problem(
            f"this kubeconfig lacks permissions in the {cluster.name}",
            "have them granted, or use another --kubeconfig or --context",
            [f"{', '.join(verbs)}: {resource}" for resource, verbs in denied.items()],
        )


def require_streams(cluster: Cluster, namespace: str, reporter: Reporter, *resources: str) -> None:
    needed = [entry for resource in resources for entry in stream_permissions(cluster, resource, namespace)]
    enforce([Finding("Rights", problem) for problem in rights(cluster, needed)], (), reporter)
