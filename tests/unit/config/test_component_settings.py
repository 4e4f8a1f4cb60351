"""What a component's section of the config does to its workload."""

import json
from dataclasses import replace

import pytest

from fedctl.base.errors import InputError
from fedctl.cert.pki import found_pki, with_leaves
from fedctl.config.components import ADDONS, COMPONENTS, ESTIMATOR, SIDECARS, estimator_kubeconfig
from fedctl.config.load.settings import put
from fedctl.config.models.config import Config
from fedctl.manifests import helpers
from fedctl.manifests.host import component_objects
from fedctl.manifests.install import Install
from fedctl.manifests.patch import patched
from tests.unit.samples import STATE, pod_of

REQUIRED = "requiredDuringSchedulingIgnoredDuringExecution"
NOT_SPOT = {"matchExpressions": [{"key": "spot", "operator": "DoesNotExist"}]}
EVERYTHING = {
    "repository": "example.org/own",
    "tag": "v9",
    "priorityClass": "high",
    "extraArgs": [{"name": "v", "value": "7"}],
    "resources": {"limits": {"memory": "1Gi"}},
    "nodeSelector": {"pool": "system"},
    "tolerations": [{"key": "dedicated", "operator": "Exists"}],
    "affinity": {"nodeAffinity": {REQUIRED: {"nodeSelectorTerms": [NOT_SPOT]}}},
    "securityContext": {"runAsUser": 1000, "readOnlyRootFilesystem": False},
    "labels": {"team": "platform"},
    "annotations": {"example.org/note": "yes"},
    "env": [{"name": "GOGC", "value": "50"}],
    "extraMounts": [{"name": "scratch", "mountPath": "/scratch", "emptyDir": {}}],
    "patch": {"spec": {"minReadySeconds": 3}},
}


def install_with(by_path):
    settings = {"addons": {"karmadaSchedulerEstimator": {"clusters": ["east"]}}}
    for addon in set(ADDONS) - {ESTIMATOR}:
        put(settings, f"{addon.setting}.enabled", True)
    for path, value in by_path.items():
        put(settings, path, value)
    config = Config.model_validate(settings)
    keys = found_pki(config, {}) | {estimator_kubeconfig("east"): "{}"}
    return Install("fleet", config, STATE, with_leaves(keys, config, STATE, "fleet"))


@pytest.mark.parametrize("component", [*COMPONENTS, *ADDONS], ids=lambda component: component.name)
def test_every_setting_reaches_its_own_workload_and_no_other(component):
    install = install_with({f"{component.setting}.{key}": value for key, value in EVERYTHING.items()})
    workloads = {entry.setting: component_objects(entry, install)[-1] for entry in install.config.running}
    workload = workloads.pop(component.setting)
    template = workload["spec"]["template"]
    pod, (container, *sidecars) = template["spec"], template["spec"]["containers"]
    assert len(sidecars) == (component in SIDECARS)
    for metadata in (workload["metadata"], template["metadata"]):
        assert (metadata["labels"]["team"], metadata["annotations"]["example.org/note"]) == (
            "platform",
            "yes",
        )
    assert (container["image"], container["command"][-1]) == ("example.org/own:v9", "--v=7")
    assert (pod["priorityClassName"], workload["spec"]["minReadySeconds"]) == ("high", 3)
    assert container["resources"]["limits"] == EVERYTHING["resources"]["limits"]
    assert pod["nodeSelector"] == {"pool": "system", "kubernetes.io/os": "linux"}
    assert EVERYTHING["tolerations"][0] in pod["tolerations"]
    assert pod["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"][0].items() >= NOT_SPOT.items()
    assert (pod["securityContext"]["runAsUser"], pod["securityContext"]["runAsNonRoot"]) == (1000, True)
    assert container["securityContext"]["readOnlyRootFilesystem"] is False
    assert EVERYTHING["env"][0] in container["env"]
    assert {"name": "scratch", "mountPath": "/scratch"} in container["volumeMounts"]
    assert {"name": "scratch", "emptyDir": {}} in pod["volumes"]
    assert "platform" not in json.dumps(workloads)


def test_a_node_affinity_cannot_free_etcd_from_the_node_of_its_data():
    pod = pod_of(install_with({"etcd.local.affinity": EVERYTHING["affinity"]}), "etcd")
    (term,) = pod["affinity"]["nodeAffinity"][REQUIRED]["nodeSelectorTerms"]
    assert term["matchFields"][0]["values"] == [STATE.etcd_node]


def test_an_empty_selector_in_an_affinity_is_kept_since_it_selects_everything():
    term = {"topologyKey": "zone", "labelSelector": {}, "namespaceSelector": {}}
    install = install_with({"components.karmadaWebhook.affinity": {"podAffinity": {REQUIRED: [term]}}})
    assert pod_of(install, "karmada-webhook")["affinity"]["podAffinity"] == {REQUIRED: [term]}


def in_pod(**spec):
    return {"spec": {"template": {"spec": spec}}}


@pytest.mark.parametrize(
    ("patch", "what"),
    [
        ({"metadata": {"name": "other"}}, "its kind, name or namespace"),
        ({"apiVersion": "apps/v2"}, "its kind, name or namespace"),
        ({"metadata": {"annotations": ["a"]}}, "its labels or annotations into something other"),
        ({"spec": {"selector": None}}, "the labels that select its Pods"),
        ({"spec": None}, "the number of replicas"),
        (in_pod(containers=[{"name": "etcd", "args": ["--data-dir=/tmp"]}]), "the command"),
        (in_pod(containers=[{"image": "nameless"}]), "the command"),
        (in_pod(containers="none"), "the command"),
        (in_pod(volumes=[{"name": "etcd-data", "$patch": "delete"}]), "the volumes that fedctl mounts"),
        (in_pod(affinity=None), "the node that holds its data"),
        (in_pod(nodeName="elsewhere"), "the node that holds its data"),
    ],
)
def test_a_patch_may_not_take_away_what_fedctl_relies_on(patch, what):
    with pytest.raises(InputError, match=f"etcd.local: .* would change {what}"):
        pod_of(install_with({"etcd.local.patch": patch}), "etcd")


def test_a_controller_has_a_readiness_probe_only_if_a_patch_adjusts_it():
    def probe(patch):
        pod = pod_of(install_with({"components.karmadaScheduler.patch": patch}), "karmada-scheduler")
        return pod["containers"][0].get("readinessProbe")

    assert probe({}) is None
    adjusted = probe(
        in_pod(containers=[{"name": "karmada-scheduler", "readinessProbe": {"periodSeconds": 9}}])
    )
    assert (adjusted["periodSeconds"], adjusted["httpGet"]["path"]) == (9, "/healthz")


A, B = {"name": "a"}, {"name": "b"}
ZONE, NODE = {"topologyKey": "zone", "maxSkew": 1}, {"topologyKey": "node", "maxSkew": 1}


@pytest.mark.parametrize(
    ("field", "original", "patch", "result"),
    [
        ("labels", {"a": 1, "b": 2}, {"a": None, "c": 3}, {"b": 2, "c": 3}),
        ("labels", {"a": 1}, {"b": 2, "$patch": "replace"}, {"b": 2}),
        ("args", [1, 2], [3], [3]),
        ("httpHeaders", [B], [A | {"value": 1}, A | {"value": 2}], [A | {"value": 1}, A | {"value": 2}]),
        ("env", [A], [], []),
        ("env", [A | {"x": 1}], [A | {"y": 2}], [A | {"x": 1, "y": 2}]),
        ("env", [A], [B], [A, B]),
        ("env", [A, B], [A | {"$patch": "delete"}], [B]),
        ("env", [A], [B, {"$patch": "replace"}], [B]),
        ("topologySpreadConstraints", [ZONE, NODE], [ZONE | {"maxSkew": 2}], [ZONE | {"maxSkew": 2}, NODE]),
    ],
)
def test_a_patch_merges_as_kubectl_does(field, original, patch, result):
    assert patched({field: original}, {field: patch}) == {field: result}


def environment(install, name):
    return {entry["name"]: entry.get("value") for entry in pod_of(install, name)["containers"][0]["env"]}


def test_a_proxy_reaches_the_components_and_spares_what_is_inside():
    proxy = {"httpsProxy": "proxy.example.org:3128", "noProxy": "10.0.0.0/8"}
    install = install_with({"proxy": proxy, "etcd.external.endpoints": ["https://etcd.example.org:2379"]})
    variables = environment(install, "karmada-controller-manager")
    assert (variables["HTTPS_PROXY"], "HTTP_PROXY" in variables) == ("http://proxy.example.org:3128", False)
    exempt = {"10.0.0.0/8", "localhost", ".svc", ".cluster.local", "etcd.example.org"}
    assert set(variables["NO_PROXY"].split(",")) >= exempt


def test_etcd_gets_no_proxy_and_a_components_own_variable_wins():
    own = [{"name": "HTTPS_PROXY", "value": ""}]
    install = install_with(
        {"proxy.httpsProxy": "proxy.example.org:3128", "components.karmadaWebhook.env": own}
    )
    assert "HTTPS_PROXY" not in environment(install, "etcd")
    assert environment(install, "karmada-webhook")["HTTPS_PROXY"] == ""


@pytest.mark.parametrize("edition", [1, 2])
@pytest.mark.parametrize(
    ("own", "added"),
    [
        ({}, ["NET_BIND_SERVICE"]),
        ({"add": ["SYS_PTRACE"]}, ["SYS_PTRACE", "NET_BIND_SERVICE"]),
        ({"add": ["NET_BIND_SERVICE"]}, ["NET_BIND_SERVICE"]),
        ({"add": []}, ["NET_BIND_SERVICE"]),
    ],
)
def test_the_api_server_keeps_the_capability_that_its_official_program_needs(edition, own, added):
    install = install_with({"components.karmadaAPIServer.securityContext.capabilities": own})
    install = replace(install, state=install.state.replace(defaults=edition))
    (container,) = pod_of(install, "karmada-apiserver")["containers"]
    assert container["securityContext"]["capabilities"] == {"drop": ["ALL"], "add": added}


def test_a_helper_pod_gets_etcds_selinux_type():
    install = install_with({"etcd.local.securityContext": {"seLinuxOptions": {"type": "spc_t"}}})
    assert helpers.data_deleter(install, "", None)["spec"]["securityContext"]["seLinuxOptions"] == {
        "type": "spc_t"
    }
