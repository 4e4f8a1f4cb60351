"""From a binding to one member: the Work, and what Karmada reports of applying it."""

from collections.abc import Iterator

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, annotation, condition, dig, holds
from fedctl.member.cluster import works
from fedctl.member.cluster.readiness import reason_of
from fedctl.workloads import advice, bindings
from fedctl.workloads.why import overrides
from fedctl.workloads.why.facts import Facts
from fedctl.workloads.why.steps import Link, Step

_LINK = Link("work")
GENERATION = "resourcetemplate.karmada.io/generation"


def manifest_of(work: Obj | None) -> Obj | None:
    return next(iter(works.manifests_of(work or {})), None)


def _outdated(facts: Facts, member: str) -> str:
    """Empty if the member's Work is there and current."""
    work = facts.works.get(member)
    if work is None or works.is_ending(work):
        return f"there is no Work for {member}"
    sent, latest = annotation(manifest_of(work), GENERATION), facts.template["metadata"].get("generation")
    is_behind = sent.isdecimal() and latest and int(sent) < latest
    return f"{Ref.of(work)} holds generation {sent} of the object, which is at {latest}" if is_behind else ""


def check_applier(facts: Facts, member: str) -> str:
    if dig(facts.members[member], "spec", "syncMode") == "Pull":
        return f"if this lasts, look at its agent: {advised(f'get pods -n karmada-system -C {member}')}"
    return advice.check_controllers()


def _refusal(facts: Facts, member: str, message: str) -> Step:
    text = f"{member} did not take it: {message}"
    if "already exists" in message:
        overwrite = advice.kubectl(
            "annotate", facts.ref, "work.karmada.io/conflict-resolution=overwrite", "--overwrite"
        )
        return _LINK.reported(
            "broken",
            text,
            "conflict",
            f"delete the member's own object, or let Karmada overwrite it; {overwrite}",
        )
    if "resourceVersion should not be set" in message:
        return _LINK.reported(
            "broken",
            text,
            "webhook",
            f"Karmada's webhook did not clean the Work; repair it: {advised('init')}",
        )
    if f'namespaces "{facts.ref.namespace}" not found' in message:
        return _LINK.reported(
            "broken",
            text,
            "apply-failed",
            advice.why(Ref("v1", "Namespace", facts.ref.namespace), member),
        )
    return _LINK.reported(
        "broken",
        text,
        "apply-failed",
        advice.edit("change what the member objects to, there or here", facts.ref),
    )


def _delivery(facts: Facts, work: Obj, member: str) -> Step:
    ref, applied = Ref.of(work), condition(work, "Applied")
    if dig(work, "spec", "suspendDispatching"):
        if dig(facts.policy, "spec", "suspension") and facts.claim:
            fix = advice.patch_spec("lift the policy's suspension", facts.claim, {"suspension": None})
        elif facts.binding and bindings.is_held_back(facts.binding, member):
            fix = advice.edit("remove the binding's suspension", Ref.of(facts.binding))
        else:
            fix = advice.patch_spec("lift that", ref, {"suspendDispatching": False})
        return _LINK.reported(
            "broken",
            f"{ref} has suspendDispatching: true, so {member} gets no changes",
            "dispatching-suspended",
            fix,
        )
    if not holds(facts.members[member], "Ready"):
        text = f"{member} is not Ready ({reason_of(facts.members[member])})"
        frozen = _LINK.inferred(
            "stale", "Karmada sends it nothing, and the status that it shows is from before"
        )
        fix = f"bring the member back, or move its workloads: {advised(f'drain {member}')}"
        return _LINK.reported("broken", text, "member-not-ready", fix).over([frozen])
    if not applied:
        applier = (
            "its karmada-agent"
            if dig(facts.members[member], "spec", "syncMode") == "Pull"
            else "karmada-controller-manager"
        )
        return _LINK.inferred(
            "broken",
            f"{ref} has no Applied condition, so {applier} has not acted on it",
            "work-untouched",
            check_applier(facts, member),
        )
    if applied.get("status") != "True":
        return _refusal(facts, member, applied.get("message", ""))
    return _LINK.reported("ok", f"{ref} was applied")


def explain(facts: Facts, override_policies: list[Obj], member: str) -> Iterator[Step]:
    outdated = _outdated(facts, member)
    yield from overrides.explain(facts, override_policies, member, is_work_current=not outdated)
    if outdated and (message := facts.last_warning("SyncWorkFailed", "ApplyPolicyFailed")):
        is_webhook = "failed calling webhook" in message
        yield _LINK.reported(
            "broken",
            f"{outdated}: {message}",
            "webhook" if is_webhook else "work-outdated",
            advice.check_controllers(),
        )
    elif outdated:
        yield _LINK.inferred("broken", outdated, "work-outdated", advice.check_controllers())
    if member in facts.works:
        yield _delivery(facts, facts.works[member], member)
