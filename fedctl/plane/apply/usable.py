"""The signs that a control plane is usable: its controllers' Leases, the Cluster API, and a webhook that is called."""

from fedctl.base.objects import Ref, labels_of
from fedctl.base.parallel import map_at_once
from fedctl.config.components import Component
from fedctl.config.well_known import CLUSTERS
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.paths import path_of
from fedctl.manifests import control_plane
from fedctl.manifests.arguments import arguments_of
from fedctl.manifests.install import Install

_WEBHOOK_LABEL = "propagationpolicy.karmada.io/permanent-id"


def lease_of(component: Component, install: Install) -> Ref | None:
    arguments = arguments_of(component, install)
    if not component.lease or (arguments["leader-elect"] or "true").lower() in ("false", "f", "0"):
        return None
    name = arguments.get("leader-elect-resource-name") or component.name
    return Ref("coordination.k8s.io/v1", "Lease", name, arguments["leader-elect-resource-namespace"] or "")


def release_leases(control_plane: Gate, install: Install) -> None:
    """In copied data they name Pods that are gone, and each new Pod would wait for its Lease to run out."""
    map_at_once(
        control_plane.delete,
        list(filter(None, (lease_of(entry, install) for entry in install.config.running))),
    )


def ask_cluster_api(cluster: Cluster) -> object:
    return cluster.request("GET", path_of(CLUSTERS), query={"limit": "1"}, retry_for=0)


def webhook_sees_trial(cluster: Cluster) -> bool:
    """The label shows that the webhook saw the policy, and was not merely absent."""
    policy = control_plane.dry_run_policy()
    path = path_of(Ref.of(policy)._replace(name=""))
    return _WEBHOOK_LABEL in labels_of(
        cluster.request("POST", path, query={"dryRun": "All"}, body=policy, retry_for=0).json()
    )
