"""A lab cluster of three nodes: one Pod network, and nodes that can be lost."""

import pytest
import requests

from tests.lab import images
from tests.lab.waiting import eventually
from tests.support.lab_pods import pod, start

PORT = 30080
# Answers every request with the address that it came from.
SERVER = """
mkdir -p /tmp/cgi-bin && cd /tmp
printf '#!/bin/sh\\necho\\necho $REMOTE_ADDR\\n' >cgi-bin/peer && chmod +x cgi-bin/peer
exec httpd -f -p 0.0.0.0:80
"""


@pytest.fixture(scope="module")
def three(lab):
    with lab.up("three", nodes=3, preload=False) as cluster:
        server = pod("server", "default", nodeName=cluster.nodes[2].name)
        server["metadata"]["labels"] = {"app": "server"}
        server["spec"]["containers"][0]["command"] = ["sh", "-c", SERVER]
        start(cluster, server)
        cluster.kubectl("create", "service", "nodeport", "server", "--tcp=80", f"--node-port={PORT}")
        yield cluster


def client_on(cluster, node):
    return start(cluster, pod(f"client-{node.number}", "default", nodeName=node.name))


def ask(node):
    return requests.get(f"http://{node.ip}:{PORT}/cgi-bin/peer", timeout=1).ok


def readiness(cluster, node):
    conditions = cluster.get("node", node.name)["status"]["conditions"]
    return next(entry["status"] for entry in conditions if entry["type"] == "Ready")


def test_a_pod_keeps_its_address_on_the_way_to_another_node(three):
    shell = client_on(three, three.nodes[0])
    client, server = (three.get("pod", name)["status"]["podIP"] for name in ("client-1", "server"))
    for target in (server, "server"):
        assert eventually(lambda target=target: shell(f"wget -qO- {target}/cgi-bin/peer")).strip() == client


def test_every_node_serves_node_ports_and_has_volumes_and_images(three):
    for node in three.nodes:
        eventually(lambda node=node: ask(node))
    terms = [
        item["spec"]["nodeAffinity"]["required"]["nodeSelectorTerms"] for item in three.get("pv")["items"]
    ]
    assert {term["matchExpressions"][0]["values"][0] for (term,) in terms} == {
        "three-1",
        "three-2",
        "three-3",
    }
    three.add_image_name(images.SHELL_IMAGE, "mirror.invalid/shell:1")
    assert "mirror.invalid/shell:1" in three.nodes[2].on_node("ctr", "-n=k8s.io", "images", "list")


def test_the_cluster_outlives_a_node_which_returns_with_its_disk_or_is_removed(three):
    first, second, _ = three.nodes
    shell = client_on(three, second)
    client_on(three, first)
    first.on_node("touch", "/var/lib/kept")

    first.stop()
    with pytest.raises(requests.ConnectionError):
        ask(first)
    assert eventually(lambda: shell("wget -qO- server/cgi-bin/peer"))
    eventually(lambda: readiness(three, first) == "Unknown", 40, 1)

    first.start()
    assert readiness(three, first) == "True"
    assert "kept" in first.on_node("ls", "/var/lib").split()
    assert "kept" not in second.on_node("ls", "/var/lib").split()
    eventually(lambda: three.kubectl("exec", "client-1", "--", "wget", "-qO-", "server/cgi-bin/peer"))

    first.remove()
    assert three.kubectl("get", "nodes", "--output=name").split() == ["node/three-2", "node/three-3"]
