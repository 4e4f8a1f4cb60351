"""The add-on `monitoring` under a real Prometheus: quiet while all is well, and right about each fault."""

import json
from datetime import timedelta

import pytest

from fedctl.base.objects import encode
from fedctl.cert.pki import Pki, issue_pair
from fedctl.cert.table import ADMIN, leaf
from tests.lab.waiting import eventually
from tests.support import buckets, scheduled
from tests.support.federation import with_two_members
from tests.support.planes import Plane
from tests.support.prometheus import Prometheus, metric_names
from tests.support.scheduled import YEARLY, run_job

pytestmark = pytest.mark.timeout(2400)

QUOTA = 64 * 2**20


@pytest.fixture(scope="module")
def watched(fedctl_for_module, lab, tmp_path_factory):
    with (
        buckets.seaweedfs(tmp_path_factory.mktemp("seaweedfs"), lab.desk_ip) as bucket,
        lab.up("watched") as host,
    ):
        plane = Plane(fedctl_for_module, host, karmada=True, storage="PVC")
        flags, _ = scheduled.prepare(plane, bucket)
        flags += [f"--backup-schedule={YEARLY}", f"--drill-schedule={YEARLY}", "--etcd-replicas=3"]
        with with_two_members(
            lab, plane, *flags, f"--etcd-extra-args=--quota-backend-bytes={QUOTA}", timeout=600
        ) as federation:
            estimator = ("karmada-scheduler-estimator", "--cluster=pushed-to")
            plane.run(
                "addons",
                "enable",
                "all",
                "monitoring",
                *estimator,
                "--monitoring-schedule=* * * * *",
                timeout=600,
            )
            prometheus = Prometheus(plane)
            for task in ("backup", "drill"):
                run_job(plane, task)
            federation.propagate("measured")
            yield plane, federation, prometheus


def await_none(find, timeout):
    def attempt():
        assert not (found := find()), found
        return True

    eventually(attempt, timeout, interval=10)


def queries_of(plane):
    (text,) = plane.get("configmap", "fedctl-dashboard")["data"].values()
    return [target["expr"] for panel in json.loads(text)["panels"] for target in panel["targets"]]


def assert_healthy_and_quiet(plane, prometheus):
    apps = sorted(
        pod["metadata"]["labels"]["app"]
        for pod in plane.pods()
        if "fedctl.io/install" in pod["metadata"]["labels"]
    )
    assert len(apps) == 14
    await_none(lambda: {*prometheus.targets()} ^ {(app, "up", "") for app in apps}, 120)
    assert len(prometheus.targets()) == len(apps)

    queries = queries_of(plane)
    names = set().union(*map(metric_names, [*queries, *(rule["expr"] for rule in prometheus.rules)]))
    assert {"up", "fedctl_member_ready", "etcd_server_has_leader"} <= names
    unanswered = {*names, *queries}

    def still_unanswered():
        unanswered.difference_update([query for query in unanswered if prometheus.query(query)])
        return unanswered

    await_none(still_unanswered, 240)
    await_none(lambda: prometheus.alerts("pending", "firing"), 60)
    assert prometheus.query('count_over_time(ALERTS{alertstate="firing"}[1h])') == []


def fill_etcd(plane):
    """In steps, since the file grows by more than is written and must stay below the quota."""
    filler = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"generateName": "filler-"}}
    filler["data"] = {"filler": "x" * 10**6}

    def missing_bytes():
        return int(QUOTA * 0.82) - plane.run("etcd", "status", "--output=json").json()["members"][0]["bytes"]

    while (missing := missing_bytes()) > 0:
        items = [filler] * (missing // 2 // 10**6 + 1)
        plane.api.kubectl(
            "create", "--filename=-", stdin=json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
        )


def let_a_certificate_near_its_end(plane):
    """As it is after 360 days without a renewal."""
    with_days_left = issue_pair(leaf(ADMIN), Pki(plane.pki()).authority(), timedelta(days=5), [])
    patch = {"data": {name: encode(text) for name, text in with_days_left.items()}}
    plane.kubectl("patch", "secret", "fedctl-pki", "--patch", json.dumps(patch))


def test_every_target_is_up_no_alert_fires_and_then_each_fault_fires_its_own(watched):
    plane, federation, prometheus = watched
    assert_healthy_and_quiet(plane, prometheus)

    fill_etcd(plane)
    let_a_certificate_near_its_end(plane)
    plane.kubectl(
        "patch",
        "secret",
        "backup-credentials",
        "--patch",
        '{"stringData": {"AWS_SECRET_ACCESS_KEY": "wrong"}}',
    )
    scheduled.start_job(plane, "backup")
    plane.kubectl("delete", "pvc", "etcd-data-etcd-2", "--wait=false")
    plane.kubectl("delete", "pod", "etcd-2")
    federation.members[0].freeze()

    expected = {
        *("KarmadaMemberNotReady", "KarmadaEtcdMemberDown", "KarmadaEtcdNearlyFull"),
        *("KarmadaBackupFailed", "KarmadaCertificateExpiring"),
    }
    await_none(lambda: expected - prometheus.alerts("firing").keys(), 600)
    firing = prometheus.alerts("firing")
    assert (firing.keys(), firing["KarmadaMemberNotReady"]["member"]) == (expected, "pulling")
    assert "SignatureDoesNotMatch" in scheduled.findings(plane)["backup"]["text"]
