"""Opening a WebSocket to a Pod's subresource."""

import contextlib
import threading
import time
from collections.abc import Iterator, Mapping, Sequence
from urllib.parse import urlencode

import websocket

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref
from fedctl.kube.auth.plugin import Credential
from fedctl.kube.client import Cluster
from fedctl.kube.http.limits import Limit
from fedctl.kube.http.response import Response
from fedctl.kube.http.transient import retry_transient
from fedctl.kube.http.transport import log
from fedctl.kube.http.wire import Wire
from fedctl.kube.paths import path_of

Query = Mapping[str, str] | Sequence[tuple[str, str]]

OPEN_SECONDS = 15.0
PING_SECONDS = 5.0
_PROTOCOL = "v4.channel.k8s.io"


@contextlib.contextmanager
def open_stream(
    cluster: Cluster, pod: Ref, subresource: str, query: Query
) -> Iterator[tuple[websocket.WebSocket, Wire]]:
    """The stream and the connection under it, whose limit is the caller's to replace.

    The `kubernetes` package's own streams buffer without bound, and connect by other rules than its requests.
    """
    with contextlib.ExitStack() as stack:
        opened = retry_transient(
            cluster, lambda: stack.enter_context(_opened(cluster, pod, subresource, query))
        )
        closed = threading.Event()
        stack.callback(closed.set)
        threading.Thread(target=_keep_alive, args=(opened[0], closed), name="ping", daemon=True).start()
        yield opened


def _keep_alive(stream: websocket.WebSocket, closed: threading.Event) -> None:
    """A load balancer may drop a connection after 20 s of silence. Whoever reads the stream sees any failure."""
    with contextlib.suppress(OSError, ValueError, websocket.WebSocketException, FedctlError):
        while not closed.wait(PING_SECONDS):
            stream.ping()


@contextlib.contextmanager
def _opened(
    cluster: Cluster, pod: Ref, subresource: str, query: Query
) -> Iterator[tuple[websocket.WebSocket, Wire]]:
    transport = cluster.transport
    path = f"{path_of(pod)}/{subresource}"
    for may_refresh in (True, False):
        credential = transport.credentials.current(cluster.cancel)
        limit = Limit(time.monotonic() + OPEN_SECONDS, cluster.cancel)
        with contextlib.closing(transport.dial(credential, limit)) as wire:
            outcome = _upgrade(cluster, wire, credential, path, query)
            if not isinstance(outcome, Response):
                yield outcome, wire
                return
        if not (outcome.status == 401 and may_refresh and transport.credentials.reject(credential)):
            raise outcome.refusal(f"open {subresource} on {pod}")


def _upgrade(
    cluster: Cluster, wire: Wire, credential: Credential, path: str, query: Query
) -> websocket.WebSocket | Response:
    transport = cluster.transport
    # This library sends headers as UTF-8, where http.client sends Latin-1.
    headers = [
        f"{name}: {value.encode('latin-1').decode()}" for name, value in transport.headers(credential).items()
    ]
    stream = websocket.WebSocket(skip_utf8_validation=True)
    started, status = time.monotonic(), 101
    try:
        stream.connect(  # type: ignore[no-untyped-call]
            f"ws://{transport.dialer.host}{transport.dialer.prefix}{path}?{urlencode(query)}",
            socket=wire,
            host=transport.dialer.host,
            header=headers,
            subprotocols=[_PROTOCOL],
            suppress_origin=True,
            redirect_limit=0,
        )
    except websocket.WebSocketBadStatusException as refusal:
        status = refusal.status_code
        return Response(status, {}, refusal.resp_body or b"", cluster.name)
    except (OSError, websocket.WebSocketException) as error:
        status = 0
        raise transport.dialer.explain(error) from None
    finally:
        log.debug("GET %s %s %.0f ms", path, status or "no answer", (time.monotonic() - started) * 1000)
    return stream
