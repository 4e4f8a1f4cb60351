"""Finding out what a namespace holds, whatever kinds the cluster serves."""

from collections.abc import Callable, Collection, Sequence
from typing import TypeVar

from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref, dig, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.kinds import Kind, kinds_in, versions_of
from fedctl.kube.paths import collection_path

METADATA_ONLY = "application/json;as=PartialObjectMetadataList;g=meta.k8s.io;v=v1,application/json"
FEW_NAMESPACES = 3
"""Up to this many are listed one by one. For more, one list of the whole cluster is quicker."""
_METRICS_GROUPS = ("metrics.k8s.io", "custom.metrics.k8s.io", "external.metrics.k8s.io")
_EVENTS = (("", "Event"), ("events.k8s.io", "Event"))
_IN_EVERY_NAMESPACE = (("v1", "ServiceAccount", "default"), ("v1", "ConfigMap", "kube-root-ca.crt"))

T = TypeVar("T")
R = TypeVar("R")


def _kinds(cluster: Cluster) -> list[Kind]:
    """Each listable kind, in one version. Every API is asked itself, so that one that is down raises."""
    groups = dig(cluster.request("GET", "/apis", action="list API groups").json(), "groups", default=[])
    api_versions = ["v1", *versions_of([group for group in groups if group["name"] not in _METRICS_GROUPS])]
    kinds: dict[tuple[str, str], Kind] = {}
    for kind in _gather(lambda api_version: kinds_in(cluster, api_version), api_versions):
        if kind.is_listable and (key := (kind.group, kind.kind)) not in _EVENTS:
            kinds.setdefault(key, kind)
    return list(kinds.values())


def labelled_objects(cluster: Cluster, labels: str) -> list[Obj]:
    """Whole objects of every kind, from the whole cluster."""
    return _gather(
        lambda kind: cluster.list_with_version(kind.ref(), labels=labels, path=kind.path())[0],
        _kinds(cluster),
    )


def objects_of_kind(cluster: Cluster, ref: Ref) -> list[Obj]:
    """The metadata of all of them, or of the one that `ref` names. A kind that the cluster does not serve has none."""
    try:
        plurals = [plural for kind, plural in listable(cluster, ref.api_version, "") if kind.kind == ref.kind]
    except ApiError as error:
        if error.status != 404:
            raise
        return []
    return _metadata(cluster, ref, plurals[0]) if plurals else []


def namespace_contents(cluster: Cluster, namespace: str) -> list[Obj]:
    return contents_by_namespace(cluster, [namespace])[namespace]


def contents_by_namespace(cluster: Cluster, namespaces: Collection[str]) -> dict[str, list[Obj]]:
    """The metadata of everything that someone put there. Raises rather than leave a group out."""
    found: dict[str, list[Obj]] = {namespace: [] for namespace in namespaces}
    kinds = [kind for kind in _kinds(cluster) if kind.is_namespaced] if found else []
    scopes = list(found) if len(found) <= FEW_NAMESPACES else [""]
    lists = [(kind.ref(scope), kind.plural) for kind in kinds for scope in scopes]
    for obj in _gather(lambda kind: _metadata(cluster, *kind), lists):
        found.get(Ref.of(obj).namespace, []).append(obj)
    local_kinds = {kind.kind for kind in kinds}
    return {namespace: _put_there(objects, local_kinds) for namespace, objects in found.items()}


def _put_there(objects: list[Obj], local_kinds: set[str]) -> list[Obj]:
    services = {name_of(obj) for obj in objects if (obj["apiVersion"], obj["kind"]) == ("v1", "Service")}
    return [
        obj
        for obj in objects
        if not (_follows_its_owner(obj, local_kinds) or _made_by_kubernetes(obj, services))
    ]


def _instances(cluster: Cluster, definition: Ref) -> list[Obj]:
    spec = dig(cluster.get(definition), "spec")
    if spec is None:
        return []
    served = [entry["name"] for entry in spec["versions"] if entry.get("served")] or [""]
    return _metadata(
        cluster, Ref(f"{spec['group']}/{served[0]}", spec["names"]["kind"]), spec["names"]["plural"]
    )


def is_container(ref: Ref) -> bool:
    """Deleting a namespace or a CRD deletes other objects too."""
    return ref.key[:2] in (("", "Namespace"), ("apiextensions.k8s.io", "CustomResourceDefinition"))


def contents_of(cluster: Cluster, containers: Collection[Ref]) -> dict[Ref, list[Obj]]:
    namespaces = contents_by_namespace(cluster, [ref.name for ref in containers if ref.kind == "Namespace"])
    found = map_at_once(
        lambda ref: namespaces[ref.name] if ref.kind == "Namespace" else _instances(cluster, ref), containers
    )
    return dict(zip(containers, found, strict=True))


def listable(cluster: Cluster, api_version: str, namespace: str) -> list[tuple[Ref, str]]:
    """Each kind and its plural; with a namespace, only those that it can hold."""
    return [
        (kind.ref(namespace), kind.plural)
        for kind in kinds_in(cluster, api_version)
        if kind.is_listable and (kind.is_namespaced or not namespace)
    ]


def _metadata(cluster: Cluster, ref: Ref, plural: str) -> list[Obj]:
    path = collection_path(ref.api_version, plural, ref.namespace)
    items, _ = cluster.list_with_version(ref, path=path, accept=METADATA_ONLY)
    return [{key: item[key] for key in ("apiVersion", "kind", "metadata")} for item in items]


def _follows_its_owner(obj: Obj, local_kinds: set[str]) -> bool:
    """What a cluster-wide object of someone else's owns stands for itself, since no owner here is listed for it."""
    owners = dig(obj, "metadata", "ownerReferences", default=[])
    is_fedctls = labels_of(obj).get(MANAGED_BY_LABEL) == "fedctl"
    return any(is_fedctls or owner.get("kind") in local_kinds for owner in owners)


def _made_by_kubernetes(obj: Obj, services: set[str]) -> bool:
    api_version, kind, name = obj["apiVersion"], obj["kind"], name_of(obj)
    if (api_version, kind, name) in _IN_EVERY_NAMESPACE:
        return True
    # The labels also mark those whose Service has just gone, and that are about to follow it.
    labels = labels_of(obj)
    if (api_version, kind) == ("v1", "Endpoints"):
        return name in services or labels.get("endpoints.kubernetes.io/managed-by") == "endpoint-controller"
    return kind == "EndpointSlice" and labels.get("kubernetes.io/service-name") in services


def _gather(work: Callable[[T], list[R]], inputs: Sequence[T]) -> list[R]:
    return [item for result in map_at_once(work, inputs) for item in result]
