"""Finding a control plane by its workloads, which keep running when fedctl's own Secrets have been deleted."""

from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref
from fedctl.config.components import API_SERVER, ETCD
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import is_ours

PUT_BACK = "restore --keep-data FILE"
"""The command that takes those Secrets from a backup."""


def own_workloads(host: Cluster, namespace: str) -> list[Obj]:
    workloads = [("StatefulSet", ETCD.name), ("Deployment", API_SERVER.name)]
    found = (host.get(Ref("apps/v1", kind, name, namespace)) for kind, name in workloads)
    return [obj for obj in found if obj and is_ours(obj)]


def namespaces(host: Cluster) -> set[str]:
    """Those in which an API server of fedctl's runs, as far as this user may look."""
    try:
        found = host.list(
            Ref("apps/v1", "Deployment"), labels=f"app={API_SERVER.name},{MANAGED_BY_LABEL}=fedctl"
        )
    except ApiError as error:
        if error.status != 403:
            raise
        return set()
    return {obj["metadata"]["namespace"] for obj in found}
