"""Whether a Work still stands for an object on a member. `fedctl get` imports this, so it imports little."""

from collections.abc import Iterable

from fedctl.base.objects import Obj, Ref, annotation, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.errors import ApiError

_WORKS = Ref("work.karmada.io/v1alpha1", "Work")


def _work_of(member: str, obj: Obj) -> Ref | None:
    """Controllers copy a workload's marks to what they make of it, and those go with their owner."""
    name, namespace = (annotation(obj, f"work.karmada.io/{key}") for key in ("name", "namespace"))
    stands_alone = not (obj["metadata"].get("ownerReferences") or obj["metadata"].get("deletionTimestamp"))
    is_for_it = name and namespace == f"karmada-es-{member}"
    return _WORKS._replace(name=name, namespace=namespace) if is_for_it and stands_alone else None


class Claims:
    def __init__(self, plane: Cluster) -> None:
        self._plane, self._exists = plane, dict[Ref, bool]()

    def _read_space(self, namespace: str, wanted: set[Ref]) -> None:
        only = min(wanted).name if len(wanted) == 1 else ""
        try:
            found, _ = self._plane.list_with_version(
                _WORKS._replace(name=only, namespace=namespace), accept=METADATA_ONLY
            )
        except ApiError as error:
            if error.status != 403:
                raise
            self._exists |= dict.fromkeys(wanted, True)
        else:
            names = set(map(name_of, found))
            self._exists |= {work: work.name in names for work in wanted}

    def read(self, objects: Iterable[tuple[str, Obj]]) -> None:
        """After the objects, so that none is newer than the list of Works."""
        by_space: dict[str, set[Ref]] = {}
        for member, obj in objects:
            if (work := _work_of(member, obj)) and work not in self._exists:
                by_space.setdefault(work.namespace, set()).add(work)
        if by_space:
            map_at_once(lambda entry: self._read_space(*entry), by_space.items(), 16)

    def is_orphan(self, member: str, obj: Obj) -> bool:
        """For an object with Karmada's label. A user who may not list Works is told of no orphan."""
        self.read([(member, obj)])
        return (work := _work_of(member, obj)) is not None and not self._exists[work]
