"""Proxies and kubeconfigs mean what they mean to kubectl: a real proxy, a real API server."""

import json
import os
import sys

import pytest
import yaml

from tests.lab.programs import Fedctl
from tests.support.planes import Plane
from tests.support.proxies import PASSWORD, Proxy

API_PORT = 6443
API_NAME = "api.corp.test"
FALLBACK = "works through the host's API"


class WithOwnMounts(Fedctl):
    """Sees files of the test's at paths that belong to the machine."""

    def __init__(self, home, mounts):
        super().__init__(home)
        self._mounts = mounts

    def command(self, args):
        return ["unshare", "--mount", "sh", "-ec", f'{self._mounts}; exec "$@"', "sh", *super().command(args)]


def kubeconfig(host, path, *, user=None, **cluster_fields):
    config = yaml.safe_load(host.kubeconfig.read_text())
    config["clusters"][0]["cluster"] |= {
        key.replace("_", "-"): value for key, value in cluster_fields.items()
    }
    config["users"][0]["user"] = user or config["users"][0]["user"]
    path.write_text(json.dumps(config))
    return path


def fetch_kubeconfig(plane, env, fedctl=None, **options):
    words = ("kubeconfig", "--namespace", plane.namespace)
    return (fedctl or plane.fedctl)(*words, cluster=plane.host, env=env, **options)


def assert_reads_the_plane(plane, env, fedctl=None):
    (cluster,) = yaml.safe_load(fetch_kubeconfig(plane, env, fedctl).stdout)["clusters"]
    assert cluster["cluster"]["server"] == f"https://{plane.host.ip}:{plane.port}"


@pytest.fixture(scope="module")
def first_init(host, fedctl_for_module, tmp_path_factory):
    with Plane(fedctl_for_module, host, storage="emptyDir") as plane:
        with Proxy(tmp_path_factory.mktemp("proxy"), [API_PORT, plane.port]) as proxy:
            result = plane.install(env={"HTTPS_PROXY": proxy.url})
        yield plane, proxy, result


@pytest.fixture(scope="module")
def plane(first_init):
    return first_init[0]


@pytest.fixture(scope="module")
def token(plane):
    plane.kubectl("create", "serviceaccount", "operator")
    account = f"--serviceaccount={plane.namespace}:operator"
    plane.kubectl("create", "clusterrolebinding", plane.namespace, "--clusterrole=cluster-admin", account)
    yield plane.kubectl("create", "token", "operator").strip()
    plane.kubectl("delete", "clusterrolebinding", plane.namespace)


def test_init_reaches_both_servers_through_https_proxy(first_init, host):
    plane, proxy, result = first_init
    assert set(proxy.asked()) == {f"{host.ip}:{API_PORT}", f"{host.ip}:{plane.port}"}
    assert FALLBACK not in result.stderr
    assert plane.api.get("crd", "propagationpolicies.policy.karmada.io")["spec"]["scope"] == "Namespaced"


def assert_init_repairs_through_a_port_forward(plane, proxy, env):
    plane.api.kubectl("delete", "configmap", "cluster-info", "--namespace", "kube-public")
    result = plane.init("--debug", env=env)
    assert FALLBACK in result.stderr
    assert proxy.granted() >= 2
    assert plane.api.get("configmap", "cluster-info", "--namespace", "kube-public")["data"]["kubeconfig"]
    assert PASSWORD not in result.stdout + result.stderr + plane.kubeconfig.read_text()


def test_init_port_forwards_through_a_proxy_that_bars_the_node_port(plane, tmp_path):
    with Proxy(tmp_path, [API_PORT], login=True) as proxy:
        assert_init_repairs_through_a_port_forward(plane, proxy, {"HTTPS_PROXY": proxy.url})


@pytest.mark.parametrize("login", [False, True])
def test_proxy_url_beats_the_variables_and_carries_a_port_forward(plane, host, tmp_path_factory, login):
    with (
        Proxy(tmp_path_factory.mktemp("proxy"), [API_PORT], login=login) as proxy,
        Proxy(tmp_path_factory.mktemp("refusing"), []) as refusing,
    ):
        env = {
            "KUBECONFIG": kubeconfig(host, proxy.folder / "config", proxy_url=proxy.url),
            "HTTPS_PROXY": refusing.url,
            "NO_PROXY": f"{host.ip}:{API_PORT}",
        }
        assert_init_repairs_through_a_port_forward(plane, proxy, env)
    assert set(proxy.asked()) == {f"{host.ip}:{API_PORT}"}
    assert set(refusing.asked()) == {f"{host.ip}:{plane.port}"}


def test_a_wrong_proxy_password_is_named_but_not_shown(plane, tmp_path):
    with Proxy(tmp_path, [API_PORT], login=True) as proxy:
        result = fetch_kubeconfig(
            plane, {"HTTPS_PROXY": proxy.url.replace(PASSWORD, "mistyped")}, check=False
        )
    assert (result.returncode, proxy.granted()) == (1, 0)
    assert f"through the proxy {proxy.address}: the proxy answered '40" in result.stderr
    assert "mistyped" not in result.stderr


def test_no_proxy_passes_by_a_proxy_that_refuses_everything(plane, host, tmp_path):
    (tmp_path / "hosts").write_text(f"{host.ip} {API_NAME}\n")
    fedctl = WithOwnMounts(tmp_path / "home", f"mount --bind {tmp_path}/hosts /etc/hosts")
    named = kubeconfig(
        host, tmp_path / "config", server=f"https://{API_NAME}:{API_PORT}", tls_server_name="kubernetes"
    )
    with Proxy(tmp_path, []) as proxy:
        env = {"HTTPS_PROXY": proxy.url}
        assert_reads_the_plane(plane, env | {"NO_PROXY": "example.test, 10.77.0.0/24"})
        assert_reads_the_plane(plane, env | {"no_proxy": ".corp.test", "KUBECONFIG": named}, fedctl)
        assert proxy.asked() == []
        near_miss = env | {"NO_PROXY": "orp.test,10.78.0.0/24", "KUBECONFIG": named}
        assert "the proxy answered '403" in fetch_kubeconfig(plane, near_miss, fedctl, check=False).stderr
        assert (set(proxy.asked()), proxy.granted()) == ({f"{API_NAME}:{API_PORT}"}, 0)


def test_several_files_merge_and_the_first_to_set_a_value_wins(plane, host, token, tmp_path):
    (tmp_path / "team").mkdir()
    (tmp_path / "team/token").write_text(token)
    parts = {
        "choice": {"current-context": "work"},
        "team/user": {"users": [{"name": "ada", "user": {"tokenFile": "token"}}]},
        "rest": {
            "current-context": "missing",
            "contexts": [{"name": "work", "context": {"cluster": host.name, "user": "ada"}}],
            "users": [{"name": "ada", "user": {"token": "stale"}}],
            "clusters": yaml.safe_load(host.kubeconfig.read_text())["clusters"],
        },
    }
    for name, content in parts.items():
        (tmp_path / name).write_text(json.dumps({"apiVersion": "v1", "kind": "Config"} | content))
    assert_reads_the_plane(
        plane, {"KUBECONFIG": os.pathsep.join(str(tmp_path / name) for name in ("absent", *parts))}
    )


def test_a_credential_plugin_logs_in_and_its_failure_is_shown(plane, host, token, tmp_path):
    version = "client.authentication.k8s.io/v1"
    answer = json.dumps({"apiVersion": version, "kind": "ExecCredential", "status": {"token": token}})

    def env_with(script):
        plugin = {
            "apiVersion": version,
            "interactiveMode": "Never",
            "command": sys.executable,
            "args": ["-c", script],
        }
        return {"KUBECONFIG": kubeconfig(host, tmp_path / "config", user={"exec": plugin})}

    assert_reads_the_plane(plane, env_with(f"print({answer!r})"))
    failure = fetch_kubeconfig(plane, env_with("raise SystemExit('session expired')"), check=False)
    assert (failure.returncode != 0, "session expired" in failure.stderr) == (True, True), failure
    assert "anonymous" not in failure.stderr


def test_in_a_pod_the_service_account_is_used(plane, host, token, tmp_path):
    account = tmp_path / "run/secrets/kubernetes.io/serviceaccount"
    account.mkdir(parents=True)
    files = {"token": token, "namespace": plane.namespace, "ca.crt": (host.folder / "pki/ca.crt").read_text()}
    for name, text in files.items():
        (account / name).write_text(text)
    fedctl = WithOwnMounts(tmp_path / "home", f"mount --no-mtab --bind {tmp_path}/run /var/run")
    env = {"KUBECONFIG": None, "KUBERNETES_SERVICE_HOST": host.ip, "KUBERNETES_SERVICE_PORT": API_PORT}
    assert_reads_the_plane(plane, env, fedctl)
