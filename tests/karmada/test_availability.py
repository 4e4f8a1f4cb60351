"""`--profile ha` on one node, under `restricted`, from a desk that cannot reach the NodePort."""

import contextlib

import pytest

from tests.lab import tools
from tests.lab.commands import run
from tests.lab.waiting import eventually
from tests.support.enrolment import Line
from tests.support.planes import KARMADA_PROGRAMS, Plane
from tests.support.writers import writing

REPLICAS = {"etcd": 3} | dict.fromkeys(("karmada-apiserver", "kube-controller-manager", *KARMADA_PROGRAMS), 2)
DETOUR = "works through the host's API"


@contextlib.contextmanager
def node_port_blocked(plane):
    """As a firewall does it: the desk's packets vanish."""
    rule = ("PREROUTING", "-t", "raw", "-i", "eth0", "-p", "tcp", "--dport", str(plane.port), "-j", "DROP")
    iptables = plane.host.node_command(tools.find("iptables"), "--wait")
    run(*iptables, "-A", *rule)
    try:
        yield
    finally:
        run(*iptables, "-D", *rule)


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host):
    with Plane(fedctl_for_module, host, karmada=True, storage="PVC") as plane:
        host.kubectl("create", "namespace", plane.namespace)
        host.kubectl("label", "namespace", plane.namespace, "pod-security.kubernetes.io/enforce=restricted")
        with node_port_blocked(plane):
            plane.first_run = plane.init("--profile", "ha", "--port", plane.port, timeout=400)
        plane.first_restarts = plane.restarts()
        plane.first_crashes = [
            plane.kubectl("logs", pod["metadata"]["name"], "--previous", "--tail=15")
            for pod in plane.pods()
            if any(status["restartCount"] for status in pod["status"]["containerStatuses"])
        ]
        yield plane


def await_etcd(plane, ready):
    eventually(lambda: plane.get("statefulset", "etcd")["status"].get("readyReplicas") == ready, 120, 0.5)


def test_everything_is_replicated_and_has_a_budget(plane):
    assert {app: len(pods) for app, pods in plane.pod_uids().items()} == REPLICAS
    assert plane.first_restarts == dict.fromkeys(REPLICAS, 0), "\n".join(plane.first_crashes)
    assert [claim["status"]["phase"] for claim in plane.get("pvc")["items"]] == ["Bound"] * 3

    def allowed():
        budgets = plane.get("poddisruptionbudgets")["items"]
        return {entry["metadata"]["name"]: entry["status"]["disruptionsAllowed"] for entry in budgets}

    assert eventually(lambda: allowed() == dict.fromkeys(REPLICAS, 1))


def test_commands_work_through_the_hosts_api_and_publish_the_node(plane, lab):
    published = f"{plane.host.ip}:{plane.port}"
    assert DETOUR in plane.first_run.stderr
    assert Line.printed_in(plane.first_run.stdout).address == published

    def through_host(*words):
        result = plane.fedctl(*words, "--karmada-namespace", plane.namespace, cluster=plane.host)
        assert DETOUR in result.stderr
        return result.stdout

    member = lab.up("far", preload=False)
    try:
        with node_port_blocked(plane):
            through_host("join", "far", "--cluster-kubeconfig", member.kubeconfig)
            line = Line.printed_in(through_host("token", "create", "--print-register-command"))
            assert "far" in through_host("members", "list").split()
    finally:
        member.down()
    assert line.address == published
    assert plane.api.get("secret", f"bootstrap-token-{line.token[:6]}", "--namespace=kube-system")


def test_writes_go_on_while_each_etcd_member_in_turn_is_gone(plane):
    with writing(plane, "deletion") as writer:
        for pod in ("etcd-0", "etcd-1", "etcd-2"):
            # Cordoned, the node takes no replacement, so the writes are seen to need only two members.
            plane.host.kubectl("cordon", plane.host.name)
            try:
                plane.kubectl("delete", "pod", pod)
                await_etcd(plane, 2)
                writer.await_more()
            finally:
                plane.host.kubectl("uncordon", plane.host.name)
            await_etcd(plane, 3)
    assert writer.longest_pause() < 20


def test_a_rolling_update_finishes_on_one_node_under_writes(plane):
    before = plane.pod_uids()
    with writing(plane, "update") as writer:
        plane.init(
            "--etcd-extra-args=--snapshot-count=9000", "--karmada-apiserver-extra-args=--v=1", timeout=400
        )
    after = plane.pod_uids()
    assert {app: len(pods) for app, pods in after.items()} == REPLICAS
    assert {app for app in after if not after[app] & before[app]} == {"etcd", "karmada-apiserver"}
    assert writer.longest_pause() < 20
