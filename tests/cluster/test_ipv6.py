"""A dual-stack host on which IPv6 comes first, so that etcd's names resolve to IPv6 alone."""

import pytest

from tests.lab.waiting import eventually
from tests.support.planes import ONLY_THE_API_SERVER, Plane


@pytest.fixture
def dual_stack(lab):
    cluster = lab.up("dual-stack", ipv6_first=True)
    yield cluster
    cluster.down()


def test_etcd_speaks_ipv6_and_the_api_server_answers_on_both_families(fedctl, dual_stack):
    plane = Plane(fedctl, dual_stack, storage="PVC", always=ONLY_THE_API_SERVER)
    result = plane.install("--etcd-replicas", "3", "--ip-families", "IPv6,IPv4")
    assert f"fedctl register '[{dual_stack.ip6}]:{plane.port}' " in result.stdout
    assert "cannot be reached" not in result.stderr
    assert plane.get("service", "etcd")["spec"]["ipFamilies"] == ["IPv6"]
    assert set(plane.restarts().values()) == {0}
    assert f"https://[{dual_stack.ip6}]:{plane.port}" in plane.kubeconfig.read_text()
    plane.api.kubectl("create", "configmap", "over-ipv6")
    over_ipv4 = f"--server=https://{dual_stack.ip}:{plane.port}"
    assert eventually(lambda: plane.api.get("configmap", "over-ipv6", over_ipv4))
