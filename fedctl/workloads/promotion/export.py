"""A promotion as files for Git."""

from collections.abc import Iterator
from pathlib import Path

from fedctl.base.documents import dump_yaml, read_bytes
from fedctl.base.errors import RefusedError
from fedctl.base.files import write_private
from fedctl.base.objects import Obj, Ref
from fedctl.base.text import some_of
from fedctl.workloads.promotion.plan import Plan
from fedctl.workloads.promotion.policies import short_name


def is_secret(obj: Obj) -> bool:
    return Ref.of(obj)[:2] == ("v1", "Secret")


def _texts(plan: Plan, *, with_secrets: bool) -> Iterator[tuple[str, str]]:
    """kubectl applies a directory in the order of its names, so what has no namespace comes first."""
    taken = set()
    for objects in (
        *([namespace] for namespace in plan.namespaces),
        *(entry.to_create for entry in plan.entries),
    ):
        if kept := [obj for obj in objects if with_secrets or not is_secret(obj)]:
            ref = Ref.of(objects[-1])
            name = short_name(ref, is_taken=short_name(ref) in taken)
            taken.add(name)
            yield f"{ref.namespace or '00'}.{name}.yaml", dump_yaml(*kept, as_blocks=True)


def export(plan: Plan, directory: Path, *, with_secrets: bool, dry_run: bool) -> list[Path]:
    """A Secret without its data would be a different Secret, so then only its policy is written."""
    files = {directory / name: text.encode() for name, text in _texts(plan, with_secrets=with_secrets)}
    if edited := [path.name for path, data in files.items() if path.exists() and read_bytes(path) != data]:
        raise RefusedError(
            f"{directory} has another {some_of(edited)}",
            next_step="move that away, or choose another directory",
        )
    for path, data in files.items() if not dry_run else ():
        write_private(path, data)
    return list(files)
