"""Backups in the age format, which the `age` command opens too."""

import contextlib
import os
import threading
from collections.abc import Iterator
from typing import IO, Any

from fedctl.base.errors import InputError
from fedctl.cert.age_keys import identities, library, recipients

__all__ = [
    "MAGIC",
    "MAX_HEADER_BYTES",
    "MAX_RECIPIENTS",
    "decrypted",
    "encrypt",
    "identities",
    "recipients",
    "throwaway_identity",
]

MAGIC = b"age-encryption.org/"
MAX_HEADER_BYTES = 2**18
MAX_RECIPIENTS = 3000


def throwaway_identity() -> Any:
    return library().x25519.Identity.generate()


class _Pulled:
    """Pieces as a file to read. The library would hide an error of theirs, so it is kept."""

    def __init__(self, pieces: Iterator[bytes]) -> None:
        self._pieces, self._rest = pieces, memoryview(b"")
        self.failure: BaseException | None = None

    def read(self, count: int) -> bytes:
        try:
            self._rest = self._rest or memoryview(next(filter(None, self._pieces), b""))
        except BaseException as error:
            self.failure = error
        piece, self._rest = self._rest[:count], self._rest[count:]
        return bytes(piece)


def encrypt(pieces: Iterator[bytes], file: IO[bytes], to: list[Any]) -> None:
    source = _Pulled(pieces)
    try:
        library().encrypt_io(source, file, to)
    except library().EncryptError as error:
        raise OSError(0, str(error)) from None
    if source.failure:
        raise source.failure


def _check_header(file: IO[bytes], source: str) -> None:
    """The library parses the header anew after each of its lines, so a vast one would take hours."""
    header = file.read(MAX_HEADER_BYTES).partition(b"\n--- ")[0]
    file.seek(0)
    if len(header) == MAX_HEADER_BYTES or header.count(b"\n-> ") > MAX_RECIPIENTS:
        raise InputError(
            f"cannot decrypt {source}: its header is damaged, or over the limit of "
            f"{MAX_RECIPIENTS:,} recipients or {MAX_HEADER_BYTES // 2**10} KiB",
            next_step="use another copy of the backup",
        )


@contextlib.contextmanager
def decrypted(file: IO[bytes], keys: list[Any], source: str) -> Iterator[IO[bytes]]:
    """The library writes where a reader is needed, so a pipe turns it round."""
    _check_header(file, source)
    failures: list[str] = []
    outlet, inlet = os.pipe()

    def pump() -> None:
        with contextlib.suppress(BrokenPipeError), os.fdopen(inlet, "wb") as plain:
            try:
                library().decrypt_io(file, plain, keys)
            except Exception as error:
                failures.append(str(error))

    worker = threading.Thread(target=pump, name="decrypt", daemon=True)
    worker.start()
    with os.fdopen(outlet, "rb") as plain:
        try:
            yield plain
        except InputError:
            # What looks like a broken archive is then only the consequence.
            if not failures:
                raise
        else:
            plain.read()
    worker.join()
    if failures:
        raise InputError(
            f"cannot decrypt {source}: it is damaged, or for another key ({failures[0]})",
            next_step="pass another --identity, or use another copy of the backup",
        )
