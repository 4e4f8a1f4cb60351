"""Who gets into a control plane: its administrator, the users of an OIDC provider, and tokens."""

import json
import sys
import time

import pytest
import yaml

from fedctl.cert import pem
from tests.lab.commands import run
from tests.lab.waiting import eventually
from tests.support.credentials import answer_to, target_in, with_token
from tests.support.enrolment import Line
from tests.support.fixes import flags_in, next_line, refusal
from tests.support.planes import Plane
from tests.support.stand_in_oidc_issuer import CLIENT, StandInOidcIssuer

PASSWORD = "a-password-that-no-log-may-hold"
SECRETS = "/api/v1/namespaces/default/secrets"


@pytest.fixture(scope="module")
def issuer(lab, tmp_path_factory):
    with StandInOidcIssuer(tmp_path_factory.mktemp("issuer")) as server:
        yield server


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host, issuer):
    oidc = ("--oidc-client-id", CLIENT, "--oidc-ca-file", issuer.ca_file, "--oidc-groups-prefix=-")
    with Plane(fedctl_for_module, host, always=("--skip-phases=webhooks",)) as plane:
        mistyped = plane.install(f"--oidc-issuer-url={issuer.url}/", *oidc, "--audit", check=False)
        plane.install(*flags_in(refusal(mistyped, "OIDC")), *oidc, "--audit")
        yield plane


def audit_log(plane):
    (pod,) = plane.pod_uids()["karmada-apiserver"]
    name = next(entry["metadata"]["name"] for entry in plane.pods() if entry["metadata"]["uid"] == pod)
    return [
        json.loads(line) for line in plane.kubectl("logs", name).splitlines() if '"audit.k8s.io/v1"' in line
    ]


def test_a_revoked_kubeconfig_is_refused_at_once_and_no_pod_restarts(plane):
    groups = plane.api.run("auth", "whoami", "--output=json").json()["status"]["userInfo"]["groups"]
    assert "system:masters" not in groups
    copies = [target_in(plane.kubeconfig.read_text()), target_in(plane.run("kubeconfig", "--ttl=1h").stdout)]
    pods = plane.pod_uids()
    plane.run("kubeconfig", "--revoke", "--dry-run")
    assert list(map(answer_to, copies)) == [200, 200]

    result = plane.run("kubeconfig", "--revoke", "--output=json")

    assert list(map(answer_to, copies)) == [403, 403]
    print(f"refused within {result.seconds:.1f} s of the command's start")
    assert result.json()["kubeconfig"] == str(plane.kubeconfig)
    assert plane.api.kubectl("auth", "can-i", "*", "*").strip() == "yes"
    assert (plane.pod_uids(), plane.init("--output=json", "--dry-run").json()["changes"]) == (pods, [])


def test_an_administrators_kubeconfig_ends_with_its_ttl(plane):
    brief = target_in(plane.run("kubeconfig", "--ttl=1m").stdout)
    left = pem.load_certificate(brief.cert_pem).not_valid_after_utc.timestamp() - time.time()
    assert (answer_to(brief), 30 < left <= 60) == (200, True)


def test_taking_the_keys_from_an_older_backup_does_not_bring_a_revoked_kubeconfig_back(plane):
    plane.run("backup", "older.tar.gz")
    revoked = target_in(plane.kubeconfig.read_text())
    plane.run("kubeconfig", "--revoke")
    present = target_in(plane.kubeconfig.read_text())
    plane.kubectl("delete", "secret", "fedctl-pki")
    plane.run("restore", "--keep-data", "older.tar.gz")
    plane.init()
    assert (answer_to(revoked), answer_to(present)) == (403, 200)


def test_an_id_token_gets_exactly_its_role_and_its_requests_are_in_the_audit_log(plane, issuer, tmp_path):
    plane.init("--unset=audit-policy-file")
    plane.api.kubectl("create", "role", "readers", "--verb=list", "--resource=configmaps")
    plane.api.kubectl("create", "rolebinding", "readers", "--role=readers", "--group=readers")
    (tmp_path / "team.config").write_text(plane.run("kubeconfig", "--oidc").stdout)
    token = issuer.token(sub="reader-1", groups=["readers"])
    credential = {
        "apiVersion": "client.authentication.k8s.io/v1",
        "kind": "ExecCredential",
        "status": {"token": token},
    }
    stand_in_kubelogin = tmp_path / "kubectl-oidc_login"
    stand_in_kubelogin.write_text(f"#!{sys.executable}\nprint({json.dumps(credential)!r})\n")
    stand_in_kubelogin.chmod(0o755)
    environment = plane.fedctl.environment()
    environment |= {"PATH": f"{tmp_path}:{environment['PATH']}", "KUBECONFIG": str(tmp_path / "team.config")}

    eventually(lambda: run("kubectl", "get", "configmaps", env=environment))

    reader = with_token(plane, token)
    assert [answer_to(reader, path) for path in (SECRETS, "/api/v1/configmaps")] == [403, 403]
    for claims in ({"aud": "another-client"}, {"exp": 1}, {"groups": ["system:masters"]}):
        assert answer_to(with_token(plane, issuer.token(sub="reader-1", **claims))) == 401

    def logged():
        own = [event for event in audit_log(plane) if event["user"].get("username") == "oidc:reader-1"]
        return {(e["objectRef"]["resource"], e["responseStatus"]["code"]) for e in own if "objectRef" in e}

    eventually(lambda: logged() == {("configmaps", 200), ("configmaps", 403), ("secrets", 403)})


def test_the_default_policy_logs_no_body_of_a_secret_or_a_work_and_an_edited_one_takes_effect(plane):
    plane.init("--unset=audit-policy-file")
    secret = {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": {"name": "own"},
        "stringData": {"key": PASSWORD},
    }
    work = {"apiVersion": "work.karmada.io/v1alpha1", "kind": "Work", "metadata": {"name": "own"}}
    plane.api.apply(secret, work | {"spec": {"workload": {"manifests": [secret]}}})

    def creations():
        events = [event for event in audit_log(plane) if event["verb"] == "create"]
        return {e["objectRef"]["resource"]: e["level"] for e in events if e["objectRef"].get("name") == "own"}

    eventually(lambda: creations() == {"secrets": "Metadata", "works": "Metadata"})
    assert PASSWORD not in json.dumps(audit_log(plane))

    for kind, level in (("configmap", "Request"), ("serviceaccount", "RequestResponse")):
        rules = [{"level": level, "resources": [{"resources": [f"{kind}s"]}]}]
        policy = {"apiVersion": "audit.k8s.io/v1", "kind": "Policy", "rules": rules}
        (plane.fedctl.home / "policy.yaml").write_text(yaml.safe_dump(policy))
        plane.init("--audit-policy-file=policy.yaml")
        eventually(lambda: len(plane.get("pods")["items"]) == len(plane.pods()))
        plane.api.kubectl("create", kind, "own")
        eventually(lambda kind=kind, level=level: creations() == {f"{kind}s": level})


def test_one_setting_ends_tokens_and_the_generators_permissions(plane):
    token = with_token(
        plane, Line.printed_in(plane.init("--bootstrap-tokens", "--token-ttl=1h").stdout).token
    )
    generator = ("auth", "can-i", "create", "clusterroles", "--as=system:karmada:agent:rbac-generator")
    assert (answer_to(token, "/api"), plane.api.run(*generator, check=False).returncode) == (200, 0)

    result = plane.init("--bootstrap-tokens=false")

    assert ("--token" in result.stdout, "fedctl invite NAME" in result.stdout) == (False, True)
    # While a single replica's old Pod stops, the Service can still send it a new connection.
    servers = ("pods", "--namespace", plane.namespace, "--selector=app=karmada-apiserver", "--output=name")
    eventually(lambda: len(plane.host.kubectl("get", *servers).split()) == 1, timeout=120)
    eventually(lambda: answer_to(token, "/api") == 401)
    assert plane.api.run(*generator, check=False).returncode == 1
    assert "bootstrap-token" not in plane.api.kubectl("get", "secrets", "--namespace=kube-system")
    refused = plane.fedctl("token", "create", "--kubeconfig", plane.kubeconfig, check=False)
    assert (refused.returncode, next_line(refused).startswith("fedctl invite NAME")) == (3, True)
