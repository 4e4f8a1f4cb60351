"""An empty node pulls the official names from the lab's slow registry, and no faster than its limit."""

import json
import sys
import time

import pytest

from tests.lab import images
from tests.lab.slow_registry import SlowRegistry
from tests.lab.waiting import eventually
from tests.support.registries import DOCKER, PASSWORD, USER, Registry

API_SERVER = f"registry.k8s.io/kube-apiserver:{images.KUBE_TAG}"
MEGABITS = 80


@pytest.fixture(scope="module")
def registry(lab, tmp_path_factory):
    held = [image for image in images.kubernetes_images() if API_SERVER in image.names]
    with SlowRegistry(tmp_path_factory.mktemp("registry"), held, megabits=MEGABITS) as server:
        yield server


@pytest.fixture(scope="module")
def node(lab, registry):
    cluster = lab.up("empty", preload=False)
    registry.serve(cluster)
    yield cluster
    cluster.down()


@pytest.fixture
def unused_node(lab, registry):
    with lab.up("unused", preload=False) as cluster:
        registry.serve(cluster)
        yield cluster


def megabits_per_second(node, registry, repository, blob, connections):
    """Of the same blob over all connections together."""
    url = f"https://{registry.address}/v2/{repository}/blobs/{blob['digest']}"
    script = f"""
import time, requests
from concurrent.futures import ThreadPoolExecutor
def size(_):
    return len(requests.get({url!r}, auth={(USER, PASSWORD)!r}, verify={str(registry.ca_file)!r}).content)
started = time.monotonic()
total = sum(ThreadPoolExecutor({connections}).map(size, range({connections})))
print(total, time.monotonic() - started)
"""
    total, seconds = node.on_node(sys.executable, "-c", script).split()
    assert int(total) == blob["size"] * connections
    return int(total) * 8 / 1e6 / float(seconds)


def test_an_empty_node_runs_an_image_under_its_official_name(unused_node, registry):
    node = unused_node
    assert API_SERVER not in node.image_names()
    command = ("--command", "--", "kube-apiserver", "--version")
    started = time.monotonic()
    node.kubectl("run", "version", f"--image={API_SERVER}", "--restart=Never", *command)
    eventually(lambda: "Kubernetes v1." in node.kubectl("logs", "version"), timeout=120)
    assert time.monotonic() - started > registry.size_of(API_SERVER) * 8 / 1e6 / MEGABITS
    assert API_SERVER in node.image_names()


def test_the_kubelet_keeps_its_default_of_one_pull_at_a_time(node):
    settings = json.loads(node.kubectl("get", f"--raw=/api/v1/nodes/{node.name}/proxy/configz"))
    assert settings["kubeletconfig"]["serializeImagePulls"] is True


def test_the_program_keeps_its_file_capability(node):
    container = {
        "name": "version",
        "image": API_SERVER,
        "command": ["kube-apiserver", "--version"],
        "securityContext": {"capabilities": {"drop": ["ALL"]}},
    }
    spec = {"restartPolicy": "Never", "containers": [container]}
    node.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "dropped"}, "spec": spec})
    eventually(lambda: "operation not permitted" in node.kubectl("logs", "dropped"), timeout=120)


def test_connections_share_the_limit_and_other_traffic_is_free_of_it(node, registry, tmp_path):
    data = bytes(5 * 10**6)
    blob = registry.put_blob("zeros", data, DOCKER["layer"])
    assert megabits_per_second(node, registry, "zeros", blob, connections=4) <= MEGABITS
    with Registry(tmp_path) as other:
        blob = other.put_blob("zeros", data, DOCKER["layer"])
        eventually(lambda: megabits_per_second(node, other, "zeros", blob, connections=4) > 1.5 * MEGABITS)
