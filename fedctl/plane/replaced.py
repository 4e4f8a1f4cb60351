"""Copies of the keys and settings that a restore replaces, and of keys whose data stays behind."""

from fedctl.base.objects import Obj, Ref, digest, secret_text
from fedctl.base.progress import Reporter
from fedctl.cert.pki import Pki, keys_of_the_data
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.manifests import host as manifests
from fedctl.manifests import restore as scripts
from fedctl.manifests.install import Install
from fedctl.plane.store import PKI_SECRET, STATE_SECRET, Store

_SUFFIX = "-replaced"
# What another manager has made, no purge of fedctl's deletes.
_FOR_GOOD = "fedctl-kept"


def refs(namespace: str) -> list[Ref]:
    return [Ref("v1", "Secret", f"{name}{_SUFFIX}", namespace) for name in (STATE_SECRET, PKI_SECRET)]


def _keys_secret(host: Cluster, namespace: str, suffix: str = "") -> Obj | None:
    return host.get(Ref("v1", "Secret", PKI_SECRET + suffix, namespace))


def _keep_for_good(gate: Gate, keys: Obj | None, places: list[str], reporter: Reporter) -> None:
    if keys and places:
        name, namespace = f"{PKI_SECRET}-kept-{digest(keys['data'])[:8]}", keys["metadata"]["namespace"]
        copy = manifests.secret(name, namespace, {}, {}) | {"data": keys["data"]}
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
            gate.create(
                manifests.secret(ref.name, ref.namespace, install.labels, {}) | {"data": found["data"]}
            )


def read(host: Cluster, namespace: str) -> Install | None:
    copies = Store(host, namespace, suffix=_SUFFIX)
    return copies.install() if copies.stored else None


def read_keys(host: Cluster, namespace: str) -> Pki | None:
    """There may have been keys without a state."""
    return Store(host, namespace, suffix=_SUFFIX).pki


def shares_storage(old: Install | None, new: Install) -> bool:
    """Whether what a restore finds on its volumes is the data of the control plane that it replaces."""
    if old is None or old.config.storage != new.config.storage:
        return False
    return (old.state.etcd_node, old.state.etcd_folder) == (new.state.etcd_node, new.state.etcd_folder)


def _places_left(old: Install | None, new: Install) -> list[str]:
    places = []
    if old and old.state.holds_data:
        places += [str(claim) for claim in manifests.claims(old) if claim not in manifests.claims(new)]
        if old.state.etcd_folder and not shares_storage(old, new):
            places.append(f"{old.state.etcd_folder} on the node {old.state.etcd_node}")
        if old.config.storage == "external" != new.config.storage:
            places.append("the external etcd")
    if (progress := new.state.restore) and progress.keeps_foreign_data:
        places.append(scripts.kept_directory(progress.mark).replace("/data", new.state.etcd_folder, 1))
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
    for ref in refs(namespace):
        gate.delete(ref)
