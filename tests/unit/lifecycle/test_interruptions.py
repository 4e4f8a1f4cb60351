"""Every operation is killed at each of its writes. Then something is lost, and the operation is resumed or undone."""

import contextlib
import json
import random
import re
from typing import NamedTuple

import pytest

from fedctl.base.progress import Reporter
from fedctl.kube.gate import Gate
from fedctl.kube.paths import path_of
from fedctl.lifecycle.backup import create
from fedctl.lifecycle.storage_key import rotate
from fedctl.plane import backup_record, operations
from fedctl.plane.options import Options
from fedctl.plane.store import Store, read_state
from tests.support.seeded import SCALE, SEED
from tests.support.stand_in_hosts import (
    NAMESPACE,
    NOTE,
    SECRETS,
    Killed,
    World,
    keys_needed_by,
    read_note,
    write_note,
)

INIT = "init --kubeconfig OLD --karmada-version v1.17.5"
RESTORE = "restore BACKUP --yes --kubeconfig OLD"
ABORT_RESTORE = "restore --abort --yes --kubeconfig OLD"
MOVE = "move --yes --kubeconfig OLD --to-kubeconfig NEW"
ABORT_MOVE = "move --abort --yes --kubeconfig OLD --to-kubeconfig NEW"
DEINIT = "deinit --yes --kubeconfig OLD"
ROTATE_CA = "certs rotate-ca --yes --kubeconfig OLD"
ADOPT = "adopt --yes --kubeconfig OLD"
WAYS_ON = (
    "restore --keep-data BACKUP --kubeconfig HOST",
    "restore --abort --yes --kubeconfig HOST",
    "move --abort --force --yes --kubeconfig HOST",
    "move --finish --yes --kubeconfig HOST",
    "certs rotate-ca --abort --yes --kubeconfig HOST",
    "certs rotate-ca --yes --kubeconfig HOST",
    "init --kubeconfig HOST",
)
LAST_RESORT = "restore BACKUP --yes --kubeconfig HOST --ignore-preflight-errors EtcdData"


class Case(NamedTuple):
    command: str
    undo: str = ""
    before: tuple = ()
    """Commands, and what is lost. `half` kills the next command once it has loaded its snapshot."""
    erases: bool = False
    """The user has asked for the present data to go."""
    installed_by: str = INIT


CASES = {
    "init": Case("init --kubeconfig OLD --cert-external-dns karmada.example.com"),
    "certs renew": Case("certs renew --kubeconfig OLD"),
    "encryption rotate": Case("encryption rotate --kubeconfig OLD"),
    "decrypt": Case("init --kubeconfig OLD --encrypt-secrets=false"),
    "rotate-ca": Case(ROTATE_CA, f"{ROTATE_CA} --abort"),
    "upgrade": Case("upgrade apply --yes --kubeconfig OLD", "upgrade apply --abort --yes --kubeconfig OLD"),
    "deinit": Case(DEINIT, "init --kubeconfig OLD"),
    "purge": Case(f"{DEINIT} --purge-data", erases=True),
    "restore": Case(RESTORE, ABORT_RESTORE, erases=True),
    "restore over keys without a state": Case(
        f"{RESTORE} --ignore-preflight-errors EtcdData", ABORT_RESTORE, (DEINIT, "fedctl-state")
    ),
    "restore --abort": Case(ABORT_RESTORE, before=("half", RESTORE)),
    "more etcd members": Case(
        "init --kubeconfig OLD --etcd-replicas 3",
        installed_by=f"{INIT} --etcd-storage-mode PVC --storage-classes-name fast",
    ),
    "adopt": Case(f"{ADOPT} --backup BACKUP", f"{ADOPT} --abort", installed_by="karmadactl"),
    "move": Case(MOVE, ABORT_MOVE),
    "move --abort": Case(ABORT_MOVE, before=("half", MOVE)),
}


class Driver:
    def __init__(self, world, cli, capsys):
        self.world, self.log, self._cli, self._capsys = world, [], cli, capsys

    def run(self, command, host=None, kill_at=None):
        """Whether it succeeded."""
        world = self.world
        files = {"OLD": world.old.kubeconfig, "NEW": world.new.kubeconfig, "BACKUP": world.backup}
        files["HOST"] = host and host.kubeconfig
        world.writes, world.kill_at = [], kill_at
        with contextlib.suppress(Killed):
            result = self._cli(*(files.get(word, word) for word in command.split()))
            self.log.append(
                f"{command} [{host and host.address}]: {result.code} {result.err.partition('Error:')[2][:240]!r}"
            )
            assert "internal error" not in result.err, result.err
            assert "stdin" not in result.err, result.err
            return result.code == 0
        self._capsys.readouterr()
        self.log.append(f"{command}: killed after {world.writes[-1:]}")
        return False

    def lose(self, what):
        self.log.append(f"lost: {what}")
        host, _, secret = what.rpartition("/") if "fedctl-" in what else (what, "", "")
        host = self.world.new if host == "new" else self.world.old
        if secret:
            host.objects.pop(SECRETS + secret, None)
        elif what:
            host.is_gone = True

    def prepare(self, steps):
        steps = iter(steps)
        for step in steps:
            if step == "half":
                command, go_back = next(steps), self.world.save()
                assert self.run(command), "\n".join(self.log)
                loaded = max(
                    i for i, write in enumerate(self.world.writes) if "restore the snapshot" in write
                )
                go_back()
                self.run(command, kill_at=loaded + 2)
            elif " " in step:
                assert self.run(step), "\n".join(self.log)
            else:
                self.lose(step)

    def state_of(self, host):
        stored = host.objects.get(f"{SECRETS}fedctl-state")
        return stored and read_state(stored).state

    def working_host(self):
        for host in self.world.hosts:
            state, keys = self.state_of(host), host.objects.get(f"{SECRETS}fedctl-pki")
            if state and keys and not operations.under_way(state) and read_note(host):
                return host
        return None

    def lead_on(self, ways):
        """The host that took writes last comes first, as it would for a user."""
        hosts = [host for host in self.world.hosts if host.copies_of_data() or len(self.world.hosts) == 1]
        hosts.sort(key=lambda host: not host.objects.get(f"{SECRETS}kube-controller-manager-cert"))
        for host in hosts:
            for _ in range(2):
                for way in ways:
                    if self.working_host():
                        return
                    is_rotating = getattr(self.state_of(host), "rotation", None)
                    needs_data = way.startswith(("init", "restore --keep"))
                    if (host.copies_of_data() or not needs_data) and (is_rotating or "rotate" not in way):
                        self.run(way, host)

    def newest_data(self):
        copies = (data for host in self.world.hosts for data in host.copies_of_data())
        return [data for data in copies if data.get(NOTE, {}).get("text") == "newest"]


@pytest.fixture
def installed_by():
    return INIT


@pytest.fixture
def driver(cli, tmp_path, monkeypatch, capsys, installed_by):
    """Unless karmadactl installed it, its data is under a storage key that its only backup lacks."""
    driver = Driver(World(tmp_path / "world", monkeypatch), cli, capsys)
    if installed_by == "karmadactl":
        driver.world.old.install_as_karmadactl()
    else:
        driver.prepare([installed_by])
        write_note(driver.world.old, "backed up")
        driver.prepare(["backup BACKUP --kubeconfig OLD", "encryption rotate --kubeconfig OLD"])
    write_note(driver.world.old, "newest")
    return driver


def play(driver, case, kill_at, loss, *, undoes):
    world = driver.world
    driver.run(case.command, kill_at=kill_at)
    driver.lose(loss)
    survives = any(keys_needed_by(data) <= world.keys_at_hand() for data in driver.newest_data())
    driver.run(case.undo if undoes and case.undo else case.command)
    driver.lead_on([ADOPT, WAYS_ON[0]] if case.installed_by == "karmadactl" else WAYS_ON)
    if not driver.working_host():
        assert loss or case.erases, "it is stuck, though nothing was lost"
        driver.lead_on([LAST_RESORT, *WAYS_ON])
    assert world.lost_keys == []
    if survives and not case.erases:
        assert driver.newest_data(), "the way on erased data"
    if driver.newest_data() or (world.backup.exists() and "purge" not in case.command):
        host = driver.working_host()
        assert host, "no command leads on"
        assert keys_needed_by(json.loads(host.data_file.read_text())) <= world.keys_at_hand()
    if not loss and not case.erases and not case.before:
        assert read_note(driver.working_host()) == "newest"


@pytest.mark.parametrize(
    ("name", "installed_by"), [(name, case.installed_by) for name, case in CASES.items()], ids=CASES
)
def test_no_sequence_loses_a_needed_key_or_leaves_only_erasure(driver, name):
    case, world, chance = CASES[name], driver.world, random.Random(f"{SEED}/{name}")
    driver.prepare(case.before)
    go_back = world.save()
    assert driver.run(case.command), "\n".join(driver.log)
    writes = len(world.writes)
    losses = ["", "fedctl-state", "fedctl-pki", "old"]
    losses += ["new", "new/fedctl-state", "new/fedctl-pki"] * ("NEW" in case.command)
    choices = [(loss, undoes) for loss in losses for undoes in {False, bool(case.undo)}]
    assert writes > 1
    for kill_at in range(writes + 1):
        for loss, undoes in chance.sample(choices, min(SCALE, len(choices))):
            go_back()
            driver.log.clear()
            try:
                play(driver, case, kill_at, loss, undoes=undoes)
            except AssertionError as error:
                error.add_note("\n".join(driver.log))
                raise


def test_an_abort_puts_back_keys_that_had_no_state(driver):
    case = CASES["restore over keys without a state"]
    driver.prepare(case.before)
    keys = driver.world.old.objects[f"{SECRETS}fedctl-pki"]["data"]
    driver.prepare(["half", case.command, ABORT_RESTORE])
    assert driver.world.old.objects[f"{SECRETS}fedctl-pki"]["data"] == keys
    assert f"{SECRETS}fedctl-state" not in driver.world.old.objects
    assert json.loads(driver.world.old.data_file.read_text())[NOTE]["text"] == "newest"


def test_a_move_is_finished_from_the_new_host_alone(driver):
    driver.prepare(["half", MOVE, "old"])
    assert not driver.run("init --kubeconfig NEW")
    assert "fedctl move --finish" in driver.log[-1]
    assert driver.run("move --finish --yes --kubeconfig NEW"), "\n".join(driver.log)
    assert read_note(driver.working_host()) == "newest"


def test_a_restore_keeps_data_that_could_not_be_backed_up_for_lack_of_keys(driver):
    driver.prepare(["fedctl-pki", RESTORE])
    (data,) = driver.newest_data()
    assert keys_needed_by(data) <= driver.world.keys_at_hand()
    assert read_note(driver.world.old) == "backed up"


def test_init_refuses_keys_from_before_the_data_got_a_new_storage_key(driver):
    driver.prepare([DEINIT, "fedctl-state", "fedctl-pki", "restore --keep-data BACKUP --kubeconfig OLD"])
    assert not driver.run("init --kubeconfig OLD")
    assert "encrypted with key-2-" in driver.log[-1]


def test_a_backup_during_which_the_storage_key_changes_fails_and_prunes_nothing(
    driver, tmp_path, monkeypatch
):
    command, snapshot = f"backup {tmp_path}/kept/ --keep 1 --kubeconfig OLD", create._snapshot
    driver.prepare([command])
    (good,) = (tmp_path / "kept").iterdir()
    good = good.rename(good.with_name(re.sub(r"-2\d{3}", "-2001", good.name)))

    def after_a_rotation(host, *rest):
        rotate(Gate(host), Store(host, NAMESPACE), {}, Options(), Reporter())
        return snapshot(host, *rest)

    monkeypatch.setattr(create, "_snapshot", after_a_rotation)
    assert not driver.run(command)
    assert "keys changed during the backup" in driver.log[-1]
    assert list((tmp_path / "kept").iterdir()) == [good]


def test_the_record_of_a_backup_and_every_local_kubeconfig_follow_a_move(driver, tmp_path):
    driver.prepare([f"init --kubeconfig OLD --karmada-data {tmp_path}/first", "init --kubeconfig OLD", MOVE])
    assert "192.0.2.2" in (tmp_path / "first/karmada-apiserver.config").read_text()
    record = path_of(backup_record.ref(NAMESPACE, "backup"))
    old, new = (host.objects[record]["metadata"]["annotations"] for host in driver.world.hosts)
    assert str(driver.world.backup) in new.values()
    assert new == old
