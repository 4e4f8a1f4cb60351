"""Suspending a restored control plane's Works, and seeing what resuming them would do to each member."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass, field

from fedctl.base.changes import contains, differences
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, annotation, dig, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import labelled_objects, objects_of_kind
from fedctl.kube.gate import Gate
from fedctl.lifecycle.restore import unsent
from fedctl.manifests.member import execution_space
from fedctl.member.cluster import inspection, membership, works

_WORKS = Ref("work.karmada.io/v1alpha1", "Work")
_HELD = "fedctl.io/held-by-restore"
_WORK_NAMESPACE = "work.karmada.io/namespace"
_CONFLICT_RESOLUTION = "work.karmada.io/conflict-resolution"
_NOT_COMPARED = ("apiVersion", "kind", "metadata", "status")


def suspend(gate: Gate) -> None:
    """An agent runs without the controllers, so each of its Works must be suspended."""
    patch = {"metadata": {"annotations": {_HELD: "true"}}, "spec": {"suspendDispatching": True}}
    active = [work for work in gate.cluster.list(_WORKS) if not dig(work, "spec", "suspendDispatching")]
    map_at_once(lambda work: gate.patch(Ref.of(work), patch), active)


def resume(gate: Gate) -> None:
    """Only those that fedctl suspended; one that its owner had suspended stays so."""
    patch = {"metadata": {"annotations": {_HELD: None}}, "spec": {"suspendDispatching": None}}
    held = [work for work in gate.cluster.list(_WORKS) if dig(work, "metadata", "annotations", _HELD)]
    map_at_once(lambda work: gate.patch(Ref.of(work), patch), held)


@dataclass(frozen=True)
class Effect:
    member: str
    rolled_back: list[str] = field(default_factory=list)
    recreated: list[str] = field(default_factory=list)
    orphaned: list[str] = field(default_factory=list)
    deleted: list[str] = field(default_factory=list)
    unknown: str = ""
    """Why the member could not be looked at."""
    in_conflict: list[str] = field(default_factory=list)
    """The member has an object of that name which Karmada does not manage, and so leaves as it is."""
    unplaced: list[str] = field(default_factory=list)
    """Karmada had not placed them yet, and their policy allows this member."""

    def as_json(self) -> Obj:
        return {
            "member": self.member,
            "rolledBack": self.rolled_back,
            "recreated": self.recreated,
            "orphaned": self.orphaned,
            "deleted": self.deleted,
            "unknown": self.unknown or None,
            "inConflict": self.in_conflict,
            "unplaced": self.unplaced,
        }

    def lines(self) -> list[str]:
        groups = {
            "rolled back": self.rolled_back,
            "recreated": self.recreated,
            "deleted": self.deleted,
            "orphaned, keeps running unmanaged": self.orphaned,
            "not sent, since an unmanaged object has its name": self.in_conflict,
            "not placed yet, and sent here if the scheduler chooses this member": self.unplaced,
        }
        found = [f"  {fate}: {entry}" for fate, entries in groups.items() for entry in entries]
        return [f"{self.member}:", *(found or [f"  {self.unknown or 'nothing changes'}"])]


def _key(obj: Obj) -> tuple[str, str, str, str]:
    ref = Ref.of(obj)
    return ref.api_version.rpartition("/")[0], ref.kind, ref.namespace, ref.name


def _undone_fields(manifest: Obj, live: Obj) -> list[str]:
    """Those that the Work states and the member has otherwise; for plain data, added keys too."""
    wanted = {key: value for key, value in manifest.items() if key not in _NOT_COMPARED}
    paths = [] if contains(live, wanted) else list(differences(_cut_to(live, wanted), wanted))
    is_plain = manifest["kind"] in ("ConfigMap", "Secret") and "service-account" not in manifest.get(
        "type", ""
    )
    added = live.get("data", {}).keys() - manifest.get("data", {}).keys() if is_plain else set()
    return [*paths, *(f"data.{key}" for key in sorted(added))]


def _cut_to(live: object, wanted: object) -> object:
    """`live` without what the member's API server or its controllers added."""
    if contains(live, wanted):
        return wanted
    if isinstance(live, dict) and isinstance(wanted, dict):
        return {key: _cut_to(live.get(key), value) for key, value in wanted.items()}
    if isinstance(live, list) and isinstance(wanted, list) and len(live) == len(wanted):
        return list(map(_cut_to, live, wanted))
    return live


def _add_missing(effect: Effect, obj: Obj, has_unmanaged: Callable[[Obj], bool]) -> None:
    name = str(Ref.of(obj))
    if not has_unmanaged(obj):
        effect.recreated.append(name)
    elif annotation(obj, _CONFLICT_RESOLUTION) == "overwrite":
        effect.rolled_back.append(f"{name} (it overwrites an unmanaged object)")
    else:
        effect.in_conflict.append(name)


def compare(
    member: str,
    member_works: list[Obj],
    live_objects: list[Obj],
    *,
    has_unmanaged: Callable[[Obj], bool] = lambda _: False,
    placed: Sequence[Obj] = (),
    unplaced: Sequence[Obj] = (),
) -> Effect:
    """`live_objects` are those that Karmada manages. `placed` and `unplaced` are objects of the control plane."""
    effect = Effect(member)
    live = {_key(obj): obj for obj in live_objects}
    for work in member_works:
        stays_suspended = dig(work, "spec", "suspendDispatching") and not dig(
            work, "metadata", "annotations", _HELD
        )
        for manifest in works.manifests_of(work):
            present, name = live.pop(_key(manifest), None), str(Ref.of(manifest))
            if works.is_ending(work):
                effect.deleted.extend([name] if present else [])
            elif stays_suspended:
                continue
            elif present is None:
                _add_missing(effect, manifest, has_unmanaged)
            elif paths := _undone_fields(manifest, present):
                effect.rolled_back.append(
                    f"{name} ({', '.join(paths[:4])}{', ...' if len(paths) > 4 else ''})"
                )
    sent = {_key(manifest) for work in member_works for manifest in works.manifests_of(work)}
    for obj in (obj for obj in placed if _key(obj) not in sent):
        if live.pop(_key(obj), None):
            effect.rolled_back.append(f"{Ref.of(obj)} (any change since, as it had no Work yet)")
        else:
            _add_missing(effect, obj, has_unmanaged)
    for obj in (obj for obj in unplaced if _key(obj) not in sent):
        live.pop(_key(obj), None)
        effect.unplaced.append(str(Ref.of(obj)))
    for obj in live.values():
        # Controllers copy a workload's marks to what they make of it.
        is_own = dig(obj, "metadata", "annotations", _WORK_NAMESPACE) == execution_space(member)
        if is_own and not dig(obj, "metadata", "ownerReferences"):
            effect.orphaned.append(str(Ref.of(obj)))
    return effect


def _effect_on(control_plane: Cluster, cluster: Obj, selected: unsent.Unsent) -> Effect:
    name = name_of(cluster)
    member_works = works.list_works(control_plane, name)
    try:
        with inspection.view_of(control_plane, cluster, None) as view:
            if view is not None:
                return compare(
                    name,
                    member_works,
                    labelled_objects(view, "karmada.io/managed=true"),
                    has_unmanaged=lambda obj: bool(objects_of_kind(view, Ref.of(obj))),
                    placed=selected.placed_on(cluster),
                    unplaced=[entry.obj for entry in selected.unplaced if entry.may_go_to(cluster)],
                )
        why = "it cannot be reached, or its credentials have changed"
    except CancelledError:
        raise
    except FedctlError as error:
        why = error.cause
    return Effect(name, unknown=f"unknown ({why}); it will be sent the backup's {len(member_works)} Works")


def effects(control_plane: Cluster, earlier_members: tuple[str, ...]) -> list[Effect]:
    members = sorted(membership.list_members(control_plane), key=name_of)
    forgotten = "not in the backup, so it is no longer a member; its workloads keep running, unmanaged"
    later = [
        Effect(name, unknown=forgotten) for name in sorted(set(earlier_members) - set(map(name_of, members)))
    ]
    selected = unsent.find(control_plane) if members else unsent.Unsent({}, [])
    return map_at_once(lambda cluster: _effect_on(control_plane, cluster, selected), members, limit=4) + later
