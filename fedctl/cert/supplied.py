"""The key and certificate files that a user brings: a root CA, and access to an external etcd."""

from datetime import UTC, datetime

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm

from fedctl.base.documents import read_text
from fedctl.base.errors import InputError
from fedctl.cert import pem
from fedctl.config.flags import flag_for
from fedctl.config.model import Config

EXTERNAL_ETCD_CA = "external-etcd-ca"
EXTERNAL_ETCD_CLIENT = "external-etcd-client"


def _text(config: Config, setting: str) -> str:
    try:
        # Text pasted from a YAML file or a web page comes indented.
        return "\n".join(line.strip() for line in read_text(config.at(setting)).splitlines()) + "\n"
    except InputError as error:
        hint = " (it must be PEM, not DER or PKCS#12)" if "UTF-8" in error.cause else ""
        raise InputError(f"{flag_for(setting)}: {error.cause.partition('; save')[0]}{hint}") from None


def _certificates(config: Config, setting: str) -> list[x509.Certificate]:
    try:
        return pem.load_certificates(_text(config, setting))
    except ValueError:
        raise InputError(f"{flag_for(setting)}: {config.at(setting)} holds no PEM certificate") from None


def _key(config: Config, setting: str) -> pem.Key:
    try:
        return pem.load_key(_text(config, setting))
    except TypeError:
        problem = "is encrypted; decrypt it with `openssl pkey`"
    except (ValueError, UnsupportedAlgorithm):
        problem = "holds no PEM private key (RSA, ECDSA or Ed25519)"
    raise InputError(f"{flag_for(setting)}: {config.at(setting)} {problem}")


def _pair(
    config: Config, certificate_setting: str, key_setting: str
) -> tuple[list[x509.Certificate], pem.Key]:
    """The file's certificates, that of the key first."""
    certificates, key = _certificates(config, certificate_setting), _key(config, key_setting)
    certificates.sort(key=lambda certificate: not pem.belongs_to(key, certificate))
    own, file = certificates[0], config.at(certificate_setting)
    if not pem.belongs_to(key, own):
        raise InputError(f"{flag_for(key_setting)}: {config.at(key_setting)} is not the key of {file}")
    if not own.not_valid_before_utc <= datetime.now(UTC) < own.not_valid_after_utc:
        span = f"{own.not_valid_before_utc:%Y-%m-%d %H:%M} to {own.not_valid_after_utc:%Y-%m-%d %H:%M} UTC"
        raise InputError(f"{flag_for(certificate_setting)}: {file} is valid only from {span}")
    return certificates, key


def _may_sign(certificate: x509.Certificate) -> bool:
    extensions = [extension.value for extension in certificate.extensions]
    is_authority = any(isinstance(value, x509.BasicConstraints) and value.ca for value in extensions)
    return is_authority and all(
        value.key_cert_sign for value in extensions if isinstance(value, x509.KeyUsage)
    )


def _root_authority(config: Config) -> dict[str, str]:
    if not (config.certificates.ca_cert_file and config.certificates.ca_key_file):
        return {}
    certificates, key = _pair(config, "certificates.caCertFile", "certificates.caKeyFile")
    if not _may_sign(certificates[0]):
        raise InputError(f"--ca-cert-file: {config.certificates.ca_cert_file} is not a CA's certificate")
    # Trusting the rest of a chain would let everything else that it signed log in.
    return {"ca.crt": pem.certificate_text(certificates[0]), "ca.key": pem.key_text(key)}


def _etcd_authority(config: Config) -> dict[str, str]:
    if not config.etcd.external.ca_file:
        return {}
    bundle = _certificates(config, "etcd.external.caFile")
    return {f"{EXTERNAL_ETCD_CA}.crt": "".join(map(pem.certificate_text, bundle))}


def _etcd_client(config: Config) -> dict[str, str]:
    if not (config.etcd.external.cert_file and config.etcd.external.key_file):
        return {}
    chain, key = _pair(config, "etcd.external.certFile", "etcd.external.keyFile")
    return {
        f"{EXTERNAL_ETCD_CLIENT}.crt": "".join(map(pem.certificate_text, chain)),
        f"{EXTERNAL_ETCD_CLIENT}.key": pem.key_text(key),
    }


def read_supplied(config: Config) -> tuple[dict[str, str], list[str]]:
    """The files' contents under their names in the Pki, and what is wrong with them."""
    files: dict[str, str] = {}
    problems = []
    for read in (_root_authority, _etcd_authority, _etcd_client):
        try:
            files |= read(config)
        except InputError as error:
            problems.append(error.cause)
    return files, problems
