"""Karmada v1.16 to v1.19: installing each, and bringing a neglected karmadactl install up to the newest."""

import re
import shlex
import tarfile
import time

import pytest

from fedctl.config.releases import release_of
from tests.lab import images
from tests.lab.kubectl import Kubectl
from tests.lab.programs import Karmadactl
from tests.lab.waiting import eventually
from tests.support import releases
from tests.support.enrolment import Line, assert_runs_a_deployment, workload
from tests.support.federation import Federation, await_health
from tests.support.fixes import in_a_shell, next_line, refusal
from tests.support.killing import kill_once_it_says
from tests.support.paths import CRD_BUNDLES
from tests.support.planes import KARMADA_PROGRAMS, Plane, needs_official_crds

CERTIFICATE_SECONDS = 200
REMOVED_IN_V1_18 = "--cluster-lease-duration=45s"


def forbidden_in_logs(plane):
    logs = {pod["metadata"]["name"]: plane.kubectl("logs", pod["metadata"]["name"]) for pod in plane.pods()}
    return [
        f"{name}: {line}"
        for name, log in logs.items()
        for line in log.splitlines()
        if "forbidden" in line.lower()
    ]


def versions_running(plane):
    return {plane.images()[name].rpartition(":")[2] for name in KARMADA_PROGRAMS}


def command_of(plane, name):
    return plane.get("deployment", name)["spec"]["template"]["spec"]["containers"][0]["command"]


def schema(api):
    return api.kubectl("get", "crd", "propagationpolicies.policy.karmada.io", "--output=json")


@pytest.mark.parametrize(
    "series", [pytest.param(name, marks=releases.needs(name)) for name in ("v1.16", "v1.17", "v1.19")]
)
def test_a_series_installs_without_crds_and_its_components_lack_no_permission(lab, fedctl, series):
    with lab.up("of-a-series") as host, lab.up("its-member", preload=False) as member:
        releases.load_images(series, host, member)
        plane = Plane(fedctl, host, karmada=True)
        installed = plane.install("--karmada-version", series, timeout=400)
        assert ("release candidate" in installed.stderr) == (series == "v1.19")
        fedctl(*Line.printed_in(installed.stdout).words, cluster=member)
        assert_runs_a_deployment(plane.api, member, member.name)
        assert versions_running(plane) == {release_of(series).karmada}
        assert (set(plane.restarts().values()), forbidden_in_logs(plane)) == ({0}, [])
        await_health(plane)


def install_with_karmadactl(karmadactl, host, member):
    flags = (
        f"--karmada-controller-manager-extra-args={REMOVED_IN_V1_18}",
        "--karmada-scheduler-extra-args=--v=3",
    )
    crds, lifetime = CRD_BUNDLES / "v1.16.8/crds.tar.gz", f"--cert-validity-period={CERTIFICATE_SECONDS}s"
    expires = time.monotonic() + CERTIFICATE_SECONDS + 15
    karmadactl("init", "--crds", crds, lifetime, *flags, cluster=host, timeout=600)
    karmadactl(*Line.from_karmadactl(karmadactl).words, "--kubeconfig", member.kubeconfig, cluster=member)
    return Kubectl(karmadactl.data / "karmada-apiserver.config"), expires


def upgrade_agent(plane, member):
    line = Line.printed_in(
        plane.fedctl("token", "create", "--print-register-command", cluster=plane.host).stdout
    )
    plane.fedctl(*line.words, "--replace", cluster=member, timeout=400)
    assert (
        plane.run("upgrade", "plan", "--to", plane.state()["karmadaVersion"], "-o=json").json()[
            "laggingAgents"
        ]
        == []
    )


@needs_official_crds
@releases.needs("v1.16", "v1.17", "v1.19")
@pytest.mark.timeout(2400)
def test_a_karmadactl_v1_16_install_with_expired_certificates_is_brought_to_v1_19(lab, fedctl, tmp_path):
    with (
        lab.up("neglected") as host,
        lab.up("faithful") as member,
        Karmadactl(tmp_path / "home", releases.binaries("v1.16") / "karmadactl", lab.desk) as karmadactl,
    ):
        releases.load_images("v1.16", host, member)
        host.load(images.etcd_image("3.6.0-0"))
        api, expires = install_with_karmadactl(karmadactl, host, member)
        plane = Plane(fedctl, host, karmada=True, namespace="karmada-system")
        federation, found = Federation(lambda: api, member), api.get("crd", "works.work.karmada.io")["spec"]
        deployment, policy = workload("failing-over", [member.name])
        failover = {"decisionConditions": {"tolerationSeconds": 300}, "purgeMode": "Graciously"}
        api.apply(
            deployment,
            policy
            | {"spec": policy["spec"] | {"failover": {"application": failover}, "propagateDeps": True}},
        )
        for series in ("v1.17", "v1.19"):
            releases.load_images(series, host, member)
        time.sleep(max(0, expires - time.monotonic()))
        # Open connections would hide the expiry from the API server until its next start.
        plane.kubectl("delete", "pods", "--selector=app=karmada-apiserver", "--wait=false")
        assert api.run("get", "clusters", "--request-timeout=5s", check=False).returncode

        adopted = plane.run("adopt", "--output=json", timeout=600).json()
        api = plane.api
        with tarfile.open(adopted["backup"]) as backup:
            assert b"failing-over" in backup.extractfile("snapshot.db").read()
        assert (adopted["karmadaVersion"], api.get("crd", "works.work.karmada.io")["spec"]) == (
            "v1.16.8",
            found,
        )
        assert plane.run("certs", "renew", "--output=json", timeout=600).json()["renewed"]
        await_health(plane)
        federation.assert_propagates("renewed")

        skipping = refusal(plane.run("upgrade", "apply", "--to=v1.18", check=False), "Step")
        fedctl(*shlex.split(skipping.partition("at a time: fedctl ")[2]), timeout=900)
        assert versions_running(plane) == {"v1.17.5"}
        assert ("workloadAffinity" in schema(api), "overflowAffinities" in schema(api)) == (True, False)
        upgrade_agent(plane, member)
        await_health(plane)

        assert "cluster-lease-duration" in plane.run("upgrade", "plan", "--output=json").json()["notes"][0]
        kill_once_it_says("[crds] done", fedctl.start("upgrade", "apply", cluster=host))
        resumed = plane.run("upgrade", "apply", "--output=json", timeout=900).json()
        assert (resumed["from"], versions_running(plane), "overflowAffinities" in schema(api)) == (
            "v1.17.5",
            {"v1.18.2"},
            True,
        )
        assert resumed["laggingAgents"] == [{"name": member.name, "agentVersion": "v1.17.5"}]
        upgrade_agent(plane, member)
        await_health(plane)

        blocked = plane.run("upgrade", "apply", "--to=v1.19", check=False)
        commands = re.findall(r"fedctl kubeconfig .*", refusal(blocked, "RemovedValues"))
        assert re.findall(r" patch (\w+)", "".join(commands)) == ["propagationpolicy", "resourcebinding"]
        assert "run the command again" in next_line(blocked)
        for command in commands:
            in_a_shell(fedctl, command)
        plane.run("upgrade", "apply", "--to=v1.19", timeout=900)
        upgrade_agent(plane, member)
        await_health(plane)

        assert versions_running(plane) == {"v1.19.0-rc.0"}
        assert (plane.images()["etcd"], '"Graciously"' in schema(api)) == (
            "registry.k8s.io/etcd:3.6.8-0",
            False,
        )
        assert "--v=3" in command_of(plane, "karmada-scheduler")
        assert eventually(lambda: plane.run("diff").stdout == "")
        federation.assert_propagates("upgraded")
