"""A control plane's container images: listing them, and copying them through an archive or directly."""

import contextlib
from collections.abc import Iterator, Sequence
from datetime import timedelta
from typing import TYPE_CHECKING, NamedTuple

from fedctl.api.configuring import Typed
from fedctl.api.results import Report
from fedctl.base.errors import InputError
from fedctl.base.files import user_path
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.config.models.config import Config
    from fedctl.config.releases import Release
    from fedctl.registry.load import Loaded
    from fedctl.registry.oci import Image
    from fedctl.registry.skopeo import Skopeo

_DEFAULT_ARCHITECTURES = ("amd64",)


class Access(NamedTuple):
    """How registries are reached."""

    ca_files: Sequence[str]
    insecure_hosts: Sequence[str]
    timeout: timedelta

    @contextlib.contextmanager
    def skopeo(self) -> Iterator["Skopeo"]:
        from fedctl.registry.access import Trust
        from fedctl.registry.skopeo import open_skopeo

        with open_skopeo(Trust(self.ca_files, self.insecure_hosts), self.timeout) as skopeo:
            yield skopeo


def _chosen(typed: Typed, file: str, reporter: Reporter) -> "tuple[Config, Release]":
    from fedctl.config.load.init_file import gather
    from fedctl.config.releases import DEFAULT_RELEASE, release_of
    from fedctl.manifests import images

    verdict = gather(typed, file)
    if problems := verdict.wrong_values + verdict.conflicts:
        raise InputError.of(problems)
    release = release_of(verdict.config.karmada_version or DEFAULT_RELEASE.karmada)
    for note in images.notes(verdict.config, release):
        reporter.note(note)
    return verdict.config, release


def _registry(text: str) -> str:
    from fedctl.config.models import values
    from fedctl.registry.names import names_a_host

    if "@" in text:
        raise InputError("--to cannot hold a user or a password", next_step="log in with `docker login`")
    try:
        registry = values.registry(text)
    except ValueError as error:
        raise InputError(f"--to: {error}") from None
    if not names_a_host(registry.partition("/")[0]):
        raise InputError(
            f"--to: {registry!r} names no host, so the images would go to Docker Hub",
            next_step=f"use the host's full name or its port; for Docker Hub, write docker.io/{registry}",
        )
    return registry


def _as_json(image: "Image") -> Obj:
    return {
        "source": str(image.wanted.source),
        "digest": image.top.digest,
        "architectures": image.architectures,
        "bytes": sum(image.blob_sizes.values()),
    }


def _loaded(loaded: "list[Loaded]", registry: str, reporter: Reporter) -> Report[None]:
    for image, target, _ in loaded:
        if not image.wanted.follows_registry:
            reporter.note(
                f"{image.wanted.source} was named by a setting of its own: for init, set that to {target}"
            )
    images = [{"name": str(target), "action": action} | _as_json(image) for image, target, action in loaded]
    return Report({"registry": registry, "images": images}, None)


def list_images(typed: Typed, config_file: str, reporter: Reporter) -> Report[None]:
    from fedctl.manifests import images

    return Report({"images": images.all_images(*_chosen(typed, config_file, reporter))}, None)


def save_images(
    file: str,
    typed: Typed,
    config_file: str,
    architectures: Sequence[str],
    access: Access,
    reporter: Reporter,
) -> Report[str]:
    """The detail is the archive's size, for people."""
    from fedctl.registry.archive import FORMAT
    from fedctl.registry.names import wanted_images
    from fedctl.registry.oci import in_mebibytes, parse_architectures
    from fedctl.registry.save import save

    path, wanted = user_path(file), wanted_images(*_chosen(typed, config_file, reporter))
    platforms = parse_architectures(architectures or _DEFAULT_ARCHITECTURES)
    with access.skopeo() as skopeo:
        saved = save(skopeo, wanted, platforms, path, reporter)
    facts = {"file": str(path), "format": FORMAT, "bytes": saved.size, "sha256": saved.sha256}
    return Report(facts | {"images": list(map(_as_json, saved.images))}, in_mebibytes(saved.size))


def push_images(
    file: str, to: str, sha256: str, access: Access, reporter: Reporter, *, drop_architectures: bool
) -> Report[None]:
    from fedctl.registry.load import Loader

    registry = _registry(to)
    with access.skopeo() as skopeo:
        return _loaded(
            Loader(skopeo, registry, drop_architectures, reporter).push(user_path(file), sha256),
            registry,
            reporter,
        )


def mirror_images(
    to: str,
    typed: Typed,
    config_file: str,
    architectures: Sequence[str],
    access: Access,
    reporter: Reporter,
    *,
    drop_architectures: bool,
) -> Report[None]:
    from fedctl.registry.load import Loader
    from fedctl.registry.names import wanted_images
    from fedctl.registry.oci import parse_architectures

    registry, wanted = _registry(to), wanted_images(*_chosen(typed, config_file, reporter))
    platforms = parse_architectures(architectures or _DEFAULT_ARCHITECTURES)
    with access.skopeo() as skopeo:
        return _loaded(
            Loader(skopeo, registry, drop_architectures, reporter).mirror(wanted, platforms),
            registry,
            reporter,
        )
