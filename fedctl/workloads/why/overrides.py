"""Which override policies should change an object for a member, and which ones did."""

import json
from collections.abc import Iterator

from fedctl.base.objects import Obj, Ref, annotation, dig, name_of
from fedctl.workloads import advice
from fedctl.workloads.bindings import without_blanks
from fedctl.workloads.selectors import affinity_mismatch, differences, selectors_of, specificity
from fedctl.workloads.why.claim import CHECK_CONTROLLERS
from fedctl.workloads.why.facts import CLUSTER_OVERRIDES, OVERRIDES, Facts
from fedctl.workloads.why.steps import Link, Step

_LINK = Link("overrides")
_RECORDS = {
    "policy.karmada.io/applied-cluster-overrides": CLUSTER_OVERRIDES,
    "policy.karmada.io/applied-overrides": OVERRIDES,
}


def mistyped(facts: Facts) -> Iterator[Step]:
    """Karmada accepts such a policy, and never applies it."""
    own = facts.ref
    for policy in (policy for policy in facts.overrides if not specificity(policy, facts.template)):
        for index, selector in enumerate(selectors_of(policy)):
            found, served = (
                differences(selector, facts.template),
                facts.kinds.exactly(selector["apiVersion"], own.kind),
            )
            if list(found) == ["apiVersion"] and (
                not served or served.group == own.api_version.rpartition("/")[0]
            ):
                fix = advice.correct_selector(Ref.of(policy), index, "apiVersion", own.api_version)
                yield _LINK.inferred(
                    "broken", f"{Ref.of(policy)} {found['apiVersion']}", "override-api-version", fix
                )


def selecting(facts: Facts) -> list[Obj]:
    """In the order in which Karmada applies them."""
    ranked = [
        (
            bool(Ref.of(policy).namespace),
            specificity(policy, facts.template) if selectors_of(policy) else 1,
            name_of(policy),
            policy,
        )
        for policy in facts.overrides
    ]
    return [policy for _, rank, _, policy in sorted(ranked, key=lambda entry: entry[:3]) if rank]


def _changes_for(policy: Obj, member: Obj) -> tuple[list[Obj], str]:
    """The overriders of the rules that target the member; and if none does, why."""
    rules = dig(policy, "spec", "overrideRules") or [policy["spec"]]
    reasons = [affinity_mismatch(rule.get("targetCluster") or {}, member) for rule in rules]
    changes = [
        rule.get("overriders") or {} for rule, reason in zip(rules, reasons, strict=True) if not reason
    ]
    return changes, "" if changes else reasons[0]


def applied_in(work: Obj | None, namespace: str) -> dict[Ref, list[Obj]]:
    applied: dict[Ref, list[Obj]] = {}
    for key, kind in _RECORDS.items():
        for entry in json.loads(annotation(work, key) or "[]"):
            ref = kind._replace(name=entry["policyName"], namespace=namespace if kind is OVERRIDES else "")
            applied.setdefault(ref, []).append(entry.get("overriders") or {})
    return applied


def _failure(facts: Facts, ref: Ref, member: str) -> Step | None:
    """Only events tell of it, and they expire after an hour."""
    named = f"policy({'/'.join(filter(None, (ref.namespace, ref.name)))}) for cluster({member})"
    if not facts.last_warning("ApplyOverridePolicyFailed", about=named):
        return None
    text = (
        f"{ref} cannot be applied for {member}: {facts.last_warning('SyncWorkFailed') or 'no event says why'}"
    )
    return _LINK.reported("broken", text, "override-failed", advice.edit("correct it", ref))


def explain(facts: Facts, policies: list[Obj], member: str, *, is_work_current: bool) -> Iterator[Step]:
    """It shows no values, which may be secret."""
    applied = applied_in(facts.works.get(member), facts.ref.namespace)
    for policy in policies:
        ref, (changes, why_none) = Ref.of(policy), _changes_for(policy, facts.members[member])
        is_applied = sorted(map(_fingerprint, changes)) == sorted(map(_fingerprint, applied.get(ref, [])))
        if not changes:
            yield _LINK.inferred("note", f"{ref} has no rule for {member}: {why_none}")
        elif not (is_applied and is_work_current) and (failure := _failure(facts, ref, member)):
            yield failure
        elif is_applied:
            yield _LINK.reported("ok", f"{ref} was applied")
        elif is_work_current:
            yield _LINK.inferred(
                "stale", f"{ref} has not been applied in its present form", "work-outdated", CHECK_CONTROLLERS
            )


def _fingerprint(overriders: Obj) -> str:
    return json.dumps(without_blanks(overriders), sort_keys=True)
