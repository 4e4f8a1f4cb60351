"""Members are kept apart on a default install, with Karmada's own programs, and stay so."""

import pytest

from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from tests.lab.waiting import eventually
from tests.support.enrolment import Line
from tests.support.federation import with_two_members
from tests.support.isolation import OWN, Fleet, KeepsMembersApart
from tests.support.newcomer import Newcomer, named
from tests.support.planes import Plane


@pytest.fixture(scope="module")
def installed(lab, host, fedctl_for_module):
    plane = Plane(fedctl_for_module, host, karmada=True)
    with with_two_members(lab, plane) as federation:
        yield plane, federation


@pytest.fixture(scope="module")
def fleet(installed):
    plane, token = installed[0], installed[0].line.token
    with Cluster(load_target(str(plane.kubeconfig), None)) as admin, Newcomer(admin, token) as newcomer:
        yield Fleet(plane, admin, token, newcomer, newcomer.register(OWN), "pushed-to", "pulling")


class TestIsolation(KeepsMembersApart):
    pass


@pytest.mark.parametrize("name", ["pushed-to", "pulling"])
def test_the_cluster_proxy_carries_exec(installed, name):
    plane, _ = installed
    proxy = f"--server=https://{plane.line.address}/apis/cluster.karmada.io/v1alpha1/clusters/{name}/proxy"
    assert (
        plane.api.kubectl(proxy, "exec", "-i", "deployment/steady", "--", "cat", stdin="through") == "through"
    )


def test_a_pull_member_exports_a_service_that_the_administrator_exports(installed):
    plane, federation = installed
    version, names = "multicluster.x-k8s.io/v1alpha1", {"clusterAffinity": {"clusterNames": ["pulling"]}}
    definition = plane.api.get("crd", "serviceexports.multicluster.x-k8s.io")
    del definition["status"]
    federation.members[0].apply(definition | {"metadata": {"name": definition["metadata"]["name"]}})
    eventually(lambda: "ServiceExport" in str(plane.api.get("cluster", "pulling")["status"]))
    selectors = [{"apiVersion": "v1", "kind": "Service"}, {"apiVersion": version, "kind": "ServiceExport"}]
    plane.api.apply(
        named("v1", "Service", "steady", spec={"selector": {"app": "steady"}, "ports": [{"port": 80}]}),
        named(version, "ServiceExport", "steady"),
        named(
            "policy.karmada.io/v1alpha1",
            "PropagationPolicy",
            "exported",
            spec={
                "resourceSelectors": [entry | {"name": "steady"} for entry in selectors],
                "placement": names,
            },
        ),
    )
    eventually(lambda: "imported-pulling-steady" in plane.api.kubectl("get", "endpointslices", "-oname"), 120)


def test_a_new_install_encrypts_and_a_repeated_init_issues_no_token(installed):
    plane, federation = installed
    tokens = plane.api.kubectl("get", "secrets", "--namespace=kube-system", "-oname")
    assert "Secrets and Works are encrypted" in plane.run("status", check=False).stdout

    said = plane.init().stdout

    assert said.startswith("Nothing to change.")
    assert plane.line.token not in said
    assert plane.api.kubectl("get", "secrets", "--namespace=kube-system", "-oname") == tokens
    advice = said.partition("To add a member: fedctl ")[2].split()
    assert Line.printed_in(plane.fedctl(*advice, cluster=plane.host).stdout).address == plane.line.address
    federation.assert_propagates("afterwards")
