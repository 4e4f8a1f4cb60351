"""The lab keeps the promises that the other tests rely on."""

import http.server
import json
import os
import signal
import subprocess
import sys
import threading
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import pytest

from tests.lab import bed, images, network, sample_project, volumes
from tests.lab.commands import CommandError, LabError, run
from tests.lab.programs import Karmadactl
from tests.lab.waiting import eventually
from tests.support.lab_pods import pod, start


@pytest.fixture
def desk_url(lab):
    class Greeter(http.server.BaseHTTPRequestHandler):
        def do_GET(self):
            self.send_response(200)
            self.end_headers()
            self.wfile.write(b"from the desk")

    with http.server.HTTPServer((lab.desk_ip, 0), Greeter) as server:
        threading.Thread(target=server.serve_forever).start()
        yield f"http://{lab.desk_ip}:{server.server_port}"
        server.shutdown()


def destinations(routes):
    return {route["dst"] for route in json.loads(routes)}


def test_threads_and_children_are_on_the_desk(lab):
    with ThreadPoolExecutor() as pool:
        assert pool.submit(network.is_inside, lab.desk).result()
    assert destinations(run("ip", "-json", "route").stdout) == {"10.77.0.0/24"}
    assert [name for name in os.environ if name.lower().endswith("_proxy")] == []


def test_a_node_has_no_route_out(host):
    inside = {"10.77.0.0/24", "10.96.0.0/12", "10.244.0.0/24"}
    assert destinations(host.on_node("ip", "-json", "route")) <= inside


def test_the_kubeconfig_is_named_after_the_cluster(host):
    config = json.loads(host.kubectl("config", "view", "--output=json"))
    assert config["current-context"] == "host"
    assert config["clusters"][0]["name"] == "host"
    assert config["clusters"][0]["cluster"]["server"] == f"https://{host.ip}:6443"


def test_a_pod_reaches_services_by_name_and_the_desk(host, created_namespace, desk_url):
    shell = start(host, pod("client", created_namespace))
    assert shell("nc -w 5 kubernetes.default.svc.cluster.local 443 </dev/null && echo open") == "open\n"
    assert shell(f"wget -qO- {desk_url}") == "from the desk"


def test_karmadas_images_are_there_exactly_when_its_programs_are(lab, host):
    has_image = images.karmada_image_name("karmada-scheduler") in host.image_names()
    assert has_image == (lab.karmada_bin is not None)


def test_an_added_image_name_runs(host, created_namespace):
    manifest = pod("renamed", created_namespace)
    manifest["spec"]["containers"][0] |= {"image": "mirror.invalid/shell:1", "imagePullPolicy": "Never"}
    host.add_image_name(images.SHELL_IMAGE, "mirror.invalid/shell:1")
    assert start(host, manifest)("echo running") == "running\n"


def test_only_a_volume_without_a_claim_is_recycled(host, created_namespace):
    claim = {
        "apiVersion": "v1",
        "kind": "PersistentVolumeClaim",
        "metadata": {"name": "data", "namespace": created_namespace},
        "spec": {
            "storageClassName": "local",
            "accessModes": ["ReadWriteOnce"],
            "resources": {"requests": {"storage": "1Gi"}},
        },
    }
    host.apply(claim)
    mounts = [{"name": "data", "mountPath": "/data"}]
    sources = [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]
    start(host, pod("writer", created_namespace, mounts=mounts, volumes=sources))("touch /data/written")
    volume = host.get("pvc", "data", "-n", created_namespace)["spec"]["volumeName"]

    assert volume not in host.recycle_volumes()
    assert host.on_node("ls", volumes.PATHS[volume]) == "written\n"

    host.kubectl("delete", "pod/writer", "pvc/data", "-n", created_namespace)
    assert volume in host.recycle_volumes()
    assert host.on_node("ls", volumes.PATHS[volume]) == ""
    eventually(lambda: host.get("pv", volume)["status"]["phase"] == "Available")


def test_the_life_of_a_cluster_with_its_own_domain_and_no_images(lab, host):
    cluster = lab.up("bare", domain="corp.test", preload=False)
    groups = (cluster.folder / "cgroups").read_text().splitlines()
    try:
        assert cluster.ip != host.ip
        assert [name for name in cluster.image_names() if "etcd" in name or "karmada" in name] == []
        assert "svc.corp.test" in start(cluster, pod("client", "default"))("cat /etc/resolv.conf")
        with pytest.raises(LabError, match="already up"):
            lab.up("bare")

        cluster.freeze()
        with pytest.raises(CommandError, match="did not end within"):
            cluster.run("get", "--raw=/readyz", timeout=2)
        assert host.kubectl("get", "--raw=/readyz") == "ok"
        cluster.thaw()
        eventually(lambda: cluster.kubectl("get", "--raw=/readyz") == "ok")
        cluster.freeze()
    finally:
        cluster.down()
    assert [group for group in groups if Path(group).exists()] == []
    assert not network.exists(cluster.network_namespace)
    assert "bare" not in [each.name for each in lab.clusters()]


def test_karmadactl_gets_scratch_folders(lab, tmp_path, namespace):
    stand_in = tmp_path / "karmadactl"
    stand_in.write_text(f'#!/bin/sh\ntouch /etc/karmada/{namespace} && echo "$@"\n')
    stand_in.chmod(0o755)
    karmadactl = Karmadactl(tmp_path / "home", stand_in, lab.desk)

    said = karmadactl("init").stdout.split()

    assert said == ["init", "-d", str(karmadactl.data), "--karmada-pki", str(karmadactl.pki)]
    assert (karmadactl.etc / namespace).exists()
    assert not Path("/etc/karmada", namespace).exists()


WAITING_TEST = """
import json, pathlib, time

def test_it(lab, host):
    groups = (host.folder / "cgroups").read_text().splitlines()
    namespaces = [f"/run/netns/{name}" for name in (lab.desk, host.network_namespace)]
    traces = {"init": host.init_pid(), "paths": [str(lab.folder), *namespaces, *groups]}
    pathlib.Path("traces.json").write_text(json.dumps(traces))
    time.sleep(300)
"""


@pytest.mark.parametrize(
    "ending", [signal.SIGINT, signal.SIGTERM, signal.SIGKILL], ids=lambda each: each.name
)
def test_a_second_run_leaves_nothing_and_spares_this_one(host, tmp_path, ending):
    sample_project.write(tmp_path, cluster=WAITING_TEST)
    # A shell starts its background jobs with SIGINT ignored, and children inherit that.
    command = ["env", "--default-signal=INT", *sample_project.PYTEST, "--lab"]
    with subprocess.Popen(command, cwd=tmp_path) as second:
        try:
            traces = eventually(lambda: json.loads((tmp_path / "traces.json").read_text()), timeout=200)
            assert all(Path(path).exists() for path in traces["paths"])
        finally:
            second.send_signal(ending)

    eventually(lambda: not Path("/proc", traces["init"], "ns/net").exists())
    if ending is signal.SIGKILL:
        bed.remove_abandoned_runs()
    assert [path for path in traces["paths"] if Path(path).exists()] == []
    assert host.kubectl("get", "--raw=/readyz") == "ok"


def test_a_failure_shows_the_pods_and_events(tmp_path):
    failing = """
def test_it(host):
    host.kubectl("run", "evidence", "--image=absent", "--image-pull-policy=Never")
    host.kubectl("wait", "pod/evidence", "--for=condition=Ready", "--timeout=5s")
"""
    sample_project.write(tmp_path, cluster=failing)
    result = run(*sample_project.PYTEST, "--lab", cwd=tmp_path, check=False, timeout=240)
    attached = result.stdout.partition("- cluster host -")[2]
    assert "NOMINATED NODE" in attached, result
    assert "Successfully assigned default/evidence" in attached


def test_the_demo_without_karmadas_images_installs_the_rest_and_says_so(pytestconfig):
    env = os.environ | {"KARMADA_BIN": "", "KARMADA_REGISTRY": "off"}
    said = run(sys.executable, "-m", "scripts.demo", cwd=pytestconfig.rootpath, env=env, timeout=400).stdout
    assert "PropagationPolicy" in said
    assert "karmada-scheduler" in said.partition("These did not start")[2]
    data = said.partition("--karmada-data ")[2].split()[0]
    assert not Path(data).parent.exists()
