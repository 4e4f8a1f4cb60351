"""Where a backup goes or comes from: a file, an S3 object, a pipe, or a directory or prefix that holds several."""

import contextlib
import os
import re
from collections.abc import Callable
from datetime import UTC, datetime
from pathlib import Path
from typing import IO, NamedTuple, TypeAlias, TypeVar

from fedctl.base import journal
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.files import private_draft, user_path
from fedctl.lifecycle.backup import pipe, s3
from fedctl.lifecycle.backup.pipe import Pipe
from fedctl.lifecycle.backup.s3 import S3Path
from fedctl.manifests.install import Install

Place: TypeAlias = Path | S3Path | Pipe
T = TypeVar("T")

_GENERATED_NAME = re.compile(r"fedctl-([a-z0-9-]+)-(\d{8}T\d{6}Z)(-keys)?\.tar\.gz(?:\.age)?")


class _Name(NamedTuple):
    """What the name of a backup in a directory says."""

    control_plane: str
    time: str
    lacks_data: bool


def _name_of(place: Path | S3Path) -> _Name | None:
    found = _GENERATED_NAME.fullmatch(place.name)
    return _Name(found[1], found[2], bool(found[3])) if found else None


class Directory:
    def __init__(self, path: Path | S3Path) -> None:
        self.path = path

    def _backups(self) -> list[tuple[_Name, Path | S3Path]]:
        """The newest first."""
        try:
            entries: list[Path | S3Path] = list(self.path.iterdir())
        except FileNotFoundError:
            entries = []
        except OSError as error:
            raise InputError(f"cannot read {self.path}: {error.strerror}") from None
        named = [(name, entry) for entry in entries if (name := _name_of(entry))]
        return sorted(named, key=lambda pair: pair[0].time, reverse=True)

    def place_for(self, install: Install, *, with_data: bool, is_encrypted: bool) -> Path | S3Path:
        stem = f"fedctl-{install.namespace}-{install.state.install_id}-{datetime.now(UTC):%Y%m%dT%H%M%SZ}"
        return self.path / f"{stem}{'' if with_data else '-keys'}.tar.gz{'.age' if is_encrypted else ''}"

    def newest(self, of: Install | None = None) -> Path | S3Path:
        own = of and f"{of.namespace}-{of.state.install_id}"
        backups = [(name, place) for name, place in self._backups() if own in (None, name.control_plane)]
        by_plane: dict[str, Path | S3Path] = {}
        for name, place in sorted(backups, key=lambda pair: pair[0].lacks_data):
            by_plane.setdefault(name.control_plane, place)
        if of and not by_plane:
            raise InputError(f"{self.path} holds no backup of this control plane yet")
        if not by_plane:
            raise InputError(
                f"{self.path} holds no backup with a name that fedctl gave it",
                next_step="name the backup itself",
            )
        if len(by_plane) > 1:
            raise InputError(
                f"{self.path} holds the backups of {len(by_plane)} control planes. The newest of each:",
                details=list(map(str, by_plane.values())),
                next_step="name the backup itself",
            )
        return next(iter(by_plane.values()))

    def surplus(self, new: Path | S3Path, keep: int) -> list[Path | S3Path]:
        """A backup of the keys alone never counts towards those with data, nor the other way round."""
        own = _name_of(new)
        assert own is not None
        older = [
            place
            for name, place in self._backups()
            if name._replace(time=own.time) == own and name.time < own.time
        ]
        return older[keep - 1 :]


def delete(place: Path | S3Path) -> None:
    try:
        place.unlink()
    except OSError as error:
        raise FedctlError(f"cannot delete {place}: {error.strerror}") from None
    journal.note("deleted", str(place))


def is_in_bucket(given: str | Path) -> bool:
    return str(given).lower().startswith(s3.SCHEME)


def _parse(given: str | Path) -> Path | S3Path | Directory:
    text = str(given)
    if is_in_bucket(text):
        remote = S3Path.parse(text)
        return Directory(remote) if remote.is_dir() else remote
    if scheme := re.match(r"[A-Za-z][A-Za-z0-9+]+://|s3:/", text):
        raise InputError(
            f"fedctl does not know locations that start with {scheme[0]}",
            next_step="name a file, a directory or s3://BUCKET/PREFIX/; or pass - and pipe the backup",
        )
    if not text:
        raise InputError("the backup's location is empty")
    path = user_path(text).absolute()
    return Directory(path) if text.endswith(("/", os.sep)) or os.path.isdir(path) else path  # noqa: PTH112


def destination(given: str | Path, stack: contextlib.ExitStack) -> Place | Directory:
    return pipe.to_standard_output(stack) if given == "-" else _parse(given)


def source(given: str | Path, stack: contextlib.ExitStack) -> Place:
    """Of a directory, its newest backup."""
    if given == "-":
        return pipe.from_standard_input(stack)
    found = _parse(given)
    if isinstance(found, S3Path) and not found.exists():
        raise InputError(f"{found} does not exist", next_step="end it with a slash if it is a prefix")
    return found.newest() if isinstance(found, Directory) else found


def check_free(place: Place, *, overwrite: bool) -> None:
    if isinstance(place, S3Path) and place.exists():
        raise InputError(
            f"{place} exists, and fedctl never overwrites a backup in S3",
            next_step="choose another name, or end it with a slash to have one generated",
        )
    if isinstance(place, Path) and os.path.lexists(place) and not (overwrite and place.is_file()):
        raise InputError(
            f"{place} exists",
            next_step="choose another name" + (", or pass --overwrite" if place.is_file() else ""),
        )


def check_options(destination: Place | Directory, *, keep: int | None, overwrite: bool) -> None:
    if keep is not None and keep < 1:
        raise InputError("--keep must be at least 1")
    if overwrite and not isinstance(destination, Path):
        raise InputError("--overwrite applies only to a local file", next_step="leave it out")
    if isinstance(destination, Directory):
        return
    if keep is not None:
        raise InputError(
            "--keep needs a directory or an S3 prefix", next_step="end the location with a slash"
        )
    check_free(destination, overwrite=overwrite)


def choose(
    destination: Place | Directory, install: Install, keep: int | None, *, with_data: bool, is_encrypted: bool
) -> tuple[Place, list[Path | S3Path]]:
    """Where the new backup goes, and the older ones to delete once it is verified."""
    if not isinstance(destination, Directory):
        return destination, []
    place = destination.place_for(install, with_data=with_data, is_encrypted=is_encrypted)
    check_free(place, overwrite=False)
    return place, destination.surplus(place, keep) if keep else []


def size_of(place: Place) -> int:
    return place.stat().st_size if isinstance(place, Path) else place.size()


def write(place: Place, produce: Callable[[IO[bytes]], None], verify: Callable[[Place], T]) -> T:
    """What `verify` does not accept is not left there, and never reaches a pipe."""
    if isinstance(place, Path):
        with private_draft(place) as file:
            produce(file)
            file.flush()
            return verify(Path(file.name))
    if isinstance(place, Pipe):
        with place.filling() as file:
            produce(file)
        verified = verify(place)
        if place.is_output:
            place.send()
        return verified
    with place.uploading() as file:
        produce(file)
    try:
        return verify(place)
    except InputError:
        delete(place)
        raise
