"""Preflight: whether a host cluster can take this control plane."""

import re
from collections.abc import Iterator
from dataclasses import dataclass

from fedctl.base.advice import advised, advised_kubectl
from fedctl.base.errors import nearest
from fedctl.base.objects import INSTALL_LABEL, Obj, Ref, dig, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.check import cloud, cluster, mounts, nodes
from fedctl.check.checks import Check, Problem
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import is_ours
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install

_ENFORCE = "pod-security.kubernetes.io/enforce"
_USUAL_NODE_PORTS = (30000, 32767)


@dataclass(frozen=True)
class Site:
    host: Cluster
    install: Install
    objects: list[Obj]
    namespace: Obj | None
    nodes: list[Obj]
    found_domain: str
    dry_run: bool
    more_permissions: tuple[cluster.Permission, ...] = ()
    """What the operation needs beyond an install's."""
    brought: tuple[Ref, ...] = ()
    """The user's Secrets and ConfigMaps that the operation creates if they are missing."""


def permissions_needed(namespace: str, *, exists: bool, nodes: bool) -> Iterator[cluster.Permission]:
    managing = ("get", "list", "watch", "create", "patch", "delete")
    for group, resource, verbs in (
        ("", "secrets", ("get", "create", "update", "patch", "delete")),
        ("", "services", ("get", "create", "patch", "delete")),
        ("", "pods", ("list", "watch", "create", "patch", "delete")),
        ("", "events", ("list", "watch")),
        ("", "namespaces", ("get",)),
        ("", "persistentvolumeclaims", ("get", "list")),
        ("apps", "deployments", managing),
        ("apps", "statefulsets", managing),
        ("apps", "replicasets", ("list",)),
        ("coordination.k8s.io", "leases", ("get", "list", "create", "update", "delete")),
    ):
        yield from (cluster.Permission(verb, group, resource, namespace) for verb in verbs)
    if not exists:
        yield cluster.Permission("create", "", "namespaces")
    if nodes:
        yield cluster.Permission("list", "", "nodes")


def _permissions(site: Site) -> Iterator[Problem]:
    install = site.install
    needs_nodes = install.config.storage == "hostPath" or cloud.publishes_a_node(install)
    needed = list(permissions_needed(install.namespace, exists=bool(site.namespace), nodes=needs_nodes))
    if any(install.config.workload(entry).replicas > 1 for entry in install.config.running):
        verbs = ("get", "create", "patch", "delete")
        needed += [
            cluster.Permission(verb, "policy", "poddisruptionbudgets", install.namespace) for verb in verbs
        ]
    return cluster.rights(site.host, [*needed, *site.more_permissions])


def _address(site: Site) -> Iterator[Problem]:
    if cloud.publishes_a_node(site.install) and not site.install.state.addresses:
        yield Problem("no node has an IP address to publish", "pass --karmada-apiserver-advertise-address")


def _ownership(site: Site) -> Iterator[Problem]:
    if site.namespace is None:
        return
    claims, state = manifests.claims(site.install), site.install.state
    needed = [*map(Ref.of, site.objects), *claims]
    if state.adoption:
        service = Ref("v1", "Service", state.api_service, site.install.namespace)
        needed = [ref for ref in needed if ref not in (*state.adopting, *state.adoption.claims, service)]
    live = [obj for obj in map_at_once(site.host.get, needed) if obj]
    foreign = [
        obj
        for obj in live
        if not is_ours(obj)
        or (Ref.of(obj) in claims and labels_of(obj).get(INSTALL_LABEL) != site.install.state.install_id)
    ]
    if foreign:
        by_karmadactl = any("karmada.io/bootstrapping" in labels_of(obj) for obj in foreign)
        maker = "karmadactl made" if by_karmadactl else "belong to someone else"
        yield Problem(
            f"the namespace holds objects that {maker}, under names that this control plane needs",
            "choose another --namespace",
            [str(Ref.of(obj)) for obj in foreign],
        )


def _node_port_range(site: Site) -> tuple[int, int]:
    """The server tells its range only when it refuses a port, and a dry run does not get that far."""
    metadata = {
        "generateName": "fedctl-port-",
        "namespace": site.install.namespace if site.namespace else "default",
    }
    spec = {"type": "NodePort", "ports": [{"port": 1, "nodePort": 1}]}
    try:
        site.host.delete(
            Ref.of(
                site.host.create({"apiVersion": "v1", "kind": "Service", "metadata": metadata, "spec": spec})
            )
        )
    except ApiError as error:
        if match := re.search(r"valid ports is (\d+)-(\d+)", error.message):
            return int(match[1]), int(match[2])
    return 1, 65535


def _node_port(site: Site) -> Iterator[Problem]:
    if (port := site.install.config.components.api_server.node_port) is None:
        return
    own = Ref("v1", "Service", site.install.state.api_service, site.install.namespace)
    for service in site.host.list(Ref("v1", "Service")):
        ports = [entry.get("nodePort") for entry in dig(service, "spec", "ports", default=[])]
        if port in (*ports, dig(service, "spec", "healthCheckNodePort")):
            if Ref.of(service) != own:
                yield Problem(f"NodePort {port} belongs to {Ref.of(service)}", "choose another --port")
            return
    if not _USUAL_NODE_PORTS[0] <= port <= _USUAL_NODE_PORTS[1]:
        low, high = _USUAL_NODE_PORTS if site.dry_run else _node_port_range(site)
        if not low <= port <= high:
            cause = f"--port {port} is outside the {'usual ' * site.dry_run}range of NodePorts, {low}-{high}"
            yield Problem(cause, "choose a port in it", warning=site.dry_run)


def _objections_by_node(site: Site) -> dict[str, str]:
    placement = manifests.etcd_placement(site.install.config)
    return {name_of(node): ", ".join(nodes.objections(node, *placement)) for node in site.nodes}


def _no_fit_node(site: Site) -> Problem:
    return Problem(
        "no node can hold etcd's data",
        "free a node, change --etcd-node-selector-labels, or use --etcd-storage-mode PVC and --storage-classes-name",
        [f"{name} {reason}" for name, reason in _objections_by_node(site).items()],
    )


def _any_etcd_node(site: Site) -> Iterator[Problem]:
    if site.install.config.storage == "hostPath" and not site.install.state.etcd_node:
        yield _no_fit_node(site)


def _etcd_node(site: Site) -> Iterator[Problem]:
    pinned, reasons = site.install.state.etcd_node, _objections_by_node(site)
    if not pinned:
        return
    if reasons.get(pinned) and not site.install.state.holds_data:
        yield _no_fit_node(site)
    elif pinned not in reasons:
        yield from cloud.lost_etcd_node(site.install, site.nodes)
    elif reasons[pinned]:
        yield Problem(f"etcd's data is on the node {pinned}, which {reasons[pinned]}", warning=True)


def _storage_class(site: Site) -> Iterator[Problem]:
    wanted = site.install.config.etcd.local.storage_classes_name or site.install.state.storage_class
    if site.install.config.storage != "PVC" or site.install.state.holds_data:
        return
    classes = [name_of(entry) for entry in site.host.list(Ref("storage.k8s.io/v1", "StorageClass"))]
    if wanted in classes:
        return
    # Volumes made by hand may name a class that has no object.
    if not any(
        dig(v, "spec", "storageClassName") == wanted for v in site.host.list(Ref("v1", "PersistentVolume"))
    ):
        guess = nearest(wanted, classes)
        yield Problem(
            f"there is no StorageClass {wanted!r}" + (f"; did you mean {guess!r}?" if guess else ""),
            f"use one of: {', '.join(classes)}" if classes else "the cluster has none; create one first",
        )


def _claims(site: Site) -> Iterator[Problem]:
    state = site.install.state
    claims = manifests.claims(site.install) if state.holds_data and not state.etcd_change else []
    missing = [claim for claim in claims if site.host.get(claim) is None]
    if missing and len(missing) < len(claims) / 2:
        names = " ".join(claim.name.removeprefix("etcd-data-") for claim in missing)
        yield Problem(
            "an etcd member has lost its data",
            advised(f"etcd replace {names}"),
            [f"{claim} is missing" for claim in missing],
        )
    elif missing:
        yield Problem(
            "etcd's data is gone, so it would start empty",
            "bind the old volume to a PVC of the same name and labels",
            [f"{claim} is missing" for claim in missing],
        )


def pull_secrets(cluster: Cluster, namespace: str, names: tuple[str, ...]) -> Iterator[Problem]:
    for name in names:
        secret = cluster.get(Ref("v1", "Secret", name, namespace))
        fix = (
            advised_kubectl(f"-n {namespace} create secret docker-registry {name} ...")
            + " (create the namespace first)"
        )
        if secret is None:
            yield Problem(f"the pull Secret {namespace}/{name} does not exist", fix)
        elif secret.get("type") not in ("kubernetes.io/dockerconfigjson", "kubernetes.io/dockercfg"):
            yield Problem(
                f"the Secret {namespace}/{name} is of type {secret.get('type')}, not a pull Secret", fix
            )


def _pull_secrets(site: Site) -> Iterator[Problem]:
    namespace, names = site.install.namespace, site.install.config.images.image_pull_secrets
    needed = tuple(name for name in names if Ref("v1", "Secret", name, namespace) not in site.brought)
    return pull_secrets(site.host, namespace, needed)


def forbids_host_path(namespace: Obj | None) -> bool:
    return labels_of(namespace).get(_ENFORCE) not in (None, "privileged")


def pod_security_fix(install: Install) -> str:
    allow = "allow it: " + advised_kubectl(
        f"label namespace {install.namespace} {_ENFORCE}=privileged --overwrite"
    )
    claims = "use --etcd-storage-mode PVC and --storage-classes-name"
    return f"{claims}, or {allow}" if install.config.storage == "hostPath" else allow


def _pod_security(site: Site) -> Iterator[Problem]:
    if site.install.config.storage == "hostPath" and forbids_host_path(site.namespace):
        level = labels_of(site.namespace)[_ENFORCE]
        yield Problem(
            f"the namespace enforces the {level} Pod Security profile, which forbids hostPath",
            pod_security_fix(site.install),
        )


def _mounts(site: Site) -> Iterator[Problem]:
    provided = {*map(Ref.of, site.objects), *site.brought}
    for workload in (obj for obj in site.objects if dig(obj, "spec", "template")):
        yield from mounts.problems(site.host, workload, provided, site.install.state.adopting)


def _priority_classes(site: Site) -> Iterator[Problem]:
    config = site.install.config
    for name in sorted({config.workload(component).priority_class for component in config.running}):
        built_in = name in ("", *manifests.SYSTEM_PRIORITY_CLASSES)
        if not built_in and site.host.get(Ref("scheduling.k8s.io/v1", "PriorityClass", name)) is None:
            yield Problem(f"there is no PriorityClass {name!r}", "create it, or name another")


def _domain(site: Site) -> Iterator[Problem]:
    given, used = site.install.config.host_cluster.domain, site.install.state.domain
    if site.found_domain not in ("", used):
        yield Problem(
            f"the cluster's DNS domain is {site.found_domain}, not {used}",
            f"pass --host-cluster-domain {site.found_domain}",
        )
    elif not (site.found_domain or given or site.install.state.holds_data):
        fix = "if it is another, pass --host-cluster-domain"
        yield Problem(f"cannot find the cluster's DNS domain; taking {used}", fix, warning=True)


CHECKS: tuple[Check[Site], ...] = (
    Check("Version", lambda site: cluster.version(site.host)),
    Check("Rights", _permissions),
    Check("Clock", lambda site: cluster.clock(site.host)),
    # Continuing would overwrite someone's Secrets, or leave nothing to publish.
    Check("Ownership", _ownership, ignorable=False),
    Check("Address", _address, ignorable=False),
    # An unfit node may become fit, but unpinned data would be lost.
    Check("EtcdNode", _any_etcd_node, ignorable=False),
    Check("NodePort", _node_port),
    Check("EtcdNode", _etcd_node),
    Check("EtcdData", _claims),
    Check("StorageClass", _storage_class),
    Check("PullSecrets", _pull_secrets),
    Check("Mounts", _mounts),
    Check("CloudNodes", lambda site: cloud.replaceable_nodes(site.install, site.nodes)),
    Check("CloudNodes", lambda site: cloud.lost_address(site.install, site.nodes)),
    Check("PodSecurity", _pod_security),
    Check("PriorityClass", _priority_classes),
    Check("Domain", _domain),
)
