"""`fedctl why` on real faults, each of which is then mended as it advises."""

import contextlib
import tarfile
import time
from collections import Counter
from typing import NamedTuple

import pytest

from fedctl.base.objects import Ref
from fedctl.base.parallel import map_at_once
from fedctl.workloads.advice import naming
from fedctl.workloads.why import chain
from tests.lab.waiting import eventually
from tests.support import placing as objects
from tests.support.enrolment import ready_status
from tests.support.fixes import next_line
from tests.support.placement_faults import FAULTS, SETTINGS
from tests.support.placing import (
    EVENLY,
    PULL,
    PUSH,
    config_map,
    deployment,
    namespace_object,
    on,
    policy,
    thing,
)


def await_cause(placing, obj, cause, member="", says="", timeout=75):
    """An empty cause is a chain without a broken link."""
    __tracebackhide__ = True
    ref = Ref.of(obj)

    def attempt():
        found = chain.explain(placing.opened, ref.kind, ref.name, ref.namespace, member, 10)
        step = found.broken
        assert (step.cause if step else "") == cause, found.steps
        assert not step or says in step.text, step
        assert step or not any(chain.at_level("warning", found.steps)), found.steps
        return True

    eventually(attempt, timeout, 1)


def why(placing, obj, *flags, member="", **options):
    __tracebackhide__ = True
    return placing.fedctl(
        "why",
        *naming(Ref.of(obj)).split(),
        *(("--member", member) if member else ()),
        *flags,
        check=False,
        **options,
    )


def assert_named(placing, obj, link, cause, says, member=""):
    """Returns the advice as it was printed."""
    __tracebackhide__ = True
    await_cause(placing, obj, cause, member, says)
    result = why(placing, obj, member=member, through_host=len(says) % 2)
    assert result.returncode == 1, result
    assert f"Error: the first broken link is the {link}: " in result.stderr, result
    assert says in result.stderr.partition("\nNext: ")[0], result
    assert says in result.stdout, result
    return next_line(result)


class Broken(NamedTuple):
    survey: dict
    status: dict


@pytest.fixture(scope="module")
def placing(lab, fedctl_for_module):
    with objects.federation(lab, fedctl_for_module, *SETTINGS) as federation:
        yield federation


@pytest.fixture(scope="module")
def broken(placing):
    """All the faults at once, and what the overviews said of them."""
    placing.api.apply(*map(namespace_object, FAULTS))
    map_at_once(lambda fault: fault.first and fault.first(placing), FAULTS.values(), 2)
    time.sleep(2)
    placing.api.apply(*(obj for fault in FAULTS.values() for obj in reversed(fault.objects)))
    for fault in (fault for fault in FAULTS.values() if fault.then):
        await_cause(placing, fault.objects[0], "")
        fault.then(placing)
    deadline = time.monotonic() + 90
    for fault in FAULTS.values():
        with contextlib.suppress(AssertionError):  # Its own test says so.
            await_cause(
                placing, fault.objects[0], fault.cause, fault.member, fault.says, deadline - time.monotonic()
            )
    survey = placing.fedctl("why", "--all", "-o", "json", through_host=True, check=False).json()
    return Broken(survey, placing.plane.run("status", "-o", "json").json())


SEEN_IN_THE_HOST = "a-kind-that-an-argument-skips"


@pytest.mark.parametrize("name", [name for name in FAULTS if name != SEEN_IN_THE_HOST])
def test_a_fault_is_named_and_the_advice_mends_it(placing, broken, name):
    fault = FAULTS[name]
    obj = fault.objects[0]
    advice = assert_named(placing, obj, fault.link, fault.cause, fault.says, fault.member)
    if fault.by_hand:
        obj = fault.by_hand(placing) or obj
    else:
        for step in advice.split(". Then "):
            placing.follow(step, fault.edit)
    await_cause(placing, obj, "", fault.member)


def test_all_groups_the_workloads_by_cause(broken):
    found = {
        (entry["object"]["namespace"], entry["object"]["name"]): group["cause"]
        for group in broken.survey["causes"]
        for entry in group["objects"]
    }
    for name, fault in FAULTS.items():
        ref = Ref.of(fault.objects[0])
        # Without a binding, only the usual workloads are listed. A member is read only for what Karmada cannot judge.
        is_listed = (
            ref.kind == "Deployment" or fault.link not in ("object", "policy", "binding") or fault.then
        )
        if is_listed and not fault.member:
            assert found.get((ref.namespace, ref.name)) == (
                "unhealthy" if (fault.link, ref.kind) == ("member", "Deployment") else fault.cause
            ), name


def test_status_counts_them_and_stays_healthy(placing, broken):
    counts, (line, of_orphans) = (
        broken.status["workloads"],
        [f for f in broken.status["findings"] if f["area"] == "Workloads"],
    )
    assert broken.status["healthy"]
    assert (counts["orphaned"], of_orphans["level"]) == (0, "ok"), of_orphans
    links = Counter(
        entry["broken"]["link"] for group in broken.survey["causes"] for entry in group["objects"]
    )
    assert (counts["total"], counts["unhealthy"]) == (broken.survey["total"], links["member"]), counts
    assert counts["unapplied"] == links["work"] + links["overrides"] >= 4, counts
    assert counts["unscheduled"] == links.total() - counts["unapplied"] - counts["unhealthy"] >= 10, counts
    assert counts["unhealthy"] >= 3
    assert (
        "with a broken link" in placing.follow(line["next"], check=False).stderr
        or "No link" in placing.follow(line["next"]).stdout
    )


@pytest.fixture
def web(placing, namespace):
    placing.api.apply(namespace_object(namespace))
    return deployment(namespace, replicas=2)


def test_a_sound_chain_shows_every_link_and_its_source(placing, web, namespace):
    loser = policy(web, on(PULL), name="everything", selecting={"name": ""})
    secret = objects.override(
        web, {"annotationsOverrider": [{"operator": "add", "value": {"key": "s3cr3t"}}]}, member=PUSH
    )
    placing.api.apply(policy(web, {"replicaScheduling": EVENLY}), loser, secret)
    time.sleep(1)
    placing.api.apply(web)
    await_cause(placing, web, "")
    result = placing.fedctl("why", "deploy", "web", "-n", namespace, "--debug")
    for line in (
        f"ok policy: PropagationPolicy {namespace}/web has claimed it [Karmada]",
        "everything selects it too, and loses: selecting by name beats selecting by kind [inferred]",
        "scheduled to east (1), west (1)",
        "east, west: fits the policy [inferred]",
        "2 replicas divided by the static weights east 1, west 1",
        f"ok overrides: OverridePolicy {namespace}/tweak was applied [Karmada]",
        "ok 1 Pod ready [on the member]",
        "No link is broken.",
    ):
        assert line in result.stdout, result
    assert {line.split()[3] for line in result.stderr.splitlines() if line.startswith("debug")} == {"GET"}
    assert "s3cr3t" not in result.stdout + why(placing, web, "-o", "json").stdout

    placing.plane.run("support-bundle", "bundle.tar.gz")
    with tarfile.open(placing.plane.fedctl.home / "bundle.tar.gz") as archive:
        files = {entry.name: archive.extractfile(entry).read().decode() for entry in archive}
    assert "name: web-deployment" in files["fedctl-support/control-plane/bindings.yaml"]
    assert "reason: AppliedSuccessful" in files["fedctl-support/control-plane/Work.yaml"]
    assert not [name for name, text in files.items() if "s3cr3t" in text]


def test_a_wrong_name_leads_to_the_right_one(placing, web, namespace):
    web = config_map(namespace, f"only-{namespace}")
    placing.api.apply(policy(web), web)
    await_cause(placing, web, "")
    result = placing.fedctl("why", f"cm/only-{namespace}", check=False)
    assert f"it is in {namespace}" in result.stderr
    assert "No link is broken" in placing.follow(next_line(result)).stdout


def test_a_claim_that_sticks_is_stale(placing, web, namespace):
    placing.api.apply(policy(web, on(PULL)), web)
    await_cause(placing, web, "")
    placing.api.apply(policy(web, on(PUSH), name="urgent", priority=5))
    shown = why(placing, web, "-o", "json").json()
    (rival,) = shown["steps"][0]["steps"]
    assert (shown["stale"], shown["broken"], rival["cause"]) == (True, None, "claim-kept")
    placing.follow(rival["next"])
    await_cause(placing, web, "", PUSH)


@pytest.mark.parametrize(
    ("command", "says"),
    [
        (("cordon", PUSH), "unschedulable:NoSchedule"),
        (("taint", f"cluster/{PUSH}", "gpu=yes:NoSchedule"), "gpu=yes:NoSchedule"),
    ],
)
def test_a_taint_and_then_the_decision_that_it_left(placing, web, command, says):
    placing.fedctl(*command)
    try:
        assert says in placing.fedctl("members", "list").stdout
        placing.api.apply(policy(web, {"replicaScheduling": EVENLY}), web)
        placing.follow(assert_named(placing, web, "scheduling", "taint", says, PUSH))
        advice = assert_named(
            placing, web, "scheduling", "stale-decision", "a new one would be east (1), west (1)", PUSH
        )
        assert why(placing, web, "-o", "json").json()["stale"]
        placing.follow(advice)
        await_cause(placing, web, "", PUSH)
    finally:
        placing.api.kubectl("patch", "cluster", PUSH, "--type=merge", '--patch={"spec":{"taints":null}}')


def test_a_kind_that_the_member_lacks(placing, namespace):
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    names = {"plural": "geese", "kind": "Goose", "shortNames": ["gs"]}
    spec = {"group": "farm.test", "scope": "Namespaced", "names": names, "versions": [version]}
    definition, goose = (
        thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "geese.farm.test", spec=spec),
        thing("farm.test/v1", "Goose", "web", namespace),
    )
    placing.api.apply(namespace_object(namespace), definition)
    eventually(lambda: placing.api.apply(goose, policy(goose, on(PUSH))))
    advice = assert_named(placing, goose, "scheduling", "api-missing", "serves Goose in farm.test/v1")
    placing.push.apply(definition)
    await_cause(placing, goose, "stale-decision", says="it fits now")
    placing.follow(advice)
    await_cause(placing, goose, "")
    assert "No link is broken" in placing.fedctl("why", "gs/web", "-n", namespace).stdout


def test_a_dependency_leads_to_its_user(placing, web, namespace):
    settings = config_map(namespace, "settings")
    web = deployment(namespace, envFrom=[{"configMapRef": {"name": "settings"}}])
    placing.api.apply(settings, policy(web, on(PULL), propagateDeps=True), web)
    await_cause(placing, settings, "")
    advice = assert_named(
        placing, settings, "scheduling", "not-needed", "nothing that uses it is on west", PUSH
    )
    assert "clusterNames has only east" in placing.follow(advice, check=False).stderr


def test_a_namespace_that_is_not_copied(placing, namespace):
    kept_back, web = (
        namespace_object(namespace, **{"namespace.karmada.io/skip-auto-propagation": "true"}),
        config_map(namespace),
    )
    placing.api.apply(kept_back, policy(web, on(PUSH)), web)
    advice = assert_named(placing, web, "work", "apply-failed", f'namespaces "{namespace}" not found')
    placing.follow(next_line(placing.follow(advice, check=False)))
    await_cause(placing, kept_back, "")
    await_cause(placing, web, "")


def test_a_crash_leads_to_the_log(placing, web, namespace):
    web = deployment(namespace, command=["sh", "-c", "echo no database; exit 3"])
    placing.api.apply(policy(web, on(PULL)), web)
    advice = assert_named(placing, web, "member", "pod-failing", "exit code 3")
    eventually(lambda: "no database" in placing.follow(advice).stdout)
    placing.api.kubectl("delete", "deployment", "web", "-n", namespace)


@contextlib.contextmanager
def stopped(kubectl, name):
    kubectl("scale", f"deployment/{name}", "--replicas=0")
    try:
        eventually(lambda: not kubectl("get", "pods", f"--selector=app={name}", "--output=name"))
        yield
    finally:
        kubectl("scale", f"deployment/{name}", "--replicas=1")
        kubectl("rollout", "status", f"deployment/{name}")


def assert_status_names(placing, advice, component):
    assert component in placing.follow(advice, check=False).stderr


@pytest.mark.parametrize(
    ("component", "link", "cause"),
    [
        ("karmada-scheduler", "scheduling", "scheduler-idle"),
        ("karmada-controller-manager", "policy", "controller-idle"),
    ],
)
def test_a_stopped_component(placing, broken, web, component, link, cause):
    with stopped(placing.plane.kubectl, component):
        placing.api.apply(policy(web, on(PUSH)), web)
        assert_named(placing, web, link, cause, component.removeprefix("karmada-"))
        assert_status_names(placing, next_line(why(placing, web, through_host=True)), component)
    await_cause(placing, web, "")


def test_a_webhook_that_does_not_serve_its_path(placing, broken, web):
    configuration = ("mutatingwebhookconfiguration", "mutating-config")
    hooks = placing.api.get(*configuration)["webhooks"]
    index = next(at for at, hook in enumerate(hooks) if hook["name"].startswith("resourcebinding."))
    url = hooks[index]["clientConfig"]["url"]
    change = f'[{{"op":"replace","path":"/webhooks/{index}/clientConfig/url","value":"{url}-v9"}}]'
    placing.api.kubectl("patch", *configuration, "--type=json", "--patch", change)
    try:
        time.sleep(2)
        placing.api.apply(policy(web, on(PUSH)), web)
        assert_named(placing, web, "binding", "webhook", "resourcebinding.karmada.io")
        assert (
            "mutating-config"
            in placing.follow(next_line(why(placing, web, through_host=True)), check=False).stdout
        )
    finally:
        placing.plane.init()
    await_cause(placing, web, "")


def test_webhooks_that_are_not_installed(placing, broken, web, namespace):
    placing.api.kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all")
    try:
        time.sleep(2)
        placing.api.apply(policy(web, on(PUSH)), web)
        assert_named(placing, web, "policy", "webhook", "did not see its creation")
        repair, change = next_line(why(placing, web, through_host=True)).split(". Then ")
        placing.follow(repair)
        assert placing.api.get("mutatingwebhookconfigurations")["items"]
    finally:
        placing.plane.init()
    placing.api.kubectl("delete", "propagationpolicy", "web", "-n", namespace)
    placing.api.apply(policy(web, on(PUSH)))
    placing.follow(change)
    await_cause(placing, web, "webhook", says="lacks the label resourcebinding.karmada.io/permanent-id")
    for step in next_line(why(placing, web, through_host=True)).split(". Then "):
        placing.follow(step)
    await_cause(placing, web, "")


def test_a_stopped_agent(placing, broken, web):
    def in_the_member(*words):
        return placing.pull.kubectl("-n", "karmada-system", *words)

    try:
        with stopped(in_the_member, "karmada-agent"):
            placing.api.apply(policy(web, on(PULL)), web)
            advice = assert_named(placing, web, "work", "work-untouched", "its karmada-agent has not acted")
            assert "No resources found" in placing.follow(advice).stderr
        await_cause(placing, web, "")
    finally:
        await_ready(placing, PULL)


def await_ready(placing, member):
    eventually(
        lambda: (
            ready_status(placing.api, member) == "True"
            and not placing.api.get("cluster", member)["spec"].get("taints")
        ),
        180,
        1,
    )


def test_a_dead_member_delays_it_no_longer_than_its_limit(placing, broken, web):
    placing.api.apply(policy(web, {"replicaScheduling": EVENLY}), web)
    await_cause(placing, web, "")
    usual = why(placing, web).seconds
    placing.push.freeze()
    try:
        result = why(placing, web, "--request-timeout=2s")
        assert "west cannot be read through the cluster proxy: no answer within 2 s" in result.stdout, result
        assert result.seconds < 2 * usual + 3
        advice = assert_named(placing, web, "work", "member-not-ready", "west is not Ready")
        shown = why(placing, web, "-o", "json").json()
        assert shown["stale"]
        assert (
            f"{Ref.of(web)}: east (1), west (1) -> east (2) [fedctl moves it]"
            in placing.follow(advice, "", "--dry-run", check=False).stdout
        )
    finally:
        placing.push.thaw()
        await_ready(placing, PUSH)


def test_a_kind_that_an_argument_skips(placing, broken):
    fault = FAULTS[SEEN_IN_THE_HOST]
    result = why(placing, fault.objects[0], through_host=True)
    assert fault.says in result.stderr
    assert next_line(result) == "take v1/LimitRange out of that argument"
    placing.plane.init("--karmada-controller-manager-extra-args=--skipped-propagating-apis=")
    await_cause(placing, fault.objects[0], "")


def test_a_multi_cluster_service_needs_its_feature_gate_and_the_advice_keeps_the_others(placing, namespace):
    spec = {"types": ["CrossCluster"]}
    shared = thing("networking.karmada.io/v1alpha1", "MultiClusterService", "web", namespace, spec=spec)
    placing.api.apply(namespace_object(namespace), objects.service(namespace), shared)
    assert "has by default the feature gate MultiClusterService off" in why(placing, shared).stderr
    result = why(placing, shared, through_host=True)
    assert result.returncode == 1, result
    placing.follow(next_line(result))
    command = placing.plane.get("deployment", "karmada-controller-manager")["spec"]["template"]["spec"]
    assert "WorkloadAffinity=true" in " ".join(command["containers"][0]["command"])
    eventually(lambda: placing.push.get("service", "web", "-n", namespace), 90)
    for through_host in (True, False):
        assert "No link is broken" in why(placing, shared, through_host=through_host).stdout
