"""What can be told from the host alone, and so also while the control plane is down."""

from collections.abc import Iterable, Iterator

from fedctl.base.advice import advised, advised_kubectl
from fedctl.base.objects import Obj, Ref, condition, dig, holds, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.secrecy import redacted
from fedctl.cert.expiry import SOON, Lifetime
from fedctl.check import cloud, pods
from fedctl.check.nodes import NODES
from fedctl.check.rollout import is_rolled_out, pods_of
from fedctl.config.components import AGGREGATED_API_SERVER, MEMBER_FILTER, Component
from fedctl.health.lines import Line
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.install import Install
from fedctl.plane import operations

_HARMLESS_EDITS = ("metadata.", "spec.replicas", "spec.revisionHistoryLimit")


def operation(install: Install) -> Iterator[Line]:
    state = install.state
    for found in operations.under_way(state)[:1]:
        if found is operations.UPGRADE and state.upgrade:
            text = f"from {state.upgrade.release.karmada}, not finished"
            yield Line("Operation", found.command, "warning", text, found.next_step)
        elif found in operations.ROTATIONS and state.rotation:
            yield Line(
                "Operation",
                operations.ROTATE_CA,
                "warning",
                f"{found.cause} ({state.rotation.stage})",
                found.next_step,
            )
        elif found is operations.ETCD_CHANGE:
            yield Line("Operation", found.name, "broken", "not finished", found.next_step)
        elif found.command == operations.MOVE and state.move:
            yield Line(
                "Operation",
                found.command,
                "broken",
                f"{found.cause} ({state.move.other_host})",
                found.next_step,
            )
        else:
            stage = f" ({state.restore.stage})" if state.restore else ""
            text = found.cause if found.command == "deinit" else f"not finished{stage}"
            yield Line("Operation", found.command, "broken", text, found.next_step)


def certificates(lifetimes: list[Lifetime]) -> Iterator[Line]:
    """Those that expire together share a line."""
    groups: dict[tuple[str, str], list[Lifetime]] = {}
    for entry in lifetimes:
        groups.setdefault((entry.left_text, entry.remedy), []).append(entry)
    for (left, step), entries in groups.items():
        first, names = entries[0], ", ".join(entry.name for entry in entries)
        subject = names if len(entries) <= 4 else f"{len(entries)} certificates"
        if first.has_expired:
            yield Line("Certificates", subject, "broken", left, step)
        else:
            is_soon = first.left < SOON
            yield Line(
                "Certificates",
                subject,
                "warning" if is_soon else "ok",
                f"{left} left",
                step if is_soon else "",
            )


def drift(cluster: Cluster, objects: Iterable[Obj]) -> list[Line]:
    gate = Gate(cluster, dry_run=True)

    def judge(obj: Obj) -> Line | None:
        subject = str(Ref.of(obj))
        try:
            action, _, fields = gate.preview(obj)
        except ApiError as error:
            if error.status == 404:
                return Line("Drift", subject, "warning", f"the {cluster.name} does not serve this kind")
            return Line(
                "Drift",
                subject,
                "broken",
                f"differs from the stored settings: {error.message}",
                advised("init"),
            )
        if action == "created":
            return Line("Drift", subject, "broken", f"missing from the {cluster.name}", advised("init"))
        if not fields:
            return None
        harmless = all(path.startswith(_HARMLESS_EDITS) for path in fields)
        listed = ", ".join(fields[:3]) + (", ..." if len(fields) > 3 else "")
        return Line(
            "Drift",
            subject,
            "warning" if harmless else "broken",
            f"differs from the stored settings in {listed}",
            advised("init"),
        )

    return list(filter(None, map_at_once(judge, objects)))


def component(host: Cluster, entry: Component, wanted: Obj) -> Line:
    live, name, namespace = host.get(Ref.of(wanted)), entry.name, wanted["metadata"]["namespace"]
    if live is None:
        return Line("Components", name, "broken", f"its {wanted['kind']} is missing", advised("init"))
    if live["spec"]["replicas"] == 0:
        return Line("Components", name, "broken", "stopped: it is scaled to 0", advised("init"))
    own = pods_of(host, live)
    ready, count = sum(holds(pod, "Ready") for pod in own), live["spec"]["replicas"]
    text = f"{ready}/{count} ready"
    if unready := next((pod for pod in own if not holds(pod, "Ready")), None):
        endings = (dig(status, "lastState", "terminated", "message") for status in pods.containers(unready))
        said = next(filter(None, endings), "")
        last_words = [line for line in redacted(said).splitlines() if line.strip()][-1:]
        text = "; ".join(
            [text, f"{name_of(unready)}: {pods.trouble_of(unready)}", *(line[:200] for line in last_words)]
        )
        return Line(
            "Components",
            name,
            "broken",
            text,
            f"{advised_kubectl(f'-n {namespace} describe pod {name_of(unready)}')}; {advised('init')}",
        )
    if ready < count or not is_rolled_out(live):
        why = condition(live, "ReplicaFailure").get("message", "it is rolling out")
        return Line(
            "Components", name, "broken" if ready < count else "warning", f"{text}; {why}", advised("init")
        )
    tag = live["spec"]["template"]["spec"]["containers"][0]["image"].rpartition("/")[2].partition(":")[2]
    restarts = sum(map(pods.restarts, own))
    return Line("Components", name, "ok", f"{text}, {tag}" + (f", {restarts} restarts" if restarts else ""))


def isolation(host: Cluster, blueprint: Blueprint) -> Iterator[Line]:
    state = blueprint.install.state
    if not state.served_clusters:
        return
    live = host.get(Ref.of(blueprint.workloads[AGGREGATED_API_SERVER]))
    containers = dig(live, "spec", "template", "spec", "containers", default=[])
    image = next((entry["image"] for entry in containers if entry["name"] == MEMBER_FILTER.name), "")
    if state.exposes_members or (live and not image):
        text = (
            "not kept apart: any bootstrap token opens every pull member, "
            "and any agent can have another member's token sent to it"
        )
        yield Line("Isolation", "members", "warning", text, advised("init"))
    elif image:
        yield Line(
            "Isolation", "members", "ok", f"kept apart by {MEMBER_FILTER.name}, {image.rpartition('/')[2]}"
        )


def nodes(host: Cluster, install: Install) -> Iterator[Line]:
    try:
        found = host.list(NODES)
    except ApiError as error:
        if error.status != 403:
            raise
        return
    risks = {
        "etcd's node": cloud.lost_etcd_node,
        "published address": cloud.lost_address,
        "cloud nodes": cloud.replaceable_nodes,
    }
    for subject, problems in risks.items():
        for problem in problems(install, found):
            yield Line(
                "Nodes", subject, "warning" if problem.warning else "broken", problem.cause, problem.fix
            )
