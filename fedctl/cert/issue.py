"""Making keys and signing certificates that pass strict X.509 checks."""

import ipaddress
from collections.abc import Sequence
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.x509.oid import ExtendedKeyUsageOID, NameOID

from fedctl.cert.pem import Key
from fedctl.cert.table import Leaf
from fedctl.config.models.values import is_ip

BACKDATING = timedelta(minutes=5)
"""So that a cluster whose clock is a little behind accepts a new certificate."""
AUTHORITY_LIFETIME = timedelta(days=3650)

_USAGES = {
    "client": [ExtendedKeyUsageOID.CLIENT_AUTH],
    "server": [ExtendedKeyUsageOID.SERVER_AUTH],
    "both": [ExtendedKeyUsageOID.SERVER_AUTH, ExtendedKeyUsageOID.CLIENT_AUTH],
}


class Authority(NamedTuple):
    certificate: x509.Certificate
    key: Key


def new_key(algorithm: str = "ECDSA-P256") -> Key:
    if algorithm.startswith("RSA-"):
        return rsa.generate_private_key(65537, int(algorithm.removeprefix("RSA-")))
    return ec.generate_private_key(ec.SECP256R1())


def subject(common_name: str, *groups: str) -> x509.Name:
    organisations = [x509.NameAttribute(NameOID.ORGANIZATION_NAME, group) for group in groups if group]
    # Kubernetes takes a longer name than RFC 5280's 64 characters, and an agent's often is.
    return x509.Name([*organisations, x509.NameAttribute(NameOID.COMMON_NAME, common_name, _validate=False)])


def _begin(name: x509.Name, key: Key, not_after: datetime, *, authority: bool) -> x509.CertificateBuilder:
    usage = x509.KeyUsage(
        digital_signature=True,
        key_encipherment=isinstance(key, rsa.RSAPrivateKey),
        key_cert_sign=authority,
        crl_sign=authority,
        content_commitment=False,
        data_encipherment=False,
        key_agreement=False,
        encipher_only=False,
        decipher_only=False,
    )
    return (
        x509.CertificateBuilder()
        .subject_name(name)
        .public_key(key.public_key())
        .serial_number(x509.random_serial_number())
        .not_valid_before(datetime.now(UTC) - BACKDATING)
        .not_valid_after(not_after)
        .add_extension(x509.BasicConstraints(ca=authority, path_length=None), critical=True)
        .add_extension(usage, critical=True)
        .add_extension(x509.SubjectKeyIdentifier.from_public_key(key.public_key()), critical=False)
    )


def _sign(builder: x509.CertificateBuilder, key: Key) -> x509.Certificate:
    return builder.sign(key, None if isinstance(key, ed25519.Ed25519PrivateKey) else hashes.SHA256())


def new_authority(common_name: str, key: Key, lifetime: timedelta = AUTHORITY_LIFETIME) -> Authority:
    name = subject(common_name)
    builder = _begin(name, key, datetime.now(UTC) + lifetime, authority=True).issuer_name(name)
    return Authority(_sign(builder, key), key)


def _key_identifier(authority: Authority) -> x509.AuthorityKeyIdentifier:
    """A user's CA may have derived its identifier in any way, and verifiers match it byte for byte."""
    try:
        own = authority.certificate.extensions.get_extension_for_class(x509.SubjectKeyIdentifier).value
    except x509.ExtensionNotFound:
        return x509.AuthorityKeyIdentifier.from_issuer_public_key(authority.key.public_key())
    return x509.AuthorityKeyIdentifier.from_issuer_subject_key_identifier(own)


def issue(
    leaf: Leaf, key: Key, authority: Authority, lifetime: timedelta, names: Sequence[str] = ()
) -> x509.Certificate:
    return issue_for(subject(leaf.common_name, leaf.group), leaf.usage, key, authority, lifetime, names)


def issue_for(
    name: x509.Name,
    usage: str,
    key: Key,
    authority: Authority,
    lifetime: timedelta,
    names: Sequence[str] = (),
) -> x509.Certificate:
    """A certificate that expires no later than its CA."""
    not_after = min(datetime.now(UTC) + lifetime, authority.certificate.not_valid_after_utc)
    builder = (
        _begin(name, key, not_after, authority=False)
        .issuer_name(authority.certificate.subject)
        .add_extension(_key_identifier(authority), critical=False)
        .add_extension(x509.ExtendedKeyUsage(_USAGES[usage]), critical=False)
    )
    if names:
        entries = [
            x509.IPAddress(ipaddress.ip_address(name)) if is_ip(name) else x509.DNSName(name)
            for name in names
        ]
        builder = builder.add_extension(x509.SubjectAlternativeName(entries), critical=False)
    return _sign(builder, authority.key)


def is_authority(certificate: x509.Certificate) -> bool:
    return any(
        isinstance(entry.value, x509.BasicConstraints) and entry.value.ca for entry in certificate.extensions
    )


def extended(old: x509.Certificate, authority: Authority, lifetime: timedelta) -> x509.Certificate:
    """The same key, names and uses, from now on."""
    builder = x509.CertificateBuilder(
        authority.certificate.subject, old.subject, old.public_key(), x509.random_serial_number()
    )
    for entry in old.extensions:
        builder = builder.add_extension(entry.value, entry.critical)
    now = datetime.now(UTC)
    until = min(now + lifetime, authority.certificate.not_valid_after_utc)
    return _sign(builder.not_valid_before(now - BACKDATING).not_valid_after(until), authority.key)
