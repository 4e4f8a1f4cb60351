"""The one gate through which writes pass: it skips those not needed, and records the rest."""

from collections.abc import Callable, Iterable
from functools import partial
from typing import NamedTuple

from fedctl.base.changes import Action, Change, contains, differences
from fedctl.base.objects import FIELD_MANAGER, MANAGED_BY_LABEL, Obj, Ref, dig, digest, labels_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError

APPLIED = "fedctl.io/applied"
"""A hash of what was last applied. It tells a changed setting from someone's edit, and shows a removed field."""

_BOOKKEEPING = ("status", "metadata.managedFields", "metadata.resourceVersion", "metadata.generation")


def is_ours(obj: Obj) -> bool:
    managers = {entry.get("manager") for entry in dig(obj, "metadata", "managedFields", default=[])}
    return labels_of(obj).get(MANAGED_BY_LABEL) == "fedctl" or FIELD_MANAGER in managers


def is_applied_from(live: Obj, obj: Obj) -> bool:
    """Whether `obj` is what was last applied."""
    return bool(dig(live, "metadata", "annotations", APPLIED) == digest(obj))


def _stamped(obj: Obj) -> Obj:
    annotations = {**dig(obj, "metadata", "annotations", default={}), APPLIED: digest(obj)}
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


def _changed_fields(before: Obj, after: Obj) -> tuple[str, ...]:
    paths = differences(before, after)
    return tuple(path for path in paths if not path.startswith(_BOOKKEEPING) and not path.endswith(APPLIED))


def unguarded() -> None:
    """The guard of a run that holds no lock."""


class Preview(NamedTuple):
    action: Action
    live: Obj | None
    fields: tuple[str, ...] = ()


class Gate:
    def __init__(
        self,
        cluster: Cluster,
        changes: list[Change] | None = None,
        *,
        dry_run: bool = False,
        guard: Callable[[], None] = unguarded,
    ) -> None:
        """`guard` runs before each write, and raises if this run may no longer write."""
        self.cluster = cluster
        self.changes = [] if changes is None else changes
        self.dry_run = dry_run
        self.guard = guard

    def to(self, cluster: Cluster) -> "Gate":
        """The same run's gate to another cluster."""
        return Gate(cluster, self.changes, dry_run=self.dry_run, guard=self.guard)

    def preview(self, obj: Obj) -> Preview:
        """What `ensure` would do."""
        wanted, live = _stamped(obj), self.cluster.get(Ref.of(obj))
        if live is None or (
            self.dry_run and Change(self.cluster.name, "deleted", Ref.of(obj)) in self.changes
        ):
            return Preview("created", None)
        if contains(live, wanted):
            return Preview("unchanged", live)
        fields = _changed_fields(live, self.cluster.apply(wanted, dry_run=True))
        if dig(live, "metadata", "annotations", APPLIED) != wanted["metadata"]["annotations"][APPLIED]:
            return Preview("updated", live, fields)
        return Preview("repaired" if fields else "unchanged", live, fields)

    def ensure(self, obj: Obj) -> Obj:
        """The object as it is now; in a dry run, as it was or was asked for."""
        action, live, fields = self.preview(obj)
        if action != "unchanged" and self._may_write():
            live = self.cluster.apply(_stamped(obj))
        self.record(action, Ref.of(obj), fields)
        return live or obj

    def ensure_all(self, objects: Iterable[Obj]) -> list[Obj]:
        return map_at_once(self.ensure, objects)

    def create(self, obj: Obj, *, manager: str = "") -> Obj:
        """With another field `manager`, the object does not count as fedctl's."""
        create = partial(self.cluster.create, manager=manager) if manager else self.cluster.create
        made = create(obj) if self._may_write() else obj
        self.record("created", Ref.of(made))
        return made

    def create_unless_there(self, obj: Obj) -> bool:
        """False if one of that name exists."""
        try:
            self.create(obj)
        except ApiError as error:
            if error.status != 409:
                raise
            return False
        return True

    def replace(self, before: Obj, after: Obj) -> Obj:
        """Fails with a conflict if the object is no longer `before`."""
        version = {"resourceVersion": before["metadata"].get("resourceVersion", "")}
        after = after | {"metadata": before["metadata"] | after["metadata"] | version}
        written = self.cluster.replace(after) if self._may_write() else after
        self.record("updated", Ref.of(after), _changed_fields(before, written))
        return written

    def patch(self, ref: Ref, merge_patch: Obj) -> None:
        if self._may_write():
            self.cluster.patch(ref, merge_patch)
        # The old values were not read, so these are plain paths.
        fields = tuple(map(str, _changed_fields({key: {} for key in merge_patch}, merge_patch)))
        self.record("updated", ref, fields)

    def delete(self, ref: Ref, *, uid: str | None = None) -> bool:
        existed = (
            self.cluster.delete(ref, uid=uid) if self._may_write() else self.cluster.get(ref) is not None
        )
        if existed:
            self.record("deleted", ref)
        return existed

    def delete_own(self, ref: Ref) -> bool:
        """Leaves an object that someone else has since made under the same name."""
        live = self.cluster.get(ref)
        return bool(live and is_ours(live) and self.delete(ref, uid=live["metadata"]["uid"]))

    def record(self, action: Action, ref: Ref, fields: tuple[str, ...] = ()) -> None:
        self.changes.append(Change(self.cluster.name, action, ref, fields))

    def _may_write(self) -> bool:
        if not self.dry_run:
            self.guard()
        return not self.dry_run
