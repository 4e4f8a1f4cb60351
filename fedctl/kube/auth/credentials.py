"""What each request presents to the server, kept fresh."""

import base64
import json
import math
import threading
import time
from dataclasses import replace
from urllib.parse import quote

from urllib3 import HTTPHeaderDict

from fedctl.base.advice import advised_kubectl
from fedctl.base.documents import read_text
from fedctl.base.errors import InputError
from fedctl.base.objects import encode
from fedctl.kube.auth.plugin import Credential, run_plugin
from fedctl.kube.auth.target import Target
from fedctl.kube.errors import CredentialError
from fedctl.kube.http.limits import Limit

TOKEN_FILE_SECONDS = 60.0


class Credentials:
    """Any thread may ask; one at a time refreshes, and those who waited for it share the outcome."""

    def __init__(self, target: Target) -> None:
        self._target = target
        self._refreshing = threading.Lock()
        self._cached: Credential | None = None
        self._rejected: Credential | None = None
        self._failure: tuple[float, CredentialError] | None = None
        # As in kubectl, nothing secret is sent without TLS.
        self._anonymous = not target.server.lower().startswith("https:")
        # As in kubectl, credentials that are written out beat a plugin.
        written_out = target.token or target.token_file or target.username or target.cert_pem
        self._plugin = None if written_out else target.plugin

    def current(self, cancel: threading.Event) -> Credential:
        asked = time.monotonic()
        limit = Limit(math.inf, cancel)
        while not self._refreshing.acquire(timeout=limit.next_wait()):
            pass
        try:
            if self._cached is None or self._cached is self._rejected or time.time() >= self._cached.expires:
                if self._failure and self._failure[0] >= asked:
                    raise self._failure[1]
                try:
                    self._cached = self._fetch(cancel)
                except CredentialError as error:
                    self._failure = (time.monotonic(), error)
                    raise
            return self._cached
        finally:
            self._refreshing.release()

    def reject(self, credential: Credential) -> bool:
        """Forget what the server answered 401 to. True if asking again may give something else."""
        if self._anonymous or not (self._plugin or self._target.token_file):
            return False
        if self._cached is credential:
            self._rejected = credential
        return True

    def headers(self, credential: Credential, as_user: str = "") -> HTTPHeaderDict:
        target = self._target
        if as_user:
            # The kubeconfig's groups would lend their permissions to this other user.
            target = replace(target, as_user=as_user, as_groups=(), as_uid="", as_extra=())
        pairs = [
            ("Impersonate-User", target.as_user),
            ("Impersonate-Uid", target.as_uid),
            *(("Impersonate-Group", group) for group in target.as_groups),
            *((f"Impersonate-Extra-{quote(key, safe='')}", value) for key, value in target.as_extra),
        ]
        if credential.token:
            pairs.append(("Authorization", f"Bearer {credential.token.strip()}"))
        elif target.username and not self._anonymous:
            login = f"{target.username}:{target.password or ''}"
            pairs.append(("Authorization", f"Basic {encode(login)}"))
        headers = HTTPHeaderDict()
        for name, value in pairs:
            # The standard library would refuse it too, but quoting the value.
            if not value.isprintable():
                raise CredentialError(
                    f"the value for the {name} header has a line break or control character"
                )
            if value:
                headers.add(name, value.encode().decode("latin-1"))
        return headers

    def _fetch(self, cancel: threading.Event) -> Credential:
        target = self._target
        if self._anonymous:
            return Credential()
        if self._plugin:
            return run_plugin(self._plugin, target, cancel)
        token, expires = target.token, math.inf
        if target.token_file:
            token, expires = self._read_token_file(target.token_file), time.time() + TOKEN_FILE_SECONDS
        elif target.oidc_token and not token:
            token, expires = target.oidc_token, _expiry_of(target.oidc_token)
            if expires <= time.time():
                # Renewing uses up the refresh token, so it is left to kubectl, which stores the next one.
                raise CredentialError(
                    "the kubeconfig's OIDC id-token has expired",
                    next_step=f"run `{advised_kubectl('version', 'kubeconfig')}`, which renews it, "
                    "then this command again",
                )
        return Credential(token, target.cert_pem, target.key_pem, expires)

    def _read_token_file(self, path: str) -> str:
        try:
            token, problem = read_text(path).strip(), f"{path} is empty"
        except InputError as error:
            token, problem = "", error.cause
        known = token or (self._cached and self._cached.token) or self._target.token
        if not known:
            raise CredentialError(f"the kubeconfig's tokenFile gave no token: {problem}")
        return known


def _expiry_of(token: str) -> float:
    try:
        return float(json.loads(base64.urlsafe_b64decode(token.split(".")[1] + "=="))["exp"])
    except (ValueError, LookupError, TypeError, OverflowError, RecursionError):
        return math.inf
