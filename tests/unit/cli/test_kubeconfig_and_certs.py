"""A user's credential, `kubeconfig --merge` and `certs check`."""

import base64
import contextlib
import json
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from types import SimpleNamespace

import pytest
import yaml
from cryptography.x509.oid import NameOID

from fedctl.cert import pem
from fedctl.cert.pki import found_pki, with_leaves
from fedctl.plane.access import host
from tests.unit.samples import install_of

NAME = "karmada-apiserver"
OWN = """\
# Clusters of the café
apiVersion: v1
kind: Config
current-context: work
preferences: {colors: true}
clusters:
- {name: work, cluster: {server: "https://work.example.com", certificate-authority: ca.pem}}
users:
- {name: work, user: {exec: {command: login, args: ["--since", "2024-01-02", "089", "y"]}}}
contexts:
- {name: work, context: {cluster: work, user: work, namespace: team}}
"""


@pytest.fixture(scope="module")
def install():
    return install_of()


@pytest.fixture
def cli(cli, install, monkeypatch):
    """With `install` in place of what a host has stored."""
    opened = contextlib.nullcontext((None, SimpleNamespace(stored=True, install=lambda: install)))
    monkeypatch.setattr(host, "open_host", lambda *_: opened)
    return cli


@pytest.fixture
def own(home, monkeypatch):
    monkeypatch.delenv("KUBECONFIG")
    (home / ".kube").mkdir()
    (home / ".kube/config").write_text(OWN, encoding="utf-8")
    return home / ".kube/config"


def loaded(path):
    return yaml.safe_load(path.read_bytes())


def files_beside(path):
    return {file.name: file.read_bytes() for file in path.parent.iterdir()}


def certificate_of(user):
    return pem.load_certificate(base64.b64decode(user["user"]["client-certificate-data"]).decode())


def assert_only_added(path, install):
    config = loaded(path)
    cluster, user, context = (config[section].pop() for section in ("clusters", "users", "contexts"))
    assert config == yaml.safe_load(OWN)
    assert context == {"name": NAME, "context": {"cluster": NAME, "user": NAME}}
    assert (cluster["name"], cluster["cluster"]["server"], user["name"]) == (NAME, install.server, NAME)
    assert certificate_of(user) == pem.load_certificate(install.pki["karmada.crt"])


def test_a_colleague_gets_their_name_groups_and_lifetime(cli, install):
    printed = cli("kubeconfig", "--user=colleague", "--group=dev", "--group=ops", "--ttl=8h").out
    certificate = certificate_of(*yaml.safe_load(printed)["users"])
    certificate.verify_directly_issued_by(install.pki.authority().certificate)
    assert [(part.oid, part.value) for part in certificate.subject if part.oid == NameOID.COMMON_NAME] == [
        (NameOID.COMMON_NAME, "colleague")
    ]
    groups = certificate.subject.get_attributes_for_oid(NameOID.ORGANIZATION_NAME)
    assert sorted(part.value for part in groups) == ["dev", "ops"]
    assert abs(certificate.not_valid_after_utc - datetime.now(UTC) - timedelta(hours=8)).total_seconds() < 60


@pytest.mark.parametrize(
    ("flags", "cause"),
    [
        (["--user", ""], "not empty"),
        (["--user= "], "not empty"),
        (["--user=a", "--group="], "not empty"),
        (["--group=dev"], "needs --user"),
        (["--oidc", "--ttl=1h"], "cannot be combined"),
        (["--revoke", "--user=deployer"], "delete that user's role bindings"),
        (["--user", "é" * 33], "does not fit"),
        (["--user=a\nb"], "does not fit"),
        (["--user=a", "--ttl=5s"], "shorter than a minute"),
        (["--user=a", "--ttl=99999999h"], "--ttl"),
        (["--name=a"], "need --merge"),
    ],
)
def test_a_mistaken_request_prints_no_credential(cli, flags, cause):
    result = cli("kubeconfig", *flags)
    assert (result.code, result.out, cause in result.err) == (2, "", True)


def test_a_merge_keeps_all_else_and_a_private_copy_of_the_file_as_it_was(cli, own, install):
    said = json.loads(cli("kubeconfig", "--merge", "-o", "json").out)
    assert_only_added(own, install)
    (copy,) = own.parent.glob("*.bak")
    assert (said["changed"], said["backup"], copy.read_text("utf-8")) == (True, str(copy), OWN)
    assert [path.stat().st_mode & 0o777 for path in own.parent.iterdir()] == [0o600, 0o600]


def test_a_dry_run_and_a_second_merge_write_nothing(cli, own):
    assert "would get" in cli("kubeconfig", "--merge", "--dry-run").out
    assert files_beside(own) == {"config": OWN.encode()}
    cli("kubeconfig", "--merge")
    merged = files_beside(own)
    assert json.loads(cli("kubeconfig", "--merge", "-o", "json").out)["changed"] is False
    assert files_beside(own) == merged


@pytest.mark.parametrize(
    "content",
    [
        OWN.replace("\n", "\r\n").encode("utf-8-sig"),
        OWN.encode("utf-16"),
        f"---\n{OWN}...\n".encode(),
        f"{OWN}---\n".encode(),
        OWN.rstrip().encode(),
        json.dumps(yaml.safe_load(OWN), indent="\t").encode(),
    ],
    ids=["Notepad", "PowerShell", "markers", "empty second document", "no last newline", "JSON"],
)
def test_however_the_file_was_saved_the_result_is_the_same(cli, own, install, content):
    own.write_bytes(content)
    assert cli("kubeconfig", "--merge").code == 0
    assert_only_added(own, install)


@pytest.mark.parametrize("content", [None, "", "kind: Config\nclusters: null\nusers: null\ncontexts: []\n"])
def test_a_missing_or_empty_file_gets_the_context_and_no_current_one(cli, own, content):
    own.unlink() if content is None else own.write_text(content)
    cli("kubeconfig", "--merge", "--user=colleague")
    assert [entry["name"] for entry in loaded(own)["contexts"]] == [f"colleague@{NAME}"]
    assert "current-context" not in loaded(own)


@pytest.mark.parametrize("content", ["words", "kind: Pod", "clusters: [a]", "a: [", f"{OWN}---\n{OWN}"])
def test_a_file_that_is_no_kubeconfig_is_left_alone(cli, own, content):
    own.write_bytes(content.encode())
    result = cli("kubeconfig", "--merge")
    assert (result.code, str(own) in result.err) == (2, True)
    assert files_beside(own) == {"config": content.encode()}


@pytest.mark.parametrize("section", ["clusters", "users", "contexts"])
def test_a_name_that_something_else_has_is_refused(cli, own, section):
    own.write_text(yaml.safe_dump({section: [{"name": NAME}]}))
    before = files_beside(own)
    result = cli("kubeconfig", "--merge")
    assert (result.code, "choose another --name" in result.err, files_beside(own)) == (3, True, before)


@pytest.mark.parametrize("is_rotated", [False, True])
def test_another_ca_at_the_same_address_is_replaced_only_after_a_rotation(
    cli, own, install, monkeypatch, is_rotated
):
    cli("kubeconfig", "--merge")
    before, later = (
        files_beside(own),
        replace(
            install,
            pki=with_leaves(found_pki(install.config, {}), install.config, install.state, install.namespace),
        ),
    )
    stored = SimpleNamespace(
        state=later.state.replace(retired_authorities=(install.pki.ca_hash,) if is_rotated else ())
    )
    opened = contextlib.nullcontext((None, SimpleNamespace(stored=stored, install=lambda: later)))
    monkeypatch.setattr(host, "open_host", lambda *_: opened)
    result = cli("kubeconfig", "--merge")
    if is_rotated:
        assert_only_added(own, later)
    else:
        assert (result.code, files_beside(own)) == (3, before)


def test_a_merge_goes_into_the_first_file_that_exists_and_shadows_no_later_one(cli, own, home, monkeypatch):
    (home / "first").write_text("")
    monkeypatch.setenv("KUBECONFIG", f"{home}/missing:{home}/first:{own}")
    refused = cli("kubeconfig", "--merge", "--name=work")
    assert (refused.code, f"{own} has something else named work" in refused.err) == (3, True)
    cli("kubeconfig", "--merge")
    assert [entry["name"] for entry in loaded(home / "first")["contexts"]] == [NAME]
    assert files_beside(own) == {"config": OWN.encode()}


def test_a_new_credential_keeps_the_namespace_and_proxy_that_the_user_added(cli, own):
    cli("kubeconfig", "--merge", "--user=colleague")
    before = loaded(own)
    before["contexts"][1]["context"]["namespace"] = "team"
    before["clusters"][1]["cluster"]["proxy-url"] = "http://proxy.example.com"
    own.write_text(yaml.safe_dump(before))
    cli("kubeconfig", "--merge", "--user=colleague")
    after = loaded(own)
    assert after["users"].pop() != before["users"].pop()
    assert after == before


def test_kubectls_lock_is_respected_and_left_in_place(cli, own):
    own.with_name("config.lock").touch()
    result = cli("kubeconfig", "--merge")
    assert (result.code, f"delete {own}.lock" in result.err) == (4, True)
    assert files_beside(own) == {"config": OWN.encode(), "config.lock": b""}


def test_a_symbolic_link_stays_one(cli, own, home, install):
    own.symlink_to(own.rename(home / "dotfile"))
    cli("kubeconfig", "--merge")
    assert own.is_symlink()
    assert_only_added(home / "dotfile", install)


def test_certs_check_fails_only_within_the_margin_and_says_what_renewal_cannot_mend(cli):
    assert cli("certs", "check", "--within=300d").code == 0
    leaves, everything = cli("certs", "check", "--within=400d"), cli("certs", "check", "--within=4000d")
    assert (leaves.code, leaves.err.splitlines()[-1].startswith("Next: fedctl certs renew")) == (1, True)
    assert "; fedctl certs rotate-ca" in everything.err
