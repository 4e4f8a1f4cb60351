"""The phases of `init` and the checks of its preflight, by the names that flags and errors use.

What a phase does is in the file of its name in `fedctl/init/phases`, which the help need not import.
"""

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


class Title(NamedTuple):
    name: str
    summary: str


PHASES = (
    Title("preflight", "Check the host cluster"),
    Title("certs", "Issue the certificates that are missing"),
    Title("etcd", "Start etcd"),
    Title(phase_of(components.API_SERVER), "Start the API server, once etcd has an address"),
    Title(phase_of(components.WEBHOOK), "Start the webhook"),
    Title("kubeconfig", "Write the administrator's kubeconfig"),
    Title("rbac", "Create the namespaces, and the roles of the components and the administrator"),
    Title(
        phase_of(components.AGGREGATED_API_SERVER),
        "Start the aggregated API server and register the Cluster API",
    ),
    Title("crds", "Install the CRDs"),
    Title(phase_of(components.KUBE_CONTROLLER_MANAGER), "Start kube-controller-manager"),
    Title("webhooks", "Register the admission webhooks"),
    Title("cluster-info", "Publish cluster-info and the roles for registering"),
    Title("isolation", "See that tokens and agents are kept from other members"),
    Title(phase_of(components.SCHEDULER), "Start the scheduler"),
    Title(phase_of(components.CONTROLLER_MANAGER), "Start the controller manager"),
    Title("addons", "Start the add-ons that are enabled"),
    Title("verify", "See that the control plane is usable"),
    Title("maintenance", "Create the CronJobs, and the objects for monitoring"),
    Title("bootstrap-token", "Issue a token, in a first install"),
    Title("prune", "Remove what the settings no longer call for"),
    Title("encryption", "Encrypt the stored Secrets and Works with the newest key"),
    Title("show-join-command", "Print the register command"),
)

_OUTSIDE_THE_RUNNER = {"preflight", "certs", "show-join-command"}
EVERY_PHASE = frozenset(phase.name for phase in PHASES) - _OUTSIDE_THE_RUNNER
"""Those that a step of an operation can run."""

CHECK_NAMES = (
    *("Version", "Rights", "Clock", "NodePort", "EtcdNode", "EtcdData", "ExternalEtcd", "StorageClass"),
    *("PullSecrets", "PodSecurity", "PriorityClass", "Domain", "LocalFiles", "StoredState", "Health"),
    *("Admission", "Quota", "Mounts", "Trial", "VersionSkew", "CloudNodes", "RemovedValues", "Backup"),
    "UngradedRequests",
    *("OIDC", "Writes", "DeadNodes", "Installer", "Untested"),
)


def skipped_phases(names: Iterable[str]) -> frozenset[str]:
    """As in kubeadm, a parent's name stands for all its children."""
    known = [phase.name for phase in PHASES]
    by_last_part = {name.rpartition("/")[2]: name for name in known}
    chosen = {one_of("control-plane", *known)(by_last_part.get(name, name)) for name in names}
    return frozenset(name for name in known if name in chosen or name.partition("/")[0] in chosen)


def ignored_checks(names: Iterable[str]) -> frozenset[str]:
    return frozenset(map(one_of("all", *CHECK_NAMES), names))
