"""Taking a backup apart, and packing it again with other contents."""

import gzip
import hashlib
import io
import tarfile


def entries_of(content):
    with tarfile.open(fileobj=io.BytesIO(content)) as tar:
        return {entry.name: tar.extractfile(entry).read() for entry in tar}


def header(name, size, kind=tarfile.REGTYPE):
    entry = tarfile.TarInfo(name)
    entry.size, entry.type = size, kind
    return entry.tobuf(tarfile.GNU_FORMAT)


def blocks(entries):
    return b"".join(header(name, len(data)) + data + bytes(-len(data) % 512) for name, data in entries)


def repacked(entries):
    return gzip.compress(blocks(entries) + bytes(1024), 1)


def with_fresh_sums(files):
    rest = {name: data for name, data in files.items() if name != "SHA256SUMS"}
    sums = "".join(f"{hashlib.sha256(data).hexdigest()}  {name}\n" for name, data in rest.items())
    return repacked((rest | {"SHA256SUMS": sums.encode()}).items())
