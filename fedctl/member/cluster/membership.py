"""Whether a cluster is new to the federation, a member already, rebuilt, or after another's name."""

from typing import Literal

from fedctl.base.advice import advised
from fedctl.base.errors import RefusedError
from fedctl.base.objects import Obj, Ref, dig, holds, name_of
from fedctl.config.models.member import Member
from fedctl.config.models.urls import is_loopback
from fedctl.kube.client import Cluster
from fedctl.plane.access.mistaken import is_control_plane

MembershipStatus = Literal["new", "same", "rebuilt"]


def leave_command(cluster: Obj, *flags: str) -> str:
    verb = "unregister" if dig(cluster, "spec", "syncMode") == "Pull" else "unjoin"
    return advised(verb, name_of(cluster), *flags)


def identity_of(cluster: Cluster) -> str:
    """As Karmada has it: the UID of the cluster's kube-system."""
    return str(dig(cluster.get(Ref("v1", "Namespace", "kube-system")), "metadata", "uid"))


def refuse_a_control_plane(cluster: Cluster) -> None:
    if is_control_plane(cluster):
        raise _refusal(
            f"{cluster.target.server} is a Karmada control plane, not a cluster that can be a member",
            "pass the member's own kubeconfig and context",
        )


def _refusal(cause: str, next_step: str) -> RefusedError:
    return RefusedError(cause, next_step=next_step)


def judge(
    members: list[Obj], member: Member, identity: str, server: str, *, replace: bool
) -> tuple[MembershipStatus, Obj | None]:
    """The membership status, and the Cluster of that name. `server` is where the operator reaches the cluster."""
    name = member.name
    known = next((obj for obj in members if name_of(obj) == name), None)
    twin = next((obj for obj in members if dig(obj, "spec", "id") == identity and obj is not known), None)
    if twin:
        raise _refusal(
            f"this cluster is a member already, under the name {name_of(twin)}",
            f"use that name, or remove that member first: {leave_command(twin)}",
        )
    if known is None:
        return "new", None
    if known["metadata"].get("deletionTimestamp"):
        raise _refusal(f"the member {name} is leaving", f"finish that first: {leave_command(known)}")
    endpoint = dig(known, "spec", "apiEndpoint", default="")
    at_same_address = endpoint in (member.endpoint, server) and not is_loopback(endpoint)
    same = dig(known, "spec", "id") == identity
    if not same and holds(known, "Ready") and not at_same_address:
        raise _refusal(
            f"the name {name} is taken by another cluster, which is Ready at {endpoint}",
            "choose another name. If that one was destroyed just now, wait a minute until it is no longer "
            "Ready, and pass --replace",
        )
    if (mode := dig(known, "spec", "syncMode")) != member.mode:
        raise _refusal(
            f"{name} is a member in {mode} mode, and a mode cannot change in place",
            f"remove the member first: {leave_command(known, '--keep-workloads')}. Policies then need "
            "conflictResolution: Overwrite to take its workloads back",
        )
    if not (same or replace):
        evidence = "at the same address" if at_same_address else "and the member is not Ready"
        raise _refusal(
            f"it looks as if the member {name} was rebuilt: this cluster has another identity, {evidence}",
            "pass --replace to put this cluster in its place and send it its workloads; or choose another name",
        )
    return ("same" if same else "rebuilt"), known
