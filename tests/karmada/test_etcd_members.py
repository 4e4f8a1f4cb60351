"""etcd grows, loses a node and is repaired under a federation with a pull and a push member."""

import pytest

from tests.support.etcd_members import grow_to_three, lose_a_node_and_repair
from tests.support.federation import await_health, with_two_members
from tests.support.planes import Plane

pytestmark = pytest.mark.timeout(1800)


def test_no_write_is_lost_and_no_workload_restarts(fedctl, lab):
    with lab.up("three", nodes=3) as host:
        plane = Plane(fedctl, host, karmada=True, storage="PVC")
        with with_two_members(lab, plane) as federation:
            grow_to_three(plane)
            lose_a_node_and_repair(plane)
            await_health(plane)
            federation.assert_propagates("repaired")
