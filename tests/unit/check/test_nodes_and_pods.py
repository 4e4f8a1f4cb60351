import math

import pytest

from fedctl.base.secrecy import redacted
from fedctl.check import nodes, pods
from fedctl.manifests.host import CONTROL_PLANE_TOLERATIONS as TOLERATIONS
from tests.unit.samples import install_of, node

ROLE = "node-role.kubernetes.io/control-plane"
MASTER = node("a-master", labels={ROLE: ""}, taints=[(ROLE, "NoSchedule")])


@pytest.mark.parametrize(
    ("candidate", "reasons"),
    [
        (MASTER, []),
        (node("a", taints=[("spot", "PreferNoSchedule")]), []),
        (node("a", taints=[("gpu", "NoSchedule")]), ["has the taint gpu:NoSchedule"]),
        (node("a", taints=[(ROLE, "NoExecute")]), [f"has the taint {ROLE}:NoExecute"]),
        (node("a", labels={"kubernetes.io/os": "windows"}), ["lacks the label kubernetes.io/os=linux"]),
        (
            node(
                "a", ready=False, cordoned=True, taints=[("node.kubernetes.io/unschedulable", "NoSchedule")]
            ),
            ["is not Ready", "is cordoned"],
        ),
    ],
)
def test_why_a_node_is_unfit(candidate, reasons):
    assert list(nodes.objections(candidate, {}, TOLERATIONS)) == reasons


@pytest.mark.parametrize(
    ("selector", "earlier", "chosen"),
    [
        ({}, "", "b"),
        ({}, "c", "c"),
        ({}, "a-down", "b"),
        ({ROLE: ""}, "", "a-master"),
        ({"disk": "ssd"}, "", ""),
    ],
)
def test_choice_of_etcds_node(selector, earlier, chosen):
    found = [node("c"), MASTER, node("b"), node("a-down", ready=False)]
    assert nodes.choose(found, selector, TOLERATIONS, earlier) == chosen


def test_addresses_are_the_control_plane_nodes_if_any_can_be_seen():
    worker = node("a", addresses=[("InternalIP", "192.0.2.1")])
    down = node("b", ready=False, labels={ROLE: ""}, addresses=[("InternalIP", "192.0.2.2")])
    up = node(
        "c",
        labels={ROLE: ""},
        addresses=[("Hostname", "c"), ("ExternalIP", "2001:db8::3"), ("InternalIP", "192.0.2.3")],
    )
    assert nodes.addresses([worker, down, up]) == ["192.0.2.3", "2001:db8::3", "192.0.2.2"]
    assert nodes.addresses([worker]) == ["192.0.2.1"]


def pod_with(**status):
    return {"status": {"phase": "Pending", "containerStatuses": [status]}}


def waiting(reason, message=""):
    return pod_with(state={"waiting": {"reason": reason, "message": message}})


def crashed(restarts, message=""):
    return pod_with(
        restartCount=restarts,
        state={"waiting": {"reason": "CrashLoopBackOff"}},
        lastState={"terminated": {"exitCode": 2, "reason": "Error", "message": message}},
    )


def unscheduled(reason):
    return {"status": {"conditions": [{"type": "PodScheduled", "status": "False", "reason": reason}]}}


@pytest.mark.parametrize(
    ("pod", "state", "patience"),
    [
        ({}, "Pending", math.inf),
        (waiting("ContainerCreating"), "ContainerCreating", math.inf),
        (pod_with(state={"running": {}}), "Running, not ready yet", math.inf),
        (waiting("InvalidImageName"), "InvalidImageName", 0),
        (waiting("ErrImagePull", "manifest unknown"), "ErrImagePull", 0),
        (waiting("ImagePullBackOff", "i/o timeout"), "ImagePullBackOff", 12),
        (waiting("ErrImagePull", "toomanyrequests: access denied"), "ErrImagePull", math.inf),
        (waiting("CreateContainerConfigError"), "CreateContainerConfigError", 10),
        (crashed(0), "CrashLoopBackOff", math.inf),
        (crashed(1), "CrashLoopBackOff", 0),
        (crashed(0, "Error: unknown flag: --nope"), "CrashLoopBackOff", 0),
        (unscheduled("Unschedulable"), "Unschedulable", 12),
        (unscheduled("SchedulingGated"), "SchedulingGated", math.inf),
    ],
)
def test_how_long_a_pods_trouble_is_worth_waiting_for(pod, state, patience):
    trouble = pods.trouble_of(pod)
    assert (trouble.state, trouble.patience) == (state, patience)


def test_a_ready_pod_has_no_trouble():
    assert pods.trouble_of({"status": {"conditions": [{"type": "Ready", "status": "True"}]}}) is None


def test_crashes_before_this_run_do_not_count():
    assert pods.trouble_of(crashed(5), earlier_restarts=5) == (
        "CrashLoopBackOff",
        "exit code 2 (Error)",
        math.inf,
        "",
    )


def test_logs_lose_tokens_and_keys():
    key = install_of().pki["ca.key"]
    log = f"token abcdef.0123456789abcdef used\n{key}next\n{key[:80]}"
    assert redacted(log) == "token <redacted> used\n<redacted>\nnext\n<redacted>"


def test_a_port_number_is_not_taken_for_a_registrys_refusal():
    def patience(message):
        status = {"state": {"waiting": {"reason": "ErrImagePull", "message": message}}}
        return pods.trouble_of({"status": {"containerStatuses": [status]}}).patience

    assert patience("read tcp 10.0.0.5:43404->192.0.2.1:443: read: connection reset by peer") > 0
    assert patience("unexpected status from HEAD request: 404") == 0
