"""The phases of `init` and the checks of its preflight, by the names that flags and errors use."""

from collections.abc import Iterable
from typing import NamedTuple

from fedctl.config import components
from fedctl.config.components import Component
from fedctl.config.models.values import one_of


def phase_of(component: Component) -> str:
    component = next(
        (main for main, sidecar in components.SIDECARS.items() if sidecar is component), component
    )
    if component.is_addon:
        return "addons"
    return component.name if component is components.ETCD else f"control-plane/{component.name}"


class Phase(NamedTuple):
    name: str
    summary: str
    needs: tuple[str, ...] = ()


_API = phase_of(components.API_SERVER)
_AGGREGATED = phase_of(components.AGGREGATED_API_SERVER)
_WEBHOOK = phase_of(components.WEBHOOK)
_KUBE = phase_of(components.KUBE_CONTROLLER_MANAGER)
_SCHEDULER = phase_of(components.SCHEDULER)
_CONTROLLERS = phase_of(components.CONTROLLER_MANAGER)

# Each starts the moment its needs are met: one that starts earlier crashes, and a crash costs ten seconds.
PHASES = (
    Phase("preflight", "Check the host cluster"),
    Phase("certs", "Issue the certificates that are missing"),
    Phase("etcd", "Start etcd"),
    Phase(_API, "Start the API server, once etcd has an address"),
    Phase(_WEBHOOK, "Start the webhook"),
    Phase("kubeconfig", "Write the administrator's kubeconfig", (_API,)),
    Phase("rbac", "Create the namespaces, and the roles of the components and the administrator", (_API,)),
    Phase(_AGGREGATED, "Start the aggregated API server and register the Cluster API", ("rbac",)),
    Phase("crds", "Install the CRDs", (_API,)),
    # Only the token waits for it. Earlier it would slow the aggregated API server's start, and its Service would
    # use up the one update a second in which kube-proxy could route to that server.
    Phase(_KUBE, "Start kube-controller-manager", (_AGGREGATED, "crds")),
    Phase("webhooks", "Register the admission webhooks", ("rbac",)),
    Phase("cluster-info", "Publish cluster-info and the roles for registering", ("rbac",)),
    Phase(
        "isolation", "See that tokens and agents are kept from other members", (_AGGREGATED, "cluster-info")
    ),
    Phase(_SCHEDULER, "Start the scheduler", (_AGGREGATED, "crds")),
    Phase(_CONTROLLERS, "Start the controller manager", (_AGGREGATED, _WEBHOOK, "crds", "webhooks")),
    Phase("addons", "Start the add-ons that are enabled", (_AGGREGATED, "crds")),
    Phase(
        "verify", "See that the control plane is usable", ("etcd", "addons", _KUBE, _SCHEDULER, _CONTROLLERS)
    ),
    Phase("maintenance", "Create the CronJobs, and the objects for monitoring", ("verify",)),
    Phase("bootstrap-token", "Issue a token, in a first install", ("isolation", _KUBE)),
    Phase("prune", "Remove what the settings no longer call for", ("maintenance", "isolation")),
    # It replaces the API server's Pods, so every other phase must be over.
    Phase(
        "encryption",
        "Encrypt the stored Secrets and Works with the newest key",
        ("prune", "bootstrap-token", "kubeconfig"),
    ),
    Phase("show-join-command", "Print the register command"),
)

_OUTSIDE_THE_RUNNER = {"preflight", "certs", "show-join-command"}
EVERY_PHASE = frozenset(phase.name for phase in PHASES) - _OUTSIDE_THE_RUNNER
"""Those that a stage of a plan can run."""

CHECK_NAMES = (
    *("Version", "Rights", "Clock", "NodePort", "EtcdNode", "EtcdData", "ExternalEtcd", "StorageClass"),
    *("PullSecrets", "PodSecurity", "PriorityClass", "Domain", "LocalFiles", "StoredState", "Health"),
    *("Admission", "Quota", "Mounts", "Trial", "VersionSkew", "CloudNodes", "RemovedValues", "Backup"),
    "UngradedRequests",
    *("OIDC", "Writes", "DeadNodes"),
)


def skipped_phases(names: Iterable[str]) -> frozenset[str]:
    """As in kubeadm, a parent's name stands for all its children."""
    known = [phase.name for phase in PHASES]
    by_last_part = {name.rpartition("/")[2]: name for name in known}
    chosen = {one_of("control-plane", *known)(by_last_part.get(name, name)) for name in names}
    return frozenset(name for name in known if name in chosen or name.partition("/")[0] in chosen)


def ignored_checks(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(one_of("all", *CHECK_NAMES), names))
