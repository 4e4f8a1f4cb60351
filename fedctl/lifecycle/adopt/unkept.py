"""What another installer's control plane has that fedctl has no setting for."""

import re
from collections.abc import Iterator

from fedctl.base.objects import dig, name_of
from fedctl.config.components import ETCD, Component
from fedctl.config.models.config import Config
from fedctl.lifecycle.adopt.found import Found

_READ = (
    *(
        "containers",
        "initContainers",
        "volumes",
        "affinity",
        "tolerations",
        "nodeSelector",
        "securityContext",
    ),
    *("priorityClassName", "imagePullSecrets"),
)
_USUAL = {
    "automountServiceAccountToken": False,
    "dnsPolicy": "ClusterFirst",
    "enableServiceLinks": True,
    "preemptionPolicy": "PreemptLowerPriority",
    "priority": 2000001000,
    "restartPolicy": "Always",
    "schedulerName": "default-scheduler",
    "terminationGracePeriodSeconds": 30,
}
_WAITING = ("wait", "etcd-init-conf")
"""The installers' own init containers."""
_OWN_FILES = re.compile(
    r".*kubeconfig|(.*client-ca|root-ca|.*trusted-ca|(peer-)?cert|(peer-)?key|config)-file|cert-dir|data-dir|etcd-.*file"
    r"|(tls|proxy-client|cluster-signing|service-account|scheduler-estimator)-.*"
)


def _of_workload(found: Found, component: Component) -> Iterator[str]:
    spec, pod, container = (
        found.workloads[component.name]["spec"],
        found.pod(component),
        found.container(component),
    )
    metadata = dig(spec, "template", "metadata", default={})
    chosen = dig(spec, "selector", "matchLabels", default={})
    yield from (f"the Pod label {key}" for key in metadata.get("labels", {}) if key not in chosen)
    yield from (
        f"the Pod annotation {key}" for key in metadata.get("annotations", {}) if "restartedAt" not in key
    )
    yield from (key for key, value in pod.items() if key not in _READ and value != _USUAL.get(key))
    yield from (
        f"the init container {entry['name']}"
        for entry in pod.get("initContainers", [])
        if entry["name"] not in _WAITING
    )
    yield from (
        f"the container's {key}" for key in ("securityContext", "lifecycle", "envFrom") if container.get(key)
    )
    if dig(pod, "affinity", "podAntiAffinity"):
        yield "podAntiAffinity; fedctl spreads replicas by itself"
    for name, value in found.arguments(component).items():
        if (value or "").startswith(found.layout.directories) and not _OWN_FILES.fullmatch(name):
            yield f"--{name}, which names one of the installer's files"


def unkept(found: Found, config: Config, budgets: list[str]) -> list[str]:
    lines = [
        f"{name_of(found.workloads[component.name])}: {text}"
        for component in found.present
        for text in _of_workload(found, component)
    ]
    lines += [
        f"{name}: its PodDisruptionBudget; fedctl gives several replicas one of its own" for name in budgets
    ]
    if not found.is_external and "emptyDir" in found.etcd_volume:
        place = config.etcd.local.data_path if config.storage == "hostPath" else "PVCs"
        lines.append(f"{found.layout.name_of(ETCD)}: its emptyDir; the data moves to {place}")
    return lines
