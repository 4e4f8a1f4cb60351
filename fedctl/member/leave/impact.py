"""What becomes of each object that Karmada sent to a member, when that member leaves."""

from collections import defaultdict
from collections.abc import Collection, Iterable, Mapping
from dataclasses import dataclass, field, replace

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, condition, dig, holds, name_of
from fedctl.base.parallel import map_at_once
from fedctl.config.models.member import EXECUTION_PREFIX
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY, contents_of, is_container, objects_of_kind
from fedctl.manifests.member import IMPERSONATOR, execution_space
from fedctl.member.cluster import works
from fedctl.member.cluster.works import Ending

UNSEEN = "fedctl cannot see into the member, so what else would be deleted with it cannot be known"


@dataclass(frozen=True)
class Item:
    work: str
    manifest: Obj = field(repr=False)
    ending: Ending = "delete"
    reason: str = ""
    """Why it stays."""
    elsewhere: Collection[str] | None = None
    """The other members that have it. None if that cannot be known."""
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
        return is_container(self.ref)

    @property
    def is_karmadas(self) -> bool:
        return self.ref.name == IMPERSONATOR and self.ref.kind in ("ClusterRole", "ClusterRoleBinding")

    def kept(self, reason: str, ending: Ending = "release") -> "Item":
        return replace(self, ending=ending, reason=reason) if self.goes else self


def works_elsewhere(plane: Cluster, member: str) -> dict[str, list[str]]:
    """The other members by the name of a Work, which is the same for every member."""
    members = defaultdict(list)

    def note(work: Obj) -> Obj:
        space = Ref.of(work).namespace
        if (
            space.startswith(EXECUTION_PREFIX)
            and space != execution_space(member)
            and not works.is_ending(work)
        ):
            members[name_of(work)].append(space.removeprefix(EXECUTION_PREFIX))
        return {}

    plane.list_with_version(works.WORKS, accept=METADATA_ONLY, trim=note)
    return members


def items_of(found: Iterable[Obj], cluster: Obj, elsewhere: Mapping[str, list[str]] | None) -> list[Item]:
    """What the Works alone tell."""
    items = []
    for work in filter(works.is_pending, found):
        if not (holds(cluster, "Ready") or condition(work, "Applied")):
            continue  # It never got there.
        others = None if elsewhere is None else elsewhere.get(name_of(work), [])
        for manifest in works.manifests_of(work):
            item = Item(name_of(work), manifest, elsewhere=others)
            is_preserved = dig(work, "spec", "preserveResourcesOnDeletion")
            items.append(item.kept("its policy, or an earlier run, preserves it") if is_preserved else item)
    return sorted(items, key=lambda item: (item.is_container, item.ref.namespace, item.ref.kind, item.ref))


def judged_by_live(item: Item, live: Obj | None, joined: str) -> Item:
    if live is None:
        return item
    if not works.is_managed(live):
        return replace(item, ending="ignore", reason="it is the member's own; Karmada does not manage it")
    if item.is_container and dig(live, "metadata", "creationTimestamp", default=joined) < joined:
        return item.kept("it was there before the member joined")
    return item


def _contents(view: Cluster | None, containers: list[Ref]) -> dict[Ref, list[Obj]] | str:
    """Or why they cannot be known."""
    try:
        return contents_of(view, containers) if view else UNSEEN
    except CancelledError:
        raise
    except FedctlError as error:
        return f"what else would be deleted with it cannot be known ({error.cause})"


def _spared_if_in_use(item: Item, contents: dict[Ref, list[Obj]] | str, going: set[Ref]) -> Item:
    if not (item.goes and item.is_container):
        return item
    if isinstance(contents, str):
        return item.kept(contents)
    own = tuple(sorted(ref for ref in map(Ref.of, contents[item.ref]) if ref.key not in going))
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
    going = {item.ref.key for item in items if item.goes}
    contents = _contents(view, [item.ref for item in items if item.goes and item.is_container])
    return _whole_works([_spared_if_in_use(item, contents, going) for item in items])


def compare_with_member(view: Cluster, items: list[Item], cluster: Obj) -> list[Item]:
    joined = dig(cluster, "metadata", "creationTimestamp", default="")

    def of_kind(kind: Ref) -> dict[Ref, Obj] | None:
        try:
            return {Ref.of(obj): obj for obj in objects_of_kind(view, kind)}
        except CancelledError:
            raise
        except FedctlError:
            return None

    kinds = list({Ref(*item.ref[:2]) for item in items})
    live = dict(zip(kinds, map_at_once(of_kind, kinds), strict=True))

    def judge(item: Item) -> Item:
        if (found := live[Ref(*item.ref[:2])]) is None:
            return item.kept(UNSEEN) if item.is_container else item
        return judged_by_live(item, found.get(item.ref), joined)

    return list(map(judge, items))
