"""The forecast against decisions that tests/karmada/test_scheduler_agreement.py recorded from the real scheduler."""

from collections import Counter

import pytest

from fedctl.workloads.scheduler import division, filters, spread
from fedctl.workloads.scheduler import forecast as forecasting
from tests.support.random_placements import disagreement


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
        (forecasting, "room_on", lambda *_: 50),
    ],
    ids=lambda value: value if isinstance(value, str) else "",
)
def test_the_recording_notices_a_wrong_rule(recorded, monkeypatch, module, name, wrong):
    monkeypatch.setattr(module, name, wrong)
    assert disagreements(recorded)
