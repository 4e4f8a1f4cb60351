"""Adopting stand-ins for the Helm chart and the operator, whose etcd's data is copied."""

import pytest

from tests.lab.images import SHELL_IMAGE
from tests.lab.waiting import eventually
from tests.support.killing import kill_once_it_says
from tests.support.planes import WITHOUT_KARMADA, Plane
from tests.support.stand_in_installers import OPERATORS_CRD, Chart, Operator
from tests.support.writers import writing_through

LEAN = (*WITHOUT_KARMADA, "--skip-phases=webhooks,cluster-info", "--helper-image", SHELL_IMAGE)
FAILING = (
    "--karmada-kube-controller-manager-image=registry.invalid/missing:1",
    "--ignore-preflight-errors=Trial",
)


@pytest.fixture
def plane(fedctl, host):
    with Plane(fedctl, host) as plane:
        yield plane


def as_it_is(plane):
    found = plane.get("deployments,statefulsets,secrets")["items"]
    return {
        (obj["kind"], obj["metadata"]["name"]): (
            obj["metadata"].get("labels"),
            obj.get("spec"),
            obj.get("data"),
        )
        for obj in found
    }


def test_a_failed_adoption_of_a_chart_is_rolled_back_and_the_next_loses_no_write(plane):
    api = Chart(plane.namespace, "fleet", plane.host.ip, plane.port, plane.etcd_folder).install(plane)
    before, service = as_it_is(plane), plane.get("service", "fleet-apiserver")
    with writing_through(api.kubeconfig, "throughout", 90) as writer:
        failed = plane.run("adopt", *LEAN, *FAILING, check=False, timeout=400)
        assert (failed.returncode, "State: the adoption is rolled back" in failed.stderr) == (1, True), failed
        assert as_it_is(plane) == before
        writer.await_more(90)
        plane.run("adopt", *LEAN, timeout=400)
    kept = plane.get("service", "fleet-apiserver")
    assert (kept["metadata"]["uid"], kept["spec"]["ports"]) == (
        service["metadata"]["uid"],
        service["spec"]["ports"],
    )
    assert [key for key in kept["metadata"]["annotations"] if "helm" in key] == []
    assert "sh.helm.release" not in plane.kubectl("get", "secrets")
    assert "hook-job" not in plane.kubectl("get", "serviceaccounts")
    assert plane.host.on_node("ls", plane.etcd_folder).split() == ["member"]
    assert plane.run("diff", *LEAN).stdout == ""


def test_a_killed_adoption_of_the_operators_empty_dir_resumes(plane):
    plane.host.apply(OPERATORS_CRD)
    eventually(lambda: plane.host.get("karmadas", "--all-namespaces"))
    api = Operator(plane.namespace, "prod-karmada", plane.host.ip, plane.port).install(plane)
    words = ("adopt", *LEAN, "--etcd-data", plane.etcd_folder)
    with writing_through(api.kubeconfig, "throughout", 90):
        kill_once_it_says(
            "[copy] done", plane.fedctl.start(*words, "-n", plane.namespace, cluster=plane.host)
        )
        plane.run(*words, timeout=400)
    assert plane.get("karmadas")["items"] == []
    assert [name for name in plane.versions() if "prod-" in name] == ["Service/prod-karmada-apiserver"]
    assert plane.run("diff", *LEAN).stdout == ""
