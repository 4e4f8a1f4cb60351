import shlex
from datetime import timedelta

import pytest

from fedctl.base.durations import parse_duration
from fedctl.base.errors import InputError
from fedctl.config.load import rules
from fedctl.config.models.config import Config
from fedctl.config.models.section import Section
from tests.unit.samples import EXTERNAL, PVC, config_of

ADDRESS = "--karmada-apiserver-advertise-address"
WRONG_VALUES = {
    "--etcd-storage-mode": ["nfs", "empty dir"],
    "--etcd-replicas": ["0", "-1", "1.5", "three"],
    "--karmada-webhook-replicas": ["0", "101"],
    "--etcd-data": ["etcd", "/", "/var/lib/", "//etc", "/srv/../etc", "/srv/a\nb"],
    "--etcd-node-selector-labels": ["disk", "a!=b", "a=b c", "a=1,a=2", "=b", "a/b/c=d"],
    "--storage-classes-name": ["Fast SSD"],
    "--etcd-pvc-size": ["5", "0Gi", "5GB", "5gi", "-1Gi"],
    "--external-etcd-servers": [
        *("e.example:2379", "https://e.example", "ftp://e.example:1", "https://e.example:2379/v3"),
        *(
            "https://e.example:99999",
            "https://fd00::1:2379",
            "https://e.example:2379#a",
            "https://e.ex\nample:1",
        ),
    ],
    "--image-pull-policy": ["Sometimes"],
    "--image-pull-secrets": ["good,Not_Good"],
    "--kube-image-mirror-country": ["us"],
    "--private-image-registry": ["https://reg.test", "reg.test/a:v1", "reg.test/Upper"],
    "--etcd-image": ["etcd:", "a b", "reg.test/etcd@sha256:12"],
    ADDRESS: [
        "0.0.0.0",
        "::",
        "192.0.2.256",
        "192.0.2.1:443",
        "https://a.example",
        "[fd00::1",
        "fe80::1%eth0",
    ],
    "--cert-external-ip": ["a.example", "192.0.2.1,192.0.2", "192.0.2.0/24", "192.0.2.1]"],
    "--cert-external-dns": ["a..example", "a.*.example", "bücher.example", "a" * 64],
    "--port": ["0", "65536", "http"],
    "--namespace": ["Karmada", "a.b", "a" * 64, "-a"],
    "--cert-validity-period": ["365", "1y", "-1h", "0", "30s", "99999999h", "1h 30m"],
    "--wait-component-ready-timeout": ["-1", "soon"],
    "--token-ttl": ["24", "-1h"],
    "--etcd-extra-args": ["v=2", "-v=2", "--v 2", "--=2", "--a,b"],
    "--karmada-data": ["not-utf8-\udcff"],
    "--skip-phases": ["everything"],
    "--ignore-preflight-errors": ["Ownership"],
    "--unset": ["nothing.here"],
    "--output": ["xml"],
}


@pytest.mark.parametrize(
    ("flag", "text"), [(flag, text) for flag, texts in WRONG_VALUES.items() for text in texts], ids=ascii
)
def test_a_wrong_value_is_refused_under_its_flags_name(refused, flag, text):
    assert refused(flag, text).startswith(f"Error: {flag}: ")


def test_all_problems_are_reported_together(refused):
    said = refused(*(f"{flag}={texts[0]}" for flag, texts in WRONG_VALUES.items()))
    heading, *lines = said.splitlines()
    assert heading == f"Error: {len(WRONG_VALUES)} problems:"
    assert {line.split()[1] for line in lines} == {f"{flag}:" for flag in WRONG_VALUES}


@pytest.mark.parametrize(
    ("flag", "guess"),
    [
        ("--etcd-storage-mode=emptdir", "emptyDir"),
        ("--etcd-storage-mode=pv", "PVC"),
        ("--image-pull-policy=IfNotPresnt", "IfNotPresent"),
        ("--unset=etcd-replica", "etcd-replicas"),
        ("--skip-phases=crd", "crds"),
    ],
)
def test_a_typo_gets_the_nearest_value(refused, flag, guess):
    assert f"did you mean {guess!r}?" in refused(flag)


@pytest.mark.parametrize(
    ("flag", "path", "clean"),
    [
        ("--etcd-storage-mode=EMPTYDIR", "etcd.local.storageMode", "emptyDir"),
        ("--image-pull-policy=never", "images.imagePullPolicy", "Never"),
        ("--etcd-data=//srv/./etcd/", "etcd.local.dataPath", "/srv/etcd"),
        ("'--etcd-node-selector-labels=a = b, c==d,'", "etcd.local.nodeSelectorLabels", {"a": "b", "c": "d"}),
        (f"{ADDRESS}=[FD00:0::10]", "components.karmadaAPIServer.advertiseAddress", "fd00::10"),
        (f"{ADDRESS}=API.example.", "components.karmadaAPIServer.advertiseAddress", "api.example"),
        ("--cert-external-dns=*.A.example", "certificates.externalDNS", ("*.a.example",)),
        (
            "--external-etcd-servers=HTTPS://[fd00::1]:2379/,https://e.example:2379",
            "etcd.external.endpoints",
            ("https://[fd00::1]:2379", "https://e.example:2379"),
        ),
        ("--wait-component-ready-timeout=1m30.5s", "waitComponentReadyTimeout", 91),
    ],
)
def test_a_value_is_brought_into_one_spelling(flag, path, clean):
    assert config_of(flag).at(path) == clean


def test_a_timeout_of_zero_is_no_limit():
    assert config_of("--wait-component-ready-timeout=0").timeout is None


@pytest.mark.parametrize(
    ("text", "seconds"),
    [("8760h0m0s", 8760 * 3600), ("1.5h", 5400), ("2d", 172800), ("500ms", 0.5), ("0s", 0), ("1ns", 1e-6)],
)
def test_durations(text, seconds):
    assert parse_duration(text) == timedelta(seconds=seconds)


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--etcd-storage-mode=hostPath --etcd-replicas=3", "hostPath mode runs exactly 1 replica"),
        ("--etcd-storage-mode=emptyDir --etcd-replicas=3", "emptyDir mode runs exactly 1 replica"),
        ("--etcd-storage-mode=hostPath --etcd-data=", "needs a directory"),
        ("--ca-cert-file=ca.crt", "pass both or neither"),
        (f"{EXTERNAL} --external-etcd-client-key-path=a.key", "pass both or neither"),
        (f"{EXTERNAL},http://e.example:2379", "mixes http and https"),
        (f"--crds-sha256={'a' * 64}", "needs --crds"),
        ("--output=yaml", "needs --dry-run"),
    ],
)
def test_flags_that_contradict_each_other_are_refused_without_a_cluster(refused, flags, words):
    assert words in refused(*shlex.split(flags))


@pytest.mark.parametrize(
    ("flag", "stored_flags", "words"),
    [
        ("--etcd-replicas=3", PVC, "use --etcd-storage-mode PVC"),
        ("--etcd-storage-mode=pvc", PVC, "needs a StorageClass"),
        ("--external-etcd-key-prefix=/a", EXTERNAL, "needs --external-etcd-servers"),
    ],
)
def test_a_rule_waits_for_stored_settings_that_may_meet_it(understood, flag, stored_flags, words):
    request, _ = understood("init", flag)
    stored = understood("init", *stored_flags.split())[0].settings
    assert request.on_top_of(stored) == config_of(f"{stored_flags} {flag}")
    with pytest.raises(InputError, match=words):
        request.on_top_of({})


def test_such_a_rule_is_reported_when_there_is_no_cluster_to_ask(cli):
    result = cli("init", "--etcd-storage-mode=PVC")
    assert result.code == 2
    assert "PVC mode needs a StorageClass" in result.err


def test_a_wrong_value_brings_no_complaint_about_its_default(refused):
    assert "replica" not in refused("--etcd-storage-mode=pcv", "--etcd-replicas=3")


def test_a_password_in_an_etcd_url_is_not_repeated(refused):
    assert "hunter2" not in refused("--external-etcd-servers=https://root:hunter2@e.example:2379")


@pytest.mark.parametrize(
    ("flags", "words"),
    [
        ("--etcd-storage-mode=emptyDir", "for trials only"),
        ("--storage-classes-name=fast", "no effect in hostPath mode"),
        (f"{PVC} --etcd-node-selector-labels=a=b", "no effect in PVC mode"),
        (f"{PVC} --etcd-replicas=4", "no more failures than 3"),
        (f"{EXTERNAL} --etcd-replicas=3", "no effect with an external etcd"),
        ("--external-etcd-servers=http://e.example:2379", "unencrypted"),
    ],
)
def test_a_doubtful_setting_gets_one_warning(flags, words):
    (warning,) = rules.advice(config_of(flags))
    assert words in warning


@pytest.mark.parametrize("flags", ["", f"{PVC} --etcd-replicas=3", EXTERNAL])
def test_sound_settings_get_no_warning(flags):
    assert list(rules.advice(config_of(flags))) == []


def test_an_ip_family_cannot_be_given_twice_in_two_spellings(refused):
    assert "--ip-families: IPv4 is given twice" in refused("--ip-families=IPv4,ipv4")


def sections_in(section):
    for _, value in section:
        if isinstance(value, Section):
            yield value
            yield from sections_in(value)


def test_a_section_that_is_left_out_equals_one_that_is_given_empty():
    sections = list(sections_in(Config()))
    assert len(sections) > 30
    assert [each for each in sections if each != type(each).model_validate({}) or each.explicit()] == []
