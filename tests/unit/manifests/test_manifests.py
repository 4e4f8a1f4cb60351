import base64
import os
import random
import re
from dataclasses import replace
from pathlib import Path

import jinja2
import pytest
import yaml

from fedctl.base.changes import differences, masked
from fedctl.base.documents import dump_yaml
from fedctl.base.objects import encode, name_of, secret_text
from fedctl.config.components import AGGREGATED_API_SERVER, ETCD, MEMBER_FILTER
from fedctl.config.load.settings import parse_arguments
from fedctl.config.releases import SERIES
from fedctl.manifests import control_plane, crds, host, member_filter
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.render import render
from fedctl.plane import store
from tests.unit.samples import (
    EXTERNAL,
    PVC,
    command_of,
    install_of,
    keyless_install_of,
    objects_of,
    pod_of,
    workloads_of,
)

GOLDEN = Path(__file__).parent / "golden"
FILTER_FILES = Path(member_filter.__file__).parent / "files"
ETCD_FILES = ("external-etcd-ca.crt", "external-etcd-client.crt", "external-etcd-client.key")
SHAPES = {
    "host-path": "",
    "empty-dir": "--etcd-storage-mode=emptyDir",
    "three-claims": f"{PVC} --etcd-replicas=3",
    "external-etcd": f"{EXTERNAL} --external-etcd-key-prefix=/one",
    "custom-namespace": "--namespace=shared",
}


def assert_golden(name, objects):
    def readable(obj):
        if obj["kind"] != "Secret":
            return obj
        files = {
            name: "<as in the package>" if (FILTER_FILES / name).exists() else text
            for name, text in secret_text(obj).items()
        }
        return {key: obj[key] for key in obj if key != "data"} | {"stringData": files}

    text, file = dump_yaml(*map(readable, objects)), GOLDEN / f"{name}.yaml"
    if os.environ.get("UPDATE_GOLDEN") == "1":
        file.write_text(text)
    assert text == file.read_text(), "if the change is meant, run the tests with UPDATE_GOLDEN=1"


@pytest.mark.parametrize("shape", SHAPES)
def test_golden_host_objects(shape):
    install = keyless_install_of(SHAPES[shape], ETCD_FILES if shape == "external-etcd" else ())
    assert_golden(shape, [host.namespace(install), *Blueprint(install).host_objects])


@pytest.mark.parametrize("series", SERIES.values(), ids=lambda series: series.latest.karmada)
def test_golden_series(series):
    """Its images, and the fields and values by which its CRDs differ from those of the series before."""
    install = keyless_install_of()
    install = replace(install, state=install.state.on(series.latest))
    earlier = {name_of(crd): crd for crd in crds.bundled((1, max(series.number[1] - 1, 16)))}
    changed = {
        name_of(crd): list(map(str, differences(earlier[name_of(crd)], crd)))
        for crd in store.crds_of(install)
    }
    pods = {name: obj["spec"]["template"]["spec"] for name, obj in workloads_of(install).items()}
    summary = {
        "kind": "Series",
        "images": {name: pod["containers"][0]["image"] for name, pod in pods.items()},
        "crds": {name: fields for name, fields in changed.items() if fields},
    }
    assert_golden(f"series-v1.{series.number[1]}", [summary])


def test_golden_control_plane_objects():
    made = Blueprint(keyless_install_of(SHAPES["custom-namespace"]))
    objects = [*made.namespaces, *made.rbac, *made.webhooks, *made.api_services[AGGREGATED_API_SERVER]]
    assert_golden("custom-namespace-inside", objects)


def test_a_custom_namespace_is_used_everywhere_and_never_propagated():
    made = Blueprint(keyless_install_of("--namespace=shared"))
    others = [
        *made.host_objects,
        *made.rbac,
        *made.webhooks,
        *made.api_services[AGGREGATED_API_SERVER],
        *made.bootstrap,
    ]
    secrets = [secret_text(obj) for obj in others if obj["kind"] == "Secret"]
    assert "karmada-system" not in dump_yaml(*others, *secrets)
    label = "namespace.karmada.io/skip-auto-propagation"
    assert {name_of(obj): obj["metadata"]["labels"][label] for obj in made.namespaces} == {
        "karmada-system": "true",
        "shared": "true",
    }


def test_an_ipv6_address_is_bracketed_in_the_kubeconfig():
    install = keyless_install_of("--karmada-apiserver-advertise-address=fd00::10")
    cluster = yaml.safe_load(install.admin_kubeconfig())["clusters"][0]["cluster"]
    assert cluster["server"] == "https://[fd00::10]:32443"


def mounted_text(install, name):
    """In the container of that name."""
    workload = AGGREGATED_API_SERVER.name if name == MEMBER_FILTER.name else name
    secrets = {name_of(obj): obj for obj in objects_of(install, workload) if obj["kind"] == "Secret"}
    pod = pod_of(install, workload)
    mounted = [
        m["name"] for entry in pod["containers"] if entry["name"] == name for m in entry["volumeMounts"]
    ]
    volumes = [
        volume["secret"] for volume in pod["volumes"] if "secret" in volume and volume["name"] in mounted
    ]
    return {file: text for v in volumes for file, text in secret_text(secrets[v["secretName"]]).items()}


@pytest.mark.parametrize(
    ("name", "keys"),
    [
        ("etcd", "etcd-server etcd-peer"),
        ("karmada-apiserver", "apiserver etcd-client front-proxy-client sa"),
        (
            "karmada-aggregated-apiserver",
            "aggregated-apiserver aggregated-apiserver-client aggregated-apiserver-etcd-client",
        ),
        ("member-filter", "aggregated-apiserver front-proxy-client"),
        ("kube-controller-manager", "ca sa kube-controller-manager-client"),
        ("karmada-scheduler", "scheduler-client"),
        ("karmada-controller-manager", "controller-manager-client"),
        ("karmada-webhook", "webhook webhook-client"),
    ],
)
def test_a_pod_holds_its_own_keys_and_no_others(name, keys):
    install = keyless_install_of()
    text = "".join(mounted_text(install, name).values())
    held = {file for file, content in install.pki.items() if content in text or encode(content) in text}
    assert {file.removesuffix(".key") for file in held if file.endswith(".key")} == set(keys.split())


@pytest.mark.parametrize(
    ("flags", "supplied"), [("", ()), (EXTERNAL, ()), (EXTERNAL, ETCD_FILES[:1]), (EXTERNAL, ETCD_FILES)]
)
def test_the_files_that_a_command_names_are_those_mounted(flags, supplied):
    install = keyless_install_of(flags, supplied)
    for name in workloads_of(install):
        named = re.findall(r"[\w-]+\.(?:crt|key|pub|config)\b", " ".join(command_of(install, name)))
        assert set(named) == set(mounted_text(install, name))


@pytest.mark.parametrize(("flags", "roots"), [("", ["etcd"]), (PVC, []), (SHAPES["empty-dir"], [])])
def test_only_host_path_etcd_runs_as_root(flags, roots):
    pods = {
        name: w["spec"]["template"]["spec"] for name, w in workloads_of(keyless_install_of(flags)).items()
    }
    assert [name for name, pod in pods.items() if not pod["securityContext"]["runAsNonRoot"]] == roots
    assert [name for name, pod in pods.items() if pod["automountServiceAccountToken"]] == []


@pytest.mark.parametrize(
    ("file", "restarted"),
    [
        ("webhook.crt", ["karmada-webhook"]),
        ("scheduler-client.key", ["karmada-scheduler"]),
        ("etcd-server.crt", []),
    ],
)
def test_a_new_certificate_restarts_only_its_pod_and_never_etcd(file, restarted):
    install = keyless_install_of()
    before, after = workloads_of(install), workloads_of(replace(install, pki=install.pki | {file: "new"}))
    assert [name for name in before if before[name] != after[name]] == restarted


def test_pull_settings_reach_every_pod():
    install = keyless_install_of("--image-pull-policy=Never --image-pull-secrets=a,b --etcd-priority-class=")
    for name, workload in workloads_of(install).items():
        pod = workload["spec"]["template"]["spec"]
        assert {container["imagePullPolicy"] for container in pod["containers"]} == {"Never"}
        assert pod["imagePullSecrets"] == [{"name": "a"}, {"name": "b"}]
        assert ("priorityClassName" in pod) == (name != "etcd")


@pytest.mark.parametrize(
    ("texts", "flags"),
    [
        (["--a=1,--b"], {"a": "1", "b": None}),
        (["--gates=A=true,B=false,--b="], {"gates": "A=true,B=false", "b": ""}),
        (["--a=1", "--b=2", "--a=3"], {"a": "3", "b": "2"}),
        (["--a=1, --b=2", ""], {"a": "1", "b": "2"}),
    ],
)
def test_extra_arguments_repeat_or_split_on_commas(texts, flags):
    assert {entry["name"]: entry.get("value") for entry in parse_arguments(texts)} == flags


def test_an_extra_argument_replaces_the_default_of_its_name():
    plain = command_of(keyless_install_of(), "karmada-apiserver")
    install = keyless_install_of("--karmada-apiserver-extra-args=--tls-min-version=VersionTLS12,--profiling")
    expected = [word.replace("VersionTLS13", "VersionTLS12") for word in plain]
    assert command_of(install, "karmada-apiserver") == [*expected, "--profiling"]


def test_no_stored_argument_opens_the_aggregated_api_server_to_the_network():
    install = keyless_install_of("--karmada-aggregated-apiserver-extra-args=--bind_address=0.0.0.0")
    words = command_of(install, AGGREGATED_API_SERVER.name)
    assert [word for word in words if word.startswith("--bind")] == ["--bind-address=127.0.0.1"]


def test_automatic_failover_keeps_the_users_feature_gates():
    own = "--karmada-controller-manager-extra-args=--feature-gates=Other=true"

    def gates(flags):
        words = command_of(keyless_install_of(flags), "karmada-controller-manager")
        return [word for word in words if word.startswith("--feature-gates")]

    assert gates(own) == ["--feature-gates=Other=true"]
    assert gates(f"{own} --failover=automatic") == ["--feature-gates=Failover=true", *gates(own)]


BOTH = "propagationpolicy clusterpropagationpolicy overridepolicy resourcebinding federatedhpa multiclusterservice"
WEBHOOKS = {
    "mutate": f"{BOTH} clusterresourcebinding work",
    "validate": f"{BOTH} clusteroverridepolicy federatedresourcequota multiclusteringress cronfederatedhpa "
    "resourceinterpreterwebhookconfiguration resourceinterpretercustomization clustertaintpolicy",
}
UNUSUAL = {
    "mutate-resourcebinding": {"operations": ["CREATE"]},
    "mutate-clusterresourcebinding": {"operations": ["CREATE"]},
    "mutate-federatedhpa": {"name": "autoscaling.karmada.io"},
    "validate-resourcebinding": {"sideEffects": "NoneOnDryRun"},
    "validate-resourceinterpreterwebhookconfiguration": {"name": "config.karmada.io"},
    "validate-resourceinterpretercustomization": {"timeoutSeconds": 10},
}


def expected_webhook(path, rule, **more):
    unusual = dict(UNUSUAL.get(path, {}))
    operations = unusual.pop("operations", ["CREATE", "UPDATE"])
    return {
        "name": f"{path.partition('-')[2]}.karmada.io",
        "clientConfig": {
            "url": f"https://karmada-webhook.shared.svc:443/{path}",
            "caBundle": encode("<ca.crt>"),
        },
        "rules": [{"operations": operations, "apiVersions": ["*"], **rule}],
        "failurePolicy": "Fail",
        "sideEffects": "None",
        "admissionReviewVersions": ["v1"],
        "timeoutSeconds": 3,
        **unusual,
        **more,
    }


@pytest.mark.parametrize(("verb", "name"), [("mutate", "mutating-config"), ("validate", "validating-config")])
def test_webhooks_are_karmadas_and_agree_with_the_crds(verb, name):
    specs = {crd["spec"]["names"]["kind"].lower(): crd["spec"] for crd in crds.bundled()}
    expected = []
    for kind in WEBHOOKS[verb].split():
        spec = specs[kind]
        rule = {"apiGroups": [spec["group"]], "resources": [spec["names"]["plural"]], "scope": spec["scope"]}
        expected.append(expected_webhook(f"{verb}-{kind}", rule))
    if verb == "validate":
        anything = {"operations": ["DELETE"], "apiGroups": ["*"], "resources": ["*"], "scope": "*"}
        protected = {"key": "resourcetemplate.karmada.io/deletion-protected", "operator": "Exists"}
        selector = {"matchExpressions": [protected]}
        expected.append(
            expected_webhook("validate-resourcedeletionprotection", anything, objectSelector=selector)
        )
    (made,) = [obj for obj in control_plane.webhooks(keyless_install_of("-n=shared")) if name_of(obj) == name]
    assert sorted(made["webhooks"], key=lambda hook: hook["name"]) == sorted(
        expected, key=lambda hook: hook["name"]
    )


PRINTABLE = [
    *"\"'\\:#&*!|>%@`{}[]=,-? $é中😀",
    *("{{ 7*7 }}", "{% x %}", ": ", " #", "---", "null", "$$", "\\n", "\\u0041"),
]
UNPRINTABLE = [*"\n\r\t\x1b\x7f\x85\xa0\u2028\u2029\ufeff\uffff", "\n---\nkind: Secret\n"]


def after_the_kubelet(word):
    return word.replace("$$", "$")


@pytest.mark.parametrize("seed", range(40))
def test_any_text_in_an_argument_or_a_path_stays_that_text(seed):
    chance = random.Random(seed)
    # A comma before two hyphens starts the next flag.
    value = re.sub(r",(?=\s*--)", ";", "".join(chance.choices(PRINTABLE + UNPRINTABLE, k=30)))
    path = "/srv/" + "".join(chance.choices(PRINTABLE, k=30))
    install = keyless_install_of([f"--etcd-extra-args=--note={value}", f"--etcd-data={path}"])
    etcd = host.component_objects(ETCD, install)[-1]
    pod = etcd["spec"]["template"]["spec"]
    assert after_the_kubelet(pod["containers"][0]["command"][-1]) == f"--note={value}"
    assert pod["volumes"][-1]["hostPath"]["path"] == path
    assert list(yaml.safe_load_all(dump_yaml(etcd))) == [etcd]
    assert store.read_state(store.state_secret(install)).settings == store.settings_to_store(install)


@pytest.mark.parametrize("text", ["y", "N", "123456e7", "00000089", "0o17", "no", "null"])
def test_text_that_kubectl_would_read_as_something_else_is_quoted(text):
    assert dump_yaml({"name": text}).replace("'", '"') == f'name: "{text}"\n'


def test_a_value_that_a_template_lacks_is_an_error():
    with pytest.raises(jinja2.UndefinedError, match="'name'"):
        render("host/namespace", {}, host_path=False)


def test_printed_objects_show_certificates_and_no_key():
    install = install_of()
    objects = [store.pki_secret(install), store.state_secret(install), *Blueprint(install).host_objects]
    secrets = [obj for obj in yaml.safe_load_all(dump_yaml(*map(masked, objects))) if obj["kind"] == "Secret"]
    shown = {value for secret in secrets for value in secret["data"].values()}
    public = {encode(text) for text in install.pki.values() if "PRIVATE KEY" not in text}
    (anchors,) = (s["data"]["authorities.crt"] for s in secrets if name_of(s) == "member-filter-cert")
    assert "PRIVATE KEY" not in base64.b64decode(anchors).decode()
    assert shown == public | {"<masked>", encode(str(store.FORMAT)), anchors}
    assert "BEGIN" not in repr(install)
