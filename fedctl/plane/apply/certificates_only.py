"""Handing new certificates to the components, and changing nothing else about them."""

from functools import partial

from fedctl.base import progress
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.check.rollout import is_rolled_out, wait_for_rollout
from fedctl.config.components import API_SERVER, ETCD
from fedctl.plane.apply.etcd import SECRETS_HASH, refresh_etcd_certificates
from fedctl.plane.apply.run import Run

_ANNOTATIONS = ("spec", "template", "metadata", "annotations")


def _restart(run: Run, wanted: Obj) -> None:
    ref, mark = Ref.of(wanted), dig(wanted, *_ANNOTATIONS, SECRETS_HASH)
    live = run.host.cluster.get(ref)
    if live is None or dig(live, *_ANNOTATIONS, SECRETS_HASH) == mark:
        return
    run.host.patch(ref, {"spec": {"template": {"metadata": {"annotations": {SECRETS_HASH: mark}}}}})
    if is_rolled_out(live):
        wait_for_rollout(run.host, run.host.cluster.get(ref) or live, run.timeout, progress.listener())
    else:
        run.reporter.warn(f"{ref.name} was not ready before the renewal, so fedctl does not wait for it")


def apply(run: Run) -> None:
    run.host.ensure_all(obj for obj in run.blueprint.host_objects if obj["kind"] == "Secret")
    workloads = run.blueprint.workloads
    if workloads.pop(ETCD, None):
        refresh_etcd_certificates(run)
    # The others cannot start until they trust the API server's certificate.
    _restart(run, workloads.pop(API_SERVER))
    map_at_once(partial(_restart, run), workloads.values())
