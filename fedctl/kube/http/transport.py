"""One try of one HTTP request: ApiClient, over connections that a deadline or Ctrl-C can cut."""

import contextlib
import http.client
import logging
import ssl
import threading
import time
from collections.abc import Iterator, Mapping
from contextvars import ContextVar
from typing import Any

import urllib3

from fedctl import __version__
from fedctl.kube.auth.credentials import Credentials
from fedctl.kube.auth.plugin import Credential
from fedctl.kube.auth.target import Target
from fedctl.kube.http.connect import Connector
from fedctl.kube.http.limits import Limit
from fedctl.kube.http.wire import Wire

log = logging.getLogger("fedctl.kube")

# A pooled connection serves one call after another, so it asks whose turn it is.
_limit_of_call: ContextVar[Limit] = ContextVar("limit_of_call")


def _connect(connector: Connector, context: ssl.SSLContext | None, _timeout: object) -> Wire:
    return Wire(connector.dial(context, _limit_of_call.get()), _limit_of_call.get)


class Transport:
    def __init__(self, target: Target, name: str) -> None:
        # Here, so that the time for the import counts against no request's deadline.
        from fedctl.kube.http.sessions import Sessions

        self.dialer = Connector(target, name)
        self.credentials = Credentials(target)
        self.answered = False
        # Unlike `answered`, this leaves out the errors of a load balancer with no server behind it.
        self.served = False
        self.away_since: float | None = None
        self.longest_outage = 0.0
        # Taken permanently by the first thread that warns.
        self.outage_warning = threading.Lock()
        self._sessions = Sessions(target, self.dialer, _connect)

    def note_away(self, now: float) -> None:
        """An outage lasts from the first failed call of any thread until one is served."""
        self.away_since = since = self.away_since or now
        self.longest_outage = max(self.longest_outage, now - since)

    def headers(self, credential: Credential, as_user: str = "") -> urllib3.HTTPHeaderDict:
        headers = self.credentials.headers(credential, as_user)
        # The server names the manager of a plain write after the text before the slash.
        headers["User-Agent"] = f"fedctl/{__version__}"
        return headers

    @contextlib.contextmanager
    def exchange(
        self,
        method: str,
        path: str,
        query: Mapping[str, str],
        headers: Mapping[str, str],
        body: Any,
        credential: Credential,
        limit: Limit,
        as_user: str = "",
    ) -> Iterator[urllib3.BaseHTTPResponse]:
        """The answer, with its body still to be read inside the block."""
        session = self._sessions.with_credential(credential)
        sent = self.headers(credential, as_user)
        sent.update(headers)
        started, status = time.monotonic(), "no answer"
        token = _limit_of_call.set(limit)
        try:
            answer = session.send(method, path, query, sent, body)
            self.answered, status = True, str(answer.status)
            if answer.status < 500 and answer.status != 429:
                self.served, self.away_since = True, None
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
            mark = " dryRun" if "dryRun" in query else ""
            log.debug("%s %s %s %.0f ms%s", method, path, status, (time.monotonic() - started) * 1000, mark)

    def extend(self, limit: Limit) -> None:
        """Within `exchange`: the limit for the rest of the answer."""
        _limit_of_call.set(limit)

    def dial(self, credential: Credential, limit: Limit) -> Wire:
        """A connection outside the pool, for another protocol to take over."""
        return Wire(
            self.dialer.dial(self._sessions.with_credential(credential).context, limit), lambda: limit
        )

    def close(self) -> None:
        self._sessions.close()


def _root_cause(error: BaseException) -> BaseException:
    """What the socket raised, from under the libraries' wrappers."""
    while not isinstance(error, OSError) and (inner := error.__cause__ or error.__context__):
        error = inner
    return error
