"""Putting a snapshot onto etcd's volumes, beside the data that it replaces, and taking either away again."""

from collections.abc import Callable

from fedctl.base import invocation
from fedctl.base.objects import Obj, Ref, dig
from fedctl.base.parallel import map_at_once
from fedctl.check import pods
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.stream.upload import feed
from fedctl.lifecycle.backup.archive import Backup
from fedctl.manifests import helpers, restore
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install
from fedctl.plane import helper_pods

_RESTORE_SECONDS = 3600


def _claims_or_directory(install: Install) -> list[str | None]:
    return [claim.name for claim in manifests.claims(install)] or [None]


def _is_receiving(pod: Obj) -> bool:
    return any(
        status["name"] == restore.RECEIVER and dig(status, "state", "running")
        for status in pods.containers(pod)
    )


def missing_claims(host: Cluster, install: Install) -> list[Obj]:
    return [claim for claim in restore.claims(install) if host.get(Ref.of(claim)) is None]


def nodes_by_claim(host: Cluster, install: Install) -> dict[str, str]:
    """A PVC that etcd has mounted can be shared only on etcd's node."""
    return {
        dig(volume, "persistentVolumeClaim", "claimName"): dig(pod, "spec", "nodeName")
        for pod in host.list(Ref("v1", "Pod", "", install.namespace), labels=install.pod_selector())
        for volume in dig(pod, "spec", "volumes", default=[])
    }


def send_snapshot(
    host: Cluster, pod: Obj, backup: Backup, timeout: float | None, tell: Callable[[str], None]
) -> None:
    """To a Pod whose init containers unpack it."""
    helper_pods.await_end(host, pod, "reach etcd's volume", timeout, or_until=_is_receiving)
    tell(f"sending {backup.snapshot_bytes / 2**20:.0f} MiB")
    command = restore.receive_command(backup.snapshot_bytes, backup.snapshot_sha256)
    feed(host, Ref.of(pod), restore.RECEIVER, command, backup.snapshot())


def load(gate: Gate, install: Install, backup: Backup, mark: str, tell: Callable[[str], None]) -> None:
    """`mark` names the directory in which each volume keeps what it held. Without one, that is deleted."""
    host = gate.cluster
    for claim in missing_claims(host, install):
        gate.create(claim)

    def load_one(member: tuple[int, str | None]) -> None:
        with helper_pods.running(gate, restore.loader(install, *member, mark)) as pod:
            send_snapshot(host, pod, backup, install.config.timeout, tell)
            helper_pods.await_success(
                host, pod, "restore the snapshot", invocation.wait_limit(_RESTORE_SECONDS)
            )

    map_at_once(load_one, list(enumerate(_claims_or_directory(install))), limit=3)


def run_on_each(gate: Gate, install: Install, script: str, what: str) -> None:
    nodes = nodes_by_claim(gate.cluster, install)

    def run(claim: str | None) -> None:
        if (
            claim
            and dig(
                gate.cluster.get(Ref("v1", "PersistentVolumeClaim", claim, install.namespace)),
                "status",
                "phase",
            )
            != "Bound"
        ):
            return
        pod = helpers.on_volume(install, claim, script)
        if claim and nodes.get(claim):
            pod["spec"]["nodeName"] = nodes[claim]
        with helper_pods.running(gate, pod) as made:
            helper_pods.await_success(gate.cluster, made, what, invocation.wait_limit(install.config.timeout))

    map_at_once(run, _claims_or_directory(install))
