"""What an upgrade would change, and what blocks it. Nothing is written."""

import contextlib
from collections.abc import Iterator
from dataclasses import dataclass, replace

from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj
from fedctl.check import dead_nodes, untested, versions
from fedctl.check.checks import Finding, Problem
from fedctl.config import releases, skew
from fedctl.config.components import ADDONS, COMPONENTS
from fedctl.config.load import settings as explicit
from fedctl.config.load.settings import Settings
from fedctl.config.models.state import State, versions_of
from fedctl.config.releases import DEFAULT_RELEASE, Release
from fedctl.health.report import Report, examine
from fedctl.kube.client import Cluster
from fedctl.lifecycle.upgrade import removed_values, unfit_objects, ungraded_requests
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.images import image_of
from fedctl.manifests.install import Install
from fedctl.plane import operations, writability
from fedctl.plane.plan.decide import begins_untested, with_untested_noted
from fedctl.plane.plan.request import Request, Scope
from fedctl.plane.store import Store, pack_crds, settings_to_store

CRD_SETTINGS = ("karmadaCRDs", "karmadaCRDsSHA256")
SCOPE = Scope(may_switch_encryption=False, has_judged_the_release=True)


@dataclass(frozen=True)
class UpgradePlan:
    install: Install
    target: Release
    request: Request
    images: list[tuple[str, str, str]]
    """Each component whose image changes, the old one and the new."""
    notes: list[str]
    findings: list[Finding]
    lagging_agents: list[Obj]

    @property
    def source(self) -> str:
        state = self.install.state
        return state.upgrade.release.karmada if state.upgrade else state.karmada_version

    @property
    def resumes(self) -> bool:
        return self.install.state.upgrade is not None

    @property
    def has_work(self) -> bool:
        install, request = self.install, self.request
        changes_settings = settings_to_store(replace(install, config=request.config)) != settings_to_store(
            install
        )
        changes_files = not request.supplied.items() <= install.pki.items() or (
            request.crds is not None and pack_crds(request.crds) != install.packed_crds
        )
        writes_files = request.config.karmada_data_path or request.config.karmada_pki_path
        is_same = self.target == install.state.release and not (
            changes_settings or changes_files or writes_files
        )
        return self.resumes or not is_same


def _never_lower(current: Release, target: Release) -> Release:
    """An adopted control plane may run other Kubernetes and etcd versions. A patch upgrade leaves them alone."""
    if releases.numbers(target.karmada)[:2] == releases.numbers(current.karmada)[:2]:
        return current._replace(karmada=target.karmada)
    return Release(
        target.karmada,
        skew.newer(current.kubernetes, target.kubernetes),
        skew.newer(current.etcd, target.etcd),
    )


def _carried_over(install: Install, target: Release) -> tuple[Settings, list[str]]:
    """The stored settings as the new version can take them, and what had to change."""
    settings = explicit.without(settings_to_store(install), install.state.held_by_rollback)
    notes, old = [], install.state.karmada_version
    for component in (*COMPONENTS, *ADDONS):
        section = explicit.get(settings, component.setting) or {}
        removed = releases.removed_flags(component.name, old, target.karmada)
        for argument in [
            arg for arg in section.get("extraArgs", []) if arg["name"].replace("_", "-") in removed
        ]:
            section["extraArgs"].remove(argument)
            notes.append(f"{component.name} no longer has --{argument['name']}, so that argument is dropped")
        if component.origin != "karmada" or old == target.karmada:
            continue
        # A name that only spells out the old version follows; any other is the user's own build.
        if section.get("image", "").endswith(f":{old}"):
            section["image"] = f"{section['image'].removesuffix(old)}{target.karmada}"
        elif section.get("tag") == old:
            section["tag"] = target.karmada
        elif pinned := section.get("image") or section.get("tag"):
            notes.append(f"{component.name} is pinned to {pinned}, and stays there unless you pass another")
    return settings, notes


def _minor(version: str) -> tuple[int, int]:
    return releases.numbers(version)[:2]


def _step_problems(state: State, target: str) -> Iterator[Problem]:
    """An upgrade that is under way may still change its patch version."""
    current = state.karmada_version
    source = state.upgrade.release.karmada if state.upgrade else current
    major, minor = _minor(source)
    if state.upgrade and target != current and (target == source or _minor(target) < _minor(current)):
        yield Problem(
            f"the upgrade from {source} to {current} is under way",
            f"to return to {source}: {advised(operations.ABORT_UPGRADE)}",
        )
    elif releases.order(target) < releases.order(source):
        yield Problem(
            f"{target} is older than {source}", "to downgrade, restore the backup from before the upgrade"
        )
    elif _minor(target) > (major, minor + 1):
        following = releases.release_of(f"{major}.{minor + 1}").karmada
        yield Problem(
            f"{source} to {target} skips a minor version",
            "upgrade one minor version at a time: "
            + advised("upgrade apply", f"--to {following}" * (not state.upgrade)),
        )


def _request(install: Install, target: Release, asked: Request) -> tuple[Request, list[str]]:
    settings, notes = _carried_over(install, target)
    takes_built_in_crds = asked.crds is None and _minor(target.karmada) != install.series.number
    config = asked.on_top_of(explicit.without(settings, CRD_SETTINGS if takes_built_in_crds else ()))
    return replace(
        asked,
        settings=config.explicit(),
        config=config,
        conflicts=[],
        unset=(),
        is_complete=True,
        scope=SCOPE,
        state=versions_of(target),
        packed_crds=b"" if takes_built_in_crds else None,
    ), notes


def _usual_target(install: Install) -> str:
    """One step towards the default release."""
    state, (major, minor) = install.state, install.series.number
    if state.upgrade or releases.order(state.karmada_version) >= releases.order(DEFAULT_RELEASE.karmada):
        return state.karmada_version
    return releases.SERIES[min((major, minor + 1), _minor(DEFAULT_RELEASE.karmada))].latest.karmada


def _target(install: Install, version: str, asked: Request) -> Release:
    try:
        named = {releases.release_of(name) for name in (version, asked.config.karmada_version) if name}
    except ValueError as error:
        raise InputError(f"--to: {error}") from None
    if len(named) > 1:
        raise InputError("--to and --karmada-version name different versions; pass only one")
    return _never_lower(
        install.state.release, named.pop() if named else releases.release_of(_usual_target(install))
    )


def _health(install: Install, report: Report) -> Iterator[Finding]:
    if operation := operations.blocking(install.state, "upgrade apply"):
        yield Finding("Operation", Problem(operation.cause, operation.next_step), ignorable=False)
    # Half way through an upgrade it cannot be healthy. And a member that is down blocks no upgrade.
    for line in [] if operations.under_way(install.state) else report.broken:
        yield Finding(
            "Health", Problem(f"{line.subject}: {line.text}", line.next_step, warning=line.area == "Members")
        )


def plan_upgrade(host: Cluster, store: Store, version: str, asked: Request) -> UpgradePlan:
    install = store.install()
    current, target = install.state.release, _target(install, version, asked)
    request, notes = _request(install, target, asked)
    pairs = [
        (c.name, image_of(c, install.config, current), image_of(c, request.config, target))
        for c in install.config.containers
    ]
    brought = pack_crds(request.crds) if request.crds else install.packed_crds
    wanted = replace(install, config=request.config, state=install.state.on(target), packed_crds=brought)
    wanted, report = (
        with_untested_noted(wanted, install, request),
        examine(host, install, with_workloads=False),
    )
    skews = (*versions.steps(install, wanted), *versions.other_series(install, wanted))
    findings = [
        *(
            Finding("Step", problem, ignorable=False)
            for problem in _step_problems(install.state, target.karmada)
        ),
        *(Finding(versions.CHECK, problem) for problem in skews),
        *_health(install, report),
        *dead_nodes.findings(host, install),
    ]
    with contextlib.suppress(KeyError, RefusedError):
        # If keys are missing, the report says so.
        findings += writability.of_the_running(
            host, install, Blueprint(replace(wanted, config=install.config))
        )
    if request.crds and begins_untested(wanted, install):
        findings += untested.findings(target.karmada, request.crds)
        findings += unfit_objects.findings(host, install, request.crds)
    if wanted.series != install.series:
        notes += filter(None, [wanted.series.caveat])
        findings += removed_values.findings(host, install, wanted.series)
        findings += ungraded_requests.findings(host, install, wanted.series)
    lagging = [m for m in report.members if m["mode"] == "Pull" and m["agentVersion"] != target.karmada]
    return UpgradePlan(
        install, target, request, [pair for pair in pairs if pair[1] != pair[2]], notes, findings, lagging
    )
