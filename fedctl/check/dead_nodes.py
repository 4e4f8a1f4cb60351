"""Nodes that are down, on which an operation that stops a control plane would wait for ever."""

from collections.abc import Iterator

from fedctl.base.advice import advised, advised_kubectl
from fedctl.base.objects import Obj, Ref, dig, holds, labels_of, name_of
from fedctl.check import nodes as node_facts
from fedctl.check.checks import Check, Finding, Problem, examine
from fedctl.kube.client import Cluster
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install

CHECK = "DeadNodes"


def _only_node_of(host: Cluster, claim: Ref, nodes: list[Obj]) -> str:
    """For a local volume. A disk that can move within a zone has none."""
    name = dig(host.get(claim), "spec", "volumeName")
    volume = host.get(Ref("v1", "PersistentVolume", name)) if name else None
    terms = dig(volume, "spec", "nodeAffinity", "required", "nodeSelectorTerms", default=[])
    rules = [rule for term in terms for rule in term.get("matchExpressions", [])]
    names = [value for rule in rules if rule["key"] == "kubernetes.io/hostname" for value in rule["values"]]
    by_label = {labels_of(node).get("kubernetes.io/hostname"): name_of(node) for node in nodes}
    return str(by_label.get(names[0], names[0])) if len(names) == 1 else ""


def _steps_to_give_up(refs: list[Ref], namespace: str, *, replaces_data: bool) -> Iterator[str]:
    kubectl = advised_kubectl(f"-n {namespace}")
    pods, claims = ([ref.name for ref in refs if (ref.kind == "Pod") == is_pod] for is_pod in (True, False))
    if claims and replaces_data:
        # Otherwise empty members would start on new PVCs, and could outvote the one that is left.
        yield f"{kubectl} scale statefulset/etcd --replicas=0"
    if pods:
        yield f"{kubectl} delete pod {' '.join(pods)} --force --ignore-not-found"
    if claims and replaces_data:
        yield f"{kubectl} delete pvc {' '.join(claims)}"
    elif claims:
        yield advised(f"etcd replace {' '.join(name.removeprefix('etcd-data-') for name in claims)}")


def _problems(host: Cluster, install: Install, *, replaces_data: bool) -> Iterator[Problem]:
    nodes, namespace = host.list(node_facts.NODES), install.namespace
    held: dict[str, list[Ref]] = {}
    apps = ",".join(component.name for component in install.config.running)
    for pod in host.list(Ref("v1", "Pod", "", namespace), labels=f"app in ({apps})"):
        held.setdefault(dig(pod, "spec", "nodeName", default=""), []).append(Ref.of(pod))
    for claim in manifests.claims(install):
        held.setdefault(_only_node_of(host, claim, nodes), []).append(claim)
    known = {name_of(node): node for node in nodes}
    for name, refs in sorted(held.items()):
        has_claims = any(ref.kind != "Pod" for ref in refs)
        # Kubernetes deletes the Pods of a node that is gone.
        if not name or holds(known.get(name), "Ready") or not (name in known or has_claims):
            continue
        steps = [advised_kubectl(f"delete node {name}")] * (name in known)
        steps += _steps_to_give_up(refs, namespace, replaces_data=replaces_data)
        yield Problem(
            f"the node {name} is {'not Ready' if name in known else 'gone'}, and holds {', '.join(map(str, refs))}",
            f"bring it back. If it is gone for good: {', then '.join(steps)}",
        )


def findings(host: Cluster, install: Install, *, replaces_data: bool = False) -> list[Finding]:
    return examine(
        [Check[Install](CHECK, lambda subject: _problems(host, subject, replaces_data=replaces_data))],
        install,
    )
