"""Where a backup goes, which one a directory gives, and which ones `--keep` deletes."""

import contextlib
import io
import sys
from dataclasses import replace
from pathlib import Path
from types import SimpleNamespace

import pytest

from fedctl.base.errors import InputError
from fedctl.lifecycle.backup import places
from tests.unit.samples import keyless_install_of

OWN = "fedctl-karmada-system-0a1b2c3d"


@pytest.fixture
def stack():
    with contextlib.ExitStack() as stack:
        yield stack


def holding(directory, *names):
    for name in names:
        (directory / name).touch()
    return places.Directory(directory)


def new_in(directory, **options):
    return directory.place_for(keyless_install_of(), **{"with_data": True, "is_encrypted": False} | options)


def test_the_newest_are_kept_whether_or_not_they_are_encrypted(tmp_path):
    older = [
        f"{OWN}-20200101T000000Z.tar.gz",
        f"{OWN}-20200102T000000Z.tar.gz.age",
        f"{OWN}-20200103T000000Z.tar.gz",
    ]
    directory = holding(tmp_path, *older)
    surplus = {keep: [p.name for p in directory.surplus(new_in(directory), keep)] for keep in (1, 2, 4, 5)}
    assert surplus == {1: older[::-1], 2: older[1::-1], 4: [], 5: []}


@pytest.mark.parametrize(
    "name",
    [
        "fedctl-karmada-system-ffffffff-20200101T000000Z.tar.gz",
        "fedctl-other-0a1b2c3d-20200101T000000Z.tar.gz",
        f"{OWN}-20200101T000000Z-keys.tar.gz",
        f"{OWN}-20200101T000000Z.tar.gz.keep",
        f"copy-of-{OWN}-20200101T000000Z.tar.gz",
        f"{OWN}-29990101T000000Z.tar.gz",
        "before-upgrade-20200101T000000Z.tar.gz",
    ],
)
def test_nothing_else_is_ever_deleted(tmp_path, name):
    directory = holding(tmp_path, name)
    assert directory.surplus(new_in(directory), 1) == []


def test_a_backup_of_the_keys_never_displaces_one_with_data(tmp_path):
    with_data = f"{OWN}-20200101T000000Z.tar.gz"
    directory = holding(tmp_path, with_data, f"{OWN}-20210101T000000Z-keys.tar.gz")
    assert [path.name for path in directory.surplus(new_in(directory, with_data=False), 1)] == [
        f"{OWN}-20210101T000000Z-keys.tar.gz"
    ]
    assert directory.newest().name == with_data


def test_a_directory_gives_its_newest_backup_and_never_guesses_between_control_planes(tmp_path, stack):
    with pytest.raises(InputError, match="holds no backup"):
        places.source(tmp_path, stack)
    holding(tmp_path, f"{OWN}-20200102T000000Z.tar.gz.age", f"{OWN}-20200101T000000Z.tar.gz")
    assert places.source(tmp_path, stack).name == f"{OWN}-20200102T000000Z.tar.gz.age"
    holding(tmp_path, "fedctl-other-ffffffff-20190101T000000Z.tar.gz")
    with pytest.raises(InputError, match="backups of 2 control planes") as raised:
        places.source(tmp_path, stack)
    assert len(raised.value.details) == 2


def test_a_generated_name_is_found_again_in_a_directory_that_did_not_exist(tmp_path, stack):
    directory = places.destination(f"{tmp_path}/new/", stack)
    install = replace(keyless_install_of(), namespace="a-20200101t000000z")
    place = directory.place_for(install, with_data=True, is_encrypted=True)
    places.write(place, lambda file: file.write(b"content"), lambda _: None)
    assert (places.source(f"{tmp_path}/new", stack), place.read_bytes()) == (place, b"content")


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["gs://bucket/x"], "start with gs://"),
        (["https://example.com/x"], "start with https://"),
        (["s3:/bucket/x"], "start with s3:/"),
        (["s3://"], "is written s3://BUCKET/PREFIX/"),
        (["s3://key:hunter2@bucket/x"], "without credentials"),
        ([""], "is empty"),
        (["file", "--keep=2"], "needs a directory"),
        (["directory/", "--keep=0"], "at least 1"),
        (["directory/", "--overwrite"], "only to a local file"),
        (["-", "--output=json"], "goes to standard output"),
    ],
)
def test_a_wrong_destination_is_refused_and_no_file_is_written(cli, home, words, cause):
    result = cli("backup", *words)
    assert (result.code, cause in result.err, "hunter2" in result.err) == (2, True, False), result
    assert list(home.iterdir()) == []


@pytest.mark.parametrize("place", ["s3://bucket/x", "S3://bucket/karmada/"])
def test_a_backup_goes_to_s3_unencrypted_only_with_the_flag(cli, place):
    refused = cli("backup", place)
    assert (refused.code, "does not send one to S3 unencrypted" in refused.err) == (2, True), refused


def test_without_the_library_s3_names_the_extra(cli, monkeypatch):
    monkeypatch.setitem(sys.modules, "boto3", None)
    result = cli("backup", "s3://bucket/x")
    assert (result.code, "with the extra s3" in result.err) == (2, True)


@pytest.mark.parametrize(("stream", "open_it"), [("stdout", places.destination), ("stdin", places.source)])
def test_a_terminal_is_no_pipe(monkeypatch, stack, stream, open_it):
    monkeypatch.setattr(sys, stream, SimpleNamespace(isatty=lambda: True))
    with pytest.raises(InputError, match="terminal"):
        open_it("-", stack)


def test_only_a_verified_backup_reaches_standard_output(monkeypatch, stack):
    monkeypatch.setattr(sys, "stdout", SimpleNamespace(isatty=lambda: False, buffer=(sent := io.BytesIO())))
    pipe = places.destination("-", stack)

    def refuse(_):
        raise InputError("damaged")

    with pytest.raises(InputError):
        places.write(pipe, lambda file: file.write(b"a longer first try"), refuse)
    assert sent.getvalue() == b""
    places.write(pipe, lambda file: file.write(b"second"), lambda _: None)
    assert sent.getvalue() == b"second"


def test_standard_input_can_be_read_by_several_readers_at_once(monkeypatch, stack):
    content = bytes(range(256)) * 4096
    monkeypatch.setattr(sys, "stdin", SimpleNamespace(isatty=lambda: False, buffer=io.BytesIO(content)))
    pipe = places.source("-", stack)
    with pipe.open() as first, pipe.open() as second:
        head = first.read(100_000)
        assert second.read() == head + first.read() == content


def test_a_path_named_like_a_pipe_is_a_file(stack):
    assert places.destination(Path("-"), stack) == Path("-").absolute()


@pytest.mark.parametrize(
    ("words", "cause"),
    [
        (["-"], "pass --yes"),
        (["file", "--drill", "--keep-data"], "exclude one another"),
        (["file", "--drill", "--port=32000"], "--port would have no effect with --drill"),
        (["file", "--keep-data", "--etcd-replicas=3"], "would have no effect with --keep-data"),
    ],
)
def test_flags_that_do_not_fit_a_restore_are_refused(cli, words, cause):
    result = cli("restore", *words)
    assert (result.code, cause in result.err) == (2, True), result
