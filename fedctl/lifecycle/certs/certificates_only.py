"""Handing new certificates to the components, and changing nothing else about them."""

from functools import partial

from fedctl.base import progress
from fedctl.base.objects import Obj, Ref, dig, digest
from fedctl.base.parallel import map_at_once
from fedctl.check.rollout import is_rolled_out, wait_for_rollout
from fedctl.config.components import API_SERVER, ETCD
from fedctl.init.phases.etcd import SECRETS_HASH, refresh_etcd_certificates
from fedctl.kube.client import Cluster
from fedctl.kube.gate import APPLIED, is_applied_from
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.patch import patched
from fedctl.plane.apply.run import Run

_ANNOTATIONS = ("spec", "template", "metadata", "annotations")


def _secrets(blueprint: Blueprint) -> list[Obj]:
    return [obj for obj in blueprint.host_objects if obj["kind"] == "Secret"]


def _mark_of(workload: Obj) -> object:
    return dig(workload, *_ANNOTATIONS, SECRETS_HASH)


def _marked(mark: object) -> Obj:
    return {"spec": {"template": {"metadata": {"annotations": {SECRETS_HASH: mark}}}}}


def is_unfinished(host: Cluster, blueprint: Blueprint) -> bool:
    """Whether a component still lacks the stored certificates, as after a renewal that was interrupted."""

    def lags(wanted: Obj) -> bool:
        live = host.get(Ref.of(wanted))
        return live is not None and (live.get("data"), _mark_of(live)) != (
            wanted.get("data"),
            _mark_of(wanted),
        )

    deployments = [workload for component, workload in blueprint.workloads.items() if component is not ETCD]
    return any(map_at_once(lags, [*_secrets(blueprint), *deployments]))


def _restart(run: Run, wanted: Obj) -> None:
    ref = Ref.of(wanted)
    live = run.host.cluster.get(ref)
    if live is None or _mark_of(live) == _mark_of(wanted):
        return
    patch = _marked(_mark_of(wanted))
    if is_applied_from(live, patched(wanted, _marked(_mark_of(live)))):
        # Otherwise the next `init` or `diff` would take the renewal for a changed setting.
        patch["metadata"] = {"annotations": {APPLIED: digest(wanted)}}
    run.host.patch(ref, patch)
    if is_rolled_out(live):
        wait_for_rollout(run.host, run.host.cluster.get(ref) or live, run.timeout, progress.listener())
    else:
        run.reporter.warn(f"{ref.name} was not ready before the renewal, so fedctl does not wait for it")


def apply(run: Run) -> None:
    run.host.ensure_all(_secrets(run.blueprint))
    workloads = run.blueprint.workloads
    if workloads.pop(ETCD, None):
        refresh_etcd_certificates(run)
    # The others cannot start until they trust the API server's certificate.
    _restart(run, workloads.pop(API_SERVER))
    map_at_once(partial(_restart, run), workloads.values())
