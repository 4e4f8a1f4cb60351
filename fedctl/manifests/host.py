"""The objects that a control plane has in its host cluster."""

from typing import Any, NamedTuple

from fedctl.base.objects import Obj, Ref, dig, digest, secret
from fedctl.cert import storage_keys
from fedctl.cert.supplied import EXTERNAL_ETCD_CA, EXTERNAL_ETCD_CLIENT
from fedctl.cert.table import OTHER
from fedctl.config.components import (
    API_SERVER,
    ETCD,
    ETCD_CLIENT_SERVICE,
    SIDECARS,
    Component,
    Metrics,
    etcd_members,
    pair,
)
from fedctl.config.models.config import Config
from fedctl.manifests import api_server_files, arguments, images, member_filter
from fedctl.manifests.customise import customised
from fedctl.manifests.install import Install
from fedctl.manifests.render import render

UNPRIVILEGED_USER = 65532
SYSTEM_PRIORITY_CLASSES = ("system-node-critical", "system-cluster-critical")
PRIORITY_QUOTA = "fedctl-critical-pods"

CONTROL_PLANE_TOLERATIONS = [
    {"key": f"node-role.kubernetes.io/{role}", "operator": "Exists", "effect": "NoSchedule"}
    for role in ("control-plane", "master")
]
# Evicting an etcd whose data is on its node cannot help, and would delete an emptyDir.
_STAY_ON_NODE = [
    {"key": f"node.kubernetes.io/{trouble}", "operator": "Exists", "effect": "NoExecute"}
    for trouble in ("not-ready", "unreachable")
]


def namespace(install: Install) -> Obj:
    """Only for a namespace that fedctl creates; one that exists is never touched."""
    values = {"name": install.namespace, "host_path": install.config.storage == "hostPath"}
    return render("host/namespace", install.labels, **values)[0]


def priority_quota(install: Install) -> Obj:
    values = {"name": PRIORITY_QUOTA, "namespace": install.namespace, "classes": SYSTEM_PRIORITY_CLASSES}
    return render("host/priority_quota", install.labels, **values)[0]


def priority_class(component: Component, install: Install) -> str:
    """Only the default gives way to a host that refuses it."""
    settings = install.config.workload(component)
    is_refused = install.state.adaptations.system_priority == "refused"
    return "" if is_refused and "priority_class" not in settings.model_fields_set else settings.priority_class


def _mounted_files(component: Component, install: Install) -> list[str]:
    if install.config.storage != "external" or "etcd-ca.crt" not in component.files:
        return list(install.config.files_of(component))
    supplied = [f"{EXTERNAL_ETCD_CA}.crt", *pair(EXTERNAL_ETCD_CLIENT)]
    own = [file for file in component.files if "etcd" not in file]
    return own + [file for file in supplied if file in install.pki]


def _as_secrets(
    component: Component, install: Install, contents: dict[str, tuple[str, dict[str, str]]]
) -> dict[str, Obj]:
    return {
        directory: secret(f"{component.name}-{suffix}", install.namespace, install.labels, files)
        for directory, (suffix, files) in contents.items()
    }


def _names(secrets: dict[str, Obj]) -> dict[str, str]:
    return {directory: entry["metadata"]["name"] for directory, entry in secrets.items()}


def _sidecar(component: Component, install: Install) -> tuple[Obj | None, list[Obj]]:
    """What the template takes for it, and its Secrets."""
    if (sidecar := SIDECARS.get(component)) is None:
        return None, []
    secrets = _as_secrets(sidecar, install, member_filter.files_by_directory(install))
    return {
        "name": sidecar.name,
        "image": images.image_of(sidecar, install.config, install.state.release),
        "command": member_filter.COMMAND,
        "mounts": _names(secrets),
        "resources": install.config.at(sidecar.setting).resources.explicit(),
    }, list(secrets.values())


def _secrets_by_directory(component: Component, install: Install) -> dict[str, Obj]:
    contents = {}
    has_storage_keys = component is API_SERVER and storage_keys.FILE in install.pki
    if mounted := _mounted_files(component, install) + [storage_keys.FILE] * has_storage_keys:
        # Beside its key, a CA's certificate is for signing, and that takes exactly one.
        signs = "ca.key" in mounted
        files = {
            file: install.pki[file] if signs or file.endswith(".key") else install.pki.trusted(file)
            for file in mounted
        }
        contents[arguments.PKI] = ("cert", files)
    if component.identity:
        files = {arguments.CONFIG_FILE: install.component_kubeconfig(component)}
        contents[arguments.CONFIG_DIRECTORY] = ("config", files)
    elif component is API_SERVER and (files := api_server_files.by_flag(install.config)):
        contents[arguments.CONFIG_DIRECTORY] = ("config", files)
    return _as_secrets(component, install, contents)


def selector(component: Component) -> dict[str, str]:
    if component.member:
        return {"app": component.name, "cluster": component.member}
    return {"app": component.name} | ({"apiserver": "true"} if component.apis else {})


def tolerations(component: Component, config: Config) -> list[dict[str, Any]]:
    own = [entry.explicit() for entry in config.workload(component).tolerations]
    return (
        own
        + CONTROL_PLANE_TOLERATIONS
        + (_STAY_ON_NODE if component is ETCD and config.storage != "PVC" else [])
    )


class Placement(NamedTuple):
    selector: dict[str, str]
    tolerations: list[Obj]
    terms: list[Obj]


def etcd_placement(config: Config) -> Placement:
    """What the node of a hostPath etcd must be like."""
    etcd = config.etcd.local
    required = dig(etcd.affinity.explicit(), "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
    terms = dig(required, "nodeSelectorTerms", default=[])
    return Placement(etcd.node_selector | etcd.node_selector_labels, tolerations(ETCD, config), terms)


def pod_values(install: Install, *, on_etcd_folder: bool, on_etcd_claim: bool = False) -> dict[str, Any]:
    """What every Pod template takes. A hostPath directory belongs to root, so a Pod that uses one is root."""
    adaptations = install.state.adaptations
    is_root = on_etcd_folder or (on_etcd_claim and adaptations.etcd_runs_as_root)
    return {
        "namespace": install.namespace,
        "images": install.config.images,
        "user": 0 if is_root else None if adaptations.assigned_ids else UNPRIVILEGED_USER,
        "node": install.state.etcd_node if on_etcd_folder else "",
    }


def claim_of(install: Install, member: str) -> Ref:
    return Ref("v1", "PersistentVolumeClaim", f"etcd-data-{member}", install.namespace)


def claims(install: Install) -> list[Ref]:
    count = install.config.etcd.local.replicas if install.config.storage == "PVC" else 0
    return [claim_of(install, member) for member in etcd_members(count)]


def _has_readiness_probe(component: Component, install: Install) -> bool:
    """A controller takes no requests, and the kubelet needs up to a second for a probe's first result."""
    is_adjusted = "readinessProbe" in str(install.config.workload(component).patch)
    return not component.lease or is_adjusted or install.state.defaults < 2


def _seconds_before_stop(component: Component, install: Install) -> int:
    serves = (
        component.origin == "karmada" and component.ports and install.config.workload(component).replicas > 1
    )
    return arguments.DRAINING_SECONDS if serves and install.state.defaults >= 4 else 0


def _etcd_trust_hash(install: Install) -> str:
    """etcd reads its CAs only as it starts. This is empty except during a rotation, so each one restarts it twice."""
    return digest(install.pki.trusted("etcd-ca.crt")) if f"{OTHER}etcd-ca.crt" in install.pki else ""


def component_objects(component: Component, install: Install) -> list[Obj]:
    """Its Secrets, its Service, its disruption budget and, last, its workload."""
    config = install.config
    own_secrets = _secrets_by_directory(component, install)
    sidecar, sidecars_secrets = _sidecar(component, install)
    secrets = [*own_secrets.values(), *sidecars_secrets]
    storage = config.storage if component is ETCD else ""
    values = pod_values(install, on_etcd_folder=storage == "hostPath", on_etcd_claim=storage == "PVC") | {
        "priority_class": priority_class(component, install),
        "component": component,
        "settings": config.workload(component),
        "is_spread": install.replicas_in_template(component) > 1,
        "selector": selector(component),
        "owner": install.labels,
        "image": images.image_of(component, config, install.state.release),
        "command": arguments.command_line(component.program, arguments.arguments_of(component, install)),
        "tolerations": tolerations(component, config),
        "mounts": _names(own_secrets),
        "sidecar": sidecar,
        "secrets_hash": digest([entry["data"] for entry in secrets]),
        "trust_hash": _etcd_trust_hash(install),
        "data_folder": arguments.ETCD_DATA,
        "has_readiness_probe": _has_readiness_probe(component, install),
        "names_metrics_port": component.metrics == Metrics() and install.state.defaults >= 4,
        "seconds_before_stop": _seconds_before_stop(component, install),
        "exposure": config.components.api_server if component is API_SERVER else None,
        "storage_class": config.etcd.local.storage_classes_name or install.state.storage_class,
    }
    services = render("host/service", install.labels, **values) if component.ports else []
    if component is ETCD and install.state.has_etcd_client_service:
        services += render("host/etcd_client", install.labels, **values, name=ETCD_CLIENT_SERVICE)
    if component is API_SERVER and install.state.api_service_name:
        services[0]["metadata"]["name"] = install.state.api_service_name
    if component is API_SERVER and install.state.api_port_name:
        services[0]["spec"]["ports"][0]["name"] = install.state.api_port_name
    if component is API_SERVER and install.state.is_closed:
        # No client may see the loaded data before fedctl has prepared it. Only a port-forward gets in.
        services[0]["spec"]["selector"]["fedctl.io/held-by-restore"] = "true"
    budgets = (
        render("host/budget", install.labels, **values) if config.workload(component).replicas > 1 else []
    )
    (workload,) = render("host/etcd" if component is ETCD else "host/deployment", install.labels, **values)
    return [*secrets, *services, *budgets, customised(workload, component, install)]
