"""What the control plane can tell of the certificate of an agent that renews it by itself.

The agent keeps its certificate in the member. The control plane has the dates of the one that fedctl issued, and
the agent's signing requests: a signed one for an hour, and one that nobody approves for a day.
"""

import base64
from collections import defaultdict
from datetime import UTC, datetime, timedelta
from typing import Literal, NamedTuple

from fedctl.base.objects import Obj, Ref, annotation, condition, dig, name_of
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.manifests.member import agent_user, member_of
from fedctl.member.cluster import record

RENEWED_WITH_LEFT = 0.5
"""The share of its lifetime at which an agent renews. Karmada's own default is later."""
_LATEST_RENEWAL = 0.2
_BACKDATING = timedelta(minutes=5)
"""By kube-controller-manager, as it signs."""
_TIME_TO_SIGN = timedelta(minutes=1)
_REQUESTS = Ref("certificates.k8s.io/v1", "CertificateSigningRequest")

Problem = Literal["", "renewal-stuck", "maybe-expired"]


class Knowledge(NamedTuple):
    expires: datetime | None = None
    """Only where it is certain, and the agent is not going to renew it."""
    problem: Problem = ""
    unsigned_request: str = ""


def requests_by_user(control_plane: Cluster) -> dict[str, list[Obj]]:
    """By agents' plain names, the oldest first. Someone who may only look gets none."""
    by_user: dict[str, list[Obj]] = defaultdict(list)
    try:
        for request in sorted(control_plane.list(_REQUESTS), key=_created):
            by_user[agent_user(member_of(dig(request, "spec", "username", default="")))].append(request)
    except ApiError as error:
        if error.status != 403:
            raise
    return by_user


def _created(request: Obj) -> datetime:
    return datetime.fromisoformat(request["metadata"]["creationTimestamp"])


def _time(cluster: Obj, key: str) -> datetime | None:
    try:
        return datetime.fromisoformat(annotation(cluster, key)).astimezone(UTC)
    except ValueError:
        return None


def _expiry_of(request: Obj) -> datetime:
    from fedctl.cert import pem  # Only a member in trouble is worth the import.

    return pem.load_certificate(
        base64.b64decode(request["status"]["certificate"]).decode()
    ).not_valid_after_utc


def _of_a_silent_agent(cluster: Obj, last_seen: datetime, signed: list[Obj]) -> Knowledge:
    if signed:
        return Knowledge(_expiry_of(signed[-1]))
    begins, expires = (_time(cluster, key) for key in (record.CREDENTIAL_BEGINS, record.CREDENTIAL_EXPIRES))
    if expires is None:
        return Knowledge()
    # Release 0.1.0 noted no beginning. The certificate is no older than the Cluster.
    begins = begins or datetime.fromisoformat(
        dig(cluster, "metadata", "creationTimestamp", default=expires.isoformat())
    )
    lifetime = expires - begins
    if last_seen <= expires - lifetime * RENEWED_WITH_LEFT:
        return Knowledge(expires)
    is_surely_valid = datetime.now(UTC) < max(expires, last_seen + lifetime * _LATEST_RENEWAL)
    return Knowledge(problem="" if is_surely_valid else "maybe-expired")


def knowledge_of(cluster: Obj, requests: dict[str, list[Obj]]) -> Knowledge:
    issued = _time(cluster, record.CREDENTIAL_BEGINS)
    own = requests.get(agent_user(name_of(cluster)), [])
    # Those from before fedctl's certificate are another agent's.
    own = [request for request in own if not issued or _created(request) > issued + _BACKDATING]
    signed, ready = (
        [request for request in own if dig(request, "status", "certificate")],
        condition(cluster, "Ready"),
    )
    if ready.get("status") == "Unknown" and (since := ready.get("lastTransitionTime")):
        return _of_a_silent_agent(cluster, datetime.fromisoformat(since), signed)
    unanswered = own[own.index(signed[-1]) + 1 :] if signed else own
    if unanswered and datetime.now(UTC) - _created(unanswered[0]) > _TIME_TO_SIGN:
        return Knowledge(problem="renewal-stuck", unsigned_request=name_of(unanswered[-1]))
    return Knowledge()
