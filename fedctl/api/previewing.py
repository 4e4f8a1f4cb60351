"""What a change of policies or templates would do to the members."""

from collections.abc import Sequence
from os import PathLike
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_plane
from fedctl.base.errors import InputError
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.workloads.preview.result import Preview


@checked
def preview(
    files: str | PathLike[str] | Sequence[str | PathLike[str]],
    host: Host = CURRENT_CONTEXT,
    *,
    namespace: str = "",
    recursive: bool = False,
    delete: bool = False,
    reporter: Reporter | None = None,
) -> "Preview":
    """It only reads. A loss is a result, not an error."""
    from fedctl.workloads.preview import previewing
    from fedctl.workloads.preview.files import manifests_in

    reporter, paths = reporter or Reporter(), [files] if isinstance(files, str | PathLike) else files
    if not paths:
        raise InputError("name the manifests with -f FILE, -f DIR or -f -")
    manifests = manifests_in(list(map(str, paths)), is_recursive=recursive)
    with opened_plane(host, reporter, changes=False) as plane, reporter.reading():
        return previewing.preview(plane, manifests, namespace, deletes=delete)
