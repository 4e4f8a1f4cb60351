"""Adopting what Karmada's real chart and its real operator install."""

import json
import re

import pytest

from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support import installers
from tests.support.enrolment import Line
from tests.support.external_etcd import ExternalEtcd
from tests.support.federation import Federation, await_health
from tests.support.fixes import next_line
from tests.support.installers import NAMESPACE, VERSION, helm
from tests.support.killing import kill_once_it_says
from tests.support.planes import OFFICIAL_CRDS, Plane
from tests.support.writers import writing_through

pytestmark = [*installers.needed, pytest.mark.timeout(2400)]
FAILING = ("--karmada-scheduler-image=registry.invalid/missing:1", "--ignore-preflight-errors=Trial")


@pytest.fixture
def member(lab):
    with lab.up("steady", preload=False) as cluster:
        yield cluster


class Installed:
    def __init__(self, fedctl, host, member, prefix="karmada", secret="karmada-kubeconfig"):
        self.plane = Plane(fedctl, host, karmada=True, namespace=NAMESPACE)
        self.kubeconfig = fedctl.home / "old.config"
        self.api = installers.installers_kubeconfig(host, prefix, secret, self.kubeconfig)
        eventually(lambda: self.api.get("clusters", "--request-timeout=3s"), 120)
        fedctl(
            "join", member.name, "--kubeconfig", self.kubeconfig, "--cluster-kubeconfig", member.kubeconfig
        )
        self.federation = Federation(lambda: self.api, member)

    def adopt(self, *flags, **options):
        __tracebackhide__ = True
        return self.plane.fedctl("adopt", *flags, cluster=self.plane.host, timeout=900, **options)

    def assert_a_failure_is_rolled_back(self, *flags):
        with writing_through(self.kubeconfig, "failing", 240):
            failed = self.adopt(*flags, *FAILING, check=False)
            assert "State: the adoption is rolled back" in failed.stderr, failed
        self.federation.assert_propagates("rolled-back")

    def assert_is_looked_after(self):
        plane = self.plane
        await_health(plane)
        assert plane.run("diff").stdout == ""
        assert plane.run("certs", "renew", "--output=json", timeout=600).json()["renewed"]
        plane.run("upgrade", "apply", timeout=900)
        assert plane.images()["karmada-scheduler"].endswith(":v1.18.2")
        plane.run("backup", "after.tar.gz")
        plane.fedctl("restore", "--drill", "after.tar.gz", cluster=plane.host, timeout=600)
        self.federation.assert_propagates("upgraded")


def test_a_chart_with_its_default_values(lab, fedctl, member):
    with lab.up("charted") as host:
        installers.install_chart(host)
        old = Installed(fedctl, host, member)
        assert "pass --karmada-version" in next_line(old.adopt(check=False))
        version = f"--karmada-version={VERSION}"
        planned = old.adopt(version, "--dry-run").stdout
        assert "Not kept: karmada-apiserver: podAntiAffinity" in planned
        assert "PropagateDeps=false" in planned

        old.assert_a_failure_is_rolled_back(version)
        assert "deployed" in helm(host, "status", "karmada").stdout
        with writing_through(old.kubeconfig, "adopting", 240):
            old.adopt(version)
        assert "not found" in helm(host, "uninstall", "karmada", check=False).stderr
        assert helm(
            host, "upgrade", "--install", "karmada", installers.DIRECTORY / "chart", check=False
        ).returncode
        assert "hook-job" not in host.kubectl("get", "clusterrolebindings,serviceaccounts", "-A")
        assert host.on_node("ls", f"/var/lib/{NAMESPACE}/karmada-etcd").split() == ["member"]
        old.assert_is_looked_after()


def test_the_operator_with_its_default_values(lab, fedctl, member):
    with lab.up("operated") as host, installers.installed_by_operator(lab, host, "prod"):
        old = Installed(fedctl, host, member, "prod-karmada", "prod-karmada-admin-config")
        assert "its emptyDir; the data moves to /var/lib/karmada-etcd" in old.adopt("--dry-run").stdout
        old.assert_a_failure_is_rolled_back()
        installers.await_operator(host, "prod")
        with writing_through(old.kubeconfig, "adopting", 240):
            kill_once_it_says("[copy] done", fedctl.start("adopt", cluster=host))
            old.adopt()
        host.kubectl("delete", "karmada", "prod", "-n", NAMESPACE, "--ignore-not-found")
        host.kubectl("rollout", "restart", "deployment/karmada-operator", "-n", NAMESPACE)
        assert [name for name in old.plane.images() if name.startswith("prod-")] == []
        old.assert_is_looked_after()


def start_three_members(host):
    """As the chart and karmadactl have them, the first waits for a quorum, and the StatefulSet for the first."""
    etcd = eventually(lambda: host.get("statefulset", "etcd", "-n", NAMESPACE))
    host.kubectl(
        "patch", "service", "etcd", "-n", NAMESPACE, "-p", '{"spec": {"publishNotReadyAddresses": true}}'
    )
    host.kubectl("delete", "statefulset", "etcd", "-n", NAMESPACE, "--cascade=orphan")
    metadata = {key: etcd["metadata"].get(key) for key in ("name", "namespace", "labels", "annotations")}
    spec = etcd["spec"] | {"podManagementPolicy": "Parallel"}
    host.apply({"apiVersion": "apps/v1", "kind": "StatefulSet", "metadata": metadata, "spec": spec})
    installers.await_workloads(host)


def test_a_chart_with_three_etcd_members_on_pvcs(lab, fedctl, member):
    values = ("replicaCount=3", "storageType=pvc", "pvc.storageClass=local", "pvc.size=1Gi")
    with lab.up("threefold", nodes=3) as host:
        installers.install_chart(
            host, *(f"etcd.internal.{value}" for value in values), wait=start_three_members
        )
        old, version = Installed(fedctl, host, member), f"--karmada-version={VERSION}"
        claims = {name: uid for name, (uid, _) in old.plane.versions().items() if "VolumeClaim" in name}
        old.assert_a_failure_is_rolled_back(version)
        with writing_through(old.kubeconfig, "adopting", 300):
            old.adopt(version)
        assert {
            name: uid for name, (uid, _) in old.plane.versions().items() if "VolumeClaim" in name
        } == claims
        assert len(old.plane.pod_uids()["etcd"]) == 3
        assert "not found" in helm(host, "uninstall", "karmada", check=False).stderr
        old.assert_is_looked_after()


def test_a_chart_of_another_name_on_an_external_etcd(lab, fedctl, member, tmp_path):
    files = {"caCrt": "ca.crt", "crt": "client.crt", "key": "client.key"}
    flags = [f"--set-file=etcd.external.certs.{key}={tmp_path / file}" for key, file in files.items()]
    with lab.up("sharing") as host, ExternalEtcd(tmp_path, client_certificates=True) as etcd:
        # The chart's API server waits for the Service of an etcd that it has installed itself.
        waiting = {"name": "wait", "command": ["true"]}
        patch = json.dumps({"spec": {"template": {"spec": {"initContainers": [waiting]}}}})

        def start(host):
            host.kubectl("patch", "deployment/fleet-apiserver", "-n", NAMESPACE, "-p", patch)
            installers.await_workloads(host)

        values = ("etcd.mode=external", f"etcd.external.servers={etcd.url}")
        installers.install_chart(host, *values, release="fleet", flags=flags, wait=start)
        old, version = (
            Installed(fedctl, host, member, "fleet", "fleet-kubeconfig"),
            f"--karmada-version={VERSION}",
        )
        old.assert_a_failure_is_rolled_back(version)
        old.adopt(version)
        await_health(old.plane)
        old.federation.assert_propagates("adopted")


def test_a_chart_with_expired_certificates(lab, fedctl, member):
    with lab.up("lapsed") as host:
        # cfssl dates a certificate back by five minutes, and counts its lifetime from then.
        installers.install_chart(host, "certs.auto.expiry=510s")
        old = Installed(fedctl, host, member)
        eventually(
            lambda: old.api.run("get", "clusters", "--request-timeout=5s", check=False).returncode, 300, 5
        )
        host.kubectl("delete", "pods", "--all", "-n", NAMESPACE, "--grace-period=1")
        eventually(lambda: old.plane.get("pod", "etcd-0")["status"]["containerStatuses"][0]["ready"], 120)
        adopted = old.adopt(f"--karmada-version={VERSION}", "--output=json").json()
        credential = old.plane.run("kubeconfig").stdout
        assert adopted["backup"]
        for field in ("client-certificate-data", "client-key-data"):
            renewed = re.search(rf"{field}: \S+", credential)[0]
            old.kubeconfig.write_text(re.sub(rf"{field}: \S+", renewed, old.kubeconfig.read_text()))
        old.assert_is_looked_after()


@pytest.mark.parametrize("members", [1, 3])
def test_karmadactl_with_etcd_in_an_empty_dir(lab, fedctl, karmadactl, members):
    with lab.up("fleeting", nodes=members) as host, lab.up("pulling") as member:
        storage = ("--etcd-storage-mode=emptyDir", f"--etcd-replicas={members}")
        installing = karmadactl.start("init", "--crds", OFFICIAL_CRDS, *storage, cluster=host)
        if members > 1:
            start_three_members(host)
        said = installing.communicate(timeout=900)
        assert installing.returncode == 0, said
        karmadactl(*Line.from_karmadactl(karmadactl).words, "--kubeconfig", member.kubeconfig, cluster=member)
        kubeconfig, plane = (
            karmadactl.data / "karmada-apiserver.config",
            Plane(fedctl, host, karmada=True, namespace=NAMESPACE),
        )
        federation = Federation(lambda: Kubectl(kubeconfig), member)
        with writing_through(kubeconfig, "adopting", 300):
            if members == 1:
                failed = plane.run("adopt", *FAILING, check=False, timeout=900)
                assert "State: the adoption is rolled back" in failed.stderr, failed
                federation.assert_propagates("rolled-back")
            plane.run("adopt", timeout=900)
        assert len(plane.pod_uids()["etcd"]) == members
        await_health(plane)
        federation.assert_propagates("adopted")
