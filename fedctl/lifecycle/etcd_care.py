"""`fedctl etcd defrag` and `fedctl etcd replace`."""

from collections.abc import Sequence

from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError, not_one_of
from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.check import versions
from fedctl.config.components import etcd_members
from fedctl.config.load.settings import Settings
from fedctl.config.models.state import EtcdChange
from fedctl.init.steps import phase_step
from fedctl.kube.gate import Gate
from fedctl.manifests.host import claim_of
from fedctl.manifests.install import Install
from fedctl.plane import engine, operations
from fedctl.plane.apply import last_checks
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation, Step
from fedctl.plane.etcd import room, survey
from fedctl.plane.etcd.survey import Member
from fedctl.plane.options import Options
from fedctl.plane.plan.request import request_for
from fedctl.plane.store import Store

DEFRAG, REPLACE = "etcd defrag", "etcd replace"


def with_own_etcd(store: Store, command: str = "") -> Install:
    install = store.install()
    if install.config.storage == "external":
        raise RefusedError("this control plane uses an external etcd, which fedctl does not manage")
    if command:
        operations.require_allowed(install.state, command)
    return install


def defragment(gate: Gate, store: Store, reporter: Reporter) -> tuple[list[Member], list[Member]]:
    """The members before and after. Where room is short, it drops the old revisions first."""
    install = with_own_etcd(store, DEFRAG)
    seen: list[list[Member]] = []
    for problem in versions.risk_to_members(install):
        reporter.warn(f"{problem.cause}; {problem.fix}")

    def act(run: Run) -> None:
        seen.append(members := survey.survey(gate.cluster, install))
        if run.host.dry_run:
            room.require_spare(members)
        else:
            is_short = room.has_alarm(members) or room.is_tight(members, install)
            members = room.defragment(gate, install, members, compact=is_short)
            if room.has_alarm(members):
                room.disarm(gate, install, members)
            seen.append(survey.survey(gate.cluster, install))

    engine.perform(
        Operation(DEFRAG, [Step("defrag", act, is_shown=True)]), gate, store, install, Options(), reporter
    )
    return seen[0], seen[-1]


def _change_for(install: Install, names: Sequence[str]) -> EtcdChange:
    replicas = install.config.etcd.local.replicas
    known = etcd_members(replicas)
    if unknown := [name for name in names if name not in known]:
        raise InputError(not_one_of(unknown[0], known))
    earlier = install.state.etcd_change or EtcdChange(most_members=replicas)
    to_wipe = tuple(name for name in known if name in (*names, *earlier.to_wipe))
    if replicas - len(to_wipe) < survey.quorum_of(replicas):
        raise RefusedError(
            f"without {', '.join(to_wipe)}, etcd has no quorum from which a new member could copy the data",
            next_step=f"if that data is lost, bring the newest backup back: {advised('restore FILE')}",
        )
    return earlier.replace(to_wipe=to_wipe)


def plan_replacement(
    gate: Gate, store: Store, names: Sequence[str], settings: Settings, options: Options, reporter: Reporter
) -> engine.Plan:
    install = with_own_etcd(store, REPLACE)
    change = _change_for(install, names)

    def preview(run: Run) -> None:
        for name in change.to_wipe if run.host.dry_run else ():
            run.host.delete(claim_of(install, name))
            run.host.delete(Ref("v1", "Pod", name, install.namespace))

    request = request_for(settings, {"etcd_change": change})
    steps = (STORE, phase_step("replace the members", {"etcd"}, first=preview))
    operation = Operation(REPLACE, steps, check=last_checks.storage_and_settings)
    blueprint = engine.prepare(operation, gate, store, request, options, reporter)
    return engine.Plan(operation, store, blueprint, options)
