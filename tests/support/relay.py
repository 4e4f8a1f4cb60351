"""A second way to one lab address: a plain TCP relay, or an HTTP proxy that knows only CONNECT."""

import contextlib
import select
import socket
import socketserver
import ssl
import tempfile
import threading
from datetime import timedelta

from fedctl.cert import issue, pem
from fedctl.cert.pki import issue_pair
from fedctl.cert.table import Leaf


def _shuttle(first, second, idle_seconds):
    while readable := select.select([first, second], [], [], idle_seconds)[0]:
        for source in readable:
            if not (data := source.recv(65536)):
                return
            (second if source is first else first).sendall(data)


class _Handler(socketserver.StreamRequestHandler):
    def handle(self):
        relay = self.server
        if relay.is_proxy:
            relay.asked_for.append(self.rfile.readline().split()[1].decode())
            while self.rfile.readline().strip():
                pass
            self.wfile.write(b"HTTP/1.1 200 OK\r\n\r\n")
        with contextlib.suppress(OSError), socket.create_connection(relay.destination) as onward:
            _shuttle(self.request, onward, relay.idle_seconds)


class BackgroundServer(socketserver.ThreadingTCPServer):
    """It serves for as long as its `with` block lasts."""

    daemon_threads = True

    def use_tls(self):
        """Returns the certificate of a new CA, which has signed this server's."""
        authority, names = issue.new_authority("private", issue.new_key()), [self.server_address[0]]
        pair = issue_pair(Leaf("server", "ca", "server", "server"), authority, timedelta(days=1), names)
        context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
        with tempfile.NamedTemporaryFile("w") as file:
            print(*pair.values(), sep="", file=file, flush=True)
            context.load_cert_chain(file.name)
        self.socket = context.wrap_socket(self.socket, server_side=True)
        return pem.certificate_text(authority.certificate)

    def __enter__(self):
        threading.Thread(target=self.serve_forever, args=(0.05,), daemon=True).start()
        return self

    def __exit__(self, *_):
        self.shutdown()
        self.server_close()


class Relay(BackgroundServer):
    """Whatever a client asks for, it leads to `destination` alone."""

    def __init__(self, ip, destination, *, is_proxy=False, idle_seconds=None):
        super().__init__((ip, 0), _Handler)
        self.idle_seconds = idle_seconds
        self.destination, self.is_proxy, self.asked_for = destination, is_proxy, []
        self.address = f"{ip}:{self.server_address[1]}"
