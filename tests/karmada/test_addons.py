"""Each add-on at work, in a custom namespace and on an external etcd."""

import pytest

from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.kube.lock import Lock
from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support.enrolment import await_replicas, secret_value, workload
from tests.support.external_etcd import ExternalEtcd
from tests.support.planes import Plane
from tests.support.stand_in_metrics_server import API, USAGE, StandInMetricsServer

MEMBER = "estimated"
ESTIMATOR = f"karmada-scheduler-estimator-{MEMBER}"
DEPLOYMENTS = {"karmada-descheduler", "karmada-search", "karmada-metrics-adapter", ESTIMATOR}
IMPATIENT = "--karmada-descheduler-extra-args=--descheduling-interval=2s,--unschedulable-threshold=1s"
PREFIX = "/federation"


@pytest.fixture(scope="module")
def member(lab):
    cluster = lab.up(MEMBER, preload=False)
    yield cluster
    cluster.down()


@pytest.fixture(scope="module")
def etcd(lab, tmp_path_factory):
    with ExternalEtcd(tmp_path_factory.mktemp("etcd"), client_certificates=True) as server:
        yield server


@pytest.fixture(scope="module")
def installed(fedctl_for_module, host, member, etcd):
    with Plane(fedctl_for_module, host, karmada=True) as plane:
        host.kubectl("create", "namespace", plane.namespace)
        host.kubectl("label", "namespace", plane.namespace, "pod-security.kubernetes.io/enforce=restricted")
        plane.init("--port", plane.port, *etcd.flags(PREFIX))
        plane.fedctl(
            "join", MEMBER, "--kubeconfig", plane.kubeconfig, "--cluster-kubeconfig", member.kubeconfig
        )
        plane.without_addons = footprint(plane, member)
        plane.api.apply(*workload("web", [MEMBER]))
        yield plane


@pytest.fixture
def plane(installed):
    """With every add-on enabled."""
    if not installed.pod_uids().keys() > DEPLOYMENTS:
        installed.run("addons", "enable", "all", "--cluster", MEMBER, IMPATIENT)
    return installed


def footprint(plane, member):
    """The names of all that an add-on could leave behind."""
    inside = plane.api.kubectl(
        "get", "apiservices,clusterroles,clusterrolebindings,roles,rolebindings,services", "-A", "-o=name"
    )
    in_member = member.kubectl(
        "get", "clusterroles,clusterrolebindings,serviceaccounts,secrets", "-A", "-o=name"
    )
    return {
        *plane.versions(),
        *plane.pki(),
        *inside.split(),
        *(f"member {name}" for name in in_member.split() if "estimator" in name),
    }


def states(plane):
    return {
        entry["name"]: entry["state"]
        for entry in plane.run("addons", "list", "-o=json").json()["addons"]
        if entry["name"] != "monitoring"
    }


def divided(name, replicas=1, **pod):
    """A workload whose replicas go where there is room for them."""
    deployment, policy = workload(name, [MEMBER])
    deployment["spec"]["replicas"] = replicas
    deployment["spec"]["template"]["spec"] |= pod
    policy["spec"]["placement"]["replicaScheduling"] = {
        "replicaSchedulingType": "Divided",
        "replicaDivisionPreference": "Aggregated",
    }
    return deployment, policy


def verdict_on(plane, name):
    conditions = plane.api.get("resourcebinding", f"{name}-deployment")["status"]["conditions"]
    return next(entry for entry in conditions if entry["type"] == "Scheduled")


def test_all_are_listed_as_enabled_and_no_etcd_is_deployed(plane):
    assert list(states(plane).values()) == ["enabled"] * 4
    assert set(plane.pod_uids()) > DEPLOYMENTS
    assert plane.get("statefulsets")["items"] == []


def test_search_finds_the_members_pods(plane, member, etcd):
    plane.api.apply(
        {
            "apiVersion": "search.karmada.io/v1alpha1",
            "kind": "ResourceRegistry",
            "metadata": {"name": "pods"},
            "spec": {
                "targetCluster": {"clusterNames": [MEMBER]},
                "resourceSelectors": [{"apiVersion": "v1", "kind": "Pod"}],
            },
        },
    )
    await_replicas(member, "web", 1)
    (pod,) = member.get("pods", "--selector=app=web")["items"]
    for way in ("search/cache", "proxying/karmada/proxy"):
        path = f"--raw=/apis/search.karmada.io/v1alpha1/{way}/api/v1/pods"
        eventually(lambda path=path: pod["metadata"]["uid"] in plane.api.kubectl("get", path))
    assert any(key.endswith("resourceRegistries/pods") for key in etcd.keys(PREFIX))


def test_the_metrics_adapter_returns_a_members_metrics(plane, member):
    with StandInMetricsServer(member):
        metrics = eventually(lambda: plane.api.run("get", f"--raw={API}/nodes/{MEMBER}").json())
    assert metrics["usage"] == USAGE
    assert MEMBER in metrics["metadata"]["annotations"].values()


def test_the_scheduler_refuses_what_fits_no_node(plane, member):
    huge = divided("huge")
    huge[0]["spec"]["template"]["spec"]["containers"][0]["resources"] = {"requests": {"cpu": "1000"}}
    # The member's totals have room for this one, so only its estimator can know better.
    plane.api.apply(*huge, *divided("choosy", nodeSelector={"disk": "none-such"}), *divided("modest"))
    await_replicas(member, "modest", 1)
    for name in ("huge", "choosy"):
        verdict = eventually(lambda name=name: verdict_on(plane, name))
        assert (verdict["status"], "not enough" in verdict["message"]) == ("False", True), verdict
        assert not member.kubectl("get", "deployment", name, "--ignore-not-found")


def test_the_estimator_can_only_read_and_never_secrets(plane, tmp_path):
    kubeconfig = tmp_path / "kubeconfig"
    file = f"estimator-of-{MEMBER}.kubeconfig"
    kubeconfig.write_text(secret_value(plane.host, plane.namespace, f"{ESTIMATOR}-cert", file))
    estimator = Kubectl(kubeconfig)
    assert estimator.kubectl("get", "nodes", "-o=name") == f"node/{MEMBER}\n"
    for words in (
        ("get", "secrets", "-A"),
        ("scale", "deployment/web", "--replicas=0"),
        ("create", "ns", "x"),
    ):
        assert "forbidden" in estimator.run(*words, check=False).stderr


def test_the_descheduler_takes_away_an_unschedulable_replica(plane):
    apart = {"topologyKey": "kubernetes.io/hostname", "labelSelector": {"matchLabels": {"app": "lonely"}}}
    affinity = {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": [apart]}}
    plane.api.apply(*divided("lonely", 2, affinity=affinity))
    events = eventually(
        lambda: plane.api.get("events", "--field-selector=reason=DescheduleBindingSucceed")["items"], 90, 1
    )
    plane.api.kubectl("delete", "deployment", "lonely")
    assert f"descheduled, 1 replica(s) in cluster({MEMBER})" in events[0]["message"]


def test_no_component_restarted_or_lacked_a_right(plane):
    assert set(plane.restarts().values()) == {0}
    denied = {}
    for pod in plane.pods():
        log = plane.kubectl("logs", pod["metadata"]["name"]).splitlines()
        assert log
        denied[pod["metadata"]["name"]] = [line for line in log if "forbidden" in line.lower()][:3]
    assert not any(denied.values()), denied


def test_enabling_again_changes_nothing(plane):
    assert plane.run("addons", "enable", "all", "-C", MEMBER).stdout == "Nothing to change.\n"


def test_init_repairs_what_the_list_shows_as_unhealthy(plane):
    plane.kubectl("delete", "deployment", ESTIMATOR)
    plane.api.kubectl("delete", "apiservice", "v1beta1.metrics.k8s.io")
    ailing = {name for name, state in states(plane).items() if state == "unhealthy"}
    assert ailing == {"karmada-scheduler-estimator", "karmada-metrics-adapter"}
    plane.init()
    assert set(states(plane).values()) == {"enabled"}


def test_disable_leaves_nothing_behind(plane, member):
    assert f"member serviceaccount/{ESTIMATOR}" in footprint(plane, member)
    plane.run("addons", "disable", "all", "--yes")
    assert footprint(plane, member) == plane.without_addons
    assert set(states(plane).values()) == {"disabled"}


def test_enabling_an_estimator_while_another_run_holds_the_lock_leaves_the_member_alone(plane, member):
    plane.run("addons", "disable", "karmada-scheduler-estimator", "--cluster", MEMBER, "--yes")
    before = footprint(plane, member)
    with (
        Cluster(load_target(str(plane.host.kubeconfig), None)) as host,
        Lock(host, plane.namespace, "a test"),
    ):
        busy = plane.run("addons", "enable", "karmada-scheduler-estimator", "--cluster", MEMBER, check=False)
    assert (busy.returncode, "State: nothing was changed" in busy.stderr) == (4, True), busy
    assert footprint(plane, member) == before


def test_deinit_removes_add_ons_and_never_the_external_data(fedctl, host, etcd):
    with Plane(fedctl, host, karmada=True) as plane:
        plane.init("--port", plane.port, *etcd.flags("/removed"))
        plane.run("addons", "enable", "karmada-search")
        plane.api.kubectl("create", "configmap", "kept")
        plane.run("deinit", "--purge-data", "--yes")
        (keys_of_the_data,) = plane.versions()
        assert keys_of_the_data.startswith("Secret/fedctl-pki-kept-")
    assert "/removed/configmaps/default/kept" in etcd.keys("/removed")
