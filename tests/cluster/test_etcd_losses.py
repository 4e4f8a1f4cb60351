"""The runbooks for a lost etcd member and a lost quorum, on an etcd that came from a hostPath as fedctl advises."""

import re

import pytest

from tests.lab.waiting import eventually
from tests.support.etcd_members import advice_to_replace, assert_healthy, members, replace_as_advised
from tests.support.fixes import follow, next_line
from tests.support.planes import LEAN, SKIPPING, Plane
from tests.support.writers import writing

pytestmark = pytest.mark.timeout(1800)


@pytest.fixture
def plane(fedctl, lab):
    with lab.up("three", nodes=3) as host:
        plane = Plane(fedctl, host, always=SKIPPING)
        plane.install()
        plane.api.kubectl("create", "configmap", "from-the-node")
        refused = plane.init("--etcd-replicas=3", check=False)
        assert (refused.returncode, "purge" in refused.stderr) == (2, False), refused
        follow(next_line(refused), fedctl, host, "--yes", *LEAN, FILE="moving.tar.gz")
        assert_healthy(plane, 3)
        assert len({entry["node"] for entry in members(plane).values()}) == 3
        yield plane


def config_maps(plane):
    return eventually(lambda: plane.api.kubectl("get", "configmaps", "--output=name").split())


def test_a_member_whose_pvc_was_deleted_is_replaced_and_then_a_lost_quorum_is_restored(plane):
    with writing(plane, "kept"):
        plane.kubectl("delete", "pvc", "etcd-data-etcd-1", "--wait=false")
        plane.kubectl("delete", "pod", "etcd-1")
        advice_to_replace(plane, "etcd-1")
        failed = plane.init("--wait-component-ready-timeout=20", check=False)
        assert next_line(failed).startswith("fedctl etcd replace etcd-1"), failed
        replace_as_advised(plane, "etcd-1")
    written, placed = config_maps(plane), members(plane)
    assert "configmap/from-the-node" in written

    survivor = plane.host.nodes[0].name
    lost = [name for name, entry in placed.items() if entry["node"] != survivor]
    assert len(lost) == 2
    for node in plane.host.nodes[1:]:
        node.remove()
    eventually(lambda: not plane.run("etcd", "status", "--output=json", check=False).json()["quorum"])
    assert plane.run("etcd", "replace", *lost, "--yes", check=False).returncode == 3

    plane.run("backup", "survivor.tar.gz")
    refused = plane.run("restore", "survivor.tar.gz", "--yes", *LEAN, check=False)
    assert refused.returncode == 3, refused
    for node in plane.host.nodes[1:]:
        assert f"[DeadNodes] the node {node.name} is" in refused.stderr
    for advice in re.findall(r"gone for good: (.*)", refused.stderr):
        follow(advice, plane.fedctl, plane.host)
    plane.run("restore", "survivor.tar.gz", "--yes", *LEAN, timeout=600)

    assert_healthy(plane, 3)
    assert config_maps(plane) == written
