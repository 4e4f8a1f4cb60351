"""`fedctl join` and `fedctl register` with a control plane that karmadactl installed."""

import pytest

from tests.lab.kubectl import Kubectl
from tests.support.enrolment import Line, assert_runs_a_deployment, ready_status
from tests.support.planes import OFFICIAL_CRDS, needs_official_crds

pytestmark = needs_official_crds


@pytest.fixture
def clusters(lab):
    """A host of its own, since karmadactl's install leaves objects outside its namespace."""
    started = [lab.up("stock-host"), lab.up("pushed", preload=False), lab.up("pulled")]
    yield started
    for cluster in started:
        cluster.down()


@pytest.mark.parametrize(("place", "through_host"), [("karmada-system", False), ("custom", True)])
def test_members_of_both_modes_run_a_deployment(fedctl, karmadactl, clusters, place, through_host):
    host, pushed, pulled = clusters
    settings = ("--namespace", place, "--etcd-storage-mode", "emptyDir", "--crds", OFFICIAL_CRDS)
    karmadactl("init", *settings, "--kubeconfig", host.kubeconfig, cluster=host, timeout=400)
    api = Kubectl(karmadactl.data / "karmada-apiserver.config")
    plane = host.kubeconfig if through_host else api.kubeconfig
    join = ("join", "pushed", "--kubeconfig", plane, "--cluster-kubeconfig", pushed.kubeconfig)

    for member, words in ((pushed, join), (pulled, Line.from_karmadactl(karmadactl).words)):
        fedctl(*words, cluster=member)
        assert ready_status(api, member.name) == "True"
        assert_runs_a_deployment(api, member, member.name)
        assert fedctl(*words, cluster=member).stdout.startswith("Nothing to change.")

    ours = fedctl("token", "create", "--print-register-command", "--kubeconfig", plane).stdout.split()
    direct = ("--kubeconfig", api.kubeconfig)
    theirs = karmadactl("token", "create", "--print-register-command", "--ttl=0", *direct).stdout.split()
    assert ours[1:4] + ours[5:] == theirs[1:4] + theirs[5:]
    fedctl("token", "delete", theirs[4], *direct)
    left = karmadactl("token", "list", *direct).stdout
    assert (ours[4] in left, theirs[4] in left) == (True, False)
