"""Which override policies change an object for a member, and the manifest that the member then gets."""

from collections.abc import Iterable, Iterator

import jsonpatch
import jsonpointer

from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.workloads.selectors import affinity_mismatch, selectors_of, specificity


class OverrideError(Exception):
    """Karmada cannot apply it either, and leaves that member's Work as it is."""


def selecting(overrides: Iterable[Obj], obj: Obj) -> list[Obj]:
    """In the order in which Karmada applies them."""
    namespace = Ref.of(obj).namespace
    ranked = [
        (bool(scope), specificity(policy, obj) if selectors_of(policy) else 1, name_of(policy), policy)
        for policy in overrides
        if (scope := Ref.of(policy).namespace) in ("", namespace)
    ]
    return [policy for _, rank, _, policy in sorted(ranked, key=lambda entry: entry[:3]) if rank]


def overriders_for(policy: Obj, member: Obj) -> tuple[list[Obj], str]:
    """Those of the rules that target the member; and if none does, why."""
    rules = dig(policy, "spec", "overrideRules") or [policy["spec"]]
    reasons = [affinity_mismatch(rule.get("targetCluster") or {}, member) for rule in rules]
    changes = [
        rule.get("overriders") or {} for rule, reason in zip(rules, reasons, strict=True) if not reason
    ]
    return changes, "" if changes else reasons[0]


def _with_metadata(obj: Obj, section: str, entry: Obj) -> Obj:
    present, given = dig(obj, "metadata", section, default={}), entry["value"]
    if entry["operator"] == "remove":
        changed = {key: value for key, value in present.items() if key not in given}
    else:
        changed = present | {k: v for k, v in given.items() if entry["operator"] == "add" or k in present}
    return obj | {"metadata": obj["metadata"] | {section: changed}}


def _steps(overriders: Obj) -> Iterator[Obj]:
    for entry in overriders.get("plaintext") or []:
        yield {"op": entry["operator"], "path": entry["path"], "value": entry.get("value")}


def overridden(obj: Obj, policies: Iterable[Obj], member: Obj) -> Obj:
    """Only the overriders that can change its replicas, its labels or what it needs. Images and commands cannot."""
    for policy in policies:
        for overriders in overriders_for(policy, member)[0]:
            for section in ("labels", "annotations"):
                for entry in overriders.get(f"{section}Overrider") or []:
                    obj = _with_metadata(obj, section, entry)
            try:
                obj = jsonpatch.apply_patch(obj, list(_steps(overriders)))
            except (jsonpatch.JsonPatchException, jsonpointer.JsonPointerException, TypeError):
                # The library's message would quote the object, which may be a Secret.
                raise OverrideError(f"{Ref.of(policy)} cannot be applied for {name_of(member)}") from None
    return obj
