"""Which override policies should change an object for a member, and which ones did."""

import json
from collections.abc import Iterator

from fedctl.base.objects import Obj, Ref, annotation
from fedctl.workloads import advice
from fedctl.workloads.bindings import CLUSTER_OVERRIDES, OVERRIDES, without_blanks
from fedctl.workloads.overriding import overriders_for
from fedctl.workloads.selectors import differences, selectors_of, specificity
from fedctl.workloads.why.facts import Facts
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
        ref, (changes, why_none) = Ref.of(policy), overriders_for(policy, facts.members[member])
        is_applied = sorted(map(_fingerprint, changes)) == sorted(map(_fingerprint, applied.get(ref, [])))
        if not changes:
            yield _LINK.inferred("note", f"{ref} has no rule for {member}: {why_none}")
        elif not (is_applied and is_work_current) and (failure := _failure(facts, ref, member)):
            yield failure
        elif is_applied:
            yield _LINK.reported("ok", f"{ref} was applied")
        elif is_work_current:
            yield _LINK.inferred(
                "stale",
                f"{ref} has not been applied in its present form",
                "work-outdated",
                advice.check_controllers(),
            )


def _fingerprint(overriders: Obj) -> str:
    return json.dumps(without_blanks(overriders), sort_keys=True)
