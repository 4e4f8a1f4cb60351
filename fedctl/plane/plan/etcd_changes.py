"""Which changes of etcd's storage a control plane with data can take, and the safe way to those that it cannot."""

import contextlib
import shlex
from collections.abc import Callable

from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.config.components import etcd_members
from fedctl.config.flags import flag_for
from fedctl.config.load import rules
from fedctl.config.load import settings as explicit
from fedctl.config.models.config import Config
from fedctl.config.models.state import EtcdChange, State
from fedctl.manifests.install import Install
from fedctl.plane.plan.request import Request

_PATHS = {
    "hostPath": (rules.MODE, rules.DATA_PATH),
    "PVC": (rules.MODE, rules.CLASS, rules.SIZE, rules.REPLICAS),
}


def _by_restore(settings: dict[str, object]) -> str:
    flags = " ".join(f"{flag_for(path)} {shlex.quote(str(value))}" for path, value in settings.items())
    return f"{advised('backup FILE')}, then {advised(f'restore FILE {flags}')}"


def _class_or_placeholder(default_class: Callable[[], str]) -> str:
    with contextlib.suppress(InputError):
        return default_class() or "CLASS"
    return "CLASS"


def way_to(stored: Config, wanted: Config, default_class: Callable[[], str]) -> str:
    """The commands that bring the data into the wanted storage. Empty if a restore cannot do that."""
    moves = stored.storage != wanted.storage or (
        wanted.storage == "hostPath" and stored.at(rules.DATA_PATH) != wanted.at(rules.DATA_PATH)
    )
    if not moves or stored.storage == "external" or wanted.storage not in _PATHS:
        return ""
    settings = {
        path: wanted.at(path) or _class_or_placeholder(default_class) for path in _PATHS[wanted.storage]
    }
    return _by_restore(settings | ({"profile": wanted.profile} if wanted.profile != stored.profile else {}))


def refuse_more_members_on_a_node(
    stored: Install, request: Request, default_class: Callable[[], str]
) -> None:
    replicas, storage = explicit.get(request.settings, rules.REPLICAS) or 1, stored.config.storage
    stays = explicit.get(request.settings, rules.MODE) in (None, storage) and not request.is_complete
    if replicas > 1 and storage in ("hostPath", "emptyDir") and stays and request.config.profile != "ha":
        settings = {
            rules.MODE: "PVC",
            rules.CLASS: _class_or_placeholder(default_class),
            rules.REPLICAS: replicas,
        }
        raise InputError(
            f"--etcd-replicas: {storage} mode runs exactly 1 replica, and {replicas} need PVCs",
            next_step=f"move the data there: {_by_restore(settings)}",
        )


def with_resize(stored: Install, config: Config, state: State) -> State:
    """The state with the change of members that these settings begin, or turn towards another number."""
    before, after = stored.config.etcd.local.replicas, config.etcd.local.replicas
    if config.storage != "PVC" or before == after:
        return state
    earlier = state.etcd_change or EtcdChange(most_members=before)
    if after % 2 == 0 and not state.etcd_change:
        raise RefusedError(
            f"a running etcd changes only to an odd number of members, since {after} survive no more failures "
            f"than {after - 1}",
            next_step=advised(f"init --etcd-replicas {after + 1}"),
        )
    wanted = etcd_members(after)
    change = earlier.replace(
        most_members=max(earlier.most_members, after),
        to_wipe=tuple(name for name in earlier.to_wipe if name in wanted),
    )
    # An interrupted change that is taken back leaves the first members with the template that they had.
    in_template = max(state.etcd_template_members, 0 if state.etcd_change else before)
    return state.replace(etcd_change=change, etcd_template_members=in_template)
