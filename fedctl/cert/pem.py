"""Reading and writing keys and certificates as PEM text."""

import hashlib
import warnings

from cryptography import x509
from cryptography.exceptions import UnsupportedAlgorithm
from cryptography.hazmat.primitives import serialization
from cryptography.hazmat.primitives.asymmetric import ec, ed25519, rsa
from cryptography.hazmat.primitives.asymmetric.types import PublicKeyTypes

Key = ec.EllipticCurvePrivateKey | rsa.RSAPrivateKey | ed25519.Ed25519PrivateKey

_PEM = serialization.Encoding.PEM
_SPKI = serialization.PublicFormat.SubjectPublicKeyInfo
_CURVES_OF_GO_TLS = ("secp256r1", "secp384r1", "secp521r1")

# See `issue.subject`.
warnings.filterwarnings("ignore", "Attribute's length must be", UserWarning)


def load_key(text: str) -> Key:
    # Checking an RSA key's primes takes a tenth of a second; callers match it with its certificate.
    key = serialization.load_pem_private_key(text.encode(), None, unsafe_skip_rsa_key_validation=True)
    if not isinstance(key, Key):
        raise ValueError("not an RSA, ECDSA or Ed25519 key")
    if isinstance(key, ec.EllipticCurvePrivateKey) and key.curve.name not in _CURVES_OF_GO_TLS:
        raise ValueError(f"Kubernetes cannot use the curve {key.curve.name}")
    return key


def load_certificate(text: str) -> x509.Certificate:
    return x509.load_pem_x509_certificate(text.encode())


def load_certificates(text: str) -> list[x509.Certificate]:
    return x509.load_pem_x509_certificates(text.encode())


def certificates_in(text: str) -> list[x509.Certificate]:
    """Unlike `load_certificates`, it takes a text without any."""
    return load_certificates(text) if "-----BEGIN CERTIFICATE-----" in text else []


def key_text(key: Key) -> str:
    return key.private_bytes(_PEM, serialization.PrivateFormat.PKCS8, serialization.NoEncryption()).decode()


def public_key_text(key: Key) -> str:
    return key.public_key().public_bytes(_PEM, _SPKI).decode()


def certificate_text(certificate: x509.Certificate) -> str:
    return certificate.public_bytes(_PEM).decode()


def certificate_bytes(certificate: x509.Certificate) -> bytes:
    return certificate.public_bytes(serialization.Encoding.DER)


def common_name(certificate_text: str) -> str:
    names = load_certificate(certificate_text).subject.get_attributes_for_oid(x509.NameOID.COMMON_NAME)
    return str(names[-1].value) if names else ""


def belongs_to(key: Key, certificate: x509.Certificate) -> bool:
    try:
        return key.public_key() == certificate.public_key()
    except UnsupportedAlgorithm:
        return False


def pin(certificate: x509.Certificate) -> str:
    """The hash that `--discovery-token-ca-cert-hash` takes."""
    return hash_of(certificate.public_key())


def hash_of(public_key: PublicKeyTypes) -> str:
    return f"sha256:{hashlib.sha256(public_key.public_bytes(serialization.Encoding.DER, _SPKI)).hexdigest()}"


def names_in(certificate: x509.Certificate) -> list[str]:
    try:
        names = certificate.extensions.get_extension_for_class(x509.SubjectAlternativeName).value
    except x509.ExtensionNotFound:
        return []
    return [str(name.value) for name in names]
