"""What every transfer says about how far it has come."""

import contextlib
from collections.abc import Iterator

from fedctl.base.errors import FedctlError
from fedctl.base.progress import Reporter
from fedctl.registry.oci import Image, Manifest, in_mebibytes
from fedctl.registry.skopeo import Watcher


@contextlib.contextmanager
def leaving(state: str) -> Iterator[None]:
    """Adds the state left behind to an error that names none."""
    try:
        yield
    except FedctlError as error:
        error.left = error.left or state
        raise


def watcher(reporter: Reporter, image: Image, member: Manifest) -> Watcher:
    place = f"platform {image.members.index(member) + 1} of {len(image.members)}"
    size, count = in_mebibytes(sum(part["size"] for part in member.parts)), len(member.parts)

    def show(reached: int) -> None:
        reporter.detail(image.wanted.source.short, f"{place} ({size}), at blob {max(reached, 1)} of {count}")

    return show
