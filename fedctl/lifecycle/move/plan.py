"""What a move will make on the target host, decided before anything is written on either."""

import secrets
from contextlib import AbstractContextManager
from dataclasses import dataclass, replace
from pathlib import Path

from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, Ref
from fedctl.base.progress import Reporter
from fedctl.check import cluster as cluster_checks
from fedctl.check import dead_nodes
from fedctl.check.checks import enforce
from fedctl.config.components import AGGREGATED_API_SERVER
from fedctl.config.flags import ADVERTISE_ADDRESS
from fedctl.config.load import settings as explicit
from fedctl.config.models.state import Move
from fedctl.config.models.values import is_ip
from fedctl.config.phases import phase_of
from fedctl.kube.gate import Gate
from fedctl.lifecycle.backup import referenced, source_pod
from fedctl.lifecycle.backup.archive import Backup
from fedctl.lifecycle.restore.plan import plan_restore
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.install import Install
from fedctl.plane import operations, writability
from fedctl.plane.options import Options
from fedctl.plane.plan import preflight
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Current, Store, Stored, settings_to_store


@dataclass(frozen=True)
class Side:
    gate: Gate
    store: Store
    kubeconfig: str = ""
    context: str = ""
    """Both as the user named them."""

    def advising(self) -> AbstractContextManager[None]:
        return invocation.advising_for(self.kubeconfig, self.context)


@dataclass(frozen=True)
class MovePlan:
    move: Move
    """As the source records it."""
    source: Install
    target: Install
    users_objects: list[Obj]


def is_target_of(store: Store, move: Move) -> bool:
    own = store.stored.state.move if store.stored else None
    return own is not None and (own.stage, own.mark) == ("receiving", move.mark)


def holds_unused_copy(store: Store, source: Install) -> bool:
    """A target takes writes only after the cut-over, and stops being `receiving` as it does."""
    state = store.stored.state if store.stored else None
    is_receiving = state is not None and state.move is not None and state.move.stage == "receiving"
    return is_receiving and state is not None and state.install_id == source.state.install_id


def _require_new_address(source: Install, request: Request) -> None:
    address = source.config.components.api_server.advertise_address
    if is_ip(address) and not explicit.get(request.settings, ADVERTISE_ADDRESS):
        raise InputError(
            f"this control plane is published at {address}, which probably stays with its present host",
            next_step="name its new address with --karmada-apiserver-advertise-address, or the same one if you move it",
        )


def _first_plan(
    source: Install,
    users_objects: list[Obj],
    target: Side,
    request: Request,
    options: Options,
    reporter: Reporter,
) -> Install:
    """That of restoring a backup which is still to be taken."""
    stored = Stored(settings_to_store(source), source.state, source.packed_crds)
    future = Backup(Path(), [], {}, stored, source.pki, 0, "not known yet", users_objects)
    with target.advising():
        return plan_restore(target.gate, target.store, future, request, options, reporter).install


def _refuse_other_target(source: Install, target: Side, move: Move) -> None:
    present = target.store.stored
    if move.stage != "copying":
        is_finished = (
            present and not present.state.move and present.state.install_id == source.state.install_id
        )
        if not (is_finished or is_target_of(target.store, move)):
            raise RefusedError(
                f"this control plane has moved to {move.other_host}, and the target that you name does not hold it",
                next_step="pass that host's kubeconfig",
            )
    elif holds_unused_copy(target.store, source) and not is_target_of(target.store, move):
        raise RefusedError(
            "the target still holds the copy of an earlier move, which was aborted",
            next_step=f"delete it first: {advised('move --abort --to-kubeconfig FILE')}",
        )
    elif (present or target.store.pki) and not is_target_of(target.store, move):
        raise RefusedError(
            f"the namespace {source.namespace} of the target already holds a control plane",
            next_step="name another target; or, with the target's kubeconfig, purge that control plane first",
        )
    elif not present and move.other_host != target.gate.cluster.target.server:
        raise RefusedError(
            f"a move to {move.other_host} is under way",
            next_step=f"pass that host's kubeconfig, or first: {advised('move --abort')}",
        )


def plan_move(source: Side, target: Side, request: Request, options: Options, reporter: Reporter) -> MovePlan:
    host, old = source.gate.cluster, source.store.install()
    options = replace(options, purpose=operations.MOVE)
    operations.require_allowed(old.state, operations.MOVE)
    if old.state.move and old.state.move.stage == "receiving":
        raise RefusedError("this is the target of a move", next_step="swap --kubeconfig and --to-kubeconfig")
    if old.config.storage == "external":
        raise RefusedError(
            "the data is in an external etcd, which fedctl does not copy",
            next_step=f"{advised('backup FILE --without-data')}, and restore that on the new host",
        )
    if old.state.served_clusters and (phase := phase_of(AGGREGATED_API_SERVER)) in options.skipped:
        raise InputError(f"--skip-phases: a move needs {phase}, to find the pull members and redirect them")
    move = old.state.move or Move(
        mark=secrets.token_hex(4), stage="copying", other_host=target.gate.cluster.target.server
    )
    _refuse_other_target(old, target, move)
    for side in (source, target):
        cluster_checks.require_streams(side.gate.cluster, old.namespace, reporter, "pods/portforward")
    users_objects = []
    if move.stage == "copying":
        source_pod(host, old)
        users_objects = referenced.collect(host, old, reporter)
        enforce(dead_nodes.findings(host, old), options.ignored, reporter)
    if target.store.stored:
        brought = tuple(map(Ref.of, referenced.in_namespace(users_objects, old.namespace)))
        # A run may have been killed between storing the state there and storing the keys.
        current = Current(old.namespace, target.store.stored, target.store.pki or old.pki)
        with target.advising():
            blueprint = preflight.prepare(
                target.gate, current, replace(request, brought=brought), options, reporter
            )
        return MovePlan(move, old, blueprint.install, users_objects)
    _require_new_address(old, request)
    new = _first_plan(old, users_objects, target, request, options, reporter)
    receiving = Move(
        mark=move.mark,
        stage="receiving",
        other_host=host.target.server,
        other_server=old.server,
        is_copied=False,
    )
    enforce(writability.of_the_running(host, old, Blueprint(new)), options.ignored, reporter)
    return MovePlan(move, old, replace(new, state=new.state.replace(move=receiving)), users_objects)
