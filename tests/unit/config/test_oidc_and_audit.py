"""The settings of OIDC and of the audit log."""

import pytest
import yaml

from fedctl.cert import issue, pem
from fedctl.config.load import access_rules
from fedctl.config.models.audit import Policy
from fedctl.manifests.api_server_files import DEFAULT_AUDIT_POLICY

OIDC = ("--oidc-issuer-url=https://login.example.com", "--oidc-client-id=karmada")
HEAD = "apiVersion: audit.k8s.io/v1\nkind: Policy\n"


@pytest.mark.parametrize(
    ("flags", "complaint"),
    [
        (("--oidc-issuer-url=http://login.example.com", OIDC[1]), "expected an https URL"),
        (("--oidc-issuer-url=https://me:hunter2@login.example.com", OIDC[1]), "expected an https URL"),
        (("--oidc-issuer-url=https://localhost:5556", OIDC[1]), "the Pod itself"),
        ((*OIDC, "--oidc-groups-prefix=system:"), "are reserved"),
        ((*OIDC, "--oidc-ca-file=missing.crt"), "cannot read missing.crt"),
        ((*OIDC, "--karmada-apiserver-extra-args=--oidc-client-id=x"), "your own --oidc-client-id"),
        (
            ("--audit", "--karmada-apiserver-extra-args=--audit-policy-file=/dev/null"),
            "your own --audit-policy-file",
        ),
    ],
)
def test_a_setting_that_cannot_work(refused, flags, complaint):
    said = refused(*flags)
    assert (complaint in said, "hunter2" in said) == (True, False)


def test_an_issuer_needs_a_client_which_may_be_stored(understood):
    request, _ = understood("init", OIDC[0])
    assert request.conflicts == ["--oidc-issuer-url needs --oidc-client-id"]
    assert request.on_top_of({"oidc": {"clientID": "stored"}}).oidc.client_id == "stored"


def test_of_the_providers_ca_file_only_the_certificates_are_kept(understood, home):
    authority = issue.new_authority("login", issue.new_key())
    certificate = pem.certificate_text(authority.certificate)
    (home / "ca.pem").write_text(f"subject=login\n{certificate}{pem.key_text(authority.key)}", newline="\r\n")
    request, _ = understood("init", *OIDC, "--oidc-ca-file=ca.pem")
    assert request.settings["oidc"].keys() == {"issuerURL", "clientID", "certificateAuthority"}
    assert request.config.oidc.certificate_authority == certificate


@pytest.mark.parametrize(
    ("text", "complaint"),
    [
        (HEAD + "rules:\n- level: Everything\n", "line 4"),
        (HEAD + "rules:\n- level: None\n  verb: [get]\n", "verbs"),
        (HEAD + "rules:\n- level: None\n  nonResourceURLs: [healthz]\n", "begin with a slash"),
        (
            HEAD + "rules:\n- level: None\n  nonResourceURLs: [/a]\n  namespaces: [b]\n",
            "cannot have resources",
        ),
        (HEAD + "rules:\n- level: None\n  resources: [{group: apps/v1}]\n", "apps/v1"),
        (HEAD + "rules:\n- level: None\n  resources: [{resourceNames: [a]}]\n", "needs resources"),
        (HEAD, "rules"),
        ("apiVersion: v1\nkind: ConfigMap\n", "kind"),
        (HEAD + "rules:\n" + "- level: None\n" * 9000, "limit"),
    ],
    ids=range(9),
)
def test_a_policy_that_the_api_server_would_not_start_with(refused, home, text, complaint):
    (home / "policy.yaml").write_text(text)
    assert complaint in refused("--audit-policy-file=policy.yaml")


def test_a_policy_turns_the_log_on_and_replaces_the_whole_of_a_stored_one(understood, home):
    (home / "policy.yaml").write_text(HEAD + "rules: [{level: Metadata}]")
    request, _ = understood("init", "--audit-policy-file=policy.yaml")
    stored = {"audit": {"policy": {"omitStages": ["Panic"], "rules": [{"level": "None"}] * 2}}}
    audit = request.on_top_of(stored).audit
    assert (audit.is_on, audit.policy.omit_stages, len(audit.policy.rules)) == (True, (), 1)


@pytest.mark.parametrize(
    ("rules", "logs"),
    [
        ("[{level: RequestResponse}]", True),
        ("[{level: Request, resources: [{resources: ['*']}]}]", True),
        ("[{level: Metadata, resources: [{resources: [secrets]}]}, {level: Request}]", False),
        ("[{level: Metadata, verbs: [get], resources: [{resources: [secrets]}]}, {level: Request}]", True),
        ("[{level: Request, resources: [{group: apps}]}, {level: Request, nonResourceURLs: ['*']}]", False),
    ],
)
def test_whether_a_policy_logs_secrets(rules, logs):
    assert access_rules.logs_bodies(Policy(rules=yaml.safe_load(rules)), "", "secrets") == logs


@pytest.mark.parametrize(
    "place", [("", "secrets"), ("work.karmada.io", "works"), ("", "serviceaccounts/token")]
)
def test_the_default_policy_logs_nothing_secret(place):
    assert not access_rules.logs_bodies(Policy.model_validate(DEFAULT_AUDIT_POLICY), *place)
