"""Opening a connection to a server, directly or through a proxy."""

import contextlib
import http.client
import os
import socket
import ssl
from concurrent.futures import Future, wait
from urllib.parse import quote, urlsplit

from fedctl.base.objects import encode
from fedctl.base.parallel import start_thread
from fedctl.kube.auth.target import Target
from fedctl.kube.errors import TlsError, UnreachableError
from fedctl.kube.http.limits import Limit
from fedctl.kube.http.proxy import Endpoint, proxy_for
from fedctl.kube.http.tls import proxy_context
from fedctl.kube.http.wire import with_tls

CONNECT_SECONDS = 10.0
# Each of a host's addresses is tried for this long, so that a dead IPv6 route leaves time for IPv4.
_ADDRESS_SECONDS = 4.0
_TRUST_ADVICE = (
    "set SSL_CERT_FILE to a PEM file with the server's CA certificate, or add certificate-authority to the "
    "kubeconfig; unlike kubectl, fedctl does not read the macOS keychain"
)


class NotConnectedError(UnreachableError):
    """No connection came about, so nothing was sent."""


class DroppedError(UnreachableError):
    """A connection was cut or fell silent; a request on it may have been applied."""


class _ProxyRefusedError(Exception):
    pass


class Connector:
    """Connects to one server, and explains what went wrong on the way."""

    def __init__(self, target: Target, name: str) -> None:
        self.server = Endpoint.parse(target.server, f"the address of the {name}", ("https", "http"))
        given = urlsplit(target.server)
        self.host = self.server.address if given.port else self.server.address.rpartition(":")[0]
        self.prefix = quote(given.path.rstrip("/"), safe="/%:@")
        self.origin = f"{self.server.scheme}://{self.host}"
        self.url = self.origin + self.prefix
        self._target = target
        self._tls_name = self.server.host
        if name_in_certificate := target.tls_server_name:
            host = f"[{name_in_certificate}]" if ":" in name_in_certificate else name_in_certificate
            self._tls_name = Endpoint.parse(f"https://{host}", "the kubeconfig's tls-server-name").host
        self._proxy = proxy_for(self.server, target.proxy_url)
        through = f" through the proxy {self._proxy.address}" if self._proxy else ""
        self._place = f"the {name} at {self.server.scheme}://{self.server.address}{through}"

    def dial(self, context: ssl.SSLContext | None, limit: Limit) -> socket.socket:
        """A name lookup or a handshake cannot be cancelled, so it runs in a thread that can be left behind."""
        connecting, opened = limit.at_most(CONNECT_SECONDS), Future[socket.socket]()

        def connect() -> None:
            try:
                opened.set_result(self._open(context))
            except BaseException as error:
                opened.set_exception(error)

        try:
            connecting.next_wait()
            start_thread(connect, "connect")
            while not opened.done():
                wait([opened], connecting.next_wait())
            return opened.result()
        except BaseException as error:
            opened.add_done_callback(lambda late: None if late.exception() else late.result().close())
            if isinstance(error, ssl.SSLError | ConnectionResetError | BrokenPipeError):
                raise self.explain(error) from None
            if isinstance(error, OSError | _ProxyRefusedError):
                raise NotConnectedError(f"cannot reach {self._place}: {_in_plain_words(error)}") from None
            raise

    def _open(self, context: ssl.SSLContext | None) -> socket.socket:
        proxy, server = self._proxy, self.server
        with contextlib.ExitStack() as on_failure:
            if proxy and proxy.scheme.startswith("socks"):
                connected = _through_socks_proxy(proxy, server)
            else:
                first = proxy or server
                connected = socket.create_connection((first.host, first.port), _ADDRESS_SECONDS)
            on_failure.callback(lambda: connected.close())
            connected.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)
            connected.setsockopt(socket.SOL_SOCKET, socket.SO_KEEPALIVE, 1)
            connected.settimeout(CONNECT_SECONDS)
            if proxy and proxy.scheme == "https":
                connected = with_tls(connected, proxy_context(self._target), proxy.host)
            if proxy and proxy.scheme.startswith("http"):
                _ask_for_tunnel(connected, proxy, server)
            if context:
                connected = with_tls(connected, context, self._tls_name)
            on_failure.pop_all()
        return connected

    def explain(self, error: BaseException) -> UnreachableError:
        """The error for a failure on an open connection."""
        if isinstance(error, ssl.SSLCertVerificationError):
            advice = _TRUST_ADVICE if _is_from_unknown_authority(error) and not self._target.ca_pem else None
            return TlsError(f"cannot trust {self._place}: {_certificate_problem(error)}", next_step=advice)
        if isinstance(error, ssl.SSLError):
            reason = str(getattr(error, "reason", "")).lower().replace("_", " ")
            if "certificate" in reason or "unknown ca" in reason:
                return TlsError(f"{self._place} does not accept the client certificate ({reason})")
            if any(sign in reason for sign in ("version", "protocol", "record layer", "handshake failure")):
                return TlsError(f"cannot agree on TLS with {self._place} ({reason}); check the address")
        return DroppedError(f"no answer from {self._place}: {_in_plain_words(error)}")


def _is_from_unknown_authority(error: ssl.SSLCertVerificationError) -> bool:
    signs = ("issuer", "self-signed", "self signed", "signature failure")
    return any(sign in error.verify_message for sign in signs)


def _certificate_problem(error: ssl.SSLCertVerificationError) -> str:
    problem = error.verify_message.rstrip(".")
    if _is_from_unknown_authority(error):
        return f"its certificate is not signed by the expected authority ({problem})"
    return problem


def _in_plain_words(error: BaseException) -> str:
    if isinstance(error, _ProxyRefusedError):
        return str(error)
    if isinstance(error, socket.gaierror):
        return "the host name does not resolve"
    if isinstance(error, TimeoutError):
        return "timed out"
    if isinstance(error, OSError) and error.errno and not isinstance(error, ssl.SSLError):
        return os.strerror(error.errno).lower()
    return "the connection was closed"


def _ask_for_tunnel(connected: socket.socket, proxy: Endpoint, server: Endpoint) -> None:
    """A WebSocket needs a tunnel even to a plain HTTP server, for which urllib3's ProxyManager opens none."""
    login = (
        {"Proxy-Authorization": f"Basic {encode(f'{proxy.username}:{proxy.password}')}"}
        if proxy.username
        else {}
    )
    asking = http.client.HTTPConnection(server.host, server.port)
    asking.sock = connected
    asking.request("CONNECT", server.address, headers={"Host": server.address, **login})
    with http.client.HTTPResponse(connected, method="CONNECT") as answer:
        try:
            answer.begin()
        except (http.client.BadStatusLine, http.client.LineTooLong) as error:
            if isinstance(error, ConnectionResetError):
                raise
            raise _ProxyRefusedError("the proxy's answer is not HTTP") from None
    if answer.status // 100 != 2:
        raise _ProxyRefusedError(f"the proxy answered {f'{answer.status} {answer.reason}'[:80]!r}")


def _through_socks_proxy(proxy: Endpoint, server: Endpoint) -> socket.socket:
    """The proxy resolves the name, as it does for kubectl."""
    import socks

    try:
        connected: socket.socket = socks.create_connection(
            (server.host, server.port),
            CONNECT_SECONDS,
            proxy_type=socks.SOCKS5,
            proxy_addr=proxy.host,
            proxy_port=proxy.port,
            proxy_username=proxy.username or None,
            proxy_password=proxy.password or None,
        )
    except socks.ProxyError as error:
        cause = error.socket_err or error
        if not isinstance(cause, socks.ProxyError):
            raise cause from None
        raise _ProxyRefusedError(f"the proxy did not connect (SOCKS5: {cause.msg})") from None
    return connected
