"""A stand-in for a control plane and its members that only stores objects. No controller or scheduler runs."""

import contextlib
import copy
import functools
import json
import threading
import uuid
from unittest import mock

from fedctl.base.objects import Ref, dig
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster, Response
from fedctl.kube.paths import path_of, plural_of
from fedctl.manifests import crds
from fedctl.member.cluster import inspection
from fedctl.member.cluster.plane import Plane
from fedctl.workloads import bindings
from fedctl.workloads.forecast.forecaster import Forecaster
from fedctl.workloads.inventory import replicas_of, with_replicas
from fedctl.workloads.preview.files import manifests_in
from fedctl.workloads.preview.previewing import preview
from tests.support import stand_in_api
from tests.support.placing import deployment, owned_by, thing

SERVED = {
    "v1": ["Namespace", "Secret", "ConfigMap", "Service", "PersistentVolumeClaim"],
    "apps/v1": ["Deployment", "StatefulSet"],
    "batch/v1": ["Job", "CronJob"],
    "policy/v1": ["PodDisruptionBudget"],
    "example.test/v1": ["Widget"],
    "apiextensions.k8s.io/v1": ["CustomResourceDefinition"],
}
TRUE = {"status": "True"}
ALWAYS_SERVED = (
    *(bindings.CLUSTER_POLICIES, bindings.CLUSTER_OVERRIDES, Ref("v1", "Namespace")),
    *(Ref(kind.api_version, kind.kind, "", "any") for kind in (bindings.POLICIES, bindings.OVERRIDES)),
    *(
        Ref("v1", "ConfigMap", "", "any"),
        Ref("v1", "Secret", "", "any"),
        Ref("apps/v1", "Deployment", "", "any"),
    ),
)


@functools.cache
def published_schemas():
    """Karmada's own, and of a Deployment only how its containers and their variables merge."""
    by_name = {"x-kubernetes-patch-merge-key": "name"}
    is_open = {"x-kubernetes-preserve-unknown-fields": True}
    deployments = by_name | {"items": is_open | {"properties": {"env": by_name}}}
    for key in ("containers", "spec", "template", "spec"):
        deployments = is_open | {"properties": {key: deployments}}
    found = {("apps", "v1", "Deployment"): deployments}
    for spec in (crd["spec"] for crd in crds.bundled() if crd["spec"]["group"] == "policy.karmada.io"):
        (version,) = spec["versions"]
        found[spec["group"], version["name"], spec["names"]["kind"]] = version["schema"]["openAPIV3Schema"]
    return {
        kind: schema
        | {"x-kubernetes-group-version-kind": [{"group": group, "version": version, "kind": kind}]}
        for (group, version, kind), schema in found.items()
    }


class StandInCluster(Cluster):
    def __init__(self, objects=(), forbidden=()):
        """`forbidden` are plurals."""
        self.target = Target("https://stand-in")
        self.name, self.cancel, self._forbidden = "stand-in", threading.Event(), forbidden
        self.objects = {}
        for obj in copy.deepcopy(list(objects)):
            obj["metadata"] = {"uid": str(uuid.uuid4()), "resourceVersion": "1", "generation": 1} | obj[
                "metadata"
            ]
            obj["metadata"].setdefault("managedFields", [])
            self.objects[path_of(Ref.of(obj))] = obj

    def _discovery(self, path):
        kinds = {}
        for ref in (*ALWAYS_SERVED, *map(Ref.of, self.objects.values())):
            entry = {
                "name": plural_of(ref.kind),
                "kind": ref.kind,
                "namespaced": bool(ref.namespace),
                "verbs": ["list"],
            }
            kinds.setdefault(ref.api_version, {})[ref.kind] = entry
        groups = [
            {"name": name.partition("/")[0], "versions": [{"groupVersion": name}]}
            for name in kinds
            if "/" in name
        ]
        answers = {"/api": {"versions": ["v1"]}, "/apis": {"groups": groups}, "/api/v1": {"resources": []}}
        for name, served in kinds.items():
            answers[f"/apis/{name}" if "/" in name else f"/api/{name}"] = {"resources": list(served.values())}
        return answers.get(path)

    def request(self, method, path, *, query=None, body=None, content_type="", **_):
        if path.rpartition("/")[2] in self._forbidden:
            status, answer = 403, {"reason": "Forbidden"}
        elif path.startswith("/openapi/v3/"):
            status, answer = 200, {"components": {"schemas": published_schemas()}}
        elif path.count("/") <= 3 and (answer := self._discovery(path)):
            status = 200
        else:
            status, answer = stand_in_api.answer(self.objects, method, path, query or {}, body, content_type)
        response = Response(status, {}, json.dumps(answer).encode(), self.name)
        if status >= 300:
            raise response.refusal(f"{method} {path}")
        return response


class StandInFederation:
    def __init__(self, in_the_plane, on_members=None, forbidden=()):
        """A member that `on_members` leaves out cannot be seen."""
        self.plane = Plane(StandInCluster(in_the_plane, forbidden), "https://stand-in")
        self.members = {name: StandInCluster(objects) for name, objects in (on_members or {}).items()}

    def reachable(self):
        def view_of(_plane, cluster, _given=None):
            return contextlib.nullcontext(self.members.get(cluster["metadata"]["name"]))

        return mock.patch.object(inspection, "view_of", view_of)

    def forecaster(self):
        forecaster = Forecaster(self.plane)
        forecaster.foresee = self.reachable()(forecaster.foresee)
        return forecaster

    def foresee(self, proposal):
        return self.forecaster().foresee(proposal)

    def preview(self, path, *, deletes=False, namespace=""):
        with self.reachable():
            return preview(
                self.plane, manifests_in([str(path)], is_recursive=False), namespace, deletes=deletes
            )


def member(name, ready="True", labels=None, **spec):
    status = {
        "apiEnablements": [
            {"groupVersion": group, "resources": [{"kind": kind, "name": plural_of(kind)} for kind in kinds]}
            for group, kinds in SERVED.items()
        ],
        "conditions": [{"type": "Ready", "status": ready}],
        "resourceSummary": {"allocatable": {"pods": "100"}},
    }
    return thing("cluster.karmada.io/v1alpha1", "Cluster", name, labels=labels, spec=spec, status=status)


def gpu_member(name):
    """With grades for CPU and memory alone, as Karmada's defaults are."""
    ranges = [{"name": "cpu", "min": "0", "max": "9223372036854775807"}]
    ranges += [ranges[0] | {"name": "memory"}]
    made = member(name, resourceModels=[{"grade": 0, "ranges": ranges}], syncMode="Pull")
    made["status"]["resourceSummary"] = {
        "allocatable": {"pods": "100", "nvidia.com/gpu": "8"},
        "allocatableModelings": [{"grade": 0, "count": 1}],
    }
    return made


def gpu_workload(namespace, name="web", replicas=2):
    asked = {"nvidia.com/gpu": "1"}
    return deployment(namespace, name, replicas, resources={"requests": asked, "limits": asked})


def claimed(bare):
    ref = bindings.binding_ref(bindings.object_of(bare))
    marks = "propagationpolicy.karmada.io"
    labels = {f"{marks}/permanent-id": "1", "resourcebinding.karmada.io/permanent-id": ref.name}
    made = thing(*ref, labels=labels, spec=bare["spec"])
    notes = {f"{marks}/name": bindings.object_of(bare).name, f"{marks}/namespace": ref.namespace}
    notes[bindings.APPLIED_PLACEMENT] = json.dumps(bare["spec"]["placement"])
    made["metadata"] |= {"generation": 1, "annotations": notes}
    scheduled = {
        "type": "Scheduled",
        "reason": "Success",
        "message": "",
        "lastTransitionTime": "2027-01-01T00:00:00Z",
    }
    return made | {
        "status": bare.get("status", {})
        | {"schedulerObservedGeneration": 1, "conditions": [scheduled | TRUE]}
    }


def binding_of(template, shares, placement, **spec):
    resource = {key: value for key, value in bindings.ref_json(Ref.of(template)).items() if value}
    if replicas := (sum if "replicaScheduling" in placement else max)([0, *shares.values()]):
        spec = {"replicas": replicas} | spec
    for container in dig(template, "spec", "template", "spec", "containers", default=[]):
        if requests := dig(container, "resources", "requests"):
            spec["replicaRequirements"] = {"resourceRequest": requests}
    return claimed(
        bindings.with_shares({"spec": {"resource": resource, "placement": placement, **spec}}, shares)
    )


def sent(template, to, replicas=None, **fields):
    """A member's copy, with Karmada's marks."""
    obj = copy.deepcopy(with_replicas(template, replicas) if replicas else template) | fields
    notes = {"work.karmada.io/namespace": f"karmada-es-{to}", "work.karmada.io/name": work_name(obj)}
    obj["metadata"] |= {
        "uid": str(uuid.uuid4()),
        "annotations": obj["metadata"].get("annotations", {}) | notes,
    }
    obj["metadata"]["labels"]["karmada.io/managed"] = "true"
    return obj


def work_name(obj):
    return f"{obj['metadata']['name']}-{obj['kind'].lower()}"


def work_of(manifest, to, **spec):
    made = thing("work.karmada.io/v1alpha1", "Work", work_name(manifest), f"karmada-es-{to}")
    made["metadata"]["finalizers"] = ["karmada.io/execution-controller"]
    return made | {"spec": {"workload": {"manifests": [manifest]}, **spec}}


def with_pods(live, template=None):
    """The copy, and a ready Pod for each of its replicas."""
    template, ref = template or live["spec"]["template"], Ref.of(live)
    status = {"phase": "Running", "conditions": [{"type": "Ready"} | TRUE]}
    pods = [
        thing(
            "v1",
            "Pod",
            f"{ref.name}-{at}",
            ref.namespace,
            template["metadata"]["labels"],
            spec=template["spec"],
            status=status,
        )
        for at in range(replicas_of(live) or 1)
    ]
    return [live, *(owned_by(live, pod) for pod in pods)]
