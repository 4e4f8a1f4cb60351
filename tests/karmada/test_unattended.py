"""Certificates of ten minutes, and nobody at the keyboard. UNATTENDED_MINUTES says for how long."""

import os
import time

import pytest

from fedctl.cert import pem
from fedctl.kube.auth.kubeconfig import parse_target
from tests.lab.waiting import eventually
from tests.support import buckets, scheduled
from tests.support.buckets import BUCKET
from tests.support.enrolment import secret_value
from tests.support.federation import await_health, with_two_members
from tests.support.planes import Plane

# By then the first certificates of the control plane and of the agent have expired.
MINUTES = int(os.environ.get("UNATTENDED_MINUTES", "12"))
KEPT = 2
SCHEDULES = {
    "renewal": "* * * * *",
    "backup": "*/3 * * * *",
    "drill": "1-59/8 * * * *",
    "defrag": "2-59/8 * * * *",
}

pytestmark = pytest.mark.timeout(MINUTES * 60 + 1200)


def agents_certificate(member):
    text = secret_value(member, "karmada-system", "karmada-kubeconfig", "karmada-kubeconfig")
    return pem.load_certificate(parse_target(text, "the agent's kubeconfig").cert_pem)


def test_the_federation_outlives_its_certificates_and_keeps_its_backups(fedctl, lab, tmp_path):
    with buckets.seaweedfs(tmp_path, lab.desk_ip) as bucket, lab.up("unattended") as host:
        plane = Plane(fedctl, host, karmada=True)
        flags, key = scheduled.prepare(plane, bucket)
        flags += [f"--{task}-schedule={schedule}" for task, schedule in SCHEDULES.items()]
        flags += ["--cert-validity-period=10m", f"--backup-keep={KEPT}"]
        with with_two_members(
            lab, plane, *flags, registering=["--cert-expiration-seconds=600"]
        ) as federation:
            pulling, first = federation.members[0], plane.pki()["apiserver.crt"]
            agents_first = agents_certificate(pulling)

            time.sleep(MINUTES * 60)

            for task in SCHEDULES:
                plane.kubectl("patch", "cronjob", f"fedctl-{task}", "--patch", '{"spec": {"suspend": true}}')
            eventually(
                lambda: not any(job["status"].get("active") for job in plane.get("jobs")["items"]), 300, 2
            )
            status = plane.run("status", "--output=json", check=False).json()
            print(status["maintenance"], pulling.kubectl("get", "pods", "-n", "karmada-system"))
            assert {
                entry["task"]: (bool(entry["lastSuccess"]), entry["failing"])
                for entry in status["maintenance"]
            } == dict.fromkeys(SCHEDULES, (True, False))
            assert plane.pki()["apiserver.crt"] != first
            assert agents_certificate(pulling).not_valid_after_utc > agents_first.not_valid_after_utc
            # An agent that had run into the end of its certificate would have exited with an error.
            (agent,) = pulling.get("pods", "-n", "karmada-system")["items"]
            assert agent["status"]["containerStatuses"][0]["lastState"]["terminated"]["exitCode"] == 0
            assert [member["credential"]["expiry"] for member in status["members"]] == ["rotating", "never"]

            plane.kubeconfig.write_text(plane.run("kubeconfig").stdout)
            await_health(plane)
            federation.assert_propagates("afterwards")

        (fedctl.home / "key").write_text(str(key))
        kept = bucket.keys("plane-")
        assert len(kept) == KEPT
        for name in kept:
            plane.run("restore", "--drill", f"s3://{BUCKET}/{name}", "--identity=key", env=bucket.env)
