"""Which CAs and which ServiceAccount key sign, and which are only trusted, at each stage of a rotation."""

from collections.abc import Mapping
from datetime import UTC, datetime

from fedctl.cert import pem
from fedctl.cert.pki import Pki, found_pki, lost, new_authority
from fedctl.cert.table import AUTHORITIES, ESTIMATOR_AUTHORITY, OTHER
from fedctl.config.models.config import Config
from fedctl.config.models.state import Rotation

_NAMES = (*AUTHORITIES, ESTIMATOR_AUTHORITY, "sa")


def _files_of(name: str) -> tuple[str, str]:
    return f"{name}.key", f"{name}.pub" if name == "sa" else f"{name}.crt"


def _hash(files: Mapping[str, str], name: str) -> str:
    key = files.get(f"{name}.key")
    return pem.hash_of(pem.load_key(key).public_key()) if key else ""


def successors(pki: Pki, config: Config, supplied: Mapping[str, str]) -> dict[str, str]:
    """The files to add as a rotation begins. `supplied` may hold the user's own root CA."""
    new = dict(found_pki(config, supplied))
    if f"{ESTIMATOR_AUTHORITY}.key" in pki:
        new |= new_authority(ESTIMATOR_AUTHORITY, ESTIMATOR_AUTHORITY, config)
    return {OTHER + file: text for file, text in new.items()}


def signers(pki: Pki) -> dict[str, str]:
    """The hashes of the keys that sign, by name."""
    return {name: _hash(pki, name) for name in _NAMES}


def others_than(targets: Mapping[str, str], files: Mapping[str, str]) -> dict[str, str]:
    """The hashes of the keys that are not among `targets`, by name."""
    return {
        name: found
        for name in _NAMES
        for found in (_hash(files, name), _hash(files, OTHER + name))
        if found not in ("", targets.get(name))
    }


def has_expired(pki: Pki, name: str) -> bool:
    return name.removeprefix(OTHER) != "sa" and pki.expiry(name) <= datetime.now(UTC)


def has_targets(pki: Pki, rotation: Rotation) -> bool:
    return rotation.targets["ca"] in pki.trusted_hashes


def _without_others(files: Mapping[str, str]) -> Pki:
    return Pki({file: text for file, text in files.items() if not file.startswith(OTHER)})


def fitted(pki: Pki, rotation: Rotation | None) -> Pki:
    """It follows from the state alone, so a run that is killed between storing the state and the keys does no harm."""
    if rotation is None:
        return _without_others(pki)
    if not has_targets(pki, rotation):
        raise lost("the CA that the rotation leads to")
    files = dict(pki)
    for name, target in rotation.targets.items():
        if not (_hash(pki, name) and _hash(pki, OTHER + name)):
            continue
        new, old = (name, OTHER + name) if _hash(pki, name) == target else (OTHER + name, name)
        # A CA that has expired can sign nothing, so there is nothing to wait for.
        signer = old if rotation.stage == "trust" and not has_expired(pki, old) else new
        if signer != name:
            for file in _files_of(name):
                files[file], files[OTHER + file] = files[OTHER + file], files[file]
    return _without_others(files) if rotation.stage == "drop" else Pki(files)
