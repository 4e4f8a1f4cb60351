import threading
from contextlib import closing
from dataclasses import replace

import pytest
from kubernetes.client import CoreV1Api

from fedctl import api
from fedctl.base.objects import Ref, name_of
from fedctl.kube import client, watch
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import namespace_contents
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import is_ours
from fedctl.kube.watch import poll, snapshots, wait_for
from fedctl.member.cluster import plane


@pytest.fixture
def cluster(host, namespace):
    with Cluster(load_target(str(host.kubeconfig))) as cluster:
        created = cluster.create({"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": namespace}})
        yield cluster
        cluster.delete(Ref.of(created))


def make(kind, name, namespace, api_version="v1", **fields):
    return {
        "apiVersion": api_version,
        "kind": kind,
        "metadata": {"name": name, "namespace": namespace},
        **fields,
    }


def test_apply_is_idempotent_and_takes_back_an_edited_field(cluster, namespace):
    wanted = make("ConfigMap", "a", namespace, data={"key": "ours 李 🙂 \x7f\x85\u2028\t/\\"})
    assert cluster.apply(wanted, dry_run=True)["data"] == wanted["data"]
    assert cluster.get(Ref.of(wanted)) is None
    first = cluster.apply(wanted)
    assert cluster.apply(wanted) == first
    cluster.apply(wanted | {"data": {"key": "theirs", "extra": "kept"}}, manager="someone")
    assert cluster.apply(wanted)["data"] == wanted["data"] | {"extra": "kept"}


def test_applying_a_malformed_object_is_not_retried(cluster, namespace, caplog):
    with caplog.at_level("DEBUG", "fedctl.kube"), pytest.raises(ApiError, match="cannot apply ConfigMap"):
        cluster.apply(make("ConfigMap", "a", namespace, dat={"key": "value"}))
    assert caplog.text.count("PATCH") == 1


def test_replace_and_delete_compare_before_they_write(cluster, namespace):
    stale = cluster.create(make("ConfigMap", "a", namespace))
    ref = Ref.of(stale)
    assert cluster.patch(ref, {"data": {"key": "1"}})["data"] == {"key": "1"}
    with pytest.raises(ApiError, match="409 Conflict"):
        cluster.replace(stale)
    with pytest.raises(ApiError, match="409 Conflict"):
        cluster.delete(ref, uid="another")
    assert [cluster.delete(ref, uid=stale["metadata"]["uid"]), cluster.delete(ref)] == [True, False]


def test_a_write_whose_answer_is_lost_is_recognised(cluster, namespace, monkeypatch):
    exchange, lose = cluster.transport.exchange, []

    def lossy_exchange(*arguments):
        if lose and lose.pop():
            with exchange(*arguments):
                raise ConnectionResetError
        return exchange(*arguments)

    monkeypatch.setattr(cluster.transport, "exchange", lossy_exchange)
    lose.append(True)
    secret = cluster.create(make("Secret", "a", namespace, stringData={"a": "1", "b": ""}))
    lose.append(True)
    assert cluster.replace(secret | {"data": {"a": "MQ=="}})["data"] == {"a": "MQ=="}
    assert lose == []


def test_a_program_writes_with_the_typed_api_and_not_in_fedctls_name(host, cluster, namespace, monkeypatch):
    # Any real API server will do, and an install would take a minute.
    monkeypatch.setattr(plane, "is_control_plane", lambda _: True)
    with api.client(api.Host(kubeconfig=str(host.kubeconfig))) as lent:
        core = CoreV1Api(lent)
        core.create_namespaced_config_map(namespace, make("ConfigMap", "a", namespace, data={"key": "1"}))
        assert core.patch_namespaced_config_map("a", namespace, {"data": {"key": "2"}}).data == {"key": "2"}
    assert not is_ours(cluster.get(Ref("v1", "ConfigMap", "a", namespace)))


def test_lists_are_paged(cluster, namespace, monkeypatch):
    monkeypatch.setattr(client, "PAGE_SIZE", 2)
    created = [Ref.of(cluster.create(make("Secret", f"s{n}", namespace))) for n in range(5)]
    assert [Ref.of(obj) for obj in cluster.list(Ref("v1", "Secret", namespace=namespace))] == created


def test_allowed_answers_for_the_impersonated_user(cluster, namespace):
    rbac = "rbac.authorization.k8s.io"
    rules = [{"apiGroups": [""], "resources": ["pods/log"], "verbs": ["get"]}]
    cluster.create(make("Role", "r", namespace, f"{rbac}/v1", rules=rules))
    grant = {
        "roleRef": {"apiGroup": rbac, "kind": "Role", "name": "r"},
        "subjects": [{"kind": "Group", "name": "b"}],
    }
    cluster.create(make("RoleBinding", "r", namespace, f"{rbac}/v1", **grant))
    with Cluster(replace(cluster.target, as_user="ada", as_groups=("a", "b"))) as ada:
        assert poll(
            ada, lambda: ada.allowed("get", "", "pods/log", namespace) or None, timeout=5, what="RBAC"
        )
        assert not ada.allowed("get", "", "pods", namespace)
        with pytest.raises(ApiError, match="403 Forbidden"):
            namespace_contents(ada, namespace)


def test_a_named_watch_sees_only_its_object(cluster, namespace):
    ref = Ref("v1", "Secret", "wanted", namespace)
    with closing(snapshots(cluster, ref, tick=10)) as states:
        assert next(states) == []
        cluster.create(make("Secret", "other", namespace))
        created = cluster.create(make("Secret", "wanted", namespace))
        assert next(states) == [created]
        cluster.delete(ref)
        assert next(states) == []


def test_a_wait_outlasts_the_servers_end_of_a_watch(cluster, namespace, monkeypatch):
    monkeypatch.setattr(watch, "WATCH_SECONDS", 1)
    threading.Timer(1.5, cluster.create, [make("Secret", "late", namespace)]).start()
    found = wait_for(cluster, Ref("v1", "Secret", namespace=namespace), bool, timeout=10, what="a Secret")
    assert [name_of(secret) for secret in found] == ["late"]


def test_namespace_contents_are_what_people_put_there(cluster, namespace):
    service = cluster.create(
        make("Service", "web", namespace, spec={"selector": {"a": "b"}, "ports": [{"port": 80}]})
    )
    secret = cluster.create(make("Secret", "key", namespace, stringData={"a": "b"}))
    by_hand = cluster.create(make("Endpoints", "external", namespace))
    for kind, name in (
        ("Endpoints", "web"),
        ("ServiceAccount", "default"),
        ("ConfigMap", "kube-root-ca.crt"),
    ):
        wait_for(cluster, Ref("v1", kind, name, namespace), bool, timeout=20, what=kind)
    contents = namespace_contents(cluster, namespace)
    assert sorted(map(Ref.of, contents)) == sorted(map(Ref.of, (service, secret, by_hand)))
    assert {key for obj in contents for key in obj} == {"apiVersion", "kind", "metadata"}
