"""Looking at etcd's members as a user does, and replacing one as advised."""

from tests.lab.waiting import eventually
from tests.support.fixes import next_line


def members(plane):
    return {
        entry["name"]: entry
        for entry in plane.run("etcd", "status", "-o", "json", check=False).json()["members"]
    }


def assert_healthy(plane, count):
    found = plane.run("etcd", "status", "--output=json").json()["members"]
    assert sorted(entry["role"] for entry in found) == ["follower"] * (count - 1) + ["leader"]
    assert len(plane.get("persistentvolumeclaims")["items"]) == count
    assert "etcdChange" not in plane.state()


def advice_to_replace(plane, name):
    def advised():
        step = next_line(plane.run("status", check=False))
        return step.startswith(f"fedctl etcd replace {name}") and step

    return eventually(advised, timeout=240, interval=2)


def replace_as_advised(plane, name):
    plane.fedctl(*advice_to_replace(plane, name).split()[1:], "--yes", cluster=plane.host, timeout=600)
    assert_healthy(plane, 3)
