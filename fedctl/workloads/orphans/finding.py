"""Searching members for orphans."""

from collections.abc import Collection, Mapping
from typing import NamedTuple

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, holds, lean, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY, labelled_objects
from fedctl.member.cluster import inspection
from fedctl.member.cluster.proxy import ask_each, failure_text
from fedctl.member.cluster.works import MANAGED
from fedctl.workloads.orphans.claims import Claims

_MANAGED = f"{MANAGED}=true"
_WORKLOADS = (
    *(Ref("apps/v1", kind) for kind in ("Deployment", "StatefulSet", "DaemonSet")),
    *(Ref("batch/v1", kind) for kind in ("Job", "CronJob")),
)


class Search(NamedTuple):
    orphans: list[tuple[str, Obj]]
    """Each with its member."""
    unseen: dict[str, str]
    """The members that could not be searched, with the reason."""
    searched: int


def _among(plane: Cluster, answers: Mapping[str, list[Obj] | FedctlError]) -> Search:
    managed = [(name, obj) for name, found in answers.items() if isinstance(found, list) for obj in found]
    unseen = {name: failure_text(error) for name, error in answers.items() if isinstance(error, FedctlError)}
    (claims := Claims(plane)).read(managed)
    orphans = [(name, lean(obj)) for name, obj in managed if claims.is_orphan(name, obj)]
    return Search(
        sorted(orphans, key=lambda entry: (str(Ref.of(entry[1])), entry[0])),
        unseen,
        len(answers) - len(unseen),
    )


def search(plane: Cluster, members: Collection[Obj]) -> Search:
    """Among the objects of every kind."""

    def managed_on(member: Obj) -> list[Obj] | FedctlError:
        try:
            with inspection.view_of(plane, member) as view:
                return (
                    labelled_objects(view, _MANAGED) if view else FedctlError(inspection.why_unseen(member))
                )
        except CancelledError:
            raise
        except FedctlError as error:
            return error

    return _among(plane, dict(zip(map(name_of, members), map_at_once(managed_on, members, 4), strict=True)))


def glance(plane: Cluster, members: Collection[Obj], most: int, seconds: float) -> Search:
    """Only for the usual workloads, and on at most `most` members."""

    def workloads_on(member: Cluster) -> list[Obj]:
        lists = map_at_once(
            lambda kind: member.list_with_version(kind, labels=_MANAGED, accept=METADATA_ONLY)[0], _WORKLOADS
        )
        return [obj for found in lists for obj in found]

    ready = sorted((member for member in members if holds(member, "Ready")), key=name_of)
    return _among(plane, ask_each(plane, ready[:most], workloads_on, seconds))
