"""Adopting a stand-in for a karmadactl install, and rolling that back."""

import re
import shlex
import tarfile

import pytest

from fedctl.manifests.crds import bundled
from tests.lab.images import SHELL_IMAGE
from tests.lab.waiting import eventually
from tests.support import stand_in_karmadactl
from tests.support.fixes import next_line
from tests.support.killing import kill_once_it_says
from tests.support.outages import through_an_outage
from tests.support.planes import WITHOUT_KARMADA, Plane

LEAN = (*WITHOUT_KARMADA, "--skip-phases=webhooks,cluster-info", "--helper-image", SHELL_IMAGE)
FAILING = (
    "--karmada-kube-controller-manager-image=registry.invalid/missing:1",
    "--ignore-preflight-errors=Trial",
)
REMEDIES = "remedies.remedy.karmada.io"


@pytest.fixture
def plane(fedctl, host):
    with Plane(fedctl, host) as plane:
        plane.own = stand_in_karmadactl.install(plane, "v1.16.3")
        plane.own.kubectl("create", "configmap", "from-before")
        yield plane


def as_karmadactl_left_it(plane):
    found = plane.get("deployments,statefulsets,services,secrets")["items"]
    return {
        (obj["kind"], obj["metadata"]["name"]): (obj["metadata"]["labels"], obj.get("spec"), obj.get("data"))
        for obj in found
    }


def has_its_data(api):
    return "from-before" in eventually(
        lambda: api.kubectl("get", "configmaps", "--request-timeout=3s"), timeout=90
    )


def test_a_failed_adoption_is_rolled_back_and_the_next_keeps_the_crds_that_it_finds(plane):
    found = next(crd for crd in bundled() if crd["metadata"]["name"] == REMEDIES)
    found["spec"]["names"]["shortNames"] = ["asfound"]
    plane.own.apply(found)
    before = as_karmadactl_left_it(plane)

    preview = plane.run("adopt", *LEAN, "--dry-run").stdout
    assert f"would replace StatefulSet {plane.namespace}/etcd" in preview
    failed = plane.run("adopt", *LEAN, *FAILING, check=False, timeout=400)
    assert (failed.returncode, "State: the adoption is rolled back" in failed.stderr) == (1, True), failed
    assert as_karmadactl_left_it(plane) == before
    assert has_its_data(plane.own)
    with tarfile.open(re.search(r"The backup is (\S+)", failed.stderr)[1]) as backup:
        assert b"from-before" in backup.extractfile("snapshot.db").read()

    again = shlex.split(re.search(r"`fedctl (adopt.*?)`", next_line(failed))[1])
    adopted = plane.fedctl(*again, *LEAN, "--output=json", cluster=plane.host, timeout=400).json()
    assert (adopted["karmadaVersion"], tarfile.is_tarfile(adopted["backup"])) == ("v1.16.3", True)
    assert has_its_data(plane.own)
    assert plane.own.get("crd", REMEDIES)["spec"]["names"]["shortNames"] == ["asfound"]
    policies = plane.own.kubectl("get", "crd", "propagationpolicies.policy.karmada.io", "--output=json")
    assert ("clusterAffinities" in policies, "workloadAffinity" in policies) == (True, False)
    assert not {"Secret/karmada-cert", "Secret/fedctl-adoption"} & plane.versions().keys()
    assert plane.run("diff", *LEAN).stdout == ""


def test_a_killed_adoption_blocks_other_changes_until_it_is_aborted_as_advised(plane):
    before = as_karmadactl_left_it(plane)
    kill_once_it_says(
        "[stop] done", plane.fedctl.start("adopt", *LEAN, "-n", plane.namespace, cluster=plane.host)
    )
    refused = plane.init(check=False)
    assert (refused.returncode, "an adoption is under way" in refused.stderr) == (3, True), refused

    plane.fedctl(*shlex.split(next_line(refused).partition("to undo it: fedctl ")[2]), timeout=400)
    assert as_karmadactl_left_it(plane) == before
    assert has_its_data(plane.own)


def test_an_adoption_that_fails_after_an_outage_is_left_for_the_user_to_abort(lab, fedctl):
    with lab.up("freezing") as host:
        host.take_cpu_priority()
        plane = Plane(fedctl, host)
        own = stand_in_karmadactl.install(plane, "v1.16.3")
        own.kubectl("create", "configmap", "from-before")
        before = as_karmadactl_left_it(plane)
        adoption = fedctl.start("adopt", *LEAN, *FAILING, "-n", plane.namespace, cluster=host)
        said = through_an_outage(host, adoption, after="[stop] done", seconds=25, timeout=400)
        assert (adoption.returncode, "rolls it back" in said) == (1, False), said
        assert "the adoption is not finished" in said, said
        plane.run("adopt", "--abort", timeout=400)
        assert as_karmadactl_left_it(plane) == before
        assert has_its_data(own)
