"""Seeing that a snapshot can be loaded and the control plane started on it, before a restore stops anything."""

from dataclasses import replace

from fedctl.base.objects import Obj, Ref, holds
from fedctl.check import cluster as cluster_checks
from fedctl.check import versions
from fedctl.config import releases, skew
from fedctl.config.components import ETCD, Component
from fedctl.kube.client import Cluster
from fedctl.lifecycle.restore import volumes
from fedctl.manifests import helpers, images
from fedctl.manifests import host as manifests
from fedctl.manifests import restore as scripts
from fedctl.manifests.install import Install
from fedctl.plane.apply import ownership, trial
from fedctl.plane.apply.run import Run

_OTHER_HELPER = "set --helper-image to an image with a shell that the nodes can pull, such as busybox"


def rights(host: Cluster, install: Install, *, has_snapshot: bool) -> list[cluster_checks.Permission]:
    """Only a port-forward reaches the API server while a restore holds it."""
    namespace = install.namespace
    needed = cluster_checks.stream_permissions(host, "pods/portforward", namespace)
    if has_snapshot:
        needed += cluster_checks.stream_permissions(host, "pods/exec", namespace)
    if any(host.get(claim) is None for claim in manifests.claims(install)):
        needed.append(cluster_checks.Permission("create", "", "persistentvolumeclaims", namespace))
    return needed


def _tool_trials(install: Install) -> list[trial.Trial]:
    etcd, shell = versions.image_in(install, ETCD), images.helper_image(install.config, install.state.release)
    usual = skew.version_in(releases.DEFAULT_RELEASE.etcd)
    assert usual is not None
    other_etcd = (
        f"pass --etcd-image {versions.etcd_image_at(install, usual)}; every tag from 3.6.5-0 on has etcdutl"
    )
    return [
        trial.Trial(
            helpers.running_once(install, etcd, [scripts.ETCDUTL, "version"]),
            f"etcdutl, which loads the snapshot, cannot be run from {etcd}",
            other_etcd,
            other_etcd,
        ),
        trial.Trial(
            helpers.running_once(install, shell, ["sh", "-c", scripts.SHELL_TRIAL]),
            f"the shell script that receives the snapshot cannot be run in {shell}",
            _OTHER_HELPER,
            _OTHER_HELPER,
        ),
    ]


def _volume_trials(host: Cluster, install: Install, room: int) -> list[trial.Trial]:
    if install.config.storage == "hostPath":
        directory = install.config.etcd.local.data_path
        pod = helpers.on_volume(
            replace(install, state=install.state.replace(etcd_folder=directory)),
            None,
            scripts.write_trial(room),
        )
        fix = (
            "make room there, choose another --etcd-data, or pass --etcd-storage-mode PVC. "
            "If the node enforces SELinux, set spec.etcd.local.securityContext.seLinuxOptions.type to spc_t"
        )
        return [
            trial.Trial(
                pod,
                f"cannot write {room} MiB to {directory} on the node {install.state.etcd_node}",
                fix,
                _OTHER_HELPER,
            )
        ]
    nodes = volumes.nodes_by_claim(host, install)

    def writer(claim: Ref) -> Obj:
        pod = scripts.spread_as_etcd(
            helpers.on_volume(install, claim.name, scripts.write_trial(room)), install
        )
        return volumes.beside_etcd(pod, claim.name, nodes)

    fix = (
        "make room on the volume or expand it, or restore into other storage with --etcd-storage-mode. "
        f"If permission is denied, {ownership.ADVICE}"
    )
    return [
        trial.Trial(writer(claim), f"cannot write {room} MiB to the {claim}", fix, _OTHER_HELPER)
        for claim in manifests.claims(install)
    ]


def _unproven(run: Run) -> list[Component]:
    """A component that runs now with the same image and settings needs no trial, unless each Pod pulls anew."""
    install, config = run.install, run.install.config
    if run.store.stored is None or config.images.image_pull_policy == "Always":
        return list(config.running)
    changed = trial.changed_components(run.store.install(), install)
    pods = run.host.cluster.list(Ref("v1", "Pod", "", install.namespace), labels=install.pod_selector())
    ready = {
        (c["name"], c["image"]) for pod in pods if holds(pod, "Ready") for c in pod["spec"]["containers"]
    }
    return [
        entry
        for entry in config.running
        if entry in changed
        or (entry.name, images.image_of(entry, config, install.state.release)) not in ready
    ]


def prove(run: Run, snapshot_bytes: int) -> list[str]:
    """The names of the PVCs that it has created. It leaves none behind if it fails."""
    gate = run.host
    if not (snapshot_bytes and trial.is_wanted(run)):
        trial.prove(run, _unproven(run))
        return []

    def try_out() -> None:
        on_volumes = _volume_trials(gate.cluster, run.install, scripts.room_for(snapshot_bytes))
        trial.prove(run, _unproven(run), [*_tool_trials(run.install), *on_volumes])

    created: list[Ref] = []
    try:
        for claim in volumes.missing_claims(gate.cluster, run.install):
            created.append(Ref.of(gate.create(claim)))
        ownership.as_root_if_need_be(run, try_out)
    except BaseException:
        for ref in created:
            gate.delete_own(ref)
        raise
    return [ref.name for ref in created]
