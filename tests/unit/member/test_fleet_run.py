"""What a fleet run decides by itself. The karmada tier shows the same code against real members."""

from types import SimpleNamespace

import pytest

from fedctl.base.errors import FedctlError
from fedctl.base.progress import Reporter
from fedctl.member.cluster.record import Intent
from fedctl.member.fleet import all_ready, prune
from fedctl.member.fleet.run import FleetRun, Outcome
from fedctl.member.leave.steps import Departure, LeaveOptions


def cluster(name, ready=None):
    conditions = [{"type": "Ready", "status": ready}] if ready else []
    reached = {"kubernetesVersion": "v1.34.3"} if ready == "True" else {}
    return {"metadata": {"name": name}, "status": {"conditions": conditions} | reached}


def test_one_watch_serves_all_but_a_member_in_trouble(monkeypatch):
    names, watches, asked = [f"m{number}" for number in range(100)], [], []

    def snapshots(*_):
        watches.append(1)
        yield [cluster(name) for name in names]
        yield [cluster(name, "False" if name == "m7" else "True") for name in names]

    def await_ready(_, name, *__):
        asked.append(name)
        raise FedctlError("no route")

    monkeypatch.setattr(all_ready, "snapshots", snapshots)
    monkeypatch.setattr(all_ready.readiness, "await_ready", await_ready)
    answers = all_ready.await_all_ready(None, names, 60, lambda _: None)
    assert [name for name in names if isinstance(answers[name], FedctlError)] == ["m7"]
    assert (watches, asked) == ([1], ["m7"])


@pytest.mark.parametrize(
    ("failing", "removed"),
    [([], []), ([cluster("other", "False")], []), ([cluster("other", "True")], ["old"])],
    ids=["new", "never reached", "established"],
)
def test_only_a_failing_newcomer_holds_pruning_back(monkeypatch, failing, removed):
    departed = []
    monkeypatch.setattr(
        prune, "plan_departure", lambda _, name, *__: Departure(name, "Push", "karmada-cluster")
    )
    monkeypatch.setattr(prune, "depart", lambda _, __, departure, *___: departed.append(departure.name) or [])
    run = FleetRun(SimpleNamespace(cluster=None), [cluster("old", "True"), *failing], Intent(), Reporter(), 2)
    (old,) = prune.Pruning(run, {"other"}, LeaveOptions()).apply(
        [Outcome("other", "Push", error=FedctlError("down"))]
    )
    assert (departed, old.result) == (removed, "removed" if removed else "failed")
