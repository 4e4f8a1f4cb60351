"""A fedctl from which the newest releases' files are taken away, on the control planes of those releases."""

import shutil
import time

import pytest

from tests.lab.kubectl import Kubectl
from tests.lab.programs import Fedctl
from tests.lab.waiting import eventually
from tests.support import releases
from tests.support.enrolment import workload
from tests.support.federation import Federation, await_health
from tests.support.fixes import flags_in, next_line, refusal
from tests.support.paths import CHECKOUT, CRD_BUNDLES
from tests.support.planes import Plane, needs_official_crds

pytestmark = [needs_official_crds, releases.needs("v1.19"), pytest.mark.timeout(1800)]
NEXT = "v1.19.0-rc.0"
BUNDLE = ("--crds", CRD_BUNDLES / NEXT / "crds.tar.gz")


class FedctlWithout(Fedctl):
    def __init__(self, home, *series):
        super().__init__(home)
        for name in ("fedctl", "crds"):
            shutil.copytree(CHECKOUT / name, home / "source" / name)
        files = home / "source/fedctl/config/series"
        for name in series:
            (files / f"{name}.json").unlink()
        if "v1.18" in series:
            (files / "v1.17.json").write_text(
                (files / "v1.17.json").read_text().replace("{", '{"is_default": true,')
            )

    def environment(self, cluster=None, env=None):
        return super().environment(cluster, {"PYTHONPATH": self.home / "source"} | (env or {}))


def test_v1_18_upgrades_to_v1_19_from_its_bundle_alone(lab, tmp_path):
    with (
        lab.up("ahead") as host,
        lab.up("behind", preload=False) as member,
        FedctlWithout(tmp_path / "home", "v1.19") as fedctl,
    ):
        releases.load_images("v1.19", host)
        plane = Plane(fedctl, host, karmada=True)
        plane.install()
        fedctl("join", member.name, "--cluster-kubeconfig", member.kubeconfig, cluster=host)
        federation = Federation(lambda: plane.api, member)
        _, policy = workload("failing-over", ["nowhere"])
        failover = {
            "application": {"decisionConditions": {"tolerationSeconds": 300}, "purgeMode": "Graciously"}
        }
        plane.api.apply(policy | {"spec": policy["spec"] | {"failover": failover, "propagateDeps": True}})

        words = ("upgrade", "apply", f"--to={NEXT}")
        assert "pass --crds" in next_line(plane.run(*words, check=False))
        refused = plane.run(*words, *BUNDLE, check=False)
        assert "spec.failover.application.purgeMode: 'Graciously'" in refusal(refused, "RemovedValues")
        plane.api.kubectl("delete", "propagationpolicy", "failing-over")
        confirming = flags_in(refusal(refused, "Untested"))
        unknown = plane.run(
            *words, *BUNDLE, *confirming, "--karmada-scheduler-extra-args=--gone=1", check=False
        )
        assert "unknown flag: --gone" in refusal(unknown, "Trial")

        plane.run(*words, *BUNDLE, *confirming, timeout=900)
        assert plane.images()["karmada-scheduler"].endswith(NEXT)
        federation.assert_propagates("upgraded")
        assert plane.run("certs", "renew", "--output=json", timeout=600).json()["renewed"]
        plane.run("backup", "ahead.tar.gz")
        plane.run("restore", "ahead.tar.gz", "--yes", timeout=600)
        await_health(plane)
        federation.assert_propagates("restored")


def test_the_next_release_is_installed_and_an_older_fedctl_renews_it_once_it_has_expired(lab, tmp_path):
    with (
        lab.up("lapsing") as host,
        FedctlWithout(tmp_path / "one", "v1.19") as fedctl,
        FedctlWithout(tmp_path / "two", "v1.18", "v1.19") as older,
    ):
        releases.load_images("v1.19", host)
        plane, flags = Plane(fedctl, host, karmada=True), (f"--karmada-version={NEXT}", *BUNDLE)
        confirming = flags_in(refusal(plane.install(*flags, check=False), "Untested"))
        expires = time.monotonic() + 125
        plane.install(*flags, *confirming, "--cert-validity-period=2m", timeout=400)
        time.sleep(max(0, expires - time.monotonic()))
        plane.kubectl("delete", "pods", "--all", "--grace-period=1")
        assert plane.run("status", check=False).returncode

        words = ("--namespace", plane.namespace)
        assert older("init", *words, cluster=host, check=False).returncode == 3
        older("certs", "renew", "--cert-validity-period=24h", *words, cluster=host, timeout=600)
        (fedctl.home / "new.config").write_text(older("kubeconfig", *words, cluster=host).stdout)
        api = Kubectl(fedctl.home / "new.config")
        eventually(lambda: api.apply(*workload("renewed", ["nowhere"])) or True, 90)
        eventually(lambda: api.get("resourcebinding", "renewed-deployment")["status"]["conditions"], 90)
