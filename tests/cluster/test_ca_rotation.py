"""Rotating the CAs of a real etcd, API server and kube-controller-manager."""

from dataclasses import replace
from datetime import timedelta

import pytest

from fedctl.cert import issue, pem
from tests.lab.waiting import eventually
from tests.support.credentials import answer_to, long_lived_token, next_steps, run_step, target_in, with_token
from tests.support.fixes import follow, next_line
from tests.support.killing import kill_once_it_says
from tests.support.planes import WITHOUT_KARMADA, Plane

ROTATE = ("certs", "rotate-ca", *WITHOUT_KARMADA)
NO_ELECTION = "--kube-controller-manager-extra-args=--leader-elect=false"


def own_ca(home, name, lifetime=timedelta(days=400)):
    authority = issue.new_authority(name, issue.new_key("RSA-2048"), lifetime)
    (home / f"{name}.crt").write_text(pem.certificate_text(authority.certificate))
    (home / f"{name}.key").write_text(pem.key_text(authority.key))
    return f"--ca-cert-file={name}.crt", f"--ca-key-file={name}.key"


def masters_credential(plane):
    keys = plane.pki()
    usual = target_in(plane.kubeconfig.read_text())
    return replace(usual, cert_pem=keys["karmada.crt"], key_pem=keys["karmada.key"])


def test_a_rotation_to_the_users_ca_stops_at_what_depends_on_the_old_one_and_then_ends_it(fedctl, host):
    with Plane(fedctl, host) as plane:
        plane.install(NO_ELECTION)
        plane.api.kubectl(
            "create", "clusterrolebinding", "left-behind", "--clusterrole=cluster-admin", "--user=x"
        )
        stored_token, before, versions = long_lived_token(plane.api, "robot"), plane.pki(), plane.versions()
        old = [
            masters_credential(plane),
            target_in(plane.kubeconfig.read_text()),
            with_token(plane, stored_token()),
        ]
        plane.run("backup", "before.tar.gz")
        supplied = own_ca(fedctl.home, "company")
        assert "ClusterRoleBinding left-behind" in next_steps(
            plane.run(*ROTATE, *supplied, "--dry-run").stdout
        )
        assert (plane.run(*ROTATE, check=False).returncode, plane.versions()) == (3, versions)

        plane.run(*ROTATE, *supplied, "--until=trust", timeout=400)
        handed_out = target_in(plane.run("kubeconfig").stdout)
        assert list(map(answer_to, [*old, handed_out])) == [200] * 4
        assert plane.run("encryption", "rotate", check=False).returncode == 3

        stopped = plane.run(*ROTATE, "--yes", check=False, timeout=400)
        assert (stopped.returncode, list(next_steps(stopped.stderr))) == (3, ["Secret default/robot"]), (
            stopped
        )
        run_step(fedctl, next_steps(stopped.stderr)["Secret default/robot"])
        new_token = with_token(plane, stored_token())
        finished = plane.run(*ROTATE, timeout=400)

        assert list(map(answer_to, [*old, handed_out, new_token])) == [401, 401, 401, 200, 200]
        after = plane.pki()
        assert after.keys() == before.keys()
        assert {name for name in after if after[name] == before[name]} == {"admin.group", "encryption.json"}
        assert after["ca.crt"] == (fedctl.home / "company.crt").read_text()
        published = plane.api.get("configmap", "extension-apiserver-authentication", "-n", "kube-system")[
            "data"
        ]
        assert published["client-ca-file"] == after["ca.crt"]
        assert published["requestheader-client-ca-file"] == after["front-proxy-ca.crt"]
        steps, storage_key = next_steps(finished.stdout), "the key that encrypts Secrets"
        # As printed, it would start Karmada's programs too.
        run_step(fedctl, " ".join([steps.pop(storage_key), *WITHOUT_KARMADA]))
        for step in steps.values():
            run_step(fedctl, step)
        assert (len(steps), list(next_steps(plane.run(*ROTATE, "--dry-run").stdout))) == (2, [storage_key])
        assert (
            "before a CA rotation"
            in plane.run("restore", "before.tar.gz", "--dry-run", *WITHOUT_KARMADA).stderr
        )


@pytest.mark.parametrize("stage", ["trust", "reissue"])
def test_an_abort_brings_the_old_keys_back_even_if_it_is_killed(fedctl, host, stage):
    with Plane(fedctl, host) as plane:
        plane.install(NO_ELECTION)
        before, old = plane.pki(), target_in(plane.kubeconfig.read_text())
        plane.run(*ROTATE, f"--until={stage}", "--yes", timeout=400)
        new = target_in(plane.kubeconfig.read_text())
        abort = (*ROTATE, "--abort", "--namespace", plane.namespace)
        kill_once_it_says("stage drop", fedctl.start(*abort, cluster=host))

        refused = plane.run(*ROTATE, "--yes", check=False)
        follow(next_line(refused), fedctl, host, *WITHOUT_KARMADA)

        lasting = [name for name in before if name.endswith(("ca.crt", "ca.key")) or name.startswith("sa.")]
        assert [plane.pki()[name] for name in lasting] == [before[name] for name in lasting]
        assert (plane.pki().keys(), answer_to(old), answer_to(new)) == (before.keys(), 200, 401)
        assert not plane.state().keys() & {"rotation", "retiredAuthorities"}
        plane.api.kubectl("get", "namespaces")


def test_a_ca_that_has_expired_is_rotated_as_a_renewal_advises(fedctl, host):
    with Plane(fedctl, host) as plane:
        plane.install(NO_ELECTION, *own_ca(fedctl.home, "brief", timedelta(seconds=90)))
        plane.api.kubectl("create", "configmap", "kept")
        eventually(lambda: plane.run("certs", "check", check=False).returncode, 120, 2)
        refused = plane.run("certs", "renew", *WITHOUT_KARMADA, check=False)
        follow(next_line(refused), fedctl, host, *WITHOUT_KARMADA, "--yes")
        plane.api.get("configmap", "kept")
        plane.run("certs", "check")


def test_an_empty_dir_is_left_first_and_an_older_install_gets_a_kubeconfig_that_can_be_revoked(fedctl, host):
    with Plane(fedctl, host, storage="emptyDir") as plane:
        plane.install(NO_ELECTION, "--revocable-admin=false")
        masters = target_in(plane.kubeconfig.read_text())
        move_the_data = next_line(plane.run(*ROTATE, "--yes", check=False))
        follow(
            move_the_data,
            fedctl,
            host,
            *WITHOUT_KARMADA,
            "--yes",
            FILE="b.tar.gz",
            **{"/var/lib/karmada-etcd": plane.etcd_folder},
        )

        first, second = next_line(plane.run("kubeconfig", "--revoke", check=False)).split(", then ")
        follow(first, fedctl, host, *WITHOUT_KARMADA)
        assert answer_to(masters) == 200
        follow(second, fedctl, host, *WITHOUT_KARMADA, "--yes")

        assert answer_to(masters) == 401
        plane.run("kubeconfig", "--revoke")
