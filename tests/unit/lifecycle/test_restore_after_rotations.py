"""A restore brings back a retired CA, and must still recognize the other retired ones afterwards."""

from pathlib import Path

from fedctl.lifecycle.backup.archive import Backup
from fedctl.lifecycle.restore.plan import _is_from_before_a_rotation, _retired_authorities
from fedctl.plane.store import Stored
from tests.unit.samples import STATE, install_of


def backup_of(pki, *retired):
    state = STATE.replace(retired_authorities=tuple(earlier.ca_hash for earlier in retired))
    return Backup(Path(), [], {}, Stored({}, state, b""), pki, 0, "")


def test_after_the_oldest_backup_is_restored_only_the_one_with_another_retired_ca_gets_the_warning():
    first, second, third = (install_of().pki for _ in range(3))
    oldest, middle = backup_of(first), backup_of(second, first)
    present = backup_of(third, first, second).stored.state

    restored = present.replace(retired_authorities=_retired_authorities(oldest, present))

    assert [_is_from_before_a_rotation(backup, present) for backup in (oldest, middle)] == [True, True]
    assert [_is_from_before_a_rotation(backup, restored) for backup in (oldest, middle)] == [False, True]
