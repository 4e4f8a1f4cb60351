"""Deleting the other installer's objects: first those that are in the way, and the rest at the end."""

from collections.abc import Iterable

from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.config.components import ETCD
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import is_ours
from fedctl.kube.watch import wait_for
from fedctl.lifecycle.adopt import copying, installers, originals
from fedctl.lifecycle.adopt.found import selector_of
from fedctl.lifecycle.adopt.layouts import KARMADACTL_LABEL
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import hurry_away

_HELMS_MARKS = dict.fromkeys(("meta.helm.sh/release-name", "meta.helm.sh/release-namespace"))


def _delete_theirs(run: Run, refs: Iterable[Ref]) -> None:
    found = [obj for obj in map_at_once(run.host.cluster.get, refs) if obj and not is_ours(obj)]
    map_at_once(lambda obj: run.host.delete(Ref.of(obj), uid=obj["metadata"]["uid"]), found, limit=16)


def _stop(run: Run, refs: list[Ref]) -> None:
    """Applying our workloads over theirs would leave their volumes in place, with every CA's key."""
    host, namespace = run.host.cluster, run.install.namespace
    _delete_theirs(run, refs)
    if run.host.dry_run:
        return
    copies = {Ref.of(copy["object"]): copy["object"] for copy in originals.read(host, namespace)}

    def await_gone(ref: Ref) -> None:
        own = selector_of(copies[ref]) if ref in copies else f"app={ref.name}"
        labels = f"{own},{MANAGED_BY_LABEL}!=fedctl"
        if ref.kind == "Deployment":
            hurry_away(run.host, namespace, labels)
        else:
            pods, what = Ref("v1", "Pod", "", namespace), f"{ref.name} to stop"
            wait_for(host, pods, lambda left: not left, timeout=run.timeout, what=what, labels=labels)

    map_at_once(await_gone, refs, limit=16)


def stop_deployments(run: Run) -> None:
    if adoption := run.install.state.adoption:
        installers.disarm(run.host, adoption)
    _stop(run, [ref for ref in run.install.state.adopting if ref.kind == "Deployment"])


def _spared(run: Run) -> list[Ref]:
    """An etcd whose names are not ours runs until the end, since a rollback needs its emptyDir."""
    state = run.install.state
    etcd = [ref.name for ref in state.adopting if ref.kind == "StatefulSet" and ref.name != ETCD.name]
    if not (etcd and state.adoption and not state.adoption.reuses_volumes):
        return []
    return [ref for ref in state.adopting if ref.name.startswith(etcd[0])]


def make_way(run: Run) -> None:
    install, spared = run.install, _spared(run)
    refs = [ref for ref in install.state.adopting[:-1] if ref not in spared]
    _stop(run, [ref for ref in refs if ref.kind == "StatefulSet"])
    _delete_theirs(run, [ref for ref in refs if ref.kind not in originals.WORKLOADS])
    # Without their marks, neither `karmadactl deinit` nor Helm takes them.
    marks: Obj = {"labels": {KARMADACTL_LABEL: None, **install.labels}}
    marks |= {"annotations": _HELMS_MARKS} if install.state.adoption else {}
    for ref in originals.kept_refs(install):
        run.host.patch(ref, {"metadata": marks})


def stop_everything(run: Run) -> None:
    stop_deployments(run)
    make_way(run)


def delete_leftovers(run: Run) -> None:
    if (adoption := run.install.state.adoption) is None:
        return
    _delete_theirs(run, _spared(run))
    for ref in (*(ref for ref in adoption.holders if not ref.group), *adoption.leftovers):
        try:
            run.host.delete(ref)
        except ApiError as error:
            if error.status != 403:
                raise
            run.reporter.warn(f"nothing uses {ref} any more, and you may not delete it")
    if adoption.reuses_volumes and not run.host.dry_run:
        copying.discard_old_data(run)
    for volume in adoption.old_volumes:
        run.reporter.note(
            f"{volume} keeps the old etcd's data, with its Secrets; delete it once you need it no more"
        )
