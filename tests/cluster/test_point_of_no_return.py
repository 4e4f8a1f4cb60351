"""What an operation finds out before it stops or deletes anything."""

import re
import subprocess

import pytest

from tests.support.fixes import flags_in, refusal
from tests.support.moving import on_host
from tests.support.planes import LEAN, SKIPPING, Plane

RULE = {"apiGroups": ["*"], "apiVersions": ["*"], "resources": ["*"], "scope": "Namespaced"}
DEAD_WEBHOOK = {
    "apiVersion": "admissionregistration.k8s.io/v1",
    "kind": "ValidatingWebhookConfiguration",
    "metadata": {"name": "policy-engine"},
    "webhooks": [
        {
            "name": "policy.example.com",
            "clientConfig": {"url": "https://127.0.0.1:1/validate"},
            "rules": [RULE | {"operations": ["CREATE", "UPDATE"]}],
            "failurePolicy": "Fail",
            "sideEffects": "None",
            "admissionReviewVersions": ["v1"],
        }
    ],
}


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host):
    """Its directory is a small file system of its own."""
    plane = Plane(fedctl_for_module, host, always=SKIPPING)
    host.on_node("sh", "-c", 'mkdir "$0" && mount -t tmpfs -o size=500m tmpfs "$0"', plane.etcd_folder)
    with plane:
        plane.install("--karmada-version=v1.18.1")
        yield plane
    host.on_node("umount", "--lazy", plane.etcd_folder)


def test_a_webhook_with_nothing_behind_it_is_found_before_anything_stops(plane, member1):
    plane.api.kubectl("create", "configmap", "planted")
    plane.api.apply(DEAD_WEBHOOK)
    plane.run("backup", "webhook.tar.gz")
    pods, restore = plane.pod_uids(), ("restore", "webhook.tar.gz", "--yes", *LEAN)

    with on_host(plane, member1) as target:
        move = ("move", "--to-kubeconfig", target.host.kubeconfig, "--yes", *LEAN)
        for command in (move, ("upgrade", "apply", "--yes", *LEAN, "--ignore-preflight-errors=Health")):
            assert "policy-engine refuses a write" in refusal(plane.run(*command, check=False), "Writes")
    drilled = plane.run("restore", "webhook.tar.gz", "--drill", check=False, timeout=300)
    refused = plane.run(*restore, check=False, timeout=300)
    assert refusal(drilled, "Writes") == refusal(refused, "Writes")
    assert plane.pod_uids().items() >= pods.items()

    plane.run(*restore, *flags_in(refusal(refused, "Writes")), timeout=300)
    assert plane.api.get("validatingwebhookconfigurations")["items"] == []
    plane.api.kubectl("label", "configmap", "planted", "takes=writes")


def test_a_restore_that_would_not_fit_stops_nothing(plane):
    plane.run("backup", "large.tar.gz")
    pods, filler = plane.pod_uids(), f"{plane.etcd_folder}/filler"
    plane.host.on_node("fallocate", "--length=300M", filler)
    refused = plane.run("restore", "large.tar.gz", "--yes", *LEAN, check=False)
    plane.host.on_node("rm", filler)
    assert re.search(r"only \d+ MiB are free", refusal(refused, "Trial"))
    assert plane.pod_uids().items() >= pods.items()


def test_advice_about_the_target_of_a_move_names_the_targets_kubeconfig(plane, member1):
    move = ("move", "--to-kubeconfig", member1.kubeconfig, "--image-pull-secrets=regcred", "--dry-run", *LEAN)
    advice = refusal(plane.run(*move, check=False), "PullSecrets")
    assert (str(member1.kubeconfig) in advice, str(plane.host.kubeconfig) in advice) == (True, False)


def test_a_secret_that_is_added_during_the_question_keeps_the_namespace(plane):
    purge = ("deinit", "--namespace", plane.namespace, "--purge-data", "--purge-namespace")
    with plane.fedctl.start(*purge, cluster=plane.host, stdin=subprocess.PIPE) as process:
        asked = ""
        while "[y/N]" not in asked:
            asked += process.stderr.read(1) or pytest.fail(asked)
        plane.kubectl("create", "secret", "generic", "theirs")
        _, said = process.communicate("y\n")
    assert (process.returncode, f"Secret {plane.namespace}/theirs" in said) == (3, True), said
    assert plane.get("secret", "theirs")
    assert "ca.key" in plane.pki()
