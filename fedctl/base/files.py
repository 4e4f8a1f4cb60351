"""Where fedctl keeps a user's files, and how it writes one."""

import os
import tempfile
from pathlib import Path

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


def write_private(path: Path, data: bytes) -> None:
    """Write a file of mode 0600 whole or not at all. A symbolic link stays one."""
    path = real_path(path)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        descriptor, scratch = tempfile.mkstemp(dir=path.parent, prefix=f".{path.name}.")
        try:
            with os.fdopen(descriptor, "wb") as file:
                file.write(data)
                file.flush()
                os.fsync(file.fileno())
            Path(scratch).replace(path)
        finally:
            Path(scratch).unlink(missing_ok=True)
    except OSError as error:
        raise FedctlError(f"cannot write {path}: {error.strerror}") from error
