"""`fedctl init` from start to end."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path

from fedctl.base.changes import Change
from fedctl.base.errors import BusyError, FedctlError, InputError
from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.check.checks import Finding, Problem, enforce
from fedctl.init import etcd_data, helper_pods, local_files, preflight
from fedctl.init.request import Request
from fedctl.init.run import Options, Run
from fedctl.init.runner import run_phases
from fedctl.init.store import pki_secret, settings_to_store, state_secret
from fedctl.init.tokens import Token
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import Gate
from fedctl.kube.kubeconfig import load_target
from fedctl.kube.lock import Lock
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install


@dataclass(frozen=True)
class Outcome:
    install: Install
    changes: list[Change]
    host_objects: list[Obj]
    kubeconfig: Path | None
    token: Token | None


@contextlib.contextmanager
def locked(gate: Gate, namespace: str, purpose: str) -> Iterator[None]:
    """From here on, the gate writes only while this run holds the control plane's lock."""
    if gate.dry_run:
        yield
        return
    with Lock(gate.cluster, namespace, purpose) as lock:
        gate.guard = lock.check
        yield


def _create_namespace(gate: Gate, install: Install) -> list[Obj]:
    wanted = manifests.namespace(install)
    if gate.cluster.get(Ref.of(wanted)):
        return []
    try:
        gate.create(wanted)
    except ApiError as error:
        if error.status != 409:
            raise
    return [wanted]


def _rehearsal_problems(run: Run) -> Iterator[Problem]:
    """Settings are stored only once the server has said that it will take what they render."""
    if run.store.stored and run.store.stored.settings == settings_to_store(run.install):
        return

    def refusal(obj: Obj) -> str:
        try:
            run.host.cluster.apply(obj, dry_run=True)
        except ApiError as error:
            return error.message if error.status in (400, 403, 422) else ""
        return ""

    objects = [obj for obj in run.blueprint.host_objects if obj["kind"] != "Secret"]
    yield from (Problem(message) for message in map_at_once(refusal, objects) if message)


def _last_checks(run: Run, left: str) -> None:
    """Those that need the namespace to exist."""
    install = run.install
    on_a_node = install.config.storage == "hostPath" and "etcd" not in run.options.skipped

    def folder() -> list[Finding]:
        return (
            [Finding("EtcdData", p) for p in etcd_data.folder_problems(run.host, install)]
            if on_a_node
            else []
        )

    def rehearsal() -> list[Finding]:
        return [Finding("Manifests", problem, ignorable=False) for problem in _rehearsal_problems(run)]

    groups = map_at_once(lambda check: check(), (folder, rehearsal))
    enforce([finding for group in groups for finding in group], run.options.ignored, run.reporter, left)
    if on_a_node:
        run.revise(etcd_folder=install.config.etcd.local.data_path)


def converge(run: Run) -> None:
    """Write down what the control plane should be, then make it so."""
    state, blueprint = run.install.state, run.blueprint
    run.revise(
        host_objects=tuple(dict.fromkeys([*state.host_objects, *blueprint.host_inventory])),
        control_plane_objects=tuple(
            dict.fromkeys([*state.control_plane_objects, *blueprint.control_plane_inventory])
        ),
    )
    run.store.save(run.host, run.install)
    with run.resources:
        try:
            run_phases(run)
        except FedctlError as error:
            if not isinstance(error, BusyError):
                error.left = (
                    error.left or f"settings, keys and data are kept in the namespace {run.install.namespace}"
                )
                resume = "run `fedctl init` again with what you change; it resumes here"
                error.next_step = f"{error.next_step}. Then {resume}" if error.next_step else resume
            raise


def _connect(request: Request) -> Cluster:
    host = request.config.host_cluster
    return Cluster(load_target(host.kubeconfig or None, host.context or None))


def initialise(request: Request, options: Options, reporter: Reporter) -> Outcome:
    with contextlib.ExitStack() as stack:
        with reporter.task("preflight"):
            try:
                gate = Gate(stack.enter_context(_connect(request)), dry_run=options.dry_run)
                store = preflight.open_store(gate.cluster, request, reporter)
            except (InputError, UnreachableError) as error:
                if request.conflicts:
                    raise InputError.of([*request.conflicts, error.cause]) from error
                raise
            run = Run(
                gate, store, preflight.prepare(gate, store, request, options, reporter), options, reporter
            )
            namespace = _create_namespace(gate, run.install)
            stack.enter_context(locked(gate, store.namespace, "init"))
            store.confirm_unchanged()
            if not options.dry_run:
                helper_pods.sweep(gate, store.namespace)
                left = "nothing was changed"
                if namespace:
                    left = f"the empty namespace {store.namespace} was created; nothing else was changed"
                if store.stored and etcd_data.discard_unused(gate, store.install(), run.install, reporter):
                    left = "the earlier attempt's unused etcd was removed; nothing else was changed"
                _last_checks(run, left)
        converge(run)
    install = run.install
    folder = local_files.data_folder(install, install.config.karmada_data_path)
    return Outcome(
        install,
        gate.changes,
        [*namespace, pki_secret(install), state_secret(install), *run.blueprint.host_objects],
        None if "kubeconfig" in options.skipped else folder / local_files.KUBECONFIG,
        run.token,
    )
