"""Feeding bytes to a command in a Pod."""

import json
import time
from collections.abc import Iterable, Sequence

import websocket

from fedctl.base import invocation
from fedctl.base.objects import Ref
from fedctl.kube.client import Cluster
from fedctl.kube.errors import UploadError
from fedctl.kube.http.limits import Limit
from fedctl.kube.stream.streams import open_stream

_STDIN, _STDERR, _STATUS = 0, 2, 3
_STALL_SECONDS = 120


def feed(
    cluster: Cluster,
    pod: Ref,
    container: str,
    command: Sequence[str],
    pieces: Iterable[bytes],
    patience: float | None = None,
) -> None:
    """The protocol cannot close standard input, so the command must know how much to read.

    `patience` is for a command that works in silence for longer than a transfer may stall.
    """
    query = [
        ("container", container),
        ("stdin", "true"),
        ("stderr", "true"),
        *(("command", word) for word in command),
    ]
    said, status = b"", b""
    with open_stream(cluster, pod, "exec", query) as (stream, wire):
        progressed = time.monotonic()
        wire.limit = lambda: Limit(
            progressed + (patience or invocation.at_most(_STALL_SECONDS)), cluster.cancel
        )
        try:
            for piece in pieces:
                stream.send_binary(bytes([_STDIN]) + piece)
                progressed = time.monotonic()
            while not status and (message := stream.recv_data())[0] != websocket.ABNF.OPCODE_CLOSE:
                channel, data = message[1][:1], message[1][1:]
                said += data if channel == bytes([_STDERR]) else b""
                status = data if channel == bytes([_STATUS]) else b""
        except (OSError, websocket.WebSocketException) as error:
            said += f"the connection failed: {error or type(error).__name__}".encode()
    if not status or json.loads(status).get("status") != "Success":
        raise UploadError(f"cannot send a file to {pod}", details=[(said or status).decode(errors="replace")])
