"""A pull member that is offline when its certificate expires."""

import time
from datetime import UTC, datetime

import pytest

from tests.lab.waiting import eventually
from tests.support.enrolment import Line, assert_runs_a_deployment
from tests.support.fixes import follow, next_line
from tests.support.planes import Plane

pytestmark = pytest.mark.timeout(1200)


def test_it_is_named_as_expired_and_comes_back_with_the_one_command_that_status_prints(fedctl, lab):
    with lab.up("signing") as host, lab.up("east") as member:
        plane, signing = (
            Plane(fedctl, host, karmada=True),
            "--kube-controller-manager-extra-args=--cluster-signing-duration=",
        )
        # The signer shortens any request to this, where a request itself is for ten minutes at least.
        line = Line.printed_in(plane.install(f"{signing}100s").stdout)
        fedctl(
            *line.words,
            "--karmada-agent-extra-args=--cert-rotation-remaining-time-threshold=0.01",
            cluster=member,
        )
        member.kubectl("-n", "karmada-system", "scale", "deployment/karmada-agent", "--replicas=0")
        plane.init(f"{signing}8760h")
        expires = plane.api.get("cluster", "east")["metadata"]["annotations"]["fedctl.io/credential-expires"]
        time.sleep(max((datetime.fromisoformat(expires) - datetime.now(UTC)).total_seconds(), 0))

        eventually(lambda: "expired" in fedctl("members", "list", cluster=host).stdout, 120, 2)
        wrong = fedctl(
            "members", "renew", "east", "--cluster-kubeconfig", host.kubeconfig, cluster=host, check=False
        )
        assert (wrong.returncode, "is not the member east" in wrong.stderr) == (3, True), wrong
        follow(next_line(plane.run("status", check=False)), fedctl, host, FILE=str(member.kubeconfig))

        assert "auto-renewed" in fedctl("members", "list", cluster=host).stdout
        assert_runs_a_deployment(plane.api, member, "east")
