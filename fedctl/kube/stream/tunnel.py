"""A local port that leads to a Pod through the API server's port-forward."""

import contextlib
import math
import socket
import threading
import time
from collections.abc import Callable
from functools import partial
from typing import Self

import websocket

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Ref
from fedctl.base.parallel import start_apart
from fedctl.kube.client import Cluster
from fedctl.kube.http.limits import GLANCE_SECONDS, Limit
from fedctl.kube.http.wire import CHUNK_BYTES, Wire
from fedctl.kube.stream.streams import open_stream

# The protocol cannot pass on that one side has finished sending, so the other gets this long to fall quiet.
LINGER_SECONDS = 2.0

_DATA, _ERROR = 0, 1
_BROKEN = (OSError, websocket.WebSocketException, CancelledError)


class Tunnel:
    """`port` is the local port once entered; `last_error` says why the latest connection failed."""

    def __init__(self, cluster: Cluster, namespace: str, pod: Callable[[], str], port: int) -> None:
        self.port = 0
        self.last_error: str | None = None
        self._cluster = cluster
        self._namespace = namespace
        self._pod = pod
        self._pod_port = port

    def __enter__(self) -> Self:
        try:
            listener = socket.create_server(("127.0.0.1", 0))
        except OSError as error:
            raise FedctlError(f"cannot listen on 127.0.0.1 for a port-forward: {error.strerror}") from None
        listener.settimeout(GLANCE_SECONDS)
        self.port = listener.getsockname()[1]
        self._listener = listener
        self._stop = threading.Event()
        self._acceptor = start_apart(self._accept, "tunnel")
        return self

    def __exit__(self, *_: object) -> None:
        self._stop.set()
        # Where the system allows it, this wakes the acceptor at once.
        with contextlib.suppress(OSError):
            self._listener.shutdown(socket.SHUT_RDWR)
        self._acceptor.join()
        self._listener.close()

    def _accept(self) -> None:
        while not self._stop.is_set():
            try:
                local, _ = self._listener.accept()
            except TimeoutError:
                continue
            except OSError:
                self._stop.wait(GLANCE_SECONDS)
                continue
            start_apart(partial(self._carry, local, self._stop), "tunnel")

    def _carry(self, local: socket.socket, stop: threading.Event) -> None:
        with local:
            try:
                pod = Ref("v1", "Pod", self._pod(), self._namespace)
                query = {"ports": str(self._pod_port)}
                with open_stream(self._cluster.with_cancel(stop), pod, "portforward", query) as (
                    stream,
                    wire,
                ):
                    if problem := _Relay(local, stream, wire, stop).run(self._clear_error):
                        self.last_error = f"the port-forward to {pod} failed: {problem}"
            except CancelledError:
                pass
            except FedctlError as error:
                self.last_error = error.cause
            except Exception as error:
                # `pod` is the caller's code, and nobody else would see what it raises in this thread.
                self.last_error = f"the port-forward failed: {error!r}"

    def _clear_error(self) -> None:
        self.last_error = None


class _Relay:
    """Copies one connection both ways. Each side is read only as fast as the other takes it."""

    def __init__(
        self, local: socket.socket, stream: websocket.WebSocket, wire: Wire, stop: threading.Event
    ) -> None:
        local.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
        self._stream = stream
        self._stop = stop
        self._over = threading.Event()
        self._local_finished = False
        self._last_activity = time.monotonic()
        self._local = Wire(local, lambda: Limit(math.inf, self._over if self._over.is_set() else stop))
        wire.limit = self._limit_of_stream

    def run(self, on_first_data: Callable[[], None]) -> str:
        """What the node reported, if it could not forward."""
        sender = threading.Thread(target=self._send, name="tunnel", daemon=True)
        sender.start()
        try:
            return self._receive(on_first_data)
        except _BROKEN:
            return ""
        finally:
            self._over.set()
            sender.join()

    def _limit_of_stream(self) -> Limit:
        deadline = self._last_activity + LINGER_SECONDS if self._local_finished else math.inf
        return Limit(deadline, self._over if self._over.is_set() else self._stop)

    def _send(self) -> None:
        with contextlib.suppress(*_BROKEN):
            while data := self._local.recv(CHUNK_BYTES):
                self._stream.send_binary(bytes([_DATA]) + data)
        self._last_activity, self._local_finished = time.monotonic(), True

    def _receive(self, on_first_data: Callable[[], None]) -> str:
        # Each channel opens with the port's number, in two bytes.
        to_skip = {_DATA: 2, _ERROR: 2}
        delivered = False
        while True:
            opcode, message = self._stream.recv_data()
            if opcode == websocket.ABNF.OPCODE_CLOSE:
                return ""
            if not message or (channel := message[0]) not in to_skip:
                continue
            data = message[1 + to_skip[channel] :]
            to_skip[channel] = 0
            if data and channel == _ERROR:
                return str(data.decode(errors="replace"))
            if data:
                if not delivered:
                    delivered = True
                    on_first_data()
                self._local.sendall(data)
                self._last_activity = time.monotonic()
