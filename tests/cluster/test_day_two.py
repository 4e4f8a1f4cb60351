"""Renewal, credentials, backup, restore and status, on a real etcd and API server."""

import secrets
import shlex
import signal
import stat
import time
from datetime import UTC, datetime
from typing import NamedTuple

import pyrage
import pytest

from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support.fixes import next_line
from tests.support.planes import LEAN, SKIPPING, Plane


def write_note(api):
    name = f"note-{secrets.token_hex(4)}"
    api.kubectl("create", "configmap", name)
    return name


def notes(api):
    # On an overloaded host, kube-proxy may still route to an API server that was replaced a moment ago.
    listed = eventually(lambda: api.get("configmaps", "--request-timeout=5s"), timeout=20)
    found = {obj["metadata"]["name"]: obj["metadata"]["uid"] for obj in listed["items"]}
    return {name: uid for name, uid in found.items() if name.startswith("note-")}


def lasting_keys(plane):
    return {name: text for name, text in plane.pki().items() if "ca." in name or name.startswith("sa.")}


def restore_stage(plane):
    progress = plane.state()["restore"]
    return progress and progress["stage"]


def broken(plane):
    result = plane.run("status", "--output=json", check=False)
    assert result.returncode == 1, result
    found = [entry for entry in result.json()["findings"] if entry["level"] == "broken"]
    assert all(entry["next"] for entry in found)
    return {(entry["area"], entry["subject"]): entry["text"] for entry in found}


def assert_nothing_is_left_over(plane):
    assert restore_stage(plane) is None
    assert plane.host.on_node("ls", "-A", plane.etcd_folder).split() == ["member"]
    assert "-replaced" not in plane.kubectl("get", "secrets", "--output=name")


class Lapsing(NamedTuple):
    plane: Plane
    api: Kubectl
    notes: dict


@pytest.fixture(scope="module")
def lapsing(fedctl_for_module, host):
    with Plane(fedctl_for_module, host, storage="emptyDir", always=SKIPPING) as plane:
        folder = fedctl_for_module.home / "chosen"
        plane.install("-d", folder)
        api = Kubectl(folder / "karmada-apiserver.config")
        write_note(api)
        written = notes(api)
        # On a busy machine, a minute would not always outlast a whole install.
        plane.run("certs", "renew", "--cert-validity-period=1m", *LEAN)
        yield Lapsing(plane, api, written)


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host, lapsing):
    """It comes after `lapsing`, so that its tests use the minute in which those certificates expire."""
    with Plane(fedctl_for_module, host, always=SKIPPING) as plane:
        plane.install()
        yield plane


class Saved(NamedTuple):
    file: object
    identity: object
    notes: dict

    @property
    def restore(self):
        return ("restore", self.file, "--identity", self.identity, "--yes", *LEAN)


@pytest.fixture(scope="module")
def saved(plane, tmp_path_factory):
    folder, key = tmp_path_factory.mktemp("backups"), pyrage.x25519.Identity.generate()
    (folder / "key").write_text(f"{key}\n")
    write_note(plane.api)
    plane.run("backup", folder / "saved.age", "--recipient", key.to_public())
    return Saved(folder / "saved.age", folder / "key", notes(plane.api))


def is_loading(plane):
    return restore_stage(plane) == "loading"


def is_starting_the_loaded_etcd(plane):
    """The stage is recorded a moment before etcd's StatefulSet is created again."""
    return restore_stage(plane) == "held" and plane.get("statefulsets")["items"]


def kill_restore_once(is_there, plane, saved):
    run = plane.fedctl.start(*saved.restore, "--namespace", plane.namespace, cluster=plane.host)
    try:
        eventually(lambda: run.poll() is not None or is_there(plane), timeout=200)
    finally:
        run.kill()
    _, stderr = run.communicate()
    assert run.returncode == -signal.SIGKILL, stderr


def test_a_colleagues_credential_is_that_user_with_only_the_groups_rights(plane, tmp_path):
    issued = plane.run("kubeconfig", "--user=colleague", "--group=developers", "--ttl=1h").stdout
    (tmp_path / "config").write_text(issued)
    theirs = Kubectl(tmp_path / "config")

    seen = theirs.run("auth", "whoami", "--output=json").json()["status"]["userInfo"]
    assert (seen["username"], seen["groups"]) == ("colleague", ["developers", "system:authenticated"])
    assert "Forbidden" in theirs.run("get", "secrets", check=False).stderr


def test_a_backup_is_private_encrypted_and_not_overwritten_unasked(plane, saved):
    content = saved.file.read_bytes()
    assert stat.S_IMODE(saved.file.stat().st_mode) == 0o600
    assert content.startswith(b"age-encryption.org/v1\n")
    assert {path.name for path in saved.file.parent.iterdir()} == {"key", "saved.age"}
    assert plane.run("backup", saved.file, check=False).returncode == 2
    assert saved.file.read_bytes() == content


def test_a_truncated_or_altered_archive_changes_nothing(plane, saved, tmp_path):
    key = pyrage.x25519.Identity.from_str(saved.identity.read_text().strip())
    altered = bytearray(pyrage.decrypt(saved.file.read_bytes(), [key]))
    altered[len(altered) // 2] ^= 0xFF
    before = plane.versions(), plane.pod_uids()

    for content in (saved.file.read_bytes()[:-1], altered):
        (tmp_path / "damaged").write_bytes(content)
        result = plane.run(*saved._replace(file=tmp_path / "damaged").restore, check=False)
        assert (result.returncode, "nothing was changed" in result.stderr) == (2, True), result

    assert (plane.versions(), plane.pod_uids()) == before


def test_a_restore_in_place_brings_back_what_was_deleted_and_drops_what_was_added(plane, saved):
    plane.api.kubectl("delete", "configmap", *saved.notes)
    write_note(plane.api)
    plane.run(*saved.restore, timeout=400)
    assert notes(plane.api) == saved.notes != {}
    assert_nothing_is_left_over(plane)


def test_a_killed_restore_blocks_init_and_abort_returns_the_newer_data(plane, saved):
    write_note(plane.api)
    newer = notes(plane.api)
    kill_restore_once(is_starting_the_loaded_etcd, plane, saved)

    refused = plane.init(check=False)
    assert (refused.returncode, "a restore is under way" in refused.stderr) == (3, True)
    found = broken(plane)
    assert found["Operation", "restore"] == "not finished (held)"
    assert "APIs and members were not checked" in found["APIs", "API server"]

    joining = (
        "join",
        "east",
        "--karmada-namespace",
        plane.namespace,
        "--cluster-kubeconfig",
        plane.host.kubeconfig,
    )
    advice = next_line(plane.fedctl(*joining, cluster=plane.host, check=False))
    assert advice == next_line(refused)
    assert "would replace StatefulSet" in plane.run("restore", "--abort", "--dry-run", *LEAN).stdout

    plane.fedctl(*shlex.split(advice.partition("to undo it: fedctl ")[2]), "--yes", *LEAN, timeout=400)
    assert notes(plane.api) == newer != saved.notes
    assert_nothing_is_left_over(plane)


def test_a_killed_restore_resumes_to_the_backups_data(plane, saved):
    write_note(plane.api)
    kill_restore_once(is_loading, plane, saved)
    plane.run(*saved.restore, timeout=400)
    assert notes(plane.api) == saved.notes
    assert_nothing_is_left_over(plane)


def test_lapsed_certificates_are_renewed_with_the_same_etcd_pod_and_data(lapsing):
    plane, api = lapsing.plane, lapsing.api
    result = plane.run("certs", "check", "--within=1h", "--output=json", check=False)
    assert (result.returncode, "Next: fedctl certs renew" in result.stderr) == (1, True)
    days = {entry["name"]: entry["daysLeft"] for entry in result.json()["certificates"]}
    assert days["apiserver"] <= 0 < days["ca"]

    first = plane.run("certs", "check", "--output=json", check=False).json()["certificates"][0]
    time.sleep(max(0, (datetime.fromisoformat(first["expires"]) - datetime.now(UTC)).total_seconds() + 2))
    assert "expired" in api.run("get", "configmaps", check=False).stderr
    (area, _), text = next(iter(broken(plane).items()))
    assert (area, text.split()[0]) == ("Certificates", "expired")
    etcd, keys = plane.pod_uids()["etcd"], lasting_keys(plane)

    result = plane.run("certs", "renew", "--cert-validity-period=24h", *LEAN, timeout=400)

    assert f"rewrote {api.kubeconfig}" in result.stderr
    assert notes(api) == lapsing.notes != {}
    assert (plane.pod_uids()["etcd"], lasting_keys(plane)) == (etcd, keys)
    renewed = plane.pki()
    plane.run("certs", "renew", "--if-expiring-within=23h", *LEAN)
    assert plane.pki() == renewed


@pytest.fixture
def other(fedctl_for_module, host):
    with Plane(fedctl_for_module, host, storage="emptyDir", always=SKIPPING) as plane:
        plane.install()
        yield plane


def test_a_restore_over_another_control_plane_brings_its_own_ca(other, plane, saved):
    assert other.pki()["ca.crt"] != plane.pki()["ca.crt"]

    result = other.run(
        *saved.restore, "--port", other.port, "--etcd-data", other.etcd_folder, "--output=json", timeout=400
    )

    assert "has another CA than the backup" in result.stderr
    assert lasting_keys(other) == lasting_keys(plane)
    assert result.json()["server"].endswith(f":{other.port}")
    assert notes(Kubectl(result.json()["kubeconfig"])) == saved.notes
    assert len(list(other.kubeconfig.parent.glob("before-restore-*.tar.gz"))) == 1
    assert_nothing_is_left_over(other)
