"""`fedctl init` from start to end."""

import contextlib
from collections.abc import Callable
from dataclasses import replace
from typing import TYPE_CHECKING

from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.progress import Reporter
from fedctl.config.evictions import evicts_more
from fedctl.config.load import settings as explicit
from fedctl.init.steps import INIT_SCOPE, INSTALL
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import Gate
from fedctl.plane import engine
from fedctl.plane.access import admin
from fedctl.plane.access.host import host_target
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation, Outcome, Step
from fedctl.plane.options import Options
from fedctl.plane.plan import preflight
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store, settings_to_store

if TYPE_CHECKING:
    from fedctl.workloads.forecast.result import Forecast

Agree = Callable[[Callable[[], "Forecast"]], None]
"""It is called if the run turns failover on, and raises to stop it."""


def _finish(run: Run) -> None:
    """Until here, a run that resumes a first install still prints a token."""
    if run.install.state.is_first_install:
        run.record(is_first_install=False)


_INIT = Operation("init", (STORE, INSTALL, Step("mark it finished", _finish)))


def _name_dropped_settings(store: Store, request: Request, reporter: Reporter) -> None:
    if not (request.is_complete and store.stored):
        return
    if dropped := explicit.dropped(settings_to_store(store.install()), request.settings):
        reporter.warn(f"the config file lacks these stored settings, so it drops them: {'; '.join(dropped)}")


def _agree_to_evictions(host: Cluster, store: Store, request: Request, agree: Agree) -> None:
    if not (store.stored and store.stored.state.served_clusters):
        return
    install, wanted = store.install(), request.on_top_of(store.stored.settings)
    if not evicts_more(install.config, wanted):
        return
    # Seldom needed, and slow to import.
    from fedctl.member.cluster.plane import Plane
    from fedctl.workloads.forecast.members import of_failover

    def foresee() -> "Forecast":
        try:
            with admin.connect(host, install, Reporter()) as cluster:
                plane = Plane(cluster, install.server, host, install.namespace)
                return of_failover(plane, is_automatic=wanted.failover == "automatic")
        except (ApiError, UnreachableError) as error:
            raise RefusedError(
                f"fedctl cannot tell what failover would evict: {error.cause}",
                next_step=f"get the control plane running without that setting first: {advised('init')}",
            ) from None

    agree(foresee)


def initialise(request: Request, options: Options, reporter: Reporter, agree: Agree) -> Outcome:
    request = replace(request, scope=INIT_SCOPE)
    for warning in request.warnings:
        reporter.warn(warning)
    with contextlib.ExitStack() as stack:
        try:
            host = stack.enter_context(Cluster(host_target(request.config)))
            store = preflight.open_store(host, request, reporter)
        except (InputError, UnreachableError) as error:
            if request.conflicts:
                raise InputError.of([*request.conflicts, error.cause]) from error
            raise
        gate = Gate(host, dry_run=options.dry_run)
        _name_dropped_settings(store, request, reporter)
        if store.stored and store.stored.state.upgrade:
            from fedctl.lifecycle.upgrade.stages import finish_first  # Seldom needed, and slow to import.

            store = finish_first(gate, store, request, options, reporter)
        _agree_to_evictions(host, store, request, agree)
        return engine.perform(_INIT, gate, store, request, options, reporter)
