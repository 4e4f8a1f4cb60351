import json
from dataclasses import replace

import pytest
import yaml

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Ref, encode, name_of, secret_text
from fedctl.config.components import CONTROLLER_MANAGER
from fedctl.config.load.rules import unsafe_changes
from fedctl.config.load.settings import dropped
from fedctl.config.load.validation import validate
from fedctl.init.steps import INIT_SCOPE
from fedctl.manifests import crds
from fedctl.manifests.arguments import arguments_of
from fedctl.manifests.install import Install
from fedctl.plane import store
from fedctl.plane.plan.decide import decide
from tests.support.paths import FROZEN
from tests.unit.samples import EXTERNAL, PVC, STATE, config_of, install_of, node, pod_of, request_of

FORMAT_1 = FROZEN / "state-format-1.yaml"
NODES = [node("node-a", addresses=[("InternalIP", "192.0.2.10")]), node("node-b", labels={"disk": "ssd"})]


def stored_after(*runs):
    """The settings that are stored after runs of `init`, each a pair of flags and settings to unset."""
    settings = {}
    for flags, unset in runs:
        config = request_of(flags, unset).on_top_of(settings)
        settings = store.settings_to_store(Install("karmada-system", config, STATE, {}))
    return settings


def config_after(*lines):
    return validate(stored_after(*((line, ()) for line in lines))).config


def test_only_what_was_typed_is_stored():
    assert stored_after(("--port=32443", ())) == {
        "components": {"karmadaAPIServer": {"networking": {"port": 32443}}}
    }


def test_what_describes_one_run_is_not_stored():
    flags = "--kubeconfig=a --context=b -n=c -d=d --karmada-pki=e --wait-component-ready-timeout=1"
    assert stored_after((flags, ())) == {}


def test_a_flag_replaces_its_own_setting_and_no_other():
    first, second = "--port=31000 --image-pull-secrets=a,b --etcd-data=/srv/e", "--image-pull-secrets=c"
    assert config_after(first, second, "") == config_of(f"--port=31000 --etcd-data=/srv/e {second}")


def test_names_in_the_certificate_accumulate():
    config = config_after("--cert-external-dns=a.example", "--cert-external-dns=b.example,A.example")
    assert config.certificates.external_dns == ("a.example", "b.example")


def test_extra_arguments_merge_by_name():
    merged = config_after("--etcd-extra-args=--a=1,--b=2", "--etcd-extra-args=--a=3,--c")
    assert merged == config_of("--etcd-extra-args=--a=3,--b=2,--c")


@pytest.mark.parametrize(
    "name", ["port", "--port", "spec.components.karmadaAPIServer.networking.port", "components"]
)
def test_unset_takes_a_flag_a_path_or_a_section(name):
    after = stored_after(("--port=31000 --kube-image-tag=v1.34.1", ()), ("", [name]))
    assert after == {"images": {"kubeImageTag": "v1.34.1"}}


def test_unset_with_the_flag_starts_a_list_afresh():
    after = stored_after(
        ("--cert-external-ip=192.0.2.1", ()), ("--cert-external-ip=::1", ["cert-external-ip"])
    )
    assert after == {"certificates": {"externalIP": ["::1"]}}


def test_a_digest_goes_when_its_crds_are_unset_or_read_again():
    source = str(crds.bundled_directory())
    stored = {"karmadaCRDs": source, "karmadaCRDsSHA256": "a" * 64}
    assert request_of().on_top_of(stored).crds_sha256 == "a" * 64
    assert request_of(unset=["crds"]).on_top_of(stored) == config_of()
    assert request_of([f"--crds={source}"]).on_top_of(stored).crds_sha256 == ""


@pytest.mark.parametrize(
    ("first", "then", "words"),
    [
        ("", PVC, "from hostPath to PVC"),
        ("", EXTERNAL, "from hostPath to external"),
        ("", "--etcd-data=/srv/etcd", "--etcd-data"),
        (PVC, "--etcd-replicas=3", "from 1 to 3"),
        (PVC, "--storage-classes-name=slow", "from fast to slow"),
        (PVC, "--etcd-pvc-size=9Gi", "from 5Gi to 9Gi"),
        (EXTERNAL, "--external-etcd-key-prefix=/other", "from /registry to /other"),
        ("", "--etcd-extra-args=--data-dir=/var/lib/karmada-etcd/new", "--data-dir of etcd"),
        ("", "--karmada-apiserver-extra-args=--etcd_prefix=/b", "--etcd-prefix of karmada-apiserver"),
        ("", "--karmada-aggregated-apiserver-extra-args=--etcd-prefix=/b", "from its default to /b"),
    ],
)
def test_a_change_that_would_lose_data_is_named(first, then, words):
    (change,) = unsafe_changes(config_after(first), config_after(first, then))
    assert words in change


@pytest.mark.parametrize(
    ("first", "then"),
    [
        ("", "--port=31000 --karmada-apiserver-replicas=3 --etcd-extra-args=--snapshot-count=1"),
        ("", "--etcd-data=/var/lib/karmada-etcd/ --etcd-pvc-size=9Gi"),
        (EXTERNAL, "--external-etcd-servers=https://new.example:2379 --external-etcd-key-prefix=/registry"),
    ],
)
def test_other_changes_are_safe(first, then):
    assert unsafe_changes(config_after(first), config_after(first, then)) == []


class HostWith:
    def __init__(self, *objects):
        self._by_name = {name_of(obj): obj for obj in objects}

    def get(self, ref):
        return self._by_name.get(ref.name)


def decide_as_init(request, *facts):
    return decide(replace(request, scope=INIT_SCOPE), *facts, issue=True, command="init")


def run_again(install, flags="", nodes=NODES, *, keys=True):
    host = HostWith(store.state_secret(install), *([store.pki_secret(install)] if keys else []))
    found = store.Store(host, install.namespace)
    return decide_as_init(request_of(flags), found, nodes, "", "https://host.example:6443")


@pytest.fixture(scope="module")
def running():
    return install_of("--port=31000", STATE.replace(holds_data=True))


def test_a_second_run_decides_the_same_although_nodes_came_and_went(running):
    assert run_again(running, nodes=[node("a-new-one", addresses=[("InternalIP", "192.0.2.99")])]) == running


def test_a_new_port_keeps_every_key(running):
    changed = run_again(running, "--port=31001")
    assert (changed.server, changed.pki) == ("https://192.0.2.10:31001", running.pki)


@pytest.mark.parametrize("flags", [PVC, "--etcd-node-selector-labels=disk=ssd"])
def test_storage_may_change_only_until_there_is_data(running, flags):
    assert run_again(replace(running, state=STATE), flags).state.etcd_node != "node-a"
    with pytest.raises(RefusedError, match="would lose the federation's data"):
        run_again(running, flags)


def test_lost_keys_are_never_made_afresh(running):
    with pytest.raises(RefusedError, match="missing or damaged in the Secret fedctl-pki"):
        run_again(running, keys=False)


def test_another_ca_is_refused_and_the_same_one_taken(running, home):
    def give_ca_of(install):
        for name in ("ca.crt", "ca.key"):
            (home / name).write_text(install.pki[name])
        return run_again(running, "--ca-cert-file=ca.crt --ca-key-file=ca.key")

    assert give_ca_of(running).pki == running.pki
    with pytest.raises(RefusedError, match="not the CA that this control plane has"):
        give_ca_of(install_of())


def test_a_new_lifetime_renews_the_leaves_only(running):
    assert run_again(running, "--cert-validity-period=365d").pki == running.pki
    renewed = run_again(running, "--cert-validity-period=30d").pki
    kept = {name.partition(".")[0] for name in renewed if renewed[name] == running.pki[name]}
    assert kept == {"ca", "etcd-ca", "front-proxy-ca", "sa"}


def format_1(**replaced):
    sample = yaml.safe_load(FORMAT_1.read_text())
    files = sample.pop("stringData") | replaced
    return sample | {"data": {name: encode(text) for name, text in files.items() if text is not None}}


def test_format_1_still_loads():
    stored = store.read_state(format_1())
    assert validate(stored.settings).config == config_of(
        f"{PVC} --etcd-replicas=3 --port=31000 --cert-external-dns=karmada.example.com "
        "--private-image-registry=reg.test/all --karmada-scheduler-extra-args=--v=4,--enable-pprof"
    )
    state = stored.state
    assert state.model_extra == {}
    assert (state.install_id, state.domain, state.addresses) == ("0a1b2c3d", "host.test", ("192.0.2.10",))
    assert (state.holds_data, state.operation, state.members_at_removal) == (True, "removed", ("member1",))
    assert state.release == ("v1.18.1", "v1.35.1", "3.6.5-0")
    assert state.host_objects == (Ref("apps/v1", "StatefulSet", "etcd", "karmada-system"),)


def test_a_control_plane_keeps_the_defaults_that_it_was_installed_with():
    def rate_limit(install):
        return arguments_of(CONTROLLER_MANAGER, install).get("kube-api-qps")

    new = decide_as_init(request_of(), store.Store(HostWith(), "karmada-system"), NODES, "", "")
    assert rate_limit(new) == rate_limit(run_again(new)) == "200"

    earlier = run_again(
        install_of(state=store.read_state(format_1()).state.replace(addresses=STATE.addresses))
    )
    assert rate_limit(earlier) is None
    assert "readinessProbe" in pod_of(earlier, CONTROLLER_MANAGER.name)["containers"][0]
    assert "defaults" not in json.loads(secret_text(store.state_secret(earlier))["state.json"])


def test_a_newer_format_is_refused():
    with pytest.raises(RefusedError, match="install a newer fedctl"):
        store.read_state(format_1(format=str(store.NEWEST_FORMAT + 1), **{"state.json": "anything"}))


@pytest.mark.parametrize(
    "files",
    [
        {"format": None},
        {"format": "one"},
        {"state.json": "{}"},
        {"config.json": "{"},
        {"config.json": "[]"},
        {"config.json": '{"profile":1}'},
    ],
    ids=str,
)
def test_a_damaged_state_is_refused(files):
    with pytest.raises(RefusedError, match="Secret karmada-system/fedctl-state is damaged"):
        store.read_state(format_1(**files))


def test_an_unknown_setting_is_refused_as_a_newer_fedctls():
    with pytest.raises(RefusedError, match=r"(?s)has the setting a, .*install a newer fedctl"):
        store.read_state(format_1(**{"config.json": '{"a":1}'}))


def test_state_that_a_later_fedctl_added_survives(running):
    state = store.read_state(format_1(**{"state.json": '{"installId": "a", "later": [1]}'})).state
    written = secret_text(store.state_secret(replace(running, state=state.replace(holds_data=True))))
    assert json.loads(written["state.json"])["later"] == [1]


def on(version, flags="", **changes):
    return replace(install_of(flags, STATE.replace(holds_data=True, karmada_version=version)), **changes)


def has_overflow(install):
    return "overflowAffinities" in json.dumps(store.crds_of(install))


def test_a_stored_release_that_is_unknown_is_refused():
    with pytest.raises(
        RefusedError, match=r"runs Karmada v1\.25\.0, and this fedctl knows only v1\.16 to v1\.19"
    ):
        run_again(on("v1.25.0"))


def test_without_its_own_crds_a_control_plane_gets_those_of_its_release(running):
    own = on("v1.17.2", f"--crds={crds.bundled_directory()}", packed_crds=store.pack_crds(crds.bundled()))
    host = HostWith(store.state_secret(own), store.pki_secret(own))
    unset = decide_as_init(request_of(unset=["crds"]), store.Store(host, own.namespace), NODES, "", "")
    assert (has_overflow(run_again(own)), has_overflow(unset), has_overflow(running)) == (True, False, True)


def test_the_crds_that_an_adoption_found_stay_through_later_runs():
    assert run_again(on("v1.16.3", packed_crds=b"as found"), "--port=31001").packed_crds == b"as found"


@pytest.mark.parametrize(
    ("version", "flags", "written"),
    [
        ("v1.18.2", "", "1"),
        ("v1.17.5", f"--crds={crds.bundled_directory()}", "1"),
        ("v1.17.5", "", "2"),
        ("v1.19.0", "", "2"),
    ],
)
def test_a_state_whose_crds_release_0_1_0_would_replace_has_a_format_that_it_refuses(version, flags, written):
    install = on(version, flags)
    assert secret_text(store.state_secret(install))["format"] == written
    assert store.read_state(store.state_secret(install)).state == install.state


def test_the_settings_that_a_file_drops_are_named():
    stored = config_of(
        "--port=31000 --cert-external-dns=a.test,b.test --etcd-extra-args=--a=1,--b --profile=default"
    )
    wanted = config_of("--port=31001 --cert-external-dns=b.test --etcd-extra-args=--b")
    assert sorted(dropped(stored.explicit(), wanted.explicit())) == [
        "certificates.externalDNS (a.test)",
        "etcd.local.extraArgs (--a)",
        "profile",
    ]
