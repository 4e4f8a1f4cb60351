"""What a drain would write, and when it lets an old copy go."""

import json

import pytest

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Ref
from fedctl.kube.gate import Gate
from fedctl.workloads import bindings
from fedctl.workloads.drain import marks, rebalancing, returning
from fedctl.workloads.drain.plan import Planner
from fedctl.workloads.drain.replacement import Replacements
from tests.support.placing import EVENLY, deployment, namespace_object, on, prefers, secret
from tests.support.stand_in_federation import StandInCluster, StandInFederation, binding_of, claimed, member

TEMPLATES = {
    "Deployment": deployment("shop"),
    "Secret": secret("shop", "web"),
    "Namespace": namespace_object("web"),
}


def binding(shares, placement, kind="Deployment", **spec):
    return binding_of(TEMPLATES[kind], shares, placement, **spec)


def moves_of(*objects, members="ab"):
    clusters = [member(name) if isinstance(name, str) else name for name in members]
    forecaster = StandInFederation([*clusters, *TEMPLATES.values(), *objects]).forecaster()
    return Planner(forecaster, "a", deletes_data=False).plan().moves


def test_no_recorded_placement_loses_a_copy_or_a_replica_at_the_start(recorded):
    members = [member(m["metadata"]["name"]) | m for m in recorded["members"]]
    members = [
        m | {"status": m["status"] | {"conditions": [{"type": "Ready", "status": "True"}]}} for m in members
    ]
    forecaster = StandInFederation(members).forecaster()
    moved = stayed = 0
    for case in (case for case in recorded["cases"][:500] if case["outcome"].get("replicas")):
        before = case["outcome"]["replicas"]
        placed = claimed(
            bindings.with_term(bindings.with_shares(case["binding"], before), case["outcome"]["group"])
        )
        move = Planner(forecaster, leaving := min(before), deletes_data=False).judge(placed)
        if move.reason:
            stayed += 1
            assert move.to_write is None
            continue
        moved += 1
        held = marks.held_members(move.to_write, leaving)
        assert move.after
        assert leaving in held
        assert all(name in held or move.after[name] >= count for name, count in before.items())
        assert all(task["suppressDeletion"] for task in bindings.evictions_of(move.to_write))
    assert min(moved, stayed) > 30


def test_new_members_take_no_replica_from_one_that_stays():
    (move,) = moves_of(binding({"a": 3, "b": 3}, {"replicaScheduling": EVENLY}), members="abcd")
    assert bindings.shares_of(move.to_write) == move.after
    assert (move.after["b"], sum(move.after.values())) == (3, 6)


@pytest.mark.parametrize(
    ("placement", "spec", "reason"),
    [
        (on("a"), {}, "b fails ClusterAffinity"),
        ({"clusterTolerations": [{"operator": "Exists"}]}, {}, "tolerates the cordon"),
        ({}, {"preserveResourcesOnDeletion": True}, "preserveResourcesOnDeletion"),
        ({}, {"suspension": {"scheduling": True}}, "the scheduler is not placing it"),
        ({}, {"suspension": {"dispatching": True}}, "suspends dispatching to b"),
        (
            {},
            {"gracefulEvictionTasks": [{"fromCluster": "a", "producer": "TaintManager", "reason": "Taint"}]},
            "TaintManager is evicting",
        ),
    ],
)
def test_a_workload_that_stays_keeps_its_secret_too(placement, spec, reason):
    web, secret = moves_of(binding({"a": 1}, placement, **spec), binding({"a": 0, "b": 0}, {}, "Secret"))
    assert reason in web.reason
    assert (web.to_write, secret.to_write, secret.reason) == (
        None,
        None,
        "Deployment shop/web stays, and may need it",
    )


def test_a_namespace_is_never_deleted():
    (move,) = moves_of(binding({"a": 0, "b": 0}, {}, "Namespace"))
    assert (move.role, move.to_write) == ("container", None)


def reporting(held, shares, **ready):
    statuses = [
        {"clusterName": name, "applied": True, "health": "Healthy", "status": {"readyReplicas": count}}
        for name, count in ready.items()
    ]
    return bindings.with_shares(held, shares) | {"status": held["status"] | {"aggregatedStatus": statuses}}


@pytest.mark.parametrize(
    ("shares", "ready", "is_ready", "lack"),
    [
        ({"b": 3}, 3, "True", "the scheduler has not placed it yet"),
        ({"b": 6}, 3, "True", "3 of 6 replicas ready on b"),
        ({"b": 6}, 6, "Unknown", "b is not Ready, so its status is out of date"),
        ({"b": 6}, 6, "True", ""),
    ],
)
def test_healthy_is_not_enough_to_let_the_old_copy_go(shares, ready, is_ready, lack):
    held = marks.holding(binding({"a": 3, "b": 3}, {"replicaScheduling": EVENLY}), "a")
    assert (
        Replacements(StandInCluster([member("b", is_ready)]), "a").lack(reporting(held, shares, a=3, b=ready))
        == lack
    )


@pytest.mark.parametrize(("ready", "may_go"), [({"b": 0, "c": 0}, False), ({"b": 0, "c": 2}, True)])
def test_of_full_copies_one_other_must_be_healthy(ready, may_go):
    held = marks.holding(binding(dict.fromkeys("abc", 2), {}), "a")
    lack = Replacements(StandInCluster(map(member, "bc")), "a").lack(
        reporting(held, dict.fromkeys("bc", 2), a=2, **ready)
    )
    assert (not lack) == may_go


def test_a_move_that_the_scheduler_refused_is_taken_back_whole():
    before = binding({"a": 3, "b": 3}, {"replicaScheduling": EVENLY})
    plane = StandInCluster([marks.holding(before, "a")])
    returning.take_back(Gate(plane), plane.get(Ref.of(before)), "a")
    after = plane.get(Ref.of(before))
    assert (bindings.shares_of(after), bindings.evictions_of(after)) == ({"a": 3, "b": 3}, [])
    assert "drain.fedctl.io" not in json.dumps(after)


def test_the_record_of_format_1_opens_and_a_newer_one_is_refused():
    def with_record(text):
        return marks.with_entry(binding({"b": 6}, {}), "annotations", "drain.fedctl.io/a", text)

    assert marks.before_of(
        with_record('{"format": 1, "replicas": {"a": 3, "b": 3}, "group": "main"}'), "a"
    ) == ({"a": 3, "b": 3}, "main")
    with pytest.raises(RefusedError, match="a newer fedctl"):
        marks.before_of(with_record('{"format": 2}'), "a")


def test_a_cordon_is_named_though_the_first_group_has_only_the_member_itself():
    cordoned = member("b", taints=[{"key": "cluster.karmada.io/unschedulable", "effect": "NoSchedule"}])
    (move,) = moves_of(bindings.with_term(binding({"a": 1}, prefers("a", "b")), "a"), members=["a", cordoned])
    assert (move.reason, move.next_step) == (
        "no other member can take it (b is cordoned)",
        "fedctl uncordon b",
    )


def test_a_copy_that_is_sent_ahead_takes_no_replica_and_is_nobodys_dependency():
    before = binding({"b": 6}, {"replicaScheduling": EVENLY})
    ahead = marks.sending_ahead(before, "a", {"a": 3})
    assert (bindings.copies_of(ahead), bindings.needed_by(ahead)) == ({"a": 3, "b": 6}, {})
    assert not bindings.is_rescaled(ahead)
    plane = StandInCluster([ahead])
    returning.recall(Gate(plane), "a")
    assert bindings.copies_of(after := plane.get(Ref.of(before))) == {"b": 6}
    assert "fedctl.io" not in json.dumps(after)


def test_a_rebalance_grows_no_copy_that_is_there_already():
    assert rebalancing._without_growing({"b": 5, "c": 1}, {"a": 2, "b": 2, "c": 2}) == {
        "a": 2,
        "b": 3,
        "c": 1,
    }
