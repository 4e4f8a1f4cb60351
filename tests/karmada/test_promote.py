"""`fedctl promote` and `fedctl demote`, with a push and a pull member that already run applications."""

import contextlib
import itertools
import random
import re
import threading
import time
from unittest import mock

import pytest

from fedctl import api
from fedctl.base.objects import Ref, holds
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.member.cluster.works import WORKS
from fedctl.workloads import bindings
from tests.lab.waiting import eventually
from tests.support import placing as make
from tests.support.fixes import in_a_shell
from tests.support.placing import PULL, PUSH
from tests.support.random_copies import essence, managed_among, marked_among, objects_in, pair_of
from tests.support.seeded import SEED
from tests.support.stand_in_operator import DEFINITION, widget

pytestmark = pytest.mark.timeout(1800)
BOTH = f"{PULL},{PUSH}"


@pytest.fixture(scope="module")
def placing(lab, fedctl_for_module):
    with make.federation(lab, fedctl_for_module) as made:
        yield made


class Running:
    """Some namespaces on both members, and what they held before fedctl touched them."""

    def __init__(self, placing, members, objects_for, *namespaces):
        self._plane, self._members, self._namespaces = placing.opened.cluster, members, namespaces
        for side, member in enumerate(members.values()):
            member.apply(DEFINITION)
            map_at_once(member.apply, map(make.namespace_object, namespaces))
            objects = [obj for namespace in namespaces for obj in objects_for(namespace, side)]
            eventually(lambda member=member, objects=objects: map_at_once(member.apply, objects, 4))
        eventually(lambda: all("Widget" in str(cluster) for cluster in placing.api.get("clusters")["items"]))
        self.before = eventually(self._at_rest, 180, 0)

    def objects(self):
        return [objects_in(member, *self._namespaces) for member in self._members.values()]

    def _at_rest(self):
        earlier = list(map(essence, self.objects()))
        time.sleep(3)
        now = self.objects()
        pods = [obj for found in now for obj in found.values() if obj["kind"] == "Pod"]
        assert all(holds(pod, "Ready") or "nodeSelector" in pod["spec"] for pod in pods)
        return earlier == list(map(essence, now)) and earlier

    def assert_unchanged(self):
        for found, before in zip(self.objects(), self.before, strict=True):
            now = essence(found)
            assert now.keys() == before.keys()
            assert {ref: (before[ref], now[ref]) for ref in now if now[ref] != before[ref]} == {}

    def assert_an_edit_reaches_both(self, refs):
        def arrived(value):
            return all(
                found[ref]["metadata"].get("labels", {}).get("edited") == value
                for found in self.objects()
                for ref in refs
            )

        for value in ("once", None):
            map_at_once(
                lambda ref, value=value: self._plane.patch(ref, {"metadata": {"labels": {"edited": value}}}),
                refs,
            )
            eventually(lambda value=value: arrived(value), 120, 1)
        self.assert_unchanged()

    def assert_given_back(self):
        time.sleep(3)
        self.assert_unchanged()
        assert list(map(marked_among, self.objects())) == [[], []]
        kinds = (bindings.POLICIES, bindings.OVERRIDES, bindings.BINDINGS, Ref("apps/v1", "Deployment"))
        assert [
            Ref.of(obj)
            for kind in kinds
            for obj in self._plane.list(kind)
            if Ref.of(obj).namespace in self._namespaces
        ] == []
        assert self._plane.list(WORKS, labels="fedctl.io/demoting") == []


@pytest.fixture
def running(placing):
    with placing.clients() as members:
        yield lambda objects_for, *namespaces: Running(placing, members, objects_for, *namespaces)


def shop(namespace, side):
    variables = [{"name": "MODE", "value": "live"}, {"name": "REGION", "value": f"{namespace}-{side}"}]
    sources = [{"configMapRef": {"name": "web"}}, *({"secretRef": {"name": name}} for name in ("key", "own"))]
    scaling = {
        "scaleTargetRef": {"apiVersion": "apps/v1", "kind": "Deployment", "name": "api"},
        "maxReplicas": 3 + side,
    }
    door = make.service(namespace, "api")
    door["spec"]["type"] = "NodePort"
    return [
        make.config_map(namespace) | {"data": {"shared": "1", "side": str(side), f"only-{side}": "x"}},
        make.secret(namespace),
        make.secret(namespace, "own") | {"data": {"key": ["ZWFzdC1zM2NyM3Q=", "d2VzdC1zM2NyM3Q="][side]}},
        make.claim(namespace, "uploads"),
        make.deployment(
            namespace, "web", 1 + side, pod=make.mounting("uploads"), env=variables, envFrom=sources
        ),
        make.deployment(namespace, "api", 2 - side),
        make.thing("autoscaling/v2", "HorizontalPodAutoscaler", "api", namespace, spec=scaling),
        make.stateful_set(namespace),
        make.cron_job(namespace, schedule=f"{side} 0 29 2 *"),
        *(make.service(namespace), door),
        widget(namespace) | {"spec": {"size": ["small", "large"][side]}},
    ]


def test_three_namespaces_are_promoted_and_given_back_as_they_run(placing, running):
    namespaces = ("shop", "billing", "search")
    apps = running(shop, *namespaces)
    for namespace in namespaces:
        planned = placing.fedctl("promote", "--all", "-n", namespace, "-C", BOTH, "--dry-run").stdout
        assert "Would promote" in planned
        assert not placing.opened.cluster.get(Ref("v1", "Namespace", namespace))
        result = placing.fedctl("promote", "--all", "-n", namespace, "-C", BOTH)
        assert f"Secret {namespace}/own is left alone: it differs between east, west" in result.stdout
        assert f"Deployment {namespace}/web: east (1), west (2)" in result.stdout
    wanted = {f"{obj['kind']}/{obj['metadata']['name']}" for obj in shop("shop", 0)} - {"Secret/own"}
    assert list(map(managed_among, apps.objects())) == [wanted, wanted]
    apps.assert_unchanged()
    assert "zM2NyM3Q" not in placing.api.kubectl(
        "get", "overridepolicies,secrets", "-n", "shop", "-o", "json"
    )
    assert "Promoted 0 objects" in placing.fedctl("promote", "--all", "-n", "shop", "-C", BOTH).stdout
    apps.assert_an_edit_reaches_both(
        [Ref.of(obj) for obj in shop("shop", 0) if obj["metadata"]["name"] != "own"]
    )

    placing.pull.kubectl("scale", "deployment/api", "-n", "billing", "--replicas=3")
    placing.api.kubectl("patch", "deployment/api", "-n", "billing", "-p", '{"spec": {"minReadySeconds": 1}}')
    for member, replicas in ((placing.pull, 3), (placing.push, 1)):
        eventually(
            lambda member=member: member.get("deployment/api", "-n", "billing")["spec"].get("minReadySeconds")
        )
        assert member.get("deployment/api", "-n", "billing")["spec"]["replicas"] == replicas
    apps.before = eventually(apps._at_rest, 120, 0)
    for namespace in namespaces:
        assert "Demoted 11 objects" in placing.fedctl("demote", "--all", "-n", namespace).stdout
    apps.assert_given_back()


def test_seeded_pairs_of_differing_copies_stay_as_they_are(placing, running):
    pairs = [pair_of(random.Random(f"{SEED} {at}"), "pairs", f"pair-{at}") for at in range(100)]
    apps = running(lambda _, side: [pair[side] for pair in pairs], "pairs")
    result = placing.fedctl(
        "promote", "--all", "-n", "pairs", "-C", BOTH, "--yes", "-o", "json", timeout=600
    ).json()
    assert result["left"] == []
    assert list(map(len, map(managed_among, apps.objects()))) == [100, 100]
    apps.assert_unchanged()
    apps.assert_an_edit_reaches_both([Ref.of(pair[0]) for pair in pairs])
    placing.fedctl("demote", "--all", "-n", "pairs", timeout=600)
    apps.assert_given_back()


class Killed(BaseException):
    pass


@contextlib.contextmanager
def stand_in_kill(after):
    """As SIGKILL would, it lets no request through once so many writes are stored. It gives the list of writes."""
    request, lock, writes = Cluster.request, threading.Lock(), []

    def counted(cluster, method, path, **options):
        is_write = method != "GET" and "reviews" not in path and "dryRun" not in (options.get("query") or {})
        with lock if is_write else contextlib.nullcontext():
            if len(writes) >= after:
                raise Killed
            response = request(cluster, method, path, **options)
            writes.extend([path] * is_write)
            return response

    with mock.patch.object(Cluster, "request", counted), contextlib.suppress(Killed):
        yield writes


def small_shop(namespace, side):
    variables = [{"name": "REGION", "value": str(side)}]
    return [
        make.config_map(namespace) | {"data": {"side": str(side)}},
        make.deployment(namespace, env=variables),
    ]


def test_a_run_that_is_killed_at_any_write_changes_nothing_and_resumes(placing, running):
    host, namespaces = api.Host(str(placing.plane.kubeconfig)), [f"killed-{at}" for at in range(16)]
    apps = running(small_shop, *namespaces)

    def promote(namespace):
        return api.promote([PULL, PUSH], host, every=True, namespace=namespace)

    def demote(namespace):
        return api.demote(host, every=True, namespace=namespace)

    with stand_in_kill(1000) as writes:
        promote(namespaces[0])
    assert len(writes) == len(namespaces) - 1
    for after, namespace in enumerate(namespaces[1:], 1):
        with stand_in_kill(after):
            promote(namespace)
    time.sleep(5)
    apps.assert_unchanged()
    map_at_once(promote, namespaces, 2)
    for namespace, found in itertools.product(namespaces, apps.objects()):
        own = {ref: obj for ref, obj in found.items() if ref.namespace == namespace}
        assert managed_among(own) == {"ConfigMap/web", "Deployment/web"}
    apps.assert_unchanged()
    apps.assert_an_edit_reaches_both([Ref.of(obj) for name in namespaces for obj in small_shop(name, 0)])

    with stand_in_kill(1000) as writes:
        demote(namespaces[0])
    assert len(writes) <= 2 * len(namespaces)
    for number, namespace in enumerate(namespaces[1:], 1):
        # The second kill comes at the very next write.
        for after in (2 * number - 1, 1):
            with stand_in_kill(after):
                demote(namespace)
    time.sleep(5)
    apps.assert_unchanged()
    map_at_once(demote, namespaces, 2)
    apps.assert_given_back()


def next_steps(result):
    return re.findall(r"Next: (.*)", result.stdout)


def test_a_second_member_keeps_its_own_objects_until_they_are_promoted_too(placing, running):
    apps = running(small_shop, "second")
    placing.fedctl(
        "promote", "deployment", "web", "-n", "second", f"-C={PULL}", "-d=true", "--policy-name", "mine"
    )
    widened = '{"spec": {"placement": {"clusterAffinity": {"clusterNames": ["east", "west"]}}}}'
    placing.api.kubectl("patch", "propagationpolicy/mine", "-n", "second", "--type=merge", "-p", widened)
    eventually(
        lambda: "already exists" in str(placing.api.get("resourcebinding", "web-deployment", "-n", "second"))
    )
    apps.assert_unchanged()
    result = placing.fedctl("promote", "deployment/web", "-n", "second", "-C", PUSH, check=False)
    assert (result.returncode, "would change its spec.template" in result.stdout) == (1, True), result
    apps.assert_unchanged()
    placing.follow(*next_steps(result))

    placing.fedctl("promote", "configmap/web", "-n", "second", "-C", PULL)
    result = placing.fedctl("promote", "configmap/web", "-n", "second", "-C", PUSH, check=False)
    assert result.returncode == 3, result
    for command in next_steps(result)[0].split(", then "):
        placing.follow(command)
    assert list(map(managed_among, apps.objects())) == [{"ConfigMap/web"}] * 2
    apps.assert_unchanged()


def test_what_helm_or_flux_manages_is_refused_until_it_is_handed_over(placing, running):
    def released(namespace, side):
        settings, web = small_shop(namespace, side)
        web["metadata"]["annotations"] = {
            "meta.helm.sh/release-name": "web",
            "meta.helm.sh/release-namespace": namespace,
        }
        settings["metadata"]["labels"] = {"kustomize.toolkit.fluxcd.io/name": "apps"}
        record = make.thing(
            "v1", "Secret", "sh.helm.release.v1.web.v1", namespace, {"owner": "helm", "name": "web"}
        )
        return [settings, web, record | {"type": "helm.sh/release.v1"}]

    apps, words = running(released, "released"), ("promote", "--all", "-n", "released", "-C", PUSH)
    result = placing.fedctl(*words, check=False)
    assert (result.returncode, result.stdout.count("would fight Karmada")) == (3, 2), result
    assert list(map(managed_among, apps.objects())) == [set(), set()]
    for step in next_steps(result):
        in_a_shell(placing.plane.fedctl, make.command_in(step), {"KUBECONFIG": str(placing.push.kubeconfig)})
    assert "Promoted 2 objects" in placing.fedctl(*words).stdout


def test_files_for_git_hold_no_secret_and_change_nothing_until_they_are_handed_over(
    placing, running, tmp_path
):
    apps = running(lambda namespace, side: [*small_shop(namespace, side), make.secret(namespace)], "git")
    words = ("promote", "--all", "-n", "git", "-C", BOTH)
    printed = [placing.fedctl(*words, "-o", form).stdout for form in ("yaml", "json")]
    result = placing.fedctl(*words, "--to", tmp_path)
    assert not placing.opened.cluster.get(Ref("v1", "Namespace", "git"))
    written = "".join(path.read_text() for path in tmp_path.iterdir())
    assert not re.search("czNjcjN0|uid:|resourceVersion|managedFields|status:", "".join([written, *printed]))
    applying, handing_over = next_steps(result)
    placing.follow(applying)
    eventually(
        lambda: "already exists" in str(placing.api.get("resourcebinding", "web-deployment", "-n", "git"))
    )
    assert list(map(managed_among, apps.objects())) == [set(), set()]
    assert "Promoted 3 objects" in placing.follow(handing_over).stdout
    apps.assert_unchanged()
    assert "Nothing changes on any member" in placing.fedctl("preview", "-f", tmp_path).stdout
    placing.fedctl("demote", "--all", "-n", "git")
    placing.fedctl(*words, "--to", tmp_path / "whole", "--with-secrets")
    assert "czNjcjN0" in (tmp_path / "whole/git.key-secret.yaml").read_text()


def test_a_promoted_object_survives_the_removal_of_its_member(placing, running):
    apps = running(small_shop, "staying")
    placing.fedctl("promote", "--all", "-n", "staying", "-C", BOTH)
    try:
        placing.fedctl("unjoin", PUSH, "--yes")
        time.sleep(5)
        apps.assert_unchanged()
    finally:
        placing.fedctl("join", PUSH, "--cluster-kubeconfig", placing.push.kubeconfig)
