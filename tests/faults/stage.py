"""A control plane and its clusters as the fault tests see them: from the outside, and through the proxy."""

import contextlib
import itertools
from functools import partial

from fedctl.base.objects import Ref, secret_text
from fedctl.cert import pem
from fedctl.cert.table import OTHER
from fedctl.config import components
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from tests.faults.authorities import Authority
from tests.faults.proxy import FaultProxy, Server, in_a_pod
from tests.faults.snapshot import Snapshot, etcd_facts, files_in, objects_in
from tests.lab.bed import THRIFT
from tests.lab.programs import Fedctl
from tests.lab.waiting import eventually
from tests.support.planes import WITHOUT_KARMADA, Plane

_CLUSTER_PORT, _ETCD_PORT = 6443, 2379
# Not the default, so that a fault cannot make fedctl fall back on that unnoticed.
_DOMAIN = "faults.test"
NO_ELECTION = "--kube-controller-manager-extra-args=--leader-elect=false"
# With no webhook to answer, the API server would take no policy and no Work.
_NO_WEBHOOKS = ("--skip-phases", "webhooks")
_numbers = itertools.count(1)


def connect(kubeconfig):
    return Cluster(load_target(str(kubeconfig), None))


class Stage(contextlib.ExitStack):
    """Its clusters are its own, so whatever appears in them is the command's doing."""

    def __init__(self, lab, *, karmada):
        super().__init__()
        self._lab, self._number, self.karmada = lab, next(_numbers), karmada
        self.folder = lab.folder / f"stage-{self._number}"
        self.clusters, self.apis = {}, {}
        self.authority_in_use = None
        """For a scenario that deletes the stored keys of a running control plane."""
        self.fedctl = self.enter_context(Fedctl(self.folder / "home"))
        # For CI: no wait for a replaced Pod's Lease.
        self.install_flags = () if karmada else (NO_ELECTION,)
        self.skipping = () if karmada else (*WITHOUT_KARMADA, *_NO_WEBHOOKS)
        host, always = self.add_cluster("host"), () if karmada else _NO_WEBHOOKS
        self.plane = Plane(self.fedctl, host, karmada=karmada, namespace="karmada-system", always=always)

    def add_cluster(self, role):
        cluster = self.clusters[role] = self._lab.up(
            f"{role}-{self._number}", domain=_DOMAIN, environment=THRIFT
        )
        self.callback(cluster.down)
        for node in cluster.nodes:
            # A kubelet may create it seconds after its node is Ready, and it would then count as the command's.
            cluster.kubectl("wait", "--for=create", f"lease/{node.name}", "--namespace=kube-node-lease")
        self.apis[role] = self.enter_context(connect(cluster.kubeconfig))
        return cluster

    def control_plane(self):
        """By the kubeconfig that fedctl wrote, which is thereby seen to work."""
        return connect(self.plane.kubeconfig)

    def stored_authority(self, name="ca"):
        keys = self.apis["host"].get(Ref("v1", "Secret", "fedctl-pki", self.plane.namespace))
        files = secret_text(keys)
        return keys and Authority(*map(files.get, components.pair(name)), files.get(f"{OTHER}{name}.crt", ""))

    def authority_hash(self):
        authority = self.stored_authority()
        return authority and pem.pin(pem.load_certificate(authority.certificate))

    def proxy(self, meddler):
        def authority():
            return self.stored_authority() or self.authority_in_use

        servers = [
            in_a_pod("control plane", components.API_PORT, authority),
            in_a_pod("etcd", _ETCD_PORT, lambda: self.stored_authority("etcd-ca")),
        ]
        for role, cluster in self.clusters.items():
            servers.append(Server(role, cluster.ip, _CLUSTER_PORT, partial(Authority.of_cluster, cluster)))
            servers.append(Server("control plane", cluster.ip, self.plane.port, authority))
        return FaultProxy(meddler, *servers)

    def await_departures(self):
        """A snapshot is too costly to take again and again while old Pods stop."""

        def none_is_ending():
            pods = [pod for api in self.apis.values() for pod in api.list(Ref("v1", "Pod"))]
            return not any("deletionTimestamp" in pod["metadata"] for pod in pods)

        eventually(none_is_ending, timeout=90, interval=1)

    def snapshot(self):
        with self.control_plane() as control_plane:
            apis = self.apis | {"control plane": control_plane}
            objects = {name: objects_in(api) for name, api in apis.items()}
        hosts = [role for role in self.clusters if role != "member"]
        directories = [
            f"{role}: {name}"
            for role in hosts
            if self.plane.storage == "hostPath"
            for name in self.clusters[role]
            .on_node("sh", "-c", 'ls -A "$0"; true', self.plane.etcd_folder)
            .split()
        ]
        inside = [
            f"{role}: {fact}" for role in hosts for fact in etcd_facts(self.apis[role], self.plane.namespace)
        ]
        return Snapshot(objects, files_in(self.fedctl.home), directories, inside)
