"""Volumes that ignore `fsGroup`, as CSI volumes without a file system type do. Only root can write to them."""

from collections.abc import Callable
from dataclasses import replace

from fedctl.base.errors import FedctlError
from fedctl.check.admission import verdict_on
from fedctl.config.components import ETCD
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.trial import pod_of
from fedctl.plane.apply.run import Run

ADVICE = "the volume ignores fsGroup: set the parameter csi.storage.k8s.io/fstype in its StorageClass"


def _is_denied(error: FedctlError) -> bool:
    return "permission denied" in " ".join(error.details).lower()


def as_root_if_need_be(run: Run, write: Callable[[], None]) -> None:
    """`write` is tried again with etcd and its helpers as root, if the host admits that and the user chose no user."""
    try:
        write()
        return
    except FedctlError as error:
        install = run.install
        if install.config.storage != "PVC" or install.state.holds_data or not _is_denied(error):
            raise
        as_root = Blueprint(replace(install, state=install.state.adapted(etcd_runs_as_root=True)))
        workload = as_root.workloads[ETCD]
        has_user = install.config.etcd.local.security_context.run_as_user is not None
        if has_user or verdict_on(run.host.cluster, pod_of(workload), as_controller=False).refusal:
            error.next_step = ADVICE
            raise
    run.reporter.note("the volume ignores fsGroup, so etcd runs as root")
    run.blueprint = as_root
    if run.is_stored:
        run.record()
    write()
