"""Moving a control plane between two hosts, as far as that needs none of Karmada's programs."""

import contextlib

import pytest

from tests.lab.kubectl import Kubectl
from tests.support.fixes import next_line
from tests.support.killing import kill_once_it_says
from tests.support.moving import on_host, writing_through_a_move
from tests.support.planes import LEAN, SKIPPING, Plane


@pytest.fixture
def planes(fedctl, host, member1):
    """The source, which runs, and the target."""
    with Plane(fedctl, host, always=SKIPPING) as source, contextlib.ExitStack() as stack:
        source.install()
        yield source, stack.enter_context(on_host(source, member1))


def moving(source, target, *flags):
    return (
        "move",
        "--namespace",
        source.namespace,
        "--to-kubeconfig",
        target.host.kubeconfig,
        "--yes",
        *LEAN,
        *flags,
    )


def workloads(plane):
    return plane.kubectl("get", "deployments,statefulsets", "--output=name").split()


def test_a_move_under_a_steady_writer_loses_nothing_and_the_source_stays_stopped(planes, fedctl):
    source, target = planes
    before = source.versions()
    assert (
        "target cluster: would create"
        in fedctl(*moving(source, target, "--dry-run"), cluster=source.host).stdout
    )
    assert (source.versions(), target.versions()) == (before, {})

    with writing_through_a_move(source, target) as pause:
        result = fedctl(*moving(source, target, "--output=json"), cluster=source.host, timeout=400).json()

    assert result["server"] == f"https://{target.host.ip}:{source.port}"
    assert abs(result["secondsWithoutWrites"] - pause()) < 10
    assert (workloads(source), "move" in target.state()) == ([], False)
    assert source.host.on_node("ls", source.etcd_folder).split() == ["member"]
    assert target.host.on_node("ls", source.etcd_folder).split() == ["member"]
    for refused in (source.init(check=False), source.run("move", "--abort", "--yes", check=False)):
        assert refused.returncode == 3, refused
    fedctl(
        *next_line(source.init(check=False)).partition(": fedctl ")[2].split(), "--yes", cluster=source.host
    )
    assert Kubectl(result["kubeconfig"]).kubectl("create", "configmap", "after-the-purge")


def test_a_killed_move_is_aborted_and_another_is_finished(planes, fedctl):
    source, target = planes
    parts = {"token-id": "abcdef", "token-secret": "0123456789abcdef"}
    metadata = {"name": "bootstrap-token-abcdef", "namespace": "kube-system"}
    secret = {"apiVersion": "v1", "kind": "Secret", "type": "bootstrap.kubernetes.io/token"}
    source.api.apply(secret | {"metadata": metadata, "stringData": parts})
    kill_once_it_says(
        "control-plane/karmada-apiserver", fedctl.start(*moving(source, target), cluster=source.host)
    )
    assert "is moving to another host" in source.api.run("create", "configmap", "a", check=False).stderr
    token = fedctl(
        "token", "delete", "abcdef", "--karmada-namespace", source.namespace, cluster=source.host, check=False
    )
    assert (token.returncode != 0, "moving to another host" in token.stderr) == (True, True), token
    assert (target.init(check=False).returncode, source.run("backup", "b", check=False).returncode) == (3, 3)

    undo = next_line(source.init(check=False)).partition("to undo it: fedctl ")[2].split()
    warning = fedctl(*undo, "--yes", *LEAN, cluster=source.host).stderr
    source.api.kubectl("create", "configmap", "after-the-abort")
    cleaning = (
        warning.partition("To delete it: fedctl ")[2]
        .splitlines()[0]
        .replace("FILE", str(target.host.kubeconfig))
    )
    fedctl(*cleaning.split(), "--yes", cluster=source.host)
    assert (target.versions(), target.host.on_node("ls", source.etcd_folder).split()) == ({}, [])

    for words in ("control-plane/karmada-apiserver", "stop the source"):
        kill_once_it_says(words, fedctl.start(*moving(source, target), cluster=source.host))
    fedctl(*moving(source, target), cluster=source.host, timeout=400)
    assert target.api.get("configmap", "after-the-abort")
    assert workloads(source) == []

    target.api.kubectl("create", "configmap", "only-on-the-target")
    forcing = next_line(source.run("move", "--abort", "--yes", check=False)).partition(": fedctl ")[2].split()
    assert (
        fedctl(
            *forcing, "--to-kubeconfig", target.host.kubeconfig, cluster=source.host, check=False
        ).returncode
        == 3
    )
    target.purge()
    fedctl(*forcing, "--yes", *LEAN, cluster=source.host, timeout=400)
    source.init()
    source.api.kubectl("create", "configmap", "only-on-the-target")
    assert source.api.get("configmap", "after-the-abort")


def test_a_move_whose_old_host_dies_is_finished_on_the_new_one(planes, fedctl):
    source, target = planes
    source.api.kubectl("create", "configmap", "from-the-old-host")
    kill_once_it_says(
        "control-plane/karmada-apiserver", fedctl.start(*moving(source, target), cluster=source.host)
    )
    source.host.freeze()
    try:
        advice = next_line(target.init(check=False)).partition("gone for good: fedctl ")[2].split()
        fedctl(*advice, "--yes", *LEAN, cluster=target.host, timeout=400)
    finally:
        source.host.thaw()
    target.api.kubectl("label", "configmap", "from-the-old-host", "takes=writes")
    assert "move" not in target.state()
    source.run("move", "--abort", "--yes", *LEAN, timeout=400)
