"""Whether the components can move from the images that they have to those that are wanted."""

from collections.abc import Iterator

from fedctl.base.advice import advised
from fedctl.check.checks import Problem
from fedctl.config import skew
from fedctl.config.components import API_SERVER, DESCHEDULER, ESTIMATOR, ETCD, SCHEDULER, Component
from fedctl.config.flags import flag_for
from fedctl.config.releases import DEFAULT_RELEASE
from fedctl.manifests.images import image_of
from fedctl.manifests.install import Install

CHECK = "VersionSkew"
_ESTIMATOR_PROTOCOL = (SCHEDULER.setting, DESCHEDULER.setting, ESTIMATOR.setting)


def image_in(install: Install, component: Component) -> str:
    return image_of(component, install.config, install.state.release)


def etcd_image_at(install: Install, version: skew.Version) -> str:
    """From the repository that this control plane takes its etcd from."""
    return f"{image_in(install, ETCD).partition('@')[0].rpartition(':')[0]}:{skew.text_of(version)}-0"


def _keeping(component: Component, before: Install, after: Install) -> str:
    """The flag for that. Where it can, it keeps kube-controller-manager too, which must not be the newer one."""
    image, settings = image_in(before, component), after.config.workload(component)
    if component is API_SERVER and not (settings.image or settings.tag or "@" in image):
        return f"--kube-image-tag {image.rpartition(':')[2]}"
    return f"{flag_for(f'{component.setting}.image')} {image}"


def _versions(before: Install, after: Install) -> Iterator[tuple[Component, skew.Version, skew.Version]]:
    for component in (ETCD, API_SERVER):
        old, new = (skew.version_in(image_in(side, component)) for side in (before, after))
        if old and new and component in before.config.running and component in after.config.running:
            yield component, old, new


def minor_steps(before: Install, after: Install) -> Iterator[Problem]:
    """All that matters for data that comes from a snapshot."""
    for component, old, new in _versions(before, after):
        if fault := skew.step_fault(old, new):
            later = f"; `{advised('init')}` can then move it one minor version at a time" if new > old else ""
            yield Problem(
                f"{component.name} {fault}",
                f"keep its version with {_keeping(component, before, after)}{later}",
            )


def steps(before: Install, after: Install) -> Iterator[Problem]:
    yield from minor_steps(before, after)
    last = skew.LAST_ETCD_BEFORE_3_6
    for component, old, new in _versions(before, after):
        if component is ETCD and old < last and (old[:2], new[:2]) == ((3, 5), (3, 6)):
            yield Problem(
                f"etcd {skew.text_of(old)} must be upgraded to {skew.text_of(last)} before 3.6",
                f"keep its version with {_keeping(ETCD, before, after)}, "
                f"or first run: {advised(f'init --etcd-image {etcd_image_at(before, last)}')}",
            )
        elif component is ETCD and old < skew.ADVISED_BEFORE_3_6 and (old[:2], new[:2]) == ((3, 5), (3, 6)):
            least = skew.text_of(skew.ADVISED_BEFORE_3_6)
            yield Problem(f"etcd's upgrade guide advises {least} or later before 3.6", warning=True)


def _newer_etcd(install: Install) -> str:
    return f"--etcd-image {etcd_image_at(install, skew.version_in(DEFAULT_RELEASE.etcd) or skew.FIRST_SOUND_3_6)}"


def risk_to_members(install: Install) -> Iterator[Problem]:
    """For a defragmentation or a change of members. A single member receives no snapshot."""
    version = skew.version_in(image_in(install, ETCD))
    has_several = install.config.etcd.local.replicas > 1 or install.state.etcd_change
    if version and (3, 6) <= version < skew.FIRST_SOUND_3_6 and has_several:
        yield Problem(
            f"etcd {skew.text_of(version)} can crash as a member is added, or corrupt one that is defragmented",
            f"first run: {advised(f'init {_newer_etcd(install)}')}",
            warning=True,
        )


def _without_etcdutl(stored: Install | None, wanted: Install) -> Iterator[Problem]:
    version = skew.version_in(image_in(wanted, ETCD))
    if "drill" in wanted.config.schedules and version and (3,) <= version < skew.FIRST_SOUND_3_6:
        yield Problem(
            f"the image of etcd {skew.text_of(version)} has no etcdutl, so every scheduled drill would fail",
            f"pass {_newer_etcd(wanted)}",
            # A schedule that is stored already must not block a repair.
            warning=bool(stored and "drill" in stored.config.schedules),
        )


def too_old(install: Install) -> Iterator[Problem]:
    version = skew.version_in(image_in(install, ETCD))
    if ETCD in install.config.running and version and (3,) <= version < skew.OLDEST_ETCD:
        yield Problem(
            f"etcd {skew.text_of(version)} has no /readyz, so it would never become ready; "
            f"fedctl needs {skew.text_of(skew.OLDEST_ETCD)} or later",
            f"pass --etcd-image {etcd_image_at(install, skew.LAST_ETCD_BEFORE_3_6)}",
        )


def _karmada_series_in(install: Install, component: Component) -> int | None:
    """None unless the image has the official name, and a tag that is a version of Karmada."""
    image = image_in(install, component)
    name = image.partition("@")[0].rpartition("/")[2]
    is_official = name.startswith(f"{component.program.rpartition('/')[2]}:v1.")
    version = skew.version_in(image) if component.origin == "karmada" and is_official else None
    return version[1] if version else None


def other_series(stored: Install | None, wanted: Install) -> Iterator[Problem]:
    """Images that a setting pins. One minor version behind, a component works as it does during an upgrade."""
    own = wanted.series.number[1]
    running = stored if stored and (stored.state.holds_data or stored.state.served_clusters) else None
    for component in wanted.config.running:
        pinned = _karmada_series_in(wanted, component)
        if pinned is None or pinned == own:
            continue
        before = _karmada_series_in(running, component) if running else None
        runs_so = running is not None and (before, running.series) == (pinned, wanted.series)
        is_harmless = pinned == own - 1 and (before is None or before <= pinned)
        uses_estimator = component.setting in _ESTIMATOR_PROTOCOL and wanted.config.estimated
        yield Problem(
            f"{component.name} is pinned to {image_in(wanted, component)}, "
            f"but this control plane and its CRDs are Karmada {wanted.state.karmada_version}",
            f"remove its image and tag from the settings, or pass "
            f"{flag_for(f'{component.setting}.image')} {_at_own_version(wanted, component)}",
            ["v1.19 and v1.17 have no estimator protocol in common"]
            if uses_estimator and pinned < 18 < own
            else [],
            warning=runs_so or is_harmless,
        )


def _at_own_version(install: Install, component: Component) -> str:
    return (
        f"{image_in(install, component).partition('@')[0].rpartition(':')[0]}:{install.state.karmada_version}"
    )


def problems(stored: Install | None, wanted: Install) -> Iterator[Problem]:
    """An etcd that already runs under fedctl is not too old, whatever its tag says."""
    yield from other_series(stored, wanted)
    yield from _without_etcdutl(stored, wanted)
    yield from risk_to_members(wanted) if wanted.state.etcd_change else ()
    has_data = stored is not None and stored.state.holds_data
    if stored and has_data:
        yield from steps(stored, wanted)
    if not (stored and has_data) or stored.state.adopting or image_in(stored, ETCD) != image_in(wanted, ETCD):
        yield from too_old(wanted)
