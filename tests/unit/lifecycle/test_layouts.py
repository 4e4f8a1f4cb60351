"""Reading the layouts of the chart and of the operator, from their stand-ins."""

import pytest

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Ref, name_of, secret_text
from fedctl.config.load.validation import validate
from fedctl.lifecycle.adopt import installers, survey
from fedctl.lifecycle.adopt.found import look, namespace_of, pod_of
from fedctl.lifecycle.adopt.unkept import unkept
from tests.support import stand_in_karmadactl
from tests.support.stand_in_federation import StandInCluster
from tests.support.stand_in_installers import Chart, Operator

NAMESPACE, NODE = "federation", "192.0.2.10"
INSTALLERS = {
    "Helm": Chart(NAMESPACE, "fleet", NODE, 30443, "/var/lib/federation/karmada-etcd"),
    "the operator": Operator(NAMESPACE, "prod-karmada", NODE, 30443),
}


@pytest.fixture(params=INSTALLERS)
def installer(request):
    return request.param


@pytest.fixture
def objects(installer):
    return INSTALLERS[installer].objects()


def named(objects, kind, suffix):
    return next(obj for obj in objects if obj["kind"] == kind and name_of(obj).endswith(suffix))


def read(objects):
    host = StandInCluster(objects)
    found = look(host, namespace_of(host, ""))
    return host, found, survey.settings_of(found, survey.release_of(found, ""))


def test_it_gives_the_keys_the_address_and_the_storage(installer, objects):
    _, found, settings = read(objects)
    files, keys = secret_text(objects[0]), survey.keys_of(found)
    assert (found.layout.installer, found.is_copied, len(found.present)) == (installer, True, 7)
    assert (keys["ca.key"], keys["sa.key"]) == (
        files[f"{INSTALLERS[installer].authority}.key"],
        files["karmada.key"],
    )
    assert ("etcd-ca.key" in keys, "front-proxy-ca.key" in keys) == (installer != "Helm",) * 2
    config = validate(settings).config
    assert (config.components.api_server.node_port, config.certificates.external_ip) == (30443, (NODE,))
    assert config.etcd.local.data_path == {"Helm": "/var/lib/federation/karmada-etcd"}.get(
        installer, "/var/lib/karmada-etcd"
    )
    assert [entry for component in config.running for entry in config.workload(component).extra_args] == []


def test_a_value_is_kept_or_named(objects):
    scheduler = named(objects, "Deployment", "-scheduler")
    scheduler["spec"]["replicas"] = 2
    scheduler["spec"]["template"]["metadata"]["annotations"] = {"example.test/scrape": "true"}
    pod_of(scheduler).update(nodeSelector={"pool": "a"}, hostAliases=[{"ip": NODE}])
    pod_of(scheduler)["containers"][0]["command"].append("--feature-gates=A=true")
    _, found, settings = read(objects)
    assert settings["components"]["karmadaScheduler"] == {
        "extraArgs": [{"name": "feature-gates", "value": "A=true"}],
        "nodeSelector": {"pool": "a"},
        "replicas": 2,
    }
    lines = [
        line.partition(": ")[2]
        for line in unkept(found, validate(settings).config, [])
        if "scheduler" in line
    ]
    assert {"the Pod annotation example.test/scrape", "hostAliases"} <= set(lines)


def test_an_external_etcd_keeps_the_files_that_the_flags_name(objects):
    objects.remove(named(objects, "StatefulSet", "etcd"))
    _, found, settings = read(objects)
    flags = found.arguments(found.present[0])
    assert (found.is_copied, "external" in settings["etcd"]) == (False, True)
    assert (
        survey.keys_of(found)["external-etcd-client.key"]
        == secret_text(objects[0])[flags["etcd-keyfile"].rpartition("/")[2]]
    )


def test_what_holds_it_is_found(installer, objects):
    host, found, _ = read(objects)
    holders = installers.holders(host, NAMESPACE, found)
    assert [Ref.of(obj).name for obj in holders] == [
        {"Helm": "sh.helm.release.v1.fleet.v1"}.get(installer, "prod")
    ]
    assert installers.findings(found, holders) == []
    (doubt,) = installers.findings(found, [])
    assert (doubt.ignorable, "not in this namespace" in doubt.problem.cause) == (True, True)


@pytest.mark.parametrize(
    ("mark", "tool"), [("argocd.argoproj.io/instance", "Argo CD"), ("helm.toolkit.fluxcd.io/name", "Flux")]
)
def test_it_stops_while_argo_cd_or_flux_manages_it(installer, objects, mark, tool):
    managed = named(objects, *{"Helm": ("Deployment", "fleet-apiserver")}.get(installer, ("Karmada", "prod")))
    managed["metadata"]["labels"][mark] = "karmada"
    host, found, _ = read(objects)
    (finding,) = installers.findings(found, installers.holders(host, NAMESPACE, found))
    assert (finding.ignorable, finding.problem.cause.startswith(f"{tool} manages")) == (False, True)
    assert finding.problem.fix.endswith(f"{name_of(managed)} -n {NAMESPACE} {mark}-")


def test_two_control_planes_in_one_namespace_are_refused():
    with pytest.raises(RefusedError, match="several control planes"):
        read([obj for each in INSTALLERS.values() for obj in each.objects()])


def test_karmadactls_external_etcd_keeps_its_client_keys():
    objects = [
        obj for obj in stand_in_karmadactl.objects(NAMESPACE, NODE, 32443, "/data") if name_of(obj) != "etcd"
    ]
    files, keys = secret_text(objects[0]), survey.keys_of(read(objects)[1])
    assert (keys["external-etcd-ca.crt"], keys["external-etcd-client.key"]) == (
        files["etcd-ca.crt"],
        files["etcd-client.key"],
    )
    assert "etcd-ca.crt" not in keys
