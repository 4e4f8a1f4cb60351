"""Upgrades that fail, are refused or are interrupted, on a real etcd, API server and kube-controller-manager."""

import base64
import json
import shlex
import tarfile

import pytest

from tests.lab import images
from tests.lab.waiting import eventually
from tests.support.fixes import flags_in, next_line, refusal
from tests.support.killing import kill_once_it_says
from tests.support.planes import WITHOUT_KARMADA, Plane

SKIPPING = ("--skip-phases=webhooks,cluster-info",)
LEAN = (*WITHOUT_KARMADA, *SKIPPING)
CONTROLLERS = "kube-controller-manager"
MISSING, NEWER = (f"registry.{place}/{CONTROLLERS}:v1.35.9" for place in ("invalid", "test"))
# Without Karmada's own components the control plane is never healthy.
UPGRADE = ("upgrade", "apply", *LEAN, "--ignore-preflight-errors=Health")
SAME_ETCD_AND_KUBERNETES = (
    f"--kube-image-tag={images.KUBE_TAG}",
    f"--etcd-image=registry.k8s.io/etcd:{images.ETCD_TAG}",
)


@pytest.fixture(scope="module")
def plane(fedctl_for_module, host):
    """Each test leaves it on v1.18, with nothing under way."""
    host.add_image_name(f"registry.k8s.io/{CONTROLLERS}:{images.KUBE_TAG}", NEWER)
    with Plane(fedctl_for_module, host, storage="emptyDir", always=SKIPPING) as plane:
        plane.install(f"--{CONTROLLERS}-extra-args=--leader-elect=false")
        yield plane


def takes_old_purge_modes(plane):
    return '"Graciously"' in plane.api.kubectl(
        "get", "crd", "resourcebindings.work.karmada.io", "--output=json"
    )


def begin_upgrade(plane, image):
    """To the next patch version. It is killed once the new version is stored, and before any Pod is replaced."""
    target = f"v1.18.{int(plane.state()['karmadaVersion'].rpartition('.')[2]) + 1}"
    flags = ("--to", target, f"--karmada-{CONTROLLERS}-image", image, "--ignore-preflight-errors=Trial")
    run = plane.fedctl.start(*UPGRADE, *flags, "-n", plane.namespace, cluster=plane.host)
    kill_once_it_says("[rbac] done", run)
    assert (plane.state()["karmadaVersion"], bool(plane.state()["upgrade"])) == (target, True)
    return target


def test_a_failed_upgrade_is_rolled_back_with_its_images_settings_and_crds(plane):
    before = plane.state(), plane.run("config", "view").stdout, plane.images(), plane.pod_uids()
    flags = ("--to=v1.19", *SAME_ETCD_AND_KUBERNETES, f"--karmada-{CONTROLLERS}-image", MISSING)
    run = plane.fedctl.start(
        *UPGRADE, *flags, "--ignore-preflight-errors=Trial", "-n", plane.namespace, cluster=plane.host
    )
    eventually(lambda: not takes_old_purge_modes(plane), timeout=120)
    said = run.communicate(timeout=300)[1]

    assert (run.returncode, f"back on {before[0]['karmadaVersion']}. The backup is" in said) == (1, True), (
        said
    )
    assert tarfile.is_tarfile(said.partition("The backup is ")[2].split()[0])
    assert (plane.state(), plane.run("config", "view").stdout, plane.images(), plane.pod_uids()) == before
    assert takes_old_purge_modes(plane)


def test_an_upgrade_that_would_empty_etcd_is_refused_before_anything_is_stored(plane):
    before, backups = plane.versions(), set(plane.fedctl.home.rglob("before-upgrade*"))
    refused = plane.run(*UPGRADE, "--to=v1.18.99", "--etcd-image=registry.test/etcd:3.6.7-0", check=False)
    assert (refused.returncode, "its emptyDir with it" in refused.stderr) == (3, True), refused
    assert "State: nothing was changed" in refused.stderr
    assert (plane.versions(), set(plane.fedctl.home.rglob("before-upgrade*"))) == (before, backups)


def test_during_an_upgrade_a_renewal_keeps_the_images_and_abort_rolls_back(plane):
    source, before, certificate = (
        plane.state()["karmadaVersion"],
        plane.images(),
        plane.pki()["apiserver.crt"],
    )
    begin_upgrade(plane, MISSING)
    servers = plane.pod_uids()["karmada-apiserver"]

    plane.run("certs", "renew", *LEAN, timeout=400)
    assert (plane.images(), plane.pki()["apiserver.crt"] != certificate) == (before, True)
    assert plane.pod_uids()["karmada-apiserver"].isdisjoint(servers)
    assert plane.run("adopt", check=False).returncode == 3

    advice = refusal(plane.run(*UPGRADE, "--to", source, check=False), "Step")
    plane.fedctl(*shlex.split(advice.partition(": fedctl ")[2]), *LEAN, timeout=400)
    assert (plane.state()["karmadaVersion"], plane.state()["upgrade"], plane.images()) == (
        source,
        None,
        before,
    )
    assert plane.run("diff", *LEAN).stdout == ""


def test_init_finishes_an_unfinished_upgrade_first_unless_its_own_input_is_wrong(plane):
    target = begin_upgrade(plane, NEWER)
    assert plane.init("--etcd-storage-mode=hostPath", check=False).returncode == 3
    assert plane.state()["upgrade"]

    assert f"an upgrade to {target} is under way, so fedctl finishes that first" in plane.init().stderr
    assert (plane.state()["upgrade"], plane.images()[CONTROLLERS]) == (None, NEWER)


def test_an_image_of_another_minor_version_is_refused(plane):
    said = refusal(
        plane.init("--karmada-scheduler-image=docker.io/karmada/karmada-scheduler:v1.15.0", check=False),
        "VersionSkew",
    )
    assert f"but this control plane and its CRDs are Karmada {plane.state()['karmadaVersion']}" in said
    plane.init(*flags_in(said), "--dry-run")


def test_a_release_that_fedctl_does_not_know_can_only_be_examined_backed_up_renewed_or_removed(
    plane, tmp_path
):
    def store(state):
        data = {"state.json": base64.b64encode(json.dumps(state).encode()).decode()}
        plane.kubectl("patch", "secret", "fedctl-state", "--patch", json.dumps({"data": data}))

    state = plane.state()
    store(state | {"karmadaVersion": "v1.25.0"})
    try:
        before = plane.versions()
        for command in (
            ("init",),
            ("upgrade", "apply"),
            ("addons", "enable", "karmada-search"),
        ):
            refused = plane.run(*command, check=False)
            assert (refused.returncode, "runs Karmada v1.25.0" in refused.stderr) == (3, True), refused
            assert next_line(refused) == "use the version of fedctl that installed or upgraded it"
        findings = plane.run("status", "--output=json", check=False).json()["findings"]
        assert {"subject": "etcd", "level": "ok"}.items() <= next(
            f for f in findings if f["area"] == "Components"
        ).items()
        plane.run("backup", tmp_path / "backup")
        assert "would delete" in plane.run("deinit", "--dry-run").stdout
        assert plane.versions() == before

        certificate = plane.pki()["apiserver.crt"]
        plane.run("certs", "renew", *WITHOUT_KARMADA, timeout=400)
        assert plane.pki()["apiserver.crt"] != certificate
        assert plane.state()["karmadaVersion"] == "v1.25.0"
        plane.api.kubectl("get", "namespaces")
    finally:
        store(plane.state() | {"karmadaVersion": state["karmadaVersion"]})
