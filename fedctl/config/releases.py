"""The Karmada releases that fedctl installs, each from its file in `series`, and where their images come from."""

import contextlib
import json
import re
from collections.abc import Mapping, Sequence
from pathlib import Path
from typing import NamedTuple

from fedctl.base.errors import RefusedError


class Release(NamedTuple):
    karmada: str
    kubernetes: str
    etcd: str


class Series(NamedTuple):
    """What differs between Karmada's minor versions. Their webhooks and roles are the same."""

    latest: Release
    is_default: bool = False
    removed_flags: Mapping[str, Sequence[str]] = {}
    """By component, the flags that the series before it still had."""
    renamed_purge_modes: Mapping[str, str] = {}
    """The values of `purgeMode` that the series before it still took, and what each is called now."""
    caveat: str = ""
    falls_back_to_totals: bool = False
    """For a request that a member's resource grades do not cover, the scheduler goes by that member's totals."""
    reschedules_from_first_group: bool = False
    """When it is asked for a fresh decision, the scheduler starts at the first of `clusterAffinities`."""

    @property
    def number(self) -> tuple[int, int]:
        """It chooses the CRDs."""
        return numbers(self.latest.karmada)[:2]

    @property
    def name(self) -> str:
        return minor_of(self.latest.karmada)


def numbers(version: str) -> tuple[int, int, int]:
    match = re.fullmatch(r"v?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})(?:-[-.0-9A-Za-z_]+)?", version.strip())
    if not match:
        raise ValueError(f"{version!r} is not a version such as {DEFAULT_RELEASE.karmada}")
    return int(match[1]), int(match[2]), int(match[3])


def minor_of(version: str) -> str:
    return "v{}.{}".format(*numbers(version))


def _read(path: Path) -> Series:
    facts = json.loads(path.read_bytes())
    facts.pop("comment", None)
    return Series(Release(*map(facts.pop, Release._fields)), **facts)


_FILES = map(_read, Path(__file__).with_name("series").glob("v*.json"))
SERIES = {series.number: series for series in sorted(_FILES, key=lambda series: series.number)}
NEWEST_SERIES = SERIES[max(SERIES)]
_UNTESTED = max(SERIES)[0], max(SERIES)[1] + 1
"""fedctl runs it as it runs the newest, if the user brings its CRDs."""
DEFAULT_SERIES = next(series for series in SERIES.values() if series.is_default)
DEFAULT_RELEASE = DEFAULT_SERIES.latest

KNOWN = " to ".join(f"v{major}.{minor}" for major, minor in (min(SERIES), max(SERIES)))
OLDEST_HOST = (1, 26)

KARMADA_REGISTRY = "docker.io/karmada"
NGINX_REGISTRY, NGINX_TAG = "docker.io/library", "1.30.0-alpine"
"""For the member filter, which needs njs. The `slim` images lack it."""
REGISTRIES_FOR_CHINA = {
    # Each project publishes to the first itself. Karmada's images there are for amd64 only.
    "karmada": ("swr.ap-southeast-1.myhuaweicloud.com/karmada", KARMADA_REGISTRY),
    "nginx": ("public.ecr.aws/nginx", NGINX_REGISTRY),
}
KUBE_MIRRORS = {"global": "registry.k8s.io", "cn": "registry.cn-hangzhou.aliyuncs.com/google_containers"}


def release_of(version: str) -> Release:
    """Any patch of a known series or of the next; `v1.17` alone is its latest."""
    by_name = {series.name: series.latest for series in SERIES.values()}
    if latest := by_name.get("v" + (bare := version.strip().removeprefix("v"))):
        return latest
    if bare == "{}.{}".format(*_UNTESTED):
        raise ValueError(f"this fedctl knows no release of Karmada v{bare}; name one, such as v{bare}.0")
    is_series = re.fullmatch(r"[0-9]+\.[0-9]+", bare)
    if is_series or (series := (SERIES | {_UNTESTED: NEWEST_SERIES}).get(numbers(version)[:2])) is None:
        raise ValueError(f"this fedctl knows Karmada {KNOWN}, not {version}")
    return series.latest._replace(karmada=f"v{bare}")


def has_bundled_crds(version: str) -> bool:
    return numbers(version)[:2] in SERIES


def series_of(version: str, *, has_crds: bool = False) -> Series:
    """For a stored version. With another series' CRDs and defaults, fedctl would damage that control plane."""
    if has_crds and numbers(version)[:2] == _UNTESTED:
        latest = NEWEST_SERIES.latest._replace(karmada=f"{minor_of(version)}.0")
        return NEWEST_SERIES._replace(latest=latest, removed_flags={}, renamed_purge_modes={}, caveat="")
    with contextlib.suppress(ValueError, KeyError):
        return SERIES[numbers(version)[:2]]
    raise RefusedError(
        f"this control plane runs Karmada {version}, and this fedctl knows only {KNOWN}",
        next_step="use the version of fedctl that installed or upgraded it",
    )


def nearest_series(version: str) -> Series:
    """For reading a control plane that fedctl does not change. Text that is no version gives the default."""
    with contextlib.suppress(ValueError):
        return SERIES[min(max(numbers(version)[:2], min(SERIES)), max(SERIES))]
    return DEFAULT_SERIES


def order(version: str) -> tuple[int, int, int, bool]:
    """A release comes after its alphas, betas and release candidates."""
    return *numbers(version), not re.search(r"-(alpha|beta|rc)", version)


def removed_flags(component: str, current: str, target: str) -> set[str]:
    passed = [series for key, series in SERIES.items() if numbers(current)[:2] < key <= numbers(target)[:2]]
    return {flag for series in passed for flag in series.removed_flags.get(component, ())}
