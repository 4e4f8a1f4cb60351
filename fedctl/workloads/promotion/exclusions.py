"""The objects of a member that Karmada must not manage, each with the reason."""

from fedctl.base import gitops
from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref, annotation, dig, labels_of
from fedctl.member.cluster import works
from fedctl.workloads import advice
from fedctl.workloads.inventory import owners_of
from fedctl.workloads.promotion.result import Left
from fedctl.workloads.promotion.survey import HELM_RELEASE, Survey

_IN_EVERY_NAMESPACE = {
    "ServiceAccount": ("default",),
    "ConfigMap": ("kube-root-ca.crt", "openshift-service-ca.crt", "istio-ca-root-cert"),
}
_SYSTEM_KINDS = ("Node", "Endpoints", "EndpointSlice", "Event", "Lease", "ControllerRevision")
_SYSTEM_SECRETS = ("kubernetes.io/service-account-token", "helm.sh/release.v1")
_ACT_ON_THEIR_SERVER = (
    "admissionregistration.k8s.io",
    "apiregistration.k8s.io",
    "flowcontrol.apiserver.k8s.io",
)
_WRITERS = {
    "cert-manager.io/certificate-name": "cert-manager",
    "reconcile.external-secrets.io/data-hash": "External Secrets",
}
"""By the annotation that shows each."""


def why_skipped(obj: Obj, survey: Survey) -> str:
    """For what nobody would expect to be promoted. Empty for anything else."""
    ref, labels = Ref.of(obj), labels_of(obj)
    if owners := owners_of(obj):
        return f"the {owners[0]['kind']} {owners[0]['name']} owns it"
    if survey.is_a_stateful_sets(ref):
        return "a StatefulSet made it, and keeps it on this member"
    is_the_systems = (
        ref.name in _IN_EVERY_NAMESPACE.get(ref.kind, ())
        or ref == ("v1", "Service", "kubernetes", "default")
        or (ref.kind in _SYSTEM_KINDS and not _is_written_by_hand(ref, survey))
        or (ref.kind == "Secret" and obj.get("type") in _SYSTEM_SECRETS)
        or ref.name.startswith("system:")
        or ref.group.endswith(".karmada.io")
        or "kubernetes.io/bootstrapping" in labels
        or labels.get("karmada.io/system") == "true"
        or labels.get("owner") == "helm"
        or annotation(obj, "control-plane.alpha.kubernetes.io/leader")
    )
    return (
        "it belongs to the cluster itself" if is_the_systems else "it is being deleted" * works.is_ending(obj)
    )


def _is_written_by_hand(ref: Ref, survey: Survey) -> bool:
    """Kubernetes keeps no Endpoints for a Service without a selector."""
    service = survey.copy_of(ref._replace(kind="Service")) if ref.kind == "Endpoints" else None
    return bool(service and not dig(service, "spec", "selector") and ref.name != "kubernetes")


def _manager(obj: Obj, survey: Survey) -> Left | None:
    ref, there = Ref.of(obj), f"in the member {survey.name}: kubectl"
    if keeper := gitops.keeper_of(obj):
        step = f"{keeper.way_to_let_go}. Then, {there} {keeper.unmarking(advice.naming(ref))}"
        reason = f"{keeper.tool} manages it on {survey.name}, and would fight Karmada over it"
        return Left(ref, reason, step, "refused")
    for tool in (tool for key, tool in _WRITERS.items() if annotation(obj, key)):
        return Left(ref, f"{tool} writes it on {survey.name}, and Karmada would undo that")
    if records := survey.helm_records_of(obj):
        reason = f"the Helm release {annotation(obj, HELM_RELEASE)} manages it on {survey.name}"
        step = f"make Helm forget the release, which leaves its objects running; {there} delete {records}"
        return Left(ref, f"{reason}, and would fight Karmada over it", step, "refused")
    return None


def _is_converted(definition: Obj) -> bool:
    return bool(dig(definition, "spec", "conversion", "strategy") == "Webhook")


def _of_its_kind(obj: Obj, survey: Survey, *, is_named: bool) -> str:
    ref = Ref.of(obj)
    if ref[:2] == ("v1", "Namespace"):
        return "deleting its template would delete all that it holds; promote its objects with --all"
    if ref.group in _ACT_ON_THEIR_SERVER:
        return "as a template, it would also act on the control plane's own API server"
    if ref.kind == "CustomResourceDefinition" and _is_converted(obj):
        return "it needs a conversion webhook, which the control plane cannot reach"
    subjects = obj.get("subjects") or [] if ref.group == "rbac.authorization.k8s.io" else []
    if people := [subject["name"] for subject in subjects if subject["kind"] != "ServiceAccount"]:
        return f"as a template, it would give {people[0]} the same rights in the control plane"
    if ref.key[:2] in (("batch", "Job"), ("", "Pod")):
        if dig(obj, "spec", "ttlSecondsAfterFinished") is not None:
            return "Karmada would take away its ttlSecondsAfterFinished"
        return "Karmada would start it again once it is cleaned up; name it to promote it all the same" * (
            not is_named
        )
    if ref.key in survey.autoscaled and ref.key[:2] != ("apps", "Deployment"):
        return f"an autoscaler sets its replicas on {survey.name}, and Karmada leaves that only to a Deployment's"
    return ""


def _of_its_definition(obj: Obj, definition: Obj) -> str:
    if _is_converted(definition):
        return "its CRD needs a conversion webhook, which the control plane cannot reach"
    name = obj["apiVersion"].rpartition("/")[2]
    version = next((entry for entry in definition["spec"]["versions"] if entry["name"] == name), None)
    if obj.get("status") and dig(version, "subresources", "status") is None:
        return "its CRD has no status subresource, so Karmada would erase its status"
    return ""


def obstacle(obj: Obj, survey: Survey, *, is_named: bool) -> Left | None:
    ref = Ref.of(obj)
    if works.is_managed(obj):
        reason = f"it has Karmada's marks on {survey.name}, though the control plane has no template for it"
        return Left(ref, reason, advised("orphans adopt", advice.naming(ref)))
    definition = survey.definition_of(Ref(*ref[:2]))
    reason = _of_its_kind(obj, survey, is_named=is_named) or (
        _of_its_definition(obj, definition) if definition else ""
    )
    return _manager(obj, survey) or (Left(ref, reason) if reason else None)
