"""The lab's admission profiles refuse and change Pods as the platforms that they stand in for do."""

from contextlib import contextmanager

import pytest

from tests.lab import admission, images, openshift
from tests.lab.openshift import AS_CONTROLLER
from tests.lab.policies import try_pod
from tests.lab.waiting import eventually

MAIN = {"name": "main", "image": images.SHELL_IMAGE}
FIXED_USER = {"securityContext": {"runAsUser": 65532, "seccompProfile": {"type": "RuntimeDefault"}}}
HOST_PATH = {"volumes": [{"name": "data", "hostPath": {"path": "/var/lib/data"}}]}


@contextmanager
def cluster_with(lab, profile):
    cluster = lab.up(f"like-{profile}", admission=profile, preload=False)
    try:
        cluster.kubectl("create", "namespace", "apps")
        eventually(lambda: cluster.get("serviceaccount", "default", "-n", "apps"))
        yield cluster
    finally:
        cluster.down()


def adding(capability):
    return {"containers": [MAIN | {"securityContext": {"capabilities": {"add": [capability]}}}]}


def test_gke_keeps_the_critical_classes_for_kube_system(lab):
    with cluster_with(lab, "gke") as gke:
        critical = {"priorityClassName": "system-node-critical"}
        assert "insufficient quota to match these scopes" in try_pod(gke, "apps", **critical).stderr
        assert try_pod(gke, "kube-system", **critical).returncode == 0
        (node,) = gke.get("nodes")["items"]
        assert node["spec"]["providerID"].startswith("gce://")
        assert [label for label in node["metadata"]["labels"] if "node-role" in label] == []
        assert "local (default)" in gke.kubectl("get", "storageclass")


def test_a_quota_refuses_a_pod_without_requests(host, namespace):
    admission.give_quota(host, namespace, {"requests.cpu": "1"})
    eventually(lambda: host.get("serviceaccount", "default", "-n", namespace))
    assert "must specify requests.cpu" in try_pod(host, namespace).stderr
    modest = MAIN | {"resources": {"requests": {"cpu": "1"}}}
    assert try_pod(host, namespace, containers=[modest]).returncode == 0
    host.kubectl("delete", "namespace", namespace, "--wait=false")


@pytest.mark.parametrize(("profile", "field"), [("mesh", "containers"), ("native-mesh", "initContainers")])
def test_a_mesh_adds_a_sidecar_that_runs_under_the_restricted_profile(lab, profile, field):
    with cluster_with(lab, profile) as mesh:
        mesh.kubectl("label", "namespace", "apps", "pod-security.kubernetes.io/enforce=restricted")
        confined = {
            "runAsNonRoot": True,
            "allowPrivilegeEscalation": False,
            "capabilities": {"drop": ["ALL"]},
        }
        main = MAIN | {"securityContext": confined}
        metadata = {"name": "web", "namespace": "apps", "labels": {"sidecar.istio.io/inject": "false"}}
        spec = {"containers": [main], **FIXED_USER}
        mesh.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        mesh.kubectl("wait", "-n", "apps", "pod/web", "--for=condition=Ready", "--timeout=90s")
        sidecar = mesh.get("pod", "web", "-n", "apps")["spec"][field][0]
        assert sidecar["name"] == admission.SIDECAR
        assert sidecar.get("restartPolicy") == ("Always" if profile == "native-mesh" else None)
        assert [each["name"] for each in try_pod(mesh, "kube-system").json()["spec"]["containers"]] == [
            "main"
        ]


@pytest.fixture(scope="module")
def cluster(lab):
    with cluster_with(lab, "openshift") as cluster:
        yield cluster


@pytest.mark.parametrize("creator", [(), (AS_CONTROLLER,)], ids=["administrator", "controller"])
def test_on_openshift_a_pod_that_fits_gets_the_ids_of_its_namespace(cluster, creator):
    annotations = cluster.get("namespace", "apps")["metadata"]["annotations"]
    first = int(annotations[openshift.UID_RANGE].partition("/")[0])
    pod = {"initContainers": [MAIN | {"name": "first"}], **adding("NET_BIND_SERVICE")}
    spec = try_pod(cluster, "apps", *creator, **pod).json()["spec"]
    assert spec["securityContext"]["fsGroup"] == first
    for container in spec["containers"] + spec["initContainers"]:
        assert container["securityContext"]["runAsUser"] == first
        assert container["securityContext"]["capabilities"]["drop"] == ["ALL"]


@pytest.mark.parametrize(
    ("spec", "refusal"),
    [
        (FIXED_USER, "runAsUser: Invalid value: 65532: must be in the ranges"),
        ({"securityContext": {"fsGroup": 65532}}, "65532 is not an allowed group"),
        (HOST_PATH, "hostPath volumes are not allowed"),
        (adding("CHOWN"), "capability may not be added"),
    ],
)
def test_on_openshift_only_an_administrator_may_create_a_pod_that_does_not_fit(cluster, spec, refusal):
    assert refusal in try_pod(cluster, "apps", AS_CONTROLLER, **spec).stderr
    assert "runAsUser" not in try_pod(cluster, "apps", **spec).json()["spec"]["containers"][0].get(
        "securityContext", {}
    )


def test_on_openshift_a_deployment_with_a_fixed_user_runs_once_its_account_may_use_a_wider_scc(cluster):
    labels = {"app": "web"}
    spec = {"containers": [MAIN], "serviceAccountName": "web", **FIXED_USER}
    cluster.kubectl("create", "serviceaccount", "web", "-n", "apps")
    cluster.apply(
        {
            "apiVersion": "apps/v1",
            "kind": "Deployment",
            "metadata": {"name": "web", "namespace": "apps"},
            "spec": {
                "selector": {"matchLabels": labels},
                "template": {"metadata": {"labels": labels}, "spec": spec},
            },
        }
    )
    eventually(lambda: "any security context constraint" in cluster.kubectl("events", "-n", "apps"))
    grant = ("--clusterrole=system:openshift:scc:nonroot-v2", "--serviceaccount=apps:web")
    cluster.kubectl("create", "rolebinding", "wider", "-n", "apps", *grant)
    cluster.kubectl("wait", "-n", "apps", "deployment/web", "--for=condition=Available", "--timeout=90s")
    assert "hostPath" in try_pod(cluster, "apps", AS_CONTROLLER, **spec, **HOST_PATH).stderr


def test_on_openshift_the_api_group_is_served(cluster):
    assert "restricted-v2" in cluster.kubectl("get", "securitycontextconstraints.v1.security.openshift.io")
