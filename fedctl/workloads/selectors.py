"""Whether a policy selects an object or a member, and if not, why. Each reason is empty for a match."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator, Mapping

from fedctl.base.objects import Obj, Ref, dig, labels_of, name_of
from fedctl.base.text import some_of

SPECIFICITY = ("not at all", "by kind", "by label", "by name")


def _requirements(selector: Obj) -> Iterator[Obj]:
    for key, value in (selector.get("matchLabels") or {}).items():
        yield {"key": key, "operator": "In", "values": [value]}
    yield from selector.get("matchExpressions") or []


def requirement_text(requirement: Obj) -> str:
    """In the syntax of a label selector."""
    key, operator, values = requirement["key"], requirement["operator"], requirement.get("values") or []
    if operator in ("Exists", "DoesNotExist"):
        return str(key) if operator == "Exists" else f"!{key}"
    if len(values) == 1:
        return f"{key}{'=' if operator == 'In' else '!='}{values[0]}"
    return f"{key} {operator.lower()} ({','.join(values)})"


def selector_text(selector: Obj) -> str:
    return ",".join(map(requirement_text, _requirements(selector)))


def _unmet(requirement: Obj, has: Collection[str]) -> str:
    """`has` is what there is under the requirement's key. A member may be in several zones."""
    operator, key = requirement["operator"], requirement["key"]
    is_listed = any(value in has for value in requirement.get("values") or [])
    is_met = {"In": is_listed, "NotIn": not is_listed, "Exists": bool(has), "DoesNotExist": not has}.get(
        operator
    )
    found = f"{key}={','.join(has)}" if has else f"no {key}"
    return "" if is_met else f"asks for {requirement_text(requirement)}, and it has {found}"


def label_mismatch(selector: Obj, labels: Mapping[str, str]) -> str:
    unmet = (
        _unmet(rule, [labels[rule["key"]]] if rule["key"] in labels else [])
        for rule in _requirements(selector)
    )
    return next(filter(None, unmet), "")


def location_of(member: Obj, field: str) -> list[str]:
    value = dig(member, "spec", "zones" if field == "zone" else field) or []
    return [value] if isinstance(value, str) else list(value)


def affinity_mismatch(affinity: Obj, member: Obj) -> str:
    if name_of(member) in (affinity.get("exclude") or []):
        return "exclude names it"
    if (names := affinity.get("clusterNames")) and name_of(member) not in names:
        return f"clusterNames has only {some_of(names)}"
    if unmet := label_mismatch(affinity.get("labelSelector") or {}, labels_of(member)):
        return f"labelSelector {unmet}"
    for rule in dig(affinity, "fieldSelector", "matchExpressions", default=[]):
        if unmet := _unmet(rule, location_of(member, rule["key"])):
            return f"fieldSelector {unmet}"
    return ""


def differences(selector: Obj, obj: Obj) -> dict[str, str]:
    """What keeps a resource selector from the object, by the selector's field."""
    ref = Ref.of(obj)
    actual = {"apiVersion": ref.api_version, "kind": ref.kind, "namespace": ref.namespace, "name": ref.name}
    found = {
        field: f"selects the {field} {selector[field]}, not {value or 'none'}"
        for field, value in actual.items()
        if selector.get(field) and selector[field] != value
    }
    # A name makes Karmada ignore the labels.
    if not selector.get("name") and (
        unmet := label_mismatch(selector.get("labelSelector") or {}, labels_of(obj))
    ):
        found["labelSelector"] = f"has a labelSelector that {unmet}"
    return found


def selectors_of(policy: Obj) -> list[Obj]:
    return list(dig(policy, "spec", "resourceSelectors", default=[]))


def specificity(policy: Obj, obj: Obj) -> int:
    """An index into SPECIFICITY, for the best of its selectors."""
    if Ref.of(policy).namespace not in ("", Ref.of(obj).namespace):
        return 0
    matching = (
        entry
        for entry in selectors_of(policy)
        if entry.get("name", "") in ("", name_of(obj)) and not differences(entry, obj)
    )
    return max(
        (3 if entry.get("name") else 2 if "labelSelector" in entry else 1 for entry in matching), default=0
    )


def priority_of(policy: Obj) -> int:
    return int(dig(policy, "spec", "priority", default=0))


def rank(policy: Obj, obj: Obj) -> tuple[bool, int, int, str]:
    """Of the propagation policies that select an object, the lowest claims it."""
    return not Ref.of(policy).namespace, -priority_of(policy), -specificity(policy, obj), name_of(policy)


def claimants(policies: Iterable[Obj], obj: Obj) -> list[Obj]:
    """The best first."""
    found = (p for p in policies if specificity(p, obj) and not dig(p, "metadata", "deletionTimestamp"))
    return sorted(found, key=lambda policy: rank(policy, obj))


class Index:
    """Finds the policies that may select an object, without asking each of thousands."""

    def __init__(self, policies: Iterable[Obj]) -> None:
        self._by_name: dict[tuple[str, str], dict[Ref, Obj]] = defaultdict(dict)
        for policy in policies:
            for entry in selectors_of(policy) or [{}]:
                self._by_name[Ref.of(policy).namespace, entry.get("name", "")][Ref.of(policy)] = policy

    def near(self, obj: Obj) -> list[Obj]:
        ref = Ref.of(obj)
        groups = (
            self._by_name.get((scope, name), {}) for scope in {"", ref.namespace} for name in ("", ref.name)
        )
        return list({key: policy for group in groups for key, policy in group.items()}.values())


def tolerates(toleration: Obj, taint: Obj) -> bool:
    is_about_it = all(toleration.get(field) in (None, "", taint.get(field)) for field in ("key", "effect"))
    operator = toleration.get("operator") or "Equal"
    has_value = operator == "Equal" and toleration.get("value", "") == taint.get("value", "")
    return is_about_it and (operator == "Exists" or has_value)
