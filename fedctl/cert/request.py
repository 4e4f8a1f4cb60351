"""Certificate signing requests."""

from cryptography import x509
from cryptography.hazmat.primitives import hashes, serialization

from fedctl.base.objects import Obj, Ref, encode
from fedctl.cert import issue, pem

REQUESTS = Ref("certificates.k8s.io/v1", "CertificateSigningRequest")
SIGNER = "kubernetes.io/kube-apiserver-client"
SHORTEST_SECONDS = 600


def signing_request(common_name: str, group: str, key_pem: str = "", *, also_in: str = "") -> tuple[str, str]:
    """The request and its key, as PEM. The key is a new one unless given."""
    key = pem.load_key(key_pem) if key_pem else issue.new_key()
    builder = x509.CertificateSigningRequestBuilder().subject_name(issue.subject(common_name, group, also_in))
    return builder.sign(key, hashes.SHA256()).public_bytes(serialization.Encoding.PEM).decode(), pem.key_text(
        key
    )


def request_object(name: str, request: str, seconds: int, labels: dict[str, str]) -> Obj:
    return {
        "apiVersion": REQUESTS.api_version,
        "kind": REQUESTS.kind,
        "metadata": {"name": name, "labels": labels},
        "spec": {
            "request": encode(request),
            "signerName": SIGNER,
            "usages": ["digital signature", "client auth"],
            "expirationSeconds": seconds,
        },
    }
