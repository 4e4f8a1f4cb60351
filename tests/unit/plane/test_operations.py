"""Every cell of the table of operations."""

import re

import pytest

from fedctl.base.errors import RefusedError
from fedctl.config.models.state import EtcdChange, Move, Restore, Rotation, Upgrade
from fedctl.config.releases import DEFAULT_RELEASE
from fedctl.plane import operations
from tests.unit.samples import STATE

UPGRADE = {"upgrade": Upgrade(release=DEFAULT_RELEASE, settings={}, backup="earlier.tar.gz")}
REMOVAL = "deinit, deinit --purge-data"
REVOKE = "kubeconfig --revoke"
UPKEEP = (
    f"init, certs renew, backup, restore, restore --abort, {REMOVAL}, etcd defrag, etcd replace, {REVOKE}"
)


def restore(stage):
    return {"restore": Restore(mark="m", stage=stage)}


def move(stage):
    return {"move": Move(mark="m", stage=stage, other_host="https://192.0.2.1:6443")}


def rotation(stage, **fields):
    return {"rotation": Rotation(stage=stage, targets={}, began="", **fields)}


ALLOWED = [
    ({}, ", ".join(operations.COMMANDS)),
    *(
        ({"operation": name}, f"{REMOVAL}, init, restore, restore --abort, backup, move --finish")
        for name in ("removing", "removed")
    ),
    ({"operation": "purging"}, "deinit --purge-data, restore, backup"),
    *((restore(stage), f"restore, restore --abort, {REMOVAL}") for stage in ("loading", "held", "reviewing")),
    (restore("released"), f"restore, restore --abort, {REMOVAL}, backup"),
    (restore("done"), f"restore, {REMOVAL}, backup"),
    ({"adopting": [("v1", "Secret", "karmada-cert")]}, "adopt, adopt --abort, backup"),
    (
        UPGRADE,
        f"upgrade apply, upgrade apply --abort, backup, restore, restore --abort, {REMOVAL}, certs renew, init, "
        "addons enable, addons disable, etcd defrag, etcd replace, kubeconfig --revoke",
    ),
    (
        {"etcd_change": EtcdChange(most_members=3)},
        "init, etcd replace, backup, restore, deinit --purge-data, kubeconfig --revoke",
    ),
    *(
        (rotation(stage), f"certs rotate-ca, certs rotate-ca --abort, {UPKEEP}")
        for stage in ("trust", "reissue")
    ),
    (rotation("drop"), f"certs rotate-ca, {UPKEEP}"),
    (rotation("trust", is_abort=True), f"certs rotate-ca --abort, {UPKEEP}"),
    (move("copying"), "move, move --abort"),
    (move("cut-over"), "move, move --abort, deinit --purge-data"),
    (move("moved"), "move, move --abort, deinit --purge-data"),
    (move("receiving"), "move, move --abort, move --finish, restore, deinit --purge-data"),
    (UPGRADE | {"operation": "removed"}, f"{REMOVAL}, init, restore, restore --abort, backup"),
    (move("receiving") | {"operation": "removing"}, "move --finish, restore, deinit --purge-data"),
    (restore("held") | {"operation": "removed"}, f"restore, restore --abort, {REMOVAL}"),
    (restore("held") | {"operation": "purging"}, "restore, deinit --purge-data"),
]


@pytest.mark.parametrize(
    ("fields", "allowed"), ALLOWED, ids=lambda value: " ".join(value) if isinstance(value, dict) else ""
)
def test_each_command_is_allowed_or_refused_with_advice_that_is_allowed(fields, allowed):
    state, passed, advice = STATE.replace(**fields), set(), []
    for command in operations.COMMANDS:
        try:
            operations.require_allowed(state, command)
        except RefusedError as error:
            advice.append(error.next_step)
        else:
            passed.add(command)
    assert passed == set(allowed.split(", "))
    for step in (*advice, operations.how_to_repair(state)):
        advised = {
            command.removesuffix(" FILE").removesuffix(" --to-kubeconfig").removesuffix(" --force")
            for command in re.findall(r"fedctl ([^,.]+)", step)
        }
        # The target of a move names no command, since that would get the target's kubeconfig added.
        assert advised <= passed, step
        assert advised or "the other host's kubeconfig" in step
