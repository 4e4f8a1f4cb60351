"""A connected socket whose every wait obeys a Limit.

A socket's own timeout starts again with each byte, and cannot be cancelled. A Wire stands in for the socket towards
http.client and websocket-client. One thread may read while another writes.
"""

import contextlib
import io
import socket
import ssl
import threading
from collections.abc import Callable
from typing import Any

from urllib3.util import ssl_wrap_socket, wait_for_read, wait_for_write

from fedctl.kube.http.limits import Limit

CHUNK_BYTES = 64 * 1024
# One TLS record. A socket that is ready for writing has room for it, so the write does not block.
_RECORD_BYTES = 16 * 1024
_BLOCKING_SECONDS = 10.0


def with_tls(connected: Any, context: ssl.SSLContext, server_name: str) -> Any:
    is_nested = isinstance(connected, ssl.SSLSocket)
    return ssl_wrap_socket(connected, ssl_context=context, server_hostname=server_name, tls_in_tls=is_nested)


class Wire:
    def __init__(self, tcp: socket.socket, limit: Callable[[], Limit]) -> None:
        """`tcp` may carry TLS already."""
        self.limit = limit
        self._socket: Any = tcp
        # OpenSSL allows one thread at a time in a session. Nobody waits for the network while holding this.
        self._turn = threading.Lock()
        self._users = 1
        self._closed = False

    def _open_socket(self) -> Any:
        """Polling one that another thread has closed would raise ValueError."""
        if self.fileno() < 0:
            raise ConnectionAbortedError
        return self._socket

    def recv(self, count: int) -> bytes:
        while True:
            seconds = self.limit().next_wait()
            with (
                self._turn,
                contextlib.suppress(BlockingIOError, ssl.SSLWantReadError, ssl.SSLWantWriteError),
            ):
                self._socket.settimeout(0)
                return self._socket.recv(count) or b""
            wait_for_read(self._open_socket(), seconds)

    def sendall(self, data: bytes) -> None:
        for start in range(0, len(data), _RECORD_BYTES):
            while not wait_for_write(self._open_socket(), self.limit().next_wait()):
                pass
            with self._turn:
                self._socket.settimeout(_BLOCKING_SECONDS)
                self._socket.sendall(data[start : start + _RECORD_BYTES])

    def send(self, data: bytes) -> int:
        self.sendall(data)
        return len(data)

    def makefile(self, mode: str = "rb") -> io.BufferedReader:
        """As with a socket, the connection stays open until this is closed too."""
        self._users += 1
        return io.BufferedReader(_Reader(self), CHUNK_BYTES)

    def fileno(self) -> int:
        return int(self._socket.fileno())

    def settimeout(self, seconds: float | None) -> None:
        """The limit decides, not the library that calls this."""

    def gettimeout(self) -> None:
        return None

    def close(self) -> None:
        if not self._closed:
            self._closed = True
            self.release()

    def release(self) -> None:
        self._users -= 1
        if not self._users:
            self._socket.close()


class _Reader(io.RawIOBase):
    def __init__(self, wire: Wire) -> None:
        self._wire = wire

    def readable(self) -> bool:
        return True

    def readinto(self, buffer: Any) -> int:
        data = self._wire.recv(min(len(buffer), CHUNK_BYTES))
        buffer[: len(data)] = data
        return len(data)

    def close(self) -> None:
        if not self.closed:
            self._wire.release()
        super().close()
