"""The members at a glance, from a number of requests that does not grow with them."""

import base64
import json
from collections import Counter
from datetime import UTC, datetime
from typing import Literal, NamedTuple

from fedctl.base.objects import Obj, Ref, condition, dig, labels_of, name_of, secret_text
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.member.cluster import agent_certificate, record, taints
from fedctl.member.cluster.lookup import list_members

_MOST_NAMESPACES = 4


class Expiry(NamedTuple):
    kind: Literal["never", "fixed", "rotating", "unknown"]
    date: str | None = None
    """Only a fixed expiry has one. That of an agent is fixed while it is offline, since it cannot renew then."""
    problem: agent_certificate.Problem = ""
    unsigned_request: str = ""


class Summary(NamedTuple):
    cluster: Obj
    expiry: Expiry

    def as_json(self) -> Obj:
        cluster, ready = self.cluster, condition(self.cluster, "Ready")
        mode = dig(cluster, "spec", "syncMode")
        agent = record.annotations_of(cluster).get(record.AGENT_VERSION) if mode == "Pull" else None
        trouble = {"problem": self.expiry.problem, "unsignedRequest": self.expiry.unsigned_request}
        return {
            "name": name_of(cluster),
            "mode": mode,
            "ready": ready.get("status") == "True",
            "status": ready.get("status", "Unknown"),
            "reason": ready.get("reason"),
            "message": ready.get("message"),
            "cordoned": taints.is_cordoned(cluster),
            "leaving": bool(dig(cluster, "metadata", "deletionTimestamp")),
            "endpoint": dig(cluster, "spec", "apiEndpoint"),
            "kubernetesVersion": dig(cluster, "status", "kubernetesVersion"),
            "agentVersion": None if agent == "unknown" else agent,
            "credential": {"expiry": self.expiry.kind, "expires": self.expiry.date}
            | {key: text for key, text in trouble.items() if text},
            "provider": dig(cluster, "spec", "provider"),
            "region": dig(cluster, "spec", "region"),
            "zones": dig(cluster, "spec", "zones", default=[]),
            "labels": labels_of(cluster),
            "taints": taints.taints_of(cluster),
        }


def token_expiry(secret: Obj | None) -> Expiry:
    """A ServiceAccount's token is a JWT, which says when it expires."""
    try:
        _, payload, _ = secret_text(secret)["token"].split(".")
        claims = json.loads(base64.urlsafe_b64decode(f"{payload}=="))
        if "exp" in claims:
            return Expiry("fixed", f"{datetime.fromtimestamp(claims['exp'], UTC):%Y-%m-%dT%H:%M:%SZ}")
        return Expiry("never" if claims["iss"] == "kubernetes/serviceaccount" else "unknown")
    except (LookupError, ValueError, TypeError, OverflowError, OSError, RecursionError):
        return Expiry("unknown")


def _rotates(cluster: Obj) -> bool:
    return not _is_push(cluster) and record.annotations_of(cluster).get(record.CERT_ROTATION) == "true"


def certificate_expiry(cluster: Obj, requests: dict[str, list[Obj]] | None = None) -> Expiry:
    """`requests` are the signing requests, by user."""
    notes = record.annotations_of(cluster)
    rotates, date = notes.get(record.CERT_ROTATION), notes.get(record.CREDENTIAL_EXPIRES)
    if rotates == "true":
        known = agent_certificate.knowledge_of(cluster, requests or {})
        if known.expires:
            return Expiry("fixed", f"{known.expires:%Y-%m-%dT%H:%M:%SZ}")
        return Expiry("unknown" if known.problem else "rotating", None, known.problem, known.unsigned_request)
    return Expiry("fixed", date) if rotates == "false" and date else Expiry("unknown")


def _is_push(cluster: Obj) -> bool:
    return bool(dig(cluster, "spec", "syncMode") == "Push")


def _secret_ref(cluster: Obj) -> Ref:
    given = dig(cluster, "spec", "secretRef", default={})
    return Ref("v1", "Secret", given.get("name", ""), given.get("namespace", ""))


def _push_secrets(control_plane: Cluster, clusters: list[Obj]) -> dict[Ref, Obj]:
    used = Counter(
        filter(None, (_secret_ref(cluster).namespace for cluster in clusters if _is_push(cluster)))
    )
    secrets: dict[Ref, Obj] = {}
    for namespace, _ in used.most_common(_MOST_NAMESPACES):
        try:
            secrets |= {Ref.of(obj): obj for obj in control_plane.list(Ref("v1", "Secret", "", namespace))}
        except ApiError as error:
            # Someone who may only look still gets the list.
            if error.status != 403:
                raise
    return secrets


def summarise(control_plane: Cluster) -> list[Summary]:
    clusters = sorted(list_members(control_plane), key=name_of)
    secrets = _push_secrets(control_plane, clusters)
    requests = agent_certificate.requests_by_user(control_plane) if any(map(_rotates, clusters)) else {}
    return [
        Summary(
            obj,
            token_expiry(secrets.get(_secret_ref(obj)))
            if _is_push(obj)
            else certificate_expiry(obj, requests),
        )
        for obj in clusters
    ]
