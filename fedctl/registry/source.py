"""Finding images in the registries that they come from."""

from collections.abc import Sequence

from fedctl.base.errors import RefusedError
from fedctl.base.progress import Reporter
from fedctl.registry.names import Wanted
from fedctl.registry.oci import EVERY_ARCHITECTURE, Image, MalformedError, linux_architectures
from fedctl.registry.skopeo import Skopeo

_TASK = "look up"


def look_up(
    skopeo: Skopeo, wanted: Sequence[Wanted], architectures: Sequence[str], reporter: Reporter
) -> list[Image]:
    """All of them before any is copied, so that a missing one costs seconds and a moving tag does no harm."""
    images = []
    with reporter.task(_TASK):
        for each in wanted:
            reporter.detail(_TASK, str(each.source))
            images.append(_find(skopeo, each, architectures))
    return images


def _find(skopeo: Skopeo, wanted: Wanted, architectures: Sequence[str]) -> Image:
    name = wanted.source
    top = skopeo.manifest(name)
    offered = skopeo.architectures(name, top)
    if missing := [each for each in architectures if each not in (*offered, EVERY_ARCHITECTURE)]:
        raise RefusedError(
            f"{name} is not built for {', '.join(missing)}; it has {', '.join(offered) or 'no Linux image'}",
            next_step="choose among those with --arch",
        )
    if not top.is_index:
        return Image(wanted, top, [top], offered)
    # A narrower index would have another digest than the one that the name pins.
    top = top if name.digest else top.narrowed(architectures)
    members = [skopeo.manifest(name.at(part["digest"])) for part in top.parts]
    if any(member.is_index for member in members):
        raise MalformedError(f"{name} is an index of indexes, which fedctl does not copy")
    return Image(wanted, top, members, linux_architectures(top.platforms))
