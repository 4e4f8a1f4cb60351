"""Which members of a replicated etcd may be replaced next."""

import types
from datetime import UTC, datetime

import pytest

from fedctl.kube.gate import Gate
from fedctl.plane.etcd import rollout as etcd_rollout

LONG_AGO = "2020-01-01T00:00:00Z"


class StandInHost:
    name, started, since = "host cluster", False, LONG_AGO

    def __init__(self, monkeypatch):
        self.now, self.strategy, self.members = 0, {"rollingUpdate": {"partition": 3}}, ""
        monkeypatch.setattr(etcd_rollout, "time", types.SimpleNamespace(monotonic=lambda: self.now))
        self.silent = []
        self._pacer = etcd_rollout._Pacer(Gate(self), lambda: self.silent)

    def list(self, *_, **__):
        return [
            {
                "metadata": {
                    "name": f"etcd-{ordinal}",
                    "uid": f"{ordinal}{letter.lower()}",
                    "labels": {"controller-revision-hash": letter.lower()},
                },
                "status": {
                    "containerStatuses": [{"name": "etcd", "started": self.started}],
                    "conditions": [
                        {"type": "Ready", "status": str(letter.isupper()), "lastTransitionTime": self.since}
                    ],
                },
            }
            for ordinal, letter in enumerate(self.members)
            if letter != "-"
        ]

    def patch(self, _, patch):
        self.strategy = patch["spec"]["updateStrategy"]

    def allowed(self, members, after=0):
        """A letter for each member: O is old and N new, in lower case if not ready, and - is absent."""
        self.members, self.now = members, self.now + after
        spec = {"replicas": len(members), "selector": {"matchLabels": {}}, "updateStrategy": self.strategy}
        identity = {
            "apiVersion": "apps/v1",
            "kind": "StatefulSet",
            "metadata": {"name": "etcd", "namespace": "n"},
        }
        self._pacer.pace(identity | {"spec": spec, "status": {"updateRevision": "n"}})
        return (self.strategy["rollingUpdate"] or {"partition": "OnDelete"})["partition"]


@pytest.fixture
def host(monkeypatch):
    return StandInHost(monkeypatch)


def test_each_member_goes_30_s_after_the_one_before_is_ready(host):
    steps = [("OOO", 0, 2), ("OO-", 40, 2), ("OOn", 40, 2), ("OON", 40, 2), ("OON", 29, 2), ("OON", 1, 1)]
    steps += [("O-N", 1, 1), ("ONN", 1, 1), ("ONN", 29, 1), ("ONN", 1, 0), ("-NN", 1, 0), ("NNN", 1, 0)]
    assert [(members, after, host.allowed(members, after)) for members, after, _ in steps] == steps


def test_a_member_that_is_unready_for_a_moment_is_not_replaced_out_of_turn(host):
    host.started, host.since = True, f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    assert [host.allowed(members, 1) for members in ("Oo-", "oo-", "oON")] == [2, 2, 2]
    host.since = LONG_AGO
    assert host.allowed("oON") == "OnDelete"


def test_no_member_goes_while_another_looks_ready_and_does_not_answer(host):
    host.silent = ["etcd-0"]
    assert (host.allowed("OOO"), host.allowed("OOO", 60)) == (3, 3)
    host.silent = []
    assert host.allowed("OOO") == 2


def test_a_rerun_pauses_again_whatever_the_nodes_clock_says(host):
    assert (host.allowed("OON"), host.allowed("OON", 30)) == (2, 1)


@pytest.mark.parametrize(
    ("members", "allowed"),
    [
        ("OOo", 2),
        ("oOO", "OnDelete"),
        ("-OO", "OnDelete"),
        ("O-O", "OnDelete"),
        ("nOO", 3),
        ("ooo", 0),
        ("---", 0),
    ],
)
def test_a_member_that_is_down_is_replaced_first_and_no_other_goes_meanwhile(host, members, allowed):
    assert (host.allowed(members), host.allowed(members, 60)) == (allowed, allowed)
