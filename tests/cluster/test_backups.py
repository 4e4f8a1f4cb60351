"""Backups of an encrypted control plane with a mount of the user's: in S3, in a drill, and for deleted Secrets."""

import base64
import io
import json
import os
import shlex
import tarfile
from urllib.parse import urlsplit

import pyrage
import pytest
import yaml

from fedctl.base.errors import BusyError
from fedctl.base.progress import Reporter
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import HOST, Cluster
from fedctl.kube.gate import Gate
from fedctl.lifecycle.backup import archive
from fedctl.lifecycle.restore.drill import drill
from fedctl.plane.plan.request import request_for
from fedctl.plane.store import Store
from tests.lab.kubectl import Kubectl
from tests.support import buckets
from tests.support.archives import entries_of, with_fresh_sums
from tests.support.buckets import BUCKET, BreakingRelay
from tests.support.fixes import follow, in_a_shell, next_line
from tests.support.killing import kill_once_it_says
from tests.support.planes import LEAN, SKIPPING, Plane

PASSWORD, IN_A_WORK = "a-password-from-before-the-encryption", "a-password-inside-a-work"
POLICY = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": [{"level": "None"}]}
MOUNTING = {
    "extraArgs": [{"name": "audit-policy-file", "value": "/etc/audit/policy"}],
    "extraMounts": [{"name": "audit", "mountPath": "/etc/audit", "secret": {"secretName": "audit-policy"}}],
}


@pytest.fixture
def bucket(lab, tmp_path_factory):
    """One for each test, since an idle SeaweedFS sometimes takes half a core."""
    with buckets.seaweedfs(tmp_path_factory.mktemp("seaweedfs")) as bucket:
        yield bucket


def write_users_objects(api):
    api.kubectl("create", "secret", "generic", "users-own", f"--from-literal=password={PASSWORD}")
    carried = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "sent"},
        "stringData": {"p": IN_A_WORK},
    }
    work = {"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work", "metadata": {"name": "sent"}}
    api.apply(work | {"spec": {"workload": {"manifests": [carried]}}})
    # Random bytes do not compress, so the backup is large enough for a connection to break in it.
    for number in range(4):
        filler = {"binaryData": {"filler": base64.b64encode(os.urandom(700_000)).decode()}}
        content = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": f"filler-{number}"}} | filler
        api.kubectl("create", "--filename=-", stdin=json.dumps(content))


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host):
    """It was installed without encryption, and has the backup `clear.tar.gz` from then."""
    with Plane(fedctl_for_module, host, always=SKIPPING) as plane:
        host.kubectl("create", "namespace", plane.namespace)
        plane.kubectl(
            "create", "secret", "generic", "audit-policy", f"--from-literal=policy={json.dumps(POLICY)}"
        )
        spec = {"components": {"karmadaAPIServer": MOUNTING}}
        config = {"apiVersion": "config.karmada.io/v1alpha1", "kind": "KarmadaInitConfig", "spec": spec}
        plane.install("--config=-", "--encrypt-secrets=false", stdin=json.dumps(config))
        write_users_objects(plane.api)
        plane.run("backup", "clear.tar.gz")
        plane.init("--encrypt-secrets")
        yield plane


def password_in(api):
    return base64.b64decode(api.get("secret", "users-own")["data"]["password"]).decode()


def fresh_backup(plane, name):
    plane.run("backup", name, "--overwrite")
    return plane.fedctl.home / name


def snapshot_in(file):
    return b"".join(archive.read_backup(file, []).snapshot())


def findings(plane, area):
    found = plane.run("status", "--output=json", check=False).json()["findings"]
    return {entry["subject"]: entry for entry in found if entry["area"] == area}


def test_a_snapshot_holds_no_clear_text_once_encryption_is_on(plane):
    before, after = snapshot_in(plane.fedctl.home / "clear.tar.gz"), snapshot_in(fresh_backup(plane, "now"))
    for text in (PASSWORD, IN_A_WORK):
        assert (text.encode() in before, text.encode() in after) == (True, False)
    assert password_in(plane.api) == PASSWORD
    assert findings(plane, "etcd")["encryption"]["level"] == "ok"


def test_dropping_the_setting_keeps_the_key(plane):
    keys, pods = plane.pki(), plane.pod_uids()
    plane.init("--unset=encrypt-secrets")
    assert (plane.pki(), plane.pod_uids()) == (keys, pods)
    assert password_in(plane.api) == PASSWORD


def test_a_killed_rotation_is_finished_and_leaves_nothing_of_the_old_key(plane):
    old, rotate = (
        plane.state()["encryptedWith"],
        ("encryption", "rotate", "--namespace", plane.namespace, *LEAN),
    )
    kill_once_it_says("encryption", plane.fedctl.start(*rotate, cluster=plane.host))
    assert findings(plane, "etcd")["encryption"]["level"] == "warning"

    new = plane.fedctl(*rotate, "--output=json", cluster=plane.host).json()["key"]

    assert int(new.split("-")[1]) == int(old.split("-")[1]) + 1
    assert (old in plane.pki()["encryption.json"], plane.state()["encryptedWith"]) == (False, new)
    snapshot = snapshot_in(fresh_backup(plane, "now"))
    assert (old.encode() in snapshot, new.encode() in snapshot) == (False, True)
    assert password_in(plane.api) == PASSWORD


def test_the_advised_flag_decrypts_everything(plane):
    try:
        plane.init("--encrypt-secrets=false")
        snapshot = snapshot_in(fresh_backup(plane, "now"))
        assert (PASSWORD.encode() in snapshot, b"k8s:enc:" in snapshot) == (True, False)
        assert ("encryption.json" in plane.pki(), password_in(plane.api)) == (False, PASSWORD)
    finally:
        plane.init("--encrypt-secrets")


def test_a_backup_in_a_bucket_passes_a_drill_and_restores_elsewhere_on_its_own(plane, bucket, fedctl, host):
    key, place = pyrage.x25519.Identity.generate(), f"s3://{BUCKET}/alone/"
    (fedctl.home / "key").write_text(f"{key}\n")
    plane.run("backup", place, "--recipient", key.to_public(), env=bucket.env)
    before = plane.versions(), plane.pod_uids()

    drill = ("restore", "--drill", place, "--identity", fedctl.home / "key", "--output=json")
    counts = plane.run(*drill, env=bucket.env).json()["objects"]

    for resource in ("secrets", "configmaps", "works.work.karmada.io"):
        assert counts[resource] == len(plane.api.get(resource, "--all-namespaces")["items"]) > 0
    assert (plane.versions(), plane.pod_uids()) == before
    records = findings(plane, "Backups")
    assert [(entry["level"], place in entry["text"]) for entry in records.values()] == [("ok", True)] * 2

    with Plane(fedctl, host) as other:
        moved = ("--port", other.port, "--etcd-data", other.etcd_folder)
        restore = ("restore", place, "--identity=key", "--yes", "--output=json", *moved, *LEAN)
        result = other.run(*restore, env=bucket.env, timeout=400)
        assert password_in(Kubectl(result.json()["kubeconfig"])) == PASSWORD
        assert other.get("secret", "audit-policy")["data"] == plane.get("secret", "audit-policy")["data"]
        assert 0 <= result.json()["backup"]["ageSeconds"] < 600
        assert "s old" in result.stderr or "m old" in result.stderr


def test_a_drill_deletes_the_namespace_that_it_created_unless_an_install_has_begun_there(plane, host):
    backup, scratch = fresh_backup(plane, "now"), Plane(plane.fedctl, host)
    with Cluster(load_target(str(host.kubeconfig), None), HOST) as cluster:
        gate, store = Gate(cluster), Store(cluster, scratch.namespace)
        gate.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": scratch.namespace}})
        scratch.kubectl("create", "secret", "generic", "fedctl-pki", "--from-literal=format=1")
        with pytest.raises(BusyError):
            drill(gate, store, archive.read_backup(backup, []), request_for(), Reporter())
    assert "deletionTimestamp" not in host.get("namespace", scratch.namespace)["metadata"]
    host.kubectl("delete", "namespace", scratch.namespace, "--wait=false")

    other = Plane(plane.fedctl, host)
    other.run("restore", "--drill", backup)
    left = host.get("namespaces", f"--field-selector=metadata.name={other.namespace}")["items"]
    assert all("deletionTimestamp" in entry["metadata"] for entry in left)


def without_its_key(files):
    text = json.loads(files["pki/encryption.json"])
    text["resources"][0]["providers"][0]["secretbox"]["keys"][0]["secret"] = base64.b64encode(
        bytes(32)
    ).decode()
    return files | {"pki/encryption.json": json.dumps(text).encode()}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (without_its_key, "cannot be read"),
        (lambda files: files | {"snapshot.db": files["snapshot.db"][::-1]}, "snapshot cannot be unpacked"),
        (lambda files: files | {"referenced.json": b"[]"}, "lacks the Secret audit-policy"),
    ],
    ids=["wrong key", "damaged snapshot", "missing mount"],
)
def test_a_drill_fails_on_a_bad_backup_whose_checksums_match(plane, spoil, cause):
    bad = plane.fedctl.home / "bad.tar.gz"
    bad.write_bytes(with_fresh_sums(spoil(entries_of(fresh_backup(plane, "now").read_bytes()))))
    before = plane.versions(), plane.pod_uids(), plane.kubectl("get", "leases", "--output=name")

    result = plane.run("restore", "--drill", bad, check=False)

    assert (result.returncode, cause in result.stderr) == (1, True), result
    assert (plane.versions(), plane.pod_uids(), plane.kubectl("get", "leases", "--output=name")) == before
    assert str(bad) not in str(findings(plane, "Backups"))


def test_only_this_control_planes_older_backups_are_deleted(plane, bucket):
    own = f"kept/fedctl-{plane.namespace}-{plane.state()['installId']}"
    older = [f"{own}-2020010{day}T000000Z.tar.gz" for day in (1, 2, 3)]
    others = [
        "kept/notes.txt",
        "kept/fedctl-other-0a1b2c3d-20190101T000000Z.tar.gz",
        f"{own}-20190101T000000Z-keys.tar.gz",
    ]
    for name in (*older, *others):
        bucket.put(name)
    backup = ("backup", f"s3://{BUCKET}/kept/", "--keep=2", "--allow-unencrypted", "--output=json")

    refused = plane.run(*backup, env=bucket.env | {"AWS_SECRET_ACCESS_KEY": "wrong"}, check=False)
    assert (refused.returncode, "SignatureDoesNotMatch" in refused.stderr) == (1, True), refused
    assert len(plane.run(*backup, "--dry-run", env=bucket.env).json()["deleted"]) == 2
    assert bucket.keys("kept/") == sorted([*older, *others])

    new = plane.run(*backup, env=bucket.env).json()["file"].removeprefix(f"s3://{BUCKET}/")
    assert bucket.keys("kept/") == sorted([new, older[-1], *others])
    again = plane.run("backup", f"s3://{BUCKET}/{new}", "--allow-unencrypted", env=bucket.env, check=False)
    assert (again.returncode, "never overwrites" in again.stderr) == (2, True), again


def test_a_backup_survives_broken_connections_to_the_host_and_to_the_bucket(plane, bucket, tmp_path):
    kubeconfig = yaml.safe_load(plane.host.kubeconfig.read_text())
    cluster = kubeconfig["clusters"][0]["cluster"]
    server = urlsplit(cluster["server"])
    with (
        BreakingRelay((server.hostname, server.port), 2**20) as to_host,
        BreakingRelay(("127.0.0.1", buckets.PORT), 2**20) as to_bucket,
    ):
        cluster |= {"server": f"https://127.0.0.1:{to_host.port}", "tls-server-name": server.hostname}
        (tmp_path / "config").write_text(json.dumps(kubeconfig))
        env = bucket.env | {"AWS_ENDPOINT_URL": f"http://127.0.0.1:{to_bucket.port}"}
        result = plane.run(
            "backup",
            f"s3://{BUCKET}/broken",
            "--allow-unencrypted",
            "--kubeconfig",
            tmp_path / "config",
            env=env,
        )
    assert (to_host.broken, to_bucket.broken) == ({"down"}, {"up", "down"})
    assert "so the backup starts again" in result.stderr
    with tarfile.open(fileobj=io.BytesIO(bucket.get("broken"))) as tar:
        assert tar.getnames()[-2:] == ["snapshot.db", "SHA256SUMS"]


def test_a_backup_goes_through_a_pipe_and_leaves_no_file(plane, fedctl):
    host = f"--kubeconfig {shlex.quote(str(plane.host.kubeconfig))} -n {plane.namespace}"
    piped = f"cd {fedctl.home} && fedctl backup - {host} | fedctl restore - --drill --dry-run {host}"
    assert "standard input is whole" in in_a_shell(fedctl, piped).stdout
    assert [path for path in fedctl.home.rglob("*") if path.is_file() and path.stat().st_size > 1000] == []


@pytest.mark.parametrize(
    "lost", [["fedctl-pki"], ["fedctl-state"], ["fedctl-pki", "fedctl-state"]], ids=" ".join
)
def test_deleted_secrets_come_back_from_a_backup_older_than_the_key_and_the_data_stays(plane, lost):
    plane.api.kubectl("create", "configmap", newer := f"newer-{len(lost)}-{lost[0]}")
    pods, keys = plane.pod_uids(), plane.pki()
    plane.kubectl("delete", "secret", *lost)

    status = plane.run("status", check=False)
    if "fedctl-state" in lost:
        assert "fedctl-state is gone" in plane.run("deinit", "--yes", check=False).stderr
        unnamed = plane.fedctl("deinit", "--dry-run", cluster=plane.host, check=False)
        assert plane.namespace in unnamed.stderr or "fedctl-state is gone" in unnamed.stderr, unnamed
    follow(next_line(status), plane.fedctl, plane.host, FILE="clear.tar.gz")

    assert plane.pki()["encryption.json"] == keys["encryption.json"]
    plane.init()
    assert (plane.pod_uids(), plane.pki()["ca.key"]) == (pods, keys["ca.key"])
    assert plane.api.get("configmap", newer)
    assert password_in(plane.api) == PASSWORD


def test_after_the_namespace_was_deleted_init_names_the_backup_and_that_keeps_the_ca(fedctl, host, plane):
    with Plane(fedctl, host, always=SKIPPING) as own:
        own.install()
        own.run("backup", "own.tar.gz")
        own.api.kubectl("create", "configmap", "newer")
        ca = own.pki()["ca.crt"]
        foreign = own.run("restore", "--keep-data", plane.fedctl.home / "clear.tar.gz", check=False)
        assert (foreign.returncode, "another control plane" in foreign.stderr) == (3, True), foreign
        own.run("deinit", "--yes")
        host.kubectl("delete", "namespace", own.namespace)

        refused = own.install(check=False)
        assert "locks every pull member out" in refused.stderr
        advice = refused.stderr.partition("take its keys from a backup: ")[2].partition(". Otherwise")[0]
        follow(advice, fedctl, host, FILE="own.tar.gz")
        own.init()

        assert own.pki()["ca.crt"] == ca
        assert own.api.get("configmap", "newer")
