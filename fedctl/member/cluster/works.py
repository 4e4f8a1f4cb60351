"""Ending a member's Works, so that each one's objects are deleted or kept as decided, and stay so."""

from collections.abc import Callable, Iterable
from typing import Literal

from fedctl.base.objects import Obj, Ref, dig, holds, labels_of, lean, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.paths import path_of
from fedctl.manifests.member import execution_space

WORKS = Ref("work.karmada.io/v1alpha1", "Work")
EXECUTION = "karmada.io/execution-controller"
"""The finalizer that Karmada takes off once it has dealt with the objects on the member."""
HOLD = "fedctl.io/leaving"
"""Controllers overwrite a Work's spec and make a missing Work again, but leave one that is being deleted."""
MANAGED = "karmada.io/managed"
_TRIES = 10

Ending = Literal["delete", "release", "ignore"]
"""To release an object, Karmada takes its own labels off it. An ignored one is not touched at all."""


def list_works(plane: Cluster, member: str) -> list[Obj]:
    return plane.list_with_version(WORKS._replace(namespace=execution_space(member)), trim=lean)[0]


def manifests_of(work: Obj) -> list[Obj]:
    return list(dig(work, "spec", "workload", "manifests", default=[]))


def is_managed(live: Obj) -> bool:
    """For an object on a member."""
    return labels_of(live).get(MANAGED) == "true"


def finalizers_of(obj: Obj) -> list[str]:
    return list(dig(obj, "metadata", "finalizers", default=[]))


def is_ending(obj: Obj | None) -> bool:
    return bool(dig(obj, "metadata", "deletionTimestamp"))


def is_pending(work: Obj) -> bool:
    return EXECUTION in finalizers_of(work)


def prepared(work: Obj, ending: Ending) -> Obj:
    """The Work as it must be when it is deleted."""
    spec, finalizers = dict(work.get("spec", {})), finalizers_of(work)
    if ending != "delete":
        spec["preserveResourcesOnDeletion"] = True
    if ending == "ignore":
        spec["workload"] = {}
    # Karmada tries for ever to release an object that it never managed to write.
    if ending == "ignore" or (ending == "release" and not holds(work, "Applied")):
        finalizers = [entry for entry in finalizers if entry != EXECUTION]
    if not is_ending(work) and HOLD not in finalizers:
        finalizers.append(HOLD)
    return work | {"spec": spec, "metadata": work["metadata"] | {"finalizers": finalizers}}


def _despite_conflicts(plane: Gate, first: Obj, write: Callable[[Obj], None]) -> None:
    obj: Obj | None = first
    for tries_left in reversed(range(_TRIES)):
        if obj is None:
            return
        try:
            write(obj)
            return
        except ApiError as error:
            if error.status not in (404, 409) or not tries_left:
                raise
        obj = plane.cluster.get(Ref.of(first))


def _delete_unchanged(plane: Gate, work: Obj) -> None:
    """A conflict, if a controller has reset the Work since it was prepared."""
    ref, version = Ref.of(work), work["metadata"]["resourceVersion"]
    if not plane.dry_run:
        plane.guard()
        options = {"preconditions": {"resourceVersion": version}}
        with plane.cluster.noting("deleted", ref):
            plane.cluster.request("DELETE", path_of(ref), body=options, action=f"delete {ref}")
    plane.record("deleted", ref)


def end(plane: Gate, works: Iterable[Obj], ending_of: Callable[[str], Ending]) -> None:
    def write(work: Obj) -> None:
        wanted = prepared(work, ending_of(name_of(work)))
        # An agent may update its Works, but not patch them.
        written = work if wanted == work else plane.replace(work, wanted)
        if not is_ending(written):
            _delete_unchanged(plane, written)

    unfinished = [work for work in works if is_pending(work) or not is_ending(work)]
    map_at_once(lambda work: _despite_conflicts(plane, work, write), unfinished)


def drop_finalizers(plane: Gate, objects: Iterable[Obj], only: tuple[str, ...] | None = None) -> None:
    def write(obj: Obj) -> None:
        rest = [entry for entry in finalizers_of(obj) if only is not None and entry not in only]
        if rest != finalizers_of(obj):
            plane.replace(obj, obj | {"metadata": obj["metadata"] | {"finalizers": rest}})

    map_at_once(lambda obj: _despite_conflicts(plane, obj, write), objects)
