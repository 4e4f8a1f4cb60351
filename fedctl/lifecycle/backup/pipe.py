"""A backup that is only passed on: to standard output, from standard input, or between the hosts of a move."""

import contextlib
import io
import shutil
import sys
import tempfile
import threading
from collections.abc import Iterator
from typing import IO, Any

from fedctl.base.errors import FedctlError, InputError


class _View(io.RawIOBase):
    """A restore reads one backup in several threads, so each reader has a position of its own."""

    def __init__(self, file: IO[bytes], turn: threading.Lock) -> None:
        self._file, self._turn, self._position = file, turn, 0

    def readable(self) -> bool:
        return True

    def seekable(self) -> bool:
        return True

    def seek(self, offset: int, whence: int = io.SEEK_SET) -> int:
        with self._turn:
            self._file.seek(self._position)
            self._position = self._file.seek(offset, whence)
        return self._position

    def readinto(self, buffer: Any) -> int:
        with self._turn:
            self._file.seek(self._position)
            data = self._file.read(len(buffer))
        buffer[: len(data)] = data
        self._position += len(data)
        return len(data)


class Pipe:
    """A backup is read more than once, so it is held in a temporary file. That has no name, so a kill leaves none."""

    def __init__(self, title: str, stack: contextlib.ExitStack, *, is_output: bool = False) -> None:
        self.is_output, self._title, self._turn = is_output, title, threading.Lock()
        with self._using_the_disk():
            self._file = stack.enter_context(tempfile.TemporaryFile(buffering=0))  # noqa: SIM115

    def __str__(self) -> str:
        return self._title

    @contextlib.contextmanager
    def _using_the_disk(self) -> Iterator[None]:
        try:
            yield
        except OSError as error:
            raise FedctlError(
                f"cannot hold the backup for {self} in a temporary file: {error.strerror}",
                next_step="set TMPDIR to a directory with room for it",
            ) from None

    @contextlib.contextmanager
    def filling(self) -> Iterator[IO[bytes]]:
        with self._using_the_disk(), open(self._file.fileno(), "wb", closefd=False) as file:
            file.seek(0)
            file.truncate()
            yield file

    def open(self, mode: str = "rb") -> IO[bytes]:
        return io.BufferedReader(_View(self._file, self._turn))

    def size(self) -> int:
        with self.open() as file:
            return file.seek(0, io.SEEK_END)

    def send(self) -> None:
        try:
            with self.open() as file:
                shutil.copyfileobj(file, sys.stdout.buffer)
            sys.stdout.buffer.flush()
        except OSError as error:
            raise FedctlError(f"cannot write the backup to {self}: {error.strerror}") from None


def to_standard_output(stack: contextlib.ExitStack) -> Pipe:
    if sys.stdout is None or sys.stdout.isatty():
        raise InputError(
            "a backup holds every key, so fedctl does not write one to a terminal",
            next_step="pipe the output into another program, or name a file",
        )
    return Pipe("standard output", stack, is_output=True)


def from_standard_input(stack: contextlib.ExitStack) -> Pipe:
    if sys.stdin is None or sys.stdin.isatty():
        raise InputError("standard input is a terminal", next_step="pipe the backup in, or name a file")
    pipe = Pipe("standard input", stack)
    with pipe.filling() as file:
        shutil.copyfileobj(sys.stdin.buffer, file)
    return pipe
