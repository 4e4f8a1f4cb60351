"""`--kube-image-mirror-country cn` alone, on empty nodes that reach only some registries."""

from dataclasses import replace

import pytest

from tests.lab import images
from tests.lab.slow_registry import SlowRegistry
from tests.lab.waiting import eventually
from tests.support.enrolment import Line, ready_status
from tests.support.planes import Plane

ALIYUN, SWR, ECR = (
    "registry.cn-hangzhou.aliyuncs.com",
    "swr.ap-southeast-1.myhuaweicloud.com",
    "public.ecr.aws",
)
MIRRORED = {
    "registry.k8s.io/": f"{ALIYUN}/google_containers/",
    "docker.io/karmada/": f"{SWR}/karmada/",
    "docker.io/library/": f"{ECR}/nginx/",
}
ADDONS = ("descheduler", "search", "metrics-adapter", "estimator")


def also_mirrored(image):
    pairs = [(name, *pair) for name in image.names for pair in MIRRORED.items() if name.startswith(pair[0])]
    return replace(image, names=[*image.names, *(name.replace(old, new) for name, old, new in pairs)])


@pytest.fixture(scope="module")
def registry(lab, tmp_path_factory):
    own = [
        image
        for image in images.karmada_images(lab.karmada_bin)
        if not any(name in image.names[0] for name in ADDONS)
    ]
    held = list(map(also_mirrored, [*images.kubernetes_images(), *own]))
    with SlowRegistry(tmp_path_factory.mktemp("registry"), held, megabits=4000) as server:
        yield server


@pytest.mark.parametrize(("answering", "chosen"), [((SWR, ECR), SWR), (("docker.io",), "docker.io")])
def test_the_flag_alone_gives_a_ready_pull_member(fedctl, lab, registry, answering, chosen):
    with lab.up("china-host", preload=False) as host, lab.up("china-member", preload=False) as member:
        for cluster in (host, member):
            registry.serve(cluster, only=(ALIYUN, *answering))
        installed = fedctl("init", "--kube-image-mirror-country=cn", cluster=host, timeout=600)
        assert f"Karmada's images come from {chosen}/karmada" in installed.stderr

        fedctl(
            *Line.printed_in(installed.stdout).words, "--cluster-name=shanghai", cluster=member, timeout=300
        )

        plane = Plane(fedctl, host, karmada=True, namespace="karmada-system")
        eventually(lambda: ready_status(plane.api, "shanghai") == "True")
        (agent,) = member.get("pods", "--namespace=karmada-system")["items"]
        assert agent["spec"]["containers"][0]["image"].startswith(f"{chosen}/karmada/karmada-agent:")
        assert fedctl("init", cluster=host).stdout.startswith("Nothing to change.")
