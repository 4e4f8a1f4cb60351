"""Everything that a command could have left: in each cluster, in the user's home and in etcd."""

import hashlib
import stat
from dataclasses import dataclass

from fedctl.base.parallel import map_at_once
from fedctl.plane.etcd.members import etcd_pods, visit
from fedctl.plane.store import Store

_DISCOVERY = "application/json;g=apidiscovery.k8s.io;v=v2;as=APIGroupDiscoveryList"
# Kubernetes derives these from other objects, or keeps them as a history. The volumes are the lab's.
_DERIVED = {
    "PersistentVolume",
    "Event",
    "Endpoints",
    "EndpointSlice",
    "IPAddress",
    "ControllerRevision",
    "ComponentStatus",
}


@dataclass(frozen=True)
class File:
    mode: str
    content: bytes

    @property
    def sha256(self):
        return hashlib.sha256(self.content).hexdigest()


@dataclass(frozen=True)
class Snapshot:
    objects: dict[str, list[dict]]
    """By the name of the server."""
    files: dict[str, File]
    etcd_folder: list[str]
    inside_etcd: list[str]


def _collections(cluster):
    for root in ("/api", "/apis"):
        for group in cluster.request("GET", root, accept=_DISCOVERY).json()["items"]:
            name, version = group["metadata"].get("name"), group["versions"][0]
            assert version.get("freshness") != "Stale", f"{name} is not being served"
            prefix = "/".join(filter(None, (root, name, version["version"])))
            for resource in version["resources"]:
                kind = resource.get("responseKind", {}).get("kind")
                if "list" in resource["verbs"] and kind not in _DERIVED:
                    yield kind, f"{prefix}/{resource['resource']}"


def objects_in(cluster):
    """Of every kind that the server lists, so that no test has to foresee what may be orphaned."""

    def listed(collection):
        kind, path = collection
        return [item | {"kind": kind} for item in cluster.request("GET", path).json()["items"] or []]

    return [obj for found in map_at_once(listed, list(_collections(cluster)), limit=4) for obj in found]


def files_in(home):
    return {
        str(path.relative_to(home)): File(stat.filemode(path.stat().st_mode), path.read_bytes())
        for path in home.rglob("*")
        if path.is_file()
    }


def etcd_facts(host, namespace):
    """What no API server shows: etcd's members, its alarms, and the keys that encrypt the Secrets and Works."""
    store = Store(host, namespace)
    if not (store.stored and store.pki and (pods := etcd_pods(host, install := store.install()))):
        return []
    with visit(host, install, pods[0]) as etcd:
        members = etcd.call("cluster/member/list")["members"]
        alarms = etcd.call("maintenance/alarm", {"action": "GET"}).get("alarms", [])
        keys = {
            value.split(b":")[4].decode() if value.startswith(b"k8s:enc:") else "no key"
            for place in ("secrets", "work.karmada.io/works")
            for _, value in etcd.entries(f"/registry/{place}/")
        }
    return [
        *(f"{'learner' if entry.get('isLearner') else 'member'} {entry['peerURLs']}" for entry in members),
        *(f"alarm {entry['alarm']}" for entry in alarms),
        *(f"values under {key}" for key in keys),
    ]
