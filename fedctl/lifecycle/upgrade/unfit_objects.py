"""Stored objects that the CRDs of an untested release would reject, or cut fields from."""

from collections.abc import Iterator

from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj, Ref, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.check.checks import Finding, Problem
from fedctl.check.untested import schemas_of
from fedctl.kube.client import Cluster
from fedctl.lifecycle.upgrade.removed_values import CHECK
from fedctl.manifests.install import Install
from fedctl.plane.access import admin
from fedctl.plane.store import crds_of
from fedctl.workloads.preview.schema import Schema

_MOST_SHOWN = 20


def misfits(obj: Obj, old: Obj, new: Obj) -> Iterator[str]:
    """`old` and `new` are schemas. What the old one objects to is no news."""
    content = {key: value for key, value in obj.items() if key != "metadata"}
    known = set(Schema(old).problems(content, is_whole=True))
    for at, text in Schema(new).problems(Schema(new).with_defaults(content), is_whole=True):
        if (at, text) not in known:
            yield f"{Ref.of(obj)}: {'.'.join(map(str, at))}: {text}"


def _of_kind(control_plane: Cluster, old: Obj, new: Obj) -> list[str]:
    spec = old["spec"]
    version = next(entry["name"] for entry in spec["versions"] if entry["storage"])
    before, after = schemas_of(old)[version], schemas_of(new).get(version, {})
    objects = control_plane.list(Ref(f"{spec['group']}/{version}", spec["names"]["kind"]))
    return [line for obj in objects for line in misfits(obj, before, after)]


def findings(host: Cluster, install: Install, brought: list[Obj]) -> list[Finding]:
    new = {name_of(crd): crd for crd in brought}
    pairs = [(old, new[name_of(old)]) for old in crds_of(install) if name_of(old) in new]
    try:
        with admin.connect(host, install, Reporter()) as control_plane:
            lines = [
                line
                for found in map_at_once(lambda pair: _of_kind(control_plane, *pair), pairs)
                for line in found
            ]
    except CancelledError:
        raise
    except FedctlError as error:
        return [Finding(CHECK, Problem(f"not checked: {error.cause}", error.next_step or ""))]
    more = [f"and {len(lines) - _MOST_SHOWN:,} more"] * (len(lines) > _MOST_SHOWN)
    cause = "stored objects do not fit the new CRDs, which would reject them or drop those fields"
    fix = "change those objects and the files that they come from, as the release's upgrade notes say"
    return [Finding(CHECK, Problem(cause, fix, [*lines[:_MOST_SHOWN], *more]))] if lines else []
