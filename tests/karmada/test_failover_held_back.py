"""With automatic failover, a member that fedctl itself has cut off keeps its workloads."""

import time

import pytest

from tests.lab.waiting import eventually
from tests.support.enrolment import ready_status
from tests.support.federation import with_two_members
from tests.support.planes import Plane

pytestmark = pytest.mark.timeout(1500)


def test_a_restore_that_locks_a_pull_member_out_evicts_nothing(fedctl, lab, host):
    with (
        Plane(fedctl, host, karmada=True) as plane,
        with_two_members(lab, plane, "--failover=automatic") as federation,
    ):
        (name,) = (
            c["metadata"]["name"]
            for c in plane.api.get("clusters")["items"]
            if c["spec"]["syncMode"] == "Pull"
        )
        plane.run("backup", "before.tar.gz")
        plane.run("certs", "rotate-ca", "--yes", timeout=900)
        plane.run("restore", "before.tar.gz", "--yes", timeout=600)

        eventually(lambda: ready_status(plane.api, name) != "True", 180, 2)
        time.sleep(45)
        taints = plane.api.get("cluster", name)["spec"].get("taints", [])
        assert "NoExecute" not in [taint["effect"] for taint in taints]
        assert "steady" in plane.api.kubectl("get", "works", "--namespace", f"karmada-es-{name}")

        fedctl(
            "members",
            "renew",
            name,
            "--cluster-kubeconfig",
            federation.members[0].kubeconfig,
            cluster=host,
            timeout=300,
        )
        eventually(lambda: ready_status(plane.api, name) == "True", 120, 1)
        federation.assert_propagates("afterwards")
