"""What `members list` can know of a certificate that the agent renews by itself."""

from datetime import UTC, datetime, timedelta

import pytest

from fedctl.base.objects import encode
from fedctl.cert.pem import load_certificate
from fedctl.cert.pki import issue_pair
from fedctl.cert.table import ADMIN, leaf
from fedctl.member.cluster import record
from fedctl.member.cluster.roster import certificate_expiry
from tests.unit.samples import install_of

NOW = datetime.now(UTC)


def stamp(days):
    return f"{NOW + timedelta(days=days):%Y-%m-%dT%H:%M:%SZ}"


def member(registered, silent_since=None):
    """In days from now. Its first certificate was for 360."""
    notes = {
        record.CERT_ROTATION: "true",
        record.CREDENTIAL_BEGINS: stamp(registered),
        record.CREDENTIAL_EXPIRES: stamp(registered + 360),
    }
    ready = {
        "type": "Ready",
        "status": "True" if silent_since is None else "Unknown",
        "lastTransitionTime": stamp(silent_since or 0),
    }
    return {"metadata": {"name": "east", "annotations": notes}, "status": {"conditions": [ready]}}


def requests(*entries):
    made = [
        {
            "metadata": {"name": f"east-{n}", "creationTimestamp": stamp(days)},
            "status": {"certificate": encode(text)},
        }
        for n, (days, text) in enumerate(entries)
    ]
    return {"system:karmada:agent:east": made}


@pytest.mark.parametrize(
    ("cluster", "expected"),
    [
        (member(-1000), ("rotating", None, "")),
        (member(-100, silent_since=-50), ("fixed", stamp(260), "")),
        (member(-400, silent_since=-300), ("fixed", stamp(-40), "")),
        (member(-1000, silent_since=-50), ("rotating", None, "")),
        (member(-1000, silent_since=-100), ("unknown", None, "maybe-expired")),
    ],
    ids=[
        "online",
        "offline",
        "expired while offline",
        "renewed since, and briefly offline",
        "and long offline",
    ],
)
def test_a_date_is_given_only_if_the_agent_cannot_have_renewed_it(cluster, expected):
    assert certificate_expiry(cluster)[:3] == expected


def test_the_agents_last_signed_request_gives_the_date_and_an_unsigned_one_is_named():
    signed = issue_pair(leaf(ADMIN), install_of().pki.authority(), timedelta(days=3), [])[f"{ADMIN}.crt"]
    kind, date, *_ = certificate_expiry(member(-1000, silent_since=-0.01), requests((-0.02, signed)))
    assert (kind, date) == ("fixed", f"{load_certificate(signed).not_valid_after_utc:%Y-%m-%dT%H:%M:%SZ}")
    assert certificate_expiry(member(-200), requests((-0.02, signed), (-0.01, ""))) == (
        "unknown",
        None,
        "renewal-stuck",
        "east-1",
    )
    assert certificate_expiry(member(-200), requests((-0.02, ""), (-0.01, signed))).kind == "rotating"
    assert certificate_expiry(member(-0.1), requests((-0.5, ""))).kind == "rotating"
