"""The scheduler's decisions, against those that tests/karmada/test_scheduler_agreement.py recorded."""

from collections import Counter

import pytest

from fedctl.config.releases import SERIES
from fedctl.lifecycle.upgrade import ungraded_requests
from fedctl.workloads import bindings
from fedctl.workloads.scheduler import deciding, division, filters, spread
from tests.support.placing import BY_ROOM, prefers
from tests.support.random_placements import disagreement
from tests.support.stand_in_federation import binding_of, gpu_member, gpu_workload, member


def disagreements(recorded):
    return [text for case in recorded["cases"] if (text := disagreement(case, recorded["members"]))]


def test_it_foresees_every_recorded_decision(recorded):
    outcomes = Counter(case["outcome"].get("failure", "placed") for case in recorded["cases"])
    assert outcomes.total() >= 500
    assert outcomes.keys() == {"placed", "NoClusterFit", "Unschedulable", "SchedulerError"}
    assert disagreements(recorded) == []


@pytest.mark.parametrize(
    ("module", "name", "wrong"),
    [
        (division, "_ties_go_to_the_last_name", lambda _: False),
        (filters, "untolerated", lambda *_: []),
        (spread, "_weight_for_shares", lambda *_: 0),
        (deciding, "room_on", lambda *_: 50),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_recording_notices_a_wrong_rule(recorded, monkeypatch, module, name, wrong):
    monkeypatch.setattr(module, name, wrong)
    assert disagreements(recorded)


@pytest.mark.parametrize(("minor", "shares"), [(16, {"a": 2}), (17, {"a": 2}), (18, {}), (19, {})])
def test_a_gpu_fits_only_until_the_fallback_to_totals_is_gone(minor, shares):
    binding = binding_of(gpu_workload("shop"), {}, {"replicaScheduling": BY_ROOM}, replicas=2)
    assert deciding.Scheduler([gpu_member("a")], series=SERIES[1, minor]).decide(binding).shares == shares


def test_an_upgrade_names_only_the_workloads_that_are_placed_by_room():
    every = [
        binding_of(gpu_workload("shop", name), {"a": 1}, placement)
        for name, placement in (("by-room", {"replicaScheduling": BY_ROOM}), ("copied", {}))
    ]
    assert ungraded_requests.affected(every, [gpu_member("a")]) == [
        "Deployment shop/by-room asks for nvidia.com/gpu"
    ]
    assert ungraded_requests.affected(every, [member("a")]) == []


@pytest.mark.parametrize(("minor", "afresh", "home"), [(18, True, "b"), (19, False, "b"), (19, True, "a")])
def test_only_a_fresh_decision_of_v1_19_goes_back_to_the_first_group(minor, afresh, home):
    binding = bindings.with_term(binding_of(gpu_workload("shop"), {"b": 1}, prefers("a", "b")), "b")
    scheduler = deciding.Scheduler(map(member, "ab"), series=SERIES[1, minor])
    assert list(scheduler.decide(binding, afresh=afresh).shares) == [home]
