"""Into a private registry, from an archive or from other registries."""

import contextlib
from collections.abc import Callable, Sequence
from contextlib import AbstractContextManager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

from fedctl.base.errors import RefusedError
from fedctl.base.progress import Reporter
from fedctl.registry import archive
from fedctl.registry.blobs import Blobs
from fedctl.registry.failures import AbsentError, DeniedError
from fedctl.registry.names import Name, Wanted
from fedctl.registry.oci import Image, Manifest, in_mebibytes
from fedctl.registry.skopeo import Skopeo
from fedctl.registry.source import look_up
from fedctl.registry.stages import leaving, watcher

_UNTOUCHED = "nothing was pushed"
_VERIFYING, _COMPARING = "verify archive", "compare"

_Origin = Callable[[Image, Manifest], AbstractContextManager[Name | Path]]


class Loaded(NamedTuple):
    image: Image
    target: Name
    action: str
    """One of pushed, replaced and unchanged."""


@dataclass(frozen=True)
class Loader:
    skopeo: Skopeo
    registry: str
    may_drop_architectures: bool
    reporter: Reporter

    def push(self, path: Path, sha256: str = "") -> list[Loaded]:
        def show(done: int) -> None:
            # In steps, or a log would get a line for every chunk.
            self.reporter.detail(_VERIFYING, in_mebibytes(done - done % 2**27))

        blobs = self._blobs
        with leaving(_UNTOUCHED), self.reporter.task(_VERIFYING):
            images = archive.unpack(path, blobs, show, sha256)
        return self._load(images, lambda _, member: blobs.laid_out(member))

    def mirror(self, wanted: Sequence[Wanted], architectures: Sequence[str]) -> list[Loaded]:
        with leaving(_UNTOUCHED):
            images = look_up(self.skopeo, wanted, architectures, self.reporter)
        return self._load(
            images, lambda image, member: contextlib.nullcontext(image.wanted.source.at(member.digest))
        )

    @property
    def _blobs(self) -> Blobs:
        return Blobs(self.skopeo.scratch / "blobs")

    def _load(self, images: Sequence[Image], origin: _Origin) -> list[Loaded]:
        with leaving(_UNTOUCHED), self.reporter.task(_COMPARING):
            plan = [self._compare(image) for image in images]
        due = [step for step in plan if step.action != "unchanged"]
        for done, step in enumerate(due, len(plan) - len(due)):
            state = f"{done} of {len(plan)} images are in {self.registry}; a rerun sends only what is missing"
            with leaving(state), self.reporter.task(step.image.wanted.source.short):
                self._send(step.image, step.target.to_write, origin)
        return plan

    def _compare(self, image: Image) -> Loaded:
        target = image.wanted.source.under(self.registry)
        self.reporter.detail(_COMPARING, str(target))
        try:
            present = self.skopeo.manifest(target.to_write)
        except (AbsentError, DeniedError):
            # Many registries deny a repository that does not exist yet. A wrong login fails the first write.
            return Loaded(image, target, "pushed")
        if present.digest == image.top.digest:
            return Loaded(image, target, "unchanged")
        lost = sorted(set(self.skopeo.architectures(target, present)) - set(image.architectures))
        if lost and not self.may_drop_architectures:
            raise RefusedError(
                f"{target} serves {', '.join(lost)} now, and such nodes could no longer pull it",
                next_step=f"take the images with --arch {','.join(sorted([*lost, *image.architectures]))}, "
                "or add --drop-architectures",
            )
        return Loaded(image, target, "replaced")

    def _send(self, image: Image, target: Name, origin: _Origin) -> None:
        """The tag comes last, so that it never points at half an image."""
        for member in image.members:
            place = target.at(member.digest) if image.top.is_index else target
            with origin(image, member) as source:
                self.skopeo.copy(source, place, watcher(self.reporter, image, member))
        if image.top.is_index:
            with self._blobs.laid_out(image.top) as source:
                self.skopeo.copy(source, target, lambda _: None)
