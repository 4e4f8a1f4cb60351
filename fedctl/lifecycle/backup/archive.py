"""The backup format: a gzipped tar, with a manifest first and checksums last. docs/guides/backup.md describes it."""

import contextlib
import gzip
import hashlib
import io
import itertools
import json
import re
import tarfile
import zlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field
from datetime import UTC, datetime, timedelta
from typing import IO, Any

from fedctl import __version__
from fedctl.base.allowance import Allowance, parse_json
from fedctl.base.errors import InputError
from fedctl.base.objects import Obj, dig
from fedctl.base.tar_entries import TarLimitError, tar_entries
from fedctl.cert.pki import Pki
from fedctl.config import releases
from fedctl.config.load.validation import validate
from fedctl.config.models import values
from fedctl.config.models.state import State
from fedctl.lifecycle.backup import encryption
from fedctl.lifecycle.backup.places import Place
from fedctl.lifecycle.backup.referenced import CONTENT
from fedctl.manifests.install import Install
from fedctl.plane.store import NEWEST_FORMAT, Stored, format_of, settings_to_store

FORMAT = 1
MANIFEST, SNAPSHOT, CHECKSUMS, CRDS = "manifest.json", "snapshot.db", "SHA256SUMS", "crds.json.gz"
REFERENCED = "referenced.json"
MAX_SNAPSHOT_BYTES = 64 * 2**30
MAX_OTHER_BYTES = 16 * 2**20
MAX_CRD_BYTES = 64 * 2**20
# More than `--crds` can have stored: its 16 MiB of JSON, and its types of 100 levels at two levels each.
MAX_CRD_VALUES, MAX_CRD_LEVELS = 6_000_000, 320
MAX_ENTRIES = 5000
_PKI = "pki/"
_PIECE = 2**18
_BLOCK = tarfile.BLOCKSIZE

Snapshot = tuple[int, Iterator[bytes]]


@dataclass(frozen=True)
class Backup:
    """An archive that has been read to its end and found whole."""

    path: Place
    keys: list[Any] = field(repr=False)
    manifest: Obj
    stored: Stored = field(repr=False)
    pki: Pki
    snapshot_bytes: int
    snapshot_sha256: str
    """Empty if it holds no snapshot."""
    referenced: Sequence[Obj] = field(default=(), repr=False)
    """The user's Secrets and ConfigMaps that the settings refer to."""
    admission_rules: frozenset[str] = frozenset()
    """The names of webhook configurations and policy bindings in the snapshot, perhaps with deleted ones."""

    @property
    def age(self) -> timedelta | None:
        """None if the manifest has no readable time."""
        try:
            return datetime.now(UTC) - datetime.fromisoformat(self.manifest["created"])
        except (KeyError, TypeError, ValueError):
            return None

    def snapshot(self) -> Iterator[bytes]:
        for name, pieces in _read_entries(self.path, self.keys):
            if name == SNAPSHOT:
                yield from pieces


def _small_files(install: Install, referenced: Sequence[Obj]) -> dict[str, bytes]:
    manifest = {
        "kind": "fedctl backup",
        "format": format_of(install),
        "created": f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}",
        "fedctlVersion": __version__,
        "karmadaVersion": install.state.karmada_version,
        "namespace": install.namespace,
        "server": install.server,
    }
    documents: dict[str, object] = {
        MANIFEST: manifest,
        "config.json": settings_to_store(install),
        "state.json": install.state.model_dump(mode="json", by_alias=True),
        **({REFERENCED: referenced} if referenced else {}),
    }
    files = {name: json.dumps(value, indent=1).encode() for name, value in documents.items()}
    files |= {f"{_PKI}{name}": text.encode() for name, text in install.pki.items()}
    return files | ({CRDS: install.packed_crds} if install.packed_crds else {})


def _entry(name: str, size: int, pieces: Iterator[bytes], sums: dict[str, str]) -> Iterator[bytes]:
    header = tarfile.TarInfo(name)
    header.size, header.mode, header.mtime = size, 0o600, int(datetime.now(UTC).timestamp())
    # Unlike the default format, this one needs no extra header for a snapshot of over 8 GiB.
    yield header.tobuf(tarfile.GNU_FORMAT)
    digest = hashlib.sha256()
    for piece in pieces:
        digest.update(piece)
        yield piece
    yield bytes(-size % _BLOCK)
    sums[name] = digest.hexdigest()


def _checksum_text(sums: dict[str, str]) -> bytes:
    return "".join(f"{digest}  {name}\n" for name, digest in sums.items()).encode()


def _tar(install: Install, snapshot: Snapshot | None, referenced: Sequence[Obj]) -> Iterator[bytes]:
    sums: dict[str, str] = {}
    for name, content in _small_files(install, referenced).items():
        yield from _entry(name, len(content), iter([content]), sums)
    if snapshot:
        yield from _entry(SNAPSHOT, *snapshot, sums)
    listing = _checksum_text(sums)
    yield from _entry(CHECKSUMS, len(listing), iter([listing]), {})
    yield bytes(2 * _BLOCK)


def packed(install: Install, snapshot: Snapshot | None, referenced: Sequence[Obj] = ()) -> Iterator[bytes]:
    compressor = zlib.compressobj(level=1, wbits=31)
    yield from map(compressor.compress, _tar(install, snapshot, referenced))
    yield compressor.flush()


def _refusal(path: Place, why: str) -> InputError:
    return InputError(
        f"{path} is not a complete fedctl backup: {why}",
        next_step="use another copy, or an earlier backup",
    )


def _tar_entries(stream: Any, path: Place) -> Iterator[tuple[str, Iterator[bytes]]]:
    """Only plain entries, so that no header can make the reader hold more than the limits."""
    others = 0
    try:
        for header, pieces in tar_entries(stream, MAX_ENTRIES, strict=True):
            others += 0 if header.name == SNAPSHOT else header.size
            if not header.isreg() or header.size > MAX_SNAPSHOT_BYTES or others > MAX_OTHER_BYTES:
                raise _refusal(path, f"{header.name!r} is not a plain file, or is over the size limit")
            yield header.name, pieces
    except TarLimitError:
        raise _refusal(path, f"it has over {MAX_ENTRIES} entries") from None
    # Reading to the end is what makes gzip check its own sum.
    if stream.read(_PIECE).strip(b"\0") or stream.read(1):
        raise _refusal(path, "it has more data after its end")


_LONGEST_KEY = 400
_BROKEN = (EOFError, gzip.BadGzipFile, zlib.error, tarfile.TarError, UnicodeError)


def _guarded(pieces: Iterator[bytes], path: Place) -> Iterator[bytes]:
    # An error here only ends the entry; reading on to the next header meets it again, and reports it.
    with contextlib.suppress(*_BROKEN):
        yield from pieces


def _read_entries(path: Place, keys: list[Any]) -> Iterator[tuple[str, Iterator[bytes]]]:
    with contextlib.ExitStack() as stack:
        try:
            file: IO[bytes] = stack.enter_context(path.open("rb"))
        except OSError as error:
            raise InputError(f"cannot read {path}: {error.strerror}") from None
        if not file.seekable():
            raise InputError(
                f"{path} is a pipe, and a backup is read twice",
                next_step="save it to a file first, or pass - and send it to standard input",
            )
        is_encrypted = file.read(len(encryption.MAGIC)) == encryption.MAGIC
        file.seek(0)
        if is_encrypted and not keys:
            raise InputError(f"{path} is encrypted", next_step="pass its key with --identity FILE")
        if is_encrypted:
            file = stack.enter_context(encryption.decrypted(file, keys, str(path)))
        try:
            for name, pieces in _tar_entries(gzip.GzipFile(fileobj=file), path):
                yield name, _guarded(pieces, path)
        except _BROKEN:
            raise _refusal(path, "it is cut short, altered, or of another kind") from None


def _json(path: Place, content: bytes, allowance: Allowance) -> Any:
    try:
        return parse_json(content.decode(), allowance)
    except InputError as error:
        raise _refusal(path, error.cause) from None


def _manifest(path: Place, content: bytes) -> Obj:
    try:
        manifest: Obj = _json(path, content, Allowance(MANIFEST))
        version = int(manifest["format"]) if manifest["kind"] == "fedctl backup" else 0
    except (ValueError, LookupError, TypeError, OverflowError):
        version = 0
    if version > NEWEST_FORMAT:
        raise InputError(
            f"{path} has format {version}, and this fedctl reads up to {NEWEST_FORMAT}",
            next_step="install a newer fedctl",
        )
    if version < FORMAT:
        raise _refusal(path, "it has no manifest")
    try:
        return manifest | {"namespace": values.dns_label(manifest["namespace"])}
    except (KeyError, AttributeError, ValueError):
        raise _refusal(path, "its manifest names no namespace") from None


def _check_crds(path: Place, packed_crds: bytes) -> None:
    """They are compressed once more, so the archive's own limits do not bound them."""
    unpacked = gzip.GzipFile(fileobj=io.BytesIO(packed_crds))
    pieces = iter(lambda: unpacked.read(_PIECE), b"")
    if any(size > MAX_CRD_BYTES for size in itertools.accumulate(map(len, pieces))):
        raise _refusal(path, f"{CRDS!r} is over the size limit")
    crds = _json(
        path, gzip.decompress(packed_crds), Allowance(CRDS, MAX_CRD_VALUES, most_levels=MAX_CRD_LEVELS)
    )
    if not isinstance(crds, list) or not all(isinstance(dig(crd, "metadata", "name"), str) for crd in crds):
        raise _refusal(path, f"{CRDS!r} holds no CRDs")


def _contents(path: Place, files: dict[str, bytes]) -> tuple[Stored, Pki]:
    try:
        settings, _ = (_json(path, files[name], Allowance(name)) for name in ("config.json", "state.json"))
        stored = Stored({**settings}, State.model_validate_json(files["state.json"]), files.get(CRDS, b""))
        releases.numbers(stored.state.karmada_version)
        if stored.packed_crds:
            _check_crds(path, stored.packed_crds)
        keys = {name[len(_PKI) :]: text.decode() for name, text in files.items() if name.startswith(_PKI)}
    except (KeyError, TypeError, ValueError, *_BROKEN):
        raise _refusal(path, "its settings cannot be read") from None
    # These become the keys of a Secret and, with --karmada-pki, the names of files.
    if not all(re.fullmatch(r"(?!\.\.|\.$)[-._A-Za-z0-9]+", name) for name in keys):
        raise _refusal(path, "its entries are not a backup's")
    if problems := validate(stored.settings).wrong_values:
        raise _refusal(path, f"{problems[0][:400]} (a newer fedctl may have written it)")
    return stored, Pki(keys)


def _referenced(path: Place, content: bytes) -> list[Obj]:
    """A restore creates these in the host, so nothing but a Secret's or a ConfigMap's content is taken."""
    try:
        return [
            {
                "apiVersion": "v1",
                "kind": values.one_of("Secret", "ConfigMap")(obj["kind"]),
                "metadata": {"name": values.dns_name(obj["metadata"]["name"])},
            }
            | {key: obj[key] for key in CONTENT if key in obj}
            for obj in _json(path, content, Allowance(REFERENCED))
        ]
    except (AttributeError, LookupError, TypeError, ValueError):
        raise _refusal(path, f"its {REFERENCED} cannot be read") from None


def _admission_rules_in(data: bytes) -> list[str]:
    """etcd's file has its keys in the clear, each followed by this byte."""
    if b"webhookconfigurations/" not in data and b"policybindings/" not in data:
        return []
    keys = rb"ting(?:webhookconfigurations|admissionpolicybindings)/([-.:a-z0-9]+)\x10"
    return [name.decode() for name in re.findall(keys, data)]


def read_backup(path: Place, keys: list[Any]) -> Backup:
    files: dict[str, bytes] = {}
    sums: dict[str, str] = {}
    manifest: Obj = {}
    snapshot_bytes, rules, tail = 0, set[str](), b""
    for name, pieces in _read_entries(path, keys):
        digest = hashlib.sha256()
        if name == SNAPSHOT and manifest and name not in sums:
            for piece in pieces:
                digest.update(piece)
                snapshot_bytes += len(piece)
                rules.update(_admission_rules_in(tail + piece))
                tail = (tail + piece[-_LONGEST_KEY:])[-_LONGEST_KEY:]
        elif name in sums or (not manifest and name != MANIFEST):
            raise _refusal(path, "its entries are not a backup's")
        else:
            digest.update(files.setdefault(name, b"".join(pieces)))
        sums[name] = digest.hexdigest()
        manifest = manifest or _manifest(path, files[MANIFEST])
    if not sums.pop(CHECKSUMS, None) or files[CHECKSUMS] != _checksum_text(sums):
        raise _refusal(path, "its checksums do not match")
    stored, pki = _contents(path, files)
    referenced = _referenced(path, files.get(REFERENCED, b"[]"))
    return Backup(
        path,
        keys,
        manifest,
        stored,
        pki,
        snapshot_bytes,
        sums.get(SNAPSHOT, ""),
        referenced,
        frozenset(rules),
    )
