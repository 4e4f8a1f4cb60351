"""When a control plane was last backed up, and when a backup last passed a drill.

Each is a Lease. That needs no lock and no new permission, and it outlives the Secrets that the backup would replace.
"""

from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from fedctl.base import journal
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, annotation, dig
from fedctl.base.progress import Reporter
from fedctl.config.well_known import LAST_BACKUP, LAST_DRILL
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests.install import Install

Event = Literal["backup", "drill"]
EVENTS: tuple[Event, ...] = ("backup", "drill")
FORMAT = 1
_PLACE = "fedctl.io/backup"


class Record(NamedTuple):
    time: datetime
    place: str
    """Empty if the backup went through a pipe."""

    @property
    def age(self) -> timedelta:
        return datetime.now(UTC) - self.time


def ref(namespace: str, event: Event) -> Ref:
    return Ref("coordination.k8s.io/v1", "Lease", LAST_BACKUP if event == "backup" else LAST_DRILL, namespace)


def read(host: Cluster, namespace: str, event: Event) -> Record | None:
    try:
        lease = host.get(ref(namespace, event))
    except ApiError as error:
        if error.status != 403:
            raise
        return None
    renewed = dig(lease, "spec", "renewTime")
    return Record(datetime.fromisoformat(renewed), annotation(lease, _PLACE)) if renewed else None


Records = dict[Event, Record | None]


def read_all(host: Cluster, namespace: str) -> Records:
    return {event: read(host, namespace, event) for event in EVENTS}


def write(
    host: Cluster,
    install: Install,
    event: Event,
    place: str,
    reporter: Reporter,
    time: datetime | None = None,
) -> None:
    """The backup is good even if this fails."""
    own = ref(install.namespace, event)
    lease: Obj = {
        "apiVersion": own.api_version,
        "kind": own.kind,
        "metadata": {
            "name": own.name,
            "namespace": own.namespace,
            "labels": install.labels,
            "annotations": {"fedctl.io/format": str(FORMAT), _PLACE: place},
        },
        "spec": {"renewTime": f"{time or datetime.now(UTC):%Y-%m-%dT%H:%M:%S.%fZ}"},
    }
    try:
        with journal.unrecorded():
            if live := host.get(own):
                lease["metadata"]["resourceVersion"] = live["metadata"]["resourceVersion"]
                host.replace(lease)
            else:
                host.create(lease)
    except CancelledError:
        raise
    except FedctlError as error:
        reporter.warn(f"the status will not show this {event}: {error.cause}")


def copy(source: Cluster, target: Cluster, install: Install, reporter: Reporter) -> None:
    """A backup of the old host restores on the new one too."""
    for event, record in read_all(source, install.namespace).items():
        if record:
            write(target, install, event, record.place, reporter, record.time)
