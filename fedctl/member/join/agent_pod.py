"""Adapting the agent's Pod to what its cluster admits, before the control plane hears of the member."""

from collections.abc import Iterator

from fedctl.base.objects import Obj, Ref
from fedctl.check import mounts, quota
from fedctl.check.admission import Verdict, assigns_ids, verdict_on
from fedctl.check.checks import Problem
from fedctl.config.models.member import Member
from fedctl.kube.client import Cluster
from fedctl.manifests import member as manifests
from fedctl.manifests.trial import pod_of

_OTHER_RESOURCES = "change --resource-limits, or agent.resources in a fleet file"


def for_a_new_agent(cluster: Cluster) -> Obj:
    """The shape of its Pod, which is stored with its defaults. An agent without one has no such trait."""
    return {"requests": True, "assignedIds": assigns_ids(cluster), "reloads": True}


def objects(member: Member, spec: Obj, image: str, credential: str, shape: Obj) -> list[Obj]:
    traits = {"requests": bool(shape.get("requests")), "assigned_ids": bool(shape.get("assignedIds"))}
    return manifests.agent(member, spec, image, credential, **traits, reloads=bool(shape.get("reloads")))


def _verdict(cluster: Cluster, deployment: Obj, shape: Obj) -> Verdict:
    pod = pod_of(deployment)
    # Its own ServiceAccount may not exist yet.
    del pod["spec"]["serviceAccountName"]
    return verdict_on(cluster, pod, as_controller=bool(shape.get("assignedIds")))


def _remedy(cluster: Cluster, verdict: Verdict, shape: Obj) -> Obj:
    if shape.get("assignedIds"):
        if verdict.lacks_user:
            return {"assignedIds": False}
    elif assigns_ids(cluster):
        return {"assignedIds": True}
    return {"requests": True} if "must specify" in verdict.refusal else {}


def _problems(cluster: Cluster, member: Member, deployment: Obj, verdict: Verdict) -> Iterator[Problem]:
    namespace = member.agent.namespace
    if verdict.refusal:
        is_about_size = any(word in verdict.refusal for word in ("limit", "request", "usage per"))
        other = _OTHER_RESOURCES if is_about_size else "have the policy allow it, or pass another --namespace"
        yield Problem(verdict.refusal, quota.limits_fix(verdict.refusal) or other)
    yield from quota.problems(cluster, namespace, [(verdict.pod, member.agent.replicas)], _OTHER_RESOURCES)
    yield from mounts.problems(
        cluster, deployment, [Ref("v1", "Secret", manifests.AGENT_KUBECONFIG, namespace)]
    )


def review(cluster: Cluster, member: Member, spec: Obj, image: str, shape: Obj) -> tuple[Obj, list[Problem]]:
    """The shape that the cluster admits, and what it still refuses. The agent's namespace must exist."""
    tried = []
    while shape not in tried:
        tried.append(shape)
        deployment = objects(member, spec, image, "", shape)[-1]
        verdict = _verdict(cluster, deployment, shape)
        if verdict.refusal or verdict.lacks_user:
            shape = shape | _remedy(cluster, verdict, shape)
    return tried[-1], list(_problems(cluster, member, deployment, verdict))


def trial_pod(member: Member, spec: Obj, image: str, shape: Obj) -> Obj:
    """It pulls the agent's image, and has the program print its help."""
    pod = pod_of(objects(member, spec, image, "", shape)[-1])
    (main,) = pod["spec"]["containers"]
    kept = {
        key: main[key]
        for key in ("name", "image", "imagePullPolicy", "securityContext", "resources")
        if key in main
    }
    own = {key: value for key, value in pod["spec"].items() if key not in ("serviceAccountName", "volumes")}
    metadata = {
        "generateName": "fedctl-trial-",
        "namespace": member.agent.namespace,
        "labels": manifests.OWNER,
    }
    container = kept | {"command": [main["command"][0], "--help"]}
    return pod | {"metadata": metadata, "spec": own | {"restartPolicy": "Never", "containers": [container]}}
