"""The objects that Karmada ignores, without an event or a status to say so."""

import contextlib
import re

from fedctl.base.advice import advised
from fedctl.base.objects import Ref, dig, labels_of
from fedctl.config.evictions import has_gate
from fedctl.config.models.member import EXECUTION_PREFIX
from fedctl.workloads import advice
from fedctl.workloads.why.facts import Facts
from fedctl.workloads.why.steps import Link, Step

_LINK = Link("object")
_RESERVED = ("karmada-system", "karmada-cluster")
_OWN_GROUPS = ("cluster", "policy", "work", "config", "networking", "autoscaling", "remedy", "apps")
_ALWAYS_SKIPPED = "events.k8s.io;v1/Event;coordination.k8s.io/v1"
_NAMESPACES, _APIS = "skipped-propagating-namespaces", "skipped-propagating-apis"
_CLAIMED_BY = "resourcetemplate.karmada.io/claimed-by"
_NOT_COPIED = "namespace.karmada.io/skip-auto-propagation"


def is_namespace(ref: Ref) -> bool:
    return ref[:2] == ("v1", "Namespace")


def _skipping_api(rules: str, ref: Ref) -> str:
    """A rule is GROUP, GROUP/VERSION or GROUP/VERSION/KIND,KIND..., where the core group is just v1."""
    for rule in filter(None, rules.split(";")):
        api_version, _, kinds = rule.rpartition("/")
        names_it = api_version == ref.api_version and ref.kind in kinds.split(",")
        if (
            names_it
            or rule == ref.api_version.rpartition("/")[0]
            or (api_version and rule == ref.api_version)
        ):
            return rule
    return ""


def _skipping_pattern(facts: Facts, namespace: str) -> str:
    given = facts.arguments
    for pattern in given.items(_NAMESPACES) if given and _NAMESPACES in given.values else ["kube-.*"]:
        with contextlib.suppress(re.error):
            if re.fullmatch(pattern, namespace):
                return pattern
    return ""


def _by_namespace(facts: Facts, namespace: str) -> Step | None:
    elsewhere = "use another namespace"
    if namespace in _RESERVED or namespace.startswith(EXECUTION_PREFIX):
        text = f"Karmada reserves the namespace {namespace}, and propagates nothing in it"
        return _LINK.inferred("broken", text, "skipped-namespace", elsewhere)
    if pattern := _skipping_pattern(facts, namespace):
        has = "has" if facts.arguments else "has by default"
        text = f"Karmada skips the namespace {namespace}: karmada-controller-manager {has} --{_NAMESPACES}={pattern}"
        return _LINK.inferred("broken", text, "skipped-namespace", f"{elsewhere}, or change that argument")
    return None


def _of_a_multi_cluster_service(facts: Facts) -> Step:
    """Its own controller acts on it, and only with a feature gate."""
    ref, given, reported = facts.ref, facts.arguments, dig(facts.template, "status", "conditions", default=[])
    if has_gate(given, ref.kind, "AllAlpha") if given else reported:
        if failed := next((entry for entry in reported if entry["status"] != "True"), None):
            return _LINK.reported(
                "broken",
                f"{failed['reason']}: {failed['message']}",
                "policy-failed",
                advice.edit("correct it", ref),
            )
        service = Ref("v1", "Service", ref.name, ref.namespace)
        return _LINK.inferred(
            "note",
            f"it stays in the control plane, and has Karmada send the {service}",
            "",
            advice.why(service),
        )
    # A new value of this argument replaces the stored one.
    others = [g for g in (given.items("feature-gates") if given else []) if g.partition("=")[0] != ref.kind]
    gates = ",".join([*dict.fromkeys(others), f"{ref.kind}=true"])
    text = (
        f"karmada-controller-manager {'has' if given else 'has by default'} the feature gate {ref.kind} off"
    )
    keep = "" if given else "keep any gates that you have set, and "
    fix = f"{keep}turn it on: {advised(f'init --karmada-controller-manager-extra-args=--feature-gates={gates}')}"
    return _LINK.inferred("broken", text, "feature-gate", fix)


def _by_kind(facts: Facts) -> Step | None:
    ref = facts.ref
    if ref.key[:2] == ("networking.karmada.io", "MultiClusterService"):
        return _of_a_multi_cluster_service(facts)
    if ref.group in (f"{group}.karmada.io" for group in _OWN_GROUPS):
        text = f"a {ref.kind} is one of Karmada's own objects, which stay in the control plane"
        return _LINK.inferred("broken", text, "skipped-kind", "ask about an object that it applies to")
    if _skipping_api(_ALWAYS_SKIPPED, ref):
        text = f"Karmada never propagates a {ref.kind} of {ref.api_version}"
        return _LINK.inferred("broken", text, "skipped-kind", "create it on the members directly")
    if facts.arguments and (rule := _skipping_api(facts.arguments.last(_APIS), ref)):
        text = f"Karmada skips every {ref.kind}: karmada-controller-manager has --{_APIS}={rule}"
        return _LINK.inferred("broken", text, "skipped-kind", f"take {rule} out of that argument")
    return None


def _by_label(facts: Facts) -> Step | None:
    labels = labels_of(facts.template)
    if owner := labels.get(_CLAIMED_BY):
        text = f"it has the label {_CLAIMED_BY}={owner}, so no policy may claim it"
        fix = f"if no {owner} uses it, remove the label; {advice.kubectl('label', facts.ref, f'{_CLAIMED_BY}-')}"
        return _LINK.inferred("broken", text, "claimed-by-other", fix)
    if is_namespace(facts.ref) and labels.get(_NOT_COPIED, "").lower() == "true":
        text = f"it has the label {_NOT_COPIED}=true, and no policy selects it"
        fix = f"remove the label; {advice.kubectl('label', facts.ref, f'{_NOT_COPIED}-')}"
        return _LINK.inferred("broken", text, "skipped-namespace", fix)
    return None


def obstacle(facts: Facts) -> Step | None:
    if since := dig(facts.template, "metadata", "deletionTimestamp"):
        finalizers = ", ".join(dig(facts.template, "metadata", "finalizers", default=[])) or "none"
        text = f"it has been waiting to be deleted since {since}; its finalizers: {finalizers}"
        return _LINK.reported("broken", text, "deleting", "create it again once it is gone")
    if facts.claim or facts.binding:
        return None
    namespace = facts.ref.name if is_namespace(facts.ref) else facts.ref.namespace
    return (_by_namespace(facts, namespace) if namespace else None) or _by_kind(facts) or _by_label(facts)
