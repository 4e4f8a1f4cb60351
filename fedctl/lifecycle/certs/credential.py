"""Another user's credential, and adding one to the user's kubeconfig."""

import base64
import contextlib
import os
from collections.abc import Callable, Iterator, Sequence
from dataclasses import replace
from datetime import UTC, datetime, timedelta
from pathlib import Path

from fedctl.base.advice import advised
from fedctl.base.documents import decode, dump_yaml, parse_yaml, read_bytes
from fedctl.base.errors import BusyError, FedctlError, InputError, RefusedError
from fedctl.base.files import real_path, user_path, write_private
from fedctl.base.objects import Obj, dig
from fedctl.cert import issue, pem
from fedctl.cert.kubeconfig import for_kubelogin, kubeconfig
from fedctl.cert.pki import authority_for_users, with_new_handed_out
from fedctl.manifests.install import Install

_LONGEST_NAME = 64
_SECTIONS = ("clusters", "users", "contexts")
RetiredAuthorities = Callable[[], Sequence[str]]
"""Gives the hashes of the CAs that the control plane had before its rotations."""


def check_names(user: str | None, groups: Sequence[str], ttl: object = None) -> None:
    problems = ["--group needs --user"] if groups and user is None else []
    # A script's unset variable must not turn a user's credential into the administrator's.
    if any(name is not None and not name.strip() for name in (user, *groups)):
        problems.append("--user and --group need a name that is not empty")
    for name in filter(None, (user, *groups)):
        if not name.isprintable() or len(name.encode()) > _LONGEST_NAME:
            problems.append(
                f"{name!r} does not fit a certificate, which takes {_LONGEST_NAME} printable bytes"
            )
    if problems:
        raise InputError.of(problems)


def personal_kubeconfig(install: Install, user: str, groups: Sequence[str], lifetime: timedelta) -> str:
    key = issue.new_key(install.config.certificates.key_algorithm)
    certificate = issue.issue_for(
        issue.subject(user, *groups), "client", key, authority_for_users(install.pki, install.state), lifetime
    )
    return kubeconfig(
        install.server, install.pki.trusted(), user, pem.certificate_text(certificate), pem.key_text(key)
    )


def short_lived_admin(install: Install, lifetime: timedelta) -> str:
    pki = with_new_handed_out(install.pki, install.config, install.state, lifetime)
    return replace(install, pki=pki).admin_kubeconfig()


def oidc_kubeconfig(install: Install) -> str:
    if not install.config.oidc.issuer_url:
        raise RefusedError(
            "this control plane has no OIDC provider",
            next_step=advised("init --oidc-issuer-url URL --oidc-client-id ID"),
        )
    return for_kubelogin(install.server, install.pki.trusted(), install.config.oidc)


def _listed_files() -> list[Path]:
    return [Path(name) for name in os.environ.get("KUBECONFIG", "").split(os.pathsep) if name]


def own_kubeconfig() -> Path:
    """The file that kubectl would add to."""
    listed = _listed_files()
    return next(
        (path for path in listed if path.exists()), listed[-1] if listed else user_path("~/.kube/config")
    )


@contextlib.contextmanager
def _kubectl_lock(path: Path) -> Iterator[None]:
    lock = path.with_name(f"{path.name}.lock")
    try:
        path.parent.mkdir(mode=0o700, parents=True, exist_ok=True)
        lock.touch(exist_ok=False)
    except FileExistsError:
        raise BusyError(
            f"{path} is being written", next_step=f"try again; if nothing is, delete {lock}"
        ) from None
    except OSError as error:
        raise FedctlError(f"cannot write beside {path}: {error.strerror}") from None
    try:
        yield
    finally:
        lock.unlink(missing_ok=True)


def _parsed(path: Path, content: bytes) -> Obj:
    documents = parse_yaml(decode(content, str(path)), str(path)) or [{"apiVersion": "v1", "kind": "Config"}]
    config = documents[0]
    sections = [config.get(name) or [] for name in _SECTIONS] if isinstance(config, dict) else [None]
    well_formed = all(isinstance(s, list) and all(isinstance(entry, dict) for entry in s) for s in sections)
    if len(documents) > 1 or not well_formed or config.get("kind", "Config") != "Config":
        raise InputError(f"{path} is not a kubeconfig")
    return dict(config)


def _named(config: Obj, name: str) -> dict[str, Obj]:
    return {s: next((e for e in config.get(s) or [] if e.get("name") == name), {}) for s in _SECTIONS}


def _name_taken(path: Path, name: str) -> RefusedError:
    return RefusedError(
        f"{path} has something else named {name}",
        next_step="choose another --name",
    )


def _refuse_to_shadow(name: str, path: Path) -> None:
    """kubectl takes a name from the first file that has it, so ours would change what a later file's means."""
    for other in _listed_files():
        is_another = other.is_file() and real_path(other) != real_path(path)
        if is_another and any(_named(_parsed(other, read_bytes(other)), name).values()):
            raise _name_taken(other, name)


def _authorities(cluster: Obj) -> set[str]:
    try:
        bundle = base64.b64decode(str(cluster.get("certificate-authority-data", ""))).decode()
        return set(map(pem.pin, pem.load_certificates(bundle)))
    except ValueError:
        return set()


def _is_same_plane(old: Obj, new: Obj, retired: RetiredAuthorities) -> bool:
    """The address says nothing: a move changes it, and another control plane may have taken it over."""
    trusted = _authorities(old)
    return bool(trusted and (trusted & _authorities(new) or trusted.intersection(retired())))


def _merged(config: Obj, text: str, name: str, path: Path, retired: RetiredAuthorities) -> Obj:
    """All three entries carry the one name. Only an earlier merge of this control plane is replaced."""
    (new,) = parse_yaml(text, "the new kubeconfig")
    cluster, user = new["clusters"][0]["cluster"], new["users"][0]["user"]
    entries = {
        "clusters": {"cluster": cluster},
        "users": {"user": user},
        "contexts": {"context": {"cluster": name, "user": name}},
    }
    old = _named(config, name)
    if any(old.values()) and not (
        dig(old["contexts"], "context", "user", default=name) == name
        and _is_same_plane(dig(old["clusters"], "cluster", default={}), cluster, retired)
    ):
        raise _name_taken(path, name)
    # The user may have added a namespace or a proxy since.
    for section, key in (("contexts", "context"), ("clusters", "cluster")):
        entries[section][key] = dig(old[section], key, default={}) | entries[section][key]
    merged = dict(config)
    for section, entry in entries.items():
        present, named = config.get(section) or [], {"name": name, **entry}
        merged[section] = [named if e is old[section] else e for e in present] + (
            [] if old[section] else [named]
        )
    return merged


def merge(
    text: str, name: str, path: Path, *, dry_run: bool, retired: RetiredAuthorities = tuple
) -> tuple[bool, Path | None]:
    """Whether anything changes, and where the file as it was is kept. The current context stays."""
    with contextlib.nullcontext() if dry_run else _kubectl_lock(path):
        before = read_bytes(path) if path.exists() else b""
        config = _parsed(path, before)
        merged = _merged(config, text, name, path, retired)
        _refuse_to_shadow(name, path)
        if dry_run or merged == config:
            return merged != config, None
        # Writing YAML back loses its comments, as it does with kubectl.
        copy = path.with_name(f"{path.name}.{datetime.now(UTC):%Y%m%dT%H%M%S%f}.bak") if before else None
        if copy:
            write_private(copy, before)
        write_private(path, dump_yaml(merged).encode())
        return True, copy
