"""An HTTPS proxy that opens fedctl's connections to the lab's API servers, and lets a meddler at each request."""

import contextlib
import socket
import socketserver
import struct
import traceback
from collections.abc import Callable
from typing import NamedTuple

from tests.faults import authorities, port_forward
from tests.faults.messages import Head, Link, Request, body_pieces, readable
from tests.lab.network import DESK_IP
from tests.support.relay import BackgroundServer

_CONNECT_SECONDS = 5
_LOOPBACK = "127.0.0.1"
_UPLOAD_SUCCEEDED = b'"status":"Success"'


class Server(NamedTuple):
    name: str
    ip: str
    port: int
    authority: Callable[[], authorities.Authority | None]
    """Asked at each connection, since a control plane gets its CA in the middle of a run."""


def in_a_pod(name, port, authority):
    """A server that fedctl reaches through a port-forward."""
    return Server(name, _LOOPBACK, port, authority)


class Exchange:
    """One request, and what a meddler can do about it."""

    def __init__(self, proxy, request, client, server):
        self.request, self._proxy, self._client, self._server = request, proxy, client, server
        self._head = None

    def forward(self):
        """Returns the server's status. fedctl hears nothing yet."""
        self._server.send(self.request.head + self.request.body)
        self._head = Head(self._server)
        return int(self._head.words[1])

    def reply(self, on_upload=lambda stage: None):
        """With the server's own answer. `on_upload` hears when an upload has begun, and when it has ended."""
        if self._head is None:
            self.forward()
        self._client.send(self._head.raw)
        if self._head.words[1] != "101":
            for piece in body_pieces(self._head, self._server):
                self._client.send(piece)
            if self._head.headers.get("connection") != "close":
                return
        elif inside := self._proxy.forwarded.get(self.request.query.get("ports")):
            with port_forward.plain_sockets(self._client, self._server, inside.port) as sockets:
                self._proxy.converse(inside, *sockets)
        else:
            self._shuttle(on_upload)
        raise ConnectionAbortedError

    def reply_with(self, answer):
        if self._head:
            for _ in body_pieces(self._head, self._server):
                pass
        self._client.send(answer)

    def reset(self):
        self._client.socket.setsockopt(socket.SOL_SOCKET, socket.SO_LINGER, struct.pack("ii", 1, 0))
        raise ConnectionResetError

    def stall(self, seconds=None):
        """If fedctl hangs up first, that ends the exchange."""
        if readable([self._client], seconds):
            raise ConnectionAbortedError

    def _shuttle(self, on_upload):
        begun = False
        while True:
            for source in readable([self._client, self._server]):
                data = source.read_some()
                if source is self._server:
                    if _UPLOAD_SUCCEEDED in data:
                        on_upload("ended")
                    self._client.send(data)
                    continue
                self._server.send(data)
                if not begun:
                    begun = True
                    on_upload("begun")


class _Tunnel(socketserver.BaseRequestHandler):
    def handle(self):
        with contextlib.suppress(OSError):
            self.request.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            if (server := self.server.servers.get(Head(Link(self.request)).words[1])) is None:
                self.request.sendall(b"HTTP/1.1 403 Not a server of this test\r\n\r\n")
                return
            try:
                onward = socket.create_connection((server.ip, server.port), _CONNECT_SECONDS)
            except OSError:
                self.request.sendall(b"HTTP/1.1 502 No connection\r\n\r\n")
                return
            with onward:
                onward.settimeout(None)
                onward.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
                self.request.sendall(b"HTTP/1.1 200 OK\r\n\r\n")
                self.server.converse(server, self.request, onward)


class FaultProxy(BackgroundServer):
    """It leads to the given servers alone. `meddler` is called with each Exchange, from many threads."""

    request_queue_size = 128

    def __init__(self, meddler, *servers):
        super().__init__((DESK_IP, 0), _Tunnel)
        self._meddler, self._own_faults = meddler, []
        self.servers = {f"{server.ip}:{server.port}": server for server in servers if server.ip != _LOOPBACK}
        self.forwarded = {str(server.port): server for server in servers if server.ip == _LOOPBACK}
        self.environment = {"HTTPS_PROXY": f"http://{DESK_IP}:{self.server_address[1]}"}

    def converse(self, server, inward, onward):
        if (authority := server.authority()) is None:
            return
        with authorities.as_server(authority, server.ip).wrap_socket(inward, server_side=True) as to_client:
            context = authorities.as_client(authority, to_client.getpeercert(binary_form=True))
            with context.wrap_socket(onward, server_hostname=server.ip) as to_server:
                client, upstream = Link(to_client), Link(to_server)
                while True:
                    self._meddler(Exchange(self, Request.read(server.name, client), client, upstream))

    def handle_error(self, *_):
        """To fedctl a bug here looks like one more reset, so it would go unnoticed."""
        self._own_faults.append(traceback.format_exc())

    def __exit__(self, *_):
        super().__exit__()
        assert not self._own_faults, self._own_faults[0]
