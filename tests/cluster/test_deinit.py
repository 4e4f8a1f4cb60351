"""`fedctl deinit` in each storage mode, and what `init` makes of the data that it leaves."""

import re
import shlex

import pytest

from tests.lab import volumes
from tests.support.planes import ONLY_THE_API_SERVER, Plane

ONLY_ETCD = (
    "--skip-phases",
    "control-plane,kubeconfig,rbac,crds,webhooks,cluster-info,verify,bootstrap-token",
)
STORED = {"Secret/fedctl-pki", "Secret/fedctl-state"}


def plant(plane):
    """An object in the control plane, by whose UID its data can be recognised."""
    return plane.api.run("create", "configmap", "planted", "--output=json").json()["metadata"]["uid"]


def planted(plane):
    return plane.api.kubectl(
        "get", "configmap", "planted", "--ignore-not-found", "-o=jsonpath={.metadata.uid}"
    )


def assert_refused(plane, result, reason, before):
    assert (result.returncode, reason in result.stderr) == (3, True), result
    assert plane.versions() == before


def entries(host, folder):
    return set(host.on_node("ls", "-A", folder).split())


def test_with_no_control_plane_there_is_nothing_to_remove(fedctl, host, namespace):
    assert fedctl("deinit", "-n", namespace, cluster=host).stdout.startswith("Nothing to remove")


def test_host_path(fedctl, host):
    with Plane(fedctl, host, always=ONLY_THE_API_SERVER) as plane:
        host.on_node("sh", "-c", 'mkdir "$0" && touch "$0/theirs"', plane.etcd_folder)
        plane.install()
        uid, pki, before = plant(plane), plane.pki(), plane.versions()

        for answer in ("n\n", ""):
            declined = plane.run("deinit", stdin=answer, check=False)
            assert f"  StatefulSet {plane.namespace}/etcd\n" in declined.stdout
            assert_refused(plane, declined, "Remove it? [y/N]", before)
        preview = plane.run("deinit", "--purge-data", "--dry-run", "-o", "json").json()
        assert {f"{ref['kind']}/{ref['name']}" for ref in preview["deleted"]} == before.keys()
        assert preview["erased"] == [f"{plane.etcd_folder}/member on the node host", str(plane.kubeconfig)]
        assert plane.versions() == before

        plane.kubectl("create", "secret", "generic", "theirs")
        removed = plane.run("deinit", stdin="y\n")
        assert f"Kept data: {plane.etcd_folder} on the node host" in removed.stdout
        assert plane.versions().keys() == STORED | {"Secret/theirs"}
        assert plane.get("pods")["items"] == []
        assert "already stopped" in plane.run("deinit").stdout

        stopped = plane.versions()
        host.on_node("mv", f"{plane.etcd_folder}/member", f"{plane.etcd_folder}/aside")
        assert_refused(plane, plane.init(check=False), "[EtcdData] etcd's data is gone", stopped)
        host.on_node("mv", f"{plane.etcd_folder}/aside", f"{plane.etcd_folder}/member")

        plane.init()
        assert (planted(plane), plane.pki()) == (uid, pki)

        before, kubeconfig = plane.versions(), plane.kubeconfig
        (kubeconfig.parent / "notes").touch()
        everything = ("deinit", "--yes", "--purge-namespace")
        assert_refused(plane, plane.run(*everything, check=False), "needs --purge-data", before)
        guarded = plane.run(*everything, "--purge-data", check=False)
        assert_refused(plane, guarded, f"did not make\n  Secret {plane.namespace}/theirs\nState", before)

        plane.kubectl("delete", "secret", "theirs")
        plane.run(*everything, "--purge-data")
        assert entries(host, plane.etcd_folder) == {"theirs"}
        assert [path.name for path in kubeconfig.parent.iterdir()] == ["notes"]
        assert host.kubectl(
            "get", "namespace", plane.namespace, "--ignore-not-found", "-o=jsonpath={.status.phase}"
        ) in ("", "Terminating")


def test_a_claim_in_a_restricted_namespace(fedctl, host):
    with Plane(fedctl, host, storage="PVC", always=ONLY_THE_API_SERVER) as plane:
        host.kubectl("create", "namespace", plane.namespace)
        host.kubectl("label", "namespace", plane.namespace, "pod-security.kubernetes.io/enforce=restricted")
        plane.install()
        assert set(plane.restarts().values()) == {0}
        uid = plant(plane)
        folder = volumes.PATHS[plane.get("pvc", "etcd-data-etcd-0")["spec"]["volumeName"]]
        host.on_node("touch", f"{folder}/theirs")

        removed = plane.run("deinit", "--force")
        assert f"Kept data: PersistentVolumeClaim {plane.namespace}/etcd-data-etcd-0" in removed.stdout
        assert plane.versions().keys() == STORED | {"PersistentVolumeClaim/etcd-data-etcd-0"}
        plane.init()
        assert planted(plane) == uid

        before = plane.versions()
        guarded = plane.run("deinit", "--yes", "--purge-data", "--purge-namespace", check=False)
        assert_refused(plane, guarded, "fedctl did not create the namespace", before)

        no_shell = ("--helper-image", "registry.k8s.io/etcd:3.6.6-0")
        failed = plane.run("deinit", "--yes", "--purge-data", *no_shell, check=False)
        assert (failed.returncode, "--helper-image" in failed.stderr) == (1, True), failed
        assert entries(host, folder) == {"member", "theirs"}
        half_erased = plane.versions()
        assert_refused(plane, plane.init(check=False), "a purge is under way", half_erased)

        plane.run("deinit", "--yes", "--purge-data")
        assert entries(host, folder) == {"theirs"}
        assert plane.versions() == {}
        assert host.get("namespace", plane.namespace)["status"]["phase"] == "Active"


def test_an_empty_dir_pod_is_never_replaced_or_stopped_until_the_purge(fedctl, host):
    with Plane(fedctl, host, storage="emptyDir", always=ONLY_THE_API_SERVER) as plane:
        assert "emptyDir etcd loses the whole federation" in plane.install().stderr
        uid, etcd, before = plant(plane), plane.pod_uids()["etcd"], plane.versions()
        for flags in (("--etcd-extra-args", "--snapshot-count=5000"), ("--image-pull-policy", "Never")):
            assert_refused(plane, plane.init(*flags, check=False), "would be replaced", before)

        assert "etcd-0, which keeps running" in plane.run("deinit", "--yes").stdout
        assert plane.pod_uids() == {"etcd": etcd}
        old_certificate = plane.pki()["etcd-server.crt"]
        plane.init("--cert-validity-period", "100h")
        assert plane.pki()["etcd-server.crt"] != old_certificate
        assert (planted(plane), plane.pod_uids()["etcd"]) == (uid, etcd)

        plane.run("deinit", "--yes", "--purge-data")
        assert (plane.versions(), plane.get("pods")["items"]) == ({}, [])


def test_the_advised_purge_erases_the_stopped_control_plane_and_not_the_running_one(fedctl, host):
    with (
        Plane(fedctl, host, always=ONLY_ETCD) as first,
        Plane(fedctl, host, always=ONLY_ETCD) as second,
    ):
        first.install()
        second.install()
        before, stopped = first.versions(), second.run("deinit", "--yes")

        guessed = fedctl("deinit", "--purge-data", "--yes", cluster=host, check=False)
        assert (guessed.returncode, f"{second.namespace} (stopped)" in guessed.stderr) == (2, True), guessed

        # As printed, in a shell that has no KUBECONFIG.
        fedctl(*shlex.split(re.search("`fedctl (deinit [^`]*)`", stopped.stdout)[1]), stdin="y\n")
        assert (first.versions(), second.versions()) == (before, {})


def test_a_pod_that_does_not_go_ends_the_wait_on_time_and_with_its_cause(fedctl, host):
    with Plane(fedctl, host, always=ONLY_ETCD) as plane:
        plane.install()
        plane.kubectl("patch", "pod", "etcd-0", '-p={"metadata":{"finalizers":["example.org/keep"]}}')
        try:
            failed = plane.run("deinit", "--yes", "--wait", "5s", check=False)
        finally:
            plane.kubectl("patch", "pod", "etcd-0", '-p={"metadata":{"finalizers":null}}')
        shown, _, error = failed.stderr.partition("Error: ")
        assert re.search(r"\[stop\] \d+ s: waiting for Pods to stop .*etcd-0", shown), failed
        assert re.match(r"timed out after 5 s .*\n.*etcd-0: .*finalizers example.org/keep", error), failed
        assert (failed.returncode, "more time" in error) == (1, False)


@pytest.fixture
def abandoned(fedctl, host):
    """A control plane whose keys were deleted by hand, while its data stayed on the node."""
    plane = Plane(fedctl, host, always=ONLY_THE_API_SERVER)
    plane.install("--encrypt-secrets=false")
    uid = plant(plane)
    plane.run("deinit", "--yes")
    host.kubectl("delete", "namespace", plane.namespace, "--wait=false")
    plane.kubectl("delete", "secrets", "--all", "--ignore-not-found")
    return plane.etcd_folder, uid


def test_old_data_on_the_node_is_taken_over_only_by_choice(fedctl, host, abandoned):
    with Plane(fedctl, host, always=ONLY_THE_API_SERVER) as plane:
        plane.etcd_folder, uid = abandoned
        assert_refused(plane, plane.install(check=False), "holds the data of another etcd", {})
        plane.run("deinit", "--yes", "--purge-data")
        assert entries(host, plane.etcd_folder) == {"member"}

        assert "Warning: [EtcdData]" in plane.install("--ignore-preflight-errors", "EtcdData").stderr
        assert planted(plane) == uid
