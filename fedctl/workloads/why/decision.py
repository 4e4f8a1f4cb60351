"""What the scheduler reported, set against what it would decide now."""

from collections.abc import Iterator

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, condition, dig
from fedctl.workloads import advice, bindings
from fedctl.workloads.scheduler.deciding import Decision, Scheduler
from fedctl.workloads.why import fit
from fedctl.workloads.why.facts import Facts
from fedctl.workloads.why.fit import LINK
from fedctl.workloads.why.steps import Step

_QUOTAS = bindings.POLICIES._replace(kind="FederatedResourceQuota")


def decision_for(facts: Facts, binding: Obj, *, afresh: bool = False) -> Decision:
    return Scheduler(facts.members.values(), facts.neighbours, facts.behaviour.series).decide(
        binding, afresh=afresh
    )


def _is_overdue(binding: Obj) -> bool:
    """The policy or the replicas have changed, and the scheduler has not followed."""
    return not bindings.is_decided(binding) and (
        bindings.is_rescaled(binding) or bindings.has_new_placement(binding)
    )


def _failed(facts: Facts, binding: Obj, result: Decision, member: str) -> Step:
    reason, text = condition(binding, "Scheduled").get("reason"), bindings.scheduling_failure(binding)
    if reason == "QuotaExceeded":
        fix = advice.edit(
            "lower its replicas or requests, or raise the quota",
            _QUOTAS._replace(namespace=facts.ref.namespace),
        )
        # Its own retries slow down to one in a quarter of an hour.
        retry = fit.rescheduling(binding, "have the scheduler try again")
        return LINK.reported("broken", text, "quota", f"{fix}. Then {retry}")
    step = LINK.reported("broken", text, "scheduler-error", advice.check_controllers())
    if result.reason:
        return step._replace(cause="", next_step="").over(fit.failure(facts, binding, result, member))
    now = f"it fits now, on {bindings.shares_text(result.shares)}"
    if reason == "NoClusterFit":
        text = f"{now}; the scheduler does not try again when only a member's status changes"
        fix = fit.rescheduling(binding, "have it scheduled again")
        return step._replace(cause="", next_step="").over(
            [LINK.inferred("broken", text, "stale-decision", fix)]
        )
    if reason == "Unschedulable":
        step = step._replace(
            cause="no-room", next_step=fit.rescheduling(binding, "have the scheduler try again now")
        )
        now += ", unless an estimator finds less room on the nodes"
    return step.over([LINK.inferred("stale", now)])


def _staleness(facts: Facts, binding: Obj, result: Decision) -> Iterator[Step]:
    if result.reason:
        text = f"the decision is out of date, and the next one will fail: {result.problem}"
        if result.reason == "NoClusterFit":
            text += ". Karmada then deletes every copy"
        causes = fit.failure(
            facts, binding, result, min(bindings.shares_of(binding).keys() & facts.members.keys(), default="")
        )
        yield LINK.inferred("stale", text, "stale-decision", causes[0].next_step)
    elif result.shares != bindings.shares_of(binding):
        text = f"the decision is out of date; a new one would be {bindings.shares_text(result.shares)}"
        yield LINK.inferred("stale", text, "stale-decision", fit.rescheduling(binding))


def _evictions(binding: Obj) -> Iterator[Step]:
    for task in bindings.evictions_of(binding):
        name = task["fromCluster"]
        text = f"{task['producer']} is evicting it from {name} ({task['reason']}); the copy there gets no more changes"
        yield LINK.reported("warning", text, "evicting", fit.ending_eviction(binding, name)).on(name)


def _succeeded(facts: Facts, binding: Obj, result: Decision, member: str) -> Step:
    when = dig(binding, "status", "lastScheduledTime", default="an unknown time")
    step = LINK.reported("ok", f"scheduled to {bindings.shares_text(bindings.shares_of(binding))} at {when}")
    if member and member not in bindings.targets_of(binding):
        return step.over(
            fit.left_out(facts, binding, result, decision_for(facts, binding, afresh=True), member)
        )
    return step.over(_staleness(facts, binding, result))


def of_a_dependency(binding: Obj, member: str) -> Step:
    users = bindings.needed_by(binding)
    step = LINK.reported(
        "ok",
        f"it goes where its users go: {bindings.shares_text(dict.fromkeys(bindings.targets_of(binding), 0))}",
    )
    if (member and member not in bindings.targets_of(binding)) or not bindings.targets_of(binding):
        user = next(iter(users), Ref.of(binding))
        name, _, kind = user.name.rpartition("-")
        ask = advised(f"why {kind}/{name} -n {user.namespace}", member and f"--member {member}")
        step = step.over(
            [
                LINK.inferred(
                    "broken", f"nothing that uses it is on {member or 'any member'}", "not-needed", ask
                )
            ]
        )
    return step.over(_evictions(binding))


def is_settled(binding: Obj) -> bool:
    return condition(binding, "Scheduled").get("status") == "True" and not _is_overdue(binding)


def explain(facts: Facts, binding: Obj, result: Decision, member: str) -> Step:
    if is_settled(binding):
        step = _succeeded(facts, binding, result, member)
    elif bindings.scheduling_failure(binding):
        step = _failed(facts, binding, result, member)
    else:
        seen = dig(binding, "status", "schedulerObservedGeneration")
        since = f"is at generation {binding['metadata']['generation']}, and the scheduler last saw {seen}"
        text = f"the binding {since if seen else 'has no report from the scheduler'}"
        step = LINK.reported("broken", text, "scheduler-idle", advice.check_controllers())
    is_told = member and any(child.member == member and child.level == "broken" for child in step.children)
    return step.over(_evictions(binding)).over(() if is_told else fit.overview(binding, result, member))
