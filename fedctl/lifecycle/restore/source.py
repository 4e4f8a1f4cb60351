"""What every kind of restore starts from."""

import contextlib
from collections.abc import Iterator, Sequence
from pathlib import Path

from fedctl.kube.client import Cluster
from fedctl.lifecycle.backup import encryption, places
from fedctl.lifecycle.backup.archive import Backup, read_backup
from fedctl.plane.access.host import open_requested_host
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store


@contextlib.contextmanager
def opened(
    given: str | Path, identity_files: Sequence[str], request: Request
) -> Iterator[tuple[Backup, Cluster, Store]]:
    """The backup is read to its end before the host is contacted. Its namespace is the default."""
    with contextlib.ExitStack() as stack:
        keys = encryption.identities(identity_files)
        backup = read_backup(places.source(given, stack), keys)
        with open_requested_host(request, lambda _, named: named or backup.manifest["namespace"]) as (
            host,
            store,
        ):
            yield backup, host, store
