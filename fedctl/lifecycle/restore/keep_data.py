"""`fedctl restore --keep-data`: taking a deleted Secret of fedctl's from a backup. No Pod is touched."""

import contextlib
from dataclasses import replace

from fedctl.base.advice import advised
from fedctl.base.errors import CancelledError, FedctlError, RefusedError
from fedctl.base.objects import INSTALL_LABEL, MANAGED_BY_LABEL, Ref, dig, labels_of
from fedctl.base.progress import Reporter
from fedctl.cert import admin_group, rotating_keys, storage_keys
from fedctl.cert.pki import Pki, has_lasting_keys, with_leaves
from fedctl.cert.table import ADMIN_GROUP, AUTHORITIES, ESTIMATOR_AUTHORITY
from fedctl.config.components import pair
from fedctl.config.load import settings as explicit
from fedctl.config.load.validation import validate
from fedctl.config.models.state import Rotation, RotationStage, State
from fedctl.config.well_known import PKI_SECRET
from fedctl.health.host import drift
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.lifecycle.backup import referenced
from fedctl.lifecycle.backup.archive import Backup
from fedctl.lifecycle.restore.as_it_runs import as_it_runs
from fedctl.manifests.blueprint import Blueprint
from fedctl.manifests.control_plane import ADMIN_BINDING
from fedctl.manifests.install import Install
from fedctl.plane import engine, mounted_keys, operations, presence, replaced
from fedctl.plane.access import admin
from fedctl.plane.engine import Operation, Step
from fedctl.plane.options import Options
from fedctl.plane.store import Store

COMMAND = "restore --keep-data"


def _install_ids(host: Cluster, store: Store) -> set[str]:
    claims = host.list(
        Ref("v1", "PersistentVolumeClaim", "", store.namespace), labels=f"{MANAGED_BY_LABEL}=fedctl"
    )
    labelled = [*presence.own_workloads(host, store.namespace), *claims]
    found = {labels_of(obj).get(INSTALL_LABEL, "") for obj in labelled} | {store.keys_install_id}
    return (found | ({store.stored.state.install_id} if store.stored else set())) - {""}


def _ca_hashes(files: Pki) -> set[str]:
    with contextlib.suppress(RefusedError, ValueError):
        return set(files.trusted_hashes)
    return set()


def _require_same_control_plane(backup: Backup, known: Pki, install_ids: set[str], state: State) -> None:
    hashes = _ca_hashes(known) | ({state.rotation.targets["ca"]} if state.rotation else set())
    has_other_ca = not hashes <= _ca_hashes(backup.pki)
    if has_other_ca and install_ids == {backup.stored.state.install_id}:
        raise RefusedError(
            f"{backup.path} is from before a CA rotation, so it lacks the present keys",
            next_step="name a later backup. Without one, leave out --keep-data, "
            "which goes back to that backup's data and sets the present data aside",
        )
    if has_other_ca or install_ids - {backup.stored.state.install_id}:
        raise RefusedError(
            f"{backup.path} is the backup of another control plane",
            next_step="name a backup of this one",
        )


def _keys(backup: Backup, present: Pki, mounted: dict[str, str]) -> Pki:
    lasting = [*(file for name in AUTHORITIES for file in pair(name)), "sa.key", "sa.pub"]
    files = {**backup.pki, **present, **mounted}
    files |= {name: backup.pki[name] for name in lasting if name in backup.pki}
    certificate, key = pair(ESTIMATOR_AUTHORITY)
    if files.get(certificate) != backup.pki.get(certificate):
        # No Pod mounts that CA's key. Nothing depends on it either, so a new one is made.
        files.pop(key, None)
    return Pki(files)


def _state_of_backup(host: Cluster, store: Store, backup: Backup) -> Install:
    is_running = bool(presence.own_workloads(host, store.namespace))
    # An adoption deletes the installer's keys last, so it is unfinished for as long as they are there.
    adopting = backup.stored.state.adopting
    adopting = adopting if adopting and host.get(adopting[-1]) else ()
    adoption = backup.stored.state.adoption if adopting else None
    if adoption and adoption.stage == "copying" and is_running:
        # The new etcd may have taken writes, so it must be neither loaded again nor given up.
        adoption = adoption.replace(stage="switched")
    state = backup.stored.state.replace(
        operation="" if is_running or adopting else "removed",
        restore=None,
        upgrade=None,
        adopting=adopting,
        adoption=adoption,
        etcd_change=None,
        move=None,
    )
    config = backup.stored.config
    return as_it_runs(host, Install(store.namespace, config, state, Pki(), backup.stored.packed_crds))


def _with_encryption_of_its_keys(install: Install) -> Install:
    """Encryption may have been turned on or off since the backup."""
    writer = storage_keys.writer(install.pki)
    if bool(writer) == storage_keys.is_wanted(install.pki, install.config) and (
        not writer or writer == install.state.encrypted_with
    ):
        return install
    settings = explicit.merge(install.config.explicit(), {"encryptSecrets": bool(writer)})
    return replace(install, config=validate(settings).config, state=install.state.replace(encrypted_with=""))


def _with_rotation_of_its_keys(install: Install, backup: Backup) -> Install:
    """A CA rotation may have begun or ended since the backup. One that is unfinished leads away from its keys."""
    pki, state = install.pki, install.state
    if set(pki.trusted_hashes) == set(backup.pki.trusted_hashes):
        return install
    rotation = None
    if len(pki.trusted_hashes) > 1:
        earlier = rotating_keys.signers(backup.pki if backup.pki.ca_hash in pki.trusted_hashes else pki)
        targets = rotating_keys.others_than(earlier, pki)
        stage: RotationStage = "reissue" if targets["ca"] == pki.ca_hash else "trust"
        rotation = Rotation(stage=stage, targets=targets, began=backup.manifest["created"])
    retired = [pin for pin in backup.pki.trusted_hashes if pin not in pki.trusted_hashes]
    state = state.replace(rotation=rotation, retired_authorities=(*state.retired_authorities, *retired))
    return replace(install, state=state)


def _recovered(host: Cluster, store: Store, backup: Backup) -> Install:
    present = store.pki or Pki()
    if store.stored is None and (begun := replaced.read_restoring(host, store.namespace)):
        return replace(begun, pki=present)
    install = store.install() if store.stored else _state_of_backup(host, store, backup)
    config, state, lost_state = install.config, install.state, store.stored is None
    mounted, install_ids = mounted_keys.read(host, install), _install_ids(host, store)
    keeps_keys = has_lasting_keys(present) and (lost_state or storage_keys.has_key_for(present, state))
    if lost_state and keeps_keys and install_ids == {state.install_id}:
        install = _with_rotation_of_its_keys(replace(install, pki=present), backup)
    else:
        _require_same_control_plane(backup, Pki(mounted) | present, install_ids, state)
    pki = present if keeps_keys else _keys(backup, present, mounted)
    if lost_state:
        return _with_encryption_of_its_keys(replace(install, pki=pki))
    if keeps_keys:
        return install
    pki = with_leaves(pki, config, state, install.namespace)
    if not storage_keys.has_key_for(pki, state):
        raise RefusedError(
            f"the data is encrypted with {state.encrypted_with}, which is newer than this backup",
            next_step=f"name a later backup, or put the Secret {PKI_SECRET} back from a copy",
        )
    return replace(install, pki=pki)


def _with_the_bound_admin(host: Cluster, install: Install, reporter: Reporter) -> Install:
    """The backup's kubeconfig may have been revoked since."""
    try:
        with admin.connect(host, install, Reporter()) as control_plane:
            subjects = dig(control_plane.get(ADMIN_BINDING), "subjects", default=[])
    except CancelledError:
        raise
    except FedctlError:
        reporter.warn(
            f"if you have revoked the kubeconfig since this backup, do so again: {advised('kubeconfig --revoke')}"
        )
        return install
    if not subjects or subjects[0]["name"] == install.pki[ADMIN_GROUP]:
        return install
    pki = admin_group.replaced(install.pki, subjects[0]["name"])
    return replace(install, pki=with_leaves(pki, install.config, install.state, install.namespace))


def _is_as_stored(host: Cluster, install: Install) -> bool:
    with contextlib.suppress(KeyError, RefusedError):
        return not drift(host, filter(lambda obj: host.get(Ref.of(obj)), Blueprint(install).host_objects))
    return False


def put_back(gate: Gate, store: Store, backup: Backup, reporter: Reporter) -> Install:
    install = _recovered(gate.cluster, store, backup)
    if ADMIN_GROUP in install.pki.keys() - (store.pki or {}).keys():
        install = _with_the_bound_admin(gate.cluster, install, reporter)
    users_objects = referenced.needed_by(install, backup.referenced)
    steps = [
        Step("put the user's objects back", lambda _: referenced.put_back(gate, users_objects, reporter)),
        Step("store the keys and the state", lambda _: store.save(gate, install)),
    ]
    engine.perform(Operation(COMMAND, steps), gate, store, install, Options(), reporter)
    if install.state.restore or install.state.rotation or install.state.adopting:
        unfinished = operations.under_way(install.state)[0]
        reporter.warn(f"{unfinished.cause}; next: {unfinished.next_step}")
    elif not (store.stored or install.state.operation or _is_as_stored(gate.cluster, install)):
        reporter.warn(
            f"the control plane has changed since this backup, and the next `{advised('init')}` would undo that. "
            f"`{advised('diff')}` shows what differs; give init the flags that you want to keep"
        )
    return install
