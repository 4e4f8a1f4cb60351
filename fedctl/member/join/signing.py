"""Sending a certificate signing request so that a repeated run leaves no second one."""

import base64
import contextlib
import secrets
from datetime import UTC, datetime

from cryptography import x509

from fedctl.base.objects import Obj, Ref, condition, dig, digest, encode, name_of
from fedctl.cert import issue, pem
from fedctl.cert.request import signing_request
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests import member as manifests

REQUESTS = Ref("certificates.k8s.io/v1", "CertificateSigningRequest")
SIGNER = "kubernetes.io/kube-apiserver-client"
SHORTEST_SECONDS = 600
_SENDER = "fedctl.io/sender"


def _mark(value: object) -> str:
    return digest(value)[:16]


def _still_serves(earlier: Obj, request: str) -> bool:
    theirs, ours = map(
        x509.load_pem_x509_csr, (base64.b64decode(earlier["spec"]["request"]), request.encode())
    )
    if theirs.tbs_certrequest_bytes != ours.tbs_certrequest_bytes:
        return False
    if condition(earlier, "Denied") or condition(earlier, "Failed"):
        return False
    if not (signed := dig(earlier, "status", "certificate")):
        return True
    certificate = pem.load_certificate(base64.b64decode(signed).decode())
    issued, ends = certificate.not_valid_before_utc + issue.BACKDATING, certificate.not_valid_after_utc
    return datetime.now(UTC) < issued + (ends - issued) / 2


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


def approve(cluster: Cluster, request: Obj, reason: str, message: str = "") -> None:
    """It does nothing if another has approved the request, even since it was read."""
    approval = {"type": "Approved", "status": "True", "reason": reason, "message": message}
    try:
        if not condition(request, "Approved"):
            cluster.replace(request | {"status": {"conditions": [approval]}}, subresource="approval")
    except ApiError as error:
        if error.status != 409:
            raise


def submit(
    cluster: Cluster, prefix: str, user: str, seconds: int, key: str = "", sender: str = ""
) -> tuple[Obj, str]:
    """The stored request and its key. It is named after the key, so the same key finds its earlier request."""
    request, key = signing_request(user, manifests.AGENT_GROUP, key)
    labels = manifests.OWNER | ({_SENDER: _mark(sender)} if sender else {})

    def create(name: str) -> Obj:
        return cluster.create(request_object(name, request, seconds, labels))

    name = f"{prefix}-{_mark([pem.public_key_text(pem.load_key(key)), seconds])[:8]}"
    try:
        return create(name), key
    except ApiError as error:
        if error.status != 409:
            raise
    earlier = cluster.get(REQUESTS._replace(name=name))
    if earlier and _still_serves(earlier, request):
        return earlier, key
    return create(f"{prefix}-{secrets.token_hex(4)}"), key


def delete_abandoned(reader: Cluster, deleter: Cluster, prefix: str, sender: str) -> None:
    """What killed runs of this sender left. If the permissions for that are missing, Kubernetes deletes it later."""
    with contextlib.suppress(ApiError):
        for request in reader.list(REQUESTS, labels=f"{_SENDER}={_mark(sender)}") if sender else []:
            if name_of(request).startswith(f"{prefix}-"):
                deleter.delete(Ref.of(request))
