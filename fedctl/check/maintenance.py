"""Preflight: whether the host has what the scheduled Jobs and monitoring need."""

from collections.abc import Collection, Iterator

from fedctl.base.advice import advised
from fedctl.base.objects import Obj, Ref
from fedctl.check import mounts
from fedctl.check.checks import Problem
from fedctl.check.cluster import Permission
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.paths import plural_of
from fedctl.manifests.install import Install
from fedctl.manifests.monitoring.objects import OPERATOR_API


def permissions(objects: list[Obj]) -> list[Permission]:
    kinds = {
        (ref.api_version.rpartition("/")[0], plural_of(ref.kind), ref.namespace)
        for ref in map(Ref.of, objects)
    }
    return [
        Permission(verb, *kind) for kind in sorted(kinds) for verb in ("get", "create", "patch", "delete")
    ]


def has_prometheus_operator(host: Cluster) -> bool:
    try:
        served = host.request("GET", f"/apis/{OPERATOR_API}").json()["resources"]
    except ApiError as error:
        if error.status != 404:
            raise
        return False
    return {"ServiceMonitor", "PrometheusRule"} <= {entry["kind"] for entry in served}


def operator_problems(host: Cluster, install: Install) -> Iterator[Problem]:
    settings = install.config.addons.monitoring
    if settings.enabled and settings.prometheus_operator and not has_prometheus_operator(host):
        yield Problem(
            "the host lacks the Prometheus Operator's CRDs ServiceMonitor and PrometheusRule",
            "install the Prometheus Operator, or set addons.monitoring.prometheusOperator to false: "
            f"{advised('addons enable monitoring --no-prometheus-operator')}",
        )


def mount_problems(
    host: Cluster, objects: list[Obj], brought: Collection[Ref], *, is_new: bool
) -> Iterator[Problem]:
    """What a Job lacks must not block a repair or a restore, so only new settings are refused for it."""
    for job in (obj for obj in objects if obj["kind"] == "CronJob"):
        for problem in mounts.problems(host, job, brought):
            yield Problem(problem.cause, problem.fix, warning=not is_new)
