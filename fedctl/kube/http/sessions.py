"""The `kubernetes` package's ApiClient, over connections that fedctl opens.

The package's own connections take a client key only from a file, and choose a proxy by other rules than kubectl's.
Importing it takes a tenth of a second, so this module is loaded only once there is a cluster to talk to.
"""

import ssl
import threading
from collections.abc import Callable, Mapping
from typing import Any

import urllib3
from kubernetes.client.api_client import ApiClient
from kubernetes.client.configuration import Configuration
from kubernetes.client.exceptions import ApiException
from urllib3.connection import HTTPConnection

from fedctl.kube.auth.plugin import Credential
from fedctl.kube.auth.target import Target
from fedctl.kube.http.connect import Connector
from fedctl.kube.http.tls import server_context

IDLE_CONNECTIONS = 32

Connect = Callable[[Connector, ssl.SSLContext | None, Any], Any]
"""Gives a socket, or a stand-in for one. The last argument is urllib3's timeout for connecting."""


def api_client(url: str, pool_manager: Any) -> ApiClient:
    client = ApiClient(Configuration(url, proxy="", no_proxy="", ignore_operation_servers=True))
    client.rest_client.pool_manager = pool_manager
    return client


class _Connection(HTTPConnection):
    def __init__(self, *args: Any, open_socket: Callable[[Any], Any], **options: Any) -> None:
        super().__init__(*args, **options)
        self._open_socket = open_socket

    def connect(self) -> None:
        self.sock = self._open_socket(self.timeout)


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection

    def __init__(self, connector: Connector, context: ssl.SSLContext | None, connect: Connect) -> None:
        super().__init__(
            connector.server.host,
            connector.server.port,
            maxsize=IDLE_CONNECTIONS,
            open_socket=lambda timeout: connect(connector, context, timeout),
        )
        self._connector = connector

    def urlopen(self, method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:  # type: ignore[override]
        headers = urllib3.HTTPHeaderDict(options.pop("headers"))
        headers["Host"] = self._connector.host
        # The URL of any other server stays absolute, and urllib3 refuses it.
        path = url.removeprefix(self._connector.origin)
        # A redirect would turn a write into a read, or carry the credentials elsewhere.
        return super().urlopen(method, path, headers=headers, retries=False, redirect=False, **options)


class Session:
    """The connections that were opened with one client certificate."""

    def __init__(
        self, target: Target, connector: Connector, credential: Credential, connect: Connect
    ) -> None:
        self.cert_pem = credential.cert_pem
        is_secure = connector.server.scheme == "https"
        self.context = server_context(target, credential.cert_pem, credential.key_pem) if is_secure else None
        self.pool = _Pool(connector, self.context, connect)
        self._client = api_client(connector.url, self.pool)

    def send(
        self, method: str, path: str, query: Mapping[str, str], headers: Mapping[str, str], body: Any
    ) -> urllib3.BaseHTTPResponse:
        """The answer, whatever its status, with its body unread."""
        # The headers go around this step, which would merge the repeated ones that name groups to impersonate.
        url = self._client.param_serialize(method, path, query_params=dict(query))[1]
        try:
            answer: urllib3.BaseHTTPResponse = self._client.call_api(method, url, headers, body).response
        except ApiException as error:
            # The package turns a failure of TLS into text.
            if isinstance(failure := error.__context__, urllib3.exceptions.SSLError):
                raise failure.args[0] from None
            raise
        return answer


class Sessions:
    """One session at a time, which ends when a credential plugin gives another certificate."""

    def __init__(self, target: Target, connector: Connector, connect: Connect) -> None:
        self._target, self._connector, self._connect = target, connector, connect
        self._current: Session | None = None
        self._changing = threading.Lock()

    def with_credential(self, credential: Credential) -> Session:
        with self._changing:
            if self._current is None or self._current.cert_pem != credential.cert_pem:
                self._end()
                self._current = Session(self._target, self._connector, credential, self._connect)
            return self._current

    def close(self) -> None:
        with self._changing:
            self._end()

    def _end(self) -> None:
        if self._current:
            self._current.pool.close()
        self._current = None
