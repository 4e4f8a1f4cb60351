"""A federation whose nodes start with no image, from a registry that `images push` filled."""

import os
import shutil

import pytest

from tests.lab import images
from tests.support.enrolment import Line, assert_runs_a_deployment, ready_status
from tests.support.planes import Plane
from tests.support.registries import Registry, docker_config, log_in

SECRET = "registry-login"
ARCHITECTURE = {"x86_64": "amd64", "aarch64": "arm64"}[os.uname().machine]


def publish(registry, names, karmada_bin):
    built = [*images.kubernetes_images(), *images.karmada_images(karmada_bin)]
    programs = {image.names[0].rpartition("/")[2]: image.programs for image in built}
    for name in names:
        layer = images.root_file_system(programs[name.rpartition("/")[2]])
        registry.put_index(*registry.place_of(name), {ARCHITECTURE: [layer]})


@pytest.fixture
def registry(lab, fedctl, tmp_path_factory):
    """The source is gone, and so is the archive, by the time that a node pulls."""
    with Registry(tmp_path_factory.mktemp("public")) as public:
        origin = ("--private-image-registry", public.address)
        publish(public, fedctl("images", "list", *origin).stdout.split(), lab.karmada_bin)
        log_in(fedctl.home / ".docker", docker_config(public))
        fedctl("images", "save", "images.tar", *origin, "--arch", ARCHITECTURE, "--ca-file", public.ca_file)
    shutil.rmtree(public.folder)
    with Registry(tmp_path_factory.mktemp("private")) as private:
        log_in(fedctl.home / ".docker", docker_config(private))
        fedctl(
            "images", "push", "images.tar", "--to", f"{private.address}/karmada", "--ca-file", private.ca_file
        )
        (fedctl.home / "images.tar").unlink()
        yield private
    shutil.rmtree(private.folder)


@pytest.fixture
def bare_cluster(lab, registry):
    started = []

    def up(name, namespace):
        started.append(cluster := lab.up(name, preload=False))
        assert not [image for image in cluster.image_names() if "karmada" in image or "etcd" in image]
        cluster.trust_registry(registry.address, registry.ca_file)
        cluster.kubectl("create", "namespace", namespace)
        cluster.apply(registry.pull_secret(SECRET, namespace))
        return cluster

    yield up
    for cluster in started:
        cluster.down()


def pulled_by(cluster, prefix):
    return {name for name in cluster.image_names() if name.startswith(prefix) and "@" not in name}


def test_init_register_and_purge_need_only_the_private_registry(fedctl, registry, bare_cluster):
    prefix = f"{registry.address}/karmada"
    host = bare_cluster("offline-host", "karmada-system")
    plane = Plane(fedctl, host, karmada=True, namespace="karmada-system")
    installed = plane.install("--private-image-registry", prefix, "--image-pull-secrets", SECRET, timeout=600)
    running = {container["image"] for pod in plane.pods() for container in pod["spec"]["containers"]}
    assert len(running) == 8
    assert running == pulled_by(host, prefix)

    member = bare_cluster("offline-member", "karmada-system")
    fedctl(*Line.printed_in(installed.stdout).words, cluster=member, timeout=600)
    assert ready_status(plane.api, member.name) == "True"
    assert pulled_by(member, prefix) == {f"{prefix}/karmada-agent:{images.KARMADA_TAG}"}
    assert_runs_a_deployment(plane.api, member, member.name)

    # The Pod that deletes the data must pull its image with the Secret too.
    host.on_node(
        "ctr", "--namespace=k8s.io", "images", "remove", f"{prefix}/karmada-webhook:{images.KARMADA_TAG}"
    )
    assert "member" in host.on_node("find", plane.etcd_folder)
    plane.run("deinit", "--purge-data", "--keep-members", "--yes")
    assert host.on_node("find", plane.etcd_folder, "-type", "f", check=False) == ""
    assert plane.get("deployments,statefulsets")["items"] == []
    assert f"{prefix}/karmada-webhook:{images.KARMADA_TAG}" in pulled_by(host, prefix)
