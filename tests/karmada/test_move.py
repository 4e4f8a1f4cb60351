"""Moving a federation to another host, with a pull and a push member."""

import pytest

from tests.support.enrolment import Line, secret_value
from tests.support.federation import await_health
from tests.support.moving import on_host, writing_through_a_move

pytestmark = pytest.mark.timeout(1800)


def test_members_follow_a_move_and_an_offline_one_is_named_and_comes_back(lab, plane, federation):
    pulling = federation.members[0]
    plane.init("--encrypt-secrets")
    with lab.up("new-host") as new_host, lab.up("offline") as offline:
        plane.fedctl(*plane.line.words, cluster=offline)
        offline.kubectl("-n", "karmada-system", "scale", "deployment/karmada-agent", "--replicas=0")
        moved = on_host(plane, new_host)

        with writing_through_a_move(plane, moved) as pause:
            result = plane.run(
                "move",
                "--to-kubeconfig",
                new_host.kubeconfig,
                "--yes",
                "--output=json",
                check=False,
                timeout=900,
            )
        print(f"no write for {pause():.1f} s; the move took {result.seconds:.0f} s")

        assert result.returncode == 1, result
        assert (result.json()["connected"], list(result.json()["leftBehind"])) == (["pulling"], ["offline"])
        assert plane.kubectl("get", "pods", "--output=name") == ""
        assert result.json()["server"] in secret_value(pulling, "karmada-system", *["karmada-kubeconfig"] * 2)
        marks = pulling.get("secret", "karmada-kubeconfig", "-n", "karmada-system")["metadata"]["labels"]
        assert "karmada.io/managed" not in marks
        federation.assert_propagates("moved")

        printed = plane.fedctl("token", "create", "--print-register-command", cluster=new_host).stdout
        plane.fedctl(*Line.printed_in(printed).words, "--replace", cluster=offline)
        await_health(moved)
        federation.assert_undisturbed()
