"""The object and its Pods on a member, beside the health that Karmada reports."""

from collections.abc import Iterator
from typing import NamedTuple

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, annotation, dig, holds, name_of
from fedctl.base.text import counted
from fedctl.check.pods import Trouble, trouble_of
from fedctl.kube import obstacles
from fedctl.kube.errors import ApiError
from fedctl.kube.kinds import Kind
from fedctl.member.cluster.proxy import ProxiedMember, failure_text
from fedctl.workloads import advice, bindings
from fedctl.workloads.pods import pods_of
from fedctl.workloads.scheduler.division import strategy_of
from fedctl.workloads.why.facts import Facts
from fedctl.workloads.why.steps import Level, Link, Step, first_broken
from fedctl.workloads.why.work import GENERATION, check_applier, manifest_of

_LINK = Link("member")
_MOST_STATES = 3


class Sighting(NamedTuple):
    obj: Obj | None
    pods: list[Obj]


def look(member: ProxiedMember, kind: Kind, ref: Ref) -> Sighting:
    try:
        obj = member.request("GET", kind.path(ref.namespace, ref.name), action=f"get {ref}").json()
    except ApiError as error:
        if error.status != 404:
            raise
        return Sighting(None, [])
    return Sighting(obj, pods_of(member, obj))


def _pod_step(facts: Facts, member: str, pod: Obj, trouble: Trouble, others: int, level: Level) -> Step:
    text = f"Pod {name_of(pod)}{f' and {others} more' if others else ''}: {trouble}"
    if "Image" in trouble.state:
        return _LINK.seen(
            level, text, "image-pull", advice.edit("correct the image or its pull Secrets", facts.ref)
        )
    if trouble.state != "Unschedulable":
        look_at_it = (
            f"fedctl logs {name_of(pod)} --all-containers"
            if "exit code" in trouble.message
            else "fedctl get events"
        )
        return _LINK.seen(level, text, "pod-failing", f"{look_at_it} -n {facts.ref.namespace} -C {member}")
    step = _LINK.seen(
        level,
        text,
        "pod-unschedulable",
        advice.edit(f"add nodes to {member}, or change what the Pods ask for", facts.ref),
    )
    if (
        facts.binding
        and "Insufficient" in trouble.message
        and strategy_of(facts.binding) in ("duplicated", "static weights")
    ):
        note = (
            "this policy ignores the members' room, so Karmada tries no other member or group; "
            "Divided with dynamicWeight would"
        )
        return step.over([_LINK.inferred("note", note)])
    return step


def _pods(facts: Facts, member: str, seen: Sighting, level: Level) -> Iterator[Step]:
    running = [
        p
        for p in seen.pods
        if dig(p, "status", "phase") != "Succeeded" and not dig(p, "metadata", "deletionTimestamp")
    ]
    by_state: dict[str, list[tuple[Obj, Trouble]]] = {}
    for pod in [] if holds(seen.obj, "Complete") else running:
        if trouble := trouble_of(pod):
            by_state.setdefault(trouble.state, []).append((pod, trouble))
    for first, *others in sorted(by_state.values(), key=lambda found: found[0][1].patience)[:_MOST_STATES]:
        yield _pod_step(facts, member, *first, len(others), level)
    if running and not by_state:
        yield _LINK.seen("ok", f"{counted(len(running), 'Pod')} ready")


def _see_events(facts: Facts, member: str) -> str:
    return f"fedctl get events -n {facts.ref.namespace or 'default'} -C {member}"


def _on_the_member(facts: Facts, member: str, seen: Sighting, *, is_healthy: bool) -> Iterator[Step]:
    if seen.obj is None:
        yield _LINK.seen(
            "broken", f"{member} has no {facts.ref}", "missing-on-member", check_applier(facts, member)
        )
        return
    sent, there = (annotation(obj, GENERATION) for obj in (manifest_of(facts.works.get(member)), seen.obj))
    # Karmada calls every Job healthy.
    pods = list(_pods(facts, member, seen, "warning" if is_healthy and facts.ref.kind != "Job" else "broken"))
    conditions = obstacles.summary(seen.obj).partition(": ")[2]
    text = f"it is on {member}" + (f": {conditions}" if conditions else "")
    if there and sent and there != sent:
        text = f"{member} has generation {there} of it, and the Work holds {sent}"
        yield _LINK.seen("broken", text, "missing-on-member", check_applier(facts, member))
    elif conditions and not (is_healthy or first_broken(pods)):
        yield _LINK.seen("broken", text, "unhealthy", _see_events(facts, member))
    else:
        yield _LINK.seen("ok" if is_healthy else "note", text)
    yield from pods


def explain(facts: Facts, member: str, seen: Sighting | FedctlError | None) -> Step:
    """`seen` is None if the member was not asked."""
    status = bindings.statuses_of(facts.binding).get(member, {}) if facts.binding else {}
    health, share = (
        status.get("health"),
        bindings.shares_of(facts.binding).get(member) if facts.binding else 0,
    )
    ready = dig(status, "status", "readyReplicas", default=0)
    counts = (
        f", with {ready} of {counted(share, 'replica')} ready"
        if share and (ready or facts.ref.kind in bindings.COUNTS_READY_REPLICAS)
        else ""
    )
    if health == "Unhealthy":
        step = _LINK.reported(
            "broken",
            f"it is Unhealthy on {member}{counts}",
            "unhealthy",
            _see_events(facts, member),
        )
    elif health == "Healthy":
        step = _LINK.reported("ok", f"it is Healthy on {member}{counts}")
    else:
        step = _LINK.reported("note", f"its health on {member} is not known")
    if isinstance(seen, FedctlError):
        return step.over(
            [
                _LINK.inferred(
                    "warning",
                    f"{member} cannot be read through the cluster proxy: {failure_text(seen)}",
                    "no-answer",
                )
            ]
        )
    return step.over(_on_the_member(facts, member, seen, is_healthy=health != "Unhealthy") if seen else ())
