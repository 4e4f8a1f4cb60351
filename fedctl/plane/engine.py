"""Every change to a control plane: `plan` reads and checks the whole target, and `apply` locks and runs stages.

A dry run is `apply` with a gate that writes nothing.
"""

import contextlib
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass, replace
from pathlib import Path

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
from fedctl.plane.apply.stages import USUAL_STAGES, Action, Stage, perform
from fedctl.plane.options import Options
from fedctl.plane.plan import preflight
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store, pki_secret, settings_to_store, state_secret

OnFailure = Callable[[Run, FedctlError], None]


def advise_to_resume(run: Run, error: FedctlError) -> None:
    if run.is_stored and not isinstance(error, BusyError):
        error.left = (
            error.left or f"settings, keys and data are kept in the namespace {run.install.namespace}"
        )
        error.then(f"run `fedctl {run.options.purpose}` again with what you change; it resumes here")


def can_roll_back_after(error: FedctlError) -> bool:
    """Not without the lock. And an outage says nothing against the change."""
    is_outage = isinstance(error, UnreachableError) and not isinstance(error, NoReadyPodError)
    return not (is_outage or isinstance(error, BusyError))


@dataclass(frozen=True)
class Plan:
    store: Store
    """As it was read. `apply` refuses a plan once another run has changed it."""
    target: Blueprint | Install
    options: Options
    stages: Sequence[Stage] = USUAL_STAGES
    check: Action | None = last_checks.storage_and_settings
    """It may start Pods, so it runs under the lock, before the first stage, and not in a dry run."""
    on_failure: OnFailure = advise_to_resume
    """After a stage has failed, and still under the lock: it rolls back, or says how to continue."""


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


def create_namespace(gate: Gate, install: Install) -> list[Obj]:
    wanted = manifests.namespace(install)
    if gate.cluster.get(Ref.of(wanted)):
        return []
    gate.create_unless_there(wanted)
    return [wanted]


def admit_to_new_namespace(
    host: Cluster, blueprint: Blueprint, options: Options, reporter: Reporter
) -> Blueprint:
    """The host can be asked whether it admits a Pod only in a namespace that exists."""
    adapted, findings = preflight.admitted(host, blueprint, options)
    enforce(findings, options.ignored, reporter)
    return adapted


def _unused_phases(stages: Sequence[Stage], options: Options) -> frozenset[str]:
    return options.skipped | EVERY_PHASE.difference(*(stage.phases for stage in stages))


def plan(
    gate: Gate,
    store: Store,
    request: Request,
    options: Options,
    reporter: Reporter,
    stages: Sequence[Stage] = USUAL_STAGES,
) -> Plan:
    """Nothing is written. The checks cover what all the stages do together."""
    checking = replace(options, skipped=_unused_phases(stages, options))
    try:
        return Plan(store, preflight.prepare(gate, store, request, checking, reporter), options, stages)
    except RefusedError:
        # What another run has made since the store was read would look like damage.
        store.confirm_unchanged()
        raise


def _begin(plan: Plan, gate: Gate, reporter: Reporter, stack: contextlib.ExitStack) -> tuple[Run, list[Obj]]:
    """The run, with the lock held and the last checks passed; and the namespace, if it was created."""
    run = Run(gate, plan.store, plan.target, plan.options, reporter)
    namespace = create_namespace(gate, run.install)
    stack.enter_context(locked(gate, plan.store.namespace, plan.options.purpose))
    stack.enter_context(run.lasting)
    plan.store.confirm_unchanged()
    if not gate.dry_run:
        if namespace:
            run.blueprint = admit_to_new_namespace(gate.cluster, run.blueprint, plan.options, reporter)
        helper_pods.sweep(gate, plan.store.namespace)
        if plan.check:
            plan.check(run)
    return run, namespace


def run_stages(run: Run, stages: Sequence[Stage], on_failure: OnFailure = advise_to_resume) -> None:
    try:
        for stage in stages:
            if stage.in_dry_run or not run.host.dry_run:
                perform(stage, run)
    except Exception as error:
        # An internal error calls for a rollback as much as any other.
        if not run.host.dry_run:
            on_failure(run, error if isinstance(error, FedctlError) else FedctlError("an internal error"))
        raise


def _outcome(plan: Plan, run: Run, namespace: list[Obj]) -> Outcome:
    install, unused = run.install, _unused_phases(plan.stages, plan.options)
    objects = run.blueprint.host_objects if any(stage.phases for stage in plan.stages) else []
    directory = local_files.data_directory(install, install.config.karmada_data_path)
    earlier = settings_to_store(plan.store.install()) if plan.store.stored else {}
    return Outcome(
        install,
        run.host.changes,
        [*namespace, pki_secret(install), state_secret(install), *objects],
        None if "kubeconfig" in unused else directory / local_files.KUBECONFIG,
        run.token,
        tuple(differences(earlier, settings_to_store(install))),
        run.backup,
    )


def apply(plan: Plan | Callable[[], Plan], gate: Gate, reporter: Reporter) -> Outcome:
    """Given a function, it makes the plan first, so that the user sees one task for all the checks."""
    with contextlib.ExitStack() as stack:
        has_checks = callable(plan) or plan.check is not None
        with reporter.task("preflight") if has_checks else contextlib.nullcontext():
            plan = plan() if callable(plan) else plan
            run, namespace = _begin(plan, gate, reporter, stack)
        run_stages(run, plan.stages, plan.on_failure)
    return _outcome(plan, run, namespace)


def change(
    gate: Gate,
    store: Store,
    request: Request,
    options: Options,
    reporter: Reporter,
    stages: Sequence[Stage] = USUAL_STAGES,
) -> Outcome:
    """Plan and apply, with no question in between."""
    return apply(lambda: plan(gate, store, request, options, reporter, stages), gate, reporter)
