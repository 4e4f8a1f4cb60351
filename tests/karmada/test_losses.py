"""Changes that would cost a workload something, on a pull and a push member. Each is named, and none is silent."""

import json
import time

import pytest

from tests.lab.images import IDLE
from tests.lab.waiting import eventually
from tests.support import placing as make
from tests.support.enrolment import pod_uids
from tests.support.fixes import next_line
from tests.support.killing import kill_once_it_says
from tests.support.placing import (
    EVENLY,
    PULL,
    PUSH,
    deployment,
    names_on,
    on,
    policy,
    prefers,
    ready_replicas,
)
from tests.support.stand_in_operator import DEFINITION, stand_in_operator, volumes, widget

KINDS = "deployments,statefulsets,jobs,cronjobs,widgets,services,secrets,configmaps,pdb,pvc"
HOME_FIRST = prefers(PUSH, PULL)


@pytest.fixture(scope="module")
def federation(lab, fedctl_for_module):
    with make.federation(lab, fedctl_for_module) as made, stand_in_operator(made.push):
        made.api.apply(DEFINITION)
        for member in (made.pull, made.push):
            member.apply(DEFINITION, *volumes(0, 6))
        eventually(lambda: made.api.kubectl("get", "clusters", "-o", "json").count('"Widget"') == 2)
        yield made


@pytest.fixture
def placing(federation, namespace):
    federation.api.apply(make.namespace_object(namespace))
    for member in (federation.pull, federation.push):
        eventually(lambda member=member: member.get("serviceaccount", "default", "-n", namespace))
    yield federation
    federation.api.kubectl("delete", f"{KINDS},propagationpolicies", "--all", "-n", namespace)
    for name in names_on(federation.api, "default", "clusters"):
        federation.api.kubectl("patch", "cluster", name, "--type=merge", '--patch={"spec":{"taints":null}}')
    eventually(lambda: not federation.api.get("resourcebindings", "-n", namespace)["items"])


def await_ready(member, namespace, count, name="web"):
    __tracebackhide__ = True
    eventually(lambda: ready_replicas(member, namespace, name) == count, 120, 0.5)


def refused_drain(placing, *says):
    __tracebackhide__ = True
    result = placing.fedctl("drain", PUSH, "--yes", check=False)
    assert result.returncode == 1, result
    assert all(text in result.stderr for text in says), result
    return result


def fleet_file(placing, folder, value):
    members = [
        {"name": PULL, "mode": "Pull", "kubeconfig": str(placing.pull.kubeconfig)},
        {"name": PUSH, "kubeconfig": str(placing.push.kubeconfig)},
    ]
    fleet = {"apiVersion": "fedctl.io/v1alpha1", "kind": "Fleet", "defaults": {"labels": {"env": value}}}
    (path := folder / f"{value}.json").write_text(json.dumps(fleet | {"members": members}))
    return path


def test_a_label_in_a_fleet_file_deletes_nothing_unconfirmed(placing, namespace, tmp_path):
    apply = ("members", "apply", "-f")
    placing.fedctl(*apply, fleet_file(placing, tmp_path, "prod"))
    web, by_label = (
        deployment(namespace),
        {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prod"}}}},
    )
    placing.api.apply(policy(web, by_label), web)
    for member in (placing.pull, placing.push):
        await_ready(member, namespace, 1)
    renamed = fleet_file(placing, tmp_path, "production")

    preview = placing.fedctl(*apply, renamed, "--dry-run").stdout
    assert "Cluster east, west: labels.env: prod -> production" in preview
    assert f"Deployment {namespace}/web: east (1), west (1) -> no member" in preview
    refusal = placing.fedctl(*apply, renamed, check=False)
    assert refusal.returncode == 3, refusal
    assert "LOSS: it is deleted from east, west, and then runs nowhere" in refusal.stderr
    assert placing.api.get("cluster", PULL)["metadata"]["labels"]["env"] == "prod"

    placing.fedctl(*apply, renamed, next_line(refusal).split()[-1])
    for member in (placing.pull, placing.push):
        await_ready(member, namespace, None)


def test_what_an_operator_owns_stays_and_goes_only_once_something_runs_elsewhere(placing, namespace):
    database = widget(namespace)
    placing.api.apply(policy(database, HOME_FIRST), database)
    eventually(lambda: placing.push.kubectl("wait", "pod/db", "-n", namespace, "--for=condition=Ready"), 120)
    result = refused_drain(placing, "it starts on east without the data in PVC db on west")
    late = placing.follow(next_line(result), "", "--yes", "--timeout=10s", check=False)
    assert "timed out, and the old copy is kept: 0 of 1 Pod ready on east" in late.stderr, late
    assert names_on(placing.push, namespace, "pvc,pods") == {"db"}
    with stand_in_operator(placing.pull):
        placing.follow(late.stderr.split("`")[1], "", "--yes")
    assert not names_on(placing.push, namespace, "pods")


def test_a_cron_job_stays_while_it_has_a_run_under_way(placing, namespace):
    report = make.cron_job(namespace)
    placing.api.apply(policy(report, HOME_FIRST), report)
    placing.push.apply(
        make.run_of(eventually(lambda: placing.push.get("cronjob", "report", "-n", namespace)))
    )
    result = refused_drain(placing, f"Job {namespace}/report-1 is under way on west")
    assert names_on(placing.push, namespace, "cronjobs,jobs") == {"report", "report-1"}
    placing.push.kubectl("delete", "job", "report-1", "-n", namespace)
    placing.follow(next_line(result), "", "--yes")
    assert names_on(placing.pull, namespace, "cronjobs") == {"report"}


def test_replicas_that_the_member_added_count(placing, namespace):
    web = deployment(namespace, labels=make.RETAINING)
    placing.api.apply(policy(web, HOME_FIRST), web)
    await_ready(placing.push, namespace, 1)
    placing.push.kubectl("scale", "deployment/web", "-n", namespace, "--replicas=4")
    await_ready(placing.push, namespace, 4)
    result = refused_drain(placing, "its ready replicas fall from 4 to 1")
    placing.follow(next_line(result), "s/^  replicas: 1$/  replicas: 4/")
    eventually(lambda: placing.placement_of(namespace) == {PUSH: 4})
    placing.fedctl("drain", PUSH, "--yes")
    assert ready_replicas(placing.pull, namespace) == 4


def test_a_workload_stays_with_its_service_and_moves_with_it(placing, namespace):
    web, service = deployment(namespace), make.service(namespace)
    placing.api.apply(policy(web, HOME_FIRST), policy(service, on(PUSH), name="service"), web, service)
    await_ready(placing.push, namespace, 1)
    refused_drain(placing, f"Service {namespace}/web on west is left with no endpoints")
    assert ready_replicas(placing.push, namespace) == 1
    placing.api.apply(policy(service, HOME_FIRST, name="service"))
    eventually(lambda: placing.fedctl("drain", PUSH, "--dry-run"))
    placing.fedctl("drain", PUSH, "--yes")
    assert (ready_replicas(placing.pull, namespace), names_on(placing.pull, namespace, "services")) == (
        1,
        {"web"},
    )


def test_a_drain_ends_only_when_the_old_pod_has_also_after_a_kill(placing, namespace):
    web = deployment(namespace, command=["sleep", "inf"], pod={"terminationGracePeriodSeconds": 25})
    placing.api.apply(policy(web, HOME_FIRST), web)
    await_ready(placing.push, namespace, 1)
    words = ("drain", PUSH, "--yes")
    kill_once_it_says(
        "old Pod still stopping", placing.plane.fedctl.start(*words, "--kubeconfig", placing.plane.kubeconfig)
    )
    assert "has not stopped yet" in placing.fedctl(*words, "--timeout=1s", check=False).stderr
    assert names_on(placing.push, namespace, "pods")
    placing.fedctl(*words)
    assert not names_on(placing.push, namespace, "pods")


def test_a_secret_that_only_the_member_has_is_named_beforehand(placing, namespace):
    report = make.cron_job(namespace, volumes=[{"name": "key", "secret": {"secretName": "key"}}])
    placing.push.apply(make.secret(namespace))
    placing.api.apply(policy(report, HOME_FIRST), report)
    eventually(lambda: names_on(placing.push, namespace, "cronjobs"))
    preview = placing.fedctl("drain", PUSH, "--dry-run", check=False)
    assert f"it needs Secret {namespace}/key, which east will not have" in preview.stderr
    placing.pull.apply(make.secret(namespace))
    placing.fedctl("drain", PUSH, "--yes")


def test_a_members_budget_holds_back_a_drain_and_a_rebalance(placing, namespace):
    web = deployment(namespace, replicas=4)
    placing.api.apply(policy(web, {"replicaScheduling": EVENLY}), web)
    await_ready(placing.push, namespace, 2)

    def guard(member, pods):
        member.apply(make.budget(namespace, minAvailable=pods))
        eventually(lambda: member.get("pdb", "web", "-n", namespace)["status"]["currentHealthy"] == pods)

    guard(placing.push, 2)
    refused_drain(placing, "the PodDisruptionBudget web on west lets 0 Pods stop, and this stops 2")
    placing.push.kubectl("delete", "pdb", "web", "-n", namespace)
    placing.fedctl("drain", PUSH, "--yes")
    guard(placing.pull, 4)
    assert "PodDisruptionBudget web on east" in placing.fedctl("uncordon", PUSH, "--rebalance").stdout
    assert placing.placement_of(namespace) == {PULL: 4}
    placing.pull.kubectl("delete", "pdb", "web", "-n", namespace)
    placing.fedctl("uncordon", PUSH, "--rebalance")
    assert (placing.placement_of(namespace), ready_replicas(placing.push, namespace)) == (
        {PULL: 2, PUSH: 2},
        2,
    )


def test_a_rebalance_whose_pods_never_start_takes_no_replica(placing, namespace):
    web = deployment(namespace, replicas=2)
    broken = make.replacing("/spec/template/spec/containers/0/image", "registry.invalid/web:1")
    placing.fedctl("cordon", PUSH)
    placing.api.apply(
        make.override(web, broken, member=PUSH), policy(web, {"replicaScheduling": EVENLY}), web
    )
    await_ready(placing.pull, namespace, 2)
    pods = pod_uids(placing.pull, "web", namespace)
    late = placing.fedctl("uncordon", PUSH, "--rebalance", "--timeout=6s", check=False)
    assert (late.returncode, "did not become ready in time" in late.stderr) == (1, True), late
    await_ready(placing.push, namespace, None)
    assert pod_uids(placing.pull, "web", namespace) == pods


def test_a_cordon_is_named(placing, namespace):
    web = deployment(namespace)
    placing.api.apply(policy(web, HOME_FIRST), web)
    await_ready(placing.push, namespace, 1)
    placing.fedctl("cordon", PULL)
    preview = placing.fedctl("drain", PUSH, "--dry-run", check=False)
    assert "no other member can take it (east is cordoned)" in preview.stderr
    placing.follow(next_line(preview))
    placing.fedctl("drain", PUSH, "--dry-run")


def test_logs_go_by_the_owner(placing, namespace):
    web = deployment(namespace, command=["sh", "-c", f"echo serving; {IDLE[2]}"])
    report = make.cron_job(namespace, "web")
    report["spec"]["jobTemplate"]["spec"]["template"]["spec"]["containers"][0]["command"] = [
        "echo",
        "reporting",
    ]
    placing.api.apply(policy(web, on(PUSH)), policy(report, on(PUSH), name="report"), web, report)
    await_ready(placing.push, namespace, 1)
    placing.push.apply(make.run_of(placing.push.get("cronjob", "web", "-n", namespace)))
    logs = ("logs", "-n", namespace, "-C", PUSH, "--all-pods")
    assert eventually(lambda: placing.fedctl(*logs, "cronjob/web").stdout).split()[-1:] == ["reporting"]
    assert [line.split()[-1] for line in placing.fedctl(*logs, "deploy/web").stdout.splitlines()] == [
        "serving"
    ]


def test_a_members_kubeconfig_is_recognised(placing):
    for words in (("status",), ("members", "list"), ("init", "--dry-run")):
        result = placing.plane.fedctl(*words, cluster=placing.push, check=False)
        assert (bool(result.returncode), "is a member of a federation" in result.stderr) == (True, True), (
            result
        )


def forget(placing, namespace, kinds):
    """As an older backup does: the control plane loses the objects, and no member hears of it."""
    works = [
        work for work in placing.api.get("works", "-A")["items"] if namespace in json.dumps(work["spec"])
    ]
    stop = ("scale", "deployment/karmada-controller-manager")
    placing.plane.kubectl(*stop, "--replicas=0")
    eventually(lambda: "karmada-controller-manager" not in placing.plane.kubectl("get", "pods"))
    for work in (work["metadata"] for work in works if '"Namespace"' not in json.dumps(work["spec"])):
        where = ("work", work["name"], "-n", work["namespace"])
        placing.api.kubectl(
            "patch",
            *where,
            "--type=merge",
            '-p={"metadata":{"finalizers":null},"spec":{"suspendDispatching":true}}',
        )
        placing.api.kubectl("delete", *where, "--wait=false")
    placing.api.kubectl("delete", f"{kinds},propagationpolicies", "--all", "-n", namespace, "--wait=false")
    placing.plane.kubectl(*stop, "--replicas=1")
    eventually(
        lambda: not placing.api.get("resourcebindings,propagationpolicies", "-n", namespace)["items"], 90
    )


def test_orphans_are_listed_and_taken_back_as_they_run_or_deleted(placing, namespace):
    web, service, running = (
        deployment(namespace, replicas=2),
        make.service(namespace),
        make.job(namespace, command=IDLE),
    )
    database = make.stateful_set(namespace, persistentVolumeClaimRetentionPolicy={"whenDeleted": "Delete"})
    objects = (web, service, running, database)
    placing.api.apply(*(policy(obj, on(PUSH), name=obj["kind"].lower()) for obj in objects), *objects)
    eventually(lambda: placing.push.kubectl("get", "pods", "-n", namespace).count("1/1") == 4, 120)
    forget(placing, namespace, "deployments,services,jobs,statefulsets")
    pods = names_on(placing.push, namespace, "pods")
    listed = placing.fedctl("orphans", "list", "-n", namespace).stdout.split()
    assert {"deployment/web", "service/web", "job/migrate", "statefulset/db"} == set(listed[4::3])
    assert placing.fedctl("get", "deploy", "-s", "all", "-n", namespace).stdout.split()[-1] == "orphan"

    delete = ("orphans", "delete", "sts/db", "-n", namespace)
    for flags in ((), ("--yes",), ("--delete-volume-data",)):
        assert placing.fedctl(*delete, *flags, check=False).returncode == 3
    placing.fedctl(*delete, "--yes", "--delete-volume-data")
    eventually(lambda: not names_on(placing.push, namespace, "statefulsets,pvc"))

    placing.fedctl("orphans", "adopt", "--all", "-n", namespace)
    eventually(
        lambda: "No link is broken in 3 objects" in placing.fedctl("why", "--all", "-n", namespace).stdout
    )
    assert "No orphan" in placing.fedctl("orphans", "list").stdout
    time.sleep(3)
    assert names_on(placing.push, namespace, "pods") == pods - {"db-0"}
    placing.api.kubectl("scale", "deployment/web", "-n", namespace, "--replicas=1")
    await_ready(placing.push, namespace, 1)


def test_unjoin_needs_a_yes_for_an_only_copy_and_a_flag_for_data(placing, namespace):
    """It comes last, since it takes a member away."""
    web, finished, database = deployment(namespace), make.job(namespace), make.stateful_set(namespace)
    placing.api.apply(policy(web, on(PUSH)), web)
    await_ready(placing.push, namespace, 1)
    refusal = placing.fedctl("unjoin", PUSH, check=False)
    assert (refusal.returncode, "--yes" in next_line(refusal)) == (3, True), refusal
    assert "LOSS: it is deleted from west, and then runs nowhere" in refusal.stderr

    placing.api.apply(policy(finished, HOME_FIRST), policy(database, HOME_FIRST), finished, database)
    eventually(
        lambda: placing.push.kubectl("wait", "job/migrate", "-n", namespace, "--for=condition=Complete"), 120
    )
    eventually(lambda: placing.push.get("statefulset", "db", "-n", namespace)["status"]["readyReplicas"], 120)
    refusal = placing.fedctl("unjoin", PUSH, "--yes", check=False)
    assert refusal.returncode == 3, refusal
    assert "it has finished on west, and starts again from the beginning on east" in refusal.stderr
    assert "it starts on east without the data in PVC data-db-0 on west" in refusal.stderr
    assert names_on(placing.push, namespace, "deployments,statefulsets,jobs") == {"web", "db", "migrate"}

    placing.fedctl("unjoin", PUSH, "--yes", next_line(refusal).split()[-1])
    eventually(
        lambda: names_on(placing.pull, namespace, "deployments,statefulsets,jobs") == {"db", "migrate"}
    )
