"""The one table of which commands may change a control plane while an operation on it is unfinished."""

from collections.abc import Callable
from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.errors import RefusedError
from fedctl.config.models.state import State

PURGE = "deinit --purge-data"
ABORT_RESTORE = "restore --abort"
ABORT_ADOPTION = "adopt --abort"
ABORT_UPGRADE = "upgrade apply --abort"
MOVE, ABORT_MOVE, FINISH_MOVE = "move", "move --abort", "move --finish"
ROTATE_CA, ABORT_ROTATION = "certs rotate-ca", "certs rotate-ca --abort"
REVOKE = "kubeconfig --revoke"
COMMANDS = (
    *("init", "addons enable", "addons disable", "certs renew", "backup", "restore", ABORT_RESTORE),
    *("upgrade apply", ABORT_UPGRADE, "adopt", ABORT_ADOPTION, "deinit", PURGE),
    *(
        "etcd defrag",
        "etcd replace",
        "encryption rotate",
        MOVE,
        ABORT_MOVE,
        FINISH_MOVE,
        ROTATE_CA,
        ABORT_ROTATION,
        REVOKE,
    ),
)
"""Those that the table governs. A command that only reads always works."""


class Unfinished(NamedTuple):
    name: str
    is_under_way: Callable[[State], bool]
    cause: str
    """Why another command is refused."""
    resume: str
    undo: str
    also_allowed: tuple[str, ...]
    advice: tuple[str, ...] = ()
    """Where naming the two commands would not be enough: a text, and the commands for its gaps."""

    @property
    def command(self) -> str:
        return self.resume.removesuffix(" --purge-data").removesuffix(" apply")

    def allows(self, command: str) -> bool:
        return command in (self.resume, self.undo, *self.also_allowed)

    @property
    def next_step(self) -> str:
        if self.advice:
            return self.advice[0].format(*map(advised, self.advice[1:]))
        if self.undo == "init":
            # Whoever runs another command wants the control plane back.
            return advised("init")
        resume = advised(self.resume, "FILE" * (self.resume == "restore"))
        return f"{resume}, or to undo it: {advised(self.undo)}" if self.undo else resume


def _restore_is_at(*stages: str) -> Callable[[State], bool]:
    return lambda state: state.restore is not None and state.restore.stage in stages


def _move_is_at(stage: str) -> Callable[[State], bool]:
    return lambda state: state.move is not None and state.move.stage == stage


def _rotation_is_at(*stages: str) -> Callable[[State], bool]:
    return lambda state: (
        state.rotation is not None and state.rotation.stage in stages and not state.rotation.is_abort
    )


_DURING_A_ROTATION = (
    REVOKE,
    *(
        "init",
        "certs renew",
        "backup",
        "restore",
        ABORT_RESTORE,
        "deinit",
        PURGE,
        "etcd defrag",
        "etcd replace",
    ),
)
ROTATIONS = (
    Unfinished(
        "CA rotation, until its last stage",
        _rotation_is_at("trust", "reissue"),
        "a CA rotation is under way, and the old credentials still work",
        ROTATE_CA,
        ABORT_ROTATION,
        _DURING_A_ROTATION,
    ),
    Unfinished(
        "CA rotation, in its last stage",
        _rotation_is_at("drop"),
        "a CA rotation is in its last stage, and the old keys may be deleted already",
        ROTATE_CA,
        "",
        _DURING_A_ROTATION,
    ),
    Unfinished(
        "abort of a CA rotation",
        lambda state: state.rotation is not None and state.rotation.is_abort,
        "a CA rotation is being undone",
        ABORT_ROTATION,
        "",
        _DURING_A_ROTATION,
    ),
)
UPGRADE = Unfinished(
    "upgrade",
    lambda state: state.upgrade is not None,
    "an upgrade is under way",
    "upgrade apply",
    ABORT_UPGRADE,
    (
        "backup",
        "restore",
        ABORT_RESTORE,
        "deinit",
        PURGE,
        "certs renew",
        "init",
        "addons enable",
        "addons disable",
        "etcd defrag",
        "etcd replace",
        REVOKE,
    ),
)
ETCD_CHANGE = Unfinished(
    "change of etcd's members",
    lambda state: state.etcd_change is not None,
    "a change of etcd's members is under way",
    "init",
    "",
    ("etcd replace", "backup", "restore", PURGE, REVOKE),
)
# Several can be under way at once, as when a restore is followed by a removal. The earlier row gives the advice.
OPERATIONS = (
    Unfinished(
        "purge",
        lambda state: state.operation == "purging",
        "a purge is under way, and some of the data may be deleted already",
        PURGE,
        "",
        ("restore", "backup"),
    ),
    Unfinished(
        "move, on the target",
        _move_is_at("receiving"),
        "a move to this host is under way",
        MOVE,
        ABORT_MOVE,
        (FINISH_MOVE, "restore", PURGE),
        (
            "finish or abort the move with the other host's kubeconfig. If that host is gone for good: {}",
            FINISH_MOVE,
        ),
    ),
    Unfinished(
        "move, until the cut-over",
        _move_is_at("copying"),
        "a move to another host is under way, and this control plane may be refusing writes",
        MOVE,
        ABORT_MOVE,
        (),
        ("{}, or to undo it: {}", "move --to-kubeconfig FILE", ABORT_MOVE),
    ),
    Unfinished(
        "move, after the cut-over",
        _move_is_at("cut-over"),
        "a move to another host is under way, and that host may have newer data",
        MOVE,
        "",
        # After `move --finish` on the other host, this one holds only an old copy.
        (ABORT_MOVE, PURGE),
        ("{}. If that host is gone for good: {}", "move --to-kubeconfig FILE", f"{ABORT_MOVE} --force"),
    ),
    Unfinished(
        "move, once it is finished",
        _move_is_at("moved"),
        "this control plane has moved to another host; its data from before the move is kept",
        MOVE,
        "",
        (ABORT_MOVE, PURGE),
        ("use the new host's kubeconfig. To delete the old data: {}", PURGE),
    ),
    Unfinished(
        "restore, until dispatching resumes",
        _restore_is_at("loading", "held", "reviewing"),
        "a restore is under way; its keys and data may not match yet, and controllers could roll workloads back",
        "restore",
        ABORT_RESTORE,
        ("deinit", PURGE),
    ),
    Unfinished(
        "restore, once dispatching resumes",
        _restore_is_at("released"),
        "a restore is under way",
        "restore",
        ABORT_RESTORE,
        ("deinit", PURGE, "backup"),
    ),
    Unfinished(
        "restore, while it deletes the replaced data",
        _restore_is_at("done"),
        "a restore is under way; it has succeeded, and is deleting the data that it replaced",
        "restore",
        "",
        ("deinit", PURGE, "backup"),
    ),
    Unfinished(
        "adoption, while it tries the copied data",
        lambda state: state.adoption_is_at("copied", "loaded", "trying", "switched"),
        "an adoption is under way, and this control plane may be refusing writes",
        "adopt",
        ABORT_ADOPTION,
        (),
    ),
    Unfinished(
        "adoption",
        lambda state: bool(state.adopting),
        "an adoption is under way",
        "adopt",
        ABORT_ADOPTION,
        ("backup",),
    ),
    Unfinished(
        "removal",
        lambda state: state.operation in ("removing", "removed"),
        "this control plane is not running, because it was removed; its data and keys are kept",
        "deinit",
        "init",
        (PURGE, "restore", ABORT_RESTORE, "backup", FINISH_MOVE),
    ),
    ETCD_CHANGE,
    UPGRADE,
    *ROTATIONS,
)


def under_way(state: State) -> list[Unfinished]:
    return [operation for operation in OPERATIONS if operation.is_under_way(state)]


def blocking(state: State, command: str) -> Unfinished | None:
    return next((operation for operation in under_way(state) if not operation.allows(command)), None)


def require_allowed(state: State, command: str) -> None:
    if blocking(state, command):
        first = under_way(state)[0]
        raise RefusedError(first.cause, next_step=first.next_step)


def how_to_repair(state: State) -> str:
    """The command that makes the control plane work again, and is not refused."""
    return next(
        (operation.next_step for operation in under_way(state) if operation not in ROTATIONS), advised("init")
    )
