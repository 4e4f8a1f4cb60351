"""A control plane's keys and certificates, and what must be added for them to fit its config."""

from collections.abc import Iterator, Mapping
from datetime import UTC, datetime, timedelta

from cryptography.exceptions import InvalidSignature

from fedctl.base.advice import advised
from fedctl.base.durations import parse_duration
from fedctl.base.errors import RefusedError
from fedctl.cert import issue, pem
from fedctl.cert.table import (
    ADDON_LEAVES,
    AUTHORITIES,
    ESTIMATOR_AUTHORITY,
    OTHER,
    Leaf,
    handed_out,
    leaves_of,
)
from fedctl.config.components import API_SERVER, ETCD, ETCD_CLIENT_SERVICE, etcd_members
from fedctl.config.models.config import Config
from fedctl.config.models.state import State


class Pki(Mapping[str, str]):
    """PEM text by file name. It is no dict, so that printing it shows no key."""

    def __init__(self, files: Mapping[str, str] | None = None) -> None:
        self._files = dict(files or {})

    def __getitem__(self, name: str) -> str:
        return self._files[name]

    def require(self, name: str) -> str:
        if name not in self._files:
            raise lost(name)
        return self._files[name]

    def __iter__(self) -> Iterator[str]:
        return iter(sorted(self._files))

    def __len__(self) -> int:
        return len(self._files)

    def __or__(self, files: Mapping[str, str]) -> "Pki":
        return Pki(self._files | dict(files))

    def authority(self, name: str = "ca") -> issue.Authority:
        try:
            found = issue.Authority(
                pem.load_certificate(self[f"{name}.crt"]), pem.load_key(self[f"{name}.key"])
            )
            if pem.belongs_to(found.key, found.certificate):
                return found
        except (KeyError, ValueError):
            pass
        raise lost(f"the CA {name!r}")

    @property
    def ca_hash(self) -> str:
        return pem.pin(pem.load_certificate(self["ca.crt"]))

    def trusted(self, file: str = "ca.crt") -> str:
        """A CA's certificate or the ServiceAccounts' public key; during a rotation, both the old and the new.

        Their order does not depend on which one signs, so that changing that restarts no etcd member.
        """
        return "".join(sorted([self.require(file), self.get(OTHER + file, "")]))

    @property
    def trusted_hashes(self) -> list[str]:
        return list(map(pem.pin, pem.load_certificates(self.trusted())))

    def expiry(self, name: str) -> datetime:
        return pem.load_certificate(self[f"{name}.crt"]).not_valid_after_utc


def keys_of_the_data(files: Mapping[str, str]) -> dict[str, str]:
    """Those with which etcd's data must be read, and that no renewal changes."""
    return {name: files.get(name, "") for name in ("ca.key", "sa.key", "encryption.json")}


def lost(what: str) -> RefusedError:
    return RefusedError(
        f"{what} is missing or damaged in the Secret fedctl-pki",
        details=["fedctl never makes a new one, as that would lock out everyone who relies on the old."],
        next_step=f"take it from a backup: {advised('restore --keep-data FILE')}",
    )


def etcd_hosts(config: Config, namespace: str, domain: str) -> list[str]:
    return [f"{name}.etcd.{namespace}.svc.{domain}" for name in etcd_members(config.etcd.local.replicas)]


def etcd_service_hosts(state: State, namespace: str) -> list[str]:
    return [f"{ETCD_CLIENT_SERVICE}.{namespace}.svc.{state.domain}"] * state.has_etcd_client_service


def names_for(leaf: Leaf, config: Config, state: State, namespace: str) -> list[str]:
    if not leaf.service:
        return []
    if leaf.service == ETCD.name:
        # Exact names: etcd checks a peer's wildcard by reverse DNS, which many clusters lack.
        hosts = [*etcd_hosts(config, namespace, state.domain), *etcd_service_hosts(state, namespace)]
        return [*hosts, "localhost", "127.0.0.1", "::1"]
    service = state.api_service if leaf.service == API_SERVER.name else leaf.service
    in_cluster = f"{service}.{namespace}.svc"
    names = [in_cluster, f"{in_cluster}.{state.domain}"]
    if leaf.service == API_SERVER.name:
        names += [service, f"{service}.{namespace}", "localhost", "127.0.0.1", "::1"]
        names += ["kubernetes", "kubernetes.default", "kubernetes.default.svc"]
        names += [*state.addresses, *state.load_balancer, config.components.api_server.advertise_address]
        names += [*config.certificates.external_dns, *config.certificates.external_ip]
    return list(dict.fromkeys(filter(None, names)))


def _still_serves(pki: Pki, leaf: Leaf, authority: issue.Authority, names: list[str]) -> bool:
    try:
        certificate = pem.load_certificate(pki[f"{leaf.name}.crt"])
        certificate.verify_directly_issued_by(authority.certificate)
        matches = pem.belongs_to(pem.load_key(pki[f"{leaf.name}.key"]), certificate)
    except (KeyError, ValueError, InvalidSignature):
        return False
    fresh = certificate.not_valid_after_utc > datetime.now(UTC)
    return matches and fresh and set(names) == set(pem.names_in(certificate))


def new_authority(name: str, common_name: str, config: Config) -> dict[str, str]:
    lifetime = max(issue.AUTHORITY_LIFETIME, parse_duration(config.certificates.validity_period))
    authority = issue.new_authority(common_name, issue.new_key(config.certificates.key_algorithm), lifetime)
    return {
        f"{name}.crt": pem.certificate_text(authority.certificate),
        f"{name}.key": pem.key_text(authority.key),
    }


def found_pki(config: Config, supplied: Mapping[str, str]) -> Pki:
    """The keys that last as long as the data: the CAs and the ServiceAccount signing key."""
    signing_key = issue.new_key(config.certificates.key_algorithm)
    files = {"sa.key": pem.key_text(signing_key), "sa.pub": pem.public_key_text(signing_key), **supplied}
    for name, common_name in AUTHORITIES.items():
        if f"{name}.crt" not in files:
            files |= new_authority(name, common_name, config)
    return Pki(files)


def has_lasting_keys(pki: Pki) -> bool:
    """With those, every other certificate can be issued again."""
    try:
        pem.load_key(pki["sa.key"])
        return all(map(pki.authority, AUTHORITIES))
    except (KeyError, ValueError, RefusedError):
        return False


def issue_pair(
    leaf: Leaf,
    authority: issue.Authority,
    lifetime: timedelta,
    names: list[str],
    algorithm: str = "ECDSA-P256",
) -> dict[str, str]:
    if authority.certificate.not_valid_after_utc <= datetime.now(UTC):
        ended = authority.certificate.not_valid_after_utc
        raise RefusedError(
            f"the CA {leaf.signer!r} expired on {ended:%Y-%m-%d} and can sign nothing more",
            next_step=advised("certs rotate-ca"),
        )
    key = issue.new_key(algorithm)
    certificate = issue.issue(leaf, key, authority, lifetime, names)
    return {f"{leaf.name}.crt": pem.certificate_text(certificate), f"{leaf.name}.key": pem.key_text(key)}


def _fitted_to_addons(pki: Pki, config: Config, leaves: list[Leaf]) -> Pki:
    """No data depends on an add-on's keys, so they are created and deleted with it."""
    wanted = {name for leaf in leaves for name in (leaf.name, leaf.signer)}
    optional = {ESTIMATOR_AUTHORITY, *(leaf.name for leaf in ADDON_LEAVES)}

    def stays(file: str) -> bool:
        name = file.rpartition(".")[0]
        return name in wanted or not (name in optional or name.startswith("estimator-of-"))

    files = {file: text for file, text in pki.items() if stays(file)}
    if ESTIMATOR_AUTHORITY in wanted and f"{ESTIMATOR_AUTHORITY}.key" not in files:
        files |= new_authority(ESTIMATOR_AUTHORITY, ESTIMATOR_AUTHORITY, config)
    return Pki(files)


def authority_for_users(pki: Pki, state: State) -> issue.Authority:
    """The CA that a rotation ends with, as soon as that is trusted. So a kubeconfig from then on outlasts it."""
    rotation = state.rotation
    is_ahead = rotation and rotation.is_trusted and rotation.targets["ca"] != pki.ca_hash
    return pki.authority(f"{OTHER}ca" if is_ahead else "ca")


def with_new_handed_out(pki: Pki, config: Config, state: State, lifetime: timedelta) -> Pki:
    """With a fresh certificate for the administrator's kubeconfig."""
    authority, algorithm = authority_for_users(pki, state), config.certificates.key_algorithm
    return pki | issue_pair(handed_out(pki), authority, lifetime, [], algorithm)


def with_leaves(pki: Pki, config: Config, state: State, namespace: str, *, renew: bool = False) -> Pki:
    """`pki` with each leaf issued that is missing, expired or names the wrong hosts."""
    leaves = list(dict.fromkeys([*leaves_of(config), handed_out(pki)]))
    pki = _fitted_to_addons(pki, config, leaves)
    authorities = {name: pki.authority(name) for name in {*AUTHORITIES, *(leaf.signer for leaf in leaves)}}
    try:
        pki |= {"sa.pub": pem.public_key_text(pem.load_key(pki["sa.key"]))}
    except (KeyError, ValueError):
        raise lost("the ServiceAccount signing key") from None
    lifetime = parse_duration(config.certificates.validity_period)
    for leaf in leaves:
        names = names_for(leaf, config, state, namespace)
        authority = authority_for_users(pki, state) if leaf == handed_out(pki) else authorities[leaf.signer]
        if renew or not _still_serves(pki, leaf, authority, names):
            pki |= issue_pair(leaf, authority, lifetime, names, config.certificates.key_algorithm)
    return pki
