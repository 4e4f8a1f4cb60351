"""The object and its Pods on a member, beside the health that Karmada reports."""

import math
from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, annotation, condition, dig, holds, name_of
from fedctl.base.text import counted
from fedctl.check.pods import Trouble, trouble_of
from fedctl.kube import obstacles
from fedctl.member.cluster.proxy import failure_text
from fedctl.workloads import advice, bindings
from fedctl.workloads.pods import has_finished, needs_of
from fedctl.workloads.scheduler.division import strategy_of
from fedctl.workloads.why.facts import Facts
from fedctl.workloads.why.sighting import Sighting
from fedctl.workloads.why.steps import Level, Link, Step, first_broken
from fedctl.workloads.why.work import GENERATION, check_applier, manifest_of

_LINK = Link("member")
_MOST_STATES = 3
_TIME_TO_START = timedelta(minutes=1)


def is_called_healthy_unseen(ref: Ref) -> bool:
    """Karmada has no rule for the health of these, unless someone has given it one."""
    return ref.kind in ("Job", "CronJob") or bindings.is_custom(ref)


def _dependency_step(facts: Facts, member: str, pod: Obj, missing: Mapping[Ref, bool]) -> Step:
    """Those that the control plane has come first, since one change sends them all."""
    need = max(missing, key=missing.__getitem__)
    text = f"Pod {name_of(pod)} needs the {need}, which {member} lacks"
    if not missing[need]:
        fix = f"create it on {member}; or create it in the control plane, and set propagateDeps in the policy"
    elif facts.claim and not dig(facts.policy, "spec", "propagateDeps"):
        text += ". The control plane has it, but was not told to send it"
        fix = advice.patch_spec("set propagateDeps", facts.claim, {"propagateDeps": True})
    else:
        fix = advice.why(need, member)
    return _LINK.seen("broken", text, "dependency-missing", fix)


def _pod_step(facts: Facts, member: str, pod: Obj, trouble: Trouble, others: int, level: Level) -> Step:
    text = f"Pod {name_of(pod)}{f' and {others} more' if others else ''}: {trouble}"
    if "Image" in trouble.state:
        return _LINK.seen(
            level, text, "image-pull", advice.edit("correct the image or its pull Secrets", facts.ref)
        )
    if trouble.state != "Unschedulable":
        look_at_it = (
            f"logs {name_of(pod)} --all-containers" if "exit code" in trouble.message else "get events"
        )
        return _LINK.seen(
            level, text, "pod-failing", advised(look_at_it, "-n", facts.ref.namespace, "-C", member)
        )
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


def _is_starting(pod: Obj, trouble: Trouble) -> bool:
    age = datetime.now(UTC) - datetime.fromisoformat(pod["metadata"]["creationTimestamp"])
    return trouble.patience == math.inf and not trouble.message and age < _TIME_TO_START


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
        if missing := {need: seen.missing[need] for need in needs_of(first[0]) if need in seen.missing}:
            step = _dependency_step(facts, member, first[0], missing)
            yield step._replace(level=level)
        elif is_called_healthy_unseen(facts.ref) and all(_is_starting(*entry) for entry in (first, *others)):
            yield _LINK.seen("note", f"{counted(1 + len(others), 'Pod')} starting")
        else:
            yield _pod_step(facts, member, *first, len(others), level)
    if running and not by_state:
        yield _LINK.seen("ok", f"{counted(len(running), 'Pod')} ready")


def _failure_of(job: Obj, ref: Ref, member: str) -> tuple[str, str, str]:
    """The text, the cause and the next step."""
    failed = condition(job, "Failed")
    text = f"the {ref} failed on {member}: {failed.get('reason')}: {failed.get('message')}"
    return text, "run-failed", advised(f"get events -n {ref.namespace} -C {member}")


def _see_events(facts: Facts, member: str) -> str:
    return advised(f"get events -n {facts.ref.namespace or 'default'} -C {member}")


def _on_the_member(facts: Facts, member: str, seen: Sighting, *, is_healthy: bool) -> Iterator[Step]:
    if seen.obj is None:
        yield _LINK.seen(
            "broken", f"{member} has no {facts.ref}", "missing-on-member", check_applier(facts, member)
        )
        return
    sent, there = (annotation(obj, GENERATION) for obj in (manifest_of(facts.works.get(member)), seen.obj))
    if seen.last_job and holds(seen.last_job, "Failed"):
        yield _LINK.seen("broken", *_failure_of(seen.last_job, Ref.of(seen.last_job), member))
    is_vouched_for = is_healthy and not is_called_healthy_unseen(facts.ref)
    pods = list(_pods(facts, member, seen, "warning" if is_vouched_for else "broken"))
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


def _status_on(facts: Facts, member: str) -> Obj:
    return bindings.statuses_of(facts.binding).get(member, {}) if facts.binding else {}


def needs_a_look(facts: Facts, member: str) -> bool:
    """Whether Karmada's report leaves open how it is doing."""
    report = _status_on(facts, member)
    status = report.get("status") or {}
    if facts.ref.kind == "Job":
        return not has_finished(status)
    if facts.ref.kind == "CronJob":
        return bool(status.get("active")) or status.get("lastScheduleTime", "") > status.get(
            "lastSuccessfulTime", ""
        )
    return is_called_healthy_unseen(facts.ref) or (
        bool(facts.binding) and report.get("health") not in ("Healthy", "Unhealthy")
    )


def explain(facts: Facts, member: str, seen: Sighting | FedctlError | None) -> Step:
    """`seen` is None if the member was not asked."""
    status = _status_on(facts, member)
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
    if facts.ref.kind == "Job" and holds(status, "Failed"):
        return _LINK.reported("broken", *_failure_of(status, facts.ref, member))
    if health == "Unhealthy":
        step = _LINK.reported(
            "broken",
            f"it is Unhealthy on {member}{counts}",
            "unhealthy",
            _see_events(facts, member),
        )
    elif health == "Healthy" and needs_a_look(facts, member):
        step = _LINK.reported("note", f"it is on {member}, and Karmada cannot tell how it is doing there")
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
