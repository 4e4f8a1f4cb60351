"""`fedctl backup`."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, Any

from fedctl.base.advice import advised
from fedctl.base.errors import BusyError, FedctlError, RefusedError
from fedctl.base.objects import Obj, dig, holds
from fedctl.base.progress import Reporter
from fedctl.cert.pki import keys_of_the_data
from fedctl.cert.table import AUTHORITIES
from fedctl.kube.client import Cluster
from fedctl.kube.errors import BrokenSnapshotError, TlsError
from fedctl.lifecycle.backup import archive, encryption, places, referenced
from fedctl.lifecycle.backup.archive import Backup, Snapshot
from fedctl.lifecycle.backup.pipe import Pipe
from fedctl.lifecycle.backup.places import Place
from fedctl.lifecycle.backup.s3 import S3Path
from fedctl.manifests.install import Install
from fedctl.plane import backup_record, operations
from fedctl.plane.access import local_files
from fedctl.plane.etcd import members as etcd_members
from fedctl.plane.etcd import survey
from fedctl.plane.store import Store

_TASK = "backup"
_TRIES = 3


def safety_path(install: Install, occasion: str) -> Path:
    return (
        local_files.data_directory(install) / f"before-{occasion}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}.tar.gz"
    )


def source_pod(host: Cluster, install: Install) -> Obj:
    """That of the member with the newest data. It needs no quorum to send a snapshot."""
    if install.config.storage == "external":
        raise RefusedError(
            "the data is in an external etcd, which has its own backups and may serve others",
            next_step="back up the keys and settings with --without-data",
        )
    pods = [pod for pod in etcd_members.etcd_pods(host, install) if dig(pod, "status", "phase") == "Running"]
    if not pods:
        raise FedctlError("no etcd Pod is running", next_step=operations.how_to_repair(install.state))
    if len(pods) > 1:
        # A Pod on a lost node may still count as ready, and so may members that have started empty.
        best = max(survey.survey(host, install), key=lambda member: (member.revision, member.is_working))
        if best.status and best.pod:
            return best.pod
    return max(pods, key=lambda pod: holds(pod, "Ready"))


def check_target(path: Path, *, overwrite: bool) -> None:
    places.check_free(path, overwrite=overwrite)


def _with_progress(snapshot: Snapshot, reporter: Reporter) -> Snapshot:
    size, pieces = snapshot

    def counted() -> Iterator[bytes]:
        done = 0
        for piece in pieces:
            done += len(piece)
            reporter.detail(_TASK, f"{done * 10 // size * 10}% of {size / 2**20:.0f} MiB")
            yield piece

    return size, counted()


@contextlib.contextmanager
def _snapshot(host: Cluster, install: Install, reporter: Reporter) -> Iterator[Snapshot]:
    with etcd_members.visit(host, install, source_pod(host, install)) as etcd:
        try:
            snapshot = etcd.snapshot()
        except TlsError as error:
            error.next_step = f"if etcd's certificate has expired: {advised('certs renew')}"
            raise
        yield _with_progress(snapshot, reporter)


def _require_the_same_keys(host: Cluster, install: Install) -> None:
    """A key is stored before anything uses it. So if none is new after the snapshot, that needs no other."""
    now = Store(host, install.namespace).install()
    operations.require_allowed(now.state, "backup")
    if keys_of_the_data(now.pki) != keys_of_the_data(install.pki):
        raise BusyError(
            "the control plane's keys changed during the backup, so it could not have been read",
            next_step="run the command again",
        )


def back_up(
    host: Cluster,
    install: Install,
    path: Place,
    recipients: list[Any],
    reporter: Reporter,
    *,
    with_data: bool = True,
    holds_lock: bool = True,
) -> Backup:
    """It stays only if it could be read back whole, and its keys are those of its data."""
    operations.require_allowed(install.state, "backup")
    for name in AUTHORITIES:
        install.pki.authority(name)
    # Reading the file back needs a key, and the user's own is rightly elsewhere.
    keys = [encryption.throwaway_identity()] if recipients else []

    def produce(file: IO[bytes]) -> None:
        with _snapshot(host, install, reporter) if with_data else contextlib.nullcontext() as snapshot:
            pieces = archive.packed(install, snapshot, users_objects)
            if recipients:
                encryption.encrypt(pieces, file, [*recipients, keys[0].to_public()])
            else:
                file.writelines(pieces)
        if not holds_lock:
            _require_the_same_keys(host, install)

    def verify(written: Place) -> Backup:
        reporter.detail(_TASK, "reading it back")
        return archive.read_backup(written, keys)

    with reporter.task(_TASK):
        users_objects = referenced.collect(host, install, reporter)
        for _ in range(_TRIES - 1):
            try:
                return places.write(path, produce, verify)
            except BrokenSnapshotError as error:
                # etcd cannot continue a snapshot where it broke off.
                reporter.warn(f"{error.cause}, so the backup starts again")
        return places.write(path, produce, verify)


def back_up_and_retain(
    host: Cluster,
    install: Install,
    path: Place,
    surplus: Sequence[Path | S3Path],
    recipients: list[Any],
    reporter: Reporter,
    *,
    with_data: bool,
) -> Backup:
    """Then it records the backup for `status`, and deletes the older ones in `surplus`."""
    made = back_up(host, install, path, recipients, reporter, with_data=with_data, holds_lock=False)
    if with_data or install.config.storage == "external":
        backup_record.write(host, install, "backup", "" if isinstance(path, Pipe) else str(path), reporter)
    for older in surplus:
        places.delete(older)
    return made


def in_passing(host: Cluster, install: Install, title: str, stack: contextlib.ExitStack) -> Backup:
    """It lasts as long as `stack`. Encrypted for a key that only this process has, it is safe in a temporary file."""
    return back_up(
        host, install, Pipe(title, stack), [encryption.throwaway_identity().to_public()], Reporter()
    )
