"""The Karmada releases that fedctl installs, and where their images come from."""

import re
from collections.abc import Mapping
from typing import NamedTuple


class Release(NamedTuple):
    karmada: str
    kubernetes: str
    etcd: str


class Series(NamedTuple):
    latest: Release
    removed_flags: Mapping[str, tuple[str, ...]] = {}
    """By component, the flags that the series before it still had."""


SERIES = {
    (1, 17): Series(Release("v1.17.5", "v1.35.2", "3.6.6-0")),
    (1, 18): Series(
        Release("v1.18.2", "v1.35.2", "3.6.6-0"),
        {"karmada-controller-manager": ("cluster-lease-duration", "cluster-lease-renew-interval-fraction")},
    ),
}
DEFAULT_RELEASE = SERIES[1, 18].latest

OLDEST_HOST = (1, 26)

KARMADA_REGISTRY = "docker.io/karmada"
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
        raise ValueError(
            f"this fedctl knows Karmada {' and '.join(f'v{name}' for name in by_name)}, not {version}"
        )
    return series.latest._replace(karmada=f"v{bare}")


def has_bundled_crds(version: str) -> bool:
    return numbers(version)[:2] == numbers(DEFAULT_RELEASE.karmada)[:2]


def removed_flags(component: str, current: str, target: str) -> set[str]:
    passed = [series for key, series in SERIES.items() if numbers(current)[:2] < key <= numbers(target)[:2]]
    return {flag for series in passed for flag in series.removed_flags.get(component, ())}
