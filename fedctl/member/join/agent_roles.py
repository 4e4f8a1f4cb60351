"""Giving an agent its namespaces and roles in the control plane."""

from fedctl.base.objects import Obj
from fedctl.base.parallel import map_at_once
from fedctl.config.models.member import CLUSTER_NAMESPACE, Member
from fedctl.kube.gate import Gate
from fedctl.manifests import member as manifests
from fedctl.member.cluster import credentials


def _ensure_namespaces(gate: Gate, member: Member) -> None:
    for name in dict.fromkeys(
        [CLUSTER_NAMESPACE, member.cluster_namespace, manifests.execution_space(member.name)]
    ):
        credentials.ensure_namespace(gate, manifests.namespace(name, in_control_plane=True))


def grant_roles(gate: Gate, member: Member, user: str, owner: Obj | None, *, invited: str = "") -> None:
    """With the Cluster as their owner, the roles are deleted with the member, and its certificate is worth nothing."""
    _ensure_namespaces(gate, member)
    roles = manifests.agent_roles(member.name, member.cluster_namespace, user, owner=owner, invited=invited)
    for is_binding in (False, True):
        gate.ensure_all(obj for obj in roles if obj["kind"].endswith("Binding") == is_binding)


def reserve_name(gate: Gate, member: Member, user: str) -> None:
    """With a token, which may create roles and never change one. The member filter gives them their owner."""
    _ensure_namespaces(gate, member)
    roles = manifests.agent_roles(member.name, member.cluster_namespace, user)
    for kinds in (("ClusterRole", "Role"), ("ClusterRoleBinding",), ("RoleBinding",)):
        map_at_once(gate.create_unless_there, [obj for obj in roles if obj["kind"] in kinds])
