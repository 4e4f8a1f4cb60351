"""An ApiClient for another program's use, with a Cluster's address, trust, proxy and credentials."""

import math
import socket
import ssl
import threading
from typing import Any

import urllib3
from kubernetes.client.api_client import ApiClient

from fedctl.kube.auth.plugin import Credential
from fedctl.kube.client import Cluster
from fedctl.kube.http.connect import Connector
from fedctl.kube.http.limits import Limit
from fedctl.kube.http.sessions import Sessions, api_client

__all__ = ["ApiClient", "lend_client"]


def lend_client(cluster: Cluster, path: str = "") -> ApiClient:
    """For the API under `path`. The caller closes it.

    It keeps the package's User-Agent. With fedctl's, the server would record fedctl as the manager of what the
    program writes, and fedctl would take those objects for its own.
    """
    return api_client(cluster.transport.dialer.url + path, _Authenticating(cluster))


def _connect(connector: Connector, context: ssl.SSLContext | None, timeout: float | None) -> socket.socket:
    """An ordinary socket, on which the package's `_request_timeout` and `Watch.stop` work as they usually do."""
    connected = connector.dial(context, Limit(math.inf, threading.Event()).at_most(timeout or math.inf))
    connected.settimeout(timeout)
    return connected


class _Authenticating(urllib3.PoolManager):
    """Adds the credentials to each request as it leaves, so that they stay fresh and out of the Configuration."""

    def __init__(self, cluster: Cluster) -> None:
        super().__init__()
        self._credentials, self._cancel = cluster.transport.credentials, cluster.cancel
        self._sessions = Sessions(cluster.target, cluster.transport.dialer, _connect)

    def urlopen(self, method: str, url: str, **options: Any) -> urllib3.BaseHTTPResponse:  # type: ignore[override]
        def send(credential: Credential) -> urllib3.BaseHTTPResponse:
            headers = self._credentials.headers(credential)
            headers.update(options["headers"])
            pool = self._sessions.with_credential(credential).pool
            return pool.urlopen(method, url, **options | {"headers": headers})

        answer = send(credential := self._credentials.current(self._cancel))
        if answer.status == 401 and self._credentials.reject(credential):
            answer.drain_conn()
            return send(self._credentials.current(self._cancel))
        return answer

    def clear(self) -> None:
        self._sessions.close()
