"""Seeing that the host takes a component's objects and that its Pod can start, before anything depends on it."""

import re
from collections.abc import Iterable
from typing import NamedTuple

from fedctl.base.errors import BusyError, CancelledError, FedctlError
from fedctl.base.objects import Obj, dig, name_of
from fedctl.base.parallel import map_at_once
from fedctl.check import pods
from fedctl.check.checks import Finding, Problem, enforce
from fedctl.config import releases
from fedctl.config.components import SIDECARS, Component
from fedctl.config.flags import flag_for
from fedctl.config.phases import phase_of
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.gate import Gate
from fedctl.manifests import images, maintenance
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.install import Install
from fedctl.manifests.trial import starter
from fedctl.plane import helper_pods
from fedctl.plane.apply.run import Run
from fedctl.plane.options import Options

CHECK = "Trial"
_CAN_STOP_A_START = (
    *("image", "repository", "tag", "extraArgs", "nodeSelector", "affinity"),
    *("securityContext", "env", "extraMounts", "resources", "patch"),
)
_NO_ROOM = re.compile(r"exceeded quota|usage per|to request ratio|Insufficient \w+|Too many pods|OutOf\w+")


class Trial(NamedTuple):
    pod: Obj
    cause: str
    """What a failure shows."""
    fix: str
    image_fix: str
    """For a failure to pull or to execute."""


def is_wanted(run: Run) -> bool:
    options = run.options
    return not (run.host.dry_run or "preflight" in options.skipped or {"all", CHECK} & options.ignored)


def _with_sidecar(component: Component) -> list[Component]:
    return [component, *filter(None, [SIDECARS.get(component)])]


def _what_can_stop(component: Component, install: Install, *, with_shared: bool) -> list[object]:
    config = install.config
    own = config.workload(component).explicit()
    settings = [own[key] for key in _CAN_STOP_A_START if own.get(key)]
    if not with_shared:
        return settings
    pulling = config.images.image_pull_policy, config.images.image_pull_secrets
    return [
        *settings,
        [images.image_of(entry, config, install.state.release) for entry in _with_sidecar(component)],
        pulling,
        config.resource_limits,
    ]


def changed_components(stored: Install | None, wanted: Install) -> list[Component]:
    """Those that run and get other settings, and those that are new and have settings of their own."""
    running = stored.config.running if stored and stored.state.holds_data else ()

    def is_changed(component: Component) -> bool:
        if stored is None or component not in running:
            is_untested = not releases.has_bundled_crds(wanted.state.karmada_version)
            return is_untested or bool(_what_can_stop(component, wanted, with_shared=False))
        if component in SIDECARS and stored.state.exposes_members:
            return True
        before, after = (_what_can_stop(component, side, with_shared=True) for side in (stored, wanted))
        return before != after

    return list(filter(is_changed, wanted.config.running))


def of_components(blueprint: Blueprint, components: Iterable[Component], options: Options) -> list[Trial]:
    install = blueprint.install

    def trial(component: Component, container: Component) -> Trial:
        image, arguments = flag_for(f"{container.setting}.image"), flag_for(f"{component.setting}.extraArgs")
        is_main = container is component
        has_arguments = is_main and bool(install.config.workload(component).extra_args)
        return Trial(
            starter(install, blueprint.components[component], "" if is_main else container.name),
            f"{container.name} cannot start with these settings",
            f"correct {f'{arguments} or ' * has_arguments}spec.{container.setting} in a --config file",
            f"make the image available to the nodes, or pass {image} or --private-image-registry",
        )

    return [
        trial(component, container)
        for component in components
        if phase_of(component) not in options.skipped
        for container in _with_sidecar(component)
    ]


def of_scheduled_jobs(stored: Install | None, install: Install) -> list[Trial]:
    """Otherwise a wrong image would show only at the first scheduled run, which may be days away."""
    if not install.config.schedules:
        return []
    pod = maintenance.trial(install)
    if stored and stored.config.schedules and maintenance.trial(stored) == pod:
        return []
    fix = (
        "build this fedctl's Dockerfile, push the image where the nodes can pull it, and pass --fedctl-image"
    )
    return [Trial(pod, f"the scheduled Jobs cannot run in {install.config.images.fedctl_image}", fix, fix)]


def problem_of(gate: Gate, trial: Trial, timeout: float | None) -> Problem | None:
    host = gate.cluster
    try:
        with helper_pods.running(gate, trial.pod) as pod:
            ended = helper_pods.await_end(host, pod, "run a trial Pod", timeout)
            if dig(ended, "status", "phase") == "Succeeded":
                return None
            details = pods.describe(host, ended)
    except (BusyError, CancelledError, UnreachableError):
        raise
    except ApiError as error:
        if error.status not in (400, 403, 422):
            raise
        details = [error.message]
    except helper_pods.HeldUpError as error:
        return Problem(error.cause, error.next_step or "", error.details or [error.cause])
    except FedctlError as error:
        details = error.details or [error.cause]
    if _NO_ROOM.search(details[0]):
        # The real Pod takes the place of the one that runs now, which a trial cannot.
        return Problem("not checked: there is no room for a trial Pod", details=details[:1], warning=True)
    is_image = re.search(r"ImagePull|ImageName|ImageNeverPull|StartError|exit code 12[678]", details[0])
    return Problem(trial.cause, trial.image_fix if is_image else trial.fix, details)


def findings(run: Run, trials: list[Trial]) -> list[Finding]:
    if not (trials and is_wanted(run)):
        return []
    run.reporter.detail("preflight", f"starting {len(trials)} trial Pod{'s' * (len(trials) > 1)}")
    problems = map_at_once(lambda trial: problem_of(run.host, trial, run.timeout), trials, limit=16)
    return [Finding(CHECK, problem) for problem in problems if problem]


def _refusal(host: Cluster, obj: Obj) -> str:
    try:
        host.apply(obj, dry_run=True)
    except ApiError as error:
        # An unknown field in an applied object comes back as a 500.
        is_refusal = error.status in (400, 403, 422) or "typed patch object" in error.message
        return error.message if is_refusal else ""
    return ""


def refusals(host: Cluster, objects: Iterable[Obj]) -> list[Finding]:
    """Asked with a dry run."""
    messages = map_at_once(
        lambda obj: _refusal(host, obj), [obj for obj in objects if obj["kind"] != "Secret"]
    )
    return [Finding("Manifests", Problem(message), ignorable=False) for message in messages if message]


def _beside(workload: Obj) -> Obj:
    """The old workload is deleted first, so what cannot be changed in it does not count."""
    return workload | {"metadata": workload["metadata"] | {"name": f"{name_of(workload)}-trial"}}


def prove(run: Run, components: Iterable[Component], more: Iterable[Trial] = ()) -> None:
    """Before the old Pods are deleted. Unlike preflight, it pulls each image and runs its binary."""
    refused = refusals(run.host.cluster, map(_beside, run.blueprint.workloads.values()))
    trials = [*of_components(run.blueprint, components, run.options), *more]
    enforce(refused or findings(run, trials), run.options.ignored, run.reporter)
