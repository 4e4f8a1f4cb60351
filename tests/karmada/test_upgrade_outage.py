import time

import pytest

from tests.lab import images
from tests.support.planes import KARMADA_PROGRAMS, Plane


@pytest.fixture
def plane(lab, fedctl):
    with lab.up("freezing") as host:
        host.take_cpu_priority()
        plane = Plane(fedctl, host, karmada=True)
        plane.install()
        yield plane


def test_an_upgrade_outlasts_an_outage_of_the_host(plane):
    for name in map(images.karmada_image_name, KARMADA_PROGRAMS):
        plane.host.add_image_name(name, f"{name.rpartition(':')[0]}:v1.18.99")
    upgrade = plane.fedctl.start("upgrade", "apply", "--to=v1.18.99", cluster=plane.host)
    next(line for line in upgrade.stderr if "[crds] done" in line)
    plane.host.freeze()
    try:
        time.sleep(90)
    finally:
        plane.host.thaw()
    said = "".join(upgrade.communicate(timeout=600))
    assert "rolls it back" not in said, said
    if upgrade.returncode:
        assert "run `fedctl upgrade apply" in said or "run the command again" in said, said
        plane.run("upgrade", "apply", timeout=600)
    assert plane.run("status", "--wait", "--output=json", timeout=420).json()["karmadaVersion"] == "v1.18.99"
