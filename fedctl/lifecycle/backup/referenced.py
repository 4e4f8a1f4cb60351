"""The user's own Secrets and ConfigMaps that the settings refer to. A control plane cannot start without them."""

from collections.abc import Iterable

from fedctl.base.objects import Obj, Ref, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.manifests.install import Install
from fedctl.manifests.maintenance import users_objects

CONTENT = ("type", "data", "binaryData")
# They are the user's, so they must not count as objects that fedctl manages and may delete.
_MANAGER = "fedctl-restore"


def _without_origin(obj: Obj) -> Obj:
    """Labels, annotations and owners tie an object to the tools of the host that it came from."""
    content = {key: obj[key] for key in CONTENT if key in obj}
    return {"apiVersion": "v1", "kind": obj["kind"], "metadata": {"name": name_of(obj)}} | content


def collect(host: Cluster, install: Install, reporter: Reporter) -> list[Obj]:
    wanted = users_objects(install)
    found = map_at_once(lambda ref: host.get(ref), list(wanted))
    for (ref, is_optional), obj in zip(wanted.items(), found, strict=True):
        if obj is None and not is_optional:
            reporter.warn(f"the settings refer to the {ref}, which does not exist, so the backup lacks it")
    return [_without_origin(obj) for obj in found if obj]


def in_namespace(saved: Iterable[Obj], namespace: str) -> list[Obj]:
    return [obj | {"metadata": {"name": name_of(obj), "namespace": namespace}} for obj in saved]


def needed_by(install: Install, saved: Iterable[Obj]) -> list[Obj]:
    """Flags given to a restore may have dropped the setting that referred to one."""
    wanted = users_objects(install)
    return [obj for obj in in_namespace(saved, install.namespace) if Ref.of(obj) in wanted]


def put_back(gate: Gate, objects: Iterable[Obj], reporter: Reporter) -> None:
    """One that exists may hold the only copy of a newer key, so it is never overwritten."""
    for obj in objects:
        if (live := gate.cluster.get(Ref.of(obj))) is None:
            gate.create(obj, manager=_MANAGER)
        elif _without_origin(live) != _without_origin(obj):
            reporter.warn(
                f"the {Ref.of(obj)} differs from its copy in the backup, and stays as it is; "
                "to get the backup's, delete it before you restore"
            )
