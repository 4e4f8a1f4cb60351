"""A control plane from before the member filter is closed by one init, and no later operation opens it again."""

import contextlib

import pytest

from fedctl.base.objects import Ref
from fedctl.kube.auth.kubeconfig import load_target, parse_target
from fedctl.kube.client import Cluster
from fedctl.manifests import member as manifests
from tests.lab.waiting import eventually
from tests.support.enrolment import Line, pod_uids, ready_status, secret_value
from tests.support.federation import await_health, with_two_members
from tests.support.isolation import assert_no_token_is_sent, assert_no_token_opens
from tests.support.moving import on_host
from tests.support.newcomer import SECRETS, Newcomer, karmadactls_roles, refusal
from tests.support.planes import Plane
from tests.support.released_fedctl import ReleasedFedctl

PULLED, PUSHED = "pulling", "pushed-to"


@contextlib.contextmanager
def callers(plane, federation):
    """An administrator, the holder of a new token, and the pull member's real agent."""
    written = plane.fedctl.home / "now.config"
    written.write_text(plane.run("kubeconfig").stdout)
    line = Line.printed_in(
        plane.fedctl("token", "create", "--print-register-command", "--kubeconfig", written).stdout
    )
    agents = secret_value(federation.members[0], "karmada-system", "karmada-kubeconfig", "karmada-kubeconfig")
    with (
        Cluster(load_target(str(written), None)) as admin,
        Newcomer(admin, line.token) as newcomer,
        Cluster(parse_target(agents, "")) as agent,
    ):
        yield admin, newcomer, agent


def assert_closed(plane, federation):
    await_health(plane)
    with callers(plane, federation) as (admin, newcomer, agent):
        for name in (PULLED, PUSHED):
            assert_no_token_opens(newcomer, admin, name)
        assert_no_token_is_sent(agent, admin, PULLED, PUSHED)
    assert "kept apart by member-filter" in plane.run("status").stdout
    federation.assert_undisturbed()


@pytest.mark.timeout(1800)
def test_one_init_closes_both_leaks_and_they_stay_closed(lab, host, fedctl, tmp_path):
    with ReleasedFedctl(tmp_path / "released") as released:
        old = Plane(released, host, karmada=True)
        with with_two_members(lab, old) as federation, callers(old, federation) as (_, early, _):
            # The first leak, as it was: a token gives itself the roles of a push member's agent.
            planted = early.reserve(PUSHED)
            assert planted.get(Ref("v1", "Secret", PUSHED, SECRETS))["data"]["token"]
            waiting = early.reserve("later")
            plane = Plane(fedctl, host, karmada=True, namespace=old.namespace)
            agents = pod_uids(federation.members[0], "karmada-agent", "karmada-system")
            plane.run("backup", "before.tar.gz")

            report = plane.run("status", "--output=json").json()
            (leak,) = (line for line in report["findings"] if line["area"] == "Isolation")
            assert (leak["level"], "any bootstrap token opens" in leak["text"]) == ("warning", True)
            assert "member-filter" in fedctl(*leak["next"].split()[1:], "--dry-run", cluster=host).stdout
            assert "--token" not in fedctl(*leak["next"].split()[1:], cluster=host).stdout

            assert [ready_status(old.api, name) for name in (PULLED, PUSHED)] == ["True", "True"]
            assert pod_uids(federation.members[0], "karmada-agent", "karmada-system") == agents
            assert "encryption.json" not in plane.pki()
            refusal(lambda: planted.get(Ref("v1", "Secret", PUSHED, SECRETS)))
            assert not waiting.allowed("list", "work.karmada.io", "works", manifests.execution_space("later"))
            binding = karmadactls_roles("later")[3]
            assert "fedctl certs rotate-ca" in refusal(lambda: early.generator.create(binding))
            assert_closed(plane, federation)
            federation.assert_propagates("closed")
            assert plane.init().stdout.startswith("Nothing to change.")

            plane.run("certs", "renew")
            assert_closed(plane, federation)

            plane.run("restore", "before.tar.gz", "--yes", timeout=600)
            assert_closed(plane, federation)
            refusal(lambda: planted.get(Ref("v1", "Secret", PUSHED, SECRETS)))

            plane.run("certs", "rotate-ca", "--yes", timeout=900)
            assert_closed(plane, federation)
            with callers(plane, federation) as (_, newcomer, _):
                assert newcomer.generator.create(karmadactls_roles("unused")[3], dry_run=True)

            with lab.up("new-host") as target:
                plane.run("move", "--to-kubeconfig", target.kubeconfig, "--yes", timeout=900)
                moved = on_host(plane, target)
                eventually(lambda: not moved.run("status", check=False).returncode, 300, 3)
                assert_closed(moved, federation)
