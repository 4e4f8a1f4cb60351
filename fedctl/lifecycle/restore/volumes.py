"""Putting a snapshot onto etcd's volumes, beside the data that it replaces, and taking either away again."""

import contextlib
import math
from collections.abc import Callable, Iterator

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
_RESTORING = "restore the snapshot"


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
    labels = "" if install.state.adoption else install.pod_selector()
    return {
        dig(volume, "persistentVolumeClaim", "claimName"): dig(pod, "spec", "nodeName")
        for pod in host.list(Ref("v1", "Pod", "", install.namespace), labels=labels)
        for volume in dig(pod, "spec", "volumes", default=[])
    }


def beside_etcd(pod: Obj, claim: str | None, nodes: dict[str, str]) -> Obj:
    """`nodes` is the result of `nodes_by_claim`."""
    node = nodes.get(claim) if claim else None
    return pod | {"spec": pod["spec"] | {"nodeName": node}} if node else pod


def send_snapshot(
    host: Cluster, pod: Obj, backup: Backup, timeout: float | None, tell: Callable[[str], None]
) -> None:
    """To a Pod whose init containers unpack it."""
    helper_pods.await_end(host, pod, "reach etcd's volume", timeout, or_until=_is_receiving)
    tell(f"sending {backup.snapshot_bytes / 2**20:.0f} MiB")
    command = restore.receive_command(backup.snapshot_bytes, backup.snapshot_sha256)
    feed(host, Ref.of(pod), restore.RECEIVER, command, backup.snapshot())


def unpack(
    gate: Gate,
    install: Install,
    backup: Backup,
    mark: str,
    tell: Callable[[str], None],
    then: Callable[[Obj], object] = lambda _: None,
) -> None:
    """On each volume, beside what that holds. `then` gets each volume's Pod."""
    host = gate.cluster
    nodes = nodes_by_claim(host, install)
    for claim in missing_claims(host, install):
        gate.create(claim)

    def load_one(member: tuple[int, str | None]) -> None:
        index, claim = member
        with helper_pods.running(
            gate, beside_etcd(restore.standing_loader(install, claim), claim, nodes)
        ) as pod:
            helper_pods.await_standing_by(host, pod, "reach etcd's volume", install.config.timeout)
            tell(f"sending {backup.snapshot_bytes / 2**20:.0f} MiB")
            storing = restore.store_command(backup.snapshot_bytes, backup.snapshot_sha256)
            helper_pods.run_inside(gate, pod, storing, "send the snapshot", pieces=backup.snapshot())
            unpacking, patience = (
                restore.unpack_command(install, index, mark),
                invocation.wait_limit(_RESTORE_SECONDS),
            )
            helper_pods.run_inside(
                gate, pod, unpacking, _RESTORING, container=restore.UNPACKER, patience=patience or math.inf
            )
            then(pod)

    map_at_once(load_one, list(enumerate(_claims_or_directory(install))), limit=3)


def load(
    gate: Gate,
    install: Install,
    backup: Backup,
    mark: str,
    tell: Callable[[str], None],
    once: Callable[[], object] = lambda: None,
) -> None:
    """`mark` names the directory in which each volume keeps what it held. Without one, that is deleted.

    `once` returns when no etcd uses the volumes any more. The snapshot is sent and unpacked meanwhile.
    """

    def swap_in(pod: Obj) -> None:
        once()
        helper_pods.run_script(gate, pod, restore.swap_in(mark), _RESTORING)

    unpack(gate, install, backup, mark, tell, swap_in)


def _on_each(host: Cluster, install: Install, script: str) -> Iterator[Obj]:
    nodes = nodes_by_claim(host, install)
    for claim in _claims_or_directory(install):
        live = claim and host.get(Ref("v1", "PersistentVolumeClaim", claim, install.namespace))
        if claim is None or dig(live, "status", "phase") == "Bound":
            yield beside_etcd(helpers.on_volume(install, claim, script), claim, nodes)


def run_on_each(gate: Gate, install: Install, script: str, what: str) -> None:
    def run(pod: Obj) -> None:
        with helper_pods.running(gate, pod) as made:
            helper_pods.await_success(gate.cluster, made, what, invocation.wait_limit(install.config.timeout))

    map_at_once(run, _on_each(gate.cluster, install, script))


@contextlib.contextmanager
def standing_by(gate: Gate, install: Install) -> Iterator[Callable[[str, str], None]]:
    """Like `run_on_each`, but the Pods start now and get their script later, when no time is to be lost."""
    with contextlib.ExitStack() as stack:
        wanted = _on_each(gate.cluster, install, helpers.STANDING_BY)
        started = [stack.enter_context(helper_pods.running(gate, pod)) for pod in wanted]

        def run(script: str, what: str) -> None:
            for pod in started:
                helper_pods.await_standing_by(
                    gate.cluster, pod, what, invocation.wait_limit(install.config.timeout)
                )
                helper_pods.run_script(gate, pod, script, what)

        yield run
