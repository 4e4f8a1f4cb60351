"""Every change to a control plane is an `Operation`, which `perform` checks, locks for and runs step by step.

A dry run is the same with a gate that writes nothing.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import KW_ONLY, dataclass, replace
from pathlib import Path
from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.changes import Change, ChangedField, differences
from fedctl.base.errors import BusyError, FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref
from fedctl.base.progress import Reporter
from fedctl.check.checks import enforce
from fedctl.config.phases import EVERY_PHASE
from fedctl.kube.client import Cluster
from fedctl.kube.errors import UnreachableError
from fedctl.kube.gate import Gate, unguarded
from fedctl.kube.lock import Lock
from fedctl.manifests import host as manifests
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.install import Install
from fedctl.plane import helper_pods, operations
from fedctl.plane.access import local_files
from fedctl.plane.access.admin import NoReadyPodError
from fedctl.plane.access.tokens import Token
from fedctl.plane.apply import last_checks
from fedctl.plane.apply.run import Run
from fedctl.plane.options import Options
from fedctl.plane.plan import preflight
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store, pki_secret, settings_to_store, state_secret

Action = Callable[[Run], object]


@dataclass(frozen=True)
class Step:
    name: str
    action: Action
    _: KW_ONLY
    is_shown: bool = False
    """As a task of that name."""
    in_dry_run: bool = True
    """False if it needs the real effect of an earlier step, or if a later one shows the same changes."""
    phases: frozenset[str] = frozenset()
    """Those of init that the action runs. The preflight checks cover only these."""


def store_values(run: Run) -> None:
    """The inventory names each object before it is created, so that a killed run leaves none unknown."""
    state, blueprint = run.install.state, run.blueprint
    run.revise(
        host_objects=tuple(dict.fromkeys([*state.host_objects, *blueprint.host_inventory])),
        control_plane_objects=tuple(
            dict.fromkeys([*state.control_plane_objects, *blueprint.control_plane_inventory])
        ),
    )
    run.store.save(run.host, run.install)
    run.is_stored = True


STORE = Step("store the values", store_values)


def advise_to_resume(run: Run, error: FedctlError) -> None:
    if run.is_stored and not isinstance(error, BusyError):
        error.left = (
            error.left or f"settings, keys and data are kept in the namespace {run.install.namespace}"
        )
        error.then(f"run `{advised(run.options.purpose)}` again with what you change; it resumes here")


_UNSETTLING_OUTAGE_SECONDS = 10.0
"""After so long without the host, its controllers lose their Leases, and healthy Pods may soon count as not ready."""


def can_roll_back_after(error: FedctlError, host: Cluster) -> bool:
    """Not without the lock. And neither an outage nor what fails in its wake says anything against the change."""
    if host.transport.longest_outage >= _UNSETTLING_OUTAGE_SECONDS:
        return False
    is_outage = isinstance(error, UnreachableError) and not isinstance(error, NoReadyPodError)
    return not (is_outage or isinstance(error, BusyError))


@dataclass(frozen=True)
class Operation:
    command: str
    steps: Sequence[Step]
    _: KW_ONLY
    check: Action | None = None
    """It may start Pods, so it runs under the lock, before the first step, and not in a dry run."""
    on_failure: Callable[[Run, FedctlError], None] = advise_to_resume
    """After a step has failed, and still under the lock: it rolls back, or says how to continue."""


class Plan(NamedTuple):
    """An operation that waits for the user's answer, and then goes to `apply`."""

    operation: Operation
    store: Store
    target: Blueprint | Install
    options: Options


@dataclass(frozen=True)
class Outcome:
    install: Install
    changes: list[Change]
    host_objects: list[Obj]
    kubeconfig: Path | None
    token: Token | None
    settings: Sequence[ChangedField] = ()
    """The stored settings that changed."""
    backup: str = ""


def running_install(store: Store, command: str) -> Install:
    """The stored control plane, unless an unfinished operation blocks `command`."""
    install = store.install()
    operations.require_allowed(install.state, command)
    return install


@contextlib.contextmanager
def locked(gate: Gate, namespace: str, purpose: str) -> Iterator[None]:
    """From here on, the gate writes only while this run holds the control plane's lock. It may be nested."""
    if gate.dry_run or gate.guard is not unguarded:
        yield
        return
    with Lock(gate.cluster, namespace, purpose) as lock:
        gate.guard = lock.check
        try:
            yield
        finally:
            gate.guard = unguarded


def _create_namespace(gate: Gate, install: Install) -> list[Obj]:
    wanted = manifests.namespace(install)
    if gate.cluster.get(Ref.of(wanted)):
        return []
    gate.create_unless_there(wanted)
    return [wanted]


def _admit_to_new_namespace(
    host: Cluster, blueprint: Blueprint, options: Options, reporter: Reporter
) -> Blueprint:
    """The host can be asked whether it admits a Pod only in a namespace that exists."""
    adapted, findings = preflight.admitted(host, blueprint, options)
    enforce(findings, options.ignored, reporter)
    return adapted


def _unused_phases(operation: Operation, options: Options) -> frozenset[str]:
    return options.skipped | EVERY_PHASE.difference(*(step.phases for step in operation.steps))


def prepare(
    operation: Operation, gate: Gate, store: Store, request: Request, options: Options, reporter: Reporter
) -> Blueprint:
    """What the request comes to. Nothing is written, and the checks cover what all the steps do together."""
    checking = replace(options, purpose=operation.command, skipped=_unused_phases(operation, options))
    try:
        return preflight.prepare(gate, store, request, checking, reporter)
    except RefusedError:
        # What another run has made since the store was read would look like damage.
        store.confirm_unchanged()
        raise


def _begin(run: Run, check: Action | None, stack: contextlib.ExitStack) -> list[Obj]:
    """Takes the lock and passes the last checks. Returns the namespace, if it was created."""
    gate, store = run.host, run.store
    namespace = _create_namespace(gate, run.install)
    stack.enter_context(locked(gate, store.namespace, run.options.purpose))
    stack.enter_context(run.lasting)
    store.confirm_unchanged()
    if not gate.dry_run:
        if namespace:
            run.blueprint = _admit_to_new_namespace(gate.cluster, run.blueprint, run.options, run.reporter)
        helper_pods.sweep(gate, store.namespace)
        if check:
            check(run)
    return namespace


def _run_steps(operation: Operation, run: Run) -> None:
    is_real = not run.host.dry_run
    try:
        for step in operation.steps:
            if is_real or step.in_dry_run:
                task = run.reporter.task(step.name) if is_real and step.is_shown else contextlib.nullcontext()
                with run.step(step.phases), task:
                    step.action(run)
    except Exception as error:
        # An internal error calls for a rollback as much as any other.
        if is_real:
            operation.on_failure(
                run, error if isinstance(error, FedctlError) else FedctlError("an internal error")
            )
        raise


def _outcome(operation: Operation, run: Run, namespace: list[Obj]) -> Outcome:
    install, unused = run.install, _unused_phases(operation, run.options)
    objects = run.blueprint.host_objects if any(step.phases for step in operation.steps) else []
    directory = local_files.data_directory(install, install.config.karmada_data_path)
    earlier = settings_to_store(run.store.install()) if run.store.stored else {}
    return Outcome(
        install,
        run.host.changes,
        [*namespace, pki_secret(install), state_secret(install), *objects],
        None if "kubeconfig" in unused else directory / local_files.KUBECONFIG,
        run.token,
        tuple(differences(earlier, settings_to_store(install))),
        run.backup,
    )


def perform(
    operation: Operation,
    gate: Gate,
    store: Store,
    target: Request | Blueprint | Install,
    options: Options,
    reporter: Reporter,
) -> Outcome:
    """A Request is decided here, and gets all of init's checks. Any other target is taken as it is.

    `store` is as it was read, and the operation is refused once another run has changed it.
    """
    check = operation.check or (last_checks.storage_and_settings if isinstance(target, Request) else None)
    with contextlib.ExitStack() as stack:
        with reporter.task("preflight") if check else contextlib.nullcontext():
            if isinstance(target, Request):
                target = prepare(operation, gate, store, target, options, reporter)
            run = Run(gate, store, target, replace(options, purpose=operation.command), reporter)
            namespace = _begin(run, check, stack)
        _run_steps(operation, run)
    return _outcome(operation, run, namespace)


def apply(plan: Plan, gate: Gate, reporter: Reporter) -> Outcome:
    return perform(plan.operation, gate, plan.store, plan.target, plan.options, reporter)
