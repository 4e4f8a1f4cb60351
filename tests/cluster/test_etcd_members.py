"""Growing, repairing and shrinking a running etcd on a host of three nodes, under a steady writer."""

import pytest

from tests.support.etcd_members import (
    LONGEST_PAUSE,
    assert_healthy,
    grow_to_three,
    lose_a_node_and_repair,
    spread_again_as_advised,
)
from tests.support.fixes import next_line
from tests.support.planes import LEAN, SKIPPING, Plane
from tests.support.writers import writing

pytestmark = pytest.mark.timeout(1800)


def test_etcd_grows_loses_a_node_is_repaired_and_shrinks_without_losing_a_write(fedctl, lab):
    with lab.up("three", nodes=3) as host:
        plane = Plane(fedctl, host, storage="PVC", always=SKIPPING)
        plane.install()
        even = plane.init("--etcd-replicas=2", check=False)
        assert (even.returncode, "--etcd-replicas 3" in next_line(even)) == (3, True), even

        grow_to_three(plane, *LEAN)
        lose_a_node_and_repair(plane)
        spread_again_as_advised(plane)

        with writing(plane, "shrinking") as writer:
            plane.run("etcd", "defrag")
            first = plane.get("pod", "etcd-0")["metadata"]["uid"]
            plane.init("--etcd-replicas=1", timeout=600)
        assert writer.longest_pause() < LONGEST_PAUSE
        assert_healthy(plane, 1)
        assert plane.get("pod", "etcd-0")["metadata"]["uid"] == first
