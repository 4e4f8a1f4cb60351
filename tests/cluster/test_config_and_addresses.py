"""One control plane from a config file, taken through each way to reach it."""

import base64
import contextlib
import json

import pytest
import yaml

from tests.lab.images import SHELL_IMAGE
from tests.lab.network import DESK_IP
from tests.lab.waiting import eventually
from tests.support import stand_in_load_balancer as load_balancer
from tests.support.planes import ONLY_THE_API_SERVER, Plane
from tests.support.relay import Relay

DETOUR = "works through the host's API"
CONFIG = """
apiVersion: config.karmada.io/v1alpha1
kind: KarmadaInitConfig
spec:
  images: {helperImage: %(helper)s}
  proxy: {httpsProxy: "http://proxy.test:3128"}
  etcd:
    local:
      <<: &common
        resources: {requests: {cpu: 10m}, limits: {memory: 2Gi}}
        nodeSelector: {kubernetes.io/hostname: %(node)s}
        tolerations: [{key: dedicated, operator: Exists}]
        affinity:
          nodeAffinity:
            requiredDuringSchedulingIgnoredDuringExecution:
              nodeSelectorTerms: [{matchExpressions: [{key: spot, operator: DoesNotExist}]}]
        securityContext: {runAsUser: 1234, fsGroup: 1234, capabilities: {add: [NET_BIND_SERVICE]}}
        labels: {team: platform}
        annotations: {example.com/scrape: "true"}
        env: [{name: GOMAXPROCS, value: "2"}]
        extraMounts: [{name: policy, mountPath: /etc/policy, configMap: {name: policy}}]
        patch: {spec: {template: {spec: {terminationGracePeriodSeconds: 2}}}}
      storageMode: PVC
      storageClassesName: local
  components:
    karmadaAPIServer:
      <<: *common
      extraArgs:
        - {name: audit-policy-file, value: /etc/policy/audit.yaml}
        - {name: audit-log-path, value: "-"}
      serviceAnnotations: {example.com/internal: "true"}
      networking: {serviceType: LoadBalancer}
"""
AUDIT_POLICY = {
    "apiVersion": "audit.k8s.io/v1",
    "kind": "Policy",
    "rules": [{"level": "Metadata", "nonResourceURLs": ["/version"]}],
}


@contextlib.contextmanager
def prepared(fedctl, host):
    """Not yet installed."""
    with Plane(fedctl, host, storage="PVC", always=ONLY_THE_API_SERVER) as plane:
        host.kubectl("create", "namespace", plane.namespace)
        plane.kubectl(
            "create", "configmap", "policy", f"--from-literal=audit.yaml={json.dumps(AUDIT_POLICY)}"
        )
        (fedctl.home / "karmada.yaml").write_text(CONFIG % {"helper": SHELL_IMAGE, "node": host.name})
        yield plane


@pytest.fixture(scope="module")
def installed(fedctl_for_module, host):
    """The load balancer reports its IP only once init waits for it. A test may change how it is published."""
    with prepared(fedctl_for_module, host) as plane, load_balancer.routed_to(host):
        process = plane.fedctl.start(*plane.init_arguments("--config", "karmada.yaml"), cluster=host)
        assert any("waiting for an address" in line for line in process.stderr)
        load_balancer.assign(plane, ip=load_balancer.IP)
        plane.first_progress = process.communicate(timeout=200)[1]
        assert process.returncode == 0, plane.first_progress
        yield plane


@pytest.fixture
def plane(installed):
    """As the file says, at the load balancer's IP."""
    if server_in(installed.kubeconfig) != f"https://{load_balancer.IP}:5443":
        installed.kubectl(
            "patch", "service", "karmada-apiserver", "--patch", '{"spec": {"type": "LoadBalancer"}}'
        )
        load_balancer.assign(installed, ip=load_balancer.IP)
        installed.init("--config", "karmada.yaml")
    return installed


def stored_config(plane):
    return yaml.safe_load(plane.run("config", "view").stdout)


def init_from(plane, document, **options):
    return plane.init("--config", "-", stdin=json.dumps(document), **options)


def server_in(kubeconfig):
    return yaml.safe_load(kubeconfig.read_text())["clusters"][0]["cluster"]["server"]


def answers(api, *flags):
    return eventually(lambda: api.kubectl("get", "--raw=/readyz", *flags)) == "ok"


def test_a_load_balancer_without_an_address_is_named_and_nothing_starts(fedctl, host):
    with prepared(fedctl, host) as plane:
        # The limit is too short for a trial Pod.
        hurried = ("--wait-component-ready-timeout", "1", "--ignore-preflight-errors", "Trial")
        result = plane.init("--config", "karmada.yaml", *hurried, check=False)
        assert (result.returncode, "has no load balancer's address after 1 s" in result.stderr) == (
            1,
            True,
        ), result
        assert "--service-type NodePort" in result.stderr
        assert plane.pods() == []


def test_an_ip_that_arrives_late_is_published_and_certified(plane):
    assert DETOUR not in plane.first_progress
    assert server_in(plane.kubeconfig) == f"https://{load_balancer.IP}:5443"
    assert answers(plane.api)
    assert (
        plane.get("service", "karmada-apiserver")["metadata"]["annotations"]["example.com/internal"] == "true"
    )


@pytest.mark.parametrize("app", ["etcd", "karmada-apiserver"])
def test_every_kind_of_setting_reaches_the_pod(plane, app):
    (pod,) = plane.get("pods", f"--selector=app={app}")["items"]
    metadata, spec, (container,) = pod["metadata"], pod["spec"], pod["spec"]["containers"]
    assert (metadata["labels"]["team"], metadata["annotations"]["example.com/scrape"]) == ("platform", "true")
    assert container["resources"]["limits"] == {"memory": "2Gi"}
    assert spec["nodeSelector"]["kubernetes.io/hostname"] == plane.host.name
    assert {"key": "dedicated", "operator": "Exists"} in spec["tolerations"]
    assert "spot" in json.dumps(spec["affinity"]["nodeAffinity"])
    assert spec["securityContext"]["runAsUser"] == 1234
    assert container["securityContext"]["capabilities"] == {"add": ["NET_BIND_SERVICE"], "drop": ["ALL"]}
    assert {"name": "GOMAXPROCS", "value": "2"} in container["env"]
    assert {"name": "policy", "mountPath": "/etc/policy"} in container["volumeMounts"]
    assert spec["terminationGracePeriodSeconds"] == 2


def test_the_api_server_reads_the_mounted_file_that_an_argument_names(plane):
    plane.api.kubectl("get", "--raw=/version")
    assert '"requestURI":"/version' in plane.kubectl("logs", "deployment/karmada-apiserver")


def test_the_stored_config_fed_back_changes_nothing(plane):
    before = plane.versions()
    assert init_from(plane, stored_config(plane)).stdout.startswith("Nothing to change.")
    assert plane.versions() == before


@pytest.mark.parametrize(
    ("pod", "complaint"),
    [({"dnsPolicyy": "Default"}, "dnsPolicyy"), ({"dnsPolicy": "Sometimes"}, "Sometimes")],
)
def test_a_bad_patch_is_refused_before_anything_changes(plane, pod, complaint):
    before, document = plane.versions(), stored_config(plane)
    document["spec"]["components"]["karmadaAPIServer"]["patch"] = {"spec": {"template": {"spec": pod}}}
    result = init_from(plane, document, check=False)
    assert (result.returncode, complaint in result.stderr) == (3, True), result
    assert plane.versions() == before


def test_the_host_is_reached_at_api_endpoint_as_the_secrets_identity(plane):
    with Relay(DESK_IP, (plane.host.ip, 6443)) as relay:
        plane.kubectl("create", "serviceaccount", "nobody")
        token = plane.kubectl("create", "token", "nobody").strip()
        plane.kubectl("create", "secret", "generic", "weak", f"--from-literal=token={token}")
        admin = yaml.safe_load(plane.host.kubeconfig.read_text())
        admin["clusters"][0]["cluster"] |= {"server": "https://127.0.0.1:1", "tls-server-name": "kubernetes"}
        data = {"kubeconfig": base64.b64encode(json.dumps(admin).encode()).decode()}
        metadata = {"name": "strong", "namespace": plane.namespace}
        plane.host.apply({"apiVersion": "v1", "kind": "Secret", "metadata": metadata, "data": data})

        document = stored_config(plane)
        document["spec"]["hostCluster"] = {"secretRef": {"name": "weak"}}
        refusal = init_from(plane, document, check=False)
        assert (refusal.returncode, "Rights" in refusal.stderr) == (3, True), refusal
        # The Secret's own address leads nowhere.
        document["spec"]["hostCluster"] = {
            "secretRef": {"name": "strong"},
            "apiEndpoint": f"https://{relay.address}",
        }
        assert init_from(plane, document).stdout.startswith("Nothing to change.")


def test_a_load_balancers_host_name_is_published_and_its_old_ip_stays_valid(plane):
    load_balancer.assign(plane, hostname="lb.example.test")
    assert DETOUR in plane.init().stderr
    assert server_in(plane.kubeconfig) == "https://lb.example.test:5443"
    node_port = plane.get("service", "karmada-apiserver")["spec"]["ports"][0]["nodePort"]
    for name in ("lb.example.test", load_balancer.IP):
        assert answers(
            plane.api, f"--server=https://{plane.host.ip}:{node_port}", f"--tls-server-name={name}"
        )


def test_a_cluster_ip_service_opens_no_port_and_publishes_its_name(installed):
    plane, unset = installed, "--unset=karmada-apiserver-advertise-address,advertise-port,port"
    result = plane.init("--service-type", "ClusterIP", unset, "-o", "json")
    service = plane.get("service", "karmada-apiserver")["spec"]
    assert (service["type"], "nodePort" in service["ports"][0]) == ("ClusterIP", False)
    assert result.json()["server"] == f"https://karmada-apiserver.{plane.namespace}.svc.cluster.local:5443"
    assert DETOUR not in result.stderr


def test_the_published_address_and_port_may_differ_from_the_nodes(installed):
    plane = installed
    with Relay(DESK_IP, (plane.host.ip, plane.port)) as relay:
        result = plane.init(
            *("--service-type", "NodePort", "--port", plane.port, "--token-ttl=1h"),
            *("--karmada-apiserver-advertise-address", DESK_IP, "--advertise-port", relay.server_address[1]),
        )
        assert f"fedctl register {relay.address} " in result.stdout
        assert server_in(plane.kubeconfig) == f"https://{relay.address}"
        assert answers(plane.api)
