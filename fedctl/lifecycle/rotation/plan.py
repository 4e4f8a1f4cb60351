"""Where a rotation begins, continues or turns back. Nothing is written."""

from dataclasses import replace
from datetime import UTC, datetime

from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.cert import rotating_keys
from fedctl.cert.pki import Pki
from fedctl.cert.table import AUTHORITIES, OTHER
from fedctl.config.components import API_SERVER, ETCD
from fedctl.config.load import settings as explicit
from fedctl.config.models.config import Config
from fedctl.config.models.state import Rotation
from fedctl.config.phases import phase_of
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install
from fedctl.plane.options import Options
from fedctl.plane.plan import etcd_changes
from fedctl.plane.plan.request import Request, request_for


def require_every_running_part(host: Cluster, install: Install, options: Options) -> None:
    """A component that is left out would still trust only the old CA."""

    def runs(name: str) -> bool:
        return name in (ETCD.name, API_SERVER.name) or bool(
            host.get(Ref("apps/v1", "Deployment", name, install.namespace))
        )

    skipped = [entry for entry in install.config.running if phase_of(entry) in options.skipped]
    needed = {phase_of(entry) for entry in skipped if runs(entry.name)} | ({"certs"} & options.skipped)
    if needed:
        raise InputError(f"--skip-phases: a rotation needs {', '.join(sorted(needed))}")


def _require_possible(install: Install, supplied: Pki) -> None:
    if not install.state.holds_data:
        raise RefusedError("this control plane has never run", next_step=advised("init"))
    if install.config.storage == "emptyDir":
        raise RefusedError(
            "etcd must restart to trust a new CA, and on an emptyDir it would lose its data",
            next_step=f"first move the data: {etcd_changes.way_to(install.config, Config(), str)}",
        )
    if supplied and supplied.ca_hash in (install.pki.ca_hash, *install.state.retired_authorities):
        raise InputError(
            "--ca-key-file: this control plane has or had that key, so the old credentials would stay valid",
            next_step="pass a CA with a new key",
        )


def _begun(install: Install, supplied: Pki, reporter: Reporter) -> tuple[Rotation, dict[str, str]]:
    _require_possible(install, supplied)
    present = install.pki.authority().certificate
    if not supplied and present.issuer.rfc4514_string() != f"CN={AUTHORITIES['ca']}":
        reporter.warn(
            "the present CA is your own, and the new one will be self-signed; --ca-cert-file names yours"
        )
    files = rotating_keys.successors(install.pki, install.config, supplied)
    began = f"{datetime.now(UTC):%Y-%m-%dT%H:%M:%SZ}"
    return Rotation(stage="trust", targets=rotating_keys.others_than({}, files), began=began), files


def _turned_back(install: Install, rotation: Rotation) -> Rotation:
    targets = rotating_keys.others_than(rotation.targets, install.pki)
    still_signs = targets["ca"] == install.pki.ca_hash
    if rotating_keys.has_expired(install.pki, "ca" if still_signs else f"{OTHER}ca"):
        raise RefusedError(
            "the old CA has expired, so the rotation cannot be rolled back",
            next_step=advised("certs rotate-ca"),
        )
    stage = "reissue" if still_signs else "trust"
    return rotation.replace(stage=stage, targets=targets, is_abort=True, is_trusted=True, delivered={})


def request_of(install: Install, asked: Request, reporter: Reporter, *, abort: bool) -> Request:
    """For the engine: the stage to begin with, and any new keys."""
    if asked.conflicts:
        raise InputError.of(asked.conflicts)
    # Without its keys, this says how to put them back.
    install.pki.authority()
    rotation, supplied, files = install.state.rotation, Pki(asked.supplied), dict[str, str]()
    if rotation is None and abort:
        raise RefusedError("no CA rotation is under way")
    if rotation is None:
        rotation, files = _begun(install, supplied, reporter)
    elif abort and not rotation.is_abort:
        rotation = _turned_back(install, rotation)
    elif supplied and supplied.ca_hash != rotation.targets["ca"]:
        raise RefusedError(
            "a rotation to another CA is under way",
            next_step=f"finish it with `{advised('certs rotate-ca')}`, and then rotate again with these files",
        )
    settings = explicit.without(asked.settings, explicit.KEY_FILES)
    return replace(request_for(settings, {"rotation": rotation}), supplied=files)
