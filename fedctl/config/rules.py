"""Rules between settings, advice on them, and which changes a control plane with data can take."""

from collections.abc import Iterator
from typing import NamedTuple

from fedctl.config.flags import flag_for
from fedctl.config.model import Config

MODE = "etcd.local.storageMode"
DATA_PATH = "etcd.local.dataPath"
SELECTOR = "etcd.local.nodeSelectorLabels"
CLASS = "etcd.local.storageClassesName"
SIZE = "etcd.local.pvcSize"
REPLICAS = "etcd.local.replicas"
SERVERS = "etcd.external.endpoints"
PREFIX = "etcd.external.keyPrefix"
_EXTERNAL_FILES = ("etcd.external.caFile", "etcd.external.certFile", "etcd.external.keyFile")
_APPLIES_TO = {DATA_PATH: "hostPath", SELECTOR: "hostPath", CLASS: "PVC", SIZE: "PVC"}


class Conflict(NamedTuple):
    text: str
    reads: tuple[str, ...]


def conflicts(config: Config) -> Iterator[Conflict]:
    for first, second in (("certificates.caCertFile", "certificates.caKeyFile"), _EXTERNAL_FILES[1:]):
        if bool(config.at(first)) != bool(config.at(second)):
            yield Conflict(f"{flag_for(first)} and {flag_for(second)} go together: give both or neither", ())
    if config.crds_sha256 and not config.crds:
        yield Conflict("--crds-sha256 needs --crds", ())
    yield from _external_etcd(config) if config.storage == "external" else _local_etcd(config)


def _local_etcd(config: Config) -> Iterator[Conflict]:
    etcd = config.etcd.local
    for path in (*_EXTERNAL_FILES, PREFIX):
        if config.at(path):
            yield Conflict(f"{flag_for(path)} needs --external-etcd-servers", (SERVERS,))
    if etcd.storage_mode == "hostPath" and not etcd.data_path:
        yield Conflict("--etcd-data: hostPath mode needs a folder", (SERVERS, MODE, DATA_PATH))
    if etcd.storage_mode == "PVC" and not etcd.storage_classes_name:
        yield Conflict("--storage-classes-name: PVC mode needs a StorageClass", (SERVERS, MODE, CLASS))
    if etcd.storage_mode != "PVC" and etcd.replicas > 1:
        why = {
            "hostPath": "its data is pinned to one node",
            "emptyDir": "a member that loses its data cannot rejoin",
        }[etcd.storage_mode]
        yield Conflict(
            f"--etcd-replicas: {etcd.storage_mode} mode runs exactly 1 replica, as {why}; "
            f"for {etcd.replicas} use --etcd-storage-mode PVC",
            (SERVERS, MODE, REPLICAS),
        )


def _external_etcd(config: Config) -> Iterator[Conflict]:
    schemes = {url.partition(":")[0] for url in config.etcd.external.endpoints}
    if len(schemes) > 1:
        yield Conflict("--external-etcd-servers: mixes http and https; etcd's client can use only one", ())


def advice(config: Config) -> Iterator[str]:
    """Settings that are valid, and that karmadactl takes too, but may not do what the user hopes."""
    etcd = config.etcd.local
    given = {f"etcd.local.{type(etcd).model_fields[name].alias}" for name in etcd.model_fields_set}
    if config.storage == "external":
        for path in sorted(given):
            yield f"{flag_for(path)} has no effect with an external etcd"
        if config.etcd.external.endpoints[0].startswith("http:"):
            yield "the external etcd is reached over plain HTTP: every Secret crosses the network unencrypted"
        return
    for path, mode in _APPLIES_TO.items():
        if path in given and mode != etcd.storage_mode:
            yield f"{flag_for(path)} has no effect in {etcd.storage_mode} mode; it is for {mode}"
    if etcd.storage_mode == "emptyDir":
        yield "emptyDir etcd loses the whole federation when its Pod is deleted; use it for trials only"
    if etcd.replicas % 2 == 0:
        yield f"{etcd.replicas} etcd members survive no more failures than {etcd.replicas - 1}"


def unsafe_changes(stored: Config, wanted: Config) -> list[str]:
    """The changes that would start etcd empty or break its quorum."""
    if stored.storage != wanted.storage:
        return [f"etcd's storage would change from {stored.storage} to {wanted.storage}"]
    fixed = {"hostPath": [DATA_PATH], "PVC": [CLASS, SIZE, REPLICAS], "external": [PREFIX]}
    changes = []
    for path in fixed.get(stored.storage, []):
        default = "/registry" if path == PREFIX else ""
        before, after = stored.at(path) or default, wanted.at(path) or default
        if before != after:
            changes.append(f"{flag_for(path)} would change from {before} to {after}")
    return changes
