"""`fedctl get`, `logs` and `kubeconfig --member`, beside karmadactl and kubectl."""

import json
import re

import pytest

from tests.lab.kubectl import Kubectl
from tests.lab.waiting import eventually
from tests.support import placing as objects
from tests.support.enrolment import ready_status
from tests.support.fixes import next_line
from tests.support.placing import (
    PULL,
    PUSH,
    config_map,
    deployment,
    namespace_object,
    policy,
    ready_replicas,
    thing,
)

SPEAKING = ["sh", "-c", "echo first; echo; printf 'caf\\303\\251\\n'; while sleep 1; do echo tick; done"]


@pytest.fixture(scope="module")
def placing(lab, fedctl_for_module):
    with objects.federation(lab, fedctl_for_module) as made:
        web = deployment("shop", replicas=2, labels={"tier": "front"}, command=SPEAKING)
        made.api.apply(namespace_object("shop"), policy(web), web)
        eventually(
            lambda: ready_replicas(made.pull, "shop") == ready_replicas(made.push, "shop") == 2, 150, 1
        )
        eventually(lambda: ready_replicas(made.api, "shop") == 4)
        eventually(lambda: made.fedctl("get", "nodes", "-s", "members"))
        yield made


def cells(text):
    """Without ages, which move on, and in one order, since karmadactl's is that of the answers."""
    return sorted(
        re.sub(r"\b[0-9]+[ms]([0-9]+s)?\b", "AGE", line).split() for line in text.splitlines() if line
    )


@pytest.mark.parametrize(
    "words",
    [
        "pods -n shop --operation-scope members",
        "po -n shop -s members -o wide -C west",
        "deploy -A -s all -l tier=front --show-labels",
        "deploy/web -n shop",
        "deployments.apps web -n shop -s all -L tier --no-headers",
        "rs,deploy -n shop -s members",
        "nodes -s members --show-kind",
        "pods -n shop -s members -o name",
        "clusters",
    ],
)
def test_get_prints_what_karmadactl_prints(placing, karmadactl, words):
    theirs = karmadactl("get", *words.split(), "--kubeconfig", placing.plane.kubeconfig).stdout
    assert theirs
    assert cells(placing.fedctl("get", *words.split(), through_host="-A" in words).stdout) == cells(theirs)


@pytest.mark.parametrize(
    "flags",
    [
        ("-o", "jsonpath={.items[*].metadata.name}"),
        (
            "-o",
            r'jsonpath={range .items[*]}{.metadata.name} {.status.conditions[?(@.type=="Ready")].status}{"\n"}{end}',
        ),
        ("-o", "jsonpath={.items[-1].metadata.labels} {.items[0].spec.containers[0].command[0]}{.none}"),
        ("-o", "name", "--sort-by", ".status.podIP"),
    ],
)
def test_field_paths_mean_what_they_mean_to_kubectl(placing, flags):
    assert placing.fedctl("get", "pods", "-n", "shop", "-C", PUSH, *flags).stdout == placing.push.kubectl(
        "get", "pods", "-n", "shop", *flags
    )


def test_whole_objects_name_their_member(placing):
    items = placing.fedctl("get", "deploy/web", "-n", "shop", "-s", "all", "-o", "json").json()["items"]
    assert [item["metadata"]["annotations"].get("fedctl.io/member") for item in items] == [None, PULL, PUSH]
    one = placing.fedctl("get", "deploy/web", "-n", "shop", "-C", PULL, "-o", "json").json()
    assert one["metadata"]["uid"] == placing.pull.get("deploy/web", "-n", "shop")["metadata"]["uid"]
    shown = placing.fedctl("get", "all", "-n", "shop", "-C", PULL, "-o", "custom-columns=KIND:.kind").stdout
    assert {tuple(line) for line in cells(shown)} == {
        ("KIND", "CLUSTER"),
        ("Pod", PULL),
        ("Deployment", PULL),
        ("ReplicaSet", PULL),
    }


def test_a_kind_that_only_one_member_serves(placing):
    version = {
        "name": "v1",
        "served": True,
        "storage": True,
        "schema": {"openAPIV3Schema": {"type": "object"}},
    }
    spec = {
        "group": "farm.test",
        "scope": "Cluster",
        "names": {"plural": "geese", "kind": "Goose", "shortNames": ["gs"]},
        "versions": [version],
    }
    placing.push.apply(
        thing("apiextensions.k8s.io/v1", "CustomResourceDefinition", "geese.farm.test", spec=spec)
    )
    eventually(lambda: placing.push.apply(thing("farm.test/v1", "Goose", "grey")))
    assert ["grey", PUSH, "AGE", "N"] in cells(
        eventually(lambda: placing.fedctl("get", "gs", "-s", "all")).stdout
    )
    for words, code, says in (
        ("pdos -s all", 2, "did you mean 'pods'"),
        ("pods/none -s members", 1, "found no pods/none"),
        ("pods -C wets", 1, "did you mean 'west'"),
    ):
        result = placing.fedctl("get", *words.split(), check=False)
        assert (result.returncode, says in result.stderr) == (code, True), result
    assert placing.fedctl("get", "pods/none", "-s", "members", "--ignore-not-found").stdout == ""


def started(placing, *words):
    return placing.plane.fedctl.start(*words, "--kubeconfig", placing.plane.kubeconfig)


def test_a_watch_prints_changes_from_each_member(placing):
    with started(placing, "get", "cm", "-n", "shop", "-s", "members", "-w", "--output-watch-events") as watch:
        try:
            assert [watch.stdout.readline().split()[0] for _ in range(3)] == ["EVENT", "ADDED", "ADDED"]
            for name, member in ((PULL, placing.pull), (PUSH, placing.push)):
                member.apply(config_map("shop", "new"))
                member.kubectl("delete", "configmap", "new", "-n", "shop")
                assert [watch.stdout.readline().split()[:3] for _ in range(2)] == [
                    ["ADDED", "new", name],
                    ["DELETED", "new", name],
                ]
        finally:
            watch.kill()


def test_logs_are_karmadactls(placing, karmadactl):
    pod = placing.pull.kubectl("get", "pods", "-n", "shop", "--output=name").split()[0].removeprefix("pod/")
    for words in (
        (pod,),
        (pod, "main", "--prefix", "--timestamps"),
        ("deploy/web", "-c", "main", "--since=24h"),
    ):
        common = ("logs", *words, "-n", "shop", "-C", PULL)
        theirs = karmadactl(*common, "--kubeconfig", placing.plane.kubeconfig).stdout.splitlines()
        assert placing.fedctl(*common).stdout.splitlines()[:3] == theirs[:3]
    assert theirs[:3] == ["first", "", "café"]
    missing = placing.fedctl("logs", "none", "-n", "shop", check=False)
    assert pod in placing.follow(next_line(missing)).stdout


def test_logs_come_from_every_member_and_can_be_followed(placing):
    lines = placing.fedctl(
        "logs", "deploy/web", "-n", "shop", "--all-pods", "--tail=1", "-o", "json"
    ).stdout.splitlines()
    assert sorted(json.loads(line)["member"] for line in lines) == [PULL, PULL, PUSH, PUSH]
    with started(
        placing, "logs", "-l", "app=web", "-n", "shop", "-f", "--tail=0", "--request-timeout=3s"
    ) as following:
        # Twenty lines take five seconds, which is longer than the limit on an answer's start.
        heard = [following.stdout.readline() for _ in range(20)]
        following.kill()
    assert (
        placing.follow(
            "fedctl logs -l app=web -n shop -f --kubeconfig " + f"{placing.plane.kubeconfig} | head -1",
            check=False,
        ).stderr
        == ""
    )
    assert {re.fullmatch(r"\[(\w+) pod/web-\S+/main\] tick\n", line)[1] for line in heard} == {PULL, PUSH}


@pytest.mark.parametrize(("member", "through_host"), [(PULL, True), (PUSH, False)])
def test_a_members_kubeconfig_works_with_kubectl(placing, tmp_path, member, through_host):
    result = placing.fedctl("kubeconfig", "--member", member, through_host=through_host)
    (tmp_path / "config").write_text(result.stdout)
    assert result.stderr == ""
    assert Kubectl(tmp_path / "config").kubectl("get", "nodes", "--output=name") == f"node/{member}\n"


def test_a_user_without_rights_is_told_so(placing, tmp_path):
    result = placing.fedctl("kubeconfig", "--member", PUSH, "--user", "guest", through_host=True)
    assert 'User "guest" cannot get resource "clusters/proxy"' in result.stderr
    assert placing.fedctl("kubeconfig", "--member", "", check=False).stdout == ""


def test_a_dead_member_is_named_and_delays_no_longer_than_its_limit(placing):
    commands = (("get", "pods", "-s", "members"), ("logs", "deploy/web", "--tail=1"))
    usual = max(placing.fedctl(*words, "-n", "shop").seconds for words in commands)
    placing.push.freeze()
    try:
        for words in commands:
            result = placing.fedctl(*words, "-n", "shop", "--request-timeout=3s", check=False)
            assert (result.returncode, PULL in result.stdout) == (1, True)
            assert "- west: no answer within 3 s" in result.stderr
            # Well short of a second wait, with room for a busy machine.
            assert result.seconds - usual < 5
        assert PUSH in placing.follow(next_line(result)).stdout
        shown = placing.fedctl(*commands[0], "-o", "json", check=False).json()
        assert [entry["member"] for entry in shown["unanswered"]] == [PUSH]
    finally:
        placing.push.thaw()
        eventually(lambda: ready_status(placing.api, PUSH) == "True" and placing.fedctl(*commands[0]), 120, 1)
