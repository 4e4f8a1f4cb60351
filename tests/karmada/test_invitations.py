"""Invitations, on a control plane that takes no bootstrap token."""

import shlex
import stat
import time

import pytest

from fedctl.member.join import invitation_file
from tests.lab.waiting import eventually
from tests.support.credentials import answer_to, target_in, with_token
from tests.support.enrolment import assert_runs_a_deployment, secret_value
from tests.support.fixes import in_a_shell, next_line
from tests.support.planes import Plane

REQUESTS = "/apis/certificates.k8s.io/v1/certificatesigningrequests"
CLUSTERS = "/apis/cluster.karmada.io/v1alpha1/clusters"
OF_B = (
    "/api/v1/namespaces/karmada-cluster/secrets/b",
    "/apis/work.karmada.io/v1alpha1/namespaces/karmada-es-b/works",
    f"{CLUSTERS}/b",
    f"{CLUSTERS}/b/proxy/api",
)


@pytest.fixture(scope="module")
def plane(fedctl_for_module, lab):
    with lab.up("inviting") as host:
        plane = Plane(fedctl_for_module, host, karmada=True)
        plane.install("--bootstrap-tokens=false")
        plane.fedctl("join", "b", "--cluster-kubeconfig", host.kubeconfig, cluster=host)
        yield plane


@pytest.fixture(scope="module")
def member(lab):
    with lab.up("invited") as cluster:
        yield cluster


def invite(plane, name, *flags):
    printed = plane.fedctl("invite", name, *flags, "--kubeconfig", plane.kubeconfig).stdout
    invitation = invitation_file.read(plane.fedctl.home / f"{name}.invitation")
    return shlex.split(printed.splitlines()[-1])[1:], invitation, with_token(plane, invitation.token)


def test_it_admits_its_own_member_once_and_gives_nothing_of_another(plane, member):
    _, _, replaced = invite(plane, "a")
    line, invitation, holder = invite(plane, "a")
    own_request = f"{REQUESTS}/{invitation.request}"
    assert stat.S_IMODE((plane.fedctl.home / "a.invitation").stat().st_mode) == 0o600
    assert [answer_to(holder, path) for path in (own_request, *OF_B, REQUESTS)] == [200, *[403] * 5]
    assert answer_to(holder, REQUESTS, "POST", body={}) == 403
    assert answer_to(replaced, own_request) in (401, 403)
    assert plane.fedctl(*line, "--cluster-name=b", cluster=member, check=False).returncode == 2
    plane.fedctl(*line, "--dry-run", cluster=member)
    assert plane.api.get("csr", invitation.request)["status"] == {}

    plane.fedctl(*line, cluster=member)

    assert_runs_a_deployment(plane.api, member, "a")
    agent = target_in(secret_value(member, "karmada-system", "karmada-kubeconfig", "karmada-kubeconfig"))
    assert agent.key_pem != invitation.key
    assert [answer_to(agent, path) for path in OF_B] == [403] * 4
    eventually(lambda: answer_to(holder, own_request) == 401)
    assert "invitation-" not in plane.api.kubectl(
        "get", "csr,clusterroles,clusterrolebindings,serviceaccounts", "-A"
    )
    again = plane.fedctl(*line, "--replace", cluster=plane.host, check=False)
    assert (again.returncode, "has been used" in again.stderr) == (3, True), again
    assert plane.fedctl(*line, "--output=json", cluster=member).json()["changes"] == []

    taken = plane.fedctl("invite", "a", "--kubeconfig", plane.kubeconfig, check=False)
    printed = in_a_shell(
        plane.fedctl, f"cd {plane.fedctl.home}; {next_line(taken).rpartition(': ')[2]}"
    ).stdout
    plane.fedctl(*shlex.split(printed.splitlines()[-1])[1:], cluster=member)
    plane.fedctl("unregister", "a", "--cluster-kubeconfig", member.kubeconfig, "--yes", cluster=plane.host)
    assert "system:karmada:a:agent" not in plane.api.kubectl("get", "clusterroles,roles", "-A")


def test_it_cannot_give_a_member_a_second_name(plane):
    line, _, _ = invite(plane, "twin")
    refused = plane.fedctl(*line, cluster=plane.host, check=False)
    assert (refused.returncode, "under the name b" in refused.stderr) == (3, True), refused


@pytest.mark.timeout(1200)
def test_the_control_plane_refuses_it_once_it_has_expired(plane, member):
    line, invitation, holder = invite(plane, "late", "--ttl=12m")
    own_request = f"{REQUESTS}/{invitation.request}"
    while not invitation.has_expired:
        # Each use makes the API server remember the token for longer.
        answer_to(holder, own_request)
        time.sleep(2)
    assert answer_to(holder, own_request) == 401
    assert plane.api.get("csr", invitation.request)["status"] == {}
    refused = plane.fedctl(*line, cluster=member, check=False)
    assert (refused.returncode, "expired at" in refused.stderr) == (3, True), refused
