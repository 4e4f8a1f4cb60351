"""Growing, repairing and shrinking a running etcd on a host of three nodes, under a steady writer."""

import pytest

from tests.lab.waiting import eventually
from tests.support.etcd_members import assert_healthy, members, replace_as_advised
from tests.support.fixes import next_line
from tests.support.killing import kill_once_it_says
from tests.support.planes import LEAN, SKIPPING, Plane
from tests.support.writers import writing

pytestmark = [pytest.mark.slow, pytest.mark.timeout(1800)]

# An election, or one request to an API server that is being replaced.
LONGEST_PAUSE = 15


@pytest.fixture
def three_nodes(lab):
    with lab.up("three", nodes=3) as host:
        yield host


def node_to_lose(plane):
    """One with an etcd member and without the API server or the published address, so that the writer goes on."""
    (api_server,) = (pod for pod in plane.pods() if pod["metadata"]["labels"]["app"] == "karmada-apiserver")
    needed = {api_server["spec"]["nodeName"]} | {
        n.name for n in plane.host.nodes if n.ip in plane.state()["addresses"][:1]
    }
    name, node = next(
        (name, entry["node"]) for name, entry in members(plane).items() if entry["node"] not in needed
    )
    return name, next(entry for entry in plane.host.nodes if entry.name == node)


def test_etcd_grows_loses_a_node_is_repaired_and_shrinks_without_losing_a_write(fedctl, three_nodes):
    plane = Plane(fedctl, three_nodes, storage="PVC", always=SKIPPING)
    plane.install()
    even = plane.init("--etcd-replicas=2", check=False)
    assert (even.returncode, "--etcd-replicas 3" in next_line(even)) == (3, True), even

    with writing(plane, "growing") as writer:
        growing = plane.init_arguments("--etcd-replicas=3")
        kill_once_it_says("etcd-1 to catch up", fedctl.start(*growing, cluster=three_nodes))
        assert plane.get("secret", "fedctl-state")["data"]["format"] == "Mg=="
        refused = plane.run("certs", "renew", check=False)
        assert (refused.returncode, "change of etcd's members" in refused.stderr) == (3, True), refused
        fedctl(*next_line(refused).split()[1:], *LEAN, cluster=three_nodes, timeout=900)
    assert writer.longest_pause() < LONGEST_PAUSE
    assert_healthy(plane, 3)
    assert len({entry["node"] for entry in members(plane).values()}) == 3

    with writing(plane, "repairing"):
        name, node = node_to_lose(plane)
        node.stop()
        eventually(lambda: members(plane)[name]["problem"])
        assert "no member to spare" in plane.run("etcd", "defrag", check=False).stderr
        healthy = next(other for other in members(plane) if other != name)
        assert plane.run("etcd", "replace", healthy, "--yes", check=False).returncode == 3
        replace_as_advised(plane, name)
    node.start()

    with writing(plane, "shrinking") as writer:
        plane.run("etcd", "defrag")
        first = plane.get("pod", "etcd-0")["metadata"]["uid"]
        plane.init("--etcd-replicas=1", timeout=600)
    assert writer.longest_pause() < LONGEST_PAUSE
    assert_healthy(plane, 1)
    assert plane.get("pod", "etcd-0")["metadata"]["uid"] == first
