"""Ending the hold of Helm or of the operator. Either would otherwise undo the adoption, or delete what it made."""

from collections.abc import Iterator

from fedctl.base import gitops
from fedctl.base.advice import advised_kubectl
from fedctl.base.objects import Obj, Ref, annotation, dig, holds, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.check.checks import Finding, Problem
from fedctl.config.components import API_SERVER
from fedctl.config.models.state import Adoption
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.lifecycle.adopt.found import HELM_RELEASE, Found

CHECK = "Installer"
OPERATORS_OBJECT = Ref("operator.karmada.io/v1alpha1", "Karmada")
NO_CLEANUP = "operator.karmada.io/disable-cascading-deletion"
_HOOK_ROLES = [Ref("rbac.authorization.k8s.io/v1", kind) for kind in ("ClusterRole", "ClusterRoleBinding")]


def _names_in(host: Cluster, kind: Ref, namespace: str, labels: str = "") -> list[Obj]:
    listed, _ = host.list_with_version(
        kind._replace(namespace=namespace), labels=labels, accept=METADATA_ONLY
    )
    return [obj | {"apiVersion": kind.api_version, "kind": kind.kind} for obj in listed]


def _releases(found: Found) -> list[str]:
    return sorted({annotation(obj, HELM_RELEASE) for obj in found.workloads.values()} - {""})


def holders(host: Cluster, namespace: str, found: Found) -> list[Obj]:
    """The operator's object, or the records of Helm's releases."""
    if found.layout.installer == "the operator":
        name = labels_of(found.workloads[API_SERVER.name]).get(
            "app.kubernetes.io/instance", found.layout.prefix
        )
        return list(filter(None, [host.get(OPERATORS_OBJECT._replace(name=name, namespace=namespace))]))
    if not (releases := _releases(found)):
        return []
    labels = f"owner=helm,name in ({','.join(releases)})"
    return [
        obj for kind in ("Secret", "ConfigMap") for obj in _names_in(host, Ref("v1", kind), namespace, labels)
    ]


def hook_objects(host: Cluster, namespace: str, found: Found) -> list[Ref]:
    """The chart leaves them behind, among them an account that may do anything in the host."""
    prefix = found.layout.prefix
    if found.layout.installer != "Helm":
        return []
    own = (f"{prefix}-config", f"{prefix}-static-resources", f"{prefix}-search-apiservice")
    listed = _names_in(host, Ref("v1", "ConfigMap"), namespace)
    refs = [
        Ref.of(obj) for obj in listed if name_of(obj) in own or name_of(obj).startswith(f"{prefix}-crds-")
    ]
    account = Ref("v1", "ServiceAccount", f"{prefix}-hook-job", namespace)
    # A release of the same name in another namespace may have taken the role over.
    subjects = dig(host.get(_HOOK_ROLES[1]._replace(name=account.name)), "subjects", default=[])
    is_its_own = [subject.get("namespace") for subject in subjects] == [namespace]
    return [*refs, account, *(kind._replace(name=account.name) for kind in _HOOK_ROLES if is_its_own)]


def _keepers(objects: list[Obj]) -> Iterator[Problem]:
    for obj in objects:
        ref = Ref.of(obj)
        if keeper := gitops.keeper_of(obj):
            unmarking = advised_kubectl(keeper.unmarking(f"{ref.kind.lower()}/{ref.name} -n {ref.namespace}"))
            yield Problem(
                f"{keeper.tool} manages {ref}, and would put the old control plane back over fedctl's",
                f"{keeper.way_to_let_go}. Then: {unmarking}",
            )
        elif ref.kind == OPERATORS_OBJECT.kind and (release := annotation(obj, HELM_RELEASE)):
            unmarking = advised_kubectl(f"annotate karmada/{ref.name} -n {ref.namespace} {HELM_RELEASE}-")
            yield Problem(
                f"the Helm release {release} manages {ref}, and an upgrade of it would create that again",
                f"give it the annotation helm.sh/resource-policy=keep, and take it out of the chart. Then: {unmarking}",
            )


def findings(found: Found, holding: list[Obj]) -> list[Finding]:
    objects = [obj for obj in holding if obj["kind"] == OPERATORS_OBJECT.kind]
    kept = _keepers([found.workloads[API_SERVER.name], *objects])
    doubts, ignoring = [], f"pass --ignore-preflight-errors {CHECK}"
    if found.layout.installer == "the operator" and not objects:
        doubts.append(
            Problem(
                "the operator's Karmada object is not in this namespace, so fedctl cannot end the operator's hold",
                f"wherever it is, give it the label {NO_CLEANUP}=true and delete it. Then {ignoring}",
            )
        )
    elif objects and not (holds(objects[0], "Ready") or dig(objects[0], "spec", "suspend")):
        doubts.append(
            Problem(
                f"{Ref.of(objects[0])} is not Ready, so the operator may still be writing",
                f"wait until it is. Or scale the operator to 0, and {ignoring}",
            )
        )
    elif _releases(found) and not holding:
        doubts.append(
            Problem(
                f"the records of the Helm release {_releases(found)[0]} are not in this namespace",
                f"if Helm keeps them elsewhere, delete them there without `helm uninstall`. Then {ignoring}",
            )
        )
    return [
        *(Finding(CHECK, problem, ignorable=False) for problem in kept),
        *(Finding(CHECK, p) for p in doubts),
    ]


def _label_records(gate: Gate, adoption: Adoption, owner: str) -> None:
    def label(ref: Ref) -> None:
        try:
            gate.patch(ref, {"metadata": {"labels": {"owner": owner}}})
        except ApiError as error:
            if error.status != 404:
                raise

    map_at_once(label, [ref for ref in adoption.holders if ref.kind != OPERATORS_OBJECT.kind])


def disarm(gate: Gate, adoption: Adoption) -> None:
    """Helm finds a release by that label. Suspending the operator would not stop a reconciliation that it retries."""
    _label_records(gate, adoption, "fedctl-adoption")
    for ref in adoption.holders:
        if ref.kind == OPERATORS_OBJECT.kind and gate.cluster.get(ref):
            gate.patch(ref, {"metadata": {"labels": {NO_CLEANUP: "true"}}})
            gate.delete(ref)
            try:
                # The operator may be stopped, or suspended, and so never remove it.
                gate.patch(ref, {"metadata": {"finalizers": None}})
            except ApiError as error:
                if error.status != 404:
                    raise


def rearm(gate: Gate, adoption: Adoption) -> None:
    """The operator's object is put back with the other copies."""
    _label_records(gate, adoption, "helm")
