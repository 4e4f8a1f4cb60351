"""Whether an object's binding exists, follows its policy, and is one that the scheduler looks at."""

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, condition, dig, labels_of
from fedctl.workloads import advice, bindings
from fedctl.workloads.bindings import without_blanks
from fedctl.workloads.why.claim import why_not_applied
from fedctl.workloads.why.facts import Facts
from fedctl.workloads.why.steps import Link, Step

_LINK = Link("binding")


def _without_id(facts: Facts, binding: Obj) -> Step:
    """The webhook adds it only at creation. Without it, Karmada finds none of the binding's Works."""
    ref = Ref.of(binding)
    label = bindings.id_label_of(ref)
    add_it = advice.kubectl("label", ref, f"{label}={binding['metadata']['uid']}", "--overwrite")
    return _LINK.inferred(
        "broken",
        f"{ref} lacks the label {label}, so Karmada's webhook did not see its creation",
        "webhook",
        f"repair the webhook: {advised('init')}. Then add the label; {add_it}. Then {advice.change_object(facts.ref)}",
    )


def explain(facts: Facts) -> Step:
    binding, policy, ref = facts.binding, facts.policy, bindings.binding_ref(facts.ref)
    if binding is None:
        absent = _LINK.reported("broken", f"{ref} does not exist")
        return absent.over([why_not_applied(facts, policy, _LINK)] if policy else [])
    if not labels_of(binding).get(bindings.id_label_of(ref)):
        return _without_id(facts, binding)
    spec = binding["spec"]
    if policy and without_blanks(dig(policy, "spec", "placement", default={})) != without_blanks(
        spec.get("placement", {})
    ):
        outdated = _LINK.inferred("stale", f"{ref} has another placement than {Ref.of(policy)}")
        return outdated.over([why_not_applied(facts, policy, _LINK)])
    if dig(spec, "suspension", "scheduling"):
        fix = advice.patch_spec(
            "a queue such as Kueue may be holding it; if none is, lift that",
            ref,
            {"suspension": {"scheduling": False}},
        )
        return _LINK.reported("broken", f"{ref} has suspension.scheduling: true", "scheduling-suspended", fix)
    scheduler = spec.get("schedulerName") or bindings.DEFAULT_SCHEDULER
    if scheduler != bindings.DEFAULT_SCHEDULER and not condition(binding, "Scheduled"):
        text = f"{ref} is for the scheduler {scheduler}, which has not looked at it"
        fix = "start that scheduler; or, since the name cannot be changed, create the policy anew without schedulerName"
        return _LINK.reported("broken", text, "other-scheduler", fix)
    return _LINK.reported("ok", f"{ref} exists")
