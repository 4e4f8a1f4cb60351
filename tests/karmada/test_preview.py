"""`fedctl preview` against what `kubectl apply` and `kubectl delete` then do on a push and a pull member.

With RECORD_PREVIEWS=FILE it also writes the cases, which tests/unit/workloads replays without Karmada.
"""

import gzip
import json
import os
import random
import time
from collections import Counter
from pathlib import Path

import pytest

from fedctl import api
from fedctl.base.documents import dump_yaml
from fedctl.base.objects import Ref, lean, name_of
from fedctl.base.parallel import map_at_once
from fedctl.member.cluster.lookup import list_members
from fedctl.workloads import bindings
from tests.lab.waiting import eventually
from tests.support import placing as make
from tests.support import random_previews as generated
from tests.support.placing import PULL, PUSH
from tests.support.seeded import SEED

pytestmark = pytest.mark.timeout(1800)
AT_A_TIME, ROUNDS = 50, 4
TEMPLATES = (Ref("apps/v1", "Deployment"), Ref("v1", "ConfigMap"))
IN_THE_PLANE = (
    *(*TEMPLATES, bindings.BINDINGS, bindings.POLICIES, bindings.CLUSTER_POLICIES),
    *(bindings.OVERRIDES, bindings.CLUSTER_OVERRIDES),
)


@pytest.fixture(scope="module")
def placing(lab, fedctl_for_module):
    with make.federation(lab, fedctl_for_module) as made:
        yield made


def saved(path, *objects):
    path.write_text(dump_yaml(*objects))
    return path


def test_a_mistyped_member_is_named_and_a_reader_can_ask(placing, tmp_path):
    web, key = make.deployment("typo"), make.secret("typo")
    policy = make.policy(web, make.on(PULL))
    policy["spec"]["resourceSelectors"].append(make.selector(key))
    placing.api.apply(make.namespace_object("typo"), policy, web, key)
    eventually(lambda: make.ready_replicas(placing.pull, "typo") == 1)
    rule = {"apiGroups": ["*"], "resources": ["*"], "verbs": ["get", "list"]}
    placing.api.apply(make.thing("rbac.authorization.k8s.io/v1", "ClusterRole", "reader", rules=[rule]))
    placing.api.kubectl("create", "clusterrolebinding", "reader", "--clusterrole=reader", "--user=reader")
    (reader := tmp_path / "reader.config").write_text(
        placing.fedctl("kubeconfig", "--user", "reader", through_host=True).stdout
    )

    def preview(*words):
        return placing.plane.fedctl("preview", "--kubeconfig", reader, *words, check=False)

    policy["spec"]["placement"] = make.on("esat")
    result = preview("-f", saved(tmp_path / "typo.yaml", policy))
    assert result.returncode == 3, result
    assert "clusterNames has esat, which is not a member; did you mean east?" in result.stdout
    assert "LOSS: it is deleted from east, and then runs nowhere" in result.stdout
    assert placing.placement_of("typo") == {PULL: 1}

    policy["spec"]["placement"] = make.on(PULL, PUSH)
    wider = saved(
        tmp_path / "wider.yaml",
        policy,
        make.thing("v1", "Secret", "key", "typo", stringData={"key": "n3w-v4lue"}),
    )
    for form in ("text", "json", "markdown"):
        result = preview("-f", wider, "-o", form)
        assert (result.returncode, "<masked> (changed)" in result.stdout) == (0, True), result
        assert not any(value in result.stdout for value in ("n3w-v4lue", "bjN3LXY0bHVl", "czNjcjN0"))

    result = preview("--delete", "-f", saved(tmp_path / "all.yaml", make.namespace_object("typo")))
    assert (result.returncode, "Deployment typo/web: east (1) -> no member" in result.stdout) == (3, True), (
        result
    )
    web["spec"]["replica"] = 2
    result = preview("-f", saved(tmp_path / "slip.yaml", web))
    assert (result.returncode, "spec.replica: unknown field; did you mean 'replicas'?" in result.stderr) == (
        2,
        True,
    )


def by_case(cluster, kinds, cases):
    found = {case.name: [] for case in cases}
    for obj in (obj for listed in map_at_once(cluster.list, kinds, 3) for obj in listed):
        found.get(name_of(obj).partition("-")[0], []).append(lean(obj))
    return found


def at_rest(plane, members, cases):
    def look():
        in_the_plane = by_case(plane, IN_THE_PLANE, cases)
        on_members = {name: by_case(member, TEMPLATES, cases) for name, member in members.items()}
        states = {}
        for name, objects in in_the_plane.items():
            copies = {member: found[name] for member, found in on_members.items()}
            claims = {
                obj["kind"]: generated.claim_of(obj) for obj in objects if Ref(*Ref.of(obj)[:2]) in TEMPLATES
            }
            states[name] = {
                "plane": objects,
                "members": copies,
                "copies": generated.copies_in(copies),
                "claims": claims,
            }
        return states

    def attempt():
        before = look()
        time.sleep(6)
        return (after := look()) == before and after

    return eventually(attempt, 400, 0)


def test_the_preview_is_what_then_happens(placing, tmp_path):
    plane, host, records, wrong = placing.opened.cluster, api.Host(str(placing.plane.kubeconfig)), [], []
    for name in (PULL, PUSH):
        placing.api.kubectl("label", "cluster", name, f"side={name}", "--overwrite")
    with placing.clients() as members:
        for number in range(ROUNDS):
            names, namespace = [f"r{number}c{at}" for at in range(AT_A_TIME)], f"round{number}"
            cases = [generated.case_of(random.Random(f"{SEED} {name}"), namespace, name) for name in names]
            policies, templates = ([obj for case in cases for obj in case[at]] for at in (1, 2))
            for objects in ([make.namespace_object(namespace), *policies], templates):
                placing.api.kubectl("apply", "-f", saved(tmp_path / "start.yaml", *objects))
            before, clusters = at_rest(plane, members, cases), list(map(make.essence_of, list_members(plane)))
            previews = {
                case.name: api.preview(
                    saved(tmp_path / "case.yaml", *case.change), host, delete=case.verb == "delete"
                )
                for case in cases
            }
            for verb in ("apply", "delete"):
                # An override comes first, so that no copy arrives without it.
                changes = [obj for case in cases if case.verb == verb for obj in reversed(case.change)]
                placing.api.kubectl(verb, "-f", saved(tmp_path / "change.yaml", *changes))
            after = at_rest(plane, members, cases)
            for name, *_, verb, change in cases:
                happened = {key: after[name][key] for key in ("copies", "claims")}
                own = [*clusters, make.namespace_object(namespace), *before[name]["plane"]]
                records.append(
                    before[name]
                    | {"name": name, "plane": own, "verb": verb, "change": change, "happened": happened}
                )
                if text := generated.disagreement(previews[name].as_json(), before[name], happened):
                    wrong.append(f"{name}: {text}; after {verb} {json.dumps(change)}")
            if path := os.environ.get("RECORD_PREVIEWS"):
                Path(path).write_bytes(gzip.compress(json.dumps(records).encode(), mtime=0))
    assert not wrong, "\n".join(wrong)
    changed = Counter(record["copies"] != record["happened"]["copies"] for record in records)
    assert min(changed[True], changed[False]) >= len(records) / 5
