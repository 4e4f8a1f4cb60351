"""Bringing every stored Secret and Work under one key, and dropping the others.

Each step is stored before it is applied, and is safe to repeat. A key is dropped only after every object has been
rewritten. fedctl reads its own etcd to confirm that; for an external one it relies on the API server's answers.
"""

import posixpath
from dataclasses import replace

from fedctl.base import progress
from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, RefusedError
from fedctl.base.objects import Obj, Ref
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.cert import storage_keys
from fedctl.cert.pki import Pki
from fedctl.config.components import API_SERVER
from fedctl.config.phases import phase_of
from fedctl.init import starting
from fedctl.init.phases import Phase
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.errors import ApiError
from fedctl.kube.paths import path_of
from fedctl.manifests.arguments import storage_root
from fedctl.manifests.install import Install
from fedctl.plane.access import admin
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import await_old_pods_gone
from fedctl.plane.etcd import room, survey
from fedctl.plane.etcd.members import visit

_PLACES_IN_ETCD = {
    Ref("v1", "Secret"): "secrets",
    Ref("work.karmada.io/v1alpha1", "Work"): "work.karmada.io/works",
}


def _has_work(run: Run) -> bool:
    install = run.install
    return not storage_keys.is_settled(install.pki, install.config, install.state)


def _use(run: Run, pki: Pki) -> None:
    await_old_pods_gone(run.host.cluster, run.install, run.timeout, API_SERVER)
    if pki != run.install.pki:
        run.redraw(replace(run.install, pki=pki))
        run.store.save(run.host, run.install)
        starting.start(run, API_SERVER)
        await_old_pods_gone(run.host.cluster, run.install, run.timeout, API_SERVER)


def _rewrite(run: Run) -> None:
    """An empty patch changes nothing, but the API server writes the object again if another key encrypted it."""
    with admin.connect(run.host.cluster, run.install, Reporter()) as cluster:

        def rewrite(obj: Obj) -> None:
            run.host.guard()
            ref = Ref.of(obj)
            try:
                cluster.request(
                    "PATCH",
                    path_of(ref),
                    body={},
                    content_type="application/merge-patch+json",
                    action=f"rewrite {ref}",
                )
            except ApiError as error:
                if error.status != 404:
                    raise

        for kind in _PLACES_IN_ETCD:
            try:
                objects, _ = cluster.list_with_version(kind, accept=METADATA_ONLY)
            except ApiError as error:
                # The phase `crds` may have been skipped.
                if error.status != 404:
                    raise
                continue
            progress.tell(f"rewriting {len(objects)} {kind.kind}s")
            map_at_once(rewrite, objects)


def _require_all_under(key: str, install: Install, run: Run, members: list[survey.Member]) -> None:
    """etcd itself is asked, since the API server shows no difference."""
    root = storage_root(install)
    with visit(run.host.cluster, install, survey.working_pod(members)) as etcd:
        others = [
            name
            for place in _PLACES_IN_ETCD.values()
            for name, value in etcd.entries(posixpath.join(root, place, ""))
            if (not value.startswith(storage_keys.prefix_of(key)) if key else value.startswith(b"k8s:enc:"))
        ]
    if others:
        raise RefusedError(
            f"{len(others)} objects in etcd were not rewritten, so no key is dropped", details=others[:5]
        )


def _drop_earlier_values(key: str, run: Run) -> None:
    """They stay in etcd's old revisions and free pages, and so in every snapshot."""
    install = run.install
    if install.config.storage == "external":
        run.reporter.warn("the external etcd keeps the earlier values until you compact and defragment it")
        return
    members = survey.survey(run.host.cluster, install)
    if down := [member for member in members if not member.is_working]:
        raise FedctlError(
            "fedctl must ask every etcd member, to see that none keeps the earlier values",
            details=[f"{member.name}: {member.problem}" for member in down],
            next_step=survey.how_to_replace(members) or advised("etcd status"),
        )
    _require_all_under(key, install, run, members)
    room.defragment(run.host, install, members, compact=True)


def _converge(run: Run) -> None:
    key = storage_keys.goal(run.install.pki, run.install.config)
    if run.host.dry_run or phase_of(API_SERVER) in run.left_out:
        form = "encrypted with a new key" if key else "decrypted"
        run.reporter.note(f"the stored Secrets and Works are still to be {form}")
        return
    _use(run, storage_keys.writing_with(run.install.pki, key))
    _rewrite(run)
    _drop_earlier_values(key, run)
    run.record(encrypted_with=key)
    _use(run, storage_keys.with_only(run.install.pki, key))


# It replaces the API server's Pods, so every other phase must be over.
PHASE = Phase("encryption", _converge, needs=("prune", "bootstrap-token", "kubeconfig"), condition=_has_work)
