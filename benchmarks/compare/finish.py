"""When a piece of work counts as done. Both programs are held to the same test, from outside."""

import contextlib

from fedctl.base.objects import Ref, dig, holds, name_of
from fedctl.config.well_known import CLUSTERS
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.kube.watch import poll, wait_for
from fedctl.plane.apply.usable import webhook_sees_trial

PATIENCE = 600
LEADERS = {"kube-controller-manager", "karmada-controller-manager", "karmada-scheduler"}
_LEASES = Ref("coordination.k8s.io/v1", "Lease")
_WORKLOADS = (Ref("apps/v1", "Deployment"), Ref("apps/v1", "StatefulSet"))


def connect(kubeconfig):
    return Cluster(load_target(str(kubeconfig)), kubeconfig.name)


def await_usable(host, control_plane):
    """Every Pod is ready, Clusters are served, the webhook answers and each controller leads."""

    def is_usable():
        workloads = [workload for kind in _WORKLOADS for workload in host.list(kind)]
        control_plane.list(CLUSTERS)
        held = {
            name_of(lease) for lease in control_plane.list(_LEASES) if lease["spec"].get("holderIdentity")
        }
        are_ready = all(dig(workload, "status", "readyReplicas") for workload in workloads)
        return (are_ready and held >= LEADERS and webhook_sees_trial(control_plane)) or None

    poll(control_plane, is_usable, timeout=PATIENCE, what="a usable control plane")


def await_ready(control_plane, names):
    def all_are_ready(clusters):
        return {name_of(cluster) for cluster in clusters if holds(cluster, "Ready")} >= set(names)

    wait_for(control_plane, CLUSTERS, all_are_ready, timeout=PATIENCE, what="Ready members")


def await_gone(control_plane, name):
    cluster = CLUSTERS._replace(name=name)
    wait_for(control_plane, cluster, lambda found: not found, timeout=PATIENCE, what=f"{cluster} to go")


@contextlib.contextmanager
def writing_only_the_lock(host, control_plane):
    """Fails if an object that fedctl manages, but for its Lease, has another version afterwards."""
    kinds = "secrets,configmaps,services,deployments,statefulsets,namespaces,crds,apiservices,clusterroles"
    kinds += ",clusterrolebindings,roles,rolebindings,validatingadmissionpolicies"
    kinds += (
        ",validatingadmissionpolicybindings,validatingwebhookconfigurations,mutatingwebhookconfigurations"
    )

    def versions():
        return {
            (cluster.kubeconfig, Ref.of(obj), obj["metadata"]["resourceVersion"])
            for cluster in (host, control_plane)
            for obj in cluster.get(kinds, "--all-namespaces")["items"]
        }

    before = versions()
    yield
    if written := {str(ref) for _, ref, _ in before ^ versions()}:
        raise SystemExit(f"an init with nothing to change wrote {', '.join(sorted(written))}")
