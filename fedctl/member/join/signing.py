"""Sending a certificate signing request so that a repeated run leaves no second one."""

import base64
import itertools
import secrets
from datetime import UTC, datetime

from cryptography import x509

from fedctl.base.objects import Obj, Ref, condition, dig, digest
from fedctl.cert import issue, pem
from fedctl.cert.request import REQUESTS, SHORTEST_SECONDS, request_object, signing_request
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests import member as manifests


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


def approve(cluster: Cluster, request: Obj, reason: str, message: str = "") -> None:
    """It does nothing if another has approved the request, even since it was read."""
    approval = {"type": "Approved", "status": "True", "reason": reason, "message": message}
    try:
        if not condition(request, "Approved"):
            cluster.replace(request | {"status": {"conditions": [approval]}}, subresource="approval")
    except ApiError as error:
        if error.status != 409:
            raise


def submit(cluster: Cluster, user: str, seconds: int, key: str) -> Obj:
    """The stored request. It is named after the key, so the same key finds its earlier request."""
    request, prefix = signing_request(user, manifests.AGENT_GROUP, key)[0], manifests.member_of(user)

    def create(name: str) -> Obj:
        return cluster.create(request_object(name, request, seconds, manifests.OWNER))

    name = f"{prefix}-{_mark([pem.public_key_text(pem.load_key(key)), seconds])[:8]}"
    try:
        return create(name)
    except ApiError as error:
        if error.status != 409:
            raise
    earlier = cluster.get(REQUESTS._replace(name=name))
    if earlier and _still_serves(earlier, request):
        return earlier
    return create(f"{prefix}-{secrets.token_hex(4)}")


def submit_for_generator(cluster: Cluster, key: str, sender: str) -> list[Ref]:
    """Last the new request. Before it, those that killed runs of this sender have left, which a token cannot list."""
    request, names = signing_request(manifests.GENERATOR, manifests.AGENT_GROUP, key)[0], []
    mark = _mark(sender) if sender else secrets.token_hex(8)
    for attempt in itertools.count():
        names.append(name := f"agent-rbac-generator-{mark}-{attempt}")
        try:
            cluster.create(request_object(name, request, SHORTEST_SECONDS, manifests.OWNER))
            break
        except ApiError as error:
            if error.status != 409:
                raise
    return [REQUESTS._replace(name=name) for name in names]
