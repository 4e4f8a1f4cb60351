"""`fedctl restore --drill`: proving that a backup can be restored, without touching the control plane."""

import contextlib
import json
import posixpath
from collections import Counter
from collections.abc import Collection, Iterator
from dataclasses import replace

from fedctl.base import journal, progress
from fedctl.base.errors import BusyError, FedctlError, InputError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.cert.pki import with_leaves
from fedctl.check import cluster as cluster_checks
from fedctl.check import pods
from fedctl.config.components import API_PORT
from fedctl.config.models.state import Adaptations
from fedctl.config.well_known import MARKER
from fedctl.kube.client import PAGE_SIZE, Cluster
from fedctl.kube.discovery import METADATA_ONLY, listable
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.kube.paths import collection_path
from fedctl.kube.stream.tunnel import Tunnel
from fedctl.kube.watch import poll
from fedctl.lifecycle.backup.archive import Backup
from fedctl.lifecycle.backup.pipe import Pipe
from fedctl.lifecycle.remove import delete_namespace_if_unused
from fedctl.lifecycle.restore import volumes
from fedctl.lifecycle.restore.drill_pod import drill_pod
from fedctl.manifests.install import Install
from fedctl.plane import backup_record, engine, helper_pods, writability
from fedctl.plane.access import admin
from fedctl.plane.apply.run import Run
from fedctl.plane.engine import Operation, Step
from fedctl.plane.etcd.members import visit
from fedctl.plane.options import Options
from fedctl.plane.plan.request import Request
from fedctl.plane.store import Store

COMMAND = "restore --drill"
_CRDS = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition")
_API_SERVICES = Ref("apiregistration.k8s.io/v1", "APIService")
# One is not stored, and the other is a second view of the core Events.
_NOT_READ = ("componentstatuses", "events.events.k8s.io")


def _name(api_version: str, plural: str) -> str:
    return f"{plural}.{api_version.rpartition('/')[0]}".removesuffix(".")


def _resources(api: Cluster, services: list[Obj]) -> dict[str, str]:
    """The path of each that this API server stores. A CRD's storage version needs no conversion webhook."""
    paths, custom_groups = {}, set()
    for spec in (definition["spec"] for definition in api.list(_CRDS)):
        custom_groups.add(spec["group"])
        served = [version for version in spec["versions"] if version["served"]]
        for version in sorted(served, key=lambda version: not version["storage"])[:1]:
            api_version, plural = f"{spec['group']}/{version['name']}", spec["names"]["plural"]
            paths[_name(api_version, plural)] = collection_path(api_version, plural, "")
    for spec in (service["spec"] for service in services):
        if not spec.get("service") and spec.get("group") not in custom_groups:
            api_version = f"{spec.get('group', '')}/{spec['version']}".removeprefix("/")
            for _, plural in listable(api, api_version, ""):
                paths.setdefault(_name(api_version, plural), collection_path(api_version, plural, ""))
    return {name: path for name, path in paths.items() if name not in _NOT_READ}


def _count(api: Cluster, name: str, path: str) -> int:
    """The server decrypts and decodes each object, even to send only its metadata."""
    count, query = 0, {"limit": str(PAGE_SIZE)}
    while True:
        try:
            page = api.request(
                "GET", path, query=query, accept=METADATA_ONLY, retry_for=3, timeout=120
            ).json()
        except ApiError as error:
            raise FedctlError(f"the backup's {name} cannot be read", details=[error.message[:400]]) from None
        count += len(dig(page, "items", default=[]))
        if not (position := dig(page, "metadata", "continue")):
            return count
        query["continue"] = position


def _aggregated_counts(host: Cluster, install: Install, pod: Obj, services: list[Obj]) -> Counter[str]:
    """Clusters belong to another API server, which does not run in a drill, so they are read from etcd."""
    counts = Counter[str]()
    with visit(host, install, pod) as etcd:
        for group in {service["spec"]["group"] for service in services if service["spec"].get("service")}:
            prefix = posixpath.join("/registry", group, "")
            for key, value in etcd.entries(prefix):
                try:
                    value.startswith(b"k8s\0") or json.loads(value)
                except ValueError:
                    raise FedctlError(f"the backup's {key} cannot be read") from None
                counts[f"{key.removeprefix(prefix).partition('/')[0].lower()}.{group}"] += 1
    return counts


def _require_running(host: Cluster, pod: Obj) -> None:
    live = host.get(Ref.of(pod))
    if live is None:
        raise FedctlError(f"the {Ref.of(pod)} was deleted")
    for status in dig(live, "status", "containerStatuses", default=[]):
        if dig(status, "state", "terminated"):
            raise FedctlError(
                f"{status['name']} cannot start on this backup", details=pods.describe(host, live)
            )


def _has_started(pod: Obj) -> bool:
    return any(
        dig(status, "state", "running") or dig(status, "state", "terminated")
        for status in dig(pod, "status", "containerStatuses", default=[])
    )


@contextlib.contextmanager
def _scratch_api_server(run: Run, pod: Obj) -> Iterator[Cluster]:
    host, install = run.host.cluster, run.install
    with (
        Tunnel(host, install.namespace, lambda: name_of(pod), API_PORT) as tunnel,
        Cluster(
            replace(admin.admin_target(install), server=f"https://127.0.0.1:{tunnel.port}"),
            "drill's API server",
            host.cancel,
        ) as api,
    ):

        def attempt() -> object:
            _require_running(host, pod)
            # The whole of /readyz would also wait for Secrets that cannot be decrypted, and never say so.
            return api.request(
                "GET", "/readyz/poststarthook/crd-informer-synced", accept="*/*", timeout=5, retry_for=0
            )

        poll(
            host, attempt, timeout=run.timeout, what="the drill's API server", interval=0.5, about=Ref.of(pod)
        )
        yield api


@contextlib.contextmanager
def _running(run: Run, backup: Backup) -> Iterator[Obj]:
    host, (wanted, copies) = run.host.cluster, drill_pod(run.install, backup)
    with journal.unrecorded(), helper_pods.running(run.host, wanted) as pod:
        # Owned by the Pod, the copies are deleted with it even if this run is killed.
        owner = {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": pod["metadata"]["uid"]}
        try:
            for copy in copies:
                host.create(copy | {"metadata": copy["metadata"] | {"ownerReferences": [owner]}})
            yield pod
        finally:
            with contextlib.suppress(FedctlError):
                map_at_once(host.delete, list(map(Ref.of, copies)))


@contextlib.contextmanager
def _restored(run: Run, backup: Backup) -> Iterator[tuple[Obj, Cluster]]:
    host = run.host.cluster
    with _running(run, backup) as pod:
        volumes.send_snapshot(host, pod, backup, run.timeout, progress.listener())
        seen = helper_pods.await_end(host, pod, "unpack the snapshot", run.timeout, or_until=_has_started)
        if not _has_started(seen):
            raise FedctlError("the backup's snapshot cannot be unpacked", details=pods.describe(host, seen))
        with _scratch_api_server(run, pod) as api:
            yield pod, api


def _require_writes(run: Run, api: Cluster, backup: Backup) -> None:
    """The control plane's own webhooks do not run in a drill, and their refusal would hide another's."""
    if backup.admission_rules - writability.OWN_RULES:
        writability.remove(Gate(api), {*writability.OWN_WEBHOOKS, *run.options.without_admission_rules})
        if found := list(writability.findings(api, run.blueprint, in_a_backup=True)):
            raise RefusedError(
                "the restored control plane could not work:",
                details=list(map(str, found)),
                next_step="fix the above, and run the command again",
            )


def try_writes(run: Run, backup: Backup) -> None:
    """For a restore, before it stops anything."""
    with _restored(run, backup) as (_, api):
        _require_writes(run, api, backup)


def _read_everything(run: Run, backup: Backup) -> dict[str, int]:
    host, install = run.host.cluster, run.install
    with _restored(run, backup) as (pod, api):
        if dig(api.get(MARKER), "data", "ca", default=install.pki.ca_hash) not in install.pki.trusted_hashes:
            raise FedctlError("the backup's keys and its data belong to different control planes")
        progress.tell("reading every object")
        resources = _resources(api, services := api.list(_API_SERVICES))
        counts = map_at_once(lambda entry: _count(api, *entry), list(resources.items()), limit=4)
        found = Counter(dict(zip(resources, counts, strict=True)))
        found.update(_aggregated_counts(host, install, pod, services))
        _require_writes(run, api, backup)
    return dict(sorted((+found).items()))


def _install_of(backup: Backup, store: Store, request: Request) -> Install:
    if not backup.snapshot_sha256:
        raise InputError(f"{backup.path} holds keys and settings only, so there is no data to drill")
    config = request.on_top_of(backup.stored.settings)
    adaptations = store.stored.state.adaptations if store.stored else Adaptations()
    state = backup.stored.state.replace(adaptations=adaptations, adopting=(), adoption=None, restore=None)
    # As a restore does, it reissues the certificates that have expired since.
    pki = with_leaves(backup.pki, config, state, store.namespace)
    return Install(store.namespace, config, state, pki, backup.stored.packed_crds)


def _delete_scratch_namespace(gate: Gate, store: Store, install: Install, reporter: Reporter) -> None:
    """Unless an install has begun there since the drill created it, or someone has put something there."""
    created = [
        change.ref for change in gate.changes if (change.action, change.ref.kind) == ("created", "Namespace")
    ]
    if created and not gate.dry_run:
        with contextlib.suppress(BusyError), engine.locked(gate, store.namespace, COMMAND):
            store.confirm_unchanged()
            delete_namespace_if_unused(gate, install, reporter)


def drill(
    gate: Gate,
    store: Store,
    backup: Backup,
    request: Request,
    reporter: Reporter,
    without_admission_rules: Collection[str] = (),
) -> dict[str, int]:
    """How many objects of each resource were read. A dry run only sees that the Pod can be made, and reads none."""
    host, install = gate.cluster, _install_of(backup, store, request)
    cluster_checks.require_streams(host, store.namespace, reporter, "pods/exec", "pods/portforward")
    # For its refusals, which a dry run must give too. The real Pod depends on what the namespace admits.
    drill_pod(install, backup)
    counts: dict[str, int] = {}
    step = Step(
        "drill", lambda run: counts.update(_read_everything(run, backup)), is_shown=True, in_dry_run=False
    )
    options = Options(without_admission_rules=frozenset(without_admission_rules))
    try:
        engine.perform(Operation(COMMAND, [step]), gate, store, install, options, reporter)
    finally:
        _delete_scratch_namespace(gate, store, install, reporter)
    is_own = store.stored and store.stored.state.install_id == backup.stored.state.install_id
    if is_own and not gate.dry_run:
        place = "" if isinstance(backup.path, Pipe) else str(backup.path)
        backup_record.write(host, install, "drill", place, reporter)
    return counts
