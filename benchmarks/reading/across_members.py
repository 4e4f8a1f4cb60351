"""`get` across 100 imitated members, 99 of which are one real cluster under as many names."""

from benchmarks.compare.contestants import MeteredKarmadactl
from benchmarks.reading.timing import at_most, delay_by_a_dead_member, medians, timed
from benchmarks.scale.members import ORIGINAL, ImitatedFleet
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from tests.lab.waiting import eventually
from tests.support.placing import deployment, ready_replicas

MEMBERS, PODS = 100, 5
TARGET = 0.5


def measure(lab, plane, runs):
    fedctl, direct = plane.fedctl, ("--kubeconfig", plane.kubeconfig)
    karmadactl = MeteredKarmadactl(fedctl.home / "karmadactl", lab.karmada_bin / "karmadactl", lab.desk)
    asked = ("get", "pods", "--operation-scope=members", *direct)
    with (
        lab.up("member", preload=False) as member,
        lab.up("dying", preload=False) as dying,
        Cluster(load_target(str(plane.kubeconfig)), "control plane") as api,
    ):
        member.apply(deployment("default", replicas=PODS))
        for name, cluster in ((ORIGINAL, member), ("dying", dying)):
            fedctl("join", name, "--cluster-kubeconfig", cluster.kubeconfig, *direct)
        eventually(lambda: ready_replicas(member, "default") == PODS and fedctl(*asked))
        fleet = ImitatedFleet(api)
        plane.kubectl("scale", "deployment/karmada-controller-manager", "--replicas=0")
        fleet.grow_to(MEMBERS - 1)
        rows = {"says": "Running", "count": PODS * (MEMBERS - 1)}
        ours, theirs = medians(
            {
                "fedctl get": timed(fedctl, *asked, **rows),
                "karmadactl get": timed(karmadactl, *asked, **rows),
            },
            runs,
        )
        dying.freeze()
        (dead,) = medians({"fedctl get, with a dead member": timed(fedctl, *asked, **rows, code=1)}, 3)
    return [
        *at_most("fedctl get / karmadactl get", ours / theirs, TARGET),
        *delay_by_a_dead_member("get", dead, ours),
    ]
