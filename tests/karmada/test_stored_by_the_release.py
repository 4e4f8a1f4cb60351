"""What release 0.2.0 stores, written by its own code, opens whole."""

import json
import tarfile

from fedctl.base.objects import secret_text
from fedctl.lifecycle.backup.archive import read_backup
from fedctl.plane import store
from tests.support.planes import Plane
from tests.support.released_fedctl import ReleasedFedctl

SETTINGS = (
    "--cert-external-dns=karmada.example.com",
    "--karmada-scheduler-extra-args=--v=3",
    "--encrypt-secrets",
)


def test_its_state_backup_and_config_file_open_whole(host, fedctl, tmp_path):
    with ReleasedFedctl(tmp_path / "earlier") as earlier:
        old = Plane(earlier, host, karmada=True)
        old.install(*SETTINGS)
        old.api.kubectl("create", "secret", "generic", "from-before", "--from-literal=key=value")
        old.run("backup", tmp_path / "backup.tar.gz")
        (tmp_path / "config.yaml").write_text(old.run("config", "view").stdout)
    plane = Plane(fedctl, host, karmada=True, namespace=old.namespace)

    secret = plane.get("secret", "fedctl-state")
    stored, texts = store.read_state(secret), secret_text(secret)
    assert (stored.state.model_extra, stored.settings) == ({}, json.loads(texts["config.json"]))
    assert stored.state.model_dump(mode="json", by_alias=True) == json.loads(texts["state.json"])
    backup = read_backup(tmp_path / "backup.tar.gz", [])
    with tarfile.open(tmp_path / "backup.tar.gz") as archive:
        assert b"".join(backup.snapshot()) == archive.extractfile("snapshot.db").read()
    assert (backup.stored.settings, backup.stored.state, dict(backup.pki)) == (
        stored.settings,
        stored.state,
        plane.pki(),
    )
    assert plane.run("config", "view").stdout == (tmp_path / "config.yaml").read_text()
    fedctl("config", "validate", tmp_path / "config.yaml")

    old.api.kubectl("delete", "secret", "from-before")
    plane.run("restore", tmp_path / "backup.tar.gz", "--yes", timeout=600)
    assert secret_text(old.api.get("secret", "from-before")) == {"key": "value"}
