"""Moving a control plane to another host cluster."""

import contextlib
from collections.abc import Callable, Collection, Iterator
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked
from fedctl.api.calls import (
    CURRENT_CONTEXT,
    Host,
    Settings,
    few_settings,
    options_of,
    request_of,
    requested_host,
)
from fedctl.api.results import Report, always, report, require
from fedctl.base import invocation
from fedctl.base.errors import FedctlError, InputError
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.lifecycle.move import stages
    from fedctl.lifecycle.move.plan import Side
    from fedctl.plane.options import Options

_TARGET = "target cluster"


@contextlib.contextmanager
def _target(source: "Side", kubeconfig: str, context: str) -> Iterator["Side"]:
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.move.plan import Side
    from fedctl.plane.store import Store

    kubeconfig = str(kubeconfig) or invocation.current().kubeconfig
    with Cluster(load_target(kubeconfig, context), _TARGET) as host:
        store = Store(host, source.store.namespace)
        if store.stored and store.version == source.store.version:
            raise InputError("the target is the host that this control plane is on")
        yield Side(Gate(host, source.gate.changes, dry_run=source.gate.dry_run), store, kubeconfig, context)


def _whole(options: "Options") -> "Options":
    from fedctl.lifecycle.move.stages import ESSENTIAL_PHASES

    if needed := options.skipped & ESSENTIAL_PHASES:
        raise InputError(f"--skip-phases: a move needs {', '.join(sorted(needed))}")
    return options


def _moved(done: "stages.Report", previous: str, *, dry_run: bool) -> Report[None]:
    assert done.outcome is not None
    outcome, seconds = done.outcome, done.seconds_without_writes
    result = report(
        outcome.changes,
        namespace=outcome.install.namespace,
        server=outcome.install.server,
        previousServer=previous or None,
        kubeconfig=None if dry_run or not outcome.kubeconfig else str(outcome.kubeconfig),
        secondsWithoutWrites=seconds and round(seconds, 1),
        connected=done.connected,
        leftBehind=done.left_behind,
    )
    if done.left_behind:
        raise FedctlError(
            "these pull members have not followed the move; their workloads keep running:",
            result=result,
            details=[f"{name}: {why}" for name, why in done.left_behind.items()],
            next_step="create a token with the new host's kubeconfig (token create --print-register-command), "
            "and run the printed command with --replace in each of them",
        )
    return result


@checked
def move(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    to_kubeconfig: str = "",
    to_context: str = "",
    approve: Callable[[Report[None]], bool] = always,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    """A run that resumes a move does not ask again. It raises, with the result, if a pull member does not follow."""
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.move import stages
    from fedctl.lifecycle.move.plan import Side, plan_move
    from fedctl.plane.operations import MOVE

    request = request_of(host, settings)
    if not (to_kubeconfig or to_context):
        raise InputError("name the new host with --to-kubeconfig")
    options = _whole(options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose=MOVE))
    with (
        requested_host(request, reporter := reporter or Reporter()) as (cluster, store),
        _target(source := Side(Gate(cluster, dry_run=dry_run), store), to_kubeconfig, to_context) as target,
    ):
        plan = plan_move(source, target, request, options, reporter)
        if plan.source.state.move is None:
            facts = {"hostServer": target.gate.cluster.target.server, "storage": plan.target.config.storage}
            require(approve, Report(facts, None), dry_run=dry_run)
        return _moved(
            stages.move(source, target, plan, options, reporter), plan.source.server, dry_run=dry_run
        )


@checked
def finish_move(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    approve: Callable[[Report[None]], bool] = always,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    """`host` is the new one. The old one must never run the control plane again."""
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.move import finish
    from fedctl.lifecycle.move.plan import Side
    from fedctl.plane.operations import FINISH_MOVE

    request = request_of(host, settings)
    options = _whole(options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose=FINISH_MOVE))
    with requested_host(request, reporter := reporter or Reporter()) as (cluster, store):
        begun = finish.require_possible(target := Side(Gate(cluster, dry_run=dry_run), store))
        require(approve, Report({"previousHost": begun.other_host}, None), dry_run=dry_run)
        return _moved(finish.finish(target, request, options, reporter), begun.other_server, dry_run=dry_run)


@checked
def abort_move(
    host: Host = CURRENT_CONTEXT,
    settings: Settings = None,
    *,
    to_kubeconfig: str = "",
    to_context: str = "",
    force: bool = False,
    approve: Callable[[Report[None]], bool] = always,
    skip_phases: Collection[str] = (),
    ignore_checks: Collection[str] = (),
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Report[None]:
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.move import abort
    from fedctl.lifecycle.move.plan import Side
    from fedctl.plane.operations import ABORT_MOVE

    request = few_settings("abort", settings, host)
    options = options_of(skip_phases, ignore_checks, dry_run=dry_run, purpose=ABORT_MOVE)
    with requested_host(request, reporter := reporter or Reporter()) as (cluster, store):
        source, is_named = Side(Gate(cluster, dry_run=dry_run), store), to_kubeconfig or to_context
        with _target(source, to_kubeconfig, to_context) if is_named else contextlib.nullcontext() as target:
            abort.require_possible(source, target, force=force)
            require(approve, Report({}, None), dry_run=dry_run)
            abort.abort(source, target, options, reporter)
    return report(source.gate.changes)
