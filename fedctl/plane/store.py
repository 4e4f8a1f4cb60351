"""A control plane's settings, state and keys, as two Secrets in its namespace."""

import base64
import contextlib
import gzip
import json
import threading
from dataclasses import dataclass
from functools import cached_property
from typing import Any

from pydantic import ValidationError

from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.errors import BusyError, FedctlError, InputError, RefusedError
from fedctl.base.objects import INSTALL_LABEL, Obj, Ref, dig, encode, labels_of, secret, secret_text
from fedctl.base.parallel import map_at_once
from fedctl.cert.pki import Pki
from fedctl.config import releases
from fedctl.config.components import KARMADA_NAMESPACE
from fedctl.config.load.settings import NOT_STORED, Settings, without
from fedctl.config.load.validation import unknown_settings, validate
from fedctl.config.models.config import Config
from fedctl.config.models.state import State
from fedctl.config.well_known import PKI_SECRET, STATE_SECRET
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.kube.gate import Gate
from fedctl.manifests import crds
from fedctl.manifests.install import Install
from fedctl.plane import presence
from fedctl.plane.access import mistaken

FORMAT = 1
GUARDED_FORMAT = 2
"""The same layout. Release 0.1.0 refuses it, so it marks a state that this release would act on wrongly."""
NEWEST_FORMAT = 3
"""The same again. Release 0.2.0 refuses it too."""
_SERIES_OF_FORMAT_1 = (1, 18)
ROLE_LABEL = "fedctl.io/role"
_CRDS = "crds.json.gz"


class TooNewError(RefusedError):
    def __init__(self, cause: str) -> None:
        super().__init__(cause, next_step="install a newer fedctl")


def _secret(name: str, install: Install, files: dict[str, str]) -> Obj:
    labels = install.labels | {ROLE_LABEL: name.removeprefix("fedctl-")}
    return secret(name, install.namespace, labels, {"format": str(FORMAT), **files})


def pki_secret(install: Install) -> Obj:
    return _secret(PKI_SECRET, install, dict(install.pki))


def settings_to_store(install: Install) -> Settings:
    return without(install.config.explicit(), NOT_STORED)


def format_of(install: Install) -> int:
    """Release 0.1.0 gives every control plane the CRDs of v1.18, unless they came from --crds.

    In the middle of a change of etcd's members, it would start the new ones as a cluster of their own. During a
    move or after one, it would start a second control plane. During a rotation, it would trust only one of the CAs.
    Release 0.2.0 would also give the API server another Service, or start etcd in the middle of an adoption's copying.
    """
    if install.state.adoption or install.state.api_service_name or install.state.api_port_name:
        return NEWEST_FORMAT
    if install.state.etcd_change or install.state.move or install.state.rotation:
        return GUARDED_FORMAT
    series = releases.numbers(install.state.karmada_version)[:2]
    return FORMAT if series == _SERIES_OF_FORMAT_1 or install.config.crds else GUARDED_FORMAT


def state_secret(install: Install) -> Obj:
    settings = settings_to_store(install)
    # The first version of the defaults is left out, so that such a state is not rewritten for the sake of a new key.
    unsaid = {"defaults"} if install.state.defaults == 1 else None
    state = install.state.model_dump(mode="json", by_alias=True, exclude=unsaid)
    files = {
        "format": str(format_of(install)),
        "config.json": json.dumps(settings, sort_keys=True),
        "state.json": json.dumps(state, sort_keys=True),
    }
    stored = _secret(STATE_SECRET, install, files)
    if install.packed_crds:
        stored["data"][_CRDS] = encode(install.packed_crds)
    return stored


def pack_crds(definitions: list[Obj]) -> bytes:
    return gzip.compress(json.dumps(definitions, sort_keys=True).encode(), mtime=0)


def crds_of(install: Install) -> list[Obj]:
    if install.packed_crds:
        return list(json.loads(gzip.decompress(install.packed_crds)))
    return crds.bundled(install.series.number)


def _damaged(obj: Obj, why: str) -> RefusedError:
    return RefusedError(
        f"{Ref.of(obj)} is damaged: {why}",
        next_step=f"delete it, and take it from a backup: {advised(presence.PUT_BACK)}",
    )


def _files(obj: Obj, highest: int = FORMAT) -> dict[str, str]:
    try:
        files = secret_text({"data": {k: v for k, v in dig(obj, "data", default={}).items() if k != _CRDS}})
        version = int(files.pop("format"))
    except (KeyError, ValueError):
        raise _damaged(obj, "it is not in fedctl's format") from None
    if version > highest:
        raise TooNewError(f"{Ref.of(obj)} has format {version}, and this fedctl reads up to {highest}")
    return files


@dataclass(frozen=True)
class Stored:
    settings: Settings
    state: State
    packed_crds: bytes

    @cached_property
    def config(self) -> Config:
        return validate(self.settings).config


def read_state(obj: Obj) -> Stored:
    files = _files(obj, NEWEST_FORMAT)
    try:
        settings, state = json.loads(files["config.json"]), State.model_validate_json(files["state.json"])
        releases.numbers(state.karmada_version)
    except (KeyError, ValueError, ValidationError):
        raise _damaged(obj, "its config.json or state.json cannot be read") from None
    if problems := validate(settings).wrong_values:
        if unknown := unknown_settings(settings):
            raise TooNewError(
                f"{Ref.of(obj)} has the setting {unknown[0]}, which this fedctl does not know "
                "(a newer fedctl may have written it)"
            )
        raise _damaged(obj, f"{problems[0]} (a newer fedctl may have written it)")
    return Stored(settings, state, base64.b64decode(obj["data"].get(_CRDS, "")))


class Current:
    """What a plan starts from: the stored values, or those of a backup or of another installer."""

    def __init__(
        self, namespace: str, stored: Stored | None, pki: Pki | None, keys_install_id: str = ""
    ) -> None:
        self.namespace, self.stored, self.pki, self.keys_install_id = namespace, stored, pki, keys_install_id

    def install(self) -> Install:
        """The control plane as it is stored."""
        if self.stored is None:
            raise FedctlError(
                f"the namespace {self.namespace} has no control plane that fedctl manages",
                next_step="check that --kubeconfig and --context are the host's, and --namespace; "
                f"or install one: {advised('init')}",
            )
        stored = self.stored
        return Install(self.namespace, stored.config, stored.state, self.pki or Pki(), stored.packed_crds)


class Store(Current):
    """Each write succeeds only if the Secret is still as this run last saw it."""

    def __init__(self, host: Cluster, namespace: str, suffix: str = "") -> None:
        """With a `suffix` it reads copies of the two Secrets."""
        self.namespace = namespace
        self._suffix = suffix
        self._host = host
        self._lock = threading.Lock()
        self._live = self._read()
        state, keys = self._live[STATE_SECRET], self._live[PKI_SECRET]
        stored, pki = read_state(state) if state else None, Pki(_files(keys)) if keys else None
        super().__init__(namespace, stored, pki, labels_of(keys).get(INSTALL_LABEL, ""))

    def _read(self) -> dict[str, Obj | None]:
        names = (STATE_SECRET, PKI_SECRET)
        found = map_at_once(
            lambda name: self._host.get(Ref("v1", "Secret", name + self._suffix, self.namespace)), names
        )
        return dict(zip(names, found, strict=True))

    def install(self) -> Install:
        if self.stored is None and not self._suffix and self._has_lost_state():
            raise FedctlError(
                f"a control plane that fedctl installed runs in the namespace {self.namespace}, "
                f"but its Secret {STATE_SECRET} is gone",
                next_step=advised(presence.PUT_BACK),
            )
        if self.stored is None and not self._suffix and is_only_a_member(self._host):
            raise FedctlError(mistaken.as_a_member(self._host), next_step=mistaken.PASS_THE_HOST)
        return super().install()

    def _has_lost_state(self) -> bool:
        with contextlib.suppress(ApiError):
            return bool(presence.own_workloads(self._host, self.namespace))
        return False

    @property
    def version(self) -> str:
        """Differs after every write of the settings or the state."""
        metadata = dig(self._live[STATE_SECRET], "metadata", default={})
        return f"{metadata.get('uid')} {metadata.get('resourceVersion')}"

    def confirm_unchanged(self) -> None:
        """For a run that read before it held the lock."""
        if self._read() != self._live:
            raise _overtaken()

    def save(self, gate: Gate, install: Install) -> None:
        """Keys first, so that no stored state ever lacks them."""
        self.save_keys(gate, install)
        self.save_state(gate, install)

    def save_keys(self, gate: Gate, install: Install) -> None:
        self._write(gate, pki_secret(install))

    def save_state(self, gate: Gate, install: Install) -> None:
        self._write(gate, state_secret(install))

    def _write(self, gate: Gate, wanted: Obj) -> None:
        name = wanted["metadata"]["name"]
        with self._lock:
            live = self._live[name]
            if (
                live
                and live.get("data") == wanted["data"]
                and labels_of(wanted).items() <= labels_of(live).items()
            ):
                return
            wanted["metadata"]["labels"] = labels_of(live) | labels_of(wanted)
            try:
                self._live[name] = gate.replace(live, wanted) if live else gate.create(wanted)
            except ApiError as error:
                raise _overtaken() if error.status == 409 else error from None


def _overtaken() -> BusyError:
    return BusyError("another run changed this control plane meanwhile", next_step="run the command again")


def _is_removed(obj: Obj) -> bool:
    try:
        state: Any = json.loads(base64.b64decode(obj["data"]["state.json"]))
    except (KeyError, ValueError):
        return False
    return bool(dig(state, "operation") == "removed")


def neighbours(host: Cluster, namespace: str) -> dict[str, State]:
    """The host's other control planes by namespace, as far as this user and this fedctl can read them."""
    states = {}
    try:
        found = host.list(Ref("v1", "Secret"), labels=f"{ROLE_LABEL}=state")
    except ApiError as error:
        if error.status != 403:
            raise
        return {}
    for obj in found:
        with contextlib.suppress(RefusedError):
            states[obj["metadata"]["namespace"]] = read_state(obj).state
    return {name: state for name, state in states.items() if name != namespace}


def _states_in(host: Cluster) -> list[Obj]:
    """A user who may not list Secrets everywhere finds the one in the context's namespace."""
    try:
        return host.list(Ref("v1", "Secret"), labels=f"{ROLE_LABEL}=state")
    except ApiError as error:
        if error.status != 403:
            raise
    own = host.target.namespace
    readable = own and host.allowed("get", "", "secrets", own)
    state = host.get(Ref("v1", "Secret", STATE_SECRET, own)) if readable else None
    return [state] if state else []


def is_only_a_member(cluster: Cluster) -> bool:
    """A host may be a member too."""
    return mistaken.is_member(cluster) and not _states_in(cluster)


def locate(host: Cluster, namespace: str | None) -> str:
    """The namespace given, else that of the host's one control plane, else the default.

    Only a command that destroys nothing takes the one that runs among others that are stopped.
    """
    run = invocation.current()
    if namespace := namespace or run.implied_namespace:
        run.namespace = namespace
        return namespace
    found = _states_in(host)
    names = {str(obj["metadata"]["namespace"]) for obj in found} | presence.namespaces(host)
    every = sorted(names) or [KARMADA_NAMESPACE]
    stopped = {obj["metadata"]["namespace"] for obj in found if _is_removed(obj)}
    candidates = [name for name in every if run.is_destructive or name not in stopped] or every
    if len(candidates) > 1:
        listed = ", ".join(f"{name} (stopped)" if name in stopped else name for name in every)
        raise InputError(
            f"the host cluster has {len(every)} control planes: {listed}",
            next_step=f"name one with {run.namespace_flag}",
        )
    run.namespace = "" if every == [KARMADA_NAMESPACE] else candidates[0]
    return candidates[0]
