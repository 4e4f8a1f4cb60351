"""What cannot start is refused before it is stored, and before a restore or an upgrade stops anything.

The tests share one control plane, whose Pods must outlast every refusal.
"""

import json
from contextlib import contextmanager

import pytest

from tests.lab import images, tools
from tests.lab.waiting import eventually
from tests.support.fixes import flags_in, refusal
from tests.support.planes import WITHOUT_KARMADA, Plane

SKIPPING = ("--skip-phases", "control-plane/kube-controller-manager,webhooks,cluster-info")
LEAN = (*WITHOUT_KARMADA, *SKIPPING)
MISSING_IMAGE = "registry.invalid/missing:1"


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host):
    with Plane(fedctl_for_module, host, always=SKIPPING) as plane:
        plane.install()
        plane.run("backup", "saved.tar.gz")
        yield plane


@contextmanager
def untouched(plane):
    def lasting():
        return {app: uids for app, uids in plane.pod_uids().items() if app != "fedctl-helper"}

    before = plane.versions(), lasting()
    yield
    eventually(lambda: plane.versions() == before[0], timeout=20)
    assert lasting() == before[1]


def refused(plane, check, *command):
    with untouched(plane):
        result = plane.run(*command, *LEAN, check=False)
    assert "State: nothing was changed" in result.stderr, result
    return refusal(result, check)


def restore(*flags):
    return ("restore", "saved.tar.gz", "--yes", *flags)


def test_a_flag_that_the_program_does_not_know(plane):
    said = refused(plane, "Trial", "init", "--karmada-apiserver-extra-args=--no-such-flag=1")
    assert "unknown flag: --no-such-flag" in said
    assert "Fix: correct --karmada-apiserver-extra-args" in said


def test_a_mount_of_a_secret_or_a_key_that_does_not_exist(plane, tmp_path):
    mount = {"name": "audit", "mountPath": "/audit", "subPath": "policy", "secret": {"secretName": "audit"}}
    stored = plane.run("config", "view", "--output=json").json()
    stored["spec"]["components"]["karmadaAPIServer"]["extraMounts"] = [mount]
    (file := tmp_path / "config.yaml").write_text(json.dumps(stored))
    command = ("init", "--config", file, "--dry-run")
    assert f"the mount audit of karmada-apiserver needs the Secret {plane.namespace}/audit" in refused(
        plane, "Mounts", *command
    )
    plane.kubectl("create", "secret", "generic", "audit", "--from-literal=other=1")
    assert "needs the key policy" in refused(plane, "Mounts", *command)
    plane.kubectl("patch", "secret", "audit", "--patch", '{"stringData": {"policy": "1"}}')
    plane.run(*command, *LEAN)


def test_an_older_etcd_on_newer_data(plane):
    said = refused(plane, "VersionSkew", "init", "--etcd-image", "registry.k8s.io/etcd:3.5.26-0")
    assert "etcd would be downgraded from 3.6.6 to 3.5.26" in said
    with untouched(plane):
        plane.init(*flags_in(said), "--dry-run")


def test_an_upgrade_to_an_image_that_cannot_be_pulled_makes_no_backup_either(plane):
    flags = ("--karmada-apiserver-image", MISSING_IMAGE, "--ignore-preflight-errors", "Health")
    assert "ImagePull" in refused(plane, "Trial", "upgrade", "apply", "--to", "v1.18.3", *flags)
    assert not list(plane.fedctl.home.rglob("before-upgrade*"))


def test_a_restore_with_a_helper_image_that_has_no_shell(plane):
    etcd = f"registry.k8s.io/etcd:{images.ETCD_TAG}"
    assert "Fix: set --helper-image" in refused(plane, "Trial", *restore("--helper-image", etcd))


def test_a_restore_onto_a_volume_that_never_comes_leaves_no_pvc(plane):
    flags = ("--etcd-storage-mode=PVC", "--storage-classes-name=local", "--etcd-pvc-size=900Ti")
    said = refused(plane, "Trial", *restore(*flags))
    assert f"MiB to the PersistentVolumeClaim {plane.namespace}/etcd-data-etcd-0" in said


def test_a_restore_without_permission_to_exec(plane, tmp_path):
    plane.kubectl("create", "serviceaccount", "limited")
    plane.kubectl("create", "role", "nearly", "--verb=*", "--resource=secrets,services,pods,pods/log,events")
    plane.kubectl("create", "role", "exec", "--verb=create", "--resource=pods/exec")
    for role in ("nearly", "exec"):
        plane.kubectl(
            "create", "rolebinding", role, "--role", role, f"--serviceaccount={plane.namespace}:limited"
        )
    config = json.loads(plane.host.kubectl("config", "view", "--flatten", "--minify", "--output=json"))
    config["users"][0]["user"] = {"token": plane.kubectl("create", "token", "limited").strip()}
    (file := tmp_path / "limited").write_text(json.dumps(config))
    plane.kubectl(
        "create", "rolebinding", "view", "--clusterrole=view", f"--serviceaccount={plane.namespace}:limited"
    )
    said = refused(plane, "Rights", *restore("--kubeconfig", file))
    assert f"get: pods/exec in {plane.namespace}" in said
    assert f"pods/portforward in {plane.namespace}" in said


def test_a_restore_with_an_etcd_image_that_lacks_etcdutl(plane):
    plane.host.load(images.etcd_image("3.6.0-0", programs=tools.ETCD_BIN))
    said = refused(plane, "Trial", *restore("--etcd-image", "registry.k8s.io/etcd:3.6.0-0"))
    assert "etcdutl, which loads the snapshot, cannot be run" in said
    plane.run(*restore(*flags_in(said)), *LEAN)
