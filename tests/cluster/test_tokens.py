"""`fedctl token` against a real API server and kube-controller-manager."""

import re
import threading
from datetime import UTC, datetime, timedelta

import pytest
import yaml

from fedctl.cert import pem
from fedctl.member.join.discovery import Invitation, discover
from fedctl.plane.access.tokens import Token
from tests.lab.waiting import eventually
from tests.support.planes import Plane
from tests.support.relay import Relay

GROUP = "system:bootstrappers:karmada:default-cluster-token"
READER = "system:karmada:bootstrap-signer-clusterinfo"


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host):
    with Plane(fedctl_for_module, host, storage="emptyDir") as plane:
        plane.install()
        yield plane


@pytest.fixture
def token(plane):
    def run(*words, **options):
        __tracebackhide__ = True
        return plane.fedctl("token", *words, "--kubeconfig", plane.kubeconfig, **options)

    return run


def groups_of(plane, text):
    """Who the API server takes the token's holder for; None if it rejects the token."""
    review = {"apiVersion": "authentication.k8s.io/v1", "kind": "TokenReview", "spec": {"token": text}}
    status = plane.api.run("create", "-f-", "-o=json", stdin=yaml.safe_dump(review)).json()["status"]
    return status["user"]["groups"] if status.get("authenticated") else None


def token_secrets(plane):
    return plane.api.kubectl("get", "secrets", "--namespace=kube-system", "--output=name")


def test_the_printed_line_works_at_once(plane):
    flags = ("--print-register-command", "--karmada-namespace", plane.namespace, "--debug")
    run = plane.fedctl("token", "create", *flags, cluster=plane.host)
    _, verb, address, _, text, _, pin = run.stdout.split()
    authority = plane.pki()["ca.crt"]
    assert (verb, address) == ("register", f"{plane.host.ip}:{plane.port}")
    assert pin == pem.pin(pem.load_certificate(authority))
    invitation = Invitation(f"https://{address}", Token(*text.split(".")), (pin,), patience=0)
    assert discover(invitation, threading.Event()) == authority
    assert GROUP in groups_of(plane, text)
    assert text.split(".")[1] not in run.stderr


def test_the_line_has_the_published_address_not_the_operators(plane, tmp_path):
    config = yaml.safe_load(plane.kubeconfig.read_text())
    with Relay("127.0.0.1", (plane.host.ip, plane.port)) as relay:
        config["clusters"][0]["cluster"] |= {
            "server": f"https://{relay.address}",
            "tls-server-name": plane.host.ip,
        }
        (tmp_path / "config").write_text(yaml.safe_dump(config))
        run = plane.fedctl("token", "create", "--print-register-command", "--kubeconfig", tmp_path / "config")
    assert run.stdout.split()[2] == f"{plane.host.ip}:{plane.port}"


def test_the_flags_shape_the_token_and_the_list_shows_it(plane, token):
    flags = ("--ttl=0", "--usages=authentication", "--groups=system:bootstrappers:ci", "--description=for CI")
    odd = token("create", *flags).stdout.strip()
    usual = token("create", "-o", "json").json()
    assert "system:bootstrappers:ci" in groups_of(plane, odd)
    left = datetime.fromisoformat(usual["expires"]) - datetime.now(UTC)
    assert timedelta(hours=23) < left <= timedelta(hours=24)
    rows = [re.split(r"  +", line) for line in token("list").stdout.splitlines()]
    assert rows[0] == ["TOKEN", "TTL", "EXPIRES", "USAGES", "DESCRIPTION", "EXTRA GROUPS"]
    assert [odd, "<forever>", "<never>", "authentication", "for CI", "system:bootstrappers:ci"] in rows
    assert [usual["token"], "23h", usual["expires"], "authentication,signing", "<none>", GROUP] in rows


def test_deleted_tokens_stop_working_past_an_unknown_one(plane, token):
    kept = token("list", "-o", "json").json()["tokens"]
    first, second = (token("create", "-o", "json").json() for _ in range(2))
    run = token("delete", first["id"], "zzzzzz", second["token"], check=False)
    assert run.stdout.splitlines() == [f'bootstrap token "{gone["id"]}" deleted' for gone in (first, second)]
    assert run.returncode == 1
    assert "there is no token zzzzzz" in run.stderr
    assert token("list", "-o", "json").json()["tokens"] == kept
    assert eventually(lambda: groups_of(plane, first["token"]) is None)


@pytest.fixture
def repaired_afterwards(plane, token):
    yield
    plane.init()
    token("create")


@pytest.mark.usefixtures("repaired_afterwards")
def test_a_token_that_is_not_signed_is_deleted_again(plane, token):
    before = token_secrets(plane)
    plane.kubectl("scale", "deployment/kube-controller-manager", "--replicas=0")
    plane.kubectl("wait", "--for=delete", "pod", "--selector=app=kube-controller-manager", "--timeout=90s")
    run = token("create", "--wait=1s", check=False)
    assert (run.returncode, run.stdout) == (1, "")
    assert "kube-controller-manager to sign" in run.stderr
    assert token_secrets(plane) == before


@pytest.mark.usefixtures("repaired_afterwards")
def test_missing_bootstrap_objects_are_named(plane, token):
    before = token_secrets(plane)
    plane.api.kubectl("delete", "--namespace=kube-public", "configmap/cluster-info", f"rolebinding/{READER}")
    run = token("create", check=False)
    assert (run.returncode, run.stdout) == (3, "")
    assert re.findall(r"- (.*)", run.stderr) == [
        "ConfigMap kube-public/cluster-info",
        f"RoleBinding kube-public/{READER}",
    ]
    assert token_secrets(plane) == before
