"""Default requests, and the one setting for limits."""

import re

import pytest

from fedctl.config.components import ADDONS, COMPONENTS
from fedctl.config.models.member import Member
from fedctl.config.models.quantities import amount
from fedctl.manifests import helpers, resources, restore
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.trial import starter
from fedctl.member.join import agent_pod
from tests.support.paths import DOCS
from tests.unit.samples import PVC, STATE, install_of, pod_of

MEASUREMENTS = (DOCS / "reference/resource-use.md").read_text()
REQUESTS = {entry.name: entry.requests for entry in (*COMPONENTS, *ADDONS)} | {
    "karmada-agent": resources.AGENT
}


def every_container(install):
    blueprint = Blueprint(install)
    pods = [
        *(workload["spec"]["template"] for workload in blueprint.workloads.values()),
        *(starter(install, objects) for objects in blueprint.components.values()),
        helpers.directory_probe(install),
        helpers.data_deleter(install, "", None),
        restore.standing_loader(install, "claim"),
    ]
    return [
        entry
        for pod in pods
        for key in ("initContainers", "containers")
        for entry in pod["spec"].get(key, [])
    ]


def agent_resources(shape, **agent):
    member = Member.model_validate({"name": "east", "mode": "Pull", "agent": agent})
    deployment = agent_pod.objects(member, {"apiEndpoint": "https://east.test"}, "agent:1", "", shape)[-1]
    return deployment["spec"]["template"]["spec"]["containers"][0]["resources"]


@pytest.mark.parametrize("name", REQUESTS)
def test_a_request_covers_the_highest_memory_and_the_quiet_cpu_that_were_measured(name):
    row = re.search(rf"^\| `{name}` \|.*", MEASUREMENTS, re.M)[0]
    measured = re.findall(r"(\d+) MiB, (\d+m)", row)
    assert amount(REQUESTS[name].memory) >= max(int(memory) for memory, _ in measured) * 2**20
    assert amount(REQUESTS[name].cpu) >= amount(measured[-1][1])


def test_every_container_of_a_new_install_has_requests_and_no_limit():
    assert {tuple(entry["resources"]) for entry in every_container(install_of(PVC))} == {("requests",)}


def test_one_flag_limits_every_container_and_no_request_passes_it():
    for container in every_container(install_of("--resource-limits=memory=300Mi")):
        assert container["resources"]["limits"] == {"memory": "300Mi"}
        assert amount(container["resources"]["requests"]["memory"]) <= amount("300Mi")


def test_an_install_from_before_default_requests_keeps_its_pods_unless_a_quota_demands_them():
    earlier = STATE.replace(defaults=2)
    assert "resources" not in pod_of(install_of("", earlier), "etcd")["containers"][0]
    demanded = install_of("", earlier.adapted(needs_requests=True))
    assert pod_of(demanded, "etcd")["containers"][0]["resources"]["requests"]["memory"] == "64Mi"


def test_only_a_new_agent_gets_requests_and_its_own_come_first():
    assert agent_resources({}) == {}
    own = {"requests": {"cpu": "1"}}
    assert agent_resources({"requests": True}, resources=own) == {"requests": {"cpu": "1", "memory": "64Mi"}}
