"""Which policy has claimed an object, which ones lost, and which ones nearly select it."""

import difflib
from collections.abc import Iterator

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, dig, labels_of, name_of
from fedctl.base.text import some_of
from fedctl.workloads import advice, bindings
from fedctl.workloads.bindings import CLUSTER_OVERRIDES, OVERRIDES
from fedctl.workloads.selectors import (
    SPECIFICITY,
    claimants,
    differences,
    label_mismatch,
    priority_of,
    rank,
    selectors_of,
    specificity,
)
from fedctl.workloads.why.facts import Facts
from fedctl.workloads.why.steps import Link, Step

_LINK = Link("policy")
_MOST_SHOWN = 5
_LIKELIEST_FIRST = ("policy-api-version", "policy-kind", "policy-name", "policy-namespace", "policy-labels")


def _advantage(winner: Obj, loser: Obj, template: Obj) -> str:
    better, worse = (SPECIFICITY[specificity(policy, template)] for policy in (winner, loser))
    reasons = (
        "a PropagationPolicy beats any ClusterPropagationPolicy",
        f"priority {priority_of(winner)} beats {priority_of(loser)}",
        f"selecting {better} beats selecting {worse}",
        f"the name {name_of(winner)} sorts first",
    )
    return next(
        text
        for text, a, b in zip(reasons, rank(winner, template), rank(loser, template), strict=True)
        if a != b
    )


def _is_typo_of(written: str, meant: str) -> bool:
    return bool(difflib.get_close_matches(written.lower(), [meant.lower()], cutoff=0.75))


def _near_miss(facts: Facts, policy: Obj, index: int, selector: Obj) -> Step | None:
    """For a selector that only one thing keeps from the object."""
    ref, own, found = Ref.of(policy), facts.ref, differences(selector, facts.template)
    if ref.namespace not in ("", own.namespace):
        if found.keys() - {"namespace"} or not selector.get("name"):
            return None
        text = (
            f"{ref} would select it, but a PropagationPolicy acts only in its own namespace, {ref.namespace}"
        )
        needed = (
            f"that policy in the namespace {own.namespace}" if own.namespace else "a ClusterPropagationPolicy"
        )
        return _LINK.inferred("broken", text, "policy-namespace", f"create {needed}")
    if len(found) != 1:
        return None
    ((field, difference),) = found.items()
    text, add_it = (
        f"{ref} {difference}",
        advice.edit("if that policy is meant for it, change the selector", ref),
    )
    is_served = facts.kinds.exactly(selector["apiVersion"], selector["kind"])
    is_another_group = is_served and is_served.group != own.api_version.rpartition("/")[0]
    if field == "apiVersion" and not is_another_group:
        return _LINK.inferred(
            "broken", text, "policy-api-version", advice.correct_selector(ref, index, field, own.api_version)
        )
    if field == "kind" and not is_served and _is_typo_of(selector["kind"], own.kind):
        return _LINK.inferred(
            "broken", text, "policy-kind", advice.correct_selector(ref, index, field, own.kind)
        )
    if (
        field == "name"
        and selector.get("labelSelector")
        and not label_mismatch(selector["labelSelector"], labels_of(facts.template))
    ):
        return _LINK.inferred(
            "broken",
            f"{text}; its labelSelector matches, but is ignored beside a name",
            "policy-name",
            add_it,
        )
    if field == "name" and not facts.claim and _is_typo_of(selector["name"], own.name):
        return _LINK.inferred("broken", text, "policy-name", add_it)
    cause = {"namespace": "policy-namespace", "labelSelector": "policy-labels"}.get(field)
    return _LINK.inferred("broken", text, cause, add_it) if cause else None


def _near_misses(facts: Facts) -> list[Step]:
    found = [
        miss
        for policy in facts.policies
        if not specificity(policy, facts.template)
        for index, selector in enumerate(selectors_of(policy))
        if (miss := _near_miss(facts, policy, index, selector))
    ]
    return sorted(found, key=lambda step: (_LIKELIEST_FIRST.index(step.cause), step.text))[:_MOST_SHOWN]


def _rivals(facts: Facts, winner: Obj) -> Iterator[Step]:
    for rival in [policy for policy in claimants(facts.policies, facts.template) if policy is not winner][
        :_MOST_SHOWN
    ]:
        if rank(winner, facts.template) < rank(rival, facts.template):
            yield _LINK.inferred(
                "note",
                f"{Ref.of(rival)} selects it too, and loses: {_advantage(winner, rival, facts.template)}",
            )
        else:
            release = advice.kubectl("label", facts.ref, f"{bindings.id_label_of(Ref.of(winner))}-")
            text = (
                f"{Ref.of(rival)} would win now ({_advantage(rival, winner, facts.template)}), "
                "but Karmada keeps the first claim"
            )
            yield _LINK.inferred("stale", text, "claim-kept", f"let the policies compete again; {release}")
    yield from (miss._replace(level="note", cause="", next_step="") for miss in _near_misses(facts))


def why_not_applied(facts: Facts, policy: Obj, link: Link) -> Step:
    """For a policy that selects the object, and has not given it a claim or a matching binding."""
    ref = Ref.of(policy)
    kind = (OVERRIDES if ref.namespace else CLUSTER_OVERRIDES)._replace(namespace=ref.namespace)
    present, change = set(map(Ref.of, facts.overrides)), advice.change_object(facts.ref)
    retry = f"make Karmada try again now: {change}"
    wanted = dig(policy, "spec", "dependentOverrides", default=[])
    if missing := [name for name in wanted if kind._replace(name=name) not in present]:
        text = (
            f"the dependentOverrides of {ref} name the {kind.kind} {some_of(missing)}, which does not exist"
        )
        fix = advice.edit("create it, or take it off that list", ref)
        return link.inferred("broken", text, "missing-override", f"{fix}. Then {retry}")
    if not labels_of(policy).get(bindings.id_label_of(ref)):
        text = f"{ref} lacks the label {bindings.id_label_of(ref)}, so Karmada's webhook did not see its creation"
        return link.inferred(
            "broken",
            text,
            "webhook",
            f"repair the webhook: {advised('init')}. Then create the policy anew, and {change}",
        )
    if facts.claim and dig(policy, "spec", "activationPreference") == "Lazy":
        text = f"{ref} has activationPreference: Lazy, so it takes effect only when the object next changes"
        return link.inferred("broken", text, "lazy-policy", change)
    if message := facts.last_warning("ApplyPolicyFailed"):
        if "failed calling webhook" in message:
            fix = f"see that karmada-webhook runs, in the same release as the other components: {advised('status')}"
            return link.reported("broken", f"ApplyPolicyFailed: {message}", "webhook", fix)
        fix = f"{advice.edit('fix what it names', ref)}. Then {retry}"
        return link.reported("broken", f"ApplyPolicyFailed: {message}", "policy-failed", fix)
    return link.inferred(
        "broken",
        f"karmada-controller-manager has not applied {ref} yet",
        "controller-idle",
        advice.check_controllers(),
    )


def _unclaimed(facts: Facts) -> Step:
    if matching := claimants(facts.policies, facts.template):
        unclaimed = _LINK.reported(
            "broken", f"no policy has claimed it, though {Ref.of(matching[0])} selects it"
        )
        return unclaimed.over([why_not_applied(facts, matching[0], _LINK)])
    kind = "PropagationPolicy" if facts.ref.namespace else "ClusterPropagationPolicy"
    left = "; its earlier copies stay on the members, and get no more changes" if facts.binding else ""
    fix = (
        f"create a {kind} with the selector "
        f"{{apiVersion: {facts.ref.api_version}, kind: {facts.ref.kind}, name: {facts.ref.name}}}"
    )
    return _LINK.reported("broken", f"no policy has claimed it{left}", "no-policy", fix).over(
        _near_misses(facts)
    )


def explain(facts: Facts, *, with_rivals: bool) -> Step:
    if policy := facts.policy:
        claimed = _LINK.reported("ok", f"{facts.claim} has claimed it")
        return claimed.over(_rivals(facts, policy) if with_rivals else ())
    if facts.claim:
        return _LINK.inferred(
            "broken",
            f"{facts.claim} claimed it, and no longer exists",
            "controller-idle",
            advice.check_controllers(),
        )
    if facts.binding and (users := bindings.needed_by(facts.binding)):
        return _LINK.reported(
            "ok", f"it needs no policy, since it is a dependency of {some_of(map(str, users))}"
        )
    if facts.binding and labels_of(facts.binding).get("binding.karmada.io/managed-by"):
        return _LINK.reported(
            "ok", "it needs no policy, since another Karmada controller manages its binding"
        )
    return _unclaimed(facts)
