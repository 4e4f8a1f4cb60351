"""The backup before an upgrade, when a run ends between writing it and recording it in the state."""

from pathlib import Path
from types import SimpleNamespace

import pytest

from fedctl.base import files
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.files import private_draft, write_private
from fedctl.base.progress import Reporter
from fedctl.lifecycle.backup import create as backup
from fedctl.lifecycle.upgrade import safety_backup
from tests.unit.samples import keyless_install_of


@pytest.fixture
def make(home, monkeypatch):
    """A stand-in writes the version of the state in place of an archive."""

    def run(chosen=None, version="1", failure=None):
        def stand_in_back_up(host, install, path, *_, **__):
            if failure:
                raise failure
            write_private(path, version.encode())

        monkeypatch.setattr(backup, "back_up", stand_in_back_up)
        store = SimpleNamespace(install=keyless_install_of, version=version)
        return safety_backup.make(None, store, chosen, [], Reporter())

    return run


def test_the_same_command_may_write_its_own_backup_again(make, home):
    assert make(home / "chosen") == make(home / "chosen") == home / "chosen"


def test_a_repeat_makes_no_second_backup(make, home, monkeypatch):
    first = make()
    monkeypatch.setattr(backup, "safety_path", lambda *_: home / "a-second-later")
    assert make() == first
    assert make(version="2") == home / "a-second-later"


def test_a_backup_from_before_a_change_is_never_written_over(make, home):
    make(home / "chosen")
    with pytest.raises(InputError, match="exists"):
        make(home / "chosen", version="2")
    assert (home / "chosen").read_text() == "1"


def test_a_failed_backup_gives_no_right_to_its_name(make, home):
    with pytest.raises(FedctlError, match="full"):
        make(home / "chosen", failure=FedctlError("the disk is full"))
    (home / "chosen").write_text("the user's")
    with pytest.raises(InputError, match="exists"):
        make(home / "chosen")


def test_a_killed_backups_draft_goes_with_the_next_file_whatever_its_name(tmp_path):
    (tmp_path / ".before-restore-earlier.tar.gz.x.fedctl-draft").write_bytes(b"keys")
    (tmp_path / ".killed-before-its-first-byte.x.fedctl-draft").touch()
    with private_draft(tmp_path / "live") as live:
        live.write(b"keys")
        live.flush()
        write_private(tmp_path / "next", b"")
        assert set(tmp_path.iterdir()) == {Path(live.name), tmp_path / "next"}


def test_a_draft_that_another_run_removes_before_it_is_locked_is_begun_again(tmp_path, monkeypatch):
    lock, removed = files.lock_or_fail, []

    def too_late_once(file):
        if not removed:
            removed.append(file.name)
            Path(file.name).unlink()
        lock(file)

    monkeypatch.setattr(files, "lock_or_fail", too_late_once)
    write_private(tmp_path / "file", b"whole")
    assert (len(removed), [path.read_bytes() for path in tmp_path.iterdir()]) == (1, [b"whole"])
