"""Made-up settings and awkward text before a real API server, kubectl and kubelet."""

import contextlib
import json

import pytest
from pydantic import ValidationError

from fedctl.base.documents import dump_yaml
from fedctl.base.errors import InputError
from fedctl.base.objects import Ref, digest
from fedctl.base.parallel import map_at_once
from fedctl.config.components import API_SERVER, ETCD, SCHEDULER
from fedctl.config.load import pod_rules
from fedctl.config.load.init_file import as_file
from fedctl.config.load.settings import get, put
from fedctl.config.load.validation import paths
from fedctl.config.models.config import Config
from fedctl.config.models.member import Member
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests.arguments import as_text
from fedctl.manifests.blueprint import Blueprint
from fedctl.plane.plan.request import read_request
from fedctl.plane.store import state_secret
from tests.lab.waiting import eventually
from tests.support.awkward_text import NOT_TEXT_WHEN_BARE, awkward_text
from tests.support.generated_settings import NAMESPACES, Generator
from tests.support.rendering import agent_of, install_for, members_in, objects_of
from tests.support.seeded import chances
from tests.support.stand_in_kubelet import expanded
from tests.support.unfit_settings import UNFIT

# These name files and clusters, and reach no object.
NOT_GENERATED = {
    *("kubeconfig", "context", "apiEndpoint", "secretRef", "name", "waitComponentReadyTimeout"),
    *("caCertFile", "caKeyFile", "caFile", "certFile", "keyFile", "policyFile"),
    *("karmadaCRDs", "karmadaCRDsSHA256", "karmadaDataPath", "karmadaPKIPath"),
}


@pytest.fixture(scope="module")
def host(lab):
    """Its own, with both IP families and every NodePort free."""
    cluster = lab.up("generated", ipv6_first=True)
    cluster.apply(*({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": n}} for n in NAMESPACES))
    eventually(lambda: cluster.get("serviceaccount", "default"))
    yield cluster
    cluster.down()


@pytest.fixture(scope="module")
def refusals(host):
    """What the server says against objects, in the dry run that `init` makes."""
    known = {}

    def refusal(obj):
        try:
            cluster.apply(obj, dry_run=True)
        except ApiError as error:
            return f"{Ref.of(obj)}: {error.message[:1000]}"
        return ""

    def of(objects):
        by_digest = {digest(obj): obj for obj in objects}
        new = [key for key in by_digest if key not in known]
        known.update(zip(new, map_at_once(refusal, map(by_digest.get, new), 4), strict=True))
        return [known[key] for key in by_digest if known[key]]

    with Cluster(load_target(str(host.kubeconfig))) as cluster:
        yield of


def test_every_accepted_config_renders_objects_that_the_server_accepts(refusals, tmp_path):
    file, verdicts, used = tmp_path / "karmada.yaml", [], set()
    for chance in chances(50):
        spec, flags = Generator(chance, doubt=0.008).config_and_flags()
        file.write_text(chance.choice([dump_yaml, json.dumps])(as_file(spec)))
        try:
            blueprint = Blueprint(install_for(read_request(flags, file=str(file)).on_top_of({})))
        except InputError:
            verdicts.append(False)
            continue
        verdicts.append(True)
        settings = blueprint.install.config.explicit()
        used |= {path.rpartition(".")[2] for path in paths() if get(settings, path) is not None}
        objects = [obj for obj in blueprint.host_objects if obj["kind"] != "Secret" or chance.random() < 0.1]
        # This server has none of Karmada's kinds.
        inside = [obj for obj in blueprint.control_plane_objects if obj not in blueprint.failover]
        objects += [state_secret(blueprint.install), *inside]
        assert refusals(objects) == [], (spec, flags)
    assert 0.25 < sum(verdicts) / len(verdicts) < 0.9
    assert {path.rpartition(".")[2] for path in paths()} - used == NOT_GENERATED


def test_so_does_every_accepted_section_of_a_component(refusals, tmp_path):
    """One fault refuses a whole file, so only small files let many doubtful values come before the server."""
    file, verdicts = tmp_path / "karmada.yaml", []
    for chance in chances(150):
        settings = Generator(chance, doubt=0.15).workload()
        section = dict(chance.sample(list(settings.items()), min(2, len(settings))))
        file.write_text(json.dumps(as_file({"components": {"karmadaScheduler": section}})))
        try:
            objects = objects_of(SCHEDULER, read_request({}, file=str(file)).on_top_of({}))
        except InputError:
            objects = []
        verdicts.append(bool(objects))
        assert refusals(objects) == [], section
    assert 0.25 < sum(verdicts) / len(verdicts) < 0.9


def test_every_accepted_fleet_renders_agents_that_the_server_accepts(refusals, tmp_path):
    file, verdicts = tmp_path / "fleet.yaml", []
    for chance in chances(50):
        file.write_text(dump_yaml(fleet := Generator(chance, doubt=0.03).fleet()))
        try:
            members = members_in(file)
        except InputError:
            members = []
        verdicts.append(bool(members))
        assert refusals([obj for member in members for obj in agent_of(member)]) == [], fleet
    assert 0.15 < sum(verdicts) / len(verdicts) < 0.9


@pytest.mark.parametrize("component", [ETCD, API_SERVER, SCHEDULER], ids=lambda component: component.name)
def test_what_the_rules_refuse_the_server_refuses_too(refusals, component):
    def verdicts(section):
        put(settings := {}, component.setting, section)
        config = Config.model_validate(settings)
        return any(pod_rules.of_control_plane(config)), bool(refusals(objects_of(component, config)[-1:]))

    assert verdicts({}) == (False, False)
    assert [message for message, section in UNFIT.items() if len(set(verdicts(section))) > 1] == []


def test_so_it_does_with_made_up_settings(refusals):
    """A rule that is stricter than the server would turn away a file that works."""
    judged = []
    for chance in chances(400):
        made_up = Generator(chance, doubt=0.2)
        section = dict(chance.sample(list((made_up.workload() or {"replicas": 1}).items()), 1))
        with contextlib.suppress(ValidationError, InputError):
            config = Config.model_validate({"components": {"karmadaScheduler": section}})
            if faults := list(pod_rules.of_control_plane(config)):
                judged.append((faults, section, refusals(objects_of(SCHEDULER, config))))
        with contextlib.suppress(ValidationError):
            agent = dict(chance.sample(list((made_up.pod() | made_up.pulling() or section).items()), 1))
            member = Member.model_validate({"name": "east", "mode": "Pull", "agent": agent})
            if faults := list(pod_rules.of_agent(member.agent)):
                judged.append((faults, agent, refusals(agent_of(member))))
    assert len(judged) > 10
    too_strict = [f"{faults}: {section}" for faults, section, refused in judged if not refused]
    assert not too_strict, "\n".join(too_strict)


def test_kubectl_and_the_server_read_any_text_as_it_was_written(host):
    texts = [*NOT_TEXT_WHEN_BARE, *map(awkward_text, chances(2000))]
    with Cluster(load_target(str(host.kubeconfig))) as cluster:
        for start in range(0, len(texts), 5000):
            data = {str(number): text for number, text in enumerate(texts[start : start + 5000])}
            metadata = {"name": "no", "namespace": "default"}
            obj = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}
            read = host.run(
                "create", "--dry-run=client", "--filename=-", "--output=json", stdin=dump_yaml(obj)
            )
            assert read.json()["data"] == data
            assert cluster.apply(obj, dry_run=True)["data"] == data


def test_a_program_in_a_pod_gets_any_text_as_it_was_written(host):
    texts = ["$(a$$b)", "$$(OWN)", "$é", *map(awkward_text, chances(1000))][:20_000]
    unescaped = ["$(OWN)", "$$(OWN)", "$$$", "$(a$$b)", "$(a$(OWN))", "$($$", "$a"]
    script = r"""printf '%s\0' "$@" | od -An -v -tx1"""
    container = {
        "name": "echo",
        "image": "busybox:1",
        "env": [{"name": "OWN", "value": "own"}],
        "command": ["sh", "-c", script, "sh", *map(as_text, ["--a=$(OWN)", *texts]), *unescaped],
    }
    spec = {"restartPolicy": "Never", "containers": [container]}
    host.apply({"apiVersion": "v1", "kind": "Pod", "metadata": {"name": "echo"}, "spec": spec})
    eventually(lambda: host.get("pod", "echo")["status"]["phase"] == "Succeeded")
    words = bytes.fromhex(host.kubectl("logs", "echo")).decode().split("\0")[:-1]
    assert words == ["--a=own", *texts, *(expanded(word, OWN="own") for word in unescaped)]
