"""Looking at etcd's members as a user does, adding some, and replacing one as advised."""

from tests.lab.waiting import eventually
from tests.support.fixes import next_line
from tests.support.killing import kill_once_it_says
from tests.support.writers import writing

# An election, or one request to an API server that is being replaced.
LONGEST_PAUSE = 15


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


def grow_to_three(plane, *skipping):
    """The first run is killed."""
    with writing(plane, "growing") as writer:
        growing = plane.init_arguments("--etcd-replicas=3")
        kill_once_it_says("etcd-1 to catch up", plane.fedctl.start(*growing, cluster=plane.host))
        assert plane.get("secret", "fedctl-state")["data"]["format"] == "Mg=="
        refused = plane.run("certs", "renew", check=False)
        assert (refused.returncode, "change of etcd's members" in refused.stderr) == (3, True), refused
        plane.fedctl(*next_line(refused).split()[1:], *skipping, cluster=plane.host, timeout=900)
    assert writer.longest_pause() < LONGEST_PAUSE
    assert_healthy(plane, 3)
    assert len({entry["node"] for entry in members(plane).values()}) == 3


def _node_to_lose(plane):
    """One with an etcd member and without the API server or the published address, so that the writer goes on."""
    (api_server,) = (pod for pod in plane.pods() if pod["metadata"]["labels"]["app"] == "karmada-apiserver")
    needed = {api_server["spec"]["nodeName"]} | {
        n.name for n in plane.host.nodes if n.ip in plane.state()["addresses"][:1]
    }
    name, node = next(
        (name, entry["node"]) for name, entry in members(plane).items() if entry["node"] not in needed
    )
    return name, next(entry for entry in plane.host.nodes if entry.name == node)


def _assert_new_arguments_restart_no_healthy_member(plane, lost):
    """It begins while the lost member's Pod still looks ready."""

    def healthy():
        pods = plane.get("pods", "--selector=app=etcd")["items"]
        others = [pod["metadata"] for pod in pods if pod["metadata"]["name"] != lost]
        return [(entry["uid"], entry.get("deletionTimestamp")) for entry in others]

    before, briefly = healthy(), ("--wait-component-ready-timeout=15", "--ignore-preflight-errors=Trial")
    failed = plane.init("--etcd-extra-args=--snapshot-count=9000", *briefly, check=False)
    assert (failed.returncode, "phase etcd" in failed.stderr) == (1, True), failed
    plane.init("--unset=etcd-extra-args", *briefly, "--wait-component-ready-timeout=1", check=False)
    assert healthy() == before


def lose_a_node_and_repair(plane):
    with writing(plane, "repairing"):
        name, node = _node_to_lose(plane)
        node.stop()
        _assert_new_arguments_restart_no_healthy_member(plane, name)
        eventually(lambda: members(plane)[name]["problem"])
        assert "no member to spare" in plane.run("etcd", "defrag", check=False).stderr
        healthy = next(other for other in members(plane) if other != name)
        assert plane.run("etcd", "replace", healthy, "--yes", check=False).returncode == 3
        replace_as_advised(plane, name)
    node.start()


def spread_again_as_advised(plane):
    """The member that was replaced while a node was down shares another's node."""

    def advised():
        findings = plane.run("status", "--output=json", check=False).json()["findings"]
        steps = [entry["next"] for entry in findings if entry["subject"] == "placement"]
        return next((step for step in steps if step.startswith("fedctl etcd replace")), None)

    plane.fedctl(*eventually(advised, 120, 2).split()[1:], "--yes", cluster=plane.host, timeout=600)
    assert len({entry["node"] for entry in members(plane).values()}) == 3
