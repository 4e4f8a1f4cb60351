"""`fedctl drain` and `uncordon` between a pull and a push member, watched from the members themselves."""

import contextlib
import threading
import time

import pytest

from fedctl.base.objects import Ref, dig
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from tests.lab.images import SHELL_IMAGE
from tests.lab.waiting import eventually
from tests.support import placing as objects
from tests.support.enrolment import pod_uids, ready_status
from tests.support.fixes import next_line
from tests.support.killing import kill_once_it_says
from tests.support.placing import (
    BY_ROOM,
    EVENLY,
    ONE_MEMBER,
    PULL,
    PUSH,
    config_map,
    deployment,
    names_on,
    namespace_object,
    on,
    override,
    policy,
    ready_replicas,
    replacing,
    thing,
)

SLOW_TO_START = {
    "readinessProbe": {
        "exec": {"command": ["true"]},
        "initialDelaySeconds": 6,
        "periodSeconds": 2,
        "timeoutSeconds": 20,
    }
}
QUICK_TO_NOTICE = (
    "--karmada-controller-manager-extra-args=--cluster-failure-threshold=1s,--cluster-success-threshold=1s"
)


@pytest.fixture(scope="module")
def federation(lab, fedctl_for_module):
    with objects.federation(lab, fedctl_for_module, QUICK_TO_NOTICE) as made:
        yield made


@pytest.fixture
def placing(federation, namespace):
    """With one namespace, and afterwards with nothing on the members."""
    api = federation.api
    api.apply(namespace_object(namespace))
    yield federation
    api.kubectl(
        "delete", "deployments,jobs,configmaps,services,pvc,propagationpolicies", "--all", "-n", namespace
    )
    for name in (PULL, PUSH):
        eventually(lambda name=name: ready_status(api, name) == "True", 120, 1)
        api.kubectl("patch", "cluster", name, "--type=merge", '--patch={"spec":{"taints":null}}')
    eventually(lambda: not api.get("resourcebindings", "-n", namespace)["items"])


def members_of(placing):
    return {PULL: placing.pull, PUSH: placing.push}


def await_replicas(placing, namespace, shares, name="web"):
    __tracebackhide__ = True

    def attempt():
        found = {key: ready_replicas(member, namespace, name) for key, member in members_of(placing).items()}
        assert {key: count for key, count in found.items() if count is not None} == shares
        return True

    eventually(attempt, 150, 1)


@contextlib.contextmanager
def counting_ready_pods(placing, namespace, leaving):
    """The member that is losing Pods is read last, so that no count can be too high."""
    order = sorted(members_of(placing).items(), key=lambda entry: entry[0] == leaving)
    clients, counts, done = (
        [Cluster(load_target(str(member.kubeconfig))) for _, member in order],
        [],
        threading.Event(),
    )

    def is_serving(pod):
        is_ready = any(
            entry["type"] == "Ready" and entry["status"] == "True"
            for entry in dig(pod, "status", "conditions", default=[])
        )
        return is_ready and "deletionTimestamp" not in pod["metadata"]

    def count():
        while not done.wait(0.05):
            counts.append(
                sum(
                    is_serving(pod)
                    for client in clients
                    for pod in client.list(Ref("v1", "Pod", "", namespace), labels="app=web")
                )
            )

    thread = threading.Thread(target=count)
    thread.start()
    try:
        yield counts
        assert thread.is_alive()
    finally:
        done.set()
        thread.join()
        for client in clients:
            client.close()


@pytest.mark.parametrize(
    ("strategy", "leaving"), [(EVENLY, PULL), (BY_ROOM, PUSH)], ids=["static-pull", "dynamic-push"]
)
def test_six_replicas_stay_ready_and_come_back(placing, namespace, strategy, leaving):
    web, staying = deployment(namespace, replicas=6, **SLOW_TO_START), PUSH if leaving == PULL else PULL
    placing.api.apply(policy(web, {"replicaScheduling": strategy}), web)
    await_replicas(placing, namespace, {PULL: 3, PUSH: 3})
    restarts = placing.plane.pod_uids()

    preview = placing.fedctl("drain", leaving, "--dry-run", "--debug")
    assert f"Deployment {namespace}/web: east (3), west (3) -> {staying} (6)" in preview.stdout
    requests = [line for line in preview.stderr.splitlines() if line.startswith("debug")]
    assert {line.split()[3] for line in requests if "selfsubjectaccessreviews" not in line} == {"GET"}
    assert placing.fedctl("drain", leaving, stdin="n\n", check=False).returncode == 3
    assert not placing.api.get("cluster", leaving)["spec"].get("taints")

    with counting_ready_pods(placing, namespace, leaving) as counts:
        result = placing.fedctl("drain", leaving, "--yes", "-o", "json", through_host=leaving == PULL)
        assert ready_replicas(members_of(placing)[leaving], namespace) is None
        time.sleep(3)
    print(f"{len(counts)} counts, from {min(counts)} to {max(counts)}; the drain took {result.seconds:.1f} s")
    assert len(counts) > 20
    assert (min(counts), counts[-1]) == (6, 6)
    assert [(entry["result"], entry["after"]) for entry in result.json()["objects"]] == [
        ("moves", {staying: 6})
    ]
    assert placing.plane.pod_uids() == restarts
    assert "cordoned and drained" in placing.fedctl("drain", leaving).stdout

    placing.fedctl("uncordon", leaving, "--rebalance", "--dry-run")
    assert placing.placement_of(namespace) == {staying: 6}
    with counting_ready_pods(placing, namespace, staying) as counts:
        returned = placing.fedctl("uncordon", leaving, "--rebalance")
        await_replicas(placing, namespace, {PULL: 3, PUSH: 3})
    assert f"{staying} (6) -> east (3), west (3)" in returned.stdout
    assert min(counts) == 6
    assert "fedctl.io" not in placing.api.kubectl("get", "resourcebindings", "-n", namespace, "--output=yaml")


def test_what_has_nowhere_to_go_stays_with_what_it_may_need(placing, namespace):
    web, pinned, settings = (
        deployment(namespace, replicas=2),
        deployment(namespace, "pinned"),
        config_map(namespace, "settings"),
    )
    placing.api.apply(
        policy(web, {"replicaScheduling": EVENLY}),
        policy(pinned, on(PUSH)),
        policy(settings),
        web,
        pinned,
        settings,
    )
    await_replicas(placing, namespace, {PULL: 1, PUSH: 1})
    await_replicas(placing, namespace, {PUSH: 1}, "pinned")
    pods = pod_uids(placing.push, "pinned", namespace)

    result = placing.fedctl("drain", PUSH, "--yes", check=False)
    assert result.returncode == 1
    assert (
        f"- Deployment {namespace}/pinned: no other member can take it (east fails ClusterAffinity: "
        "clusterNames has only west)" in result.stderr
    )
    assert (
        f"- ConfigMap {namespace}/settings: Deployment {namespace}/pinned stays, and may need it"
        in result.stderr
    )
    assert names_on(placing.push, namespace, "deployments") == {"pinned"}
    assert "settings" in names_on(placing.push, namespace, "configmaps")
    assert pod_uids(placing.push, "pinned", namespace) == pods

    placing.follow(next_line(result), r"s/^\( *\)- west$/&\n\1- east/")
    await_replicas(placing, namespace, {PULL: 1, PUSH: 1}, "pinned")
    placing.fedctl("drain", PUSH, "--yes")
    assert names_on(placing.push, namespace, "deployments,configmaps") == {"kube-root-ca.crt"}


@pytest.mark.parametrize(
    "words", ["[cordon] done", "[start the moves] done", "[wait for the replacements] done"]
)
def test_a_killed_drain_finishes_when_run_again(placing, namespace, words):
    web = deployment(namespace, replicas=6, envFrom=[{"configMapRef": {"name": "settings"}}], **SLOW_TO_START)
    placing.api.apply(
        config_map(namespace, "settings"), policy(web, {"replicaScheduling": EVENLY}, propagateDeps=True), web
    )
    await_replicas(placing, namespace, {PULL: 3, PUSH: 3})
    with counting_ready_pods(placing, namespace, PUSH) as counts:
        kill_once_it_says(
            words,
            placing.plane.fedctl.start("drain", PUSH, "--yes", "--kubeconfig", placing.plane.kubeconfig),
        )
        if "moves" in words:
            # Karmada would have let go by now, and deleted the dependency at once.
            await_replicas(placing, namespace, {PULL: 6, PUSH: 3})
            assert "settings" in names_on(placing.push, namespace, "configmaps")
            assert (
                "fedctl is evicting it from west (Drain)"
                in placing.fedctl("why", "deploy/web", "-n", namespace).stdout
            )
        placing.fedctl("drain", PUSH, "--yes")
    assert min(counts) == 6
    assert names_on(placing.push, namespace, "deployments,configmaps") == {"kube-root-ca.crt"}
    assert not [
        b
        for b in placing.api.get("resourcebindings", "-n", namespace)["items"]
        if b["spec"].get("gracefulEvictionTasks")
    ]


def test_a_replacement_that_never_starts_leaves_the_old_copy_and_is_taken_back(placing, namespace):
    web = deployment(namespace, envFrom=[{"configMapRef": {"name": "settings"}}])
    broken = override(
        web, replacing("/spec/template/spec/containers/0/image", "registry.invalid/web:1"), member=PUSH
    )
    groups = {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in (PULL, PUSH)]}
    placing.api.apply(config_map(namespace, "settings"), broken, policy(web, groups, propagateDeps=True), web)
    await_replicas(placing, namespace, {PULL: 1})
    before = (
        pod_uids(placing.pull, "web", namespace),
        placing.pull.get("configmap", "settings", "-n", namespace)["metadata"]["uid"],
    )

    result = placing.fedctl("drain", PULL, "--yes", "--timeout=15s", check=False)
    assert "timed out, and the old copy is kept: 0 of 1 replica ready on west" in result.stderr, result
    eventually(lambda: "registry.invalid/web:1" in placing.follow(next_line(result), check=False).stderr)

    placing.follow(result.stderr.split("`")[3])
    await_replicas(placing, namespace, {PULL: 1})
    assert (
        pod_uids(placing.pull, "web", namespace),
        placing.pull.get("configmap", "settings", "-n", namespace)["metadata"]["uid"],
    ) == before
    assert not placing.fedctl("why", "deploy/web", "-n", namespace, "-o", "json").json()["stale"]


@pytest.mark.parametrize(
    "placement",
    [
        {"spreadConstraints": ONE_MEMBER},
        {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in (PULL, PUSH)]},
    ],
    ids=["one-member", "fallback-group"],
)
def test_a_single_copy_moves_and_returns_without_a_gap(placing, namespace, placement):
    web = deployment(namespace, **SLOW_TO_START)
    web["spec"]["template"]["spec"]["containers"][0]["envFrom"] = [{"configMapRef": {"name": "settings"}}]
    placing.api.apply(config_map(namespace, "settings"), policy(web, placement, propagateDeps=True), web)
    (home,) = eventually(lambda: placing.placement_of(namespace))
    away = PUSH if home == PULL else PULL
    await_replicas(placing, namespace, {home: 1})
    with counting_ready_pods(placing, namespace, home) as leaving:
        placing.fedctl("drain", home, "--yes")
    with counting_ready_pods(placing, namespace, away) as returning:
        await_replicas(placing, namespace, {away: 1})
        placing.fedctl("uncordon", home, "--rebalance")
        await_replicas(placing, namespace, {home: 1})
    assert min(leaving + returning) == 1
    eventually(lambda: "settings" not in names_on(members_of(placing)[away], namespace, "configmaps"))
    assert "settings" in names_on(members_of(placing)[home], namespace, "configmaps")


def test_rebalancing_gives_a_share_of_what_came_meanwhile(placing, namespace):
    web = deployment(namespace, replicas=2)
    placing.fedctl("cordon", PUSH)
    placing.api.apply(policy(web, {"replicaScheduling": EVENLY}), web)
    await_replicas(placing, namespace, {PULL: 2})
    (member,) = placing.fedctl("uncordon", PUSH, "--rebalance", "-o", "json").json()["members"]
    assert [entry["after"] for entry in member["objects"]] == [{PULL: 1, PUSH: 1}]
    await_replicas(placing, namespace, {PULL: 1, PUSH: 1})


def test_data_and_jobs_stay_until_the_operator_decides(placing, namespace):
    request = {
        "accessModes": ["ReadWriteOnce"],
        "storageClassName": "local",
        "resources": {"requests": {"storage": "1Mi"}},
    }
    claim = thing("v1", "PersistentVolumeClaim", "data", namespace, spec=request)
    web = deployment(
        namespace, pod={"volumes": [{"name": "data", "persistentVolumeClaim": {"claimName": "data"}}]}
    )
    pod = {
        "restartPolicy": "Never",
        "containers": [{"name": "main", "image": SHELL_IMAGE, "command": ["true"]}],
    }
    job = thing("batch/v1", "Job", "migrate", namespace, spec={"template": {"spec": pod}})
    groups = {"clusterAffinities": [{"affinityName": name, "clusterNames": [name]} for name in (PUSH, PULL)]}
    placing.api.apply(claim, policy(web, groups, propagateDeps=True), policy(job, groups), web, job)
    await_replicas(placing, namespace, {PUSH: 1})

    result = placing.fedctl("drain", PUSH, "--yes", check=False)
    assert "it starts on east without the data in PVC data on west" in result.stderr
    assert names_on(placing.push, namespace, "deployments,pvc,jobs") == {"web", "data", "migrate"}
    result = placing.follow(next_line(result), "", "--yes", check=False)
    assert "starts again from the beginning on east" in result.stderr
    assert names_on(placing.pull, namespace, "deployments,pvc,jobs") == {"web", "data"}
    placing.follow(next_line(result))
    eventually(lambda: not names_on(placing.push, namespace, "deployments,pvc,jobs"))
    placing.fedctl("drain", PUSH)


def test_a_dead_member_is_drained_and_emptied_when_it_is_back(placing, namespace):
    web = deployment(namespace, replicas=2)
    placing.api.apply(policy(web, {"replicaScheduling": EVENLY}), web)
    await_replicas(placing, namespace, {PULL: 1, PUSH: 1})
    placing.push.freeze()
    try:
        eventually(lambda: ready_status(placing.api, PUSH) != "True", 180, 1)
        assert (
            "it would depend on west, which is not Ready"
            in placing.fedctl("drain", PULL, "--dry-run", check=False).stderr
        )
        assert (
            "west is not Ready, so its old copies may still run"
            in placing.fedctl("drain", PUSH, "--yes").stderr
        )
        assert ready_replicas(placing.pull, namespace) == 2
    finally:
        placing.push.thaw()
    await_replicas(placing, namespace, {PULL: 2})


def test_no_execute_evicts_nothing_until_failover_is_on(placing, namespace):
    web, pinned = deployment(namespace, replicas=2), config_map(namespace, "pinned")
    placing.api.apply(policy(web, {"replicaScheduling": EVENLY}), policy(pinned, on(PUSH)), web, pinned)
    await_replicas(placing, namespace, {PULL: 1, PUSH: 1})
    taint = ("taint", f"cluster/{PUSH}", "old:NoExecute")
    assert "will evict nothing, because failover is off" in placing.fedctl(*taint, "--dry-run").stderr
    warning = placing.fedctl(*taint, through_host=True).stderr
    assert "will evict nothing, because failover is off" in warning
    time.sleep(10)
    assert placing.placement_of(namespace) == {PULL: 1, PUSH: 1}
    assert "[fedctl moves it]" in placing.follow(warning.strip(), "", "--dry-run", check=False).stdout
    placing.fedctl("taint", f"cluster/{PUSH}", "old-")

    refusal = placing.plane.init("--failover=automatic", check=False)
    assert refusal.returncode == 3, refusal
    assert "POSSIBLE LOSS if west fails: it is deleted from west, and then runs nowhere" in refusal.stderr
    placing.plane.init("--failover=automatic", "--yes")
    try:
        refusal = placing.fedctl(*taint, check=False)
        assert refusal.returncode == 3, refusal
        assert f"ConfigMap {namespace}/pinned: west -> no member" in refusal.stderr
        placing.push.freeze()
        try:
            eventually(lambda: ready_replicas(placing.pull, namespace) == 2, 240, 1)
            assert "fedctl.io/failover:NoExecute" in placing.fedctl("members", "list").stdout
        finally:
            placing.push.thaw()
        await_replicas(placing, namespace, {PULL: 2})
        eventually(lambda: not placing.api.get("cluster", PUSH)["spec"].get("taints"))
    finally:
        placing.plane.init("--unset=failover")
    assert not placing.api.get("clustertaintpolicies")["items"]
