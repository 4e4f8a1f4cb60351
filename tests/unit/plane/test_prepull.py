"""Which images a first install pulls ahead of their components."""

import pytest

from fedctl.manifests import helpers
from fedctl.plane.apply.prepull import worth_pulling
from tests.unit.samples import install_of, node, workloads_of

HAS_THE_API_SERVER = {
    "status": {"images": [{"names": None}, {"names": ["registry.k8s.io/kube-apiserver:v1.35.2"]}]}
}


def test_an_empty_node_gets_the_very_images_of_the_later_components_in_order():
    install = install_of("--private-image-registry=reg.test")
    containers = helpers.puller(install, worth_pulling(install, [node("only")]))["spec"]["containers"]
    names = [entry["name"] for entry in containers]
    assert (len(names), names[:3]) == (
        6,
        ["karmada-apiserver", "karmada-aggregated-apiserver", "member-filter"],
    )
    pods = [workload["spec"]["template"]["spec"] for workload in workloads_of(install).values()]
    deployed = {container["name"]: container["image"] for pod in pods for container in pod["containers"]}
    assert [entry["image"] for entry in containers] == [deployed[name] for name in names]


@pytest.mark.parametrize(
    ("flags", "nodes", "count"),
    [
        ("", [HAS_THE_API_SERVER], 5),
        ("", [node("a"), node("b")], 0),
        ("--image-pull-policy=Never", [node("a")], 0),
    ],
)
def test_nothing_is_pulled_that_is_there_or_may_not_be_needed(flags, nodes, count):
    assert len(worth_pulling(install_of(flags), nodes)) == count
