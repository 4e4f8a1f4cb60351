"""Which host each control plane runs in, so that a command which needs the host takes the other kubeconfig too."""

import contextlib
import json
import os
from collections.abc import Iterator
from pathlib import Path
from typing import NamedTuple

from fedctl.base import invocation
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.files import user_data_dir, user_path, write_private
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.manifests.install import Install

_FORMAT = 1


class KnownHost(NamedTuple):
    server: str
    """The control plane's."""
    install_id: str
    kubeconfig: str
    context: str
    namespace: str


def _file_of(install_id: str) -> Path:
    return user_data_dir() / f"host-{install_id}.json"


def _source(kubeconfig: str, context: str) -> tuple[str, str] | None:
    """One file and a context in it, which mean the same cluster later, from any directory and any shell."""
    with contextlib.suppress(InputError):
        target = load_target(kubeconfig, context)
        listed = os.environ.get("KUBECONFIG") or "~/.kube/config"
        for name in [kubeconfig] if kubeconfig else filter(None, listed.split(os.pathsep)):
            with contextlib.suppress(InputError):
                if (path := user_path(name).absolute()).is_file() and load_target(
                    str(path), target.context
                ) == target:
                    return str(path), target.context
    return None


def remember(install: Install) -> None:
    run, file = invocation.current(), _file_of(install.state.install_id)
    if source := _source(run.kubeconfig, run.context):
        known = KnownHost(install.server, install.state.install_id, *source, install.namespace)
        # Without a home to write to, commands need the host's kubeconfig.
        with contextlib.suppress(FedctlError):
            if _read(file) != known:
                write_private(file, json.dumps({"format": _FORMAT, **known._asdict()}).encode())


def forget(install: Install) -> None:
    with contextlib.suppress(OSError):
        _file_of(install.state.install_id).unlink()


def _read(file: Path) -> KnownHost | None:
    with contextlib.suppress(OSError, ValueError, LookupError, TypeError):
        stored = json.loads(file.read_bytes())
        return KnownHost(*(str(stored[key]) for key in KnownHost._fields))
    return None


def of(server: str) -> Iterator[KnownHost]:
    """Those of control planes that were at that address. The host itself must confirm that it is the same one."""
    return (
        known
        for file in user_data_dir().glob("host-*.json")
        if (known := _read(file)) and known.server == server
    )
