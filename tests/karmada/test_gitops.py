"""A control plane that only `kubectl apply -k` has installed and changed."""

from tests.support.enrolment import Line, assert_runs_a_deployment
from tests.support.gitops import install_edit_and_go_back
from tests.support.planes import Plane


def test_applying_the_export_gives_a_control_plane_that_takes_a_member(fedctl, lab):
    with lab.up("gitops") as host, lab.up("east") as member:
        plane = Plane(fedctl, host, karmada=True)
        api = install_edit_and_go_back(plane)
        plane.run("status", "--wait")
        fedctl(
            *Line.printed_in(
                fedctl("token", "create", "--print-register-command", cluster=host).stdout
            ).words,
            cluster=member,
        )
        assert_runs_a_deployment(api, member, "east")
