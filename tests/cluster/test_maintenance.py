"""The scheduled Jobs and monitoring, in fedctl's image and under their own ServiceAccounts."""

import base64
import json
from dataclasses import replace

import pyrage
import pytest
import yaml

from fedctl.base.objects import encode
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.kube.lock import Lock
from tests.lab import tools
from tests.lab.commands import run
from tests.lab.images import SHELL_IMAGE
from tests.lab.waiting import eventually
from tests.support import buckets, scheduled
from tests.support.archives import entries_of
from tests.support.fixes import follow, refusal
from tests.support.planes import LEAN, SKIPPING, Plane
from tests.support.relay import Relay
from tests.support.scheduled import YEARLY, await_job, findings, run_job, start_job

TASKS = ("backup", "drill", "defrag", "renewal")
TWO_YEARS = 2 * 365 * 86400


@pytest.fixture(scope="module")
def bucket(lab, tmp_path_factory):
    """The Jobs reach it through TLS, with a private CA."""
    relay = Relay(lab.desk_ip, (lab.desk_ip, buckets.PORT))
    private = {"ca.crt": relay.use_tls(), "AWS_ENDPOINT_URL": f"https://{relay.address}"}
    with buckets.seaweedfs(tmp_path_factory.mktemp("seaweedfs"), lab.desk_ip) as bucket, relay:
        yield replace(bucket, env=bucket.env | private)


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host, bucket):
    with Plane(fedctl_for_module, host, always=SKIPPING, storage="PVC") as plane:
        flags, plane.key = scheduled.prepare(plane, bucket)
        host.kubectl("label", "namespace", plane.namespace, "pod-security.kubernetes.io/enforce=restricted")
        flags += [f"--{task}-schedule={YEARLY}" for task in TASKS]
        plane.install(
            *flags, "--backup-keep=1", f"--cert-validity-period={TWO_YEARS}s", "--renewal-within=400d"
        )
        yield plane


def test_backups_are_encrypted_complete_retained_and_pass_the_drill(plane, bucket):
    for _ in range(2):
        log = run_job(plane, "backup")
    (kept,) = bucket.keys(f"{plane.namespace}/")
    assert kept in log
    inside = json.loads(entries_of(pyrage.decrypt(bucket.get(kept), [plane.key]))["referenced.json"])
    assert sorted(obj["metadata"]["name"] for obj in inside) == ["backup-credentials", "backup-identity"]

    assert kept in run_job(plane, "drill")

    said = findings(plane)
    assert [said[task]["text"].startswith("last success") for task in ("backup", "drill")] == [True, True]
    eventually(lambda: "fedctl-drill-" not in plane.kubectl("get", "secrets", "--output=name"))


def test_a_job_waits_for_the_lock(plane):
    with (
        Cluster(load_target(str(plane.host.kubeconfig), None)) as host,
        Lock(host, plane.namespace, "a test"),
    ):
        job = start_job(plane, "defrag")
        plane.kubectl("wait", "--for=jsonpath={.status.ready}=1", f"job/{job}", "--timeout=90s")
        eventually(lambda: "for a test" in scheduled.log_of(plane, job), interval=1)
        assert "Defragmented" not in scheduled.log_of(plane, job)
    assert "Defragmented etcd" in await_job(plane, job)


@pytest.mark.parametrize(
    ("task", "verb", "what"),
    [
        *((task, "update", "secrets/fedctl-pki") for task in ("backup", "drill", "defrag")),
        *((task, "patch", "deployments/karmada-apiserver") for task in ("backup", "drill", "defrag")),
        *((task, "create", "pods") for task in ("backup", "defrag", "renewal")),
        *((task, "update", "secrets/fedctl-state") for task in TASKS),
        *((task, "delete", "secrets/fedctl-pki") for task in TASKS),
        ("renewal", "patch", "statefulsets/etcd"),
        ("renewal", "get", "secrets/backup-identity"),
    ],
)
def test_a_job_may_not_change_what_is_not_its_subject(plane, task, verb, what):
    asking = (
        "auth",
        "can-i",
        "-n",
        plane.namespace,
        f"--as=system:serviceaccount:{plane.namespace}:fedctl-{task}",
    )
    assert plane.host.run(*asking, "get", "secrets/fedctl-state").stdout.strip() == "yes"
    assert plane.host.run(*asking, verb, what, check=False).stdout.strip() == "no"


def test_a_renewal_writes_nothing_until_it_is_due_and_then_only_certificates(plane):
    plane.kubectl("patch", "service", "etcd", "--patch", '{"spec": {"publishNotReadyAddresses": false}}')
    before, keys = plane.versions(), plane.pki()
    assert "nothing was changed" in run_job(plane, "renewal")
    assert plane.run("certs", "renew", "--if-expiring-within=30d", "--output=json").json()["changes"] == []
    assert plane.versions() == before

    plane.init(f"--renewal-within={TWO_YEARS - 1}s")
    plane.kubectl("annotate", "deployment", "karmada-apiserver", "fedctl.io/note=someone's")
    before = plane.versions()
    assert "Renewed the certificates" in run_job(plane, "renewal")

    changed = {name for name, version in plane.versions().items() if before.get(name, version) != version}
    assert {name for name in changed if not name.endswith(("-cert", "-config"))} == {
        "Secret/fedctl-pki",
        "Deployment/karmada-apiserver",
    }
    assert (plane.pki()["apiserver.crt"] != keys["apiserver.crt"], plane.pki()["ca.key"]) == (
        True,
        keys["ca.key"],
    )
    repaired = plane.init("--renewal-within=400d", "--output=json").json()["changes"]
    assert "Deployment" not in [change["kind"] for change in repaired]


def test_an_older_image_refuses_a_newer_state_and_status_says_so(plane):
    data = plane.get("secret", "fedctl-state")["data"]
    newer = json.loads(base64.b64decode(data["state.json"])) | {"fromTheFuture": 1}
    plane.kubectl(
        "patch",
        "secret",
        "fedctl-state",
        "--patch",
        json.dumps({"data": {"state.json": encode(json.dumps(newer))}}),
    )
    try:
        run_job(plane, "defrag", succeeds=False)
        failed = findings(plane)["defrag"]
    finally:
        plane.kubectl("patch", "secret", "fedctl-state", "--patch", json.dumps({"data": data}))
    assert (failed["level"], "older than the control plane's state" in failed["text"]) == ("warning", True)
    assert "--fedctl-image" in plane.host.kubectl(*failed["next"].split()[1:])

    run_job(plane, "defrag")
    mended = findings(plane)["defrag"]
    assert (mended["level"], "last failure" in mended["text"]) == ("ok", True)


def test_a_suspended_cron_job_is_named_and_resumed_as_advised(plane):
    plane.kubectl("patch", "cronjob", "fedctl-drill", "--patch", '{"spec": {"suspend": true}}')
    follow(findings(plane)["drill"]["next"], plane.fedctl, plane.host)
    assert findings(plane)["drill"]["level"] == "ok"


def test_wrong_settings_are_refused_before_anything_changes(plane):
    before = plane.versions()
    assert "cannot run in" in refusal(plane.init(f"--fedctl-image={SHELL_IMAGE}", check=False), "Trial")
    missing = plane.init("--backup-destination=pvc://absent", check=False)
    assert f"PersistentVolumeClaim {plane.namespace}/absent" in refusal(missing, "Mounts")
    assert plane.versions() == before


def test_backups_on_a_pvc(plane):
    stored = yaml.safe_load(plane.run("config", "view").stdout)["spec"]["maintenance"]["backup"]
    spec = {
        "storageClassName": "local",
        "accessModes": ["ReadWriteOnce"],
        "resources": {"requests": {"storage": "1Gi"}},
    }
    metadata = {"name": "backups", "namespace": plane.namespace}
    plane.host.apply(
        {"apiVersion": "v1", "kind": "PersistentVolumeClaim", "metadata": metadata, "spec": spec}
    )
    plane.init("--backup-destination=pvc://backups")
    try:
        assert "/backups/fedctl-" in run_job(plane, "backup")
        assert "/backups/fedctl-" in run_job(plane, "drill")
    finally:
        plane.init(f"--backup-destination={stored['destination']}")


def test_monitoring_gives_files_that_promtool_accepts_and_goes_without_a_trace(plane, tmp_path):
    def names():
        return plane.kubectl(
            "get", "configmaps,services,deployments,cronjobs,roles,secrets", "--output=name"
        ).split()

    before, config = names(), yaml.safe_load(plane.run("config", "view").stdout)
    config["spec"]["addons"] = {"monitoring": {"enabled": True, "schedule": YEARLY}}
    plane.init("--config=-", stdin=json.dumps(config))
    run_job(plane, "metrics")

    # Debian's promtool knows no Kubernetes discovery. A real Prometheus loads scrape.yaml in the karmada tier.
    (tmp_path / "rules.yaml").write_text(plane.get("configmap", "fedctl-prometheus")["data"]["rules.yaml"])
    run(tools.PROMTOOL_PROGRAM, "check", "rules", "--lint-fatal", tmp_path / "rules.yaml")
    written = plane.get("configmap", "fedctl-metrics")["data"]["metrics.txt"]
    for text in (written, plane.run("status", "--output=prometheus", check=False).stdout):
        run(tools.PROMTOOL_PROGRAM, "check", "metrics", stdin=text)
        assert 'fedctl_certificate_expiration_timestamp_seconds{certificate="apiserver"}' in text
        assert "fedctl_last_backup_timestamp_seconds" in text
    assert plane.init("--output=json").json()["changes"] == []

    plane.init("--unset=addons")
    assert [name for name in names() if name not in before and "metrics" in name] == []
    assert "configmap/fedctl-prometheus" not in names()


def test_a_removal_stops_the_jobs_and_init_brings_them_back(plane):
    run_job(plane, "renewal")
    plane.run("deinit", "--yes")
    eventually(lambda: plane.get("cronjobs,jobs,pods")["items"] == [])
    plane.fedctl("init", "--namespace", plane.namespace, *LEAN, cluster=plane.host)
    assert sorted(findings(plane)) == sorted(TASKS)
