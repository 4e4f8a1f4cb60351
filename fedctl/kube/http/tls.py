"""TLS settings that accept the servers kubectl accepts, with no key left on disk."""

import contextlib
import os
import re
import shutil
import ssl
import tempfile
from collections.abc import Iterator
from pathlib import Path
from typing import IO

from fedctl.base.errors import InputError
from fedctl.kube.auth.target import Target

_CERTIFICATE = re.compile(r"-----BEGIN CERTIFICATE-----[A-Za-z0-9+/=\s]+-----END CERTIFICATE-----")
_OPEN_FILES = Path("/proc/self/fd")
_SHARED_MEMORY = "/dev/shm"
_AMPLE_BYTES = 2**20


def server_context(target: Target, cert_pem: str | None, key_pem: str | None) -> ssl.SSLContext:
    context = _context()
    if target.insecure:
        context.check_hostname = False
        context.verify_mode = ssl.CERT_NONE
    elif target.ca_pem:
        _trust(context, target.ca_pem, target.server)
    else:
        context.load_default_certs()
    if cert_pem:
        try:
            with _briefly_a_file(f"{cert_pem}\n{key_pem or ''}\n".encode()) as path:
                # Without a password to try, OpenSSL would ask for one on the terminal.
                context.load_cert_chain(path, password="")
        except ssl.SSLError as error:
            mismatch = error.reason in ("KEY_VALUES_MISMATCH", "NO_CERTIFICATE_ASSIGNED")
            problem = "do not belong together" if mismatch else "are not usable, unencrypted PEM"
            raise InputError(f"the client certificate and key for {target.server} {problem}") from None
    return context


def proxy_context(target: Target) -> ssl.SSLContext:
    """kubectl checks an HTTPS proxy against the cluster's CA where there is one, so that is trusted too."""
    context = _context()
    context.load_default_certs()
    if target.ca_pem:
        _trust(context, target.ca_pem, target.server)
    return context


def _context() -> ssl.SSLContext:
    # Not `create_default_context`: from Python 3.13 it is stricter than many clusters' certificates.
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.minimum_version = ssl.TLSVersion.TLSv1_2
    context.verify_flags |= ssl.VERIFY_X509_PARTIAL_CHAIN
    context.hostname_checks_common_name = False
    return context


def _trust(context: ssl.SSLContext, ca_pem: str, server: str) -> None:
    try:
        context.load_verify_locations(cadata="\n".join(_CERTIFICATE.findall(ca_pem)))
    except (ssl.SSLError, ValueError, TypeError):
        raise InputError(f"the certificate authority for {server} is not a certificate in PEM") from None


def _file_in_memory() -> IO[bytes] | None:
    """It has no name, so it cannot outlive the process."""
    if _OPEN_FILES.is_dir():
        with contextlib.suppress(OSError):
            if hasattr(os, "memfd_create"):
                return os.fdopen(os.memfd_create("client-key"), "wb")
            # Some builds of Python for Linux lack that call, conda-forge's among them.
            if shutil.disk_usage(_SHARED_MEMORY).free >= _AMPLE_BYTES:
                return tempfile.TemporaryFile(dir=_SHARED_MEMORY)
    return None


@contextlib.contextmanager
def _briefly_a_file(data: bytes) -> Iterator[str]:
    """The standard library loads keys from paths only."""
    if file := _file_in_memory():
        with file:
            file.write(data)
            file.flush()
            yield str(_OPEN_FILES / str(file.fileno()))
    else:
        with tempfile.TemporaryDirectory() as private:
            path = Path(private, "client.pem")
            path.touch(mode=0o600)
            path.write_bytes(data)
            yield str(path)
