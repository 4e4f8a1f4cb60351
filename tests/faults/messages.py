"""Just enough HTTP/1.1 to pass requests and answers on unchanged, and to tell which requests are writes."""

import json
import re
import select
from dataclasses import dataclass
from functools import cached_property
from urllib.parse import parse_qs, urlsplit

CHUNK = 65536
# etcd's gateway takes every call as a POST.
# A snapshot changes nothing there, but fedctl has a file half written while it arrives.
_CHANGING_ETCD = re.compile(
    r"/v3/(cluster/member/(?!list)|kv/compaction|maintenance/(defragment|transfer|snapshot))"
)
_CHANGING = ("POST", "PUT", "PATCH", "DELETE")


class Link:
    """A socket with a buffer that `readable` can see into. The other side's closing is a ConnectionError."""

    def __init__(self, connection):
        self.socket, self.send, self._buffer = connection, connection.sendall, b""

    def read_some(self, most=CHUNK):
        if not self._buffer:
            self._fill()
        data, self._buffer = self._buffer[:most], self._buffer[most:]
        return data

    def read(self, count):
        data = bytearray()
        while len(data) < count:
            data += self.read_some(count - len(data))
        return bytes(data)

    def read_through(self, end):
        while end not in self._buffer:
            self._fill()
        return self.read(self._buffer.index(end) + len(end))

    def _fill(self):
        if not (data := self.socket.recv(CHUNK)):
            raise ConnectionResetError
        self._buffer += data

    def has_unread_data(self):
        return bool(self._buffer or getattr(self.socket, "pending", int)())


def readable(links, timeout=None):
    if waiting := [link for link in links if link.has_unread_data()]:
        return waiting
    # `select.select` fails on a descriptor above 1023.
    poller = select.poll()
    for link in links:
        poller.register(link.socket, select.POLLIN)
    ready = dict(poller.poll(None if timeout is None else timeout * 1000))
    return [link for link in links if link.socket.fileno() in ready]


class Head:
    def __init__(self, link):
        self.raw = link.read_through(b"\r\n\r\n")
        first, *lines = self.raw.decode("latin-1").strip().split("\r\n")
        self.words = first.split(" ")
        self.headers = {
            name.lower(): value.strip() for name, _, value in (line.partition(":") for line in lines)
        }


def body_pieces(head, link):
    """The body as it arrives, with the framing of its chunks."""
    if head.headers.get("transfer-encoding") != "chunked":
        yield link.read(int(head.headers.get("content-length", 0)))
        return
    size = None
    while size != 0:
        line = link.read_through(b"\r\n")
        size = int(line, 16)
        yield line + link.read(size + 2)


@dataclass(frozen=True)
class Request:
    server: str
    method: str
    target: str
    head: bytes
    body: bytes

    @classmethod
    def read(cls, server, link):
        head = Head(link)
        return cls(server, *head.words[:2], head.raw, b"".join(body_pieces(head, link)))

    @property
    def path(self):
        return urlsplit(self.target).path

    @cached_property
    def query(self):
        return {name: values[0] for name, values in parse_qs(urlsplit(self.target).query).items()}

    @property
    def is_watch(self):
        return "watch" in self.query

    @property
    def is_upload(self):
        return self.path.endswith("/exec")

    @property
    def is_write(self):
        """Reviews and dry runs store nothing, and the lock's renewals come by the clock."""
        if self.server == "etcd":
            return bool(_CHANGING_ETCD.match(self.path)) or b"DEACTIVATE" in self.body
        stores = self.method in _CHANGING and "dryRun" not in self.query and not self.path.endswith("reviews")
        return stores and not self._renews_a_lease()

    def _renews_a_lease(self):
        if self.method != "PUT" or "/leases/" not in self.path:
            return False
        spec = json.loads(self.body)["spec"]
        return "acquireTime" in spec and spec.get("renewTime") != spec["acquireTime"]

    def __str__(self):
        name = ""
        if self.method == "POST" and self.server != "etcd":
            metadata = json.loads(self.body).get("metadata", {})
            name = "/" + (metadata.get("name") or metadata.get("generateName", ""))
        return f"{self.server}: {self.method} {self.path}{name}"


def status_of(code, reason):
    """As the API server words a failure."""
    failure = {"status": "Failure", "code": code, "reason": reason, "message": "injected by the fault proxy"}
    return {"apiVersion": "v1", "kind": "Status"} | failure


def answer(code, content, *headers):
    body = json.dumps(content).encode() + b"\n"
    lines = [f"HTTP/1.1 {code} Injected", "Content-Type: application/json", f"Content-Length: {len(body)}"]
    return "\r\n".join([*lines, *headers, "", ""]).encode() + body
