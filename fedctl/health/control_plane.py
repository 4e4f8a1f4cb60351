"""What only the control plane itself can tell."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime

from fedctl.base.advice import advised, advised_kubectl
from fedctl.base.durations import format_duration
from fedctl.base.objects import Obj, Ref, condition, dig, holds, name_of
from fedctl.base.text import counted, some_of
from fedctl.cert.expiry import SOON
from fedctl.config import releases
from fedctl.health.lines import Line
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http.retry import TRANSIENT_SECONDS
from fedctl.kube.http.transient import retry_transient
from fedctl.manifests.install import Install
from fedctl.plane.apply import usable
from fedctl.workloads.orphans.finding import Search

_LEASE_SLACK_SECONDS = 60


def storage(cluster: Cluster) -> Line:
    try:
        cluster.request("GET", "/readyz/etcd", accept="*/*", timeout=5, retry_for=TRANSIENT_SECONDS)
    except (ApiError, UnreachableError) as error:
        cause = error.message if isinstance(error, ApiError) else error.cause
        return Line(
            "etcd",
            "from the API server",
            "broken",
            f"not usable, so APIs and members were not checked: {cause}",
            "check etcd and its certificates",
        )
    return Line("etcd", "from the API server", "ok", "healthy")


def api_services(cluster: Cluster) -> Iterator[Line]:
    for service in cluster.list(Ref("apiregistration.k8s.io/v1", "APIService")):
        if not dig(service, "spec", "service"):
            continue
        if holds(service, "Available"):
            yield Line("APIs", name_of(service), "ok", "available")
        else:
            yield Line(
                "APIs",
                name_of(service),
                "broken",
                str(condition(service, "Available").get("message")),
                advised("init"),
            )


def webhook(cluster: Cluster) -> Line:
    try:
        called = retry_transient(cluster, lambda: usable.webhook_sees_trial(cluster))
    except ApiError as error:
        return Line(
            "APIs", "webhooks", "broken", f"a dry-run policy is refused: {error.message}", advised("init")
        )
    if not called:
        return Line(
            "APIs",
            "webhooks",
            "broken",
            "a dry-run policy passes without the webhook being called",
            advised("init"),
        )
    return Line("APIs", "webhooks", "ok", "a dry-run policy passes")


def leases(cluster: Cluster, install: Install) -> Iterator[Line]:
    for component in install.config.running:
        if (ref := usable.lease_of(component, install)) is None:
            continue
        renewed = dig(cluster.get(ref), "spec", "renewTime")
        age = datetime.now(UTC) - datetime.fromisoformat(renewed) if renewed else None
        if age is None or age.total_seconds() > _LEASE_SLACK_SECONDS:
            since = f"for {format_duration(age)}" if age else "yet"
            logs = advised_kubectl(f"-n {install.namespace} logs deploy/{component.name}")
            yield Line("Components", component.name, "broken", f"does no work: no Pod has led {since}", logs)


def _skew(agent: str | None, version: str) -> str:
    try:
        is_level = releases.numbers(agent or "") == releases.numbers(version)
    except ValueError:
        return ""
    return "" if is_level else f"its agent is {agent}, the control plane {version}"


def member(summary: Obj, version: str, unreachable: str) -> Line:
    name, is_pull, credential = summary["name"], summary["mode"] == "Pull", summary["credential"]
    renew = (
        advised(f"members renew {name} --cluster-kubeconfig FILE")
        if is_pull
        else advised(f"join {name} --replace")
    )
    left = (
        datetime.fromisoformat(credential["expires"]) - datetime.now(UTC) if credential["expires"] else None
    )
    if left is not None and left.total_seconds() <= 0:
        return Line("Members", name, "broken", f"its credential expired {format_duration(left)} ago", renew)
    if credential.get("problem") == "maybe-expired":
        text = "its agent has been silent for so long that its certificate may have expired"
        return Line("Members", name, "broken", text, renew)
    if summary["ready"] and (request := credential.get("unsignedRequest")):
        text = f"its agent has asked for a new certificate, and the request {request} is not signed"
        return Line("Members", name, "warning", text, renew)
    if not summary["ready"]:
        cause = unreachable or (
            "its agent has stopped reporting"
            if is_pull and summary["status"] == "Unknown"
            else summary["message"]
        )
        look = (
            "in the member: kubectl logs deploy/karmada-agent"
            if is_pull
            else f"see that {summary['endpoint']} is up"
        )
        return Line(
            "Members",
            name,
            "broken",
            f"not Ready ({summary['reason'] or 'no report yet'}): {cause}",
            f"{look}; or {renew}",
        )
    ends = {"never": "never expires", "rotating": "rotates", "unknown": "has an unknown expiry"}
    lasts = f"has {format_duration(left)} left" if left else ends[credential["expiry"]]
    agent = f", agent {summary['agentVersion'] or 'of unknown version'}" if is_pull else ""
    text = f"Ready, {summary['mode'].lower()}, Kubernetes {summary['kubernetesVersion']}{agent}, credential {lasts}"
    skew = _skew(summary["agentVersion"], version)
    if skew or (left is not None and left < SOON):
        return Line(
            "Members",
            name,
            "warning",
            f"{text}; {skew}" if skew else text,
            f"{'fedctl register ... --replace' if skew else renew}, or {advised('members apply')}",
        )
    return Line("Members", name, "ok", text)


def workloads(counts: Mapping[str, int]) -> Line:
    text = (
        f"{counts['total']} in all: {counts['unscheduled']} unscheduled, "
        f"{counts['unapplied']} unapplied, {counts['unhealthy']} unhealthy"
    )
    text += f", {counts['unseen']} that fedctl could not see" * bool(counts["unseen"])
    if any(count for key, count in counts.items() if key != "total"):
        return Line("Workloads", "all", "warning", text, advised("why --all"))
    return Line("Workloads", "all", "ok", text)


def orphans(search: Search, members: int) -> Line:
    others = f"; {members - search.searched:,} not searched" * (search.searched < members)
    if named := some_of(f"{Ref.of(obj)} on {member}" for member, obj in search.orphans):
        return Line(
            "Workloads", "orphans", "warning", f"no longer managed: {named}{others}", advised("orphans list")
        )
    return Line(
        "Workloads", "orphans", "ok", f"no orphaned workload on {counted(search.searched, 'member')}{others}"
    )
