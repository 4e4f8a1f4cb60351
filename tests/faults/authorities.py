"""With a cluster's CA key, the proxy can be that server to fedctl, and that same client to the server."""

import functools
import ipaddress
import ssl
import tempfile
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization
from cryptography.hazmat.primitives.asymmetric import ec

_PEM = serialization.Encoding.PEM


class Authority(NamedTuple):
    certificate: str
    key: str
    also_trusted: str = ""
    """The other CA of a rotation."""

    @classmethod
    def of_cluster(cls, cluster):
        return cls(*((cluster.folder / "pki" / name).read_text() for name in ("ca.crt", "ca.key")))


@functools.lru_cache(maxsize=32)
def _signer(authority):
    key = serialization.load_pem_private_key(
        authority.key.encode(), None, unsafe_skip_rsa_key_validation=True
    )
    return x509.load_pem_x509_certificate(authority.certificate.encode()).subject, key


def _give_identity(context, authority, subject, addresses=()):
    key, now = ec.generate_private_key(ec.SECP256R1()), datetime.now(UTC)
    issuer, issuers_key = _signer(authority)
    validity = (now - timedelta(hours=1), now + timedelta(days=2))
    draft = x509.CertificateBuilder(issuer, subject, key.public_key(), x509.random_serial_number(), *validity)
    link = x509.AuthorityKeyIdentifier.from_issuer_public_key(issuers_key.public_key())
    draft = draft.add_extension(link, critical=False)
    if addresses:
        names = [x509.IPAddress(ipaddress.ip_address(address)) for address in addresses]
        draft = draft.add_extension(x509.SubjectAlternativeName(names), critical=False)
    with tempfile.NamedTemporaryFile() as file:
        file.write(draft.sign(issuers_key, hashes.SHA256()).public_bytes(_PEM))
        file.write(key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()))
        file.flush()
        context.load_cert_chain(file.name)


@functools.lru_cache(maxsize=32)
def as_server(authority, ip):
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_SERVER)
    context.load_verify_locations(cadata=authority.certificate + authority.also_trusted)
    context.verify_mode, context.num_tickets = ssl.CERT_OPTIONAL, 0
    # A port-forward's client connects to its own loopback.
    _give_identity(context, authority, x509.Name.from_rfc4514_string("CN=fault-proxy"), (ip, "127.0.0.1"))
    return context


@functools.lru_cache(maxsize=32)
def as_client(authority, certificate):
    """The user and groups of fedctl's `certificate` (DER), or nobody's if it showed none."""
    context = ssl.SSLContext(ssl.PROTOCOL_TLS_CLIENT)
    context.load_verify_locations(cadata=authority.certificate + authority.also_trusted)
    if certificate:
        _give_identity(context, authority, x509.load_der_x509_certificate(certificate).subject)
    return context
