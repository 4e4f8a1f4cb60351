"""The runbook for a leaked credential, on a federation with every add-on."""

import json

import pytest

from fedctl.kube.auth.target import Target
from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support.credentials import answer_to, next_steps, run_step, target_in, with_token
from tests.support.enrolment import secret_value
from tests.support.federation import await_health, with_two_members
from tests.support.planes import Plane

pytestmark = pytest.mark.timeout(2400)

ROTATE = ("certs", "rotate-ca")
PROXY = "/apis/cluster.karmada.io/v1alpha1/clusters/{}/proxy/api/v1/namespaces/kube-system/secrets"


@pytest.fixture(scope="module")
def leaked(fedctl_for_module, lab):
    with lab.up("leaked") as host:
        plane = Plane(fedctl_for_module, host, karmada=True)
        with with_two_members(lab, plane) as federation:
            plane.run(
                "addons", "enable", "all", "karmada-scheduler-estimator", "--cluster=pushed-to", timeout=600
            )
            yield plane, federation


def agents_credential(member):
    return target_in(secret_value(member, "karmada-system", "karmada-kubeconfig", "karmada-kubeconfig"))


def agents_pods(member):
    found = member.get("pods", "--namespace=karmada-system", "--selector=app=karmada-agent")["items"]
    return {pod["metadata"]["name"] for pod in found}


def test_the_runbook_ends_everything_that_an_intruder_took(leaked, tmp_path):
    plane, federation = leaked
    members = {f"member {member.name}": member for member in federation.members}
    (tmp_path / "stolen").write_text(plane.kubeconfig.read_text())
    intruder, stolen = Kubectl(tmp_path / "stolen"), target_in(plane.kubeconfig.read_text())
    for name in federation.names:
        eventually(lambda name=name: answer_to(stolen, PROXY.format(name)) == 200)
    intruder.kubectl("create", "serviceaccount", "planted")
    intruder.kubectl(
        "create",
        "clusterrolebinding",
        "planted",
        "--clusterrole=cluster-admin",
        "--serviceaccount=default:planted",
    )
    taken = [
        stolen,
        agents_credential(federation.members[0]),
        with_token(plane, intruder.kubectl("create", "token", "planted", "--duration=24h")),
        with_token(plane, plane.line.token),
    ]
    in_members = [
        Target(
            f"https://{member.ip}:6443", token=secret_value(intruder, "karmada-cluster", member.name, "token")
        )
        for member in federation.members
    ]
    assert list(map(answer_to, [*taken[:3], *in_members])) == [200] * 5

    revoked = plane.run("kubeconfig", "--revoke")
    assert [answer_to(stolen, path) for path in ("/api/v1/secrets", PROXY.format("pushed-to"))] == [403, 403]
    print(f"refused within {revoked.seconds:.1f} s")
    first = next_steps(plane.run(*ROTATE, "--dry-run").stdout)
    for subject in ("ClusterRoleBinding planted", f"bootstrap token {plane.line.token[:6]}"):
        run_step(plane.fedctl, first[subject])
    earlier = agents_pods(federation.members[0])
    rotated = plane.run(*ROTATE, "--yes", timeout=1200)
    assert agents_pods(federation.members[0]).isdisjoint(earlier)
    print(f"the rotation took {rotated.seconds:.0f} s")

    assert list(map(answer_to, taken)) == [401] * 4
    federation.assert_propagates("rotated")
    steps = next_steps(rotated.stdout)
    assert steps.keys() == {*members, "the estimator's token for pushed-to", "the key that encrypts Secrets"}
    for subject, step in steps.items():
        run_step(plane.fedctl, step, members.get(subject))
    eventually(lambda: list(map(answer_to, in_members)) == [401, 401])
    await_health(plane)
    federation.assert_propagates("renewed")
    for name in federation.names:
        eventually(
            lambda name=name: answer_to(target_in(plane.kubeconfig.read_text()), PROXY.format(name)) == 200
        )
    assert (
        target_in(plane.run("kubeconfig", "--member=pushed-to").stdout).cert_pem == plane.pki()["admin.crt"]
    )
    plane.run("backup", "after.tar.gz")


def test_an_agent_that_the_proxy_does_not_reach_takes_the_new_ca_by_itself(leaked):
    plane, federation = leaked
    pulling, api = federation.members[0], plane.api
    name, earlier = f"{pulling.name}-impersonator", agents_pods(pulling)

    def store(token):
        patch = json.dumps({"stringData": {"token": token}})
        api.kubectl("patch", "secret", name, "--namespace=karmada-cluster", "--patch", patch)

    token = secret_value(api, "karmada-cluster", name, "token")
    store("wrong")
    eventually(lambda: answer_to(target_in(plane.kubeconfig.read_text()), PROXY.format(pulling.name)) == 401)
    plane.run(*ROTATE, "--yes", timeout=1200)
    store(token)

    assert agents_pods(pulling) == earlier
    assert agents_credential(pulling).ca_pem == plane.pki()["ca.crt"]
    await_health(plane)
    federation.assert_propagates("unreached")


def test_an_offline_member_stops_the_rotation_and_after_force_comes_back_with_one_command(leaked):
    plane, federation = leaked
    pulling = federation.members[0]
    agent = ("deployment", "karmada-agent", "--namespace=karmada-system")
    pulling.kubectl("scale", *agent, "--replicas=0")
    eventually(lambda: not pulling.get("pods", "--namespace=karmada-system")["items"])

    stopped = plane.run(*ROTATE, "--yes", check=False, timeout=1200)
    assert (stopped.returncode, list(next_steps(stopped.stderr))) == (3, ["member pulling"]), stopped
    forced = plane.run(*ROTATE, "--yes", "--force", "--output=json", timeout=1200).json()

    (cut_off,) = forced["dependents"]
    run_step(plane.fedctl, cut_off["next"], pulling)
    federation.assert_propagates("back")


def test_an_abort_takes_the_pull_member_back(leaked):
    plane, federation = leaked
    authority = plane.pki()["ca.crt"]
    plane.run(*ROTATE, "--until=reissue", "--yes", timeout=1200)
    assert agents_credential(federation.members[0]).ca_pem == plane.pki()["ca.crt"] != authority
    plane.run(*ROTATE, "--abort", timeout=1200)
    assert agents_credential(federation.members[0]).ca_pem == plane.pki()["ca.crt"] == authority
    federation.assert_propagates("aborted")
