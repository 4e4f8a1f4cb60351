"""The forecast, on changes that tests/karmada/test_forecast_agreement.py recorded and on those that it cannot make."""

import gzip
import json
from collections import Counter

import pytest

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Ref
from fedctl.workloads import bindings
from fedctl.workloads.forecast import approval, copies, losses, members, partings, scheduling
from fedctl.workloads.forecast.proposal import Order, Proposal
from fedctl.workloads.forecast.result import Forecast, Loss, Outcome
from tests.support import placing as make
from tests.support import random_changes as generated
from tests.support.placing import EVENLY, deployment, on, prefers
from tests.support.stand_in_federation import StandInFederation, binding_of, member, sent, with_pods
from tests.support.stand_in_operator import DEFINITION, parts_of, widget

WEB = deployment("shop", replicas=2)
PROD = {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prod"}}}}
SHOP = make.namespace_object("shop")
OLD = {"key": "old", "effect": "NoExecute"}


@pytest.fixture(scope="module")
def cases():
    return json.loads(gzip.decompress(generated.RECORDING.read_bytes()))


def disagreements(cases):
    for case in cases:
        clusters = [obj for obj in case["plane"] if obj["kind"] == "Cluster"]
        proposal = generated.proposal_of(case["namespace"], case["change"], clusters)
        forecast = StandInFederation(case["plane"], case["members"]).foresee(proposal)
        if text := generated.disagreement(forecast.as_json(), case["namespace"], case["happened"]):
            yield f"{case['namespace']}: {text}"


def test_it_foresees_every_recorded_change(cases):
    assert len(cases) >= 200
    assert (
        Counter(kind for case in cases for kind in case["happened"]["losses"]).keys() >= generated.OBSERVABLE
    )
    assert list(disagreements(cases)) == []


@pytest.mark.parametrize(
    ("owner", "name", "wrong"),
    [
        (copies, "retains_replicas", lambda _: False),
        (copies, "volumes_owned_by", lambda *_: []),
        (losses.Losses, "_runs", lambda *_: []),
        (partings, "_abandoned_services", lambda *_: []),
        (scheduling.Rescheduling, "_is_decided_anew", lambda *_: True),
    ],
    ids=["retained-replicas", "owned-volumes", "runs", "services", "when-it-decides"],
)
def test_the_recording_notices_a_wrong_rule(cases, monkeypatch, owner, name, wrong):
    monkeypatch.setattr(owner, name, wrong)
    assert next(disagreements(cases), None)


def kinds_of(forecast):
    return {(ref.kind, loss.kind, loss.is_certain) for ref, loss in forecast.losses}


def labelled(name, value="prod", **spec):
    return member(name, labels={"env": value}, **spec)


def test_divided_replicas_outlive_a_label_only_until_the_next_decision():
    binding = binding_of(WEB, {"a": 2}, PROD | {"replicaScheduling": EVENLY})
    federation = StandInFederation([labelled("a"), WEB, binding], {"a": with_pods(sent(WEB, "a"))})
    forecast = federation.foresee(Proposal({"a": labelled("a", "production")}))
    assert forecast.lines()[1:4] == [
        "  Cluster a: labels.env: prod -> production",
        "  Deployment shop/web: stays on a (2)",
        "    POSSIBLE LOSS when it is next scheduled, as after a change of its replicas: "
        "it is deleted from a, and then runs nowhere",
    ]


def test_a_member_that_cannot_be_seen_is_a_possible_loss_and_of_data_where_anything_may_be_owned():
    objects = [WEB, database := widget("shop")]
    placed = [
        bindings.with_term(binding_of(obj, {"a": n}, prefers("a", "b")), "a")
        for obj, n in ((WEB, 2), (database, 0))
    ]
    moves = {Ref.of(WEB): ({"a": 2}, {"b": 2}), Ref.of(database): ({"a": 0}, {"b": 0})}
    forecast = StandInFederation([*map(member, "ab"), *objects, *placed], {"b": [SHOP]}).foresee(
        Proposal(moves=moves)
    )
    assert kinds_of(forecast) == {
        ("Deployment", "unseen", False),
        ("Widget", "unseen", False),
        ("Widget", "data", False),
    }
    assert list(forecast.unseen) == ["a"]


def test_a_crd_takes_the_members_own_resources_and_their_volumes_with_it():
    own = widget("shop") | {"metadata": {"name": "db", "namespace": "shop", "uid": "1"}}
    plane = [labelled("a"), DEFINITION, binding_of(DEFINITION, {"a": 0}, PROD)]
    federation = StandInFederation(plane, {"a": [sent(DEFINITION, "a"), own, *parts_of(own)]})
    texts = [loss.text for _, loss in federation.foresee(Proposal({"a": labelled("a", "test")})).losses]
    assert texts == ["deleting it from a also deletes Widget shop/db", "the data in PVC db on a is deleted"]


def test_an_unmanaged_namesake_blocks_a_move_or_is_overwritten():
    def moved(**spec):
        plane = [*map(member, "ab"), WEB, binding_of(WEB, {"a": 2}, on("a", "b"), **spec)]
        on_members = {"a": with_pods(sent(WEB, "a")), "b": [SHOP, WEB]}
        return StandInFederation(plane, on_members).foresee(
            Proposal(moves={Ref.of(WEB): ({"a": 2}, {"b": 2})})
        )

    assert ("Deployment", "last-copy", True) in kinds_of(moved())
    assert kinds_of(moved(conflictResolution="Overwrite")) == {("Deployment", "overwrite", True)}


def test_the_surplus_of_an_interrupted_drain_is_no_loss():
    held = {
        "gracefulEvictionTasks": [
            {"fromCluster": "a", "replicas": 3, "producer": "fedctl", "reason": "Drain"}
        ]
    }
    plane = [*map(member, "ab"), WEB, binding_of(WEB, {"b": 6}, {"replicaScheduling": EVENLY}, **held)]
    federation = StandInFederation(
        plane, {name: with_pods(sent(WEB, name, n)) for name, n in (("a", 3), ("b", 6))}
    )
    forecast = federation.foresee(Proposal(moves={Ref.of(WEB): ({"a": 3, "b": 3}, {"b": 6})}))
    assert ([outcome.after for outcome in forecast.objects], forecast.losses) == ([{"b": 6}], [])


@pytest.mark.parametrize(
    ("spec", "allowed", "after", "is_broken"),
    [
        ({"minAvailable": 3}, 1, 2, True),
        ({"minAvailable": 2}, 2, 2, False),
        ({"maxUnavailable": 1}, 1, 2, False),
        ({"maxUnavailable": 0}, 0, 2, True),
        ({"maxUnavailable": 1}, 1, 0, True),
    ],
)
def test_a_budget_that_stays_on_the_member_is_kept(spec, allowed, after, is_broken):
    guard = make.budget("shop", **spec) | {"status": {"disruptionsAllowed": allowed}}
    plane = [*map(member, "ab"), WEB, binding_of(WEB, {"a": 4}, {"replicaScheduling": EVENLY})]
    federation = StandInFederation(plane, {"a": [guard, *with_pods(sent(WEB, "a", 4))], "b": [SHOP]})
    shares = {name: count for name, count in (("a", after), ("b", 4 - after)) if count}
    forecast = federation.foresee(Proposal(moves={Ref.of(WEB): ({"a": 4}, shares)}))
    assert kinds_of(forecast) == ({("Deployment", "budget", True)} if is_broken else set())


def of_members(federation, present, wanted):
    with federation.reachable():
        return members.of_members(federation.plane, present, wanted)


@pytest.mark.parametrize(("noted", "expected"), [("true", {True}), ("false", set()), (None, {False})])
def test_a_no_execute_taint_counts_unless_failover_is_known_to_be_off(noted, expected):
    marker = make.thing("v1", "ConfigMap", "fedctl-install", "kube-system", data={"evicts": noted})
    plane = [member("a"), WEB, binding_of(WEB, {"a": 2}, on("a")), marker]
    federation = StandInFederation(plane, {"a": with_pods(sent(WEB, "a"))})
    forecast = of_members(federation, [member("a")], {"a": member("a", taints=[OLD])})
    assert {loss.is_certain for _, loss in forecast.losses} == expected


@pytest.mark.parametrize(
    ("wanted", "may_lose"),
    [
        (labelled("a", "test"), True),
        (labelled("a", taints=[OLD]), True),
        (labelled("a", taints=[OLD | {"effect": "NoSchedule"}]), False),
    ],
)
def test_without_the_bindings_only_an_edit_that_could_take_something_away_counts(wanted, may_lose):
    federation = StandInFederation([labelled("a")], forbidden=["resourcebindings"])
    assert bool(of_members(federation, [labelled("a")], {"a": wanted}).losses) == may_lose


def test_an_agent_cannot_rule_out_that_a_copy_is_the_last_or_that_it_starts_without_its_data():
    database = make.stateful_set("shop")
    on_members = {"a": [*with_pods(sent(database, "a")), make.claim("shop", "data-db-0")]}
    federation = StandInFederation([member("a")], on_members, forbidden=["resourcebindings"])
    forecast = federation.foresee(
        Proposal({"a": None}, works={Ref.of(database): {"a": Order("delete", database)}})
    )
    assert {kind[1:] for kind in kinds_of(forecast)} == {
        ("last-copy", False),
        ("empty-volume", False),
        ("replicas", True),
    }


def test_turning_failover_on_names_what_a_failure_would_cost_unless_it_is_tolerated():
    def foreseen(**placement):
        plane = [*map(member, "ab"), WEB, binding_of(WEB, {"a": 2}, on("a", **placement))]
        federation = StandInFederation(plane, {"a": with_pods(sent(WEB, "a"))})
        with federation.reachable():
            return [
                (loss.kind, loss.when)
                for _, loss in members.of_failover(federation.plane, is_automatic=True).losses
            ]

    assert foreseen() == [("last-copy", "if a fails")]
    assert foreseen(clusterTolerations=[{"key": "fedctl.io/failover", "operator": "Exists"}]) == []


def test_a_loss_that_appears_while_the_question_is_open_is_asked_about(monkeypatch):
    monkeypatch.setattr(approval, "_STALE_SECONDS", 0)
    harmed = Forecast(
        objects=[Outcome(Ref.of(WEB), {"a": 1}, {}, "works", losses=[Loss("last-copy", "gone")])]
    )
    asked = []

    def approve(forecast):
        asked.append(forecast)
        return not forecast.losses

    with pytest.raises(RefusedError, match="not confirmed"):
        approval.approved(iter([Forecast(), harmed]).__next__, approve, deletes_data=False)
    assert asked == [Forecast(), harmed]
