"""Backups in the age format, which the `age` program opens too."""

import contextlib
import os
import threading
from collections.abc import Iterator, Sequence
from typing import IO, Any

from fedctl.base.documents import read_text
from fedctl.base.errors import InputError

MAGIC = b"age-encryption.org/"
MAX_HEADER_BYTES = 2**18
MAX_RECIPIENTS = 3000


def _age() -> Any:
    import pyrage

    return pyrage


def _key_lines(text: str) -> list[str]:
    return [line.strip() for line in text.splitlines() if line.strip() and not line.strip().startswith("#")]


def recipients(keys: Sequence[str], files: Sequence[str]) -> list[Any]:
    age, found = _age(), []
    for source, lines in [
        ("--recipient", list(keys)),
        *((file, _key_lines(read_text(file))) for file in files),
    ]:
        if not lines and source in files:
            raise InputError(f"{source} holds no public key")
        for line in lines:
            try:
                found.append(
                    (age.ssh if line.startswith("ssh-") else age.x25519).Recipient.from_str(line.strip())
                )
            except age.RecipientError:
                # It may be a private key, given by mistake.
                raise InputError(f"{source}: expected a public key that starts with age1 or ssh-") from None
    return found


def identities(files: Sequence[str]) -> list[Any]:
    age, found = _age(), []
    for file in files:
        text = read_text(file)
        try:
            if "PRIVATE KEY" in text:
                found.append(age.ssh.Identity.from_buffer(text.encode()))
            else:
                found += [age.x25519.Identity.from_str(line) for line in _key_lines(text) or [""]]
        except age.IdentityError:
            raise InputError(
                f"--identity: {file} holds no age key, or SSH key without a passphrase"
            ) from None
    return found


def throwaway_identity() -> Any:
    return _age().x25519.Identity.generate()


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
        _age().encrypt_io(source, file, to)
    except _age().EncryptError as error:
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
            left="nothing was changed",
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
                _age().decrypt_io(file, plain, keys)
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
            left="nothing was changed",
            next_step="give another --identity, or use another copy of the backup",
        )
