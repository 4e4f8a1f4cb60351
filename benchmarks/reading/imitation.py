"""A large federation, made of copies of what Karmada stores for one real member and one real workload."""

import contextlib
import json
import uuid

from benchmarks.scale.members import ORIGINAL, ImitatedFleet
from fedctl.base.objects import Ref
from fedctl.base.parallel import map_at_once
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.member.cluster.works import WORKS
from fedctl.workloads import bindings
from tests.lab.waiting import eventually
from tests.support.placing import BY_ROOM, deployment, namespace_object, policy

NAME, NAMESPACE, NAMESPACES = "original", "team-zero", 50
_KEPT = ("name", "namespace", "labels", "annotations", "finalizers")


def _as_text(*objects):
    return json.dumps(
        [obj | {"metadata": {key: obj["metadata"].get(key) for key in _KEPT}} for obj in objects]
    )


class ImitatedWorkloads:
    def __init__(self, api, member, web):
        binding = api.get(bindings.binding_ref(Ref.of(web)))
        (work,) = api.list(WORKS, labels=bindings.id_selector(binding))
        self._api, self._member, self._size = api, member, 1
        self._id = bindings.id_selector(binding).partition("=")[2]
        self._in_the_plane = _as_text(api.get(Ref.of(web)), api.get(Ref.of(policy(web))), binding, work)
        live = member.get(Ref.of(web))
        # One node cannot run that many Pods.
        self._on_the_member = _as_text(live | {"spec": live["spec"] | {"paused": True}})

    def _add(self, number, home):
        """A Deployment, its policy, its binding and its Work. The real member gets its copy too."""
        changes = {
            NAME: f"web-{number}",
            NAMESPACE: f"team-{number % NAMESPACES}" if number % NAMESPACES else NAMESPACE,
            ORIGINAL: f"member-{home}",
            self._id: str(uuid.uuid4()),
        }
        for cluster, text in (
            (self._api, self._in_the_plane),
            (self._member, "[]" if home else self._on_the_member),
        ):
            for old, new in changes.items():
                text = text.replace(old, new)
            for obj in json.loads(text):
                made = cluster.create(obj)
                if obj["kind"] == "ResourceBinding":
                    status = obj["status"] | {"schedulerObservedGeneration": 1}
                    cluster.replace(made | {"status": status}, subresource="status")

    def grow_to(self, size, home_of):
        """`home_of` gives the number of each workload's member. 0 is the real one."""
        map_at_once(lambda number: self._add(number, home_of(number)), range(self._size, size), 6)
        self._size = size


def _stop_karmadas_controllers(plane):
    """They would work on each copy, and so would the webhook."""
    plane.kubectl(
        "scale", "deployment/karmada-controller-manager", "deployment/karmada-scheduler", "--replicas=0"
    )
    plane.api.kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all")
    eventually(lambda: not {"karmada-controller-manager", "karmada-scheduler"} & plane.pod_uids().keys())


@contextlib.contextmanager
def imitated_federation(lab, plane):
    """Gives the real member, and the fleet and the workloads, which have yet to grow."""
    web, direct = (
        deployment(NAMESPACE, NAME, resources={"requests": {"cpu": "10m"}}),
        ("--kubeconfig", plane.kubeconfig),
    )
    with (
        lab.up("member", preload=False) as member,
        Cluster(load_target(str(plane.kubeconfig)), "control plane") as api,
        Cluster(load_target(str(member.kubeconfig)), "member") as on_the_member,
    ):
        plane.fedctl("join", ORIGINAL, "--cluster-kubeconfig", member.kubeconfig, *direct)
        namespaces = [NAMESPACE, *(f"team-{number}" for number in range(1, NAMESPACES))]
        plane.api.apply(*map(namespace_object, namespaces), policy(web, {"replicaScheduling": BY_ROOM}), web)
        asked = ("why", f"deployment/{NAME}", "-n", NAMESPACE, *direct)
        eventually(
            lambda: (
                "it is Healthy" in plane.fedctl(*asked).stdout and member.get("namespace", namespaces[-1])
            ),
            120,
        )
        fleet, workloads = ImitatedFleet(api), ImitatedWorkloads(api, on_the_member, web)
        _stop_karmadas_controllers(plane)
        yield member, fleet, workloads
