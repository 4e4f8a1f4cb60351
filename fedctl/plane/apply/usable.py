"""Ready Pods are not enough: this is what must work before a control plane counts as usable."""

from fedctl.base.objects import Obj, Ref, holds, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.check import pods
from fedctl.check.rollout import pods_of
from fedctl.config import components
from fedctl.config.components import Component
from fedctl.config.phases import phase_of
from fedctl.kube.client import Cluster
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.kube.paths import path_of
from fedctl.kube.watch import poll, wait_for
from fedctl.manifests import control_plane
from fedctl.manifests.arguments import arguments_of
from fedctl.manifests.install import Install
from fedctl.plane.apply.run import Run

_WEBHOOK_LABEL = "propagationpolicy.karmada.io/permanent-id"


def await_cluster_api(cluster: Cluster, api_service: Ref, timeout: float | None) -> None:
    def attempt() -> object:
        return cluster.request("GET", path_of(control_plane.CLUSTERS), query={"limit": "1"}, retry_for=0)

    poll(cluster, attempt, timeout=timeout, what="the Cluster API", interval=0.05, about=api_service)


def await_served(cluster: Cluster, definition: Obj, timeout: float | None) -> None:
    """Until discovery shows the kind, which follows its being established, and it can be listed."""
    spec, plural = definition["spec"], definition["spec"]["names"]["plural"]
    served = [version for version in spec["versions"] if version["served"]]
    if not served:
        return
    path = f"/apis/{spec['group']}/{max(served, key=lambda version: bool(version['storage']))['name']}"

    def attempt() -> object:
        if plural not in (
            entry["name"] for entry in cluster.request("GET", path, retry_for=0).json()["resources"]
        ):
            return None
        # The first list starts the server's cache of the kind; a controller that had to would wait for a second.
        return cluster.request("GET", f"{path}/{plural}", query={"limit": "1"}, retry_for=0)

    poll(
        cluster,
        attempt,
        timeout=timeout,
        what=f"{Ref.of(definition)} to be established",
        about=Ref.of(definition),
    )


def await_available(cluster: Cluster, api_service: Ref, timeout: float | None) -> None:
    wait_for(
        cluster,
        api_service,
        lambda found: any(holds(obj, "Available") for obj in found),
        timeout=timeout,
        what=f"{api_service} to be available",
    )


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


def _await_lease(run: Run, component: Component) -> None:
    if (lease := lease_of(component, run.install)) is None:
        return
    own_pods = pods_of(run.host.cluster, run.blueprint.components[component][-1])
    # A Lease outlives its holder, so it must name a Pod that runs now.
    holders = tuple(f"{name_of(pod)}_" for pod in own_pods)
    cluster = run.control_plane().cluster

    shares_etcd = run.install.config.storage == "external"
    renewals: set[str] = set()

    def is_held(found: list[Obj]) -> bool:
        spec = found[0].get("spec", {}) if found else {}
        renewals.add(spec.get("renewTime", ""))
        # Where two hosts share one etcd, the other's Pod may lead; then it must be seen to keep renewing.
        return spec.get("holderIdentity", "").startswith(holders) or (shares_etcd and len(renewals) > 3)

    try:
        wait_for(cluster, lease, is_held, timeout=run.timeout, what=f"{component.name} to take its {lease}")
    except WaitTimeoutError as error:
        error.details += [line for pod in own_pods[:1] for line in pods.describe(run.host.cluster, pod)]
        raise


def webhook_sees_trial(cluster: Cluster) -> bool:
    """The label shows that the webhook saw the policy, and was not merely absent."""
    policy = control_plane.dry_run_policy()
    path = path_of(Ref.of(policy)._replace(name=""))
    return _WEBHOOK_LABEL in labels_of(
        cluster.request("POST", path, query={"dryRun": "All"}, body=policy, retry_for=0).json()
    )


def _await_webhook(run: Run) -> None:
    cluster = run.control_plane().cluster
    poll(
        cluster,
        lambda: webhook_sees_trial(cluster) or None,
        timeout=run.timeout,
        what="a dry-run policy to pass the webhook",
        state=lambda: "the API server accepts it without calling karmada-webhook",
    )


def verify(run: Run) -> None:
    if run.options.dry_run:
        return
    started = [entry for entry in run.install.config.running if phase_of(entry) not in run.left_out]
    if components.WEBHOOK in started and not {"crds", "webhooks", "rbac"} & run.left_out:
        _await_webhook(run)
    map_at_once(lambda component: _await_lease(run, component), started)
