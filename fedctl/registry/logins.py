"""The user's Docker logins. skopeo would miss `credsStore`, which is where Docker Desktop keeps them."""

import base64
import contextlib
import json
import os
import subprocess
from dataclasses import dataclass, field
from pathlib import Path

from fedctl.base.allowance import Allowance, parse_json
from fedctl.base.documents import read_text
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj, dig, encode
from fedctl.registry.names import DOCKER_HUB

_HUB_KEY = "https://index.docker.io/v1/"
_HUB_HOSTS = ("index.docker.io", "registry-1.docker.io")
_TOKEN_USER = "<token>"
# Long enough to unlock a keychain.
_HELPER_SECONDS = 120


@dataclass(frozen=True)
class Login:
    origin: str
    username: str
    secret: str = field(repr=False)

    @property
    def entry(self) -> Obj:
        """As config.json spells it."""
        if self.username == _TOKEN_USER:
            return {"auth": encode(f"{_TOKEN_USER}:"), "identitytoken": self.secret}
        return {"auth": encode(f"{self.username}:{self.secret}")}


def docker_directory() -> Path:
    return Path(os.environ.get("DOCKER_CONFIG") or Path.home() / ".docker")


def login_for(host: str) -> Login | None:
    """In Docker's order: the host's own helper, the general one, then the file itself."""
    path = docker_directory() / "config.json"
    config = _read_config(path)
    helper = _entry_for(host, config.get("credHelpers")) or config.get("credsStore")
    if helper and (login := _ask_helper(f"docker-credential-{helper}", host, path)):
        return login
    return _from_entry(_entry_for(host, config.get("auths")), host, path)


def _read_config(path: Path) -> Obj:
    text = read_text(path).strip() if path.exists() else ""
    with contextlib.suppress(ValueError):
        if isinstance(config := parse_json(text or "{}", Allowance(str(path))), dict):
            return config
    raise InputError(
        f"{path} is not a JSON object", next_step="fix it, or set DOCKER_CONFIG to another directory"
    )


def _host_of(key: str) -> str:
    host = key.rpartition("://")[2].partition("/")[0]
    return DOCKER_HUB if host in _HUB_HOSTS else host


def _entry_for(host: str, entries: object) -> object:
    if not isinstance(entries, dict):
        return None
    alike = (entry for key, entry in entries.items() if _host_of(key) == _host_of(host))
    return entries.get(host) or next(alike, None)


def _from_entry(entry: object, host: str, path: Path) -> Login | None:
    if token := dig(entry, "identitytoken"):
        return Login(str(path), _TOKEN_USER, str(token))
    username, password = dig(entry, "username", default=""), dig(entry, "password", default="")
    if auth := dig(entry, "auth"):
        try:
            username, password = base64.b64decode(auth).decode().split(":", 1)
        except (ValueError, TypeError):
            raise InputError(
                f"the login for {host} in {path} is not USER:PASSWORD in base64",
                next_step=f"docker login {host}",
            ) from None
    return Login(str(path), str(username), str(password)) if username else None


def _ask_helper(program: str, host: str, path: Path) -> Login | None:
    """What a helper prints is never quoted, since it may be the password."""
    key = _HUB_KEY if _host_of(host) == DOCKER_HUB else host
    try:
        done = subprocess.run(
            [program, "get"], input=key.encode(), capture_output=True, timeout=_HELPER_SECONDS
        )
    except OSError as error:
        raise FedctlError(
            f"cannot run the credential helper {program}, which {path} names: {error.strerror}",
            next_step="put it on PATH, or take it out of that file",
        ) from None
    except subprocess.TimeoutExpired:
        problem = f"did not answer within {_HELPER_SECONDS} s"
    else:
        if done.returncode and b"credentials not found" in (done.stdout + done.stderr).lower():
            return None
        problem = f"exited with {done.returncode}" if done.returncode else "did not answer with a login"
        with contextlib.suppress(ValueError, KeyError, TypeError):
            answer = json.loads(done.stdout)
            if not done.returncode:
                return (
                    Login(program, str(answer["Username"]), str(answer["Secret"]))
                    if answer["Secret"]
                    else None
                )
    raise FedctlError(
        f"the credential helper {program} {problem}", next_step=f"see why with `echo {key} | {program} get`"
    )
