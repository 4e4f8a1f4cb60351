"""Enabling and disabling add-ons, as a change of the stored settings."""

import contextlib
from collections.abc import Iterator, Sequence
from dataclasses import dataclass, field, replace
from functools import partial

from fedctl.base.advice import advised
from fedctl.base.changes import Change
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, name_of
from fedctl.base.progress import Reporter
from fedctl.check.maintenance import has_prometheus_operator
from fedctl.config.components import DESCHEDULER, ESTIMATOR, Component, estimator_kubeconfig
from fedctl.config.load import settings as explicit
from fedctl.config.load.settings import Settings
from fedctl.init.steps import UPDATE
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.lifecycle.addons import estimators
from fedctl.lifecycle.upgrade.stages import finish_first
from fedctl.manifests.install import Install
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.plane import engine
from fedctl.plane.access import admin
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation, Step, running_install
from fedctl.plane.options import Options
from fedctl.plane.plan.request import Request, request_for
from fedctl.plane.store import Store

_ENABLE, _DISABLE = "addons enable", "addons disable"
_MONITORING = "addons.monitoring"
_CLUSTERS = f"{ESTIMATOR.setting}.clusters"


@dataclass(frozen=True)
class Choice:
    addons: tuple[Component, ...]
    member: str = ""
    member_target: Target | None = None
    settings: Settings = field(default_factory=dict)
    dry_run: bool = False
    monitoring: bool = False


def _request(install: Install, choice: Choice, *, enabled: bool) -> Request:
    settings = explicit.merge({}, choice.settings)
    members = set(install.config.estimated)
    for addon in choice.addons:
        if addon is not ESTIMATOR:
            explicit.put(settings, f"{addon.setting}.enabled", enabled)
        elif enabled:
            explicit.put(settings, _CLUSTERS, sorted(members | {choice.member}))
        else:
            explicit.put(settings, _CLUSTERS, sorted(members - {choice.member}) if choice.member else [])
    if choice.monitoring:
        explicit.put(settings, f"{_MONITORING}.enabled", enabled)
    return request_for(settings)


def _with_operator_if_there(host: Cluster, install: Install, choice: Choice) -> Choice:
    """The first `enable` decides, and the setting is stored like one that the user gave."""
    path = f"{_MONITORING}.prometheusOperator"
    if any(
        explicit.get(settings, path) is not None for settings in (choice.settings, install.config.explicit())
    ):
        return choice
    explicit.put(settings := explicit.merge({}, choice.settings), path, has_prometheus_operator(host))
    return replace(choice, settings=settings)


def _apply(
    operation: Operation, gate: Gate, store: Store, request: Request, reporter: Reporter
) -> list[Change]:
    options = Options(purpose=operation.command)
    store = finish_first(gate, store, request, options, reporter)
    return engine.perform(operation, gate, store, request, options, reporter).changes


@contextlib.contextmanager
def _opened_member(
    host: Cluster, install: Install, choice: Choice, reporter: Reporter
) -> Iterator[tuple[Cluster, Cluster, Obj]]:
    with admin.connect(host, install, reporter) as control_plane:
        member = estimators.find_member(control_plane, choice.member)
        with estimators.open_member(control_plane, member, choice.member_target) as remote:
            yield remote, control_plane, member


def _grant(choice: Choice, run: Run) -> None:
    with _opened_member(run.host.cluster, run.store.install(), choice, run.reporter) as (
        remote,
        plane,
        member,
    ):
        text = estimators.grant(run.host.to(remote), plane, member)
    run.redraw(replace(run.install, pki=run.install.pki | {estimator_kubeconfig(choice.member): text}))


def enable(host: Cluster, store: Store, choice: Choice, reporter: Reporter) -> list[Change]:
    gate, install = Gate(host, dry_run=choice.dry_run), running_install(store, _ENABLE)
    if choice.monitoring:
        choice = _with_operator_if_there(host, install, choice)
    request, steps = _request(install, choice, enabled=True), [STORE, UPDATE]
    if ESTIMATOR in choice.addons:
        # The plan is checked without the account, which is created under the lock.
        file = estimator_kubeconfig(choice.member)
        request = replace(request, supplied={file: install.pki.get(file, "")})
        steps.insert(0, Step("create the estimator's account", partial(_grant, choice)))
        with _opened_member(host, install, choice, Reporter()):
            pass
    elif DESCHEDULER in choice.addons and not install.config.estimated:
        reporter.warn(
            "the descheduler acts only on members with an estimator: "
            f"{advised(f'addons enable {ESTIMATOR.name} -C MEMBER')}"
        )
    return _apply(Operation(_ENABLE, steps), gate, store, request, reporter)


def _account_stays(member: str, error: FedctlError) -> str:
    return (
        f"the estimator's read-only account stays in {member}: {error.cause}. "
        f"Once it answers: {advised(f'addons disable {ESTIMATOR.name} -C {member}')}"
    )


def _revoke(names: Sequence[str], choice: Choice, run: Run) -> None:
    with admin.connect(run.host.cluster, run.install, run.reporter) as control_plane:
        for member in filter(None, (control_plane.get(cluster_ref(name)) for name in names)):
            try:
                with estimators.open_member(control_plane, member, choice.member_target) as remote:
                    estimators.revoke(run.host.to(remote), member)
            except CancelledError:
                raise
            except FedctlError as error:
                run.reporter.warn(_account_stays(name_of(member), error))


def disable(host: Cluster, store: Store, choice: Choice, reporter: Reporter) -> list[Change]:
    gate, install = Gate(host, dry_run=choice.dry_run), running_install(store, _DISABLE)
    steps = [STORE, UPDATE]
    if ESTIMATOR in choice.addons and (
        names := [choice.member] if choice.member else install.config.estimated
    ):
        steps.append(Step("delete the estimators' accounts", partial(_revoke, names, choice)))
    return _apply(Operation(_DISABLE, steps), gate, store, _request(install, choice, enabled=False), reporter)
