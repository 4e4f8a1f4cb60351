"""Refusing writes to a control plane while it is copied. Reading still works, and its agents stay connected.

The policy that does this is part of the data, so the copy refuses writes too, until the cut-over deletes it there.
"""

import contextlib
import hashlib
import json
import posixpath
from collections.abc import Iterator, Sequence
from dataclasses import replace
from functools import partial

from fedctl.base.objects import Obj, Ref
from fedctl.base.progress import Reporter
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.lifecycle.backup.create import source_pod
from fedctl.manifests.arguments import storage_root
from fedctl.manifests.install import Install
from fedctl.manifests.member import AGENT_GROUP
from fedctl.manifests.render import render
from fedctl.plane.access import admin
from fedctl.plane.apply.run import Run
from fedctl.plane.etcd.members import visit

NAME = "fedctl-move"
# What the API server and the agents write for themselves, and write again on the new host.
_STILL_WRITTEN = (
    *("leases/", "masterleases/", "events/", "ranges/", "ipaddresses/", "servicecidrs/", "flowschemas/"),
    *("prioritylevelconfigurations/", "apiregistration.k8s.io/", "validatingadmissionpolicies/"),
    *("work.karmada.io/works/", "certificatesigningrequests/", "secrets/karmada-cluster/"),
)


@contextlib.contextmanager
def connections(run: Run) -> Iterator[tuple[Gate, Cluster]]:
    """As the user whom the write stop exempts, and as an administrator whom it does not."""
    host, install = run.host.cluster, run.install
    ordinary = admin.admin_target(install)
    with (
        admin.connect(host, install, Reporter(), as_mover=True) as exempt,
        Cluster(replace(ordinary, server=exempt.target.server), admin.NAME, host.cancel) as as_admin,
    ):
        yield Gate(exempt, guard=run.host.guard), as_admin


def policy(install: Install, message: str = "", components: Sequence[str] = ()) -> list[Obj]:
    """`components` are the users of those that may go on working."""
    # kube-controller-manager works through ServiceAccounts.
    groups = [AGENT_GROUP, *["system:serviceaccounts:kube-system"] * bool(components)]
    return render(
        "control_plane/write_stop",
        install.labels,
        name=NAME,
        users=json.dumps([admin.MOVER, "system:apiserver", *components]),
        groups=json.dumps(groups),
        message=message,
    )


def _refuses_writes(control_plane: Cluster, *, wanted: bool) -> bool | None:
    trial = {"apiVersion": "v1", "kind": "ConfigMap", "metadata": {"name": NAME, "namespace": "kube-public"}}
    try:
        control_plane.create(trial, dry_run=True)
    except ApiError as error:
        return (NAME in error.message) == wanted or None
    return not wanted or None


def begin(
    gate: Gate,
    install: Install,
    as_admin: Cluster,
    timeout: float | None,
    message: str,
    components: Sequence[str] = (),
) -> None:
    """`as_admin` is a connection that the policy does not exempt."""
    gate.ensure_all(policy(install, message, components))
    poll(as_admin, partial(_refuses_writes, as_admin, wanted=True), timeout=timeout, what="writes to stop")


def end(gate: Gate, install: Install, as_admin: Cluster, timeout: float | None) -> None:
    for obj in reversed(policy(install)):
        gate.delete(Ref.of(obj))
    poll(as_admin, partial(_refuses_writes, as_admin, wanted=False), timeout=timeout, what="writes to resume")


def fingerprint(host: Cluster, install: Install) -> str:
    """It changes with any write that must not be lost, such as one that was admitted just before the policy."""
    root, digest = posixpath.join(storage_root(install), ""), hashlib.sha256()
    with visit(host, install, source_pod(host, install)) as etcd:
        for key, revision in etcd.revisions(root):
            if not key.removeprefix(root).startswith(_STILL_WRITTEN):
                digest.update(f"{key} {revision}\n".encode())
    return digest.hexdigest()
