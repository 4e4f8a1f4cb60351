"""What becomes of each object that Karmada sent to a member, when that member leaves."""

from collections.abc import Iterable
from dataclasses import dataclass, field, replace

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Obj, Ref, condition, dig, holds, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.config.models.member import EXECUTION_PREFIX
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY, namespace_contents
from fedctl.kube.paths import collection_path
from fedctl.manifests.member import IMPERSONATOR, execution_space
from fedctl.member.cluster import works
from fedctl.member.cluster.works import Ending

MANAGED = "karmada.io/managed"
UNSEEN = "fedctl cannot see into the member, so what else would be deleted with it cannot be known"
_CONTAINERS = (("", "Namespace"), ("apiextensions.k8s.io", "CustomResourceDefinition"))


def key_of(ref: Ref) -> Ref:
    """One object has the same key in every version of its API."""
    return ref._replace(api_version=ref.api_version.rpartition("/")[0])


@dataclass(frozen=True)
class Item:
    work: str
    manifest: Obj = field(repr=False)
    ending: Ending = "delete"
    reason: str = ""
    """Why it stays."""
    only_here: bool | None = None
    """None if that cannot be known."""
    own_objects: tuple[Ref, ...] = ()
    """What would be deleted with it, though Karmada is not deleting that."""

    @property
    def ref(self) -> Ref:
        return Ref.of(self.manifest)

    @property
    def goes(self) -> bool:
        return self.ending == "delete"

    @property
    def is_container(self) -> bool:
        return key_of(self.ref)[:2] in _CONTAINERS

    @property
    def is_karmadas(self) -> bool:
        return self.ref.name == IMPERSONATOR and self.ref.kind in ("ClusterRole", "ClusterRoleBinding")

    def kept(self, reason: str, ending: Ending = "release") -> "Item":
        return replace(self, ending=ending, reason=reason) if self.goes else self


def works_elsewhere(plane: Cluster, member: str) -> set[str]:
    """An object's Work has the same name for every member."""
    found, _ = plane.list_with_version(works.WORKS, accept=METADATA_ONLY)
    return {
        name_of(work)
        for work in found
        if (space := Ref.of(work).namespace).startswith(EXECUTION_PREFIX)
        and space != execution_space(member)
        and not works.is_ending(work)
    }


def items_of(found: Iterable[Obj], cluster: Obj, elsewhere: set[str] | None) -> list[Item]:
    """What the Works alone tell."""
    items = []
    for work in filter(works.is_pending, found):
        if not (holds(cluster, "Ready") or condition(work, "Applied")):
            continue  # It never got there.
        only_here = None if elsewhere is None else name_of(work) not in elsewhere
        for manifest in works.manifests_of(work):
            item = Item(name_of(work), manifest, only_here=only_here)
            is_preserved = dig(work, "spec", "preserveResourcesOnDeletion")
            items.append(item.kept("its policy, or an earlier run, preserves it") if is_preserved else item)
    return sorted(items, key=lambda item: (item.is_container, item.ref.namespace, item.ref.kind, item.ref))


def judged_by_live(item: Item, live: Obj | None, joined: str) -> Item:
    if live is None:
        return item
    if labels_of(live).get(MANAGED) != "true":
        return replace(item, ending="ignore", reason="it is the member's own; Karmada does not manage it")
    if item.is_container and dig(live, "metadata", "creationTimestamp", default=joined) < joined:
        return item.kept("it was there before the member joined")
    return item


def _contents(view: Cluster, item: Item) -> list[Obj]:
    if item.ref.kind == "Namespace":
        return namespace_contents(view, item.ref.name)
    spec = dig(view.get(item.ref), "spec")
    if spec is None:
        return []
    served = [entry["name"] for entry in spec["versions"] if entry.get("served")] or [""]
    ref = Ref(f"{spec['group']}/{served[0]}", spec["names"]["kind"])
    path = collection_path(ref.api_version, spec["names"]["plural"])
    return view.list_with_version(ref, path=path, accept=METADATA_ONLY)[0]


def _spared_if_in_use(view: Cluster | None, item: Item, going: set[Ref]) -> Item:
    if not (item.goes and item.is_container):
        return item
    if view is None:
        return item.kept(UNSEEN)
    try:
        refs = [Ref.of(obj) for obj in _contents(view, item)]
    except FedctlError as error:
        return item.kept(f"what else would be deleted with it cannot be known ({error.cause})")
    own = tuple(sorted(ref for ref in refs if key_of(ref) not in going))
    return replace(item.kept("deleting it would also delete"), own_objects=own) if own else item


def _whole_works(items: list[Item]) -> list[Item]:
    """Karmada deletes all of a Work's objects, or none."""
    staying = {item.work: item for item in items if not item.goes}
    return [
        item.kept(f"it shares a Work with {other.ref}", other.ending)
        if (other := staying.get(item.work))
        else item
        for item in items
    ]


def spare_containers(view: Cluster | None, items: list[Item]) -> list[Item]:
    """A namespace or a CRD is deleted only if all that it contains is being deleted anyway."""
    items = _whole_works(items)
    going = {key_of(item.ref) for item in items if item.goes}
    return _whole_works(map_at_once(lambda item: _spared_if_in_use(view, item, going), items, limit=2))


def compare_with_member(view: Cluster, items: list[Item], cluster: Obj) -> list[Item]:
    joined = dig(cluster, "metadata", "creationTimestamp", default="")

    def judge(item: Item) -> Item:
        try:
            return judged_by_live(item, view.get(item.ref), joined)
        except FedctlError:
            return item.kept(UNSEEN) if item.is_container else item

    return map_at_once(judge, items)
