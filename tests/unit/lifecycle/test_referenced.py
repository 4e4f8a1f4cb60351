"""The user's Secrets and ConfigMaps in a backup."""

import json
from dataclasses import replace
from types import SimpleNamespace

import pytest

from fedctl.base.errors import InputError
from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.config.load.validation import validate
from fedctl.kube.gate import Gate
from fedctl.lifecycle.backup import archive, referenced
from fedctl.lifecycle.restore.drill_pod import drill_pod
from fedctl.manifests.references import references
from tests.support.archives import entries_of, with_fresh_sums
from tests.unit.samples import install_of

SETTINGS = {
    "images": {"imagePullSecrets": ["pull"]},
    "components": {
        "karmadaAPIServer": {
            "extraMounts": [
                {"name": "a", "mountPath": "/a", "secret": {"secretName": "mounted"}},
                {
                    "name": "b",
                    "mountPath": "/b",
                    "projected": {"sources": [{"configMap": {"name": "projected"}}]},
                },
                {"name": "c", "mountPath": "/c", "secret": {"secretName": "absent", "optional": True}},
                {"name": "d", "mountPath": "/d", "persistentVolumeClaim": {"claimName": "logs"}},
            ]
        },
        "karmadaScheduler": {
            "env": [{"name": "A", "valueFrom": {"secretKeyRef": {"name": "variable", "key": "k"}}}]
        },
    },
}
NAMED = {("Secret", "pull"), ("Secret", "mounted"), ("ConfigMap", "projected"), ("Secret", "variable")}


class Warnings(Reporter):
    def __init__(self):
        self.said = []

    def warn(self, text):
        self.said.append(text)


def stand_in_host(lacking=("absent",), data="bGl2ZQ=="):
    def get(ref):
        metadata = {"name": ref.name, "uid": "1", "ownerReferences": [{}], "labels": {"tool": "helm"}}
        live = {"apiVersion": "v1", "kind": ref.kind, "metadata": metadata, "data": {"k": data}}
        return None if ref.name in lacking else live

    return SimpleNamespace(get=get, create=pytest.fail, name="host cluster")


@pytest.fixture(scope="module")
def install():
    return replace(install_of(), config=validate(SETTINGS).config)


@pytest.fixture
def backup(install, tmp_path):
    saved = referenced.collect(stand_in_host(), install, Reporter())
    (tmp_path / "backup").write_bytes(b"".join(archive.packed(install, (1, iter([b"x"])), saved)))
    return archive.read_backup(tmp_path / "backup", [])


def test_every_kind_of_reference_is_saved_without_its_origin(backup):
    assert {(obj["kind"], obj["metadata"]["name"]) for obj in backup.referenced} == NAMED
    assert {tuple(obj["metadata"]) for obj in backup.referenced} == {("name",)}
    assert backup.manifest["format"] == 1


def test_a_missing_one_is_named_unless_it_is_optional(install):
    referenced.collect(stand_in_host(("absent", "mounted")), install, reporter := Warnings())
    assert ["Secret karmada-system/mounted" in text for text in reporter.said] == [True]


def test_a_restore_creates_the_missing_and_overwrites_none(install, backup):
    gate, reporter = Gate(stand_in_host(("mounted",), data="bmV3ZXI="), dry_run=True), Warnings()
    referenced.put_back(gate, referenced.needed_by(install, backup.referenced), reporter)
    assert [(change.action, change.ref.name) for change in gate.changes] == [("created", "mounted")]
    assert len(reporter.said) == len(NAMED) - 1


@pytest.mark.parametrize(
    "content",
    [
        [{"kind": "ClusterRoleBinding", "metadata": {"name": "a"}}],
        [{"kind": "Secret", "metadata": {"name": "../a"}}],
        {"a": 1},
        7,
    ],
)
def test_an_archive_can_bring_nothing_but_secrets_and_config_maps(backup, content):
    files = entries_of(backup.path.read_bytes()) | {"referenced.json": json.dumps(content).encode()}
    backup.path.write_bytes(with_fresh_sums(files))
    with pytest.raises(InputError, match=r"referenced\.json cannot be read"):
        archive.read_backup(backup.path, [])


def test_a_drill_mounts_only_copies_and_no_service_routes_to_it(install, backup):
    pod, copies = drill_pod(install, backup)
    mounted = {(ref.kind, ref.name) for ref in references(pod["spec"]) if not ref.is_optional}
    assert mounted == {(Ref.of(copy).kind, Ref.of(copy).name) for copy in copies}
    assert all(name.startswith(pod["metadata"]["name"]) for _, name in mounted)
    assert (pod["metadata"]["labels"]["app"], "persistentVolumeClaim" in str(pod)) == ("fedctl-helper", False)
