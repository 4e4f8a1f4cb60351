import base64
import contextlib
import json
import threading
from types import SimpleNamespace

import pytest

from fedctl.api import fleet
from fedctl.base.objects import encode
from fedctl.kube.errors import ApiError
from fedctl.member.cluster import record

LEGACY = {"iss": "kubernetes/serviceaccount"}


def member(name, mode="Push", notes=None, **ready):
    return {
        "metadata": {"name": name, "annotations": notes or {}},
        "spec": {"syncMode": mode, "secretRef": {"namespace": "karmada-cluster", "name": name}},
        "status": {
            "kubernetesVersion": "v1.34.3",
            "conditions": [{"type": "Ready", "status": "True"} | ready],
        },
    }


def secret(name, claims):
    payload = base64.urlsafe_b64encode(json.dumps(claims).encode()).decode().rstrip("=")
    metadata = {"name": name, "namespace": "karmada-cluster"}
    return {
        "apiVersion": "v1",
        "kind": "Secret",
        "metadata": metadata,
        "data": {"token": encode(f"h.{payload}.s")},
    }


def agent(rotation, expires):
    return {
        record.AGENT_VERSION: "v1.18.2",
        record.CERT_ROTATION: rotation,
        record.CREDENTIAL_EXPIRES: expires,
    }


@pytest.fixture
def listing(cli, monkeypatch):
    """The rows by name, and the requests that they took. Without `secrets`, reading them is denied."""

    def of(members, secrets=None):
        requests = []

        def answer(ref):
            requests.append(ref.kind)
            if ref.kind == "Secret" and secrets is None:
                raise ApiError(403, "Forbidden", "")
            return {"Secret": secrets, "Cluster": members}.get(ref.kind, [])

        plane = SimpleNamespace(cluster=SimpleNamespace(list=answer, cancel=threading.Event()))
        monkeypatch.setattr(fleet, "opened_plane", lambda *_, **__: contextlib.nullcontext(plane))
        rows = [line.split(maxsplit=7) for line in cli("members", "list").out.splitlines()[1:]]
        return {row[0]: row[1:] for row in rows}, requests

    return of


def test_no_date_is_shown_unless_it_is_sure(listing):
    members = [
        *map(member, ("legacy", "bound", "opaque")),
        member("rotating", "Pull", agent("true", "2001-01-01T00:00:00Z")),
        member("lapsed", "Pull", agent("false", "2001-01-01T00:00:00Z")),
        member("stock", "Pull"),
    ]
    rows, _ = listing(
        members, [secret("legacy", LEGACY), secret("bound", {"exp": 4102444800}), secret("opaque", 1)]
    )
    assert {name: row[3:5] for name, row in rows.items()} == {
        "legacy": ["-", "never"],
        "bound": ["-", "2100-01-01"],
        "opaque": ["-", "unknown"],
        "rotating": ["v1.18.2", "auto-renewed"],
        "lapsed": ["v1.18.2", "expired:2001-01-01"],
        "stock": ["unknown", "unknown"],
    }


def test_a_viewer_sees_why_a_member_is_not_ready(listing):
    rows, _ = listing([member("east", status="False", reason="ClusterNotReachable", message="no\nroute")])
    assert rows == {
        "east": ["Push", "False", "v1.34.3", "-", "unknown", "-", "ClusterNotReachable: no route"]
    }


def test_many_members_take_no_more_requests_than_one(listing):
    names = [f"m{number}" for number in range(500)]
    rows, requests = listing(list(map(member, names)), [secret(name, LEGACY) for name in names])
    assert (len(rows), requests) == (500, ["Cluster", "Secret"])


def test_taints_are_shown_as_they_are_typed(listing):
    tainted = member("east")
    tainted["spec"]["taints"] = [
        {"key": "gpu", "value": "yes", "effect": "NoSchedule"},
        {"key": "old", "effect": "NoExecute"},
    ]
    assert listing([tainted])[0]["east"][5] == "gpu=yes:NoSchedule,old:NoExecute"
