"""An etcd that reaches its quota takes writes again after the commands that fedctl advises."""

import json

import pytest

from tests.support.fixes import follow, next_line
from tests.support.planes import LEAN, SKIPPING, Plane


@pytest.fixture
def plane(fedctl, host):
    with Plane(fedctl, host, always=SKIPPING) as plane:
        plane.install(f"--etcd-extra-args=--quota-backend-bytes={16 * 2**20}")
        filler = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"filler": "x" * 10**6}}
        items = [
            filler | {"metadata": {"name": f"filler-{n}", "labels": {"filler": "yes"}}} for n in range(20)
        ]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        assert "space exceeded" in plane.api.run("create", "--filename=-", stdin=listed, check=False).stderr
        yield plane


def takes_writes(plane):
    return plane.api.run("create", "configmap", "written", check=False).returncode == 0


def test_deleting_objects_and_defragmenting_clears_the_alarm(plane):
    status = plane.run("status", "--output=json", check=False)
    first = status.json()["findings"][0]
    assert (first["subject"], "NOSPACE" in first["text"]) == ("etcd-0", True)
    assert plane.run("etcd", "status", "--output=json", check=False).json()["members"][0]["alarms"] == [
        "NOSPACE"
    ]

    plane.api.kubectl("delete", "configmaps", "--selector=filler=yes")
    assert plane.run("etcd", "defrag", "--dry-run").stdout.startswith("Would defragment etcd-0")
    assert not takes_writes(plane)
    result = plane.run("etcd", "defrag", "--output=json").json()

    assert result["members"][0]["bytesAfter"] < result["members"][0]["bytesBefore"] / 2
    assert (result["clearedAlarms"], takes_writes(plane)) == (["NOSPACE"], True)
    assert "healthy" in plane.run("etcd", "status").stdout


def fill_past_any_free_page(plane):
    """The first defragmentation finds a little room, which only small objects fit into."""
    for number in range(10):
        if (result := plane.init(check=False)).returncode:
            return result
        filler = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"filler": "x" * 10**5}}
        items = [filler | {"metadata": {"name": f"more-{number}-{n}"}} for n in range(60)]
        listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        plane.api.run("create", "--filename=-", stdin=listed, check=False)
    pytest.fail("init always found room")


def test_init_is_never_ready_under_the_alarm_and_its_advice_gives_room(plane):
    failed = fill_past_any_free_page(plane)
    assert (failed.returncode, "etcd is full" in failed.stderr) == (1, True), failed
    follow(next_line(failed).partition(". Then")[0], plane.fedctl, plane.host, *LEAN)
    assert takes_writes(plane)


def test_a_backup_that_carries_the_alarm_passes_a_drill_and_is_restored(plane):
    fill_past_any_free_page(plane)
    plane.run("backup", "full.tar.gz")
    plane.run("restore", "--drill", "full.tar.gz")
    restore = ("restore", "full.tar.gz", "--yes", *LEAN)
    failed = plane.run(*restore, check=False, timeout=400)
    assert (failed.returncode, "etcd is full" in failed.stderr) == (1, True), failed
    plane.run(*restore, next_line(failed).split()[1].removesuffix("."), timeout=400)
    assert takes_writes(plane)
