"""With emptyDir storage, etcd's Pod holds the only copy of the federation."""

import pytest

from tests.support.enrolment import Line
from tests.support.federation import Federation
from tests.support.lapsing import let_certificates_lapse
from tests.support.planes import Plane


@pytest.fixture
def clusters(lab):
    started = [lab.up(name) for name in ("fleeting", "fleeting-pull", "fleeting-push")]
    yield started
    for cluster in started:
        cluster.down()


def test_lapsed_certificates_are_renewed_and_the_empty_dir_stays(clusters, fedctl):
    host, pulling, pushed = clusters
    plane = Plane(fedctl, host, storage="emptyDir", karmada=True)
    fedctl(*Line.printed_in(plane.install().stdout).words, cluster=pulling)
    fedctl("join", pushed.name, "--cluster-kubeconfig", pushed.kubeconfig, cluster=host)
    federation = Federation(lambda: plane.api, pulling, pushed)
    etcd, uid = plane.pod_uids()["etcd"], plane.api.get("deployment", "steady")["metadata"]["uid"]
    let_certificates_lapse(plane)

    plane.run("certs", "renew", "--cert-validity-period=8760h", timeout=600)

    assert plane.pod_uids()["etcd"] == etcd
    assert plane.api.get("deployment", "steady")["metadata"]["uid"] == uid
    plane.run("status", "--wait", timeout=420)
    federation.assert_propagates("renewed")
