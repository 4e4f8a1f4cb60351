"""Looking after one federation. Each test leaves it healthy."""

import base64
import json
import tarfile
import time

from tests.lab.waiting import eventually
from tests.support.enrolment import await_replicas, pod_uids
from tests.support.federation import await_health
from tests.support.fixes import in_a_shell, refusal
from tests.support.killing import kill_once_it_says
from tests.support.lapsing import let_certificates_lapse


def broken(plane):
    result = plane.run("status", "--output=json", check=False)
    found = [entry for entry in result.json()["findings"] if entry["level"] == "broken"]
    assert result.returncode == (1 if found else 0), result
    assert all(entry["next"] for entry in found)
    return [f"{entry['subject']}: {entry['text']}" for entry in found]


def test_an_upgrade_to_a_missing_image_is_refused_and_goes_back_if_forced(plane, federation):
    before, upgrade = plane.pod_uids(), ("upgrade", "apply", "--to=v1.18.99")
    assert "ImagePull" in refusal(plane.run(*upgrade, check=False), "Trial")
    result = plane.run(*upgrade, "--ignore-preflight-errors=Trial", check=False, timeout=600)
    assert result.returncode == 1
    assert "back on v1.18.2. The backup is" in result.stderr
    assert plane.pod_uids() == before
    assert broken(plane) == []
    federation.assert_undisturbed()


def test_the_canary_reaches_every_member_and_is_removed(plane, federation):
    members = plane.run("verify", "--output=json").json()["members"]
    assert [(entry["name"], entry["problem"]) for entry in members] == [
        ("pulling", None),
        ("pushed-to", None),
    ]
    for cluster in (plane.api, *federation.members):
        assert "canary" not in cluster.kubectl("get", "configmaps", "--output=name")


def test_a_support_bundle_holds_logs_and_no_secret(plane, federation, tmp_path):
    plane.run("support-bundle", file := tmp_path / "support.tar.gz")
    with tarfile.open(file) as archive:
        files = {entry.name: archive.extractfile(entry).read().decode() for entry in archive}
    assert any(name.endswith("karmada-scheduler.log") and text for name, text in files.items())
    assert "pushed-to" in files["fedctl-support/control-plane/Cluster.yaml"]
    token = plane.api.get("secret", "pushed-to", "--namespace=karmada-cluster")["data"]["token"]
    stored = [
        value
        for obj in plane.get("secrets")["items"]
        for name, value in obj["data"].items()
        if name.endswith((".key", ".config"))
    ]
    keys = [text.splitlines()[2] for name, text in plane.pki().items() if name.endswith(".key")]
    everything = "\n".join(files.values())
    assert [
        s
        for s in (*stored, *keys, token, base64.b64decode(token).decode(), plane.line.token)
        if s in everything
    ] == []


def replace_json(path, value):
    return "--type=json", f"--patch={json.dumps([{'op': 'replace', 'path': path, 'value': value}])}"


def another_ca(plane):
    return base64.b64encode(plane.pki()["etcd-ca.crt"].encode()).decode()


INSIDE_FAULTS = {
    "deleted Service": (
        lambda plane: plane.kubectl("delete", "service", "karmada-webhook"),
        "/karmada-webhook: missing from the host cluster",
    ),
    "deleted Secret": (
        lambda plane: plane.kubectl("delete", "secret", "karmada-scheduler-config"),
        "/karmada-scheduler-config: missing from the host cluster",
    ),
    "stopped scheduler": (
        lambda plane: plane.kubectl("scale", "deployment", "karmada-scheduler", "--replicas=0"),
        "karmada-scheduler: stopped",
    ),
    "missing image": (
        lambda plane: plane.kubectl(
            "set", "image", "deployment/kube-controller-manager", "*=reg.invalid/none:1"
        ),
        "reg.invalid/none:1",
    ),
    "webhook's wrong CA bundle": (
        lambda plane: plane.api.kubectl(
            "patch",
            "mutatingwebhookconfiguration",
            "mutating-config",
            *replace_json("/webhooks/0/clientConfig/caBundle", another_ca(plane)),
        ),
        "mutating-config: differs from the stored settings in webhooks[0].clientConfig.caBundle",
    ),
    "deleted CRD": (
        lambda plane: plane.api.kubectl("delete", "crd", "remedies.remedy.karmada.io", "--wait=false"),
        "remedies.remedy.karmada.io: missing from the control plane",
    ),
    "deleted cluster-info": (
        lambda plane: plane.api.kubectl("delete", "configmap", "cluster-info", "--namespace=kube-public"),
        "cluster-info: missing from the control plane",
    ),
    "revoked role": (
        lambda plane: plane.api.kubectl("delete", "clusterrolebinding", "system:karmada:webhook"),
        "system:karmada:webhook: missing from the control plane",
    ),
    "APIService's wrong CA bundle": (
        lambda plane: plane.api.kubectl(
            "patch",
            "apiservice",
            "v1alpha1.cluster.karmada.io",
            *replace_json("/spec/caBundle", another_ca(plane)),
        ),
        "v1alpha1.cluster.karmada.io: differs from the stored settings in spec.caBundle",
    ),
}


def test_status_names_each_fault_and_init_repairs_them(plane, federation):
    versions = plane.versions()
    assert broken(plane) == []
    assert plane.versions() == versions
    for inject, cause in INSIDE_FAULTS.values():
        inject(plane)
        eventually(lambda cause=cause: any(cause in line for line in broken(plane)), timeout=90)
    plane.init()
    await_health(plane)
    federation.assert_propagates("repaired")


def test_status_names_a_dead_member_and_a_stopped_etcd(plane, federation):
    pushed = federation.members[1]
    pushed.freeze()
    try:
        eventually(
            lambda: any(line.startswith("pushed-to: not Ready") for line in broken(plane)), 240, interval=5
        )
    finally:
        pushed.thaw()
    plane.kubectl("scale", "statefulset", "etcd", "--replicas=0")
    assert broken(plane)[0] == "etcd: stopped: it is scaled to 0"
    plane.init()
    await_health(plane)
    federation.assert_undisturbed()


def test_a_killed_renewal_is_finished_by_the_next_run_of_a_cron_job(plane, federation):
    before = plane.pod_uids()
    kill_once_it_says("[etcd] done", plane.fedctl.start("certs", "renew", cluster=plane.host))
    assert not plane.run("certs", "renew", "--if-expiring-within=30d", "--output=json").json()["renewed"]
    assert [name for name, uids in plane.pod_uids().items() if uids == before[name]] == ["etcd"]
    assert base64.b64encode(plane.pki()["admin.crt"].encode()).decode() in plane.kubeconfig.read_text()
    federation.assert_propagates("renewed-twice")


def test_lapsed_certificates_are_renewed(plane, federation):
    lasting = {name: text for name, text in plane.pki().items() if "ca." in name or name.startswith("sa.")}
    let_certificates_lapse(plane)
    assert "expired" in broken(plane)[0]

    plane.run("certs", "renew", "--cert-validity-period=8760h", timeout=600)

    assert lasting.items() <= plane.pki().items()
    assert "karmada.example.com" in plane.init("--dry-run", "--output=json").json()["certificateNames"]
    assert not plane.run("certs", "renew", "--if-expiring-within=30d", "--output=json").json()["renewed"]
    await_health(plane)
    federation.assert_propagates("renewed")


def test_an_older_state_is_held_until_the_operator_agrees(plane, federation, tmp_path):
    for name in ("scaled", "removed"):
        federation.propagate(name)
    plane.run("backup", file := tmp_path / "older.tar.gz")
    plane.api.kubectl("scale", "deployment", "scaled", "--replicas=2")
    plane.api.kubectl("delete", "deployment", "removed")
    federation.propagate("added")
    for member in federation.members:
        await_replicas(member, "scaled", 2)

    held = plane.run("restore", file, stdin="y\nn\n", check=False, timeout=600)

    assert held.returncode == 3, held
    for fate in (
        "Deployment default/scaled: pulling (2), pushed-to (2) -> pulling (1), pushed-to (1)",
        "LOSS: its ready replicas fall from 4 to 2",
        "Deployment default/removed: no member -> pulling (1), pushed-to (1)",
        "Deployment default/added: pulling (1), pushed-to (1) -> no member",
        "it keeps running on pulling, pushed-to, unmanaged",
    ):
        assert fate in held.stderr, held
    assert "steady" not in held.stderr
    assert plane.init(check=False).returncode == 3
    # The hold means something only once the agent is back and has seen the older Works.
    lease = ("lease", "karmada-agent-pulling", "--namespace=karmada-cluster")
    before = plane.api.get(*lease)["spec"]["renewTime"]
    eventually(lambda: plane.api.get(*lease)["spec"]["renewTime"] != before, timeout=360, interval=2)
    time.sleep(8)
    for member in federation.members:
        assert member.get("deployment", "scaled")["spec"]["replicas"] == 2
        assert "removed" not in member.kubectl("get", "deployments", "--output=name")

    plane.run("restore", file, "--yes", timeout=600)

    for member in federation.members:
        await_replicas(member, "scaled", 1)
        await_replicas(member, "removed", 1)
        await_replicas(member, "added", 1)
    assert plane.host.on_node("ls", plane.etcd_folder).split() == ["member"]
    federation.assert_undisturbed()

    assert plane.fedctl("get", "deploy/added", "-s", "all", cluster=plane.host).stdout.count(" orphan") == 2
    findings = plane.run("status", "--wait", "-o", "json").json()["findings"]
    (line,) = [line for line in findings if line["subject"] == "orphans"]
    assert "Deployment default/added on pulling, Deployment default/added on pushed-to" in line["text"]
    assert (
        in_a_shell(plane.fedctl, line["next"], {"KUBECONFIG": str(plane.host.kubeconfig)}).stdout.count(
            "deployment/added"
        )
        == 2
    )
    pods = [pod_uids(member, "added") for member in federation.members]
    plane.fedctl("orphans", "adopt", "deploy/added", cluster=plane.host)
    eventually(lambda: plane.api.get("deployment", "added")["status"].get("readyReplicas") == 2)
    assert [pod_uids(member, "added") for member in federation.members] == pods
    assert "No orphan on 2 members" in plane.fedctl("orphans", "list", cluster=plane.host).stdout
