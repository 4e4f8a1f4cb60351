"""Image names, with karmadactl's precedence among the registry settings."""

from collections.abc import Iterator

from fedctl.config.components import ADDONS, COMPONENTS, SIDECARS, WEBHOOK, Component
from fedctl.config.models.config import Config, Images
from fedctl.config.models.workload import ImageChoice
from fedctl.config.releases import (
    KARMADA_REGISTRY,
    KUBE_MIRRORS,
    NGINX_REGISTRY,
    NGINX_TAG,
    REGISTRIES_FOR_CHINA,
    Release,
)


def kube_registry(images: Images) -> str:
    mirror = KUBE_MIRRORS.get(images.kube_image_mirror_country)
    return images.kube_image_registry or mirror or images.private_registry.registry or KUBE_MIRRORS["global"]


def karmada_image(name: str, private_registry: str, version: str, chosen: str = "") -> str:
    # karmadactl cannot tell its default from the same name typed out, and moves both to the registry.
    if chosen and chosen != f"{KARMADA_REGISTRY}/{name}:{version}":
        return chosen
    return f"{private_registry or KARMADA_REGISTRY}/{name}:{version}"


def image_of(component: Component, config: Config, release: Release) -> str:
    images = config.images
    settings: ImageChoice = config.at(component.setting)
    if component.origin == "karmada":
        usual = karmada_image(
            component.program.rpartition("/")[2],
            images.karmada_registry,
            release.karmada,
            settings.image,
        )
    elif component.origin == "nginx":
        registry = images.private_registry.registry or images.nginx_image_registry or NGINX_REGISTRY
        usual = settings.image or f"{registry}/nginx:{NGINX_TAG}"
    elif component.origin == "etcd":
        usual = settings.image or f"{kube_registry(images)}/etcd:{release.etcd}"
    else:
        tag = images.kube_image_tag or release.kubernetes
        usual = settings.image or f"{kube_registry(images)}/{component.program}:{tag}"
    if settings.image:
        return usual
    repository, _, tag = usual.rpartition(":")
    return f"{settings.repository or repository}:{settings.tag or tag}"


def helper_image(config: Config, release: Release) -> str:
    """Karmada's images have a shell, and a site that runs the control plane has them already."""
    return config.images.helper_image or image_of(WEBHOOK, config, release)


def all_images(config: Config, release: Release) -> list[str]:
    """The add-ons' too, which a closed site may want later, and etcd's, whose etcdctl tries an external one."""
    images = [
        image_of(component, config, release) for component in (*COMPONENTS, *SIDECARS.values(), *ADDONS)
    ]
    agent = karmada_image("karmada-agent", config.images.karmada_registry, release.karmada)
    own = filter(None, [config.images.fedctl_image])
    return list(dict.fromkeys([*images, agent, helper_image(config, release), *own]))


def notes(config: Config, release: Release) -> Iterator[str]:
    """Where images come from, when that may surprise."""
    images = config.images
    flag = "--kube-image-registry" if images.kube_image_registry else "--kube-image-mirror-country"
    if not (images.kube_image_registry or images.kube_image_mirror_country):
        return
    if images.private_registry.registry:
        yield f"{flag} beats --private-image-registry: etcd and Kubernetes images come from {kube_registry(images)}"
    elif images.looks_for_mirrors:
        if not images.karmada_image_registry:
            mirror = REGISTRIES_FOR_CHINA["karmada"][0]
            yield f"a first install tries {mirror} for Karmada's images on the host, and then Docker Hub"
    elif kube_registry(images) != KUBE_MIRRORS["global"] and any(
        image_of(component, config, release).startswith(f"{KARMADA_REGISTRY}/")
        for component in config.running
    ):
        yield (
            f"{flag} covers only the etcd and Kubernetes images. Karmada's own images still come from "
            f"Docker Hub ({KARMADA_REGISTRY}) unless --private-image-registry is set"
        )
