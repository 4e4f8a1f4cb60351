"""The Karmada releases that fedctl installs, and where their images come from."""

import contextlib
import re
from collections.abc import Mapping
from typing import NamedTuple

from fedctl.base.errors import RefusedError


class Release(NamedTuple):
    karmada: str
    kubernetes: str
    etcd: str


class Series(NamedTuple):
    """What differs between Karmada's minor versions. Their webhooks and roles are the same."""

    latest: Release
    removed_flags: Mapping[str, tuple[str, ...]] = {}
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


SERIES = {
    # karmadactl gives it etcd 3.6.0, whose defragmentation can corrupt a member.
    (1, 16): Series(Release("v1.16.8", "v1.34.1", "3.6.6-0"), falls_back_to_totals=True),
    (1, 17): Series(Release("v1.17.5", "v1.35.2", "3.6.6-0"), falls_back_to_totals=True),
    (1, 18): Series(
        Release("v1.18.2", "v1.35.2", "3.6.6-0"),
        {"karmada-controller-manager": ("cluster-lease-duration", "cluster-lease-renew-interval-fraction")},
    ),
    (1, 19): Series(
        Release("v1.19.0-rc.0", "v1.36.2", "3.6.8-0"),
        renamed_purge_modes={"Immediately": "Directly", "Graciously": "Gracefully"},
        caveat="what fedctl knows of Karmada v1.19 comes from its release candidate, v1.19.0-rc.0",
        reschedules_from_first_group=True,
    ),
}
DEFAULT_SERIES = SERIES[1, 18]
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


def numbers(version: str) -> tuple[int, int, int]:
    match = re.fullmatch(r"v?([0-9]{1,4})\.([0-9]{1,4})\.([0-9]{1,4})(?:-[-.0-9A-Za-z_]+)?", version.strip())
    if not match:
        raise ValueError(f"{version!r} is not a version such as {DEFAULT_RELEASE.karmada}")
    return int(match[1]), int(match[2]), int(match[3])


def release_of(version: str) -> Release:
    """Any patch of a known series; `v1.17` alone is its latest."""
    by_name = {f"{major}.{minor}": series.latest for (major, minor), series in SERIES.items()}
    if latest := by_name.get(bare := version.strip().removeprefix("v")):
        return latest
    is_series = re.fullmatch(r"[0-9]+\.[0-9]+", bare)
    if is_series or (series := SERIES.get(numbers(version)[:2])) is None:
        raise ValueError(f"this fedctl knows Karmada {KNOWN}, not {version}")
    return series.latest._replace(karmada=f"v{bare}")


def has_bundled_crds(version: str) -> bool:
    return numbers(version)[:2] in SERIES


def series_of(version: str) -> Series:
    """For a stored version. With another series' CRDs and defaults, fedctl would damage that control plane."""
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
