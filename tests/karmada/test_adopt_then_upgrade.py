"""An older karmadactl install: etcd 3.5, whose files belong to root on a volume that ignores fsGroup."""

import pytest

from tests.lab import images, tools
from tests.lab.kubectl import Kubectl
from tests.support.fixes import flags_in, refusal
from tests.support.planes import KARMADA_PROGRAMS, OFFICIAL_CRDS, Plane, needs_official_crds

pytestmark = needs_official_crds
ETCD = "registry.k8s.io/etcd"
VOLUME = {
    "apiVersion": "v1",
    "kind": "PersistentVolume",
    "metadata": {"name": "on-a-path"},
    "spec": {
        "storageClassName": "path",
        "capacity": {"storage": "5Gi"},
        "accessModes": ["ReadWriteOnce"],
        "hostPath": {"path": "/var/lib/on-a-path", "type": "DirectoryOrCreate"},
    },
}


@pytest.fixture(scope="module")
def plane(lab, fedctl_for_module, karmadactl_for_module):
    with lab.up("older") as host:
        # Both tags hold the 3.5 that the lab has. fedctl goes by the tag.
        for tag in ("3.5.9-0", "3.5.26-0"):
            host.load(images.etcd_image(tag, programs=tools.DEBIAN_ETCD_BIN))
        host.apply(VOLUME)
        storage = ("--etcd-storage-mode=PVC", "--storage-classes-name=path", f"--etcd-image={ETCD}:3.5.9-0")
        karmadactl_for_module("init", "--crds", OFFICIAL_CRDS, *storage, cluster=host, timeout=600)
        Kubectl(karmadactl_for_module.data / "karmada-apiserver.config").kubectl(
            "create", "configmap", "from-before"
        )
        yield Plane(fedctl_for_module, host, karmada=True, namespace="karmada-system")


def etcd_image(plane):
    return plane.get("pod", "etcd-0")["spec"]["containers"][0]["image"]


def test_it_is_adopted_only_with_what_can_start_and_a_rollback_leaves_etcd_on_the_version_that_has_run(plane):
    before = plane.versions(), plane.pod_uids()
    newer = flags_in(refusal(plane.run("adopt", check=False), "VersionSkew"))
    missing = plane.run("adopt", *newer, "--karmada-webhook-image=registry.invalid/missing:1", check=False)
    assert "karmada-webhook cannot start" in refusal(missing, "Trial")
    assert (plane.versions(), plane.pod_uids()) == before

    plane.run("adopt", *newer, timeout=600)
    assert etcd_image(plane) == f"{ETCD}:3.5.26-0"
    assert "from-before" in plane.api.kubectl("get", "configmaps")
    assert set(plane.restarts().values()) == {0}

    flags = ("--to=v1.18.99", f"--etcd-image={ETCD}:{images.ETCD_TAG}", "--ignore-preflight-errors=Trial")
    plane.tag_karmada_images("v1.18.99", set(KARMADA_PROGRAMS) - {"karmada-scheduler"})
    failed = plane.run("upgrade", "apply", *flags, check=False, timeout=900)
    assert failed.returncode == 1, failed
    assert f"back on v1.18.2; etcd stays on {ETCD}:{images.ETCD_TAG}" in failed.stderr
    assert etcd_image(plane) == f"{ETCD}:{images.ETCD_TAG}"
    plane.run("status", "--wait", timeout=420)
    assert "from-before" in plane.api.kubectl("get", "configmaps")
