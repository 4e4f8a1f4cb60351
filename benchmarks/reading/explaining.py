"""`why` among 5,000 workloads and 500 imitated members: copies of what Karmada stores for one real workload."""

import json
import uuid

from benchmarks.reading.timing import at_most, delay_by_a_dead_member, medians, timed
from benchmarks.scale.members import ORIGINAL, ImitatedFleet
from fedctl.base.objects import Ref
from fedctl.base.parallel import map_at_once
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.member.cluster.works import WORKS
from fedctl.workloads import bindings
from tests.lab.waiting import eventually
from tests.support.placing import BY_ROOM, deployment, namespace_object, policy

MEMBERS, WORKLOADS, NAMESPACES = 500, 5000, 50
TARGET = 2
_NAME, _NAMESPACE = "original", "team-zero"
_KEPT = ("name", "namespace", "labels", "annotations")


class ImitatedWorkloads:
    def __init__(self, api, web):
        binding = api.get(bindings.binding_ref(Ref.of(web)))
        (work,) = api.list(WORKS, labels=bindings.id_selector(binding))
        self._api, self._id = api, bindings.id_selector(binding).partition("=")[2]
        originals = api.get(Ref.of(web)), api.get(Ref.of(policy(web))), binding, work
        self._text = json.dumps(
            [obj | {"metadata": {key: obj["metadata"].get(key) for key in _KEPT}} for obj in originals]
        )

    def add(self, number):
        """A Deployment, its policy, its binding and its Work."""
        namespace = f"team-{number % NAMESPACES}" if number % NAMESPACES else _NAMESPACE
        changes = {
            _NAME: f"web-{number}",
            _NAMESPACE: namespace,
            ORIGINAL: f"member-{number % MEMBERS}",
            self._id: str(uuid.uuid4()),
        }
        text = self._text
        for old, new in changes.items():
            text = text.replace(old, new)
        for obj in json.loads(text):
            made = self._api.create(obj)
            if obj["kind"] == "ResourceBinding":
                self._api.replace(
                    made | {"status": obj["status"] | {"schedulerObservedGeneration": 1}},
                    subresource="status",
                )


def _stop_karmadas_controllers(plane):
    """They would work on each copy, and so would the webhook."""
    plane.kubectl(
        "scale", "deployment/karmada-controller-manager", "deployment/karmada-scheduler", "--replicas=0"
    )
    plane.api.kubectl("delete", "mutatingwebhookconfigurations,validatingwebhookconfigurations", "--all")
    eventually(lambda: not {"karmada-controller-manager", "karmada-scheduler"} & plane.pod_uids().keys())


def measure(lab, plane, runs):
    fedctl, web = plane.fedctl, deployment(_NAMESPACE, _NAME, resources={"requests": {"cpu": "10m"}})
    direct, asked = ("--kubeconfig", plane.kubeconfig), ("why", f"deployment/{_NAME}", "-n", _NAMESPACE)
    with (
        lab.up("member", preload=False) as member,
        Cluster(load_target(str(plane.kubeconfig)), "control plane") as api,
    ):
        fedctl("join", ORIGINAL, "--cluster-kubeconfig", member.kubeconfig, *direct)
        namespaces = [_NAMESPACE, *(f"team-{number}" for number in range(1, NAMESPACES))]
        plane.api.apply(namespace_object(_NAMESPACE), policy(web, {"replicaScheduling": BY_ROOM}), web)
        eventually(lambda: "it is Healthy" in fedctl(*asked, *direct).stdout, 120)
        fleet, workloads = ImitatedFleet(api), ImitatedWorkloads(api, web)
        _stop_karmadas_controllers(plane)
        plane.api.apply(*map(namespace_object, namespaces), deployment(_NAMESPACE, "unclaimed"))
        fleet.grow_to(MEMBERS)
        map_at_once(workloads.add, range(1, WORKLOADS), 6)
        commands = {
            "members list": timed(fedctl, "members", "list", *direct, says="member-", count=MEMBERS),
            "why": timed(fedctl, *asked, *direct, says="1 Pod ready"),
            "why, with no policy": timed(
                fedctl, "why", "deployment/unclaimed", "-n", _NAMESPACE, *direct, says="no policy", code=1
            ),
        }
        listing, sound, unclaimed = medians(commands, runs)
        medians(
            {
                "why --all": timed(
                    fedctl, "why", "--all", *direct, says=f"of {WORKLOADS + 1:,} objects", code=1
                )
            },
            1,
        )
        member.freeze()
        (dead,) = medians(
            {"why, with a dead member": timed(fedctl, *asked, *direct, says="no answer within")}, 3
        )
    return [
        *at_most("why / members list", sound / listing, TARGET),
        *at_most("why, with no policy / members list", unclaimed / listing, TARGET),
        *delay_by_a_dead_member("why", dead, sound),
    ]
