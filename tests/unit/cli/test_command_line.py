import io
import re
import sys
from datetime import timedelta

import pytest

from fedctl.base.errors import RefusedError
from fedctl.cli.args import options
from fedctl.cli.args.syntax import normalise
from fedctl.cli.ui.output import confirm
from fedctl.config.flags import TOPICS

API = "components.karmadaAPIServer"

# The flags of `karmadactl init` v1.18.2: flag, a value, where it must land, and as what if not as typed.
SETTINGS = [
    ("--cert-external-dns", "a.example,b.example", "certificates.externalDNS", ("a.example", "b.example")),
    ("--cert-external-ip", "192.0.2.1,fd00::1", "certificates.externalIP", ("192.0.2.1", "fd00::1")),
    ("--cert-validity-period", "17520h0m0s", "certificates.validityPeriod", None),
    ("--context", "host", "hostCluster.context", None),
    ("--etcd-data", "/srv/etcd", "etcd.local.dataPath", None),
    ("--etcd-node-selector-labels", "a/b=c,d=", "etcd.local.nodeSelectorLabels", {"a/b": "c", "d": ""}),
    ("--etcd-pvc-size", "20Gi", "etcd.local.pvcSize", None),
    ("--etcd-storage-mode", "emptyDir", "etcd.local.storageMode", None),
    ("--external-etcd-key-prefix", "/one", "etcd.external.keyPrefix", None),
    (
        "--external-etcd-servers",
        "https://e.example:2379",
        "etcd.external.endpoints",
        ("https://e.example:2379",),
    ),
    ("--host-cluster-domain", "host.karmada", "hostCluster.domain", None),
    ("--image-pull-policy", "Always", "images.imagePullPolicy", None),
    ("--image-pull-secrets", "one,two", "images.imagePullSecrets", ("one", "two")),
    ("--karmada-apiserver-advertise-address", "192.0.2.7", f"{API}.advertiseAddress", None),
    ("--karmada-data", "data", "karmadaDataPath", None),
    ("-d", "data", "karmadaDataPath", None),
    ("--karmada-pki", "pki", "karmadaPKIPath", None),
    ("--kube-image-mirror-country", "cn", "images.kubeImageMirrorCountry", None),
    ("--kube-image-registry", "reg.test/kube", "images.kubeImageRegistry", None),
    ("--kube-image-tag", "v1.34.1", "images.kubeImageTag", None),
    ("--kubeconfig", "host.config", "hostCluster.kubeconfig", None),
    ("--namespace", "shared", f"{API}.networking.namespace", None),
    ("-n", "shared", f"{API}.networking.namespace", None),
    ("--port", "31000", f"{API}.networking.port", 31000),
    ("-p", "31000", f"{API}.networking.port", 31000),
    ("--private-image-registry", "reg.test:5000/all", "images.privateRegistry.registry", None),
    ("--storage-classes-name", "fast", "etcd.local.storageClassesName", None),
    ("--wait-component-ready-timeout", "45", "waitComponentReadyTimeout", 45),
]
COMPONENTS = {
    "--etcd": "etcd.local",
    "--karmada-apiserver": API,
    "--karmada-aggregated-apiserver": "components.karmadaAggregatedAPIServer",
    "--karmada-kube-controller-manager": "components.kubeControllerManager",
    "--karmada-controller-manager": "components.karmadaControllerManager",
    "--karmada-scheduler": "components.karmadaScheduler",
    "--karmada-webhook": "components.karmadaWebhook",
}
FILES = [
    *("--ca-cert-file", "--ca-key-file", "--crds", "--external-etcd-ca-cert-path"),
    *("--external-etcd-client-cert-path", "--external-etcd-client-key-path"),
]
LOGGING = [
    *("--add-dir-header", "--alsologtostderr", "--log-backtrace-at=main.go:1", "--log-dir", "logs"),
    *("--log-file=log", "--log-file-max-size", "10", "--logtostderr=false", "--one-output"),
    *("--skip-headers", "--skip-log-headers", "--stderrthreshold=2", "--v=2", "-v", "3", "--vmodule=a=1"),
]


@pytest.mark.parametrize(("flag", "text", "path", "value"), SETTINGS, ids=[row[0] for row in SETTINGS])
def test_a_flag_of_karmadactl_reaches_its_setting(understood, flag, text, path, value):
    request, _ = understood("init", flag, text)
    assert request.config.at(path) == (value or text)


@pytest.mark.parametrize(("prefix", "path"), COMPONENTS.items())
def test_each_component_has_karmadactls_four_flags(understood, prefix, path):
    values = {"image": "reg.test/x:1", "replicas": "3", "priority-class": "high", "extra-args": "--v=4"}
    request, _ = understood("init", *(f"{prefix}-{name}={value}" for name, value in values.items()))
    section = request.config.at(path)
    assert (section.image, section.replicas, section.priority_class) == ("reg.test/x:1", 3, "high")
    assert [(entry.name, entry.value) for entry in section.extra_args] == [("v", "4")]


def test_each_flag_that_names_a_file_reads_it(refused):
    said = refused(*(f"{flag}=missing{index}" for index, flag in enumerate(FILES)))
    for index, flag in enumerate(FILES):
        assert f"{flag}: cannot read missing{index}: No such file" in said


def test_karmadactls_logging_flags_change_nothing(understood):
    assert understood("init", *LOGGING) == understood("init")


@pytest.mark.parametrize(
    "line",
    [
        "init --namespace=images",
        "init -n=images",
        "init -nimages",
        "init -n other --namespace images",
        "--namespace images init",
        "-n=images init",
        "--log-dir images --debug -n images init",
    ],
)
def test_spellings_of_gos_flag_parser(understood, line):
    assert understood(*line.split())[0].settings == understood("init", "-n", "images")[0].settings


@pytest.mark.parametrize("flag", ["-d", "--karmada_data"])
@pytest.mark.parametrize("value", ["images", "init", "a_b=c", "--dry-run", "--logtostderr"])
def test_a_value_is_never_taken_for_a_command_or_a_flag(understood, flag, value):
    for words in (["init", flag, value], [flag, value, "init"]):
        request, chosen = understood(*words)
        assert (request.config.karmada_data_path, chosen.dry_run) == (value, False)


@pytest.mark.parametrize(
    ("flags", "is_on"),
    [
        ("--dry-run", True),
        ("--dry_run=True", True),
        ("--dry-run=1", True),
        ("--dry-run=false", False),
        ("--dry-run=false --dry-run", True),
        ("--dry-run --dry-run=false", False),
    ],
)
def test_a_switch_takes_a_value_and_its_last_mention_decides(understood, flags, is_on):
    assert understood("init", *flags.split())[1].dry_run is is_on


def test_one_spelling_of_a_switch_turns_another_off():
    assert normalise(["-f", "--yes=false"], {"-f": "--yes", "--yes": "--yes"}, set()) == []


@pytest.mark.parametrize("word", ["--dry-run=perhaps", "--dry-run=", "--port", "--etcd-storage", "stray"])
def test_bad_syntax_is_named(refused, word):
    assert word.partition("=")[0] in refused(word)


def test_an_empty_value_counts_as_not_given(understood):
    assert understood("init", "--port=", "-n", "", "--cert-external-ip", "", "--crds=")[0].settings == {}


def test_options_of_the_run(understood):
    _, chosen = understood(
        "init", "--skip-phases=control-plane,crds", "--ignore-preflight-errors=nodeport", "--token-ttl=2d"
    )
    assert chosen.skipped == {"crds"} | {
        f"control-plane/{flag[2:].replace('karmada-kube', 'kube')}" for flag in COMPONENTS if flag != "--etcd"
    }
    assert (chosen.ignored, chosen.token_ttl) == ({"NodePort"}, timedelta(days=2))


def test_help_shows_every_setting_under_a_topic(cli):
    result = cli("init", "--help")
    assert result.code == 0
    assert {flag.name for flags in TOPICS.values() for flag in flags} <= set(
        re.findall(r"--[a-z0-9-]+", result.out)
    )
    assert {"Images:", "etcd storage:", "Certificates:", "Examples:"} <= set(result.out.splitlines())


@pytest.mark.parametrize("word", ["--help", "-h", "help"])
def test_the_list_of_commands_builds_no_flags_and_reads_as_if_it_did(cli, monkeypatch, word):
    with monkeypatch.context() as patch:
        patch.delattr(options, "_with_flags")
        listing = cli(word)
    assert listing == cli(*["-h" if word == "-h" else "--help"] * 2)
    assert (listing.code, "register" in listing.out) == (0, True)
    assert "--etcd-replicas" in cli("init", "--help").out


def test_the_examples_in_help_are_accepted(cli, understood):
    examples = re.findall(r"^  fedctl (init.*)$", cli("init", "--help").out, re.MULTILINE)
    examples = [example for example in examples if "--config" not in example]
    assert examples
    assert [example for example in examples if understood(*example.split())[0].conflicts] == []


HEAVY = {"cryptography", "pydantic", "jinja2", "requests", "urllib3", "yaml"}


@pytest.mark.parametrize(
    ("words", "code", "heavy"),
    [
        ("--help", 0, set()),
        ("init --help", 0, set()),
        ("images list -h", 0, set()),
        ("--version", 0, set()),
        ("init --no-such-flag", 2, set()),
        ("members apply --no-such-flag", 2, set()),
        ("init --port none", 2, {"pydantic"}),
    ],
)
def test_help_and_flag_errors_import_only_what_they_need(fedctl, words, code, heavy):
    result = fedctl(*words.split(), env={"PYTHONPROFILEIMPORTTIME": "1"}, check=False)
    imported = {line.rpartition("|")[2].strip().partition(".")[0] for line in result.stderr.splitlines()}
    assert "typer" in imported
    assert (result.returncode, imported & HEAVY) == (code, heavy)


def test_the_program_reports_bad_flags_without_a_traceback(fedctl):
    result = fedctl("init", "--port=x", "--etcd-storage-mode=hostpth", check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert result.stderr.splitlines() == [
        "Error: 2 problems:",
        "  - --etcd-storage-mode: 'hostpth' is not one of hostPath, emptyDir, PVC; did you mean 'hostPath'?",
        "  - --port: 'x' is not a whole number",
    ]


@pytest.mark.parametrize(
    ("words", "said"),
    [
        ("top pods", "keep using karmadactl or kubectl"),
        ("--kubeconfig x top pods", "keep using karmadactl or kubectl"),
        ("--kubeconfig x stauts", "Did you mean 'status'?"),
        ("--kubeconfig=x", "Missing command"),
        ("--no-such-flag x", "No such option: --no-such-flag"),
        ("token delete", "Usage: fedctl token delete [OPTIONS] TOKEN...\n"),
        ("register karmada.example:32443", "pass --token or set FEDCTL_TOKEN"),
    ],
)
def test_a_first_mistake_is_named(cli, words, said):
    result = cli(*words.split())
    assert result.code == 2
    assert said in result.err


def test_the_text_of_an_unforeseen_error_is_withheld(cli, monkeypatch):
    def fail(*_):
        raise KeyError("abcdef.0123456789abcdef")

    monkeypatch.setattr("fedctl.lifecycle.install.initialise", fail)
    assert cli("init") == (1, "", "Error: an internal error in fedctl (KeyError); --debug shows where\n")


@pytest.mark.parametrize("answer", ["", "\n", "n\n", "yesterday\n"])
def test_only_a_yes_confirms(monkeypatch, answer):
    monkeypatch.setattr(sys, "stdin", io.StringIO(f" Yes\r\n{answer}"))
    confirm("First?")
    with pytest.raises(RefusedError, match="--yes"):
        confirm("Second?")
