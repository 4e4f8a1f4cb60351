"""With `--kube-image-mirror-country cn`, finding out on the cluster which registry serves the other images."""

from collections.abc import Callable, Sequence
from dataclasses import replace

from fedctl.base.objects import Obj
from fedctl.base.parallel import map_at_once
from fedctl.check.checks import Finding, Problem, enforce
from fedctl.config.components import Component
from fedctl.config.load import settings as explicit
from fedctl.config.load.validation import validate
from fedctl.config.phases import phase_of
from fedctl.config.releases import REGISTRIES_FOR_CHINA
from fedctl.kube.gate import Gate
from fedctl.manifests import helpers
from fedctl.manifests.install import Install
from fedctl.plane.apply import trial
from fedctl.plane.apply.run import Run

_ADVICE = (
    "copy the images to a registry of your own with `fedctl images mirror`, and pass --private-image-registry. "
    "DaoCloud, a third party, proxies Docker Hub at m.daocloud.io/docker.io"
)


def first_that_serves(
    gate: Gate, registries: Sequence[str], pod_for: Callable[[str], Obj], timeout: float | None
) -> str | Problem:
    """The Pod must run too, since a mirror may lack the node's architecture."""
    details = []
    for registry in registries:
        problem = trial.problem_of(gate, trial.Trial(pod_for(registry), "", "", ""), timeout)
        if problem is None or (problem.warning and registry == registries[-1]):
            return registry
        details.append(f"{registry}: {next(iter(problem.details), problem.cause)}")
    return Problem(f"neither {' nor '.join(registries)} serves the images here", _ADVICE, details)


def _with_registry(install: Install, origin: str, registry: str) -> Install:
    chosen = {"images": {f"{origin}ImageRegistry": registry}}
    return replace(install, config=validate(explicit.merge(install.config.explicit(), chosen)).config)


def choose(run: Run) -> None:
    """Once there is data, the images have been pulled from somewhere, and that stays."""
    install, config = run.install, run.install.config
    if run.host.dry_run or install.state.holds_data or not config.images.looks_for_mirrors:
        return
    wanted: dict[str, list[Component]] = {}
    for entry in config.containers:
        is_open = entry.origin in REGISTRIES_FOR_CHINA and not config.at(
            f"images.{entry.origin}ImageRegistry"
        )
        settings = config.at(entry.setting)
        if is_open and not (settings.image or settings.repository or phase_of(entry) in run.options.skipped):
            wanted.setdefault(entry.origin, []).append(entry)

    def find(origin: str) -> str | Problem:
        def pod_for(registry: str) -> Obj:
            return helpers.puller(_with_registry(install, origin, registry), wanted[origin])

        return first_that_serves(run.host, REGISTRIES_FOR_CHINA[origin], pod_for, run.timeout)

    results = dict(zip(wanted, map_at_once(find, list(wanted)), strict=True))
    problems = [Finding(trial.CHECK, found) for found in results.values() if isinstance(found, Problem)]
    enforce(problems, run.options.ignored, run.reporter)
    for origin, found in results.items():
        if isinstance(found, str):
            run.redraw(_with_registry(run.install, origin, found))
            what = "Karmada's images come" if origin == "karmada" else "the member filter's image comes"
            run.reporter.note(f"{what} from {found}; this choice is stored")
