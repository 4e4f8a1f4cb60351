"""Rolling back an upgrade that failed or is given up."""

import base64
from copy import deepcopy
from dataclasses import replace
from typing import NamedTuple

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref, condition, dig, holds
from fedctl.base.progress import Reporter
from fedctl.check import pods, versions
from fedctl.config.components import API_SERVER, ETCD, KUBE_CONTROLLER_MANAGER, Component
from fedctl.config.load import settings as explicit
from fedctl.config.load.settings import Settings
from fedctl.config.load.validation import validate
from fedctl.config.models.state import Upgrade, versions_of
from fedctl.config.releases import Release
from fedctl.init.steps import INIT_SCOPE, UPDATE
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.lifecycle.upgrade.plan import CRD_SETTINGS
from fedctl.manifests.images import image_of
from fedctl.manifests.install import Install
from fedctl.plane import engine, operations
from fedctl.plane.apply import trial
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import STORE, Operation
from fedctl.plane.options import Options
from fedctl.plane.plan.request import request_for
from fedctl.plane.store import Store, settings_to_store


def _was_ever_ready(pod: Obj) -> bool:
    """The condition of a Pod that never was dates from its start."""
    since, started = condition(pod, "Ready").get("lastTransitionTime", ""), dig(pod, "status", "startTime")
    return holds(pod, "Ready") or bool(started and since > started)


def _may_have_written(host: Cluster, install: Install, component: Component) -> bool:
    """etcd changes its files as it starts. An API server that was never ready has served no client."""
    image = versions.image_in(install, component)
    return any(
        pods.has_run(pod) if component is ETCD else _was_ever_ready(pod)
        for pod in host.list(Ref("v1", "Pod", "", install.namespace), labels=install.pod_selector(component))
        if image in (container["image"] for container in pod["spec"]["containers"])
    )


def _on_the_data(host: Cluster, install: Install) -> list[Component]:
    recorded = install.state.upgrade.ran_on_the_data if install.state.upgrade else ()
    return [
        entry
        for entry in (ETCD, API_SERVER)
        if entry in install.config.running
        and (versions.image_in(install, entry) in recorded or _may_have_written(host, install, entry))
    ]


def record_what_ran(run: Run) -> None:
    """The Pods that show it may be gone by the time of a rollback."""
    if upgrade := run.install.state.upgrade:
        images = (
            versions.image_in(run.install, entry) for entry in _on_the_data(run.host.cluster, run.install)
        )
        run.record(upgrade=upgrade.replace(ran_on_the_data=tuple(images)))


class Target(NamedTuple):
    settings: Settings
    release: Release
    pins: tuple[str, ...]
    """The settings that the user never chose."""


def rollback_target(install: Install, staying: list[Component]) -> Target:
    """What was stored before the upgrade, but for the images of `staying`, which keep the new version."""
    earlier, now = install.state.upgrade, install.state.release
    assert earlier is not None
    settings, pins = deepcopy(earlier.settings), []
    if earlier.crds is None:
        # The stored CRDs stay, and so do the settings that name them.
        crds = {key: value for key, value in settings_to_store(install).items() if key in CRD_SETTINGS}
        settings = explicit.without(settings, CRD_SETTINGS) | crds
    release, before = earlier.release, validate(settings).config
    for component in staying:
        image = versions.image_in(install, component)
        if image_of(component, before, release) == image:
            continue
        moved = release._replace(**{component.origin: getattr(now, component.origin)})
        if image_of(component, before, moved) == image:
            release = moved
        else:
            explicit.put(settings, f"{component.setting}.image", image)
    # It shares its version with the API server, and has written nothing that its old one cannot read.
    controllers = image_of(KUBE_CONTROLLER_MANAGER, before, earlier.release)
    if image_of(KUBE_CONTROLLER_MANAGER, before, release) != controllers:
        pins.append(f"{KUBE_CONTROLLER_MANAGER.setting}.tag")
        explicit.put(settings, pins[0], earlier.release.kubernetes)
    return Target(settings, release, tuple(pins))


def under_way(store: Store) -> Upgrade:
    state = store.install().state
    operations.require_allowed(state, operations.ABORT_UPGRADE)
    if state.upgrade is None:
        raise RefusedError(
            "no upgrade is under way",
            next_step=f"to undo a finished one, restore its backup: {advised('restore FILE')}",
        )
    return state.upgrade


def abort(gate: Gate, store: Store, timeout: int, options: Options, reporter: Reporter) -> str:
    """What state that leaves. An older etcd or API server may be unable to read what a newer one wrote."""
    install, earlier = store.install(), under_way(store)
    staying = _on_the_data(gate.cluster, install)
    settings, release, pins = target = rollback_target(install, staying)
    kept = [
        f"{entry.name} stays on {versions.image_in(install, entry)}"
        for entry in staying
        if target != rollback_target(install, [other for other in staying if other is not entry])
    ]
    request = replace(
        request_for(
            settings | {"waitComponentReadyTimeout": timeout},
            versions_of(release)
            | {"upgrade": None, "held_by_rollback": (*install.state.held_by_rollback, *pins)},
        ),
        is_complete=True,
        scope=INIT_SCOPE,
        packed_crds=None if earlier.crds is None else base64.b64decode(earlier.crds),
    )
    # The old Pods have run before, so no check of new ones may block their return.
    ignored = options.ignored | {trial.CHECK, versions.CHECK, "Quota"}
    # Once the old release is stored, init is what finishes an interrupted rollback.
    operation = Operation("init", (STORE, UPDATE))
    engine.perform(operation, gate, store, request, replace(options, ignored=ignored), reporter)
    return "; ".join(
        [f"the control plane {'would be' if gate.dry_run else 'is'} back on {release.karmada}", *kept]
    )


def roll_back(gate: Gate, store: Store, timeout: int, options: Options, reporter: Reporter) -> str:
    """After a failure, which is the error to report. Returns what state the rollback leaves."""
    reporter.warn("the upgrade failed, so fedctl rolls it back")
    try:
        return abort(gate, store, timeout, options, reporter)
    except FedctlError as error:
        # Only a failed step says what it leaves.
        command = "init" if error.left else operations.ABORT_UPGRADE
        return f"the rollback failed too ({error.cause}); `{advised(command)}` continues it"
