"""Installs on a host of three nodes, and on the oldest host."""

import json
import time

import pytest

from tests.lab import tools
from tests.lab.waiting import eventually
from tests.support.enrolment import assert_runs_a_deployment, ready_status, workload
from tests.support.first_use import register_command_in, restarted_containers
from tests.support.planes import KARMADA_PROGRAMS, Plane

SERVERS = ("karmada-apiserver", "kube-controller-manager", *KARMADA_PROGRAMS)
NAMESPACE = "karmada-system"


@pytest.mark.parametrize(
    "kind", [{"nodes": 3}, {"kubernetes": tools.OLDEST_KUBERNETES}], ids=["three-nodes", "oldest"]
)
def test_init_and_the_printed_line_give_a_member_that_runs_a_deployment(fedctl, lab, kind):
    with (
        lab.up("first", **kind) as host,
        lab.up("east", kubernetes=kind.get("kubernetes", tools.KUBERNETES_VERSION)) as member,
    ):
        plane = Plane(fedctl, host, karmada=True, namespace=NAMESPACE)
        init = fedctl(
            "init", "--etcd-storage-mode", "hostPath", "--kube-image-mirror-country", "cn", cluster=host
        )
        register = fedctl(*register_command_in(init.stdout), cluster=member)
        print(f"init took {init.seconds:.1f} s, and register {register.seconds:.1f} s")

        assert ready_status(plane.api, member.name) == "True"
        assert_runs_a_deployment(plane.api, member, member.name)
        assert set(plane.restarts()) == {"etcd", *SERVERS}
        assert restarted_containers(host) + restarted_containers(member) == []


@pytest.fixture(scope="module")
def replicated(fedctl_for_module, lab):
    with lab.up("spread", nodes=3) as host:
        init = fedctl_for_module("init", "--profile", "ha", cluster=host, timeout=400)
        print(f"init took {init.seconds:.1f} s")
        plane = Plane(fedctl_for_module, host, karmada=True, namespace=NAMESPACE)
        plane.first_pods, plane.first_restarts = plane.pods(), restarted_containers(host)
        yield plane


def is_whole(plane):
    workloads = plane.get("deployments,statefulsets")["items"]
    return all(each["status"].get("readyReplicas") == each["spec"]["replicas"] for each in workloads)


def test_no_two_replicas_share_a_node(replicated):
    nodes = {}
    for pod in replicated.first_pods:
        nodes.setdefault(pod["metadata"]["labels"]["app"], set()).add(pod["spec"]["nodeName"])
    assert {app: len(names) for app, names in nodes.items()} == {"etcd": 3} | dict.fromkeys(SERVERS, 2)
    assert replicated.first_restarts == []


@pytest.mark.parametrize("number", range(3))
def test_the_control_plane_takes_writes_while_a_node_is_stopped(replicated, number):
    plane, name = replicated, f"without-{number}"
    stopped, survivor = plane.host.nodes[number], plane.host.nodes[number - 1]
    # The published address is one node's, so a client needs another's while that one is away.
    route = (f"--server=https://{survivor.ip}:32443", "--request-timeout=5s")
    objects = json.dumps({"apiVersion": "v1", "kind": "List", "items": workload(name, ["absent"])})

    def kubectl(*words, **options):
        return plane.api.kubectl(*route, *words, **options)

    stopped.stop()
    try:
        since = time.monotonic()
        # The policy passes the webhook, and only a leading controller manager makes the binding.
        eventually(lambda: kubectl("apply", "--validate=false", "--filename=-", stdin=objects), 120, 1)
        written = time.monotonic() - since
        eventually(lambda: kubectl("get", "resourcebinding", f"{name}-deployment"), 120, 1)
        print(f"written after {written:.0f} s, and bound after {time.monotonic() - since:.0f} s")
        eventually(lambda: not is_whole(plane))
        # A leader may need over a minute to notice that its watch went to the stopped node, and to list again.
        create = ("token", "create", "--karmada-namespace", NAMESPACE)
        token = eventually(lambda: plane.fedctl(*create, cluster=plane.host).stdout, 90)
    finally:
        stopped.start()

    eventually(lambda: is_whole(plane), 240, 1)
    assert eventually(lambda: plane.api.get("propagationpolicy", name))
    assert eventually(lambda: plane.api.get("secret", f"bootstrap-token-{token[:6]}", "-n", "kube-system"))
