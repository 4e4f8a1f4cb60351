"""What a restore will make of a backup and a host, decided before anything is written."""

from dataclasses import dataclass, replace
from functools import partial

from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.cert import admin_group, storage_keys
from fedctl.cert.pki import Pki
from fedctl.cert.table import ADMIN_GROUP
from fedctl.check import dead_nodes, versions
from fedctl.check.checks import Finding, enforce
from fedctl.config.load import rules
from fedctl.config.load import settings as explicit
from fedctl.config.load.validation import validate
from fedctl.config.models.config import Config
from fedctl.config.models.state import Adaptations, State
from fedctl.kube.gate import Gate
from fedctl.lifecycle.backup import referenced
from fedctl.lifecycle.backup.archive import Backup
from fedctl.lifecycle.restore import checks
from fedctl.manifests.install import Install
from fedctl.plane import operations, presence
from fedctl.plane.options import Options
from fedctl.plane.plan import preflight
from fedctl.plane.plan.decide import leaf_settings
from fedctl.plane.plan.request import Request, Scope
from fedctl.plane.store import Current, Store, Stored

COMMAND = "restore"
_SCOPE = Scope(brings_data=True, advises_restore_for_more_members=False)
_STORAGE_SETTINGS = ("dataPath", "nodeSelectorLabels", "storageClassesName", "pvcSize", "replicas")


@dataclass(frozen=True)
class RestorationPlan:
    backup: Backup
    install: Install
    replaced: Install | None
    resumes: bool
    request: Request


def with_storage_asked_for(stored: explicit.Settings, request: Request, *, has_snapshot: bool) -> Config:
    """A snapshot can go into other storage than it came from."""
    mode = explicit.get(request.settings, "etcd.local.storageMode")
    if mode and mode != validate(stored).config.storage:
        stored = explicit.without(stored, [f"etcd.local.{key}" for key in _STORAGE_SETTINGS])
    config = request.on_top_of(stored)
    if has_snapshot and config.storage in ("emptyDir", "external"):
        raise InputError(
            f"a snapshot cannot be restored into {config.storage} storage",
            next_step="pass --etcd-storage-mode hostPath, or PVC with --storage-classes-name",
        )
    return config


def _settings(backup: Backup, request: Request) -> explicit.Settings:
    config = with_storage_asked_for(
        backup.stored.settings, request, has_snapshot=bool(backup.snapshot_sha256)
    )
    if not backup.snapshot_sha256 and config.storage != "external":
        raise InputError(
            f"{backup.path} holds keys and settings only, which suffice only with an external etcd"
        )
    return explicit.without(config.explicit(), explicit.NOT_STORED)


def _refuse_other_storage(begun: Install, wanted: Config) -> None:
    """The volumes that were begun hold what was replaced, and only this state knows of them."""
    if changes := rules.unsafe_changes(begun.config, wanted):
        raise RefusedError(
            "a restore into other storage is under way:",
            details=changes,
            next_step=f"pass its flags again, or first: {advised('restore --abort')}",
        )


def _is_from_before_a_rotation(backup: Backup, present: State) -> bool:
    hashes, rotation = set(backup.pki.trusted_hashes), present.rotation
    is_of_this_plane = backup.stored.state.install_id == present.install_id
    precedes_the_present_one = (
        rotation is not None and is_of_this_plane and rotation.targets["ca"] not in hashes
    )
    return precedes_the_present_one or not hashes.isdisjoint(present.retired_authorities)


def _retired_authorities(backup: Backup, present: State | None) -> tuple[str, ...]:
    """Those retired since the backup stay on record, so that a later restore can warn of them too."""
    known = (*backup.stored.state.retired_authorities, *(present.retired_authorities if present else ()))
    return tuple(pin for pin in dict.fromkeys(known) if pin not in backup.pki.trusted_hashes)


def _keys(backup: Backup, present: Install | None) -> Pki:
    """A kubeconfig that was revoked since the backup stays revoked."""
    is_same = present and present.state.install_id == backup.stored.state.install_id
    if present and is_same and ADMIN_GROUP in present.pki and ADMIN_GROUP in backup.pki:
        return admin_group.replaced(backup.pki, present.pki[ADMIN_GROUP])
    return backup.pki


def _refuse_to_lose_the_storage_key(backup: Backup, present: Install | None) -> None:
    """A backup without data leaves the external etcd as it is, under whichever key has written it since."""
    keeps_data = present and present.config.storage == "external" and not backup.snapshot_sha256
    if present and keeps_data and not storage_keys.has_key_for(backup.pki, present.state):
        raise RefusedError(
            f"the external etcd is encrypted with {present.state.encrypted_with}, which is newer than this backup",
            next_step="name a later backup",
        )


def plan_restore(
    gate: Gate, store: Store, backup: Backup, request: Request, options: Options, reporter: Reporter
) -> RestorationPlan:
    """Nothing is written."""
    present = store.install() if store.stored else None
    brought = tuple(map(Ref.of, referenced.in_namespace(backup.referenced, store.namespace)))
    request, options = replace(request, scope=_SCOPE, brought=brought), replace(options, purpose=COMMAND)
    if present:
        operations.require_allowed(present.state, COMMAND)
    under_way = present.state.restore if present else None
    if present and under_way and under_way.stage != "loading":
        if under_way.snapshot != backup.snapshot_sha256:
            raise RefusedError(
                "the restore of another backup is under way",
                next_step=f"run this command with that backup, or to undo it: {advised('restore --abort')}",
            )
        return RestorationPlan(
            backup, preflight.prepare(gate, store, request, options, reporter).install, None, True, request
        )
    if problem := next(preflight.lost_state(gate.cluster, store), None):
        raise RefusedError(problem.cause, next_step=f"first: {advised(presence.PUT_BACK)}")
    if present and _is_from_before_a_rotation(backup, present.state):
        reporter.warn(
            "this backup is from before a CA rotation, so the old kubeconfigs, agent certificates and tokens will work "
            f"again, and the new ones will not. Each pull member then needs `{advised('members renew')}`. "
            f"If the old credentials have leaked, rotate again at once: {advised('certs rotate-ca')}"
        )
    _refuse_to_lose_the_storage_key(backup, present)
    saved, own = backup.stored.state, present.state if present else None
    state = saved.replace(
        install_id=own.install_id if own else store.keys_install_id or saved.install_id,
        etcd_node=own.etcd_node if own else "",
        etcd_folder=own.etcd_folder if own else "",
        load_balancer=own.load_balancer if own else (),
        host_objects=own.host_objects if own else (),
        # The storage is chosen again, as for a first install.
        holds_data=False,
        operation="",
        restore=None,
        upgrade=None,
        adopting=(),
        adoption=None,
        api_service_name=(own or saved).api_service_name,
        api_port_name=(own or saved).api_port_name,
        move=None,
        etcd_change=None,
        etcd_template_members=0,
        adaptations=own.adaptations if own else Adaptations(),
        retired_authorities=_retired_authorities(backup, own),
    )
    saved_config = backup.stored.config
    stored = Stored(_settings(backup, request), state, backup.stored.packed_crds)
    current = Current(store.namespace, stored, _keys(backup, present))
    request = replace(request, renew=leaf_settings(saved_config) != leaf_settings(stored.config))
    permissions = partial(
        checks.rights,
        gate.cluster,
        has_snapshot=bool(backup.snapshot_sha256),
    )
    if request.config.karmada_version not in ("", saved.karmada_version):
        raise InputError(f"a restore keeps the backup's version, {saved.karmada_version}; upgrade afterwards")
    install = preflight.prepare(gate, current, request, options, reporter, permissions).install
    if present and under_way:
        _refuse_other_storage(present, install.config)
    backed_up = replace(install, config=saved_config, state=saved)
    pins = [problem for problem in versions.other_series(backed_up, install) if not problem.warning]
    steps = [*versions.minor_steps(backed_up, install), *pins]
    stuck = dead_nodes.findings(gate.cluster, install, replaces_data=True) if present else []
    enforce([*(Finding(versions.CHECK, problem) for problem in steps), *stuck], options.ignored, reporter)
    return RestorationPlan(backup, install, None if under_way else present, bool(under_way), request)
