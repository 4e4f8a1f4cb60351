"""Each check of the host refuses without changing anything, and becomes a warning when ignored."""

import http.client
import json
import ssl
import threading
import time
from contextlib import closing, contextmanager
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer

import pytest

from tests.support.planes import ONLY_THE_API_SERVER, Plane

CONTROL_PLANE_TAINT = "node-role.kubernetes.io/control-plane:NoSchedule"


@pytest.fixture
def plane(fedctl, host):
    """Never installed."""
    plane = Plane(fedctl, host)
    yield plane
    host.kubectl("delete", "namespace", plane.namespace, "--ignore-not-found", "--wait=false")


@pytest.fixture
def in_namespace(plane):
    plane.host.kubectl("create", "namespace", plane.namespace)
    return plane


def footprint(plane):
    namespace = plane.host.kubectl("get", "namespace", plane.namespace, "--ignore-not-found", "-o=yaml")
    return namespace, namespace and plane.versions(), list(plane.fedctl.home.rglob("*.config"))


def refusal(plane, *flags):
    before = footprint(plane)
    result = plane.install(*flags, check=False)
    assert result.returncode == 3, result
    assert "State: nothing was changed" in result.stderr
    assert footprint(plane) == before
    return result.stderr


def assert_fails_until_ignored(plane, causes, *flags):
    """`causes` gives, for each check that must fail, how its message begins."""
    error = refusal(plane, *flags)
    names = error.rpartition("--ignore-preflight-errors ")[2].strip()
    assert set(names.split(",")) == causes.keys(), error
    lowered = plane.install(*flags, "--ignore-preflight-errors", names, "--dry-run")
    assert "would create" in lowered.stdout
    for name, cause in causes.items():
        assert f"[{name}] {cause}" in error
        assert f"Warning: [{name}] {cause}" in lowered.stderr
    return error


def write_kubeconfig(path, cluster, user):
    context = {"name": "it", "context": {"cluster": "it", "user": "it"}}
    entries = {"clusters": [{"name": "it", "cluster": cluster}], "users": [{"name": "it", "user": user}]}
    path.write_text(json.dumps({"current-context": "it", "contexts": [context], **entries}))
    return "--kubeconfig", path


def test_all_problems_are_reported_together(in_namespace):
    plane = in_namespace
    plane.storage = "PVC"
    plane.kubectl("create", "service", "nodeport", "shop", "--tcp=80", f"--node-port={plane.port}")
    plane.kubectl("create", "secret", "generic", "opaque")
    (plane.fedctl.home / "karmada-apiserver.config").write_text("someone's")
    causes = {
        "NodePort": f"NodePort {plane.port} belongs to Service {plane.namespace}/shop",
        "StorageClass": "there is no StorageClass 'locl'; did you mean 'local'?",
        "PullSecrets": f"the pull Secret {plane.namespace}/absent does not exist",
        "PriorityClass": "there is no PriorityClass 'urgent'",
        "Domain": "the cluster's DNS domain is cluster.local, not corp.test",
        "LocalFiles": f"{plane.fedctl.home}/karmada-apiserver.config exists, and fedctl did not write it",
    }
    flags = (
        *("--storage-classes-name", "locl", "--image-pull-secrets", "absent,opaque"),
        *("--etcd-priority-class", "urgent", "--host-cluster-domain", "corp.test", "--karmada-data", "."),
    )
    assert "opaque is of type Opaque" in assert_fails_until_ignored(plane, causes, *flags)
    assert (plane.fedctl.home / "karmada-apiserver.config").read_text() == "someone's"

    rest = refusal(plane, *flags, "--ignore-preflight-errors", "nodeport").partition("Error:")[2]
    assert ("[NodePort]" in rest, "[Domain]" in rest) == (False, True)


def test_a_real_pull_secret_passes(in_namespace):
    login = ("--docker-server=registry.invalid", "--docker-username=u", "--docker-password=p")
    in_namespace.kubectl("create", "secret", "docker-registry", "pull", *login)
    assert "PullSecrets" not in in_namespace.install("--image-pull-secrets", "pull", "--dry-run").stderr


def test_a_port_outside_the_clusters_range(plane):
    assert "--port 8443 is outside the range of NodePorts, 30000-32767" in refusal(plane, "--port", "8443")


def test_a_restricted_namespace_forbids_host_path(in_namespace):
    plane = in_namespace
    plane.host.kubectl("label", "namespace", plane.namespace, "pod-security.kubernetes.io/enforce=restricted")
    error = assert_fails_until_ignored(plane, {"PodSecurity": "the namespace enforces the restricted"})
    assert "--etcd-storage-mode PVC" in error


def test_objects_of_others_under_our_names_stop_it_whatever_is_ignored(in_namespace):
    plane = in_namespace
    plane.kubectl("create", "secret", "generic", "etcd-cert", "--from-literal=a=b")
    plane.kubectl("create", "service", "clusterip", "karmada-webhook", "--tcp=80")
    error = refusal(plane, "--ignore-preflight-errors", "all", "--skip-phases", "preflight")
    assert f"Secret {plane.namespace}/etcd-cert" in error
    assert f"Service {plane.namespace}/karmada-webhook" in error
    assert "--ignore-preflight-errors" not in error

    before = plane.versions()
    plane.run("deinit", "--purge-data", "--yes")
    assert plane.versions() == before


def as_account(plane, folder):
    plane.kubectl("create", "serviceaccount", "limited")
    cluster = {
        "server": f"https://{plane.host.ip}:6443",
        "certificate-authority": f"{plane.host.folder}/pki/ca.crt",
    }
    token = plane.kubectl("create", "token", "limited").strip()
    return write_kubeconfig(folder / "limited", cluster, {"token": token})


def grant(plane, *role):
    plane.kubectl(
        "create",
        "rolebinding",
        f"grant-{time.monotonic_ns()}",
        *role,
        f"--serviceaccount={plane.namespace}:limited",
    )


def test_missing_rights_are_listed(in_namespace, tmp_path):
    plane = in_namespace
    account = as_account(plane, tmp_path)
    deployments = f"get, list, watch, create, patch, delete: deployments in {plane.namespace}"
    assert deployments in refusal(plane, *account)

    plane.kubectl("create", "role", "secrets", "--verb=*", "--resource=secrets")
    grant(plane, "--role=secrets")
    error = refusal(plane, *account)
    assert (deployments in error, ": secrets in" in error) == (True, False)

    grant(plane, "--clusterrole=view")
    plane.storage = "PVC"
    address = ("--karmada-apiserver-advertise-address", plane.host.ip)
    flags = (*account, *address, "--karmada-apiserver-replicas", "2")
    error = assert_fails_until_ignored(plane, {"Rights": "this kubeconfig lacks permissions"}, *flags)
    assert "create, patch, delete: poddisruptionbudgets in" in error


def test_the_administrator_of_one_namespace_can_install_and_purge(in_namespace, tmp_path):
    plane = in_namespace
    plane.storage, plane.always = "PVC", ONLY_THE_API_SERVER
    account = as_account(plane, tmp_path)
    grant(plane, "--clusterrole=admin")
    assert "pass --karmada-apiserver-advertise-address" in refusal(plane, *account)
    with plane:
        installed = plane.install(*account, "--karmada-apiserver-advertise-address", plane.host.ip)
        assert "Warning: [NodePort] not checked" in installed.stderr
        assert plane.api.kubectl("get", "--raw=/readyz") == "ok"
        plane.run("deinit", "--purge-data", "--yes", *account)
        assert plane.versions() == {}


@contextmanager
def old_and_late(host):
    """The URL of a relay to the host, which tells of a version and a time that no real one here can have."""
    tls = ssl.create_default_context(cafile=host.folder / "pki/ca.crt")
    tls.load_cert_chain(host.folder / "pki/admin.pem")

    class Relay(BaseHTTPRequestHandler):
        def relay(self):
            body = self.rfile.read(int(self.headers.get("Content-Length", 0)))
            with closing(http.client.HTTPSConnection(host.ip, 6443, context=tls, timeout=10)) as upstream:
                upstream.request(
                    self.command, self.path, body, {"Content-Type": self.headers.get("Content-Type", "")}
                )
                answer = upstream.getresponse()
                content = b'{"gitVersion": "v1.19.16"}' if self.path.startswith("/version") else answer.read()
            self.send_response_only(answer.status)
            self.send_header("Date", formatdate(time.time() - 2 * 3600, usegmt=True))
            self.send_header("Content-Type", "application/json")
            self.send_header("Content-Length", str(len(content)))
            self.send_header("Connection", "close")
            self.end_headers()
            self.wfile.write(content)

        do_GET = do_POST = relay  # noqa: N815

    class Server(ThreadingHTTPServer):
        request_queue_size = 64

    with Server(("127.0.0.1", 0), Relay) as server:
        threading.Thread(target=server.serve_forever).start()
        try:
            yield f"http://127.0.0.1:{server.server_port}"
        finally:
            server.shutdown()


def test_an_old_cluster_with_a_wrong_clock(plane, tmp_path):
    with old_and_late(plane.host) as url:
        causes = {
            "Version": "the host cluster runs Kubernetes v1.19.16",
            "Clock": "this machine's clock is 2h",
        }
        assert_fails_until_ignored(plane, causes, *write_kubeconfig(tmp_path / "relay", {"server": url}, {}))


@pytest.fixture(scope="module")
def unusual(lab):
    """A cluster with another DNS domain, whose one node is kept for the control plane."""
    cluster = lab.up("unusual", domain="corp.test")
    cluster.kubectl("taint", "node", cluster.name, CONTROL_PLANE_TAINT)
    yield cluster
    cluster.down()


@pytest.fixture
def unfit(unusual):
    unusual.kubectl("cordon", unusual.name)
    unusual.kubectl("taint", "node", unusual.name, "gpu=only:NoSchedule")
    yield unusual
    unusual.kubectl("taint", "node", unusual.name, "gpu-")
    unusual.kubectl("uncordon", unusual.name)


def test_each_objection_to_a_node_is_given(fedctl, unfit):
    error = assert_fails_until_ignored(Plane(fedctl, unfit), {"EtcdNode": "no node can hold etcd's data"})
    assert "unusual is cordoned, has the taint gpu=only:NoSchedule\n" in error


def test_data_never_goes_to_a_node_outside_the_selector(plane):
    selector = ("--etcd-node-selector-labels", "disk=fast")
    error = refusal(plane, *selector, "--ignore-preflight-errors", "all", "--skip-phases", "preflight")
    assert "host lacks the label disk=fast" in error
    assert "--ignore-preflight-errors" not in error


def test_a_control_plane_taint_is_tolerated_and_the_dns_domain_is_found(fedctl, unusual):
    plane = Plane(fedctl, unusual)
    node = unusual.get("node", unusual.name)["metadata"]["labels"]
    assert "Warning" not in plane.install().stderr
    assert plane.restarts() == {"etcd": 0, "karmada-apiserver": 0, "kube-controller-manager": 0}
    assert f"etcd-client.{plane.namespace}.svc.corp.test" in json.dumps(
        plane.get("deployment", "karmada-apiserver")
    )
    assert unusual.get("node", unusual.name)["metadata"]["labels"] == node
