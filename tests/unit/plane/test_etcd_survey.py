"""Which etcd members count as lost, and when fedctl advises to replace them."""

import contextlib
from types import SimpleNamespace

import pytest

from fedctl.base.errors import RefusedError
from fedctl.lifecycle.backup import create
from fedctl.plane.etcd import room, survey
from tests.unit.samples import PVC, install_of

INSTALL = install_of(f"{PVC} --etcd-replicas=3")


def running(cluster="1", revision=900, leader="7", ready=True):
    status = {
        "header": {"cluster_id": cluster, "member_id": "8", "revision": str(revision)},
        "leader": leader,
    }
    return {
        "answer": status,
        "state": {"state": {"running": {"startedAt": "then"}}, "restartCount": 0},
        "ready": ready,
    }


def crashing(message="panic: ...", reason="Error", template="same"):
    ended = {"terminated": {"reason": reason, "message": message, "exitCode": 1}}
    state = {"state": {"waiting": {"reason": "CrashLoopBackOff"}}, "lastState": ended, "restartCount": 3}
    return {"state": state, "ready": False, "template": template}


@pytest.fixture
def surveyed(monkeypatch):
    """With stand-ins for the Pods, and for what each member answers."""

    def pod_of(index, member):
        labels = {"controller-revision-hash": member.get("template", "same")}
        conditions = [{"type": "Ready", "status": str(member["ready"])}]
        status = {
            "phase": "Running",
            "conditions": conditions,
            "containerStatuses": [member["state"] | {"name": "etcd"}],
        }
        return {
            "metadata": {"name": f"etcd-{index}", "labels": labels},
            "status": status,
            "spec": {},
        } | member

    def visit(_host, _install, pod):
        return contextlib.nullcontext(SimpleNamespace(call=lambda _: pod["answer"]))

    def run(*members):
        monkeypatch.setattr(survey, "etcd_pods", lambda *_: [pod_of(*e) for e in enumerate(members)])
        monkeypatch.setattr(create.etcd_members, "etcd_pods", survey.etcd_pods)
        monkeypatch.setattr(survey, "visit", visit)
        return survey.survey(None, INSTALL)

    return run


@pytest.mark.parametrize(
    ("third", "advice"),
    [
        (running(), ""),
        (running(leader="0", ready=False), ""),
        (running(cluster="2", revision=1, leader="0", ready=False), "fedctl etcd replace etcd-2"),
        (crashing("member 8 has already been bootstrapped", template="other"), "fedctl etcd replace etcd-2"),
        (crashing(), "fedctl etcd replace etcd-2"),
        (crashing("flag provided but not defined", template="other"), ""),
        (crashing(reason="OOMKilled"), ""),
    ],
    ids=["healthy", "cut off", "started empty", "lost its PVC", "panics", "bad setting", "out of memory"],
)
def test_only_a_member_that_a_replacement_would_cure_is_lost(surveyed, third, advice):
    assert survey.how_to_replace(surveyed(running(), running(), third)) == advice


def test_the_only_member_with_the_data_is_never_lost_and_is_the_one_that_is_backed_up(surveyed):
    empty = running(cluster="2", revision=5)
    assert survey.how_to_replace(surveyed(empty, running(leader="0", ready=False), empty)) == ""
    assert create.source_pod(None, INSTALL)["metadata"]["name"] == "etcd-1"


def test_without_a_quorum_nothing_is_replaced(surveyed):
    gone = crashing("member 8 has already been bootstrapped")
    assert survey.how_to_replace(surveyed(gone, running(leader="0", ready=False), gone)) == ""


def test_no_member_is_defragmented_while_another_is_down(surveyed):
    room.require_spare(surveyed(running(), running(), running()))
    with pytest.raises(RefusedError, match="no member to spare"):
        room.require_spare(surveyed(running(), running(), crashing()))
