"""Ready Pods are not enough: the webhook must see a policy, and each controller must hold its Lease."""

from fedctl.base.objects import Obj, name_of
from fedctl.base.parallel import map_at_once
from fedctl.check import pods
from fedctl.check.rollout import pods_of
from fedctl.config.components import (
    CONTROLLER_MANAGER,
    KUBE_CONTROLLER_MANAGER,
    SCHEDULER,
    WEBHOOK,
    Component,
)
from fedctl.config.phases import phase_of
from fedctl.init.phases import Phase
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.watch import poll, wait_for
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.usable import lease_of, webhook_sees_trial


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


def _await_webhook(run: Run) -> None:
    cluster = run.control_plane().cluster
    poll(
        cluster,
        lambda: webhook_sees_trial(cluster) or None,
        timeout=run.timeout,
        what="a dry-run policy to pass the webhook",
        state=lambda: "the API server accepts it without calling karmada-webhook",
    )


def _verify(run: Run) -> None:
    if run.host.dry_run:
        return
    started = [entry for entry in run.install.config.running if phase_of(entry) not in run.left_out]
    if WEBHOOK in started and not {"crds", "webhooks", "rbac"} & run.left_out:
        _await_webhook(run)
    map_at_once(lambda component: _await_lease(run, component), started)


PHASE = Phase(
    "verify",
    _verify,
    needs=("etcd", "addons", *map(phase_of, (KUBE_CONTROLLER_MANAGER, SCHEDULER, CONTROLLER_MANAGER))),
)
