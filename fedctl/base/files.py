"""Where fedctl keeps a user's files, and how it writes one."""

import contextlib
import os
import sys
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO, Any

from fedctl.base import journal
from fedctl.base.errors import FedctlError

_DRAFT = ".fedctl-draft"


def user_data_dir() -> Path:
    configured = Path(os.environ.get("XDG_DATA_HOME", ""))
    return (configured if configured.is_absolute() else Path.home() / ".local" / "share") / "fedctl"


def user_path(text: str | Path) -> Path:
    """As in a shell, a `~name` that is nobody's stays as it is; `Path.expanduser` would raise."""
    return Path(os.path.expanduser(text))  # noqa: PTH111


def real_path(path: Path) -> Path:
    """Unlike `Path.resolve`, this leaves a loop of links for whoever opens it to report."""
    return Path(os.path.realpath(path))


def lock_or_fail(file: IO[Any] | int) -> None:
    """Raises OSError if another process holds the file, or if the system cannot tell."""
    if sys.platform == "win32":
        raise OSError("this system has no flock")
    import fcntl

    fcntl.flock(file, fcntl.LOCK_EX | fcntl.LOCK_NB)


def _remove_abandoned_drafts(path: Path) -> None:
    """A killed run leaves one that may hold keys, often under a name with a time in it. A live run's is locked."""
    for draft in path.parent.glob(f".*{_DRAFT}"):
        with contextlib.suppress(OSError):
            if draft.is_file():
                with draft.open("rb") as file:
                    lock_or_fail(file)
                    draft.unlink()


def _new_draft(path: Path) -> IO[bytes]:
    """Until it is locked, another run may take it for an abandoned one."""
    while True:
        file = tempfile.NamedTemporaryFile(  # noqa: SIM115
            dir=path.parent, prefix=f".{path.name}.", suffix=_DRAFT, delete=False
        )
        try:
            lock_or_fail(file)
        except BlockingIOError:
            file.close()
            continue
        except OSError:
            # Where nothing can be locked, nothing is removed either.
            return file
        if Path(file.name).exists():
            return file
        file.close()


@contextlib.contextmanager
def private_draft(path: Path) -> Iterator[IO[bytes]]:
    """A file of mode 0600 that becomes `path` only if the block succeeds. A symbolic link stays one."""
    path = real_path(path)
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        _remove_abandoned_drafts(path)
        with _new_draft(path) as file:
            try:
                yield file
                file.flush()
                os.fsync(file.fileno())
                # Windows cannot rename an open file. Elsewhere, the lock must last until the draft's name is gone.
                if sys.platform == "win32":
                    file.close()
                Path(file.name).replace(path)
                journal.note("wrote", str(path))
            finally:
                # On a full disk, closing fails again at the write that has just failed.
                with contextlib.suppress(OSError):
                    file.close()
                Path(file.name).unlink(missing_ok=True)
    except OSError as error:
        raise FedctlError(f"cannot write {path}: {error.strerror}") from error


def write_private(path: Path, data: bytes) -> None:
    with private_draft(path) as file:
        file.write(data)
