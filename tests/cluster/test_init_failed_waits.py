"""A wait that cannot succeed ends early and says why; the corrected command then finishes the install."""

import json
import re

import pytest

from tests.support.planes import ONLY_THE_API_SERVER, Plane

MISSING_IMAGE = "registry.invalid/missing:1"
LONGEST_HOPELESS_WAIT = 20
# Preflight foresees most of these failures, and here they must reach the wait.
UNCHECKED = ("--ignore-preflight-errors", "all")


def failed_wait(result, phase):
    """The error's text, once it is seen to have come in time."""
    assert result.returncode == 1, result
    waited = re.search(rf"^\[{phase}\] failed \(([\d.]+) s\)$", result.stderr, re.M)
    assert waited, result
    assert float(waited[1]) < LONGEST_HOPELESS_WAIT
    assert "fedctl register" not in result.stdout
    error = result.stderr.partition("Error: ")[2]
    assert "it resumes here" in error
    return error


def assert_works(plane):
    assert plane.api.kubectl("create", "configmap", "stored") == "configmap/stored created\n"


def test_a_missing_image_and_then_a_bad_flag(fedctl, host):
    with Plane(fedctl, host, always=ONLY_THE_API_SERVER) as plane:
        # Without that image nothing can show whose data is in the node's directory, so nothing is stored.
        missing = ("--etcd-image", MISSING_IMAGE, *UNCHECKED)
        assert f'Failed to pull image "{MISSING_IMAGE}"' in plane.install(*missing, check=False).stderr
        assert plane.get("secrets")["items"] == []

        plane.storage = "emptyDir"
        error = failed_wait(plane.install(*missing, check=False), "etcd")
        assert re.search(rf"Pod {plane.namespace}/etcd-0 on host, 0 restarts: \w*ImagePull", error)
        assert re.search(rf"Events:.*Failed to pull image \"{MISSING_IMAGE}\"", error, re.S)
        pki = plane.pki()

        bad_flag = ("--karmada-apiserver-extra-args", "--no-such-flag=1")
        plane.storage, policy = "hostPath", {"metadata": {"name": "deny-all"}, "spec": {"podSelector": {}}}
        plane.kubectl(
            "apply",
            "-f",
            "-",
            stdin=json.dumps(policy | {"apiVersion": "networking.k8s.io/v1", "kind": "NetworkPolicy"}),
        )
        result = plane.install("--unset", "etcd-image", *bad_flag, *UNCHECKED, check=False)
        error = failed_wait(result, "control-plane/karmada-apiserver")
        assert "The namespace has NetworkPolicies (deny-all)" in error
        assert re.search(rf"Pod {plane.namespace}/karmada-apiserver-\S+ on host.*exit code 1", error)
        assert re.search(r"Events:.*Started.*Last log lines:\s+.*unknown flag: --no-such-flag", error, re.S)

        # etcd has run by now, but holds nothing, so its storage may still change.
        plane.storage = "PVC"
        corrected = plane.install("--unset", "karmada-apiserver-extra-args,etcd-data")
        assert f"{plane.etcd_folder}/member on the node host" in corrected.stderr
        assert plane.get("pvc", "etcd-data-etcd-0")["status"]["phase"] == "Bound"
        assert plane.pki() == pki
        assert_works(plane)


@pytest.fixture
def cordoned(host):
    host.kubectl("cordon", host.name)
    yield host
    host.kubectl("uncordon", host.name)


def test_an_unschedulable_pod(fedctl, cordoned):
    with Plane(fedctl, cordoned, always=ONLY_THE_API_SERVER) as plane:
        result = plane.install(*UNCHECKED, check=False)
        assert "Warning: [EtcdNode]" in result.stderr
        error = failed_wait(result, "etcd")
        assert f"Pod {plane.namespace}/etcd-0, 0 restarts: Unschedulable" in error
        assert re.search(r"Events:.*FailedScheduling.*unschedulable", error, re.S)

        cordoned.kubectl("uncordon", cordoned.name)
        plane.init()
        assert_works(plane)


def test_a_pending_claim_and_then_another_storage_mode(fedctl, host):
    with Plane(fedctl, host, storage="PVC", always=ONLY_THE_API_SERVER) as plane:
        flags = ("--storage-classes-name", "missing", *UNCHECKED)
        error = failed_wait(plane.install(*flags, check=False), "etcd")
        assert f"Pod {plane.namespace}/etcd-0, 0 restarts: Unschedulable" in error
        assert re.search(r'PersistentVolumeClaim ProvisioningFailed: .*"missing" not found', error)

        plane.storage = "hostPath"
        plane.install()
        assert plane.get("pvc")["items"] == []
        assert host.on_node("ls", plane.etcd_folder).split() == ["member"]
        assert_works(plane)


def test_a_bound_claim_is_not_kept_in_silence_when_its_settings_change(fedctl, host):
    with Plane(fedctl, host, storage="PVC", always=ONLY_THE_API_SERVER) as plane:
        plane.install(
            "--skip-phases", "control-plane,kubeconfig,rbac,crds,webhooks,cluster-info,verify,bootstrap-token"
        )
        before = plane.versions()
        refusal = plane.init("--etcd-replicas", "3", check=False)
        assert refusal.returncode == 3, refusal
        assert "--etcd-replicas would change from 1 to 3" in refusal.stderr
        assert plane.versions() == before


def test_an_install_that_never_got_an_image_can_be_purged_without_one(fedctl, host):
    with Plane(fedctl, host, always=ONLY_THE_API_SERVER) as plane, Plane(fedctl, host) as second:
        failed_wait(plane.install("--etcd-extra-args=--no-such-flag", *UNCHECKED, check=False), "etcd")
        no_images = ("--etcd-image", MISSING_IMAGE, "--helper-image", MISSING_IMAGE)
        failed_wait(
            plane.install(*no_images, "--image-pull-policy", "Never", *UNCHECKED, check=False), "etcd"
        )

        # The directory is still empty, but a purge of the first would delete what a second put there.
        refusal = second.install("--etcd-data", plane.etcd_folder, check=False)
        assert refusal.returncode == 3, refusal
        assert f"belongs to the control plane in {plane.namespace}" in refusal.stderr

        plane.run("deinit", "--purge-data", "--yes")
        assert plane.versions() == {}
