"""The backup format: what it keeps, what other programs make of it, and what is refused."""

import gzip
import hashlib
import json
import os
import random
import subprocess
import tarfile
import tracemalloc
from dataclasses import replace
from pathlib import Path

import pytest

from fedctl.base.errors import InputError
from fedctl.cert.pki import Pki
from fedctl.lifecycle.backup import archive
from fedctl.plane.store import pack_crds, settings_to_store
from tests.support.archives import blocks, entries_of, header, repacked, with_fresh_sums
from tests.support.paths import FROZEN
from tests.unit.samples import install_of, keyless_install_of

FROZEN_FILE = FROZEN / "backup-format-1.tar.gz"
SNAPSHOT = random.Random(1).randbytes(600_001)
MIB = 2**20


def packed(install, snapshot=None):
    return b"".join(archive.packed(install, snapshot and (len(snapshot), iter([snapshot[:7], snapshot[7:]]))))


def meaning(backup):
    return backup.manifest, backup.stored, backup.pki, backup.snapshot_sha256, b"".join(backup.snapshot())


@pytest.fixture(scope="module")
def small():
    return packed(replace(keyless_install_of(), pki=Pki({"ca.key": "<ca.key>"})), b"etcd's data")


@pytest.fixture
def read(tmp_path):
    def read(content):
        (tmp_path / "backup").write_bytes(content)
        return archive.read_backup(tmp_path / "backup", [])

    return read


@pytest.fixture
def peak_mib():
    tracemalloc.start()
    yield lambda: tracemalloc.get_traced_memory()[1] / MIB
    tracemalloc.stop()


def test_everything_survives_a_round_trip(read):
    crds = pack_crds([{"metadata": {"name": "a"}}])
    install = replace(install_of("--namespace=fed --port=31000"), packed_crds=crds)
    backup = read(packed(install, SNAPSHOT))
    assert (backup.stored.settings, backup.stored.state) == (settings_to_store(install), install.state)
    assert (backup.pki, backup.stored.packed_crds) == (install.pki, install.packed_crds)
    assert (backup.manifest["namespace"], backup.manifest["server"]) == ("fed", "https://192.0.2.10:31000")
    assert b"".join(backup.snapshot()) == SNAPSHOT
    assert (backup.snapshot_bytes, backup.snapshot_sha256) == (600_001, hashlib.sha256(SNAPSHOT).hexdigest())
    assert "PRIVATE KEY" not in repr(backup)


def test_a_backup_without_data_has_no_snapshot(read):
    backup = read(packed(keyless_install_of()))
    assert (backup.snapshot_sha256, list(backup.snapshot()), backup.pki["sa.key"]) == ("", [], "<sa.key>")


@pytest.mark.parametrize(("version", "number"), [("v1.18.0", 1), ("v1.17.5", 2), ("v1.19.0", 2)])
def test_a_backup_that_release_0_1_0_would_give_the_wrong_crds_has_a_format_that_it_refuses(
    read, version, number
):
    install = keyless_install_of()
    backup = read(packed(replace(install, state=install.state.replace(karmada_version=version))))
    assert (backup.manifest["format"], backup.stored.state.karmada_version) == (number, version)


def test_format_1_always_opens():
    """Users hold archives like this one, so it is never made again. Its keys are placeholders."""
    backup = archive.read_backup(FROZEN_FILE, [])
    assert (backup.manifest["format"], backup.manifest["namespace"]) == (1, "fed")
    assert backup.stored.settings["etcd"]["local"] == {"storageMode": "PVC", "storageClassesName": "fast"}
    assert (backup.stored.state.install_id, backup.stored.state.karmada_version) == ("0a1b2c3d", "v1.18.2")
    assert backup.pki["ca.key"] == "<ca.key>"
    assert json.loads(gzip.decompress(backup.stored.packed_crds)) == []
    assert b"".join(backup.snapshot()) == b"in place of a snapshot"


def test_tar_unpacks_it_privately_and_sha256sum_checks_every_file(tmp_path):
    subprocess.run(["tar", "-xz"], input=packed(keyless_install_of(), SNAPSHOT), cwd=tmp_path, check=True)
    said = subprocess.check_output(["sha256sum", "-c", "SHA256SUMS"], cwd=tmp_path, text=True)
    files = [path for path in tmp_path.rglob("*") if path.is_file()]
    assert len(said.splitlines()) == len(files) - 1
    assert {path.stat().st_mode & 0o777 for path in files} == {0o600}
    assert (tmp_path / "snapshot.db").read_bytes() == SNAPSHOT


def test_every_truncation_is_refused(small, read):
    for length in range(len(small)):
        with pytest.raises(InputError, match="is not a complete fedctl backup"):
            read(small[:length])


def test_a_tar_that_was_cut_before_it_was_compressed_is_refused(small, read):
    tar = gzip.decompress(small)
    # The last block only pads the end marker.
    for length in range(0, len(tar) - 512, 128):
        with pytest.raises(InputError, match="not a complete fedctl backup"):
            read(gzip.compress(tar[:length]))


@pytest.mark.parametrize("mask", [0x01, 0xFF])
def test_a_flipped_byte_is_refused_unless_it_carries_nothing(small, read, mask):
    expected, accepted = meaning(read(small)), 0
    for position in range(len(small)):
        try:
            backup = read(small[:position] + bytes([small[position] ^ mask]) + small[position + 1 :])
        except InputError:
            continue
        assert meaning(backup) == expected, position
        accepted += 1
    # gzip's time stamp and system, and a repeat that can be copied from either of two places.
    assert accepted < len(small) / 10


def test_any_file_that_was_edited_or_left_out_is_refused_though_gzip_is_content(small, read):
    files = entries_of(small)
    assert read(repacked(files.items())).pki == {"ca.key": "<ca.key>"}
    for name in files:
        with pytest.raises(InputError, match="checksums do not match"):
            read(repacked((files | {name: files[name] + b" "}).items()))
        with pytest.raises(InputError, match="not a complete fedctl backup"):
            read(repacked(entry for entry in files.items() if entry[0] != name))


@pytest.mark.parametrize("name", ["snapshot.db", "state.json"])
def test_a_repeated_entry_is_refused(small, read, name):
    with pytest.raises(InputError, match="entries are not a backup's"):
        read(repacked([*entries_of(small).items(), (name, b"")]))


def test_two_archives_in_one_file_are_refused(small, read):
    with pytest.raises(InputError, match="more data after its end"):
        read(small + small)


def test_a_newer_format_asks_for_a_newer_fedctl_whatever_follows(read):
    with pytest.raises(
        InputError, match=r"has format 4, and this fedctl reads up to 3\nNext: install a newer"
    ):
        read(repacked([("manifest.json", b'{"kind": "fedctl backup", "format": 4}'), ("new", b"")]))


@pytest.mark.parametrize(
    ("name", "content", "cause"),
    [
        ("manifest.json", b'{"kind": "other", "format": 1}', "no manifest"),
        ("manifest.json", b'{"kind": "fedctl backup", "format": 1e999}', "no manifest"),
        ("manifest.json", b"[" * 100_000, "nested deeper"),
        ("manifest.json", b'{"kind": "fedctl backup", "format": 1}', "names no namespace"),
        ("config.json", b'[["profile", "ha"]]', "settings cannot be read"),
        ("state.json", b'{"installId": "a", "karmadaVersion": "x"}', "settings cannot be read"),
        ("pki/../outside", b"", "entries are not a backup's"),
        ("crds.json.gz", gzip.compress(b"not JSON", mtime=0), "settings cannot be read"),
        ("crds.json.gz", gzip.compress(b"[7]", mtime=0), "holds no CRDs"),
        ("config.json", b"7", "settings cannot be read"),
        ("config.json", b'{"fromTheFuture": 1}', "a newer fedctl may have written it"),
        ("state.json", b"{}", "settings cannot be read"),
        ("pki/ca.key", b"\xff", "settings cannot be read"),
        ("crds.json.gz", b"not gzip", "settings cannot be read"),
    ],
    ids=lambda value: value[:20],
)
def test_nonsense_under_right_checksums_is_refused(small, read, name, content, cause):
    with pytest.raises(InputError, match=cause):
        read(with_fresh_sums(entries_of(small) | {name: content}))


@pytest.mark.parametrize(
    "entry",
    [
        header("snapshot.db", archive.MAX_SNAPSHOT_BYTES + 1),
        header("state.json", archive.MAX_OTHER_BYTES + 1),
        header("pki/ca.key", 0, tarfile.SYMTYPE),
        header("long-name", 100, tarfile.GNUTYPE_LONGNAME),
    ],
    ids=["snapshot", "other file", "link", "extended header"],
)
def test_an_entry_is_refused_by_its_header(small, read, entry):
    with pytest.raises(InputError, match="not a plain file, or is over the size limit"):
        read(gzip.compress(blocks(list(entries_of(small).items())[:1]) + entry))


def test_too_many_entries_are_refused(small, read, monkeypatch):
    monkeypatch.setattr(archive, "MAX_ENTRIES", 5)
    with pytest.raises(InputError, match="over 5 entries"):
        read(small)


def test_a_large_snapshot_is_written_and_read_in_little_memory(tmp_path, peak_mib):
    with (tmp_path / "large").open("wb") as file:
        file.writelines(archive.packed(keyless_install_of(), (64 * MIB, (bytes(MIB) for _ in range(64)))))
    assert sum(map(len, archive.read_backup(tmp_path / "large", []).snapshot())) == 64 * MIB
    assert peak_mib() < 16


@pytest.mark.parametrize("place", ["after the end", "in the CRDs", "in many files"])
def test_a_gzip_bomb_is_refused_in_bounded_memory(small, read, peak_mib, place):
    zeros, files = gzip.compress(bytes(MIB)), entries_of(small)
    start = gzip.compress(blocks(list(files.items())[:1]))
    bombs = {
        "after the end": small + zeros * 1024,
        "in the CRDs": with_fresh_sums(files | {"crds.json.gz": zeros * 1024}),
        "in many files": start
        + b"".join(gzip.compress(header(f"pki/{n}", MIB)) + zeros for n in range(1024)),
    }
    with pytest.raises(InputError, match=r"after its end|size limit"):
        read(bombs[place])
    assert peak_mib() < 40


def test_a_pipe_is_refused_with_the_reason():
    outlet, inlet = os.pipe()
    with os.fdopen(outlet), os.fdopen(inlet, "w"), pytest.raises(InputError, match="save it to a file first"):
        archive.read_backup(Path(f"/dev/fd/{outlet}"), [])


def test_restore_refuses_a_damaged_archive_before_it_looks_for_a_cluster(cli, home, small):
    (home / "cut").write_bytes(small[:-1])
    result = cli("restore", "cut", "--yes")
    assert (result.code, "cut is not a complete fedctl backup" in result.err) == (2, True)
