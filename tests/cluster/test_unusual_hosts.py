"""A kubelet that cannot see etcd's directory, a volume that ignores fsGroup, and an impatient load balancer."""

import secrets
from dataclasses import replace

import pytest

from fedctl.base.objects import Ref
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.kube.stream.upload import feed
from tests.lab import volumes
from tests.lab.images import SHELL_IMAGE
from tests.lab.network import DESK_IP
from tests.lab.waiting import eventually
from tests.support.fixes import refusal
from tests.support.planes import LEAN, SKIPPING, Plane
from tests.support.relay import Relay

RESTORE = ("restore", "backup.tar.gz", "--yes", *LEAN)


def notes_in(plane):
    return plane.api.kubectl("get", "secrets", "--output=name").split()


def remove_start_and_restore(plane):
    plane.api.kubectl("create", "secret", "generic", "early")
    plane.run("deinit", "--yes")
    assert "EtcdData" not in plane.init().stderr
    assert notes_in(plane) == ["secret/early"]
    plane.run("backup", "backup.tar.gz")
    plane.api.kubectl("create", "secret", "generic", "late")
    plane.run(*RESTORE, timeout=300)
    assert notes_in(plane) == ["secret/early"]


def test_a_directory_that_the_kubelet_cannot_see(fedctl, host):
    with Plane(fedctl, host, always=SKIPPING) as plane:
        plane.etcd_folder = f"{volumes.UNSEEN_BY_THE_KUBELET}/{plane.namespace}"
        plane.install()
        kubelet = host.on_node("pgrep", "-x", "kubelet").strip()
        assert host.on_node("ls", plane.etcd_folder).split() == ["member"]
        assert host.on_node("ls", f"/proc/{kubelet}/root{plane.etcd_folder}").split() == []
        remove_start_and_restore(plane)

        foreign = f"{plane.etcd_folder}-of-another"
        host.on_node("mkdir", "-p", f"{foreign}/member/theirs")
        with Plane(fedctl, host) as elsewhere:
            refused = elsewhere.run(*RESTORE, "--etcd-data", foreign, "--port", elsewhere.port, check=False)
        assert "holds the data of an etcd that is not installed here" in refusal(refused, "EtcdData")
        assert host.on_node("ls", f"{foreign}/member").split() == ["theirs"]


@pytest.fixture
def roots_class(host):
    name = f"roots-{secrets.token_hex(4)}"
    host.apply(*volumes.ignoring_fs_group(name, host.nodes[0].name))
    yield name
    host.kubectl("delete", "storageclass,persistentvolume", name, "--wait=false")


def test_a_volume_that_ignores_fs_group(fedctl, host, roots_class):
    with Plane(fedctl, host, storage="PVC", always=SKIPPING) as plane:
        assert "the volume ignores fsGroup" in plane.install("--storage-classes-name", roots_class).stderr
        remove_start_and_restore(plane)


def test_a_quiet_stream_outlasts_a_load_balancers_idle_limit(host, namespace):
    host.kubectl("create", "namespace", namespace)
    eventually(lambda: host.kubectl("-n", namespace, "get", "serviceaccounts", "--output=name"))
    host.kubectl("-n", namespace, "run", "quiet", "--image", SHELL_IMAGE, "--command", "--", "sleep", "60")
    host.kubectl("-n", namespace, "wait", "--for=condition=Ready", "pod/quiet")
    target, pod = load_target(str(host.kubeconfig)), Ref("v1", "Pod", "quiet", namespace)
    with (
        Relay(DESK_IP, (host.ip, 6443), idle_seconds=7) as relay,
        Cluster(replace(target, server=f"https://{relay.address}", tls_server_name=host.ip)) as cluster,
    ):
        feed(cluster, pod, "quiet", ["sh", "-c", "sleep 9; touch /tmp/done"], [], 60)
    assert host.kubectl("-n", namespace, "exec", "quiet", "--", "ls", "/tmp").split() == ["done"]
    host.kubectl("delete", "namespace", namespace, "--wait=false")
