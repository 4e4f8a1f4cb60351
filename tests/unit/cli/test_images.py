import json

import pytest

from tests.unit.samples import EXTERNAL, keyless_install_of, workloads_of

CHINA = "registry.cn-hangzhou.aliyuncs.com/google_containers"
PRIVATE = "--private-image-registry=reg.test/all"
KUBE = ("etcd:3.6.6-0", "kube-apiserver:v1.35.2", "kube-controller-manager:v1.35.2")
KARMADA = ("aggregated-apiserver", "scheduler", "controller-manager", "webhook", "agent")
KARMADA += ("descheduler", "search", "metrics-adapter", "scheduler-estimator")


@pytest.mark.parametrize(
    ("flags", "kube", "karmada", "note"),
    [
        ("", "registry.k8s.io", "docker.io/karmada", ""),
        (f"{PRIVATE}/", "reg.test/all", "reg.test/all", ""),
        ("--kube-image-mirror-country=CN", CHINA, "docker.io/karmada", "and then Docker Hub"),
        (f"--kube-image-mirror-country=cn {PRIVATE}", CHINA, "reg.test/all", "beats"),
        (f"--kube-image-mirror-country=global {PRIVATE}", "registry.k8s.io", "reg.test/all", "beats"),
        (
            f"--kube-image-registry=kube.test --kube-image-mirror-country=cn {PRIVATE}",
            "kube.test",
            "reg.test/all",
            "--kube-image-registry beats",
        ),
    ],
)
def test_registry_precedence(cli, flags, kube, karmada, note):
    result = cli("images", "list", *flags.split())
    expected = [f"{kube}/{name}" for name in KUBE] + [f"{karmada}/karmada-{name}:v1.18.2" for name in KARMADA]
    expected.append(
        f"{'docker.io/library' if karmada == 'docker.io/karmada' else karmada}/nginx:1.30.0-alpine"
    )
    assert (result.code, sorted(result.out.splitlines())) == (0, sorted(expected))
    assert note in result.err if note else result.err == ""


def test_a_components_own_image_beats_every_registry(cli):
    listed = cli(
        "images", "list", PRIVATE, "--etcd-image=own.test/e:1", "--karmada-webhook-image=own.test/w:1"
    )
    assert [line for line in listed.out.split() if "reg.test" not in line] == ["own.test/e:1", "own.test/w:1"]


def test_karmadas_default_image_typed_out_still_moves_to_the_private_registry(cli):
    typed_out = "--karmada-webhook-image=docker.io/karmada/karmada-webhook:v1.18.2"
    assert cli("images", "list", PRIVATE, typed_out) == cli("images", "list", PRIVATE)


def test_the_kubernetes_tag_leaves_etcd_alone(cli):
    listed = cli("images", "list", "--kube-image-tag=v1.34.1").out.split()
    assert {line.rpartition("/")[2] for line in listed if "k8s.io" in line} == {
        name.replace("v1.35.2", "v1.34.1") for name in KUBE
    }


@pytest.mark.parametrize("flags", [PRIVATE, f"{PRIVATE} {EXTERNAL}"])
def test_the_list_has_all_that_init_deploys(cli, flags):
    pods = [entry["spec"]["template"]["spec"] for entry in workloads_of(keyless_install_of(flags)).values()]
    listed = json.loads(cli("-o", "json", "images", "list", *flags.split()).out)["images"]
    assert {container["image"] for pod in pods for container in pod["containers"]} < set(listed)
    assert len(listed) == len((*KUBE, *KARMADA, "nginx"))


def test_bad_settings_list_nothing(cli):
    result = cli("images", "list", "--kube-image-mirror-country=us", "--etcd-replicas=3")
    assert (result.code, result.out) == (2, "")
    assert result.err.startswith("Error: 2 problems")
