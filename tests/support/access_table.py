"""Every verb, on every kind of object that a member or the control plane has."""

import json
from typing import NamedTuple

from fedctl.base.objects import Ref
from fedctl.base.parallel import map_at_once
from fedctl.cert.request import request_object, signing_request
from fedctl.kube.errors import ApiError
from fedctl.kube.paths import path_of
from fedctl.manifests import member as manifests
from fedctl.member.cluster.lookup import cluster_ref
from tests.support.newcomer import SECRETS, named

RBAC, ADMISSION = "rbac.authorization.k8s.io/v1", "admissionregistration.k8s.io/v1"
VERBS = ("get", "list", "watch", "create", "update", "patch", "apply", "delete", "deletecollection")


class Subject(NamedTuple):
    obj: dict
    subresource: str = ""


def work(member, name="payroll", *manifests_, **metadata):
    content = manifests_ or [
        named("v1", "Secret", name, "default", stringData={"password": "for one member"})
    ]
    spec = {"workload": {"manifests": list(content)}, "suspendDispatching": True}
    namespace = manifests.execution_space(member)
    return named("work.karmada.io/v1alpha1", "Work", name, namespace, spec=spec, metadata=metadata)


def _as_stored(admin, obj):
    """It is made if it is missing, so that no attempt fails for that reason."""
    return admin.get(Ref.of(obj)) or admin.create(obj)


def of_member(admin, name):
    cluster, space = admin.get(cluster_ref(name)), manifests.execution_space(name)
    about = {"kind": "Cluster", "name": name, "apiVersion": cluster["apiVersion"]}
    owned = {
        "token": named("v1", "Secret", name, SECRETS),
        "impersonator": named("v1", "Secret", f"{name}-impersonator", SECRETS),
        "namespace": named("v1", "Namespace", space),
        "Work": work(name),
        "heartbeat": named("coordination.k8s.io/v1", "Lease", name, SECRETS),
        "leader Lease": named("coordination.k8s.io/v1", "Lease", f"karmada-agent-{name}", SECRETS),
        "Event": named("v1", "Event", f"{name}.1", "default", involvedObject=about),
    }
    stored = {what: Subject(_as_stored(admin, obj)) for what, obj in owned.items()}
    roles = {
        f"{obj['kind']} {obj['metadata']['name'].rpartition(':')[2]}": Subject(obj)
        for obj in manifests.agent_roles(name, SECRETS)
    }
    return {
        "Cluster": Subject(cluster),
        "Cluster's status": Subject(cluster, "status"),
        "proxy": Subject(cluster, "proxy/version"),
        "Work's status": Subject(stored["Work"].obj, "status"),
        **stored,
        **roles,
    }


def of_control_plane(admin, token):
    placement = {"resourceSelectors": [{"apiVersion": "v1", "kind": "Secret", "name": "none"}]}
    generators_request, _ = signing_request(manifests.GENERATOR, manifests.AGENT_GROUP)
    existing = {
        "token": Ref("v1", "Secret", f"bootstrap-token-{token[:6]}", "kube-system"),
        "marker": Ref("v1", "ConfigMap", "fedctl-install", "kube-system"),
        "agents' defaults": Ref("v1", "ConfigMap", "fedctl-agent-defaults", "kube-public"),
        "namespace": Ref("v1", "Namespace", "kube-system"),
        "administrator's binding": Ref(RBAC, "ClusterRoleBinding", "fedctl-admin"),
        "generator's role": Ref(RBAC, "ClusterRole", "system:karmada:agent-rbac-generator"),
        "admission policy": Ref(ADMISSION, "ValidatingAdmissionPolicy", "fedctl-agents"),
        "CRD": Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition", "works.work.karmada.io"),
        "APIService": Ref("apiregistration.k8s.io/v1", "APIService", "v1alpha1.cluster.karmada.io"),
        "Service": Ref("v1", "Service", "kubernetes", "default"),
    }
    made = {
        "Lease": named("coordination.k8s.io/v1", "Lease", "karmada-scheduler", "karmada-system"),
        "signing requests": request_object("any", generators_request, 600, {}),
        "user's Secret": named("v1", "Secret", "payroll", "default"),
        "policy": named("policy.karmada.io/v1alpha1", "ClusterPropagationPolicy", "payroll", spec=placement),
    }
    return {
        **{what: Subject(admin.get(ref)) for what, ref in existing.items()},
        **{what: Subject(_as_stored(admin, obj)) for what, obj in made.items()},
        "webhook": Subject(named(ADMISSION, "MutatingWebhookConfiguration", "fedctl-member-filter")),
    }


def _request(verb, subject):
    obj, ref = subject.obj, Ref.of(subject.obj)
    one, every = f"{path_of(ref)}/{subject.subresource}".rstrip("/"), path_of(ref._replace(name=""))
    kept = {key: obj["metadata"][key] for key in ("name", "namespace", "labels") if key in obj["metadata"]}
    sent, dry = obj | {"metadata": kept}, {"dryRun": "All"}
    edit = {"metadata": {"annotations": {"edited": "yes"}}}
    edited = obj | {"metadata": obj["metadata"] | edit["metadata"]}
    applying = dry | {"fieldManager": "newcomer", "force": "true"}
    return {
        "get": ("GET", one, {}),
        "list": ("GET", every, {}),
        "watch": ("GET", every, {"query": {"watch": "true", "timeoutSeconds": "1"}}),
        "create": ("POST", one if subject.subresource else every, {"query": dry, "body": sent}),
        "update": ("PUT", one, {"query": dry, "body": edited}),
        "patch": ("PATCH", one, {"query": dry, "body": edit, "content_type": "application/merge-patch+json"}),
        "apply": (
            "PATCH",
            one,
            {"query": applying, "body": sent, "content_type": "application/apply-patch+yaml"},
        ),
        "delete": ("DELETE", one, {"query": dry}),
        "deletecollection": ("DELETE", every, {"query": dry}),
    }[verb]


def _is_allowed(caller, verb, subject):
    """Any answer but a 403 counts, except a list that leaves the object out."""
    method, path, options = _request(verb, subject)
    try:
        answer = caller.request(method, path, retry_for=0, **options)
    except ApiError as error:
        return error.status != 403
    name = json.dumps(subject.obj["metadata"]["name"])
    is_filtered = verb in ("list", "watch") and subject.obj["kind"] == "Cluster"
    return not is_filtered or name in answer.data.decode()


def allowed(caller, subjects):
    """As "VERB WHAT". Every write is a dry run, which passes through admission and the filter like a real one."""
    attempts = [(verb, what) for what in subjects for verb in VERBS]
    verdicts = map_at_once(lambda attempt: _is_allowed(caller, attempt[0], subjects[attempt[1]]), attempts)
    return {" ".join(attempt) for attempt, verdict in zip(attempts, verdicts, strict=True) if verdict}
