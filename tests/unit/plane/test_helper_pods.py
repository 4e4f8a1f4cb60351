"""A helper Pod is judged by the containers that fedctl sent, whatever admission adds."""

import itertools
import types

import pytest

from fedctl.base.errors import FedctlError
from fedctl.check import pods
from fedctl.plane import helper_pods

RUNNING = {"running": {}}
ITS_TURN_WILL_COME = {"waiting": {"reason": "PodInitializing"}}
NO_IMAGE = {"waiting": {"reason": "ErrImagePull", "message": "not found"}}


def exited(code, reason="Error", message=""):
    return {"terminated": {"exitCode": code, "reason": reason, "message": message}}


def pod_with(main, initial=None, phase="Running", command="sh"):
    """Containers named own-* are fedctl's, and an init container named sidecar is a native one."""
    initial = initial or {}

    def specs(states):
        return [
            {"name": name, "command": [command]} | ({"restartPolicy": "Always"} if name == "sidecar" else {})
            for name in states
        ]

    def statuses(states):
        return [{"name": name, "state": state} for name, state in states.items()]

    own = ",".join(name for name in (*initial, *main) if name.startswith("own"))
    return {
        "apiVersion": "v1",
        "kind": "Pod",
        "metadata": {"name": "p", "namespace": "n", "uid": "1", "annotations": {"fedctl.io/containers": own}},
        "spec": {"restartPolicy": "Never", "initContainers": specs(initial), "containers": specs(main)},
        "status": {
            "phase": phase,
            "initContainerStatuses": statuses(initial),
            "containerStatuses": statuses(main),
        },
    }


@pytest.fixture
def await_success(monkeypatch):
    """Waits for a Pod that goes through these states, one every 10 s, on a stand-in for the cluster."""

    def run(*states, events=()):
        clock = [0.0]

        def snapshots(*_, **__):
            for state in itertools.chain(states, itertools.repeat(states[-1])):
                yield [state]
                clock[0] += 10

        monkeypatch.setattr(helper_pods, "snapshots", snapshots)
        monkeypatch.setattr(helper_pods, "time", types.SimpleNamespace(monotonic=lambda: clock[0]))
        cluster = types.SimpleNamespace(
            list=lambda *_, **__: list(events), logs=lambda _, __, container, **___: f"log of {container}"
        )
        return helper_pods.await_success(cluster, states[0], "erase", 100)

    return run


@pytest.mark.parametrize(
    "pod",
    [
        pod_with({"own": exited(0), "proxy": RUNNING}),
        pod_with({"own": exited(0), "proxy": NO_IMAGE}, phase="Pending"),
        pod_with({"own": exited(0), "proxy": exited(1)}, phase="Failed"),
        pod_with({"own": exited(0)}, {"sidecar": RUNNING, "own-first": exited(0)}),
    ],
)
def test_a_helper_succeeds_whatever_the_injected_containers_do(await_success, pod):
    assert [status["name"] for status in pods.containers(await_success(pod))] == ["own"]


def test_every_own_container_is_waited_for(await_success):
    states = [pod_with({"own-a": exited(0), "own-b": b, "proxy": RUNNING}) for b in (RUNNING, exited(3))]
    with pytest.raises(FedctlError, match=r"(?s)exit code 3 .*container own-b.*log of own-b"):
        await_success(*states)


def test_a_failed_init_container_ends_the_wait_though_a_sidecar_runs(await_success):
    pod = pod_with({"own": ITS_TURN_WILL_COME}, {"sidecar": RUNNING, "own-first": exited(2)}, "Pending")
    with pytest.raises(FedctlError, match=r"(?s)exit code 2 .*log of own-first"):
        await_success(pod)


def test_a_sidecar_that_holds_the_helper_up_is_named(await_success):
    pod = pod_with({"own": ITS_TURN_WILL_COME}, {"sidecar": NO_IMAGE}, "Pending", command="proxy")
    with pytest.raises(FedctlError, match=r"ErrImagePull: not found \(container sidecar\)") as raised:
        await_success(pod)
    assert "--helper-image" not in str(raised.value)


@pytest.mark.parametrize(
    ("state", "command", "lacks_shell"),
    [
        (exited(128, "StartError", 'exec: "sh": executable file not found in $PATH'), "sh", True),
        (exited(127), "sh", True),
        (
            exited(128, "StartError", "stat /usr/local/bin/etcdutl: no such file or directory"),
            "etcdutl",
            False,
        ),
        (exited(128, "StartError", "unable to apply caps: operation not permitted"), "sh", False),
        (exited(255, message="exec /bin/sh: operation not permitted\n"), "sh", False),
    ],
)
def test_only_a_missing_shell_is_taken_for_one(await_success, state, command, lacks_shell):
    with pytest.raises(FedctlError) as raised:
        await_success(pod_with({"own": state}, phase="Failed", command=command))
    assert ("--helper-image" in str(raised.value)) == lacks_shell
    if message := state["terminated"]["message"].strip():
        assert f"its binary cannot be executed: {message}" in str(raised.value)


def test_an_unschedulable_helper_is_waited_for_only_while_help_is_coming(await_success):
    waiting = pod_with({}, phase="Pending")
    waiting["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]
    states = (*[waiting] * 4, pod_with({"own": exited(0)}))
    assert await_success(*states, events=[{"reason": "ExternalProvisioning"}])
    with pytest.raises(FedctlError, match="Unschedulable"):
        await_success(*states)


@pytest.mark.parametrize(
    ("state", "command", "kind"),
    [
        (NO_IMAGE, "etcd", helper_pods.ImageError),
        (NO_IMAGE, "sh", FedctlError),
        (exited(1), "etcd", FedctlError),
    ],
)
def test_a_missing_image_has_an_error_of_its_own(await_success, state, command, kind):
    with pytest.raises(FedctlError) as raised:
        await_success(pod_with({"own": state}, phase="Pending", command=command))
    assert raised.type is kind


def test_a_missing_volume_is_not_blamed_on_what_the_pod_runs(await_success, monkeypatch):
    monkeypatch.setattr(pods, "advice_on_volume", lambda *_: "repair the StorageClass")
    waiting = pod_with({}, phase="Pending")
    waiting["status"]["conditions"] = [{"type": "PodScheduled", "status": "False", "reason": "Unschedulable"}]
    with pytest.raises(helper_pods.HeldUpError, match="repair the StorageClass"):
        await_success(waiting)


def test_a_sidecar_hides_no_crash():
    crashing = {"waiting": {"reason": "CrashLoopBackOff"}}
    for pod in (pod_with({"own": crashing}, {"sidecar": RUNNING}), pod_with({"a": RUNNING, "own": crashing})):
        pod["status"]["containerStatuses"][-1] |= {"restartCount": 2, "lastState": exited(1)}
        assert str(pods.trouble_of(pod)) == "CrashLoopBackOff: exit code 1 (Error) (container own)"
        assert pods.restarts(pod) == 2
