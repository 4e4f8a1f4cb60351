"""A Lease is passed on only from a Pod that was there, and has stopped since."""

import pytest

from fedctl.config.components import SCHEDULER
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.plane.apply import leases
from fedctl.plane.apply.usable import lease_of
from tests.support.placing import deployment, thing
from tests.support.stand_in_federation import StandInCluster
from tests.unit.samples import install_of


@pytest.mark.parametrize(
    ("holder", "pods", "after"),
    [
        ("old_1", {"new": None}, ""),
        ("old_1", {"old": None, "new": None}, "old_1"),
        ("old_1", {"old": "2027-01-01T00:00:00Z", "new": None}, "old_1"),
        ("new_1", {"new": None}, "new_1"),
        ("on-another-host_1", {"new": None}, "on-another-host_1"),
    ],
    ids=["stopped", "running", "stopping", "taken", "shared-etcd"],
)
def test_only_a_stopped_holder_loses_it(monkeypatch, holder, pods, after):
    def wait_for(_cluster, _ref, done, **_):
        found = [{"metadata": {"name": name, "deletionTimestamp": since}} for name, since in pods.items()]
        if not done(found):
            raise WaitTimeoutError("timed out")
        return found

    monkeypatch.setattr(leases, "wait_for", wait_for)
    lease = lease_of(SCHEDULER, install_of(""))
    gate = Gate(StandInCluster([thing(*lease, spec={"holderIdentity": holder})]))
    leases.pass_on(gate, deployment("karmada-system"), {"old"}, lambda: gate.cluster, lease)
    assert gate.cluster.get(lease)["spec"]["holderIdentity"] == after
