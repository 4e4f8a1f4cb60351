import pytest

from tests.support.outages import through_an_outage
from tests.support.planes import Plane

MISSING = "registry.invalid/kube-controller-manager:v1.35.9"


@pytest.fixture
def plane(lab, fedctl):
    with lab.up("freezing") as host:
        host.take_cpu_priority()
        plane = Plane(fedctl, host, karmada=True)
        plane.install()
        yield plane


def test_an_upgrade_outlasts_an_outage_of_the_host(plane):
    plane.tag_karmada_images("v1.18.99")
    upgrade = plane.fedctl.start("upgrade", "apply", "--to=v1.18.99", cluster=plane.host)
    said = through_an_outage(plane.host, upgrade, after="[crds] done", seconds=90, timeout=600)
    assert "rolls it back" not in said, said
    if upgrade.returncode:
        assert "run `fedctl upgrade apply" in said or "run the command again" in said, said
        plane.run("upgrade", "apply", timeout=600)
    assert plane.run("status", "--wait", "--output=json", timeout=420).json()["karmadaVersion"] == "v1.18.99"


def test_an_upgrade_that_fails_after_an_outage_is_left_for_the_user_to_abort(plane):
    before = plane.images()
    plane.tag_karmada_images("v1.18.99")
    flags = (f"--karmada-kube-controller-manager-image={MISSING}", "--ignore-preflight-errors=Trial")
    upgrade = plane.fedctl.start("upgrade", "apply", "--to=v1.18.99", *flags, cluster=plane.host)
    said = through_an_outage(plane.host, upgrade, after="[crds] done", seconds=30, timeout=600)
    assert (upgrade.returncode, "rolls it back" in said) == (1, False), said
    assert MISSING in said.partition("Error")[2], said
    assert "the upgrade is not finished" in said, said
    plane.run("upgrade", "apply", "--abort", timeout=600)
    assert plane.images() == before
