"""Rules between settings, advice on them, and which changes a control plane with data can take."""

import itertools
from collections.abc import Iterator
from typing import NamedTuple

from fedctl.config.components import AGGREGATED_API_SERVER, API_SERVER, ETCD
from fedctl.config.flags import flag_for
from fedctl.config.load import access_rules, maintenance_rules
from fedctl.config.load.settings import Settings, get
from fedctl.config.models.config import Config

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
_ARGUMENTS_THAT_PLACE_DATA = {
    ETCD: ("data-dir", "wal-dir"),
    API_SERVER: ("etcd-prefix",),
    AGGREGATED_API_SERVER: ("etcd-prefix",),
}


class Conflict(NamedTuple):
    text: str
    reads: tuple[str, ...]

    def follows_from(self, settings: Settings) -> bool:
        """Whether no stored setting could resolve it. Whoever names a storage mode means a local etcd."""
        deciding = set(self.reads) - ({SERVERS} if MODE in self.reads else set())
        return all(get(settings, path) is not None for path in deciding)


def conflicts(config: Config) -> Iterator[Conflict]:
    for first, second in (("certificates.caCertFile", "certificates.caKeyFile"), _EXTERNAL_FILES[1:]):
        if bool(config.at(first)) != bool(config.at(second)):
            yield Conflict(
                f"{flag_for(first)} and {flag_for(second)} belong together: pass both or neither", ()
            )
    if config.encrypt_secrets and "encrypt_secrets" in config.model_fields_set and config.has_own_encryption:
        yield Conflict(
            "--encrypt-secrets cannot be combined with your own --encryption-provider-config for the API server",
            (),
        )
    if config.crds_sha256 and not config.crds:
        yield Conflict("--crds-sha256 needs --crds", ())
    if len(set(families := config.components.api_server.networking.ip_families)) < len(families):
        yield Conflict(f"--ip-families: {families[0]} is given twice", ())
    for rules in (maintenance_rules, access_rules):
        yield from itertools.starmap(Conflict, rules.conflicts(config))
    yield from _external_etcd(config) if config.storage == "external" else _local_etcd(config)


def _local_etcd(config: Config) -> Iterator[Conflict]:
    etcd = config.etcd.local
    for path in (*_EXTERNAL_FILES, PREFIX):
        if config.at(path):
            yield Conflict(f"{flag_for(path)} needs --external-etcd-servers", (SERVERS,))
    if etcd.storage_mode == "hostPath" and not etcd.data_path:
        yield Conflict("--etcd-data: hostPath mode needs a directory", (SERVERS, MODE, DATA_PATH))
    if etcd.storage_mode == "PVC" and not (etcd.storage_classes_name or config.profile == "ha"):
        yield Conflict("--storage-classes-name: PVC mode needs a StorageClass", (SERVERS, MODE, CLASS))
    if etcd.storage_mode != "PVC" and etcd.replicas > 1:
        why = {
            "hostPath": "its data is pinned to one node",
            "emptyDir": "a member that loses its data cannot rejoin",
        }[etcd.storage_mode]
        yield Conflict(
            f"--etcd-replicas: {etcd.storage_mode} mode runs exactly 1 replica, as {why}; "
            f"for {etcd.replicas} use --etcd-storage-mode PVC and --storage-classes-name",
            (SERVERS, MODE, REPLICAS),
        )


def _external_etcd(config: Config) -> Iterator[Conflict]:
    schemes = {url.partition(":")[0] for url in config.etcd.external.endpoints}
    if len(schemes) > 1:
        yield Conflict("--external-etcd-servers: mixes http and https; etcd's client can use only one", ())


def advice(config: Config) -> Iterator[str]:
    """Settings that are valid, and that karmadactl takes too, but may not do what the user hopes."""
    yield from _address_advice(config)
    yield from maintenance_rules.advice(config)
    yield from access_rules.advice(config)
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


def _address_advice(config: Config) -> Iterator[str]:
    server = config.components.api_server
    kind = server.networking.service_type
    if kind == "ClusterIP" and "port" in server.networking.model_fields_set:
        yield "--port has no effect on a ClusterIP Service; --advertise-port sets the published one"
    if kind == "ClusterIP" and not server.advertise_address:
        yield (
            "a ClusterIP Service can be reached only inside the host; name what leads to it from outside "
            "with --karmada-apiserver-advertise-address"
        )
    if kind != "LoadBalancer" and server.networking.load_balancer_class:
        yield f"--load-balancer-class has no effect on a {kind} Service"


def unsafe_changes(stored: Config, wanted: Config, *, can_resize: bool = False) -> list[str]:
    """The changes that would start etcd empty or break its quorum."""
    if stored.storage != wanted.storage:
        return [f"etcd's storage would change from {stored.storage} to {wanted.storage}"]
    fixed = {
        "hostPath": [DATA_PATH],
        "PVC": [CLASS, SIZE, *[REPLICAS] * (not can_resize)],
        "external": [PREFIX],
    }
    changes = []
    for path in fixed.get(stored.storage, []):
        default = "/registry" if path == PREFIX else ""
        before, after = stored.at(path) or default, wanted.at(path) or default
        # A class that a profile picked is in the state, which the caller compares.
        if before != after and (path != CLASS or (before and after)):
            changes.append(f"{flag_for(path)} would change from {before} to {after}")
    return changes + list(_moves_by_argument(stored, wanted))


def _moves_by_argument(stored: Config, wanted: Config) -> Iterator[str]:
    for component in stored.running:
        before, after = (
            {entry.name.replace("_", "-"): entry.value for entry in config.workload(component).extra_args}
            for config in (stored, wanted)
        )
        for name in _ARGUMENTS_THAT_PLACE_DATA.get(component, ()):
            if before.get(name) != after.get(name):
                yield (
                    f"--{name} of {component.name} would change from "
                    f"{before.get(name) or 'its default'} to {after.get(name) or 'its default'}"
                )
