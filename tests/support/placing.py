"""Objects and policies for the tests of placement, and a federation to send them to."""

import contextlib
import re
import shlex
from typing import NamedTuple

from fedctl.base.objects import lean
from fedctl.base.progress import Reporter
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.member.cluster.plane import open_plane
from tests.lab.images import IDLE, SHELL_IMAGE
from tests.support.enrolment import Line
from tests.support.fixes import in_a_shell
from tests.support.planes import Plane

PULL, PUSH = "east", "west"
EVENLY = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Weighted"}
BY_ROOM = EVENLY | {"weightPreference": {"dynamicWeight": "AvailableReplicas"}}
RETAINING = {"resourcetemplate.karmada.io/retain-replicas": "true"}
ONE_MEMBER = [{"spreadByField": "cluster", "minGroups": 1, "maxGroups": 1}]


def thing(api_version, kind, name, namespace="", labels=None, **fields):
    metadata = {"name": name, "labels": labels or {}} | ({"namespace": namespace} if namespace else {})
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **fields}


def namespace_object(name, **labels):
    return thing("v1", "Namespace", name, labels=labels)


def config_map(namespace, name="web", labels=None):
    return thing("v1", "ConfigMap", name, namespace, labels, data={"key": "value"})


def deployment(namespace, name="web", replicas=1, labels=None, pod=None, **container):
    containers = [{"name": "main", "image": SHELL_IMAGE, "command": IDLE, **container}]
    template = {
        "metadata": {"labels": {"app": name}},
        "spec": {"containers": containers, "terminationGracePeriodSeconds": 1, **(pod or {})},
    }
    spec = {"replicas": replicas, "selector": {"matchLabels": {"app": name}}, "template": template}
    return thing("apps/v1", "Deployment", name, namespace, labels, spec=spec)


def _pod_template(name, command, **pod):
    containers = [{"name": "main", "image": SHELL_IMAGE, "command": command}]
    spec = {"containers": containers, "terminationGracePeriodSeconds": 1, **pod}
    return {"metadata": {"labels": {"app": name}}, "spec": spec}


def job(namespace, name="migrate", command=("true",), **spec):
    template = _pod_template(name, list(command), restartPolicy="Never")
    return thing("batch/v1", "Job", name, namespace, spec={"template": template, **spec})


def cron_job(namespace, name="report", schedule="0 0 29 2 *", **pod):
    template = {"spec": {"template": _pod_template(name, IDLE, restartPolicy="Never", **pod)}}
    return thing("batch/v1", "CronJob", name, namespace, spec={"schedule": schedule, "jobTemplate": template})


def owned_by(owner, obj):
    reference = {key: owner[key] for key in ("apiVersion", "kind")} | {"controller": True}
    reference |= {key: owner["metadata"][key] for key in ("name", "uid")}
    return obj | {"metadata": obj["metadata"] | {"ownerReferences": [reference]}}


def run_of(live):
    """The Job that `kubectl create job --from` makes of a CronJob."""
    name, namespace = live["metadata"]["name"], live["metadata"]["namespace"]
    return owned_by(
        live, thing("batch/v1", "Job", f"{name}-1", namespace, spec=live["spec"]["jobTemplate"]["spec"])
    )


def claim(namespace, name="data", storage_class="local"):
    request = {"accessModes": ["ReadWriteOnce"], "resources": {"requests": {"storage": "1Mi"}}}
    return thing(
        "v1", "PersistentVolumeClaim", name, namespace, spec=request | {"storageClassName": storage_class}
    )


def mounting(name):
    return {"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": name}}]}


def stateful_set(namespace, name="db", replicas=1, storage_class="local", **spec):
    volume = {"metadata": {"name": "data"}, "spec": claim(namespace, storage_class=storage_class)["spec"]}
    spec = deployment(namespace, name, replicas)["spec"] | {"volumeClaimTemplates": [volume], **spec}
    return thing("apps/v1", "StatefulSet", name, namespace, spec=spec | {"podManagementPolicy": "Parallel"})


def service(namespace, name="web"):
    return thing("v1", "Service", name, namespace, spec={"selector": {"app": name}, "ports": [{"port": 80}]})


def secret(namespace, name="key"):
    return thing("v1", "Secret", name, namespace, data={"key": "czNjcjN0"})


def budget(namespace, name="web", **spec):
    return thing(
        "policy/v1",
        "PodDisruptionBudget",
        name,
        namespace,
        spec={"selector": {"matchLabels": {"app": name}}, **spec},
    )


def prefers(*members):
    return {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in members]}


def selector(obj, **changes):
    named = {"apiVersion": obj["apiVersion"], "kind": obj["kind"], "name": obj["metadata"]["name"]} | changes
    return {key: value for key, value in named.items() if value}


def on(*members, **more):
    return {"clusterAffinity": {"clusterNames": list(members)}, **more}


def policy(obj, placement=None, *, name="", namespace=None, selecting=None, **spec):
    """A ClusterPropagationPolicy if the namespace is empty."""
    namespace = obj["metadata"].get("namespace", "") if namespace is None else namespace
    kind = "PropagationPolicy" if namespace else "ClusterPropagationPolicy"
    spec = {"resourceSelectors": [selector(obj, **(selecting or {}))], "placement": placement or {}, **spec}
    return thing("policy.karmada.io/v1alpha1", kind, name or obj["metadata"]["name"], namespace, spec=spec)


def override(obj, overriders, *, member="", selecting=None):
    rule = {"overriders": overriders} | ({"targetCluster": {"clusterNames": [member]}} if member else {})
    spec = {"resourceSelectors": [selector(obj, **(selecting or {}))], "overrideRules": [rule]}
    return thing(
        "policy.karmada.io/v1alpha1", "OverridePolicy", "tweak", obj["metadata"]["namespace"], spec=spec
    )


def replacing(path, value):
    return {"plaintext": [{"path": path, "operator": "replace", "value": value}]}


def essence_of(cluster, versions=("v1", "apps/v1")):
    """A Cluster that is small enough to record many times."""
    served = [group for group in cluster["status"]["apiEnablements"] if group["groupVersion"] in versions]
    return lean(cluster) | {"status": cluster["status"] | {"apiEnablements": served}}


def command_in(advice):
    return advice[re.search(r"(?:^|(?<=: ))(fedctl|kubectl) ", advice).start() :]


class Placing(NamedTuple):
    plane: Plane
    pull: object
    push: object
    opened: object
    """The control plane, for asking in this process, which is cheaper to repeat."""

    @property
    def api(self):
        return self.plane.api

    def fedctl(self, *words, through_host=False, **options):
        __tracebackhide__ = True
        kubeconfig = self.plane.host.kubeconfig if through_host else self.plane.kubeconfig
        return self.plane.fedctl(*words, "--kubeconfig", kubeconfig, **options)

    def follow(self, advice, edit="", *more, check=True):
        """Run the advice's command as printed. If it opens an editor, that is sed with the script `edit`."""
        __tracebackhide__ = True
        script = self.plane.fedctl.home / "edit.sed"
        script.write_text(edit)
        editor = {"KUBE_EDITOR": f"sed -i -f {script}"}
        return in_a_shell(self.plane.fedctl, f"{command_in(advice)} {shlex.join(more)}", editor, check=check)

    @contextlib.contextmanager
    def clients(self):
        """For the members, by name."""
        with (
            Cluster(load_target(self.pull.kubeconfig)) as pull,
            Cluster(load_target(self.push.kubeconfig)) as push,
        ):
            yield {PULL: pull, PUSH: push}

    def placement_of(self, namespace, name="web-deployment"):
        clusters = self.api.get("resourcebinding", name, "-n", namespace)["spec"].get("clusters", [])
        return {entry["name"]: entry.get("replicas", 0) for entry in clusters}


@contextlib.contextmanager
def federation(lab, fedctl, *flags):
    with lab.up("placing") as host, lab.up(PULL) as pull, lab.up(PUSH, preload=False) as push:
        plane = Plane(fedctl, host, karmada=True)
        fedctl(*Line.printed_in(plane.install(*flags).stdout).words, cluster=pull)
        fedctl("join", PUSH, "--cluster-kubeconfig", push.kubeconfig, cluster=host)
        with open_plane(load_target(str(host.kubeconfig)), Reporter()) as opened:
            yield Placing(plane, pull, push, opened)


def names_on(member, namespace, kinds):
    listed = member.kubectl("get", kinds, "-n", namespace, "--output=name")
    return {name.partition("/")[2] for name in listed.split()}


def ready_replicas(member, namespace, name="web"):
    found = member.get("deployments", "-n", namespace, f"--field-selector=metadata.name={name}")["items"]
    return found[0]["status"].get("readyReplicas", 0) if found else None
