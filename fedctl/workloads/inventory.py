"""Listing a cluster's objects kind by kind, and following who owns what."""

import functools
from collections import defaultdict
from collections.abc import Collection, Iterable, Iterator

from fedctl.base.objects import Obj, Ref, dig, lean, uid_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import FEW_NAMESPACES, METADATA_ONLY
from fedctl.kube.errors import ApiError
from fedctl.kube.kinds import Kinds
from fedctl.kube.paths import collection_path, plural_of

ANY = "any"
"""In place of a namespace, it marks a kind that has one."""
PODS, JOBS = Ref("v1", "Pod", "", ANY), Ref("batch/v1", "Job", "", ANY)
_WELL_KNOWN_GROUPS = ("", "apps", "batch", "policy")
"""For any other, the cluster is asked for a kind's plural and scope."""
LAST_APPLIED = "kubectl.kubernetes.io/last-applied-configuration"


def trimmed(obj: Obj) -> Obj:
    (lean(obj)["metadata"].get("annotations") or {}).pop(LAST_APPLIED, None)
    return obj


def owners_of(obj: Obj) -> list[Obj]:
    """A static Pod belongs to its Node, which is nobody's workload."""
    return [owner for owner in obj["metadata"].get("ownerReferences") or [] if owner["kind"] != "Node"]


class Inventory:
    def __init__(self, cluster: Cluster, namespaces: Collection[str] | None) -> None:
        """Without `namespaces`, of the whole cluster."""
        self._cluster, self.namespaces = cluster, namespaces
        self._by_kind: dict[tuple[str, str], list[Obj]] = {}
        self._by_key: dict[Ref, Obj] = {}
        self._by_uid: dict[str, Obj] = {}

    @functools.cached_property
    def _kinds(self) -> Kinds:
        return Kinds.of(self._cluster)

    def _list(self, ref: Ref, *, whole: bool) -> list[Obj]:
        """`ref` has a namespace if its kind may have one."""
        plural = plural_of(ref.kind)
        if ref.group not in _WELL_KNOWN_GROUPS:
            if (kind := self._kinds.exactly(*ref[:2]) or self._kinds.in_any_version(ref)) is None:
                return []
            ref, plural = kind.ref(ref.namespace), kind.plural
        is_few = ref.namespace and self.namespaces is not None and len(self.namespaces) <= FEW_NAMESPACES
        options: Obj = {"trim": trimmed} | ({} if whole else {"accept": METADATA_ONLY})
        found = []
        for scope in (self.namespaces or ()) if is_few else [""]:
            path = collection_path(ref.api_version, plural, scope)
            try:
                found += self._cluster.list_with_version(Ref(*ref[:2]), path=path, **options)[0]
            except ApiError as error:
                if error.status != 404:
                    raise
        return [obj for obj in found if self.covers(Ref.of(obj).namespace)]

    def covers(self, namespace: str) -> bool:
        return self.namespaces is None or not namespace or namespace in self.namespaces

    def read(self, whole: Iterable[Ref], named: Iterable[Ref] = ()) -> None:
        """Every object of these objects' kinds. For the kinds of `named`, only the metadata."""
        wanted = {ref.key[:2]: (ref, False) for ref in named} | {ref.key[:2]: (ref, True) for ref in whole}
        missing = {kind: entry for kind, entry in wanted.items() if kind not in self._by_kind}
        lists = map_at_once(lambda entry: self._list(entry[0], whole=entry[1]), missing.values())
        for kind, found in zip(missing, lists, strict=True):
            self._by_kind[kind] = found
            self._by_key |= {Ref.of(obj).key: obj for obj in found}
            self._by_uid |= {uid_of(obj): obj for obj in found}

    def read_owners(self, owned: Iterable[Obj]) -> None:
        """Upwards from these objects, so that no kind needs to be known in advance."""
        seen, level = set[str](), list(owned)
        while level:
            owners = {owner["uid"]: (owner, obj) for obj in level for owner in owners_of(obj)}
            self.read(
                (), (Ref(o["apiVersion"], o["kind"], "", Ref.of(obj).namespace) for o, obj in owners.values())
            )
            level = [self._by_uid[uid] for uid in owners.keys() - seen if uid in self._by_uid]
            seen |= owners.keys()

    def has_read(self, ref: Ref) -> bool:
        return ref.key[:2] in self._by_kind and self.covers(ref.namespace)

    def all(self, kind: Ref) -> list[Obj]:
        return self._by_kind.get(kind.key[:2], [])

    def find(self, ref: Ref) -> Obj | None:
        return self._by_key.get(ref.key)

    def lineage(self, obj: Obj) -> Iterator[Obj]:
        """The object itself, then its owners, and theirs."""
        seen, queue = {uid_of(obj)}, [obj]
        for current in queue:
            yield current
            for uid in {owner["uid"] for owner in owners_of(current)} - seen:
                seen.add(uid)
                queue += filter(None, [self._by_uid.get(uid)])

    def has_lost_an_owner(self, obj: Obj) -> bool:
        return any(
            owner["uid"] not in self._by_uid for link in self.lineage(obj) for owner in owners_of(link)
        )

    def by_owner(self, kind: Ref) -> dict[str, list[Obj]]:
        """Each object of that kind under its own UID, and under that of everything above it."""
        found = defaultdict(list)
        for obj in self.all(kind):
            for link in self.lineage(obj):
                found[uid_of(link)].append(obj)
        return dict(found)


def _replicas_field(obj: Obj | None) -> str:
    return "parallelism" if dig(obj, "kind") == "Job" else "replicas"


def replicas_of(obj: Obj | None) -> int | None:
    """None for an object that has no such number."""
    is_defaulted = dig(obj, "kind") in ("Job", "Deployment", "StatefulSet", "ReplicaSet")
    found = dig(obj, "spec", _replicas_field(obj), default=1 if is_defaulted else None)
    return found if isinstance(found, int) else None


def with_replicas(obj: Obj, count: int | None) -> Obj:
    return obj | {"spec": dig(obj, "spec", default={}) | {_replicas_field(obj): count}}
