"""One install, and what later runs of `fedctl init` do to it."""

import base64
import hashlib
import json
import re
import ssl
import stat
from contextlib import contextmanager
from datetime import UTC, datetime, timedelta
from urllib.request import urlopen

import pytest
import yaml
from cryptography import x509
from cryptography.hazmat.primitives import serialization

from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support.planes import Plane, unused_port

REGISTER = re.compile(r"^fedctl register (\S+) --token (\S+) --discovery-token-ca-cert-hash (\S+)$", re.M)
OWN_LABELS = {"team": "blue", "pod-security.kubernetes.io/enforce": "privileged"}


@pytest.fixture(scope="module")
def prepared(fedctl_for_module, host):
    """A namespace that someone already uses."""
    with Plane(fedctl_for_module, host) as plane:
        metadata = {"name": plane.namespace, "labels": OWN_LABELS, "annotations": {"owner": "someone"}}
        host.apply({"apiVersion": "v1", "kind": "Namespace", "metadata": metadata})
        plane.kubectl("create", "secret", "generic", "theirs", "--from-literal=a=b")
        yield plane, what_was_there(plane)


def what_was_there(plane):
    return plane.host.get("namespace", plane.namespace), plane.get("secret", "theirs")


@pytest.fixture(scope="module")
def first_run(prepared):
    return prepared[0].install("--debug")


@pytest.fixture(scope="module")
def plane(prepared, first_run):
    return prepared[0]


def key_fragments(pki):
    """A piece of each private key: as in a file, as in a Secret, and as in a kubeconfig in a Secret."""
    keys = [text for name, text in pki.items() if name.endswith(".key")]
    assert len(keys) > 10
    for key in keys:
        yield key.splitlines()[2]
        once = base64.b64encode(key.encode())
        yield once[120:180].decode()
        yield from (base64.b64encode(once[120 + shift : 180 + shift]).decode() for shift in range(3))


def assert_holds_no_key(text, pki):
    assert "PRIVATE KEY" not in text
    assert not [fragment for fragment in key_fragments(pki) if fragment in text]


def changed(result):
    return {(change["action"], change["kind"], change["name"]) for change in result.json()["changes"]}


def test_the_components_start_without_a_restart(plane):
    assert plane.restarts() == {"etcd": 0, "karmada-apiserver": 0, "kube-controller-manager": 0}


def test_after_the_first_start_only_ready_api_servers_get_requests(plane):
    assert not plane.get("service", "karmada-apiserver")["spec"].get("publishNotReadyAddresses")


def test_the_private_kubeconfig_reaches_a_server_with_karmadas_crds(plane, first_run):
    assert stat.S_IMODE(plane.kubeconfig.stat().st_mode) == 0o600
    assert f"export KUBECONFIG={plane.kubeconfig}\n" in first_run.stdout
    assert len(plane.api.kubectl("get", "crds", "--output=name").split()) == 19


def test_a_partial_install_is_not_called_ready(first_run):
    assert "is ready" not in first_run.stdout
    assert "without these phases: control-plane/karmada-webhook" in first_run.stdout


def test_progress_off_a_terminal_is_plain_lines_on_stderr(first_run):
    assert re.search(r"^\[etcd\] done \(\d+\.\d s\)$", first_run.stderr, re.M)
    assert "\x1b" not in first_run.stderr + first_run.stdout
    assert "[etcd]" not in first_run.stdout


def test_an_existing_namespace_and_its_objects_are_untouched(plane, prepared):
    assert what_was_there(plane) == prepared[1]


def test_the_printed_token_authenticates_and_the_hash_pins_the_ca(plane, first_run, tmp_path):
    ((endpoint, token, pin),) = REGISTER.findall(first_run.stdout)
    assert endpoint == f"{plane.host.ip}:{plane.port}"
    (tmp_path / "empty").touch()
    stranger, server = Kubectl(tmp_path / "empty"), f"--server=https://{endpoint}"

    info = anonymous_cluster_info(plane)
    assert f"jws-kubeconfig-{token[:6]}" in info
    (cluster,) = yaml.safe_load(info["kubeconfig"])["clusters"]
    authority = base64.b64decode(cluster["cluster"]["certificate-authority-data"])
    public_key = x509.load_pem_x509_certificate(authority).public_key()
    encoded = public_key.public_bytes(
        serialization.Encoding.DER, serialization.PublicFormat.SubjectPublicKeyInfo
    )
    assert pin == f"sha256:{hashlib.sha256(encoded).hexdigest()}"

    (tmp_path / "ca.crt").write_bytes(authority)
    trusting = (server, f"--certificate-authority={tmp_path / 'ca.crt'}", f"--token={token}")
    user = stranger.run(*trusting, "auth", "whoami", "--output=json").json()["status"]["userInfo"]
    assert user["username"] == f"system:bootstrap:{token[:6]}"
    assert "system:bootstrappers:karmada:default-cluster-token" in user["groups"]


def anonymous_cluster_info(plane, port=None):
    url = (
        f"https://{plane.host.ip}:{port or plane.port}/api/v1/namespaces/kube-public/configmaps/cluster-info"
    )
    with urlopen(url, context=ssl.create_default_context(cadata=plane.pki()["ca.crt"]), timeout=10) as answer:
        return json.load(answer)["data"]


def test_debug_output_holds_no_token_and_no_key(plane, first_run):
    ((_, token, _),) = REGISTER.findall(first_run.stdout)
    assert "/secrets" in first_run.stderr
    assert token.partition(".")[2] not in first_run.stderr
    assert first_run.stdout.count(token) == 1
    assert_holds_no_key(first_run.stderr + first_run.stdout, plane.pki())


def test_a_second_run_changes_nothing(plane, first_run):
    def everything():
        kinds = (
            "crds,clusterrolebindings,validatingwebhookconfigurations,mutatingwebhookconfigurations,secrets"
        )
        inside = plane.api.get(kinds, "--all-namespaces")["items"]
        versions = {obj["metadata"]["uid"]: obj["metadata"]["resourceVersion"] for obj in inside}
        return plane.versions(), plane.pod_uids(), plane.pki(), plane.kubeconfig.stat().st_mtime_ns, versions

    before = everything()
    for again in (plane.install(), plane.init()):
        assert again.stdout.startswith("Nothing to change.\n")
        assert REGISTER.findall(first_run.stdout)[0][1] not in again.stdout
        assert "fedctl token create --print-register-command" in again.stdout
    assert everything() == before


def test_skip_token_print_keeps_the_token_out_of_text_and_json(plane, first_run):
    ((_, token, pin),) = REGISTER.findall(first_run.stdout)
    asking = ("--token-ttl=24h", "--skip-token-print")
    text, as_json = plane.init(*asking), plane.init(*asking, "-o", "json")
    assert token.partition(".")[2] not in text.stdout + text.stderr + as_json.stdout + as_json.stderr
    assert pin in text.stdout
    assert as_json.json()["caCertHash"] == pin


def test_json_gives_the_result_with_a_token_of_the_lifetime_asked_for(plane):
    result = plane.init("--token-ttl", "10m", "-o", "json").json()
    assert result["kubeconfig"] == str(plane.kubeconfig)
    assert REGISTER.fullmatch(result["registerCommand"])[2] == result["token"]
    secret = plane.api.get("-n", "kube-system", "secret", f"bootstrap-token-{result['token'][:6]}")
    expires = datetime.fromisoformat(base64.b64decode(secret["data"]["expiration"]).decode())
    assert timedelta(minutes=9) < expires - datetime.now(UTC) <= timedelta(minutes=10)


def test_a_colleague_gets_a_kubeconfig_without_naming_the_namespace(plane, fedctl, tmp_path):
    (tmp_path / "config").write_text(fedctl("kubeconfig", cluster=plane.host).stdout)
    theirs = Kubectl(tmp_path / "config").get("namespace", "kube-system")
    assert theirs == plane.api.get("namespace", "kube-system")


def test_a_rerun_restores_what_was_deleted_and_reports_the_edit_it_overwrote(plane):
    pods, pki = plane.pod_uids(), plane.pki()
    plane.kubectl("delete", "service", "kube-controller-manager")
    plane.kubectl("patch", "service", "etcd", "--patch", '{"spec":{"publishNotReadyAddresses":false}}')
    plane.api.kubectl("-n", "kube-public", "delete", "configmap", "cluster-info")
    damaged = plane.versions()

    preview = plane.init("--dry-run").stdout
    assert f"would create Service {plane.namespace}/kube-controller-manager" in preview
    assert "would create ConfigMap kube-public/cluster-info" in preview
    assert "overwriting an edit of spec.publishNotReadyAddresses" in preview
    assert plane.versions() == damaged

    report = plane.init().stdout
    assert f"repaired Service {plane.namespace}/etcd (overwrote an edit of spec.publishNotReady" in report
    assert plane.get("service", "etcd")["spec"]["publishNotReadyAddresses"]
    assert plane.get("service", "kube-controller-manager")["spec"]["ports"][0]["port"] == 10257
    assert "kubeconfig" in anonymous_cluster_info(plane)
    assert (plane.pod_uids(), plane.pki()) == (pods, pki)


@pytest.fixture
def new_port(plane):
    yield unused_port()
    plane.init("--port", plane.port)


def test_a_new_port_keeps_every_key_and_pod(plane, new_port):
    pods, pki = plane.pod_uids(), plane.pki()
    assert ("updated", "Service", "karmada-apiserver") in changed(
        plane.init("--port", new_port, "-o", "json")
    )
    assert (plane.pod_uids(), plane.pki()) == (pods, pki)
    server = f"https://{plane.host.ip}:{new_port}"
    assert server in plane.kubeconfig.read_text()
    assert server in anonymous_cluster_info(plane, new_port)["kubeconfig"]


def test_an_added_name_renews_one_certificate_and_restarts_only_its_server(plane):
    pods, pki = plane.pod_uids(), plane.pki()
    assert "karmada.example.test" in plane.init("--cert-external-dns", "karmada.example.test").stdout
    assert {name for name, text in plane.pki().items() if text != pki[name]} == {
        "apiserver.crt",
        "apiserver.key",
    }
    assert {app for app, uids in plane.pod_uids().items() if uids != pods[app]} == {"karmada-apiserver"}
    by_name = ("--tls-server-name=karmada.example.test", "get", "--raw=/readyz")
    assert eventually(lambda: plane.api.kubectl(*by_name), timeout=10) == "ok"


def test_a_dry_run_of_a_new_install_shows_it_and_makes_nothing(fedctl, host):
    new = Plane(fedctl, host)
    text = new.install("--dry-run").stdout
    assert f"host cluster: would create StatefulSet {new.namespace}/etcd\n" in text
    assert "control plane: would create CustomResourceDefinition works.work.karmada.io\n" in text
    as_json = new.install("--dry-run", "-o", "json")
    assert {("created", "Namespace", new.namespace), ("created", "Secret", "fedctl-pki")} <= changed(as_json)
    assert (as_json.json()["dryRun"], as_json.json()["token"]) == (True, None)
    assert not host.kubectl("get", "namespace", new.namespace, "--ignore-not-found")
    assert not list(fedctl.home.rglob("karmada-apiserver.config"))


def test_a_dry_run_prints_the_host_objects_as_yaml_without_a_key(plane):
    text = plane.init("--dry-run", "-o", "yaml").stdout
    printed = {f"{obj['kind']}/{obj['metadata']['name']}" for obj in yaml.safe_load_all(text)}
    assert plane.versions().keys() - printed == {"Secret/theirs"}
    assert_holds_no_key(text, plane.pki())


@pytest.mark.parametrize(
    ("flags", "reason"),
    [
        (("--etcd-storage-mode", "emptyDir"), "storage would change from hostPath to emptyDir"),
        (("--etcd-data", "/var/lib/elsewhere"), "--etcd-data would change"),
        (("--unset", "etcd-data"), "--etcd-data would change"),
        (("--etcd-node-selector-labels", "disk=fast"), "would move etcd away from its data"),
    ],
)
def test_a_change_that_would_start_etcd_empty_is_refused(plane, flags, reason):
    before = plane.versions()
    refusal = plane.init(*flags, "--ignore-preflight-errors", "all", check=False)
    assert (refusal.returncode, reason in refusal.stderr) == (3, True), refusal
    assert plane.versions() == before


@contextmanager
def without_secret(plane, name):
    """Put back afterwards, as a user would from a copy."""
    secret = plane.get("secret", name)
    secret["metadata"] = {key: secret["metadata"][key] for key in ("name", "namespace", "labels")}
    plane.kubectl("delete", "secret", name)
    try:
        yield secret
    finally:
        plane.kubectl("delete", "secret", name, "--ignore-not-found")
        plane.kubectl("create", "--filename=-", stdin=json.dumps(secret))


@pytest.mark.parametrize("lost", ["the Secret", "ca.key", "ca.crt"])
def test_a_missing_ca_is_never_made_afresh(plane, lost):
    with without_secret(plane, "fedctl-pki") as secret:
        if lost in secret["data"]:
            plane.host.apply(secret | {"data": {k: v for k, v in secret["data"].items() if k != lost}})
        before = plane.versions()
        for flags in (("--ignore-preflight-errors", "all"), ("--skip-phases", "certs")):
            refusal = plane.init(*flags, check=False)
            assert refusal.returncode == 3, refusal
            assert "is missing or damaged in the Secret fedctl-pki" in refusal.stderr
        assert plane.versions() == before


def test_lost_settings_are_not_replaced_by_defaults_unless_the_check_is_ignored(plane):
    settings = plane.run("config", "view", "--output=json").json()["spec"]
    added_names = settings.get("certificates", {}).get("externalDNS", [])
    with without_secret(plane, "fedctl-state"):
        before, pki = plane.versions(), plane.pki()
        for refusal in (plane.init(check=False), plane.run("deinit", "--yes", check=False)):
            assert (refusal.returncode, "fedctl-state is gone" in refusal.stderr) == (3, True), refusal
        assert plane.versions() == before

        pods = plane.pod_uids()
        ignoring = ("--ignore-preflight-errors", "StoredState")
        elsewhere = plane.install(*ignoring, "--etcd-data", "/var/lib/elsewhere", check=False)
        assert (elsewhere.returncode, "would leave its data" in elsewhere.stderr) == (3, True), elsewhere
        same_names = ("--cert-external-dns", ",".join(added_names))
        assert "Warning: [StoredState]" in plane.install(*ignoring, *same_names).stderr
        assert (plane.pki()["ca.key"], plane.pod_uids()["etcd"]) == (pki["ca.key"], pods["etcd"])
