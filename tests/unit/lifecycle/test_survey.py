"""Reading objects of karmadactl's shape back into settings and keys."""

from datetime import timedelta

import pytest

from fedctl.base.errors import RefusedError
from fedctl.cert import issue
from fedctl.cert.pki import issue_pair
from fedctl.cert.table import leaf
from fedctl.config.load.validation import validate
from fedctl.config.releases import Release
from fedctl.lifecycle.adopt import survey

NODE = "192.0.2.10"
STANDARD_NAMES = ["localhost", "kubernetes.default", "*.karmada-system.svc", "127.0.0.1", "10.254.0.1"]
KUBECONFIG = "--kubeconfig=/etc/karmada/config/karmada.config"
STOCK = {
    "etcd": ("registry.k8s.io/etcd:3.6.0-0", "--name=$(POD_NAME)", "--snapshot-count=10000"),
    "karmada-apiserver": (
        "registry.k8s.io/kube-apiserver:v1.34.1",
        "--allow-privileged=true",
        "--client-ca-file=/etc/karmada/pki/ca.crt",
        "--etcd-servers=https://etcd-0.etcd:2379",
        "--runtime-config=",
        "--service-account-issuer=https://kubernetes.default.svc.host.test",
    ),
    "kube-controller-manager": ("registry.k8s.io/kube-controller-manager:v1.34.1", KUBECONFIG, "--v=4"),
    **{
        f"karmada-{name}": (f"docker.io/karmada/karmada-{name}:v1.18.1", KUBECONFIG, "--bind-address=0.0.0.0")
        for name in ("aggregated-apiserver", "controller-manager", "scheduler", "webhook")
    },
}
ON_A_NODE = {"local": {"storageMode": "hostPath", "dataPath": "/var/lib/karmada-etcd"}}


def workload(name, image, *arguments):
    container = {
        "name": name,
        "image": image,
        "imagePullPolicy": "IfNotPresent",
        "command": [f"/bin/{name}", *arguments],
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "resources": {},
        "volumeMounts": [{"name": "certs", "mountPath": "/etc/karmada/pki"}],
    }
    pod = {
        "containers": [container],
        "priorityClassName": "system-node-critical",
        "affinity": {"podAntiAffinity": {"requiredDuringSchedulingIgnoredDuringExecution": []}},
        "tolerations": [{"effect": "NoExecute", "operator": "Exists"}],
        "volumes": [{"name": "certs", "secret": {"secretName": "karmada-cert"}}],
    }
    return {"spec": {"replicas": 1, "template": {"spec": pod}}}


def serving_certificate(*names):
    authority = issue.new_authority("karmada", issue.new_key())
    return issue_pair(leaf("apiserver"), authority, timedelta(hours=1), [*STANDARD_NAMES, *names])


def pod(found, name):
    return found.workloads[name]["spec"]["template"]["spec"]


def container(found, name):
    return pod(found, name)["containers"][0]


@pytest.fixture
def found():
    pairs = ("ca", "front-proxy-ca", "etcd-ca", "etcd-client", "karmada")
    files = {f"{name}.{end}": f"<{name}.{end}>" for name in pairs for end in ("crt", "key")}
    workloads = {name: workload(name, *rest) for name, rest in STOCK.items()}
    service = {"metadata": {}, "spec": {"type": "NodePort", "ports": [{"port": 5443, "nodePort": 32443}]}}
    found = survey.Found(workloads, service, files | serving_certificate(NODE), [NODE])
    pod(found, "etcd")["volumes"].append({"name": "etcd-data", "hostPath": {"path": "/var/lib/karmada-etcd"}})
    return found


def settings_of(found, version=""):
    settings = survey.settings_of(found, survey.release_of(found, version))
    verdict = validate(settings)
    assert verdict.wrong_values + verdict.conflicts == []
    return {key: value for key, value in settings.items() if value}


def test_a_stock_install_keeps_its_versions_and_needs_only_its_place_and_address(found):
    assert (survey.release_of(found, ""), found.domain) == (
        Release("v1.18.1", "v1.34.1", "3.6.0-0"),
        "host.test",
    )
    assert settings_of(found) == {
        "etcd": ON_A_NODE,
        "certificates": {"externalIP": [NODE]},
        "components": {"karmadaAPIServer": {"networking": {"port": 32443}}},
    }


def test_the_cas_and_the_token_signing_key_are_kept_and_no_leaf(found):
    authorities = [f"{name}.{end}" for name in ("ca", "front-proxy-ca", "etcd-ca") for end in ("crt", "key")]
    assert survey.keys_of(found) == {file: f"<{file}>" for file in authorities} | {"sa.key": "<karmada.key>"}


@pytest.mark.parametrize(
    ("members", "volume", "local"),
    [(1, "emptyDir", None), (3, "emptyDir", {"storageMode": "PVC", "replicas": 3})],
)
def test_an_empty_dir_or_several_members_are_copied(found, members, volume, local):
    assert not found.is_copied
    found.workloads["etcd"]["spec"]["replicas"] = members
    pod(found, "etcd")["volumes"] = [{"name": "etcd-data", volume: {}}]
    settings = survey.settings_of(found, survey.release_of(found, ""))
    assert (found.is_copied, settings.get("etcd", {}).get("local") or None) == (True, local)


def test_a_claim_keeps_its_class_and_size(found):
    claim = {"storageClassName": "fast", "resources": {"requests": {"storage": "8Gi"}}}
    found.workloads["etcd"]["spec"]["volumeClaimTemplates"] = [{"spec": claim}]
    assert settings_of(found)["etcd"] == {
        "local": {"storageMode": "PVC", "storageClassesName": "fast", "pvcSize": "8Gi"}
    }


def test_an_external_etcd_keeps_its_servers_and_prefix(found):
    del found.workloads["etcd"], found.files["etcd-ca.key"]
    servers = ["https://a.test:2379", "https://b.test:2379"]
    command = container(found, "karmada-apiserver")["command"]
    command.remove("--etcd-servers=https://etcd-0.etcd:2379")
    command += [*(f"--etcd-servers={server}" for server in servers), "--etcd-prefix=/k"]
    assert settings_of(found)["etcd"] == {"external": {"endpoints": servers, "keyPrefix": "/k"}}


def test_what_the_user_changed_on_a_component_is_kept(found):
    limits, variable = {"limits": {"memory": "1Gi"}}, {"name": "GOGC", "value": "50"}
    scheduler = container(found, "karmada-scheduler")
    scheduler["command"] += ["--v=6", "--enable-pprof"]
    scheduler["volumeMounts"].append({"name": "policy", "mountPath": "/etc/policy"})
    scheduler.update(resources=limits, env=[*scheduler["env"], variable], image="reg.test/own:1")
    pod(found, "karmada-scheduler")["volumes"].append({"name": "policy", "configMap": {"name": "policy"}})
    pod(found, "karmada-scheduler").update(nodeSelector={"pool": "a"}, priorityClassName="high")
    found.workloads["karmada-scheduler"]["spec"]["replicas"] = 2
    assert settings_of(found)["components"]["karmadaScheduler"] == {
        "image": "reg.test/own:1",
        "replicas": 2,
        "priorityClass": "high",
        "extraArgs": [{"name": "v", "value": "6"}, {"name": "enable-pprof"}],
        "resources": limits,
        "nodeSelector": {"pool": "a"},
        "env": [variable],
        "extraMounts": [{"name": "policy", "configMap": {"name": "policy"}, "mountPath": "/etc/policy"}],
    }


def test_a_private_registry_becomes_one_setting(found):
    for name, (image, *_) in STOCK.items():
        container(found, name)["image"] = f"reg.test:5000/all/{image.rpartition('/')[2]}"
    pod(found, "karmada-apiserver")["imagePullSecrets"] = [{"name": "login"}]
    settings = settings_of(found)
    assert settings["images"] == {
        "privateRegistry": {"registry": "reg.test:5000/all"},
        "imagePullSecrets": ["login"],
    }
    assert (list(settings["components"]), settings["etcd"]) == (["karmadaAPIServer"], ON_A_NODE)


def test_the_certificates_names_stay_and_an_address_that_is_no_nodes_is_published(found):
    found.files.update(serving_certificate("karmada.example.com", "203.0.113.7"))
    settings = settings_of(found)
    assert settings["certificates"] == {"externalDNS": ["karmada.example.com"], "externalIP": ["203.0.113.7"]}
    assert settings["components"]["karmadaAPIServer"]["advertiseAddress"] == "203.0.113.7"


def test_an_add_on_stays_enabled(found):
    found.workloads["karmada-search"] = workload("karmada-search", "docker.io/karmada/karmada-search:v1.18.1")
    assert list(settings_of(found)["addons"].values()) == [{"enabled": True}]


def test_a_tag_that_is_no_version_needs_the_version_given_and_stays(found):
    container(found, "karmada-controller-manager")["image"] = image = "docker.io/karmada/manager:latest"
    with pytest.raises(RefusedError, match="pass --karmada-version"):
        settings_of(found)
    assert settings_of(found, "v1.18.1")["components"]["karmadaControllerManager"] == {"image": image}


@pytest.mark.parametrize(
    ("spoil", "cause"),
    [
        (lambda f: pod(f, "karmada-apiserver").update(hostNetwork=True), "on the node's network"),
        (lambda f: container(f, "karmada-controller-manager").update(image="a/b:v1.20.0"), "not v1.20.0"),
        (
            lambda f: f.workloads["etcd"]["spec"].update(
                persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"}
            ),
            "would delete its PVCs",
        ),
        (lambda f: pod(f, "karmada-webhook")["containers"].append({"name": "side"}), "added by hand"),
        (lambda f: container(f, "karmada-controller-manager").update(image="a/b:v1.12.0"), "not v1.12.0"),
        (lambda f: f.files.update({"ca.key": ""}), "lacks ca.key"),
    ],
)
def test_what_adoption_would_lose_is_refused(found, spoil, cause):
    spoil(found)
    with pytest.raises(RefusedError, match=rf"cannot be adopted: .*{cause}"):
        survey.keys_of(found) and settings_of(found)


def test_a_repeated_argument_keeps_all_its_values_in_order(found):
    container(found, "karmada-apiserver")["command"] += [
        "--service-account-issuer=https://old.test",
        "--service-account-key-file=/etc/karmada/pki/karmada.key",
        "--service-account-key-file=/etc/old/sa.pub",
        "--max-requests-inflight=500",
        "--max-requests-inflight=600",
    ]
    assert found.domain == "host.test"
    assert settings_of(found)["components"]["karmadaAPIServer"]["extraArgs"] == [
        {"name": "service-account-issuer", "value": "https://kubernetes.default.svc.host.test"},
        {"name": "service-account-issuer", "value": "https://old.test"},
        {"name": "service-account-key-file", "value": "/etc/karmada/pki/sa.pub"},
        {"name": "service-account-key-file", "value": "/etc/old/sa.pub"},
        {"name": "max-requests-inflight", "value": "600"},
    ]
