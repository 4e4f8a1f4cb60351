"""A federation for the tests of one file: a control plane, a pull and a push member, and a workload on both."""

import pytest

from tests.support.federation import await_health, with_two_members
from tests.support.planes import Plane

CUSTOM = (
    "--cert-external-dns=karmada.example.com",
    "--karmada-controller-manager-extra-args=--cluster-failure-threshold=5s,--cluster-success-threshold=1s",
)


@pytest.fixture(scope="module")
def host(lab):
    """Most files here start their own clusters, beside which a lasting one would idle for an hour."""
    with lab.up("karmada-host") as cluster:
        yield cluster


@pytest.fixture(scope="module")
def shared_federation(lab, fedctl_for_module):
    with lab.up("day-two") as host:
        plane = Plane(fedctl_for_module, host, karmada=True)
        with with_two_members(lab, plane, *CUSTOM) as federation:
            yield plane, federation


@pytest.fixture
def plane(shared_federation):
    await_health(shared_federation[0])
    return shared_federation[0]


@pytest.fixture
def federation(shared_federation):
    return shared_federation[1]
