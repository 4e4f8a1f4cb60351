"""`why`, `drain`, `get` and `kubeconfig --member` on a control plane that karmadactl installed."""

from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support.enrolment import Line
from tests.support.fixes import in_a_shell, next_line
from tests.support.placing import (
    EVENLY,
    PULL,
    PUSH,
    command_in,
    deployment,
    namespace_object,
    policy,
    ready_replicas,
)
from tests.support.planes import OFFICIAL_CRDS, needs_official_crds

pytestmark = needs_official_crds


def test_explaining_reading_and_draining_need_only_the_hosts_kubeconfig(lab, fedctl, karmadactl, tmp_path):
    with lab.up("stock-host") as host, lab.up(PULL) as pull, lab.up(PUSH, preload=False) as push:
        settings = ("--etcd-storage-mode", "emptyDir", "--crds", OFFICIAL_CRDS)
        karmadactl("init", *settings, "--kubeconfig", host.kubeconfig, cluster=host, timeout=400)
        api = Kubectl(karmadactl.data / "karmada-apiserver.config")
        fedctl(*Line.from_karmadactl(karmadactl).words, cluster=pull)
        fedctl("join", PUSH, "--cluster-kubeconfig", push.kubeconfig, cluster=host)

        def await_replicas(*shares):
            eventually(lambda: (ready_replicas(pull, "shop"), ready_replicas(push, "shop")) == shares, 150, 1)

        def why(**options):
            return fedctl("why", "deploy/web", "-n", "shop", "--member", PUSH, cluster=host, **options)

        fedctl("cordon", PUSH, cluster=host)
        web = deployment("shop", replicas=2)
        api.apply(namespace_object("shop"), policy(web, {"replicaScheduling": EVENLY}), web)
        await_replicas(2, None)
        for says in ("unschedulable:NoSchedule", "a new one would be east (1), west (1)"):
            result = why(check=False)
            assert says in result.stderr
            in_a_shell(fedctl, command_in(next_line(result)))
        await_replicas(1, 1)
        eventually(lambda: "No link is broken." in why().stdout)

        pods = fedctl("get", "pods", "-n", "shop", "-s", "members", "--no-headers", cluster=host).stdout
        assert sorted(line.split()[1] for line in pods.splitlines()) == [PULL, PUSH]
        (tmp_path / "config").write_text(fedctl("kubeconfig", "--member", PUSH, cluster=host).stdout)
        assert Kubectl(tmp_path / "config").kubectl("get", "nodes", "--output=name") == f"node/{PUSH}\n"

        fedctl("drain", PULL, "--yes", cluster=host)
        assert (ready_replicas(pull, "shop"), ready_replicas(push, "shop")) == (None, 2)
