"""One try of one HTTP request: urllib3, over connections that a deadline or Ctrl-C can cut."""

import contextlib
import http.client
import json
import logging
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any
from urllib.parse import quote, urlsplit

import urllib3
from urllib3.connection import HTTPConnection

from fedctl import __version__
from fedctl.kube.auth.credentials import Credentials
from fedctl.kube.auth.plugin import Credential
from fedctl.kube.auth.target import Target
from fedctl.kube.http.connect import Connector
from fedctl.kube.http.limits import Limit
from fedctl.kube.http.tls import server_context
from fedctl.kube.http.wire import Wire

IDLE_CONNECTIONS = 32

log = logging.getLogger("fedctl.kube")

# A pooled connection serves one call after another, so it asks whose turn it is.
_limit_of_call: ContextVar[Limit] = ContextVar("limit_of_call")


class _Connection(HTTPConnection):
    def __init__(self, *args: Any, dialer: Connector, context: ssl.SSLContext | None, **kwargs: Any) -> None:
        super().__init__(*args, **kwargs)
        self._connector = dialer
        self._context = context

    def connect(self) -> None:
        wire = self._connector.dial(self._context, _limit_of_call.get())
        wire.limit = _limit_of_call.get
        self.sock = wire


class _Pool(urllib3.HTTPConnectionPool):
    ConnectionCls = _Connection


class _Session:
    """The connections that were opened with one client certificate."""

    def __init__(self, target: Target, dialer: Connector, credential: Credential) -> None:
        server = dialer.server
        self.cert_pem = credential.cert_pem
        self.context = (
            server_context(target, credential.cert_pem, credential.key_pem)
            if server.scheme == "https"
            else None
        )
        self.pool = _Pool(
            server.host, server.port, maxsize=IDLE_CONNECTIONS, dialer=dialer, context=self.context
        )


class Transport:
    def __init__(self, target: Target, name: str) -> None:
        self.dialer = Connector(target, name)
        self.credentials = Credentials(target)
        self.answered = False
        # Unlike `answered`, this leaves out the errors of a load balancer with no server behind it.
        self.served = False
        # Taken permanently by the first thread that warns.
        self.outage_warning = threading.Lock()
        self._target = target
        self._session: _Session | None = None
        self._changing_session = threading.Lock()
        url = urlsplit(target.server)
        self.prefix = quote(url.path.rstrip("/"), safe="/%:@")
        self.host = self.dialer.server.address if url.port else self.dialer.server.address.rpartition(":")[0]

    def headers(self, credential: Credential, as_user: str = "") -> urllib3.HTTPHeaderDict:
        headers = self.credentials.headers(credential, as_user)
        # The server names the manager of a plain write after the text before the slash.
        headers["User-Agent"] = f"fedctl/{__version__}"
        return headers

    @contextlib.contextmanager
    def exchange(
        self,
        method: str,
        url: str,
        headers: Mapping[str, str],
        body: Any,
        credential: Credential,
        limit: Limit,
        as_user: str = "",
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """The answer, with its body still to be read inside the block."""
        session = self._session_for(credential)
        sent = self.headers(credential, as_user)
        sent.update({**headers, "Host": self.host})
        started, status = time.monotonic(), "no answer"
        token = _limit_of_call.set(limit)
        try:
            answer = session.pool.urlopen(
                method,
                self.prefix + url,
                body if isinstance(body, bytes | str | None) else json.dumps(body),
                sent,
                retries=False,
                # A redirect would turn a write into a read, or carry the credentials elsewhere.
                redirect=False,
                timeout=None,
                preload_content=False,
            )
            self.answered, status = True, str(answer.status)
            self.served = self.served or (answer.status < 500 and answer.status != 429)
            try:
                yield answer
            finally:
                # A connection that was read to the end is back in the pool already; any other is cut.
                answer.close()
                answer.release_conn()
        except (urllib3.exceptions.HTTPError, http.client.HTTPException, OSError) as error:
            raise self.dialer.explain(_root_cause(error)) from None
        finally:
            _limit_of_call.reset(token)
            path, _, query = url.partition("?")
            mark = " dryRun" if "dryRun=All" in query else ""
            log.debug("%s %s %s %.0f ms%s", method, path, status, (time.monotonic() - started) * 1000, mark)

    def extend(self, limit: Limit) -> None:
        """Within `exchange`: the limit for the rest of the answer."""
        _limit_of_call.set(limit)

    def dial(self, credential: Credential, limit: Limit) -> Wire:
        """A connection outside the pool, for another protocol to take over."""
        return self.dialer.dial(self._session_for(credential).context, limit)

    def close(self) -> None:
        with self._changing_session:
            session, self._session = self._session, None
        if session:
            session.pool.close()

    def _session_for(self, credential: Credential) -> _Session:
        with self._changing_session:
            if self._session is None or self._session.cert_pem != credential.cert_pem:
                if self._session:
                    self._session.pool.close()
                self._session = _Session(self._target, self.dialer, credential)
            return self._session


def _root_cause(error: BaseException) -> BaseException:
    """What the socket raised, from under the libraries' wrappers."""
    while not isinstance(error, OSError) and (inner := error.__cause__ or error.__context__):
        error = inner
    return error
