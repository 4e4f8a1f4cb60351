"""etcd's HTTP gateway, reached through a port-forward."""

import base64
import contextlib
import hashlib
import json
import threading
import time
from collections.abc import Iterator
from dataclasses import replace

from fedctl.base.objects import Obj, encode
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import BrokenSnapshotError, TlsError, UnreachableError
from fedctl.kube.http.limits import Limit
from fedctl.kube.http.retry import TRANSIENT_SECONDS
from fedctl.kube.http.transient import retry_transient
from fedctl.kube.stream.tunnel import Tunnel

_PORT = 2379
_DIGEST_BYTES = 32
_SILENCE_SECONDS = 60
_READ_BYTES = 2**18


class Etcd:
    def __init__(self, gateway: Cluster) -> None:
        self._gateway = gateway

    def call(self, path: str, body: Obj | None = None, *, timeout: float = 5) -> Obj:
        answer: Obj = self._gateway.request(
            "POST", f"/v3/{path}", body=body or {}, timeout=timeout, retry_for=TRANSIENT_SECONDS
        ).json()
        return answer

    def _range(self, prefix: str, options: Obj) -> Iterator[tuple[str, Obj]]:
        """`prefix` ends with a slash."""
        start, end = prefix.encode(), encode(prefix.removesuffix("/") + "0")
        while True:
            page = self.call("kv/range", {"key": encode(start), "range_end": end} | options, timeout=60)
            for entry in page.get("kvs", []):
                key = base64.b64decode(entry["key"])
                start = key + b"\0"
                yield key.decode(), entry
            if not page.get("more"):
                return

    def entries(self, prefix: str) -> Iterator[tuple[str, bytes]]:
        """The keys under it, and their values as they are stored."""
        for key, entry in self._range(prefix, {"limit": 100}):
            yield key, base64.b64decode(entry.get("value", ""))

    def revisions(self, prefix: str) -> Iterator[tuple[str, str]]:
        """The keys under it, and the revision at which each was last written."""
        for key, entry in self._range(prefix, {"limit": 5000, "keys_only": True}):
            yield key, entry["mod_revision"]

    def _messages(self) -> Iterator[Obj]:
        transport, cancel = self._gateway.transport, self._gateway.cancel

        def limit() -> Limit:
            return Limit(time.monotonic() + _SILENCE_SECONDS, cancel)

        headers = {"Content-Type": "application/json"}
        credential = transport.credentials.current(cancel)
        with transport.exchange(
            "POST", "/v3/maintenance/snapshot", {}, headers, {}, credential, limit()
        ) as answer:
            unfinished = b""
            while chunk := answer.read1(_READ_BYTES):
                *lines, unfinished = (unfinished + chunk).split(b"\n")
                yield from map(_result, lines)
                transport.extend(limit())
            if unfinished.strip():
                yield _result(unfinished)

    def snapshot(self) -> tuple[int, Iterator[bytes]]:
        """Its size and its bytes. Their end raises unless they match the digest that etcd appends."""

        def begin() -> tuple[Obj, Iterator[Obj]]:
            messages = self._messages()
            return next(messages, {}), messages

        first, messages = retry_transient(self._gateway, begin)
        head = base64.b64decode(first.get("blob", ""))
        size = len(head) + int(first.get("remaining_bytes", 0)) + _DIGEST_BYTES

        def pieces() -> Iterator[bytes]:
            digest, latest, count = hashlib.sha256(), head, len(head)
            try:
                for message in messages:
                    digest.update(latest)
                    yield latest
                    latest = base64.b64decode(message.get("blob", ""))
                    count += len(latest)
            except UnreachableError as error:
                raise BrokenSnapshotError("etcd's snapshot broke off", details=[error.cause]) from None
            if count != size or latest != digest.digest():
                raise BrokenSnapshotError("etcd's snapshot broke off or does not match its digest")
            yield latest

        return size, pieces()


def _result(line: bytes) -> Obj:
    try:
        result: Obj = json.loads(line)["result"]
    except (ValueError, LookupError, TypeError):
        raise BrokenSnapshotError(
            "etcd sent no snapshot", details=[line[:200].decode(errors="replace")]
        ) from None
    return result


@contextlib.contextmanager
def open_etcd(
    host: Cluster, namespace: str, pod: str, credentials: Target, cancel: threading.Event
) -> Iterator[Etcd]:
    """Without a CA among the credentials, it speaks plain HTTP inside the port-forward."""
    scheme = "https" if credentials.ca_pem else "http"
    with (
        Tunnel(host, namespace, lambda: pod, _PORT) as tunnel,
        Cluster(replace(credentials, server=f"{scheme}://127.0.0.1:{tunnel.port}"), pod, cancel) as gateway,
    ):
        # The address is the tunnel's own, so a connection that fails was not misdirected, and is worth a retry.
        gateway.transport.answered = True
        try:
            yield Etcd(gateway)
        except UnreachableError as error:
            if tunnel.last_error and not isinstance(error, TlsError):
                raise UnreachableError(f"cannot reach {pod}: {tunnel.last_error}") from None
            raise
