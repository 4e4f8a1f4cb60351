"""Let a control plane's certificates run out for real."""

import time
from datetime import UTC, datetime


def let_certificates_lapse(plane):
    plane.run("certs", "renew", "--cert-validity-period=2m")
    first = plane.run("certs", "check", "--output=json", check=False).json()["certificates"][0]
    time.sleep(max(0, (datetime.fromisoformat(first["expires"]) - datetime.now(UTC)).total_seconds() + 2))
    # Open connections would hide the expiry from the API server until its next start.
    plane.kubectl("delete", "pods", "--selector=app=karmada-apiserver")
    assert plane.api.run("get", "clusters", "--request-timeout=5s", check=False).returncode
    assert plane.run("certs", "check", check=False).returncode == 1
