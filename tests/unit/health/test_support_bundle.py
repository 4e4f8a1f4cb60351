"""What the support bundle hides, and what it must leave readable."""

import json
import tarfile

import pytest
import yaml

from fedctl.base.documents import dump_yaml
from fedctl.cert import issue, pem
from fedctl.health import bundle

SECRET = "s3cr3t-value"


def scrubbed(value):
    scrubber = bundle.Scrubber()
    return scrubber.text(dump_yaml(scrubber.value(value)))


@pytest.mark.parametrize(
    "value",
    [
        {"kind": "Secret", "data": {"ca.key": SECRET}},
        {"kind": "Secret", "data": {"ca.key": SECRET, "empty": None}},
        {"stringData": {"a": SECRET}},
        {"spec": {"proxyHeader": {"X-Key": SECRET}}},
        {"containers": [{"env": [{"name": "ANY", "value": SECRET}]}]},
        {"extraArgs": [{"name": "oidc-client-secret", "value": SECRET}]},
        {"args": [f"--db-password={SECRET}"]},
        {"args": [f"--db-password=true{SECRET}"]},
        {"args": ["--db-password", SECRET]},
        {"httpGet": {"httpHeaders": [{"name": "X-Key", "value": SECRET}]}},
        {"annotations": {"example.com/api-token": SECRET}},
        {"annotations": {"kubectl.kubernetes.io/last-applied-configuration": SECRET}},
        {"httpsProxy": f"http://user:{SECRET}@proxy.example.com"},
        {"httpsProxy": f"http://user:p@{SECRET}@proxy.example.com"},
    ],
    ids=str,
)
def test_a_secret_in_an_object_is_hidden(value):
    assert SECRET not in scrubbed([value])


@pytest.mark.parametrize(
    "secret",
    ["abcdef.0123456789abcdef", "eyJhbGciOiJub25lIn0.eyJzdWIiOiJhIn0.c2ln", "Bearer 0123456789abcdef"],
)
def test_a_token_in_a_log_is_hidden_and_the_line_stays(secret):
    line = bundle.Scrubber().text(f"denied {secret} at noon")
    assert line.replace("Bearer ", "") == "denied <redacted> at noon"


def test_a_private_key_in_a_log_is_hidden():
    key = pem.key_text(issue.new_key())
    assert bundle.Scrubber().text(f"before\n{key}after").split() == ["before", "<redacted>", "after"]


def test_a_hidden_value_is_hidden_in_logs_too():
    scrubber = bundle.Scrubber()
    scrubber.value({"env": [{"name": "A", "value": SECRET}, {"name": "B", "value": "1"}]})
    scrubber.value({"proxyHeader": {"X-Key": "header-value"}})
    assert scrubber.text(f"try 1 with {SECRET}, header-value") == "try 1 with <redacted>, <redacted>"


def test_what_finding_a_fault_needs_stays():
    pod = {
        "automountServiceAccountToken": False,
        "command": [
            "--enable-bootstrap-token-auth=true",
            "--token-auth-file=/etc/tokens",
            "--token",
            "--v=2",
        ],
        "image": "registry.example.com/etcd@sha256:abc",
        "server": "https://example.com/a@b",
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "volumes": [{"secret": {"secretName": "etcd-cert"}}],
    }
    assert scrubbed(pod) == dump_yaml(pod)
    assert scrubbed({"data": {"ca.key": SECRET}}) == "data:\n  ca.key: <redacted>\n"


def test_the_archive_is_private_and_unpacks_into_one_folder(tmp_path):
    bundle.write(path := tmp_path / "support.tar.gz", {"logs/a.log": "café\n"})
    with tarfile.open(path) as archive:
        files = {entry.name: archive.extractfile(entry).read().decode() for entry in archive}
    assert (files, path.stat().st_mode & 0o777) == ({"fedctl-support/logs/a.log": "café\n"}, 0o600)


@pytest.mark.parametrize(
    "password", ["it's: hunter2", 'say "hunter2"\t', "hunter2\\n", "hunter2-\U0001f511", "hunter2-密码"]
)
def test_a_hidden_value_is_hidden_however_yaml_or_json_spell_it(monkeypatch, password):
    contents = {
        "events.yaml": [{"message": f"failed: {password}"}, {"message": "another"}],
        "server.log": json.dumps({"error": password}),
        "pods.yaml": [{"env": [{"name": "DATABASE", "value": password}]}],
    }
    monkeypatch.setattr(bundle, "_contents", lambda *_: contents)
    files = bundle.collect(None, None, None)
    assert "hunter2" not in "".join(files.values())
    assert yaml.safe_load(files["events.yaml"]) == [{"message": "failed: <redacted>"}, {"message": "another"}]
