import tarfile
import time

import pytest

from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support.credentials import answer_to, target_in
from tests.support.enrolment import Line, secret_value
from tests.support.external_etcd import ExternalEtcd
from tests.support.federation import Federation
from tests.support.killing import kill_once_it_says
from tests.support.planes import OFFICIAL_CRDS, needs_official_crds
from tests.support.stand_in_karmadactl import API_SERVER_ARGUMENTS, ETCD_ARGUMENTS

pytestmark = needs_official_crds
NAMESPACE = "karmada-system"


@pytest.fixture
def up(lab):
    started = []
    yield lambda name: started.append(lab.up(name)) or started[-1]
    for cluster in started:
        cluster.down()


# The agent exits at each pause of the API, and the kubelet then waits up to five minutes to restart it.
@pytest.mark.timeout(1800)
def test_a_karmadactl_install_is_adopted_renewed_and_backed_up(up, fedctl, karmadactl, tmp_path):
    host = up("stock")
    custom = (
        "--karmada-scheduler-extra-args=--v=3",
        "--cert-external-dns=karmada.example.com",
        "--port=31443",
    )
    karmadactl("init", "--crds", OFFICIAL_CRDS, *custom, cluster=host, timeout=600)
    old_kubeconfig = Kubectl(karmadactl.data / "karmada-apiserver.config")
    line = Line.from_karmadactl(karmadactl)
    pulling, pushed = up("stock-pulling"), up("stock-pushed")
    fedctl(*line.words, cluster=pulling)
    fedctl("join", pushed.name, "--cluster-kubeconfig", pushed.kubeconfig, cluster=host)
    federation = Federation(lambda: old_kubeconfig, pulling, pushed)
    ca = secret_value(host, NAMESPACE, "karmada-cert", "ca.key")
    uid = old_kubeconfig.get("deployment", "steady")["metadata"]["uid"]
    settings = fedctl("adopt", "--dry-run", "--output=json", cluster=host).json()["settings"]
    assert settings["components"] == {
        "karmadaAPIServer": {"networking": {"port": 31443}},
        "karmadaAggregatedAPIServer": {"resources": {"requests": {"cpu": "100m"}}},
        "karmadaScheduler": {"extraArgs": [{"name": "v", "value": "3"}]},
    }
    assert settings["certificates"]["externalDNS"] == ["karmada.example.com"]
    assert "fedctl" not in host.kubectl("get", "secrets", "--namespace", NAMESPACE, "--output=name")

    for name, arguments in (
        ("statefulset/etcd", ETCD_ARGUMENTS),
        ("deployment/karmada-apiserver", API_SERVER_ARGUMENTS),
    ):
        real = host.get(name, "--namespace", NAMESPACE)["spec"]["template"]["spec"]["containers"][0][
            "command"
        ]
        assert arguments.keys() <= {word[2:].partition("=")[0] for word in real}

    failing = ("--karmada-scheduler-image=registry.invalid/missing:1", "--ignore-preflight-errors=Trial")
    failed = fedctl("adopt", *failing, cluster=host, check=False, timeout=900)
    assert (failed.returncode, "State: the adoption is rolled back" in failed.stderr) == (1, True), failed
    assert "fedctl" not in host.kubectl("get", "secrets", "--namespace", NAMESPACE, "--output=name")
    eventually(lambda: federation.assert_propagates("rolled-back") is None, timeout=120, interval=2)

    fedctl("adopt", cluster=host, timeout=600)

    assert secret_value(host, NAMESPACE, "fedctl-pki", "ca.key") == ca
    assert not host.get("all,secrets", "--namespace", NAMESPACE, "--selector=karmada.io/bootstrapping")[
        "items"
    ]
    assert fedctl("init", "--dry-run", "--output=json", cluster=host).json()["changes"] == []
    fedctl("certs", "renew", cluster=host, timeout=600)
    fedctl("backup", file := tmp_path / "adopted.tar.gz", cluster=host)
    with tarfile.open(file) as archive:
        assert uid.encode() in archive.extractfile("snapshot.db").read()
    fedctl("status", "--wait", cluster=host, timeout=420)
    assert old_kubeconfig.get("deployment", "steady")["metadata"]["uid"] == uid
    federation.assert_propagates("adopted")

    fedctl("certs", "rotate-ca", "--yes", cluster=host, timeout=900)
    assert answer_to(target_in(old_kubeconfig.kubeconfig.read_text())) == 401
    old_kubeconfig.kubeconfig.write_text(fedctl("kubeconfig", cluster=host).stdout)
    federation.assert_propagates("rotated")


def test_an_install_on_a_claim_is_adopted_after_its_certificates_expired(up, fedctl, karmadactl):
    host = up("lapsed")
    storage = ("--etcd-storage-mode=PVC", "--storage-classes-name=local")
    ends = time.monotonic() + 165
    karmadactl(
        "init", "--crds", OFFICIAL_CRDS, *storage, "--cert-validity-period=150s", cluster=host, timeout=600
    )
    old_kubeconfig = Kubectl(karmadactl.data / "karmada-apiserver.config")
    old_kubeconfig.kubectl("create", "configmap", "from-before")
    time.sleep(max(0, ends - time.monotonic()))
    assert "expired" in old_kubeconfig.run("get", "configmaps", check=False).stderr

    adopted = fedctl("adopt", "--output=json", cluster=host, timeout=600).json()

    assert "from-before" in Kubectl(adopted["kubeconfig"]).kubectl("get", "configmaps")
    fedctl("status", cluster=host)


def test_an_install_on_an_external_etcd_is_adopted_by_a_run_that_was_killed(up, fedctl, karmadactl, tmp_path):
    host = up("outsourced")
    with ExternalEtcd(tmp_path, client_certificates=True) as etcd:
        karmadactl("init", "--crds", OFFICIAL_CRDS, *etcd.flags("/stock"), cluster=host, timeout=600)
        old_kubeconfig = Kubectl(karmadactl.data / "karmada-apiserver.config")
        old_kubeconfig.kubectl("create", "configmap", "from-before")

        kill_once_it_says("[stop] done", fedctl.start("adopt", cluster=host))
        assert "an adoption is under way" in fedctl("init", cluster=host, check=False).stderr
        fedctl("adopt", cluster=host, timeout=600)

        assert "from-before" in old_kubeconfig.kubectl("get", "configmaps")
        assert host.get("statefulsets", "--namespace", NAMESPACE)["items"] == []
        fedctl("status", cluster=host)
        fedctl("backup", "--without-data", file := tmp_path / "keys.tar.gz", cluster=host)
        fedctl("deinit", "--purge-data", "--yes", cluster=host)
        fedctl("restore", file, "--yes", cluster=host, timeout=600)
        assert "from-before" in old_kubeconfig.kubectl("get", "configmaps")
