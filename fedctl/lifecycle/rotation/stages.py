"""The three stages of a rotation. Each is recorded before its keys are stored, and applied before the next begins."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import partial
from typing import get_args

from fedctl.base.advice import advised
from fedctl.base.errors import BusyError, FedctlError, RefusedError
from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.cert import rotating_keys
from fedctl.cert.pki import with_leaves
from fedctl.config.models.state import Rotation, RotationStage
from fedctl.init.steps import UPDATE, phase_step
from fedctl.kube.gate import Gate
from fedctl.lifecycle.rotation import agents, loose_ends
from fedctl.lifecycle.rotation import plan as planning
from fedctl.lifecycle.rotation.loose_ends import LooseEnd
from fedctl.plane import engine, operations
from fedctl.plane.access import local_files
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import await_old_pods_gone
from fedctl.plane.engine import Operation, Outcome, Step, running_install, store_values
from fedctl.plane.options import Options
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store

STAGES: tuple[RotationStage, ...] = get_args(RotationStage)
_ETCD = frozenset({"etcd"})
_FOR_AGGREGATED_SERVERS = Ref("v1", "ConfigMap", "extension-apiserver-authentication", "kube-system")


@dataclass
class Report:
    stages: tuple[RotationStage, ...]
    """Those that this run goes through."""
    outcome: Outcome | None = None
    dependents: list[LooseEnd] = field(default_factory=list)
    """What still needs the CA that is to be dropped, or was cut off by force."""
    exposed: list[LooseEnd] = field(default_factory=list)
    kubeconfigs: set[str] = field(default_factory=set)
    """The local ones that were rewritten."""


def _rotation(run: Run) -> Rotation:
    assert run.install.state.rotation is not None
    return run.install.state.rotation


def _go_on_with(run: Run, rotation: Rotation) -> None:
    run.record(rotation=rotation)
    install = run.install
    pki = rotating_keys.fitted(install.pki, rotation)
    run.redraw(replace(install, pki=with_leaves(pki, install.config, install.state, install.namespace)))
    store_values(run)


class _Rotator:
    def __init__(self, report: Report, *, force: bool) -> None:
        self._report, self._force = report, force

    def _store(self, run: Run) -> None:
        """New keys are stored before the state names them. Later the state goes first, since the keys follow it."""
        if run.store.stored and run.store.stored.state.rotation:
            run.record()
        store_values(run)

    def _enter(self, run: Run, stage: RotationStage) -> None:
        rotation = _rotation(run)
        if self._report.dependents and not self._force:
            command = operations.ABORT_ROTATION if rotation.is_abort else operations.ROTATE_CA
            raise RefusedError(
                f"these still depend on the {'new' if rotation.is_abort else 'old'} CA or ServiceAccount key:",
                details=list(map(str, self._report.dependents)),
                left=f"the stage {rotation.stage} is finished; both the old and the new credentials are accepted",
                next_step="deal with each and run this command again, or to cut them off: "
                f"{advised(f'{command} --force')}",
            )
        if stage == "drop" and not rotation.is_abort:
            retired = rotating_keys.others_than(rotation.targets, run.install.pki)["ca"]
            run.revise(retired_authorities=(*run.install.state.retired_authorities, retired))
            run.revise(takes_plain_names=run.install.state.keeps_members_apart)
        _go_on_with(run, rotation.replace(stage=stage, delivered={}))

    def _settle(self, run: Run) -> None:
        await_old_pods_gone(run.host.cluster, run.install, run.timeout)
        if not _rotation(run).is_trusted:
            _go_on_with(run, _rotation(run).replace(is_trusted=True))
        self._report.kubeconfigs.update(map(str, local_files.refresh(run.install, run.reporter)))

    def _reach_members(self, run: Run) -> None:
        try:
            agents.deliver(run, _rotation(run))
            found = agents.left_behind(run, rotation := _rotation(run))
        except FedctlError as error:
            # A rollback must work even if the new certificates have broken the control plane.
            if isinstance(error, BusyError) or not (self._force and _rotation(run).is_abort):
                raise
            run.reporter.warn(f"the agents were not reached: {error.cause}")
            return
        if rotation.stage == "reissue":
            found += loose_ends.tokens_of_the_other_key(run.control_plane().cluster, rotation)
        self._report.dependents = found

    def _finish(self, run: Run) -> None:
        """The API server only ever adds to the CAs that it tells the aggregated API servers to trust."""
        pki = run.install.pki
        trusted = {"client-ca-file": pki["ca.crt"], "requestheader-client-ca-file": pki["front-proxy-ca.crt"]}
        run.control_plane().patch(_FOR_AGGREGATED_SERVERS, {"data": trusted})
        self._list_exposed(run)
        run.record(rotation=None)

    def _list_exposed(self, run: Run) -> None:
        if not _rotation(run).is_abort and (gate := run.control_plane_if_running()):
            self._report.exposed = loose_ends.exposed(
                gate.cluster, run.install, agents.members_of(run), _rotation(run).began
            )

    def steps(self, *, is_abort: bool, dry_run: bool) -> Iterator[Step]:
        """A dry run shows the changes of the first stage, since the others need its real effect."""
        for stage in self._report.stages:
            is_first = stage == self._report.stages[0]
            begin = self._store if is_first else partial(self._enter, stage=stage)
            yield Step(f"stage {stage}", begin, is_shown=True, in_dry_run=is_first)
            if not (is_abort and stage == "trust"):
                # The others start more quickly if they need not wait for etcd to come back.
                yield phase_step("update etcd", _ETCD, in_dry_run=is_first)
                yield phase_step("update the rest", UPDATE.phases - _ETCD, in_dry_run=is_first)
            yield Step("outlast the old Pods", self._settle, in_dry_run=False)
            if stage == "drop":
                yield Step("mark it finished", self._finish, in_dry_run=False)
            else:
                yield Step("pull members", self._reach_members, is_shown=True, in_dry_run=False)
        if dry_run:
            yield Step("list what stays exposed", self._list_exposed)


def _on_failure(run: Run, error: FedctlError) -> None:
    if run.is_stored and not error.left and (pending := operations.under_way(run.install.state)):
        error.left = pending[0].cause
        error.then(pending[0].next_step)


def stages_of(request: Request, until: RotationStage) -> tuple[RotationStage, ...]:
    rotation = request.state["rotation"]
    assert isinstance(rotation, Rotation)
    if stages := STAGES[STAGES.index(rotation.stage) : STAGES.index(until) + 1]:
        return stages
    raise RefusedError(f"the rotation is past the stage {until}", next_step=advised(operations.ROTATE_CA))


def prepare(gate: Gate, store: Store, asked: Request, options: Options, reporter: Reporter) -> Request:
    install = running_install(store, options.purpose)
    planning.require_every_running_part(gate.cluster, install, options)
    return planning.request_of(install, asked, reporter, abort=options.purpose == operations.ABORT_ROTATION)


def rotate(
    gate: Gate,
    store: Store,
    request: Request,
    report: Report,
    options: Options,
    reporter: Reporter,
    *,
    force: bool,
) -> None:
    """`request` comes from `prepare`."""
    is_abort = options.purpose == operations.ABORT_ROTATION
    steps = list(_Rotator(report, force=force).steps(is_abort=is_abort, dry_run=gate.dry_run))
    operation = Operation(options.purpose, steps, on_failure=_on_failure)
    report.outcome = engine.perform(operation, gate, store, request, options, reporter)
