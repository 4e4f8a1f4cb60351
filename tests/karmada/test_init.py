"""`fedctl init` with Karmada's own binaries: a federation that stock karmadactl and kubectl can use."""

import json
import re
from pathlib import Path

import pytest

from tests.lab.images import IDLE, SHELL_IMAGE
from tests.lab.waiting import eventually
from tests.support.planes import KARMADA_PROGRAMS, OFFICIAL_CRDS, Plane, needs_official_crds

COMPONENTS = ("etcd", "karmada-apiserver", "kube-controller-manager", *KARMADA_PROGRAMS)
ACCESS_GUIDE = Path(__file__).parents[2] / "docs/guides/access.md"
CHINESE_MIRROR = "registry.cn-hangzhou.aliyuncs.com/google_containers/"


def assert_healthy(plane):
    assert plane.restarts() == dict.fromkeys(COMPONENTS, 0)
    for server in ("karmada-apiserver", "karmada-aggregated-apiserver"):
        assert not plane.get("service", server)["spec"].get("publishNotReadyAddresses")
    for pod in plane.pods():
        log = plane.kubectl("logs", pod["metadata"]["name"]).splitlines()
        assert log
        assert not [line for line in log if "forbidden" in line.lower()], pod["metadata"]["name"]


def assert_usable_at_once(plane):
    assert plane.api.get("clusters")["items"] == []
    admitted = plane.api.run(
        "create", "--dry-run=server", "-f-", "-o=json", stdin=json.dumps(policy("web", "any"))
    )
    assert "propagationpolicy.karmada.io/permanent-id" in admitted.json()["metadata"]["labels"]
    leases = plane.api.get("leases", "--all-namespaces")["items"]
    holders = {lease["spec"].get("holderIdentity", "").partition("_")[0] for lease in leases}
    leading = {pod["metadata"]["labels"]["app"] for pod in plane.pods() if pod["metadata"]["name"] in holders}
    assert leading == {"kube-controller-manager", "karmada-controller-manager", "karmada-scheduler"}


def policy(name, member):
    return {
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "PropagationPolicy",
        "metadata": {"name": name},
        "spec": {
            "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}],
            "placement": {"clusterAffinity": {"clusterNames": [member]}},
        },
    }


def deployment(name):
    pod = {"containers": [{"name": "idle", "image": SHELL_IMAGE, "command": IDLE}]}
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    }


def ready_replicas(cluster, name):
    return cluster.get("deployment", name)["status"].get("readyReplicas")


def test_empty_dir_with_the_chinese_mirror_in_the_default_namespace(fedctl, host):
    with Plane(fedctl, host, karmada=True, namespace="karmada-system") as plane:
        result = fedctl(
            "init", "--etcd-storage-mode", "emptyDir", "--kube-image-mirror-country", "cn", cluster=host
        )
        assert_usable_at_once(plane)
        assert "in the namespace karmada-system is ready" in result.stdout
        assert f"fedctl register {host.ip}:32443 " in result.stdout
        assert "Karmada's images come from docker.io/karmada" in result.stderr
        images = {
            pod["metadata"]["labels"]["app"]: pod["spec"]["containers"][0]["image"] for pod in plane.pods()
        }
        mirrored = {app for app, image in images.items() if image.startswith(CHINESE_MIRROR)}
        assert mirrored == {"etcd", "karmada-apiserver", "kube-controller-manager"}
        assert_healthy(plane)


def test_three_etcd_members_on_claims_in_a_restricted_namespace(fedctl, host):
    with Plane(fedctl, host, karmada=True, storage="PVC") as plane:
        host.kubectl("create", "namespace", plane.namespace)
        host.kubectl("label", "namespace", plane.namespace, "pod-security.kubernetes.io/enforce=restricted")
        plane.install("--etcd-replicas", "3")
        assert_usable_at_once(plane)
        assert [claim["status"]["phase"] for claim in plane.get("pvc")["items"]] == ["Bound"] * 3
        assert_healthy(plane)


@needs_official_crds
def test_an_install_by_karmadactl_is_refused_and_left_as_it_is(fedctl, karmadactl, host):
    plane = Plane(fedctl, host, karmada=True, storage="emptyDir")
    try:
        stock = ("init", "--namespace", plane.namespace, *plane.settings, "--kubeconfig", host.kubeconfig)
        karmadactl(*stock, "--crds", OFFICIAL_CRDS, cluster=host)
        before = plane.versions(), plane.pod_uids()
        refusal = plane.install("--ignore-preflight-errors", "all", check=False)
        assert (refusal.returncode, "objects that karmadactl made" in refusal.stderr) == (3, True), refusal
        assert plane.run("deinit", "--purge-data", "--yes").stdout.startswith("Nothing to remove")
        assert (plane.versions(), plane.pod_uids()) == before
    finally:
        host.kubectl("delete", "namespace", plane.namespace, "--ignore-not-found", "--wait=false")


class TestWithAMember:
    @pytest.fixture(scope="class")
    @classmethod
    def member(cls, lab):
        """Its own, since joining leaves objects on a cluster."""
        cluster = lab.up("joined", preload=False)
        yield cluster
        cluster.down()

    @pytest.fixture(scope="class")
    @classmethod
    def plane(cls, fedctl_for_module, karmadactl_for_module, host, member):
        with Plane(fedctl_for_module, host, karmada=True) as plane:
            plane.install()
            assert_usable_at_once(plane)
            access = ("--kubeconfig", plane.kubeconfig, "--cluster-kubeconfig", member.kubeconfig)
            karmadactl_for_module("join", member.name, *access)
            plane.api.kubectl("wait", "--for=condition=Ready", f"cluster/{member.name}", "--timeout=60s")
            yield plane

    def test_a_deployment_runs_on_the_member_and_reports_back(self, plane, member):
        plane.api.apply(deployment("web"), policy("web", member.name))
        eventually(lambda: ready_replicas(member, "web") == 1)
        eventually(lambda: ready_replicas(plane.api, "web") == 1)

    def test_the_cluster_proxy_reaches_the_member_after_the_binding_from_the_manual(self, plane, member):
        path = f"/apis/cluster.karmada.io/v1alpha1/clusters/{member.name}/proxy/api/v1/namespaces/kube-system"
        refusal = 'User "system:fedctl:admin" cannot get'
        eventually(lambda: refusal in plane.api.run("get", f"--raw={path}", check=False).stderr)
        (binding,) = re.findall(
            r"^kubectl (create clusterrolebinding fedctl-admin .*)", ACCESS_GUIDE.read_text(), re.M
        )
        member.kubectl(*binding.split())
        proxied = eventually(lambda: plane.api.run("get", f"--raw={path}").json())
        assert proxied["metadata"]["uid"] == member.get("namespace", "kube-system")["metadata"]["uid"]

    def test_the_custom_namespace_is_not_propagated_though_others_are(self, plane, member):
        plane.api.kubectl("create", "namespace", "ordinary")
        eventually(lambda: member.get("namespace", "ordinary"))
        assert plane.api.get("namespace", plane.namespace)["status"]["phase"] == "Active"
        assert not member.kubectl("get", "namespace", plane.namespace, "--ignore-not-found")

    def test_a_second_run_changes_nothing(self, plane):
        before = plane.versions(), plane.pod_uids()
        assert plane.init().stdout.startswith("Nothing to change.")
        assert (plane.versions(), plane.pod_uids()) == before

    def test_a_deleted_webhook_service_is_restored(self, plane, member):
        pods = plane.pod_uids()
        plane.kubectl("delete", "service", "karmada-webhook")
        assert f"created Service {plane.namespace}/karmada-webhook" in plane.init().stdout
        assert "created" in plane.api.apply(policy("after-repair", member.name))
        assert plane.pod_uids() == pods

    def test_no_component_restarted_or_lacked_a_right(self, plane):
        assert_healthy(plane)

    def test_deinit_refuses_and_with_keep_members_init_brings_the_federation_back(self, plane, member):
        plane.api.apply(deployment("kept"), policy("kept", member.name))
        eventually(lambda: ready_replicas(member, "kept") == 1)
        before, cluster = plane.versions(), plane.api.get("cluster", member.name)["metadata"]["uid"]
        on_member = member.get("deployment", "kept")["metadata"]["uid"]
        refusal = plane.run("deinit", "--yes", check=False)
        assert (refusal.returncode, f"members are registered: {member.name}" in refusal.stderr) == (
            3,
            True,
        ), refusal
        assert plane.versions() == before

        plane.run("deinit", "--yes", "--keep-members")
        assert plane.get("pods")["items"] == []
        purge = plane.run("deinit", "--yes", "--purge-data", check=False)
        assert (purge.returncode, "members are registered" in purge.stderr) == (3, True), purge

        plane.init()
        assert plane.api.get("cluster", member.name)["metadata"]["uid"] == cluster
        plane.api.kubectl("scale", "deployment", "kept", "--replicas=2")
        eventually(lambda: ready_replicas(plane.api, "kept") == 2)
        assert member.get("deployment", "kept")["metadata"]["uid"] == on_member
        assert_healthy(plane)
