"""Running a kubeconfig's credential plugin."""

import contextlib
import json
import math
import os
import subprocess
import sys
import threading
import time
from dataclasses import dataclass, field
from datetime import datetime
from typing import Any

from fedctl.base import invocation
from fedctl.base.objects import Obj, dig, encode
from fedctl.kube.auth.target import Plugin, Target
from fedctl.kube.errors import CredentialError
from fedctl.kube.http.limits import Limit

TIME_LIMIT_SECONDS = 60.0
# Someone may have to log in through a browser.
INTERACTIVE_TIME_LIMIT_SECONDS = 300.0


@dataclass(frozen=True)
class Credential:
    token: str | None = field(default=None, repr=False)
    cert_pem: str | None = field(default=None, repr=False)
    key_pem: str | None = field(default=None, repr=False)
    # In seconds of `time.time`.
    expires: float = math.inf


def run_plugin(plugin: Plugin, target: Target, cancel: threading.Event) -> Credential:
    interactive = plugin.interactive_mode != "Never" and sys.stdin is not None and sys.stdin.isatty()
    if plugin.interactive_mode == "Always" and not interactive:
        raise _failure(plugin, "needs a terminal, and standard input is not one")
    spec: Obj = {"interactive": interactive}
    if plugin.provide_cluster_info:
        spec["cluster"] = _cluster_info(plugin, target)
    request = json.dumps({"apiVersion": plugin.api_version, "kind": "ExecCredential", "spec": spec})
    with invocation.current().without_spinners():
        return _read_answer(plugin, _run(plugin, request, interactive, cancel))


def _failure(plugin: Plugin, problem: str, said: bytes | None = None) -> CredentialError:
    lines = (said or b"").decode(errors="replace").strip().splitlines()
    return CredentialError(f"the credential plugin {plugin.command} {problem}", details=lines[-20:])


def _cluster_info(plugin: Plugin, target: Target) -> Obj:
    info = {
        "server": target.server,
        "tls-server-name": target.tls_server_name,
        "insecure-skip-tls-verify": target.insecure,
        "certificate-authority-data": encode(target.ca_pem or ""),
        "proxy-url": target.proxy_url,
        "config": plugin.cluster_config,
    }
    return {key: value for key, value in info.items() if value}


def _run(plugin: Plugin, request: str, interactive: bool, cancel: threading.Event) -> bytes:
    try:
        process = subprocess.Popen(
            [plugin.command, *plugin.args],
            env={**os.environ, **dict(plugin.env), "KUBERNETES_EXEC_INFO": request},
            stdin=None if interactive else subprocess.DEVNULL,
            stdout=subprocess.PIPE,
            # On a terminal, someone may need to see a login prompt as it appears.
            stderr=None if interactive or (sys.stderr and sys.stderr.isatty()) else subprocess.PIPE,
        )
    except FileNotFoundError:
        raise _failure(plugin, "was not found", plugin.install_hint.encode()) from None
    except OSError as error:
        raise _failure(plugin, f"cannot be run: {error.strerror}") from None
    except ValueError:
        raise _failure(plugin, "cannot be run: its args or env are malformed") from None
    seconds = INTERACTIVE_TIME_LIMIT_SECONDS if interactive else TIME_LIMIT_SECONDS
    limit = Limit(time.monotonic() + seconds, cancel)
    said: bytes | None = None
    with process, contextlib.ExitStack() as cleanup:
        cleanup.callback(process.kill)
        while True:
            had_exited = process.poll() is not None
            try:
                answer, said = process.communicate(timeout=limit.next_wait())
                break
            except subprocess.TimeoutExpired as unfinished:
                answer, said = unfinished.stdout or b"", unfinished.stderr
                # A browser that the plugin opened can keep the pipes open long after it.
                if had_exited:
                    break
            except TimeoutError:
                raise _failure(plugin, f"did not finish within {seconds:g} s", said) from None
    if process.returncode:
        raise _failure(plugin, f"failed with exit code {process.returncode}", said)
    return answer


def _read_answer(plugin: Plugin, output: bytes) -> Credential:
    """The output is never quoted: even when malformed, it may hold a token."""
    answer: Any = None
    with contextlib.suppress(ValueError):
        answer = json.loads(output)
    if dig(answer, "kind") != "ExecCredential":
        raise _failure(plugin, "did not print an ExecCredential in JSON")
    if answer.get("apiVersion") != plugin.api_version:
        raise _failure(plugin, f"did not answer in {plugin.api_version}, which the kubeconfig asks for")
    token, cert, key, expiry = values = [
        dig(answer, "status", name) or None
        for name in ("token", "clientCertificateData", "clientKeyData", "expirationTimestamp")
    ]
    if not all(isinstance(value, str | None) for value in values):
        raise _failure(plugin, "printed a status whose values are not text")
    if bool(cert) != bool(key) or not (token or cert):
        raise _failure(plugin, "gave neither a token nor a certificate with its key")
    try:
        expires = datetime.fromisoformat(expiry).timestamp() if expiry else math.inf
    except ValueError:
        raise _failure(plugin, "gave an expirationTimestamp that is not a time") from None
    return Credential(token, cert, key, expires)
