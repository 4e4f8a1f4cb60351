"""A cloud replaces the node with etcd's data and the published address. Each advice is followed as printed."""

from tests.lab.waiting import eventually
from tests.support import stand_in_load_balancer as balancer
from tests.support.enrolment import Line, assert_runs_a_deployment
from tests.support.fixes import follow, node_warnings, refusal
from tests.support.planes import Plane


def test_the_advice_brings_the_federation_back_and_then_off_the_nodes_address(fedctl, lab):
    with lab.up("cloud", nodes=3, admission="gke") as host, lab.up("east") as member:
        plane = Plane(fedctl, host, karmada=True, namespace="karmada-system")
        line = Line.printed_in(fedctl("init", "--etcd-storage-mode=hostPath", cluster=host).stdout)
        fedctl(*line.words, cluster=member)
        plane.api.kubectl("create", "configmap", "from-before")
        plane.run("backup", "saved.tar.gz")
        (node,) = (
            entry for entry in host.nodes if entry.name == plane.get("pod", "etcd-0")["spec"]["nodeName"]
        )
        assert line.address.startswith(f"{node.ip}:")

        node.remove()
        assert "restore the latest backup" in refusal(plane.init(check=False), "EtcdNode")
        findings = plane.run("status", "--output=json", check=False).json()["findings"]
        first = next(entry for entry in findings if entry["level"] == "broken")
        follow(first["next"], fedctl, host, "--yes", FILE="saved.tar.gz")
        assert "from-before" in plane.api.kubectl("get", "configmaps")
        assert "no" not in node_warnings(plane)

        line = Line.printed_in(fedctl("token", "create", "--print-register-command", cluster=host).stdout)
        fedctl(*line.words, "--replace", cluster=member)
        assert_runs_a_deployment(plane.api, member, member.name)

        with balancer.routed_to(host.running_nodes[0]):
            moving = fedctl.start(*node_warnings(plane)["members"].split()[1:], cluster=host)
            eventually(lambda: plane.get("service", "karmada-apiserver")["spec"]["type"] == "LoadBalancer")
            balancer.assign(plane, ip=balancer.IP)
            said = moving.communicate(timeout=300)
            assert moving.returncode == 0, said
            follow(node_warnings(plane)["etcd's"], fedctl, host, "--yes", FILE="later.tar.gz", CLASS="local")
            assert node_warnings(plane) == {}
            assert "from-before" in plane.api.kubectl("get", "configmaps")
