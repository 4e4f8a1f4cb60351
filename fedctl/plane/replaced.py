"""Copies of the keys and settings that a restore replaces, and of keys whose data stays behind."""

from fedctl.base.objects import Obj, Ref, digest, secret, secret_text
from fedctl.base.progress import Reporter
from fedctl.cert import storage_keys
from fedctl.cert.pki import Pki, has_lasting_keys, keys_of_the_data
from fedctl.config.well_known import PKI_SECRET, STATE_SECRET
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.manifests import host as manifests
from fedctl.manifests import restore as scripts
from fedctl.manifests.install import Install
from fedctl.plane.store import Store, state_secret

_SUFFIX = "-replaced"
_RESTORING = "-restoring"
# What another manager has made, no purge of fedctl's deletes.
_FOR_GOOD = "fedctl-kept"


def refs(namespace: str) -> list[Ref]:
    return [Ref("v1", "Secret", f"{name}{_SUFFIX}", namespace) for name in (STATE_SECRET, PKI_SECRET)]


def _keys_secret(host: Cluster, namespace: str, suffix: str = "") -> Obj | None:
    return host.get(Ref("v1", "Secret", PKI_SECRET + suffix, namespace))


def _keep_for_good(gate: Gate, keys: Obj | None, places: list[str], reporter: Reporter) -> None:
    if keys and places:
        name, namespace = f"{PKI_SECRET}-kept-{digest(keys['data'])[:8]}", keys["metadata"]["namespace"]
        copy = secret(name, namespace, {}, {}) | {"data": keys["data"]}
        if gate.cluster.get(Ref.of(copy)) is None:
            gate.create(copy, manager=_FOR_GOOD)
        reporter.note(
            f"data is still in {' and '.join(places)}, and its keys are in the Secret {name}; "
            "delete both when you no longer need them"
        )


def keep_own_keys(gate: Gate, namespace: str, place: str, reporter: Reporter) -> None:
    """Before the control plane's keys are deleted while its data stays."""
    _keep_for_good(gate, _keys_secret(gate.cluster, namespace), [place], reporter)


def keep(gate: Gate, install: Install, reporter: Reporter) -> None:
    """An earlier restore whose state was lost may have left the only copy of what it replaced."""
    host, namespace = gate.cluster, install.namespace
    left, live = (_keys_secret(host, namespace, suffix) for suffix in (_SUFFIX, ""))
    if keys_of_the_data(secret_text(left)) != keys_of_the_data(secret_text(live)):
        _keep_for_good(gate, left, ["the directory in which an earlier restore set it aside"], reporter)
    drop(gate, namespace)
    for ref in refs(namespace):
        if found := host.get(ref._replace(name=ref.name.removesuffix(_SUFFIX))):
            gate.create(secret(ref.name, ref.namespace, install.labels, {}) | {"data": found["data"]})


def note_restoring(gate: Gate, install: Install) -> None:
    """A second copy of the restore's own state, without which nothing would know where the replaced data lies."""
    copy = secret(STATE_SECRET + _RESTORING, install.namespace, install.labels, {})
    gate.ensure(copy | {"data": state_secret(install)["data"]})


def read_restoring(host: Cluster, namespace: str) -> Install | None:
    copy = Store(host, namespace, suffix=_RESTORING)
    return copy.install() if copy.stored else None


def forget_restoring(gate: Gate, namespace: str) -> None:
    """Before the restore passes the point from which it cannot be begun again or undone."""
    gate.delete(Ref("v1", "Secret", STATE_SECRET + _RESTORING, namespace))


def read(host: Cluster, namespace: str) -> Install | None:
    copies = Store(host, namespace, suffix=_SUFFIX)
    return copies.install() if copies.stored else None


def read_keys(host: Cluster, namespace: str) -> Pki | None:
    """There may have been keys without a state."""
    return Store(host, namespace, suffix=_SUFFIX).pki


def _shares_storage(old: Install | None, new: Install) -> bool:
    if old is None or old.config.storage != new.config.storage:
        return False
    return (old.state.etcd_node, old.state.etcd_folder) == (new.state.etcd_node, new.state.etcd_folder)


def may_discard(old: Install | None, new: Install) -> bool:
    """What a restore has found on its volumes: only the replaced control plane's, and only if that had its keys.

    Without them, or during a move, no backup of it could be taken, so the volumes may hold the only copy.
    """
    progress = new.state.restore
    if old is None or (progress and progress.keeps_foreign_data) or not _shares_storage(old, new):
        return False
    is_moved_here = old.state.move is not None and old.state.move.is_copied is not False
    return not is_moved_here and has_lasting_keys(old.pki) and storage_keys.has_key_for(old.pki, old.state)


def _places_left(old: Install | None, new: Install) -> list[str]:
    places = []
    if old and old.state.holds_data:
        places += [str(claim) for claim in manifests.claims(old) if claim not in manifests.claims(new)]
        if old.state.etcd_folder and not _shares_storage(old, new):
            places.append(f"{old.state.etcd_folder} on the node {old.state.etcd_node}")
        if old.config.storage == "external" != new.config.storage:
            places.append("the external etcd")
    progress, is_only_copy = new.state.restore, _shares_storage(old, new) and not may_discard(old, new)
    if progress and progress.snapshot and (progress.keeps_foreign_data or is_only_copy):
        volume = new.state.etcd_folder or "etcd's volumes, under "
        places.append(scripts.kept_directory(progress.mark).replace("/data", volume, 1))
    return places


def release(gate: Gate, install: Install, reporter: Reporter) -> None:
    """At the end of a restore, or of a purge during one. Data that stays keeps its keys."""
    host, namespace = gate.cluster, install.namespace
    keys, places = _keys_secret(host, namespace, _SUFFIX), _places_left(read(host, namespace), install)
    _keep_for_good(gate, keys, places, reporter)
    if places and not keys:
        reporter.note(f"data is still in {' and '.join(places)}; delete it when you no longer need it")
    drop(gate, namespace)


def drop(gate: Gate, namespace: str) -> None:
    forget_restoring(gate, namespace)
    for ref in refs(namespace):
        gate.delete(ref)
