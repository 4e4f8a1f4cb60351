"""fedctl's forecast against the real scheduler, on seeded random policies over imitated members.

With RECORD_DECISIONS=FILE it also writes the cases, which tests/unit/workloads replays without Karmada.
"""

import gzip
import json
import os
import random
import time
from collections import Counter
from pathlib import Path

from fedctl.base.objects import Ref, condition, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.member.cluster.lookup import list_members
from fedctl.member.cluster.plane import open_plane
from fedctl.workloads import advice, bindings
from fedctl.workloads.drain import marks
from fedctl.workloads.why import chain
from fedctl.workloads.why.facts import about_all
from tests.lab.waiting import eventually
from tests.support import random_placements as generated
from tests.support.placing import policy
from tests.support.planes import Plane
from tests.support.seeded import SEED

POLICIES = 500
SETTINGS = (
    # The detector still runs. The status controllers would overwrite what the members pretend to have.
    "--karmada-controller-manager-extra-args=--controllers=namespace",
    "--karmada-scheduler-extra-args=--kube-api-qps=500,--kube-api-burst=500",
)


def at_rest(api):
    """The bindings, once the scheduler has answered for each and nothing has changed for a while."""

    def versions():
        found = bindings.list_bindings(api)
        assert len(found) == POLICIES
        assert all(bindings.is_decided(entry) or bindings.scheduling_failure(entry) for entry in found)
        return found, [
            (entry["metadata"]["generation"], condition(entry, "Scheduled")["reason"]) for entry in found
        ]

    def attempt():
        _, before = versions()
        time.sleep(4)
        found, after = versions()
        return before == after and found

    return {name_of(entry): entry for entry in eventually(attempt, 600, 3)}


def disturbed(chance, binding):
    """Scaled, evicted from a member as a drain does it, or rebalanced."""
    placed, replicas = sorted(bindings.shares_of(binding)), binding["spec"].get("replicas", 0)
    what = chance.choice(["scale", "evict", "rebalance"]) if replicas else "evict"
    if what == "scale":
        return bindings.with_spec(
            binding,
            replicas=chance.choice(
                [n for n in (1, replicas // 2 + 1, replicas + 3, replicas * 4) if n != replicas]
            ),
        )
    return (
        marks.holding(binding, chance.choice(placed))
        if what == "evict"
        else bindings.with_spec(binding, **advice.rescheduling(binding))
    )


def assert_agreement(cases, members):
    wrong = {
        case["binding"]["spec"]["resource"]["name"]: (text, case["binding"])
        for case in cases
        if (text := generated.disagreement(case, members))
    }
    assert not wrong, f"{len(wrong)} of {len(cases)}: {list(wrong.items())[:4]}"


def test_why_agrees_with_the_scheduler(lab, fedctl):
    chance = random.Random(f"scheduler {SEED}")
    with lab.up("scheduling") as host:
        plane = Plane(fedctl, host, karmada=True)
        plane.install(*SETTINGS)
        with open_plane(load_target(str(plane.kubeconfig)), Reporter()) as opened:
            api = opened.cluster
            for member in [generated.member(chance, name) for name in generated.NAMES]:
                api.replace(api.create(member) | {"status": member["status"]}, subresource="status")
            objects = [generated.workload(chance, "default", f"w{number}") for number in range(POLICIES)]
            map_at_once(
                api.create, [*(policy(obj, generated.placement(chance)) for obj in objects), *objects], 4
            )
            first, members = at_rest(api), list_members(api)
            cases = [
                {
                    "binding": generated.essence(bindings.with_term(bindings.with_shares(binding, {}), "")),
                    "outcome": generated.outcome_of(binding),
                }
                for binding in first.values()
            ]
            explained = [chain.explain_facts(facts) for facts in about_all(opened)]

            changes = [disturbed(chance, b) for b in first.values() if bindings.shares_of(b)]
            changed = map_at_once(lambda b: api.patch(Ref.of(b), {"spec": b["spec"]}), changes, 4)
            time.sleep(2)
            second = at_rest(api)
            cases += [
                {"binding": generated.essence(b), "outcome": generated.outcome_of(second[name_of(b)])}
                for b in changed
            ]

    members = [
        {
            "metadata": {"name": name_of(m), "labels": m["metadata"].get("labels", {})},
            "spec": m["spec"],
            "status": m["status"],
        }
        for m in members
    ]
    if path := os.environ.get("RECORD_DECISIONS"):
        Path(path).write_bytes(
            gzip.compress(json.dumps({"members": members, "cases": cases}).encode(), mtime=0)
        )
    assert_agreement(cases, members)
    outcomes = Counter(case["outcome"].get("failure", "placed") for case in cases[:POLICIES])
    print(outcomes, len(cases))
    assert min(outcomes[name] for name in ("placed", "NoClusterFit", "Unschedulable", "SchedulerError")) >= 10

    assert len(explained) == POLICIES
    for explanation in explained:
        shown = explanation.as_json()
        (reported,) = [entry for entry in shown["reported"]["conditions"] if entry["type"] == "Scheduled"]
        assert (shown["inferred"]["failure"] or "Success") == reported["reason"], shown
        # No Pod takes up an imitated member's room, so a second decision would move overflow back into it.
        if "overflowAffinities" not in json.dumps(explanation.facts.binding):
            assert (shown["inferred"]["replicas"], shown["stale"]) == (
                shown["reported"]["replicas"],
                False,
            ), shown
