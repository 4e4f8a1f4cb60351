"""Seeing a change before making it, and the interface for programs. Each test leaves the control plane as it was."""

import json
import shlex
import threading
from concurrent.futures import ThreadPoolExecutor
from datetime import timedelta

import pytest
import yaml

from fedctl import api
from fedctl.cert import issue, pem
from tests.lab.images import SHELL_IMAGE
from tests.lab.kubectl import Kubectl
from tests.support.planes import KARMADA_PROGRAMS, Plane

SKIPPED = [*KARMADA_PROGRAMS, "kube-controller-manager", "webhooks", "cluster-info"]
LEAN = ("--skip-phases", ",".join(SKIPPED))
SERVER = "karmadaAPIServer"
PASSWORD = "hunter2-of-the-proxy"


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host):
    """Installed by the library, into the home directory that the command uses."""
    with Plane(fedctl_for_module, host) as plane, pytest.MonkeyPatch.context() as patch:
        patch.setenv("XDG_DATA_HOME", str(fedctl_for_module.home / ".local/share"))
        plane.where = api.Host(str(host.kubeconfig), namespace=plane.namespace)
        server = {"networking": {"port": plane.port}, "extraArgs": [{"name": "v", "value": "1"}]}
        settings = {
            "etcd": {"local": {"dataPath": plane.etcd_folder}},
            "images": {"helperImage": SHELL_IMAGE},
            "components": {SERVER: server},
        }
        plane.installation = api.install(plane.where, settings, skip_phases=SKIPPED)
        plane.saved = api.backup(fedctl_for_module.home / "saved.tar.gz", plane.where)
        yield plane


def diff(plane, *flags, **options):
    before = plane.versions()
    result = plane.run("diff", *LEAN, *flags, check=False, **options)
    assert plane.versions() == before
    return result


def test_diff_exits_with_0_for_no_difference_1_for_one_and_more_for_an_error(plane):
    same = diff(plane)
    assert (same.returncode, same.stdout) == (0, ""), same

    changed = diff(plane, "--karmada-apiserver-extra-args=--v=3")
    assert changed.returncode == 1, changed
    assert f"  components.{SERVER}.extraArgs[0].value:\n  - 1\n  + 3\n" in changed.stdout
    assert "  spec.template.spec.containers[0].command:\n  - --v=1\n  + --v=3\n" in changed.stdout
    assert changed.stdout == plane.init(*LEAN, "--karmada-apiserver-extra-args=--v=3", "--dry-run").stdout

    assert diff(plane, "--port=none").returncode == 2
    assert diff(plane, "--etcd-storage-mode=emptyDir").returncode == 3
    config = yaml.safe_load(plane.host.kubeconfig.read_text())
    config["clusters"][0]["cluster"]["server"] = f"https://{plane.host.ip}:9"
    (closed := plane.fedctl.home / "closed.config").write_text(json.dumps(config))
    assert diff(plane, "--kubeconfig", closed).returncode == 5


@pytest.mark.parametrize("form", ["text", "json"])
def test_diff_shows_no_key_and_no_password(plane, form):
    config = plane.run("config", "view", "--output=json").json()
    config["spec"]["proxy"] = {"httpsProxy": f"http://ada:{PASSWORD}@proxy.test:3128"}
    config["spec"]["components"][SERVER]["env"] = [
        {"name": "DB_PASSWORD", "value": PASSWORD},
        {"name": "GOGC", "value": "77"},
    ]
    shown = diff(
        plane, "--config=-", "--cert-validity-period=48h", "--output", form, stdin=json.dumps(config)
    ).stdout
    assert [
        word
        for word in ("proxy.test:3128", "DB_PASSWORD", "77", "data.apiserver.key", "<masked>")
        if word not in shown
    ] == []
    # Every PEM file starts so in base64.
    assert [word for word in (PASSWORD, "PRIVATE KEY", "LS0tLS1CRUdJTi") if word in shown] == []


def test_a_config_file_that_lacks_stored_settings_names_them_and_shows_the_values(plane):
    config = plane.run("config", "view", "--output=json").json()
    del config["spec"]["components"][SERVER]["extraArgs"]
    result = plane.init(*LEAN, "--config=-", "--dry-run", stdin=json.dumps(config))
    assert f"so it drops them: components.{SERVER}.extraArgs (--v)" in result.stderr
    assert "\n  - --v=1\n" in result.stdout


def test_a_removed_false_is_drift(plane):
    server = ("deployment", "karmada-apiserver")
    # Paused, the Deployment starts no Pod from the edited template.
    plane.kubectl("rollout", "pause", *server)
    removal = [{"op": "remove", "path": "/spec/template/spec/automountServiceAccountToken"}]
    plane.kubectl("patch", *server, "--type=json", "--patch", json.dumps(removal))
    try:
        assert "  spec.template.spec.automountServiceAccountToken:\n  + false\n" in diff(plane).stdout
        drift = [
            finding.text
            for finding in api.status(plane.where).broken
            if finding.subject.endswith("/karmada-apiserver")
        ]
        assert drift == [
            "differs from the stored settings in spec.template.spec.automountServiceAccountToken"
        ]
        assert "repaired Deployment" in plane.init(*LEAN).stdout
    finally:
        plane.kubectl("rollout", "resume", *server)
    assert diff(plane).returncode == 0


def test_the_library_gives_what_the_commands_print_and_prints_nothing(plane, tmp_path, capsys):
    made = plane.installation
    assert (made.server, made.kubeconfig) == (f"https://{plane.host.ip}:{plane.port}", plane.kubeconfig)
    assert shlex.split(made.register_command)[3:] == [
        "--token",
        made.token,
        "--discovery-token-ca-cert-hash",
        made.ca_cert_hash,
    ]
    assert made.token not in repr(made)
    assert api.install(plane.where, skip_phases=SKIPPED, dry_run=True).changes == []

    report = api.status(plane.where)
    assert (report.healthy, report.karmada_version) == (False, made.karmada_version)
    assert "karmada-scheduler" in [finding.subject for finding in report.broken]

    (file := tmp_path / "config").write_text(
        api.kubeconfig(plane.where, user="ada", ttl=timedelta(minutes=5))
    )
    assert (
        Kubectl(file).run("auth", "whoami", "--output=json").json()["status"]["userInfo"]["username"] == "ada"
    )
    assert (plane.saved.size, plane.saved.encrypted) == (plane.saved.path.stat().st_size, False)
    assert capsys.readouterr() == ("", "")


@pytest.mark.parametrize(
    ("command", "call"),
    [
        (("addons", "list"), api.list_addons),
        (("deinit", "--dry-run"), lambda host: api.uninstall(host, dry_run=True)),
    ],
)
def test_a_report_holds_the_commands_json(plane, command, call):
    printed = plane.run(*command, "-o", "json").json()
    assert call(plane.where).as_json() == {key: value for key, value in printed.items() if key != "dryRun"}


def test_a_function_that_is_not_approved_changes_nothing(plane):
    before, asked = plane.versions(), []
    with pytest.raises(api.RefusedError, match="not confirmed"):
        api.uninstall(plane.where, purge_data=True, approve=asked.append)
    assert {"kind": "StatefulSet", "namespace": plane.namespace, "name": "etcd"} in asked[0].facts["deleted"]
    assert plane.versions() == before


def test_calls_on_two_control_planes_run_at_once(plane):
    both_hold_their_locks = threading.Barrier(2, timeout=60)

    class Meeting(api.Reporter):
        def begin(self, task):
            if task == "etcd":
                both_hold_their_locks.wait()

    with Plane(plane.fedctl, plane.host) as second, ThreadPoolExecutor() as pool:
        settings = {
            "etcd": {"local": {"dataPath": second.etcd_folder}},
            "images": {"helperImage": SHELL_IMAGE},
            "components": {SERVER: {"networking": {"port": second.port}}},
        }
        calls = [
            (plane.where, None),
            (api.Host(plane.where.kubeconfig, namespace=second.namespace), settings),
        ]
        old, new = pool.map(lambda call: api.install(*call, skip_phases=SKIPPED, reporter=Meeting()), calls)
    assert (old.changes, old.ca_cert_hash) == ([], plane.installation.ca_cert_hash)
    assert (new.namespace, new.is_new) == (second.namespace, True)
    assert {change.ref.namespace for change in new.changes}.isdisjoint({plane.namespace})


def test_the_library_replaces_no_control_plane_unless_told_to(plane):
    before = plane.versions()
    with pytest.raises(api.RefusedError, match="not confirmed") as caught:
        api.restore(plane.saved.path, plane.where, skip_phases=SKIPPED)
    assert (caught.value.left, plane.versions()) == ("nothing was changed", before)


def test_a_dry_run_of_a_restore_lists_its_changes_and_makes_none(plane):
    before = plane.versions(), plane.pod_uids()
    shown = plane.run("restore", plane.saved.path, *LEAN, "--dry-run").stdout
    assert f"would replace StatefulSet {plane.namespace}/etcd" in shown
    assert (plane.versions(), plane.pod_uids()) == before


def test_a_flag_of_restore_takes_effect_or_is_refused(plane, tmp_path):
    other = issue.new_authority("other", issue.new_key())
    (tmp_path / "ca.crt").write_text(pem.certificate_text(other.certificate))
    (tmp_path / "ca.key").write_text(pem.key_text(other.key))
    restore, before = ("restore", plane.saved.path, "--yes", *LEAN), plane.versions()

    refused = plane.run(
        *restore, "--ca-cert-file", tmp_path / "ca.crt", "--ca-key-file", tmp_path / "ca.key", check=False
    )
    assert (refused.returncode, "is not the CA that this control plane has" in refused.stderr) == (3, True), (
        refused
    )
    unused = plane.run("restore", "--abort", "--port=31000", check=False)
    assert (unused.returncode, "--port would have no effect with --abort" in unused.stderr) == (2, True), (
        unused
    )
    renewal = f"would update Secret {plane.namespace}/fedctl-pki"
    assert renewal in plane.run(*restore, "--dry-run", "--cert-validity-period=48h").stdout
    assert plane.versions() == before
