"""What a NoExecute taint will do, which is often nothing, and sometimes too much."""

from collections.abc import Iterator

from fedctl.base.objects import Obj, dig
from fedctl.base.text import some_of
from fedctl.kube.errors import ApiError
from fedctl.manifests.control_plane import FAILOVER_POLICY
from fedctl.member.cluster import controller_manager, membership
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.taints import taint_text
from fedctl.workloads import bindings
from fedctl.workloads.scheduler.forecast import forecast
from fedctl.workloads.selectors import tolerates


def _tolerates_for_ever(binding: Obj, taint: Obj) -> bool:
    tolerations = dig(binding, "spec", "placement", "clusterTolerations", default=[])
    return any(tolerates(entry, taint) and "tolerationSeconds" not in entry for entry in tolerations)


def _effects(plane: Plane, names: list[str], taint: Obj) -> Iterator[str]:
    every = bindings.list_bindings(plane.cluster)
    there = [
        binding
        for binding in every
        if bindings.shares_of(binding).keys() & set(names) and "placement" in binding["spec"]
    ]
    evicted = [binding for binding in there if not _tolerates_for_ever(binding, taint)]
    if there and not evicted:
        yield f"{taint_text(taint)} will evict nothing: every workload on {some_of(names)} tolerates it"
    others = [
        member for member in membership.list_members(plane.cluster) if member["metadata"]["name"] not in names
    ]
    if stranded := [
        str(bindings.object_of(binding)) for binding in evicted if forecast(binding, others, every).reason
    ]:
        yield (
            f"no other member can take {some_of(stranded)}, so Karmada will delete the only copy; "
            f"`fedctl drain {names[0]}` would keep it"
        )


def warnings(plane: Plane, names: list[str], taint: Obj) -> list[str]:
    arguments = controller_manager.arguments_in(plane)
    instead = f"to move workloads now: fedctl drain {names[0]}"
    if arguments and not controller_manager.evicts(arguments):
        return [f"{taint_text(taint)} will evict nothing, because failover is off; {instead}"]
    try:
        if arguments or plane.cluster.get(FAILOVER_POLICY):
            return list(_effects(plane, names, taint))
    except ApiError:
        pass  # Permission to change Clusters is enough to taint one.
    return [
        f"{taint_text(taint)} will evict nothing unless failover is on, which it is not by default; {instead}"
    ]
