"""Where fedctl keeps a user's files, and how it writes one."""

import contextlib
import os
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fedctl.base.errors import FedctlError


def user_data_dir() -> Path:
    configured = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (configured if configured.is_absolute() else Path.home() / ".local" / "share") / "fedctl"


def user_path(text: str | Path) -> Path:
    """As in a shell, a `~name` that is nobody's stays as it is; `Path.expanduser` would raise."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for whoever opens it to report."""
    return Path(os.path.realpath(path))


@contextlib.contextmanager
def private_draft(path: Path) -> Iterator[IO[bytes]]:
    """A file of mode 0600 that becomes `path` only if the block succeeds. A symbolic link stays one."""
    path = real_path(path)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        with tempfile.NamedTemporaryFile(dir=path.parent, prefix=f".{path.name}.", delete=False) as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                Path(file.name).replace(path)
            finally:
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise FedctlError(f"cannot write {path}: {error.strerror}") from error


def write_private(path: Path, data: bytes) -> None:
    with private_draft(path) as file:
        file.write(data)
