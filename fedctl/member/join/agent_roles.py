"""Giving an agent its namespaces and roles in the control plane."""

from fedctl.base.objects import Obj
from fedctl.config.models.member import CLUSTER_NAMESPACE, Member
from fedctl.kube.gate import Gate
from fedctl.manifests import member as manifests
from fedctl.member.cluster import credentials, record


def grant_roles(gate: Gate, member: Member, owner: Obj | None) -> None:
    """With the Cluster as their owner, the roles are deleted with the member, and its certificate is worth nothing."""
    names = dict.fromkeys(
        [CLUSTER_NAMESPACE, member.cluster_namespace, manifests.execution_space(member.name)]
    )
    for name in names:
        credentials.ensure_namespace(gate, manifests.namespace(name, in_control_plane=True))
    roles = manifests.agent_roles(member.name, member.cluster_namespace)
    for obj in roles:
        obj["metadata"]["ownerReferences"] = [record.owner_reference(owner)] if owner else []
    for is_binding in (False, True):
        gate.ensure_all(obj for obj in roles if obj["kind"].endswith("Binding") == is_binding)
