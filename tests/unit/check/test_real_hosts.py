"""What real clouds, provisioners and releases do, and the lab does not."""

import contextlib
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fedctl.base.progress import Reporter
from fedctl.check import cloud, pods, versions
from fedctl.config.load.validation import validate
from fedctl.config.releases import release_of
from fedctl.health.etcd import sharing_a_node
from fedctl.manifests.blueprint import Blueprint
from fedctl.plane.access import admin
from fedctl.plane.etcd.survey import Member
from tests.support.fixes import flags_in
from tests.unit.samples import STATE, install_of

CLOUD_NODES = [{"metadata": {"name": "node-a"}, "spec": {"providerID": "aws:///eu-west-1a/i-0"}}]
DRILLING = (
    "--fedctl-image=registry.test/fedctl:1 '--backup-schedule=0 2 * * *' --backup-destination=s3://backups/ "
    "--backup-recipients=age1ql3z7hjy54pw3hyww5ayyfg7zqgvc7w3j2elw8zmrj2kg5sfn9aqmcac8p "
    "--backup-credentials-secret=bucket '--drill-schedule=0 3 * * 0' --drill-identity-secret=key"
)


def test_a_cloud_without_a_default_class_is_refused_unless_host_path_is_named():
    def refusals(flags):
        return [
            problem
            for problem in cloud.replaceable_nodes(install_of(flags), CLOUD_NODES)
            if not problem.warning
        ]

    (problem,) = refusals("")
    assert "--storage-classes-name" in problem.fix
    assert "--etcd-storage-mode hostPath" in problem.fix
    assert refusals("--etcd-storage-mode=hostPath") == []


def provisioning(*failures):
    """A Pod, and a host on which its PVC has these events."""
    events = [{"reason": "ExternalProvisioning", "lastTimestamp": "2026-01-01T00:00:00Z"}]
    events += [
        {"reason": "ProvisioningFailed", "lastTimestamp": "2026-01-01T00:01:00Z"} | own for own in failures
    ]
    volumes = [{"persistentVolumeClaim": {"claimName": "etcd-data-etcd-0"}}]
    host = SimpleNamespace(get=lambda _: None, list=lambda _, fields: events * ("Claim" in fields))
    return host, {"metadata": {"namespace": "karmada-system", "uid": "1"}, "spec": {"volumes": volumes}}


@pytest.mark.parametrize(("count", "is_awaited"), [(1, True), (5, False)])
def test_a_provisioner_may_time_out_a_few_times(count, is_awaited):
    assert pods.help_is_coming(*provisioning({"message": "deadline exceeded", "count": count})) == is_awaited


def test_a_minimum_disk_size_ends_the_wait_and_names_the_flag():
    refused = provisioning({"message": "ErrorCode: InvalidDiskSize.NotSupported"})
    assert not pods.help_is_coming(*refused)
    assert "--etcd-pvc-size, such as 20Gi" in pods.advice_on_volume(*refused)


def test_karmada_v1_16_gets_an_etcd_with_which_a_drill_works():
    state = STATE.on(release_of("v1.16.8"))
    assert list(versions.problems(None, install_of(DRILLING, state))) == []
    earlier = state.replace(etcd_version="3.6.0-0")
    (problem,) = versions.problems(None, install_of(DRILLING, earlier))
    assert not problem.warning
    assert (
        list(versions.problems(None, install_of(f"{DRILLING} {'='.join(flags_in(problem.fix))}", earlier)))
        == []
    )


def test_a_scheduled_backup_gets_the_buckets_ca_and_asks_no_proxy_for_the_nodes_role():
    install = install_of(DRILLING)
    proxied = validate(install.config.explicit() | {"proxy": {"httpsProxy": "http://proxy.test:3128"}})
    blueprint = Blueprint(replace(install, config=proxied.config))
    jobs = [obj for obj in blueprint.maintenance if obj["kind"] == "CronJob"]
    assert len(jobs) == 2
    for job in jobs:
        pod = job["spec"]["jobTemplate"]["spec"]["template"]["spec"]
        assert "bucket" in [volume.get("secret", {}).get("secretName") for volume in pod["volumes"]]
        (exempt,) = (entry["value"] for entry in pod["containers"][0]["env"] if entry["name"] == "NO_PROXY")
        assert "169.254.169.254" in exempt.split(",")


@pytest.mark.parametrize(
    ("placed", "nodes", "steps"),
    [
        ("abc", "abc", []),
        ("aab", "abc", ["fedctl etcd replace etcd-1"]),
        ("aab", "ab", ["add a node, or bring one back. Then: fedctl etcd replace etcd-1"]),
        ("aabcd", "abcd", []),
    ],
)
def test_status_names_etcd_members_whose_one_node_holds_the_quorum(placed, nodes, steps):
    members = [Member(f"etcd-{index}", {"spec": {"nodeName": node}}) for index, node in enumerate(placed)]
    assert [line.next_step for line in sharing_a_node(members, list(nodes))] == steps


def test_a_new_load_balancer_is_not_taken_for_a_wrong_address(monkeypatch):
    monkeypatch.setattr(admin, "reach", lambda *_, advice, **__: contextlib.nullcontext(advice))
    with admin.connect(None, install_of("--service-type=LoadBalancer"), Reporter()) as advice:
        assert "may take minutes" in advice
