"""`fedctl deinit`: first a plan to show, then its execution."""

from dataclasses import dataclass
from pathlib import Path

from fedctl.base.advice import advised
from fedctl.base.errors import CancelledError, FedctlError, RefusedError
from fedctl.base.objects import INSTALL_LABEL, Ref, dig, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.cert import storage_keys
from fedctl.cert.pki import Pki
from fedctl.config.components import ETCD
from fedctl.config.models.config import Config
from fedctl.config.models.state import State
from fedctl.config.well_known import CLUSTERS, PKI_SECRET, STATE_SECRET
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import namespace_contents
from fedctl.kube.gate import Gate, is_ours
from fedctl.kube.watch import wait_for
from fedctl.manifests import helpers, images
from fedctl.manifests.install import Install
from fedctl.plane import backup_record, engine, helper_pods, mounted_keys, operations, presence, replaced
from fedctl.plane.access import admin, local_files
from fedctl.plane.apply.run import Run
from fedctl.plane.apply.stopping import stop_workloads, wait_limit
from fedctl.plane.engine import Operation, Step
from fedctl.plane.etcd import data as etcd_data
from fedctl.plane.options import Options
from fedctl.plane.plan.preflight import lost_state
from fedctl.plane.store import Store


@dataclass(frozen=True)
class RemovalOptions:
    purge_data: bool = False
    purge_namespace: bool = False
    keep_members: bool = False
    helper_image: str = ""
    local_folders: tuple[str, ...] = ()


@dataclass(frozen=True)
class RemovalPlan:
    install: Install
    members: tuple[str, ...]
    objects: list[Ref]
    claims: list[Ref]
    stored: list[Ref]
    namespace: Ref | None
    erased_folder: str
    local_folders: list[Path]
    local_files: list[Path]
    kept: list[str]

    @property
    def deletions(self) -> list[Ref]:
        return [*self.objects, *self.claims, *self.stored, *filter(None, [self.namespace])]


def _members(host: Cluster, install: Install, wishes: RemovalOptions, reporter: Reporter) -> tuple[str, ...]:
    state = install.state
    members = state.members_at_removal
    if state.served_clusters and not (state.operation or state.move):
        try:
            with admin.connect(host, install, reporter) as control_plane:
                members = tuple(map(name_of, control_plane.list(CLUSTERS)))
        except CancelledError:
            raise
        except FedctlError as error:
            if not wishes.keep_members:
                raise RefusedError(
                    "cannot tell whether members are registered",
                    details=[error.cause],
                    next_step=f"pass --keep-members, or first repair it: {operations.how_to_repair(state)}",
                ) from error
    # The members were agreed to when the removal began; deleting the data is a new decision.
    agreed = state.operation == "purging" or (state.operation and not wishes.purge_data)
    if members and not (wishes.keep_members or agreed):
        raise RefusedError(
            f"members are registered: {', '.join(members)}",
            next_step="remove them first, or pass --keep-members: their workloads then keep running, unmanaged",
        )
    return members


def _data_place(install: Install, claims: list[Ref]) -> str:
    config = install.config
    return {
        "hostPath": f"{config.etcd.local.data_path} on the node {install.state.etcd_node}",
        "PVC": ", ".join(map(str, claims)),
        "emptyDir": f"the Pod {install.namespace}/etcd-0, which keeps running, as it holds the only copy",
        "external": f"the external etcd ({', '.join(config.etcd.external.endpoints)}), which fedctl never deletes",
    }[config.storage]


def _namespace_to_purge(host: Cluster, install: Install, wishes: RemovalOptions) -> Ref | None:
    if not wishes.purge_namespace:
        return None
    ref = Ref("v1", "Namespace", install.namespace)
    details: list[str] = []
    if not wishes.purge_data:
        cause = "the namespace holds the keys, so --purge-namespace needs --purge-data"
    elif not is_ours(host.get(ref) or {}):
        cause = f"fedctl did not create the namespace {ref.name}"
    else:
        details = foreign_objects(host, install)
        cause = f"the namespace {ref.name} holds objects that fedctl did not make" if details else ""
    if cause:
        raise RefusedError(cause, details=details, next_step="drop --purge-namespace")
    return ref


def foreign_objects(host: Cluster, install: Install) -> list[str]:
    """What would be deleted with the namespace, and is not part of the control plane."""
    return [
        str(Ref.of(obj))
        for obj in namespace_contents(host, install.namespace)
        if not (is_ours(obj) or labels_of(obj).get(INSTALL_LABEL) == install.state.install_id)
    ]


def delete_namespace_if_unused(gate: Gate, install: Install, reporter: Reporter) -> None:
    if found := [] if gate.dry_run else foreign_objects(gate.cluster, install):
        reporter.warn(f"the namespace {install.namespace} stays, since it now holds {', '.join(found[:5])}")
    else:
        gate.delete(Ref("v1", "Namespace", install.namespace))


def _keeps_etcd_running(install: Install, *, purge: bool) -> bool:
    return install.config.storage == "emptyDir" and install.state.holds_data and not purge


def _only_keys(store: Store) -> Install:
    """The state was deleted, or a first run was killed between storing the keys and storing the state."""
    return Install(store.namespace, Config(), State(install_id=store.keys_install_id), store.pki or Pki())


def plan_removal(
    host: Cluster, store: Store, wishes: RemovalOptions, reporter: Reporter
) -> RemovalPlan | None:
    """None if there is nothing of fedctl's."""
    if problem := next(lost_state(host, store), None):
        raise RefusedError(problem.cause, next_step=f"first: {advised(presence.PUT_BACK)}")
    if store.stored is None and store.pki is None:
        return None
    install = store.install() if store.stored else _only_keys(store)
    purge, namespace = wishes.purge_data, install.namespace
    operations.require_allowed(install.state, operations.PURGE if purge else "deinit")
    namespace_ref = _namespace_to_purge(host, install, wishes)
    members = _members(host, install, wishes, reporter)
    objects = [
        Ref.of(obj) for obj in map_at_once(host.get, install.state.host_objects) if obj and is_ours(obj)
    ]
    if _keeps_etcd_running(install, purge=purge):
        objects = [ref for ref in objects if ref.name not in (ETCD.name, f"{ETCD.name}-cert")]
    claims_ref = Ref("v1", "PersistentVolumeClaim", "", namespace)
    claims = [Ref.of(claim) for claim in host.list(claims_ref, labels=install.pod_selector())]
    stored = [Ref("v1", "Secret", name, namespace) for name in (PKI_SECRET, STATE_SECRET)]
    if not purge:
        kept = [f"keys and settings: {stored[0]} and {stored[1]}"]
        kept += [f"data: {_data_place(install, claims)}"] if install.state.holds_data else []
        return RemovalPlan(install, members, objects, [], [], None, "", [], [], kept)
    records = [backup_record.ref(namespace, event) for event in backup_record.EVENTS]
    stored = [*filter(host.get, [*records, *replaced.refs(namespace)]), *stored]
    named = [local_files.data_directory(install, name) for name in wishes.local_folders]
    # After a move, the local files are those of the control plane on the other host.
    directories = (
        [] if install.state.move else list(dict.fromkeys([*local_files.known_directories(install), *named]))
    )
    files = [path for directory in directories for path in local_files.removable(install, directory)]
    kept = [f"data: {_data_place(install, claims)}"] if install.config.storage == "external" else []
    state = install.state
    directory = f"{state.etcd_folder}/member on the node {state.etcd_node}" if state.etcd_folder else ""
    return RemovalPlan(
        install, members, objects, claims, stored, namespace_ref, directory, directories, files, kept
    )


def _stop(gate: Gate, plan: RemovalPlan) -> None:
    install = plan.install
    stop_workloads(gate, install, keep_etcd=_keeps_etcd_running(install, purge=bool(plan.stored)))
    map_at_once(
        gate.delete_own, [ref for ref in plan.objects if ref.kind not in ("Deployment", "StatefulSet")]
    )


def _may_hold_files(gate: Gate, install: Install) -> bool:
    """An install that failed for lack of images has no helper image either. Without etcd's, it wrote nothing."""
    if install.state.holds_data or install.state.etcd_folder != install.config.etcd.local.data_path:
        return True
    try:
        return etcd_data.directory_holds_data(gate, install)
    except helper_pods.ImageError:
        return False


def _purge_data(gate: Gate, plan: RemovalPlan, wishes: RemovalOptions, reporter: Reporter) -> None:
    install, host = plan.install, gate.cluster
    image = wishes.helper_image or images.helper_image(install.config, install.state.release)

    def delete_data(claim: str | None) -> None:
        with helper_pods.running(gate, helpers.data_deleter(install, image, claim)) as pod:
            helper_pods.await_success(host, pod, "delete etcd's data", wait_limit())

    def purge_claim(ref: Ref) -> None:
        claim = host.get(ref)
        # Deleting a PVC leaves the data on a volume whose policy is Retain.
        in_use = dig(claim, "status", "phase") == "Bound" and not dig(claim, "metadata", "deletionTimestamp")
        if in_use and install.state.holds_data:
            delete_data(ref.name)
        gate.delete(ref)
        wait_for(host, ref, lambda left: not left, timeout=wait_limit(), what=f"{ref} to be deleted")

    if plan.erased_folder and host.get(Ref("v1", "Node", install.state.etcd_node)) is None:
        reporter.warn(f"the node has left the cluster, so {plan.erased_folder} is not deleted")
    elif plan.erased_folder and _may_hold_files(gate, install):
        delete_data(None)
    map_at_once(purge_claim, plan.claims)


def _advise_to_finish(run: Run, error: FedctlError) -> None:
    if run.install.state.operation:
        error.next_step = f"{error.next_step or 'fix that'}; then run the same command again to finish"


def remove(gate: Gate, store: Store, plan: RemovalPlan, wishes: RemovalOptions, reporter: Reporter) -> None:
    def recording(operation: str) -> Step:
        return Step(
            f"record {operation}",
            lambda run: run.record(operation=operation, members_at_removal=plan.members),
        )

    def delete_files(_: Run) -> None:
        for directory in plan.local_folders:
            local_files.remove(plan.install, directory)

    def delete_stored(_: Run) -> None:
        install = plan.install
        if (
            install.config.storage == "external"
            and install.state.holds_data
            and storage_keys.FILE in install.pki
        ):
            replaced.keep_own_keys(gate, install.namespace, "the external etcd", reporter)
        if install.state.restore:
            replaced.release(gate, install, reporter)
        # The state is deleted last, since it is what lets an interrupted run be finished.
        for ref in plan.stored:
            gate.delete(ref)
        if plan.namespace:
            delete_namespace_if_unused(gate, install, reporter)

    def secure_keys(_: Run) -> None:
        mounted_keys.rescue(gate, store)
        if store.stored is None:
            # Only the state would say whether there is data, and where.
            replaced.keep_own_keys(gate, store.namespace, "etcd's storage, if it ever ran", reporter)

    def look_again(_: Run) -> None:
        """The question may have been open for long."""
        _namespace_to_purge(gate.cluster, plan.install, wishes)
        if not wishes.keep_members:
            _members(gate.cluster, plan.install, wishes, Reporter())

    steps = [
        Step("look again", look_again, in_dry_run=False),
        Step("secure the keys", secure_keys),
        recording("purging" if plan.install.state.operation == "purging" else "removing"),
        Step("stop", lambda _: _stop(gate, plan), is_shown=True),
        recording("purging" if wishes.purge_data else "removed"),
    ]
    if wishes.purge_data:
        steps += [
            Step(
                "purge", lambda _: _purge_data(gate, plan, wishes, reporter), is_shown=True, in_dry_run=False
            ),
            Step("delete the local files", delete_files, in_dry_run=False),
            Step("delete the stored values", delete_stored),
        ]
    operation = Operation("deinit", steps, on_failure=_advise_to_finish)
    engine.perform(operation, gate, store, plan.install, Options(), reporter)
