"""The kubeconfig and other files on the operator's machine. None that fedctl did not write is lost."""

import contextlib
import hashlib
import json
import os
from collections.abc import Iterator
from datetime import UTC, datetime
from pathlib import Path

from fedctl.base.errors import FedctlError
from fedctl.base.files import real_path, user_data_dir, user_path, write_private
from fedctl.base.progress import Reporter
from fedctl.check.checks import Problem
from fedctl.manifests.install import Install
from fedctl.plane.access import known_hosts

KUBECONFIG = "karmada-apiserver.config"
LEDGER = ".fedctl-files.json"
"""In each directory: for each file that fedctl wrote there, its control plane and its SHA-256.

While a file is being replaced, the SHA-256 of the old one follows.
"""
_LEDGER_FORMAT = 1


def data_directory(install: Install, chosen: str = "") -> Path:
    default = user_data_dir() / f"{install.namespace}-{install.state.install_id}"
    return user_path(chosen).absolute() if chosen else default


def wanted_files(install: Install) -> dict[Path, bytes]:
    config = install.config
    files = {
        data_directory(install, config.karmada_data_path) / KUBECONFIG: install.admin_kubeconfig().encode()
    }
    if config.karmada_pki_path:
        directory = user_path(config.karmada_pki_path).absolute()
        own, etcd = config.certificates, config.etcd.external
        supplied = (own.ca_cert_file, own.ca_key_file, etcd.ca_file, etcd.cert_file, etcd.key_file)
        users = {real_path(user_path(file)) for file in supplied if file}
        files |= {
            directory / n: t.encode() for n, t in install.pki.items() if real_path(directory / n) not in users
        }
    return files


def _ledger(directory: Path) -> dict[str, list[str]]:
    try:
        return dict(json.loads((directory / LEDGER).read_bytes())["files"])
    except (OSError, ValueError, LookupError, TypeError):
        return {}


def _save_ledger(directory: Path, files: dict[str, list[str]]) -> None:
    write_private(
        directory / LEDGER, json.dumps({"format": _LEDGER_FORMAT, "files": files}, indent=1).encode()
    )


def _entry(install: Install, content: bytes) -> list[str]:
    return [install.state.install_id, hashlib.sha256(content).hexdigest()]


def _is_as_written(entry: list[str], install: Install, content: bytes) -> bool:
    owner, sha256 = _entry(install, content)
    return entry[:1] == [owner] and sha256 in entry[1:]


def _content(path: Path) -> bytes | None:
    try:
        return path.read_bytes()
    except (FileNotFoundError, NotADirectoryError):
        return None


def problems(files: dict[Path, bytes]) -> Iterator[Problem]:
    fix = "choose another --karmada-data or --karmada-pki"
    for directory in dict.fromkeys(path.parent for path in files):
        nearest = next(place for place in (directory, *directory.parents) if os.path.lexists(place))
        if not (nearest.is_dir() and os.access(nearest, os.W_OK | os.X_OK)):
            yield Problem(
                f"cannot write into {directory}: {nearest} is not a directory that you may write to", fix
            )
            return
    for path, wanted in files.items():
        try:
            foreign = _content(path) not in (None, wanted) and path.name not in _ledger(path.parent)
        except OSError as error:
            yield Problem(f"cannot read {path}: {error.strerror}", fix)
        else:
            if foreign:
                yield Problem(f"{path} exists, and fedctl did not write it", f"move it, or {fix}")


def _directories_file(install: Install) -> Path:
    """Lists the chosen directories that hold this control plane's kubeconfig, for a renewal or a purge to find."""
    return user_data_dir() / f"folders-{install.state.install_id}.json"


def known_directories(install: Install) -> list[Path]:
    try:
        noted = [
            Path(directory) for directory in json.loads(_directories_file(install).read_bytes())["folders"]
        ]
    except (OSError, ValueError, LookupError, TypeError):
        noted = []
    return list(dict.fromkeys([data_directory(install), *noted]))


def write(install: Install, reporter: Reporter) -> None:
    _write(wanted_files(install), install, reporter)
    known_hosts.remember(install)
    directory, known = data_directory(install, install.config.karmada_data_path), known_directories(install)
    if directory not in known:
        # Without a home to write to, a renewal needs --karmada-data again.
        with contextlib.suppress(FedctlError):
            listing = {"format": _LEDGER_FORMAT, "folders": [str(entry) for entry in (*known[1:], directory)]}
            write_private(_directories_file(install), json.dumps(listing).encode())


def refresh(install: Install, reporter: Reporter) -> list[Path]:
    """Rewrite each kubeconfig that fedctl wrote for this control plane on this machine."""
    own = [
        f / KUBECONFIG
        for f in known_directories(install)
        if _ledger(f).get(KUBECONFIG, [""])[0] == install.state.install_id
    ]
    chosen = (
        [data_directory(install, install.config.karmada_data_path) / KUBECONFIG]
        if install.config.karmada_data_path
        else []
    )
    content = install.admin_kubeconfig().encode()
    stale = [
        path for path in dict.fromkeys([*filter(Path.exists, own), *chosen]) if _content(path) != content
    ]
    _write(dict.fromkeys(stale, content), install, reporter)
    return stale


def _write(files: dict[Path, bytes], install: Install, reporter: Reporter) -> None:
    for path, wanted in files.items():
        present, ledger, entry = _content(path), _ledger(path.parent), _entry(install, wanted)
        is_own = present is not None and _is_as_written(ledger.get(path.name, []), install, present)
        if present == wanted:
            if path.stat().st_mode & 0o077 and path.suffix not in (".crt", ".pub"):
                write_private(path, wanted)
            # It may be the user's own copy, which is not noted for a purge to remove.
            if is_own and ledger[path.name] != entry:
                _save_ledger(path.parent, ledger | {path.name: entry})
            continue
        if present and not is_own:
            copy = path.with_name(f"{path.name}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}.bak")
            write_private(copy, present)
            reporter.warn(f"{path} was edited or is of another control plane; it is kept as {copy}")
        # Both are noted first, so that after a kill or a full disk the file is known, whichever it is.
        replaced = _entry(install, present)[1:] if present and is_own else []
        _save_ledger(path.parent, ledger | {path.name: entry + replaced})
        write_private(path, wanted)
        if replaced:
            _save_ledger(path.parent, ledger | {path.name: entry})


def removable(install: Install, folder: Path) -> list[Path]:
    """This control plane's files there that are as fedctl wrote them."""
    entries = _ledger(folder).items()
    return [
        folder / name
        for name, entry in entries
        if _is_as_written(entry, install, _content(folder / name) or b"")
    ]


def remove(install: Install, folder: Path) -> None:
    known_hosts.forget(install)
    with contextlib.suppress(OSError):
        _directories_file(install).unlink()
    if not (files := removable(install, folder)):
        return
    for path in files:
        # A link is the user's; what fedctl wrote is the file behind it.
        real_path(path).unlink(missing_ok=True)
    if rest := {name: entry for name, entry in _ledger(folder).items() if folder / name not in files}:
        _save_ledger(folder, rest)
        return
    (folder / LEDGER).unlink()
    if folder == data_directory(install) and not any(folder.iterdir()):
        folder.rmdir()
