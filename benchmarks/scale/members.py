"""`status` and `members list` over an imitated fleet: copies of what Karmada stores for one real member."""

import uuid

from benchmarks.scale.cost import typical
from benchmarks.scale.growth import Growth
from fedctl.base.objects import Ref
from fedctl.base.parallel import map_at_once
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.manifests.member import execution_space
from fedctl.member.cluster import record
from fedctl.member.cluster.lookup import cluster_ref
from tests.lab.commands import LabError
from tests.lab.waiting import eventually

RUNS = 5
ORIGINAL = "member-0"
SECRET_REFS = {"secretRef": "", "impersonatorSecretRef": "-impersonator"}
# The other controllers would poll each copy, and their load would be in fedctl's figures.
IDLE_CONTROLLERS = "--karmada-controller-manager-extra-args=--controllers=namespace"


class ImitatedFleet:
    def __init__(self, api, modes=("Push", "Pull")):
        """The copies take turns with the `modes`."""
        self._api, self._size, self._modes = api, 1, modes
        eventually(
            lambda: {"apiEnablements", "resourceSummary"} <= api.get(cluster_ref(ORIGINAL))["status"].keys()
        )
        self._cluster = api.get(cluster_ref(ORIGINAL))
        self._namespace = self._cluster["spec"]["secretRef"]["namespace"]
        self._secrets = {
            suffix: api.get(Ref("v1", "Secret", ORIGINAL + suffix, self._namespace))
            for suffix in SECRET_REFS.values()
        }

    def grow_to(self, size):
        map_at_once(self._add, range(self._size, size), limit=4)
        self._size = size

    def _add(self, number):
        name, mode = f"member-{number}", self._modes[number % len(self._modes)]
        for suffix, secret in self._secrets.items():
            self._api.create(secret | {"metadata": {"name": name + suffix, "namespace": self._namespace}})
        self._api.create(
            {"apiVersion": "v1", "kind": "Namespace", "metadata": {"name": execution_space(name)}}
        )
        spec = self._cluster["spec"] | {"id": str(uuid.uuid4()), "syncMode": mode}
        for key, suffix in SECRET_REFS.items():
            spec[key] = {"namespace": self._namespace, "name": name + suffix}
        notes = {record.CERT_ROTATION: "true"} if mode == "Pull" else {}
        made = self._api.create(
            self._cluster | {"metadata": {"name": name, "annotations": notes}, "spec": spec}
        )
        self._api.patch(Ref.of(made), {"status": self._cluster["status"]}, subresource="status")


def cost_of(plane, command, size, runs):
    costs = []
    for _ in range(runs):
        shown = plane.fedctl(*command.split(), "--output=json", cluster=plane.host).json()["members"]
        if (ready := sum(member["ready"] for member in shown)) != size:
            raise LabError(f"{command} shows {ready} of {size} members as Ready")
        costs.append(plane.fedctl.last_cost)
    print(f"{command}, {size} members:", *costs, sep="  ", flush=True)
    return typical(costs)


def measure(lab, plane, sizes, runs):
    plane.fedctl("join", ORIGINAL, "--cluster-kubeconfig", plane.host.kubeconfig, cluster=plane.host)
    costs = {"status": [], "members list": []}
    with Cluster(load_target(str(plane.kubeconfig)), "control plane") as api:
        fleet = ImitatedFleet(api)
        plane.init(IDLE_CONTROLLERS)
        for size in sizes:
            fleet.grow_to(size)
            plane.run("status", "--wait")
            for command, measured in costs.items():
                measured.append(cost_of(plane, command, size, runs))
    labels = tuple(f"{size} members" for size in sizes)
    return [Growth(command, labels, *measured) for command, measured in costs.items()]
