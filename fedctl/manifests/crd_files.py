"""Picks the CRD files out of a directory or an archive, in memory and within limits."""

import gzip
import io
import os
import re
import tarfile
import zlib
from collections.abc import Collection, Iterator
from pathlib import Path, PurePosixPath

from fedctl.base.documents import read_bytes
from fedctl.base.errors import InputError
from fedctl.base.tar_entries import TarLimitError, TarUnclosedError, is_plain_file, tar_entries

# An official bundle has about 35 entries, and takes 0.1 MiB packed and 0.8 MiB unpacked.
MAX_ARCHIVE_BYTES = 8 * 2**20
MAX_UNPACKED_BYTES = 16 * 2**20
MAX_ENTRIES = 2000

_BASES = (PurePosixPath("crds/bases"), PurePosixPath("bases"))

Files = list[tuple[str, bytes]]


def from_directory(folder: Path, name: str) -> Files:
    """Links to files are followed: the user made the directory, and a mounted ConfigMap consists of them."""
    top = next((folder / bases for bases in _BASES if os.path.isdir(folder / bases)), folder)  # noqa: PTH112
    files = []
    size = 0
    try:
        for count, path in enumerate(_walk(top), start=1):
            _check_count(count, name)
            if _is_manifest(PurePosixPath(path.name)) and path.is_file():
                data = read_bytes(path)
                size += len(data)
                _check_size(size, name)
                files.append((str(path), data))
    except OSError as error:
        raise InputError(f"cannot read {error.filename}: {error.strerror}") from None
    return sorted(files)


def _walk(top: Path) -> Iterator[Path]:
    directories = [top]
    while directories:
        for path in directories.pop().iterdir():
            yield path
            if not _is_skipped(path.name) and not path.is_symlink() and path.is_dir():
                directories.append(path)


def from_archive(data: bytes, name: str) -> Files:
    tar = _decompress(data, name)
    if tar[257:262] != b"ustar":
        raise InputError(f"{name} is {_what_it_is(tar)}, not a .tar.gz or .tar archive of CRDs")
    entries: list[tuple[PurePosixPath, bytes]] = []
    try:
        for member, content in tar_entries(io.BytesIO(tar), MAX_ENTRIES):
            _check_member(member, name)
            if member.isfile() and _is_manifest(path := PurePosixPath(member.name)):
                entries.append((path, b"".join(content)))
    except TarUnclosedError:
        pass  # Some programs write no end, and a CRD that is missing is named later.
    except TarLimitError as error:
        raise InputError(f"{name} {error}") from None
    except tarfile.TarError:
        raise InputError(f"{name} is a damaged or incomplete tar archive") from None
    wanted = _expected([path for path, _ in entries])
    return sorted(
        (f"{name}: {_printable(str(path))}", content) for path, content in entries if path in wanted
    )


def _expected(paths: Collection[PurePosixPath]) -> set[PurePosixPath]:
    for bases in _BASES:
        if below := {path for path in paths if path != bases and path.is_relative_to(bases)}:
            return below
    return {path for path in paths if str(path.parent) in (".", "crds")}


def _decompress(data: bytes, name: str) -> bytes:
    if not data.startswith(b"\x1f\x8b"):
        return data
    try:
        with gzip.GzipFile(fileobj=io.BytesIO(data)) as file:
            unpacked = file.read(MAX_UNPACKED_BYTES + 1)
    except (OSError, EOFError, zlib.error):
        raise InputError(f"{name} is a damaged or incomplete gzip file; download it again") from None
    _check_size(len(unpacked), name)
    return unpacked


def _what_it_is(data: bytes) -> str:
    if not data.strip(b"\0"):
        return "empty"
    if re.search(rb"<(!doctype html|html|head|body)\b", data[:1024], re.IGNORECASE):
        return "an HTML page (perhaps a login, a proxy's notice or the release's web page)"
    if data.startswith(b"PK"):
        return "a zip file (unpack it and pass the directory)"
    if re.search(rb"apiVersion\"?:", data[:4096]):
        return "a single manifest (pass the directory that holds it)"
    return "some other file"


def _check_member(member: tarfile.TarInfo, name: str) -> None:
    path = member.name.replace("\\", "/")
    if re.match(r"/|[A-Za-z]:/", path):
        fault = "has an absolute path"
    elif ".." in path.split("/"):
        fault = "has `..` in its path"
    elif member.issym() or member.islnk():
        fault = "is a link"
    elif not (member.isfile() or member.isdir()):
        fault = "is neither a file nor a directory"
    elif member.isfile() and not is_plain_file(member):
        fault = "is a sparse file"
    else:
        return
    raise InputError(
        f"{name} is refused: its entry {_printable(member.name)} {fault}",
        next_step="use the crds.tar.gz of a Karmada release, which holds only plain files and directories",
    )


def _printable(entry: str) -> str:
    """An entry's name may be very long, or hold a terminal's escape codes."""
    return repr(entry[:200])[1:-1]


def _is_skipped(part: str) -> bool:
    return part.startswith(".") or part in ("__MACOSX", "patches")


def _is_manifest(path: PurePosixPath) -> bool:
    return (
        path.suffix.lower() in (".yaml", ".yml")
        and path.stem.lower() not in ("kustomization", "kustomizeconfig")
        and not any(_is_skipped(part) for part in path.parts)
    )


def _check_count(count: int, name: str) -> None:
    if count > MAX_ENTRIES:
        raise InputError(f"{name} has more than the limit of {MAX_ENTRIES:,} entries")


def _check_size(size: int, name: str) -> None:
    if size > MAX_UNPACKED_BYTES:
        raise InputError(f"{name} holds more than the limit of {MAX_UNPACKED_BYTES // 2**20} MiB unpacked")
