"""Restarting pull members' agents through Karmada's cluster proxy, where that reaches them.

Left alone, an agent reads a new kubeconfig only after it has crashed, and the kubelet waits longer after each crash.
"""

from datetime import UTC, datetime

from fedctl.base import invocation, progress
from fedctl.base.objects import Obj, Ref, annotation, name_of
from fedctl.check.rollout import wait_for_rollout
from fedctl.config.components import KARMADA_NAMESPACE
from fedctl.kube.gate import Gate
from fedctl.manifests import member as manifests
from fedctl.member.cluster import proxy
from fedctl.member.cluster.record import AGENT_NAMESPACE
from fedctl.plane.apply import leases

_ANSWER_SECONDS = 5
_ROLLOUT_SECONDS = 30


def namespace_of_agent(member: Obj) -> str:
    return annotation(member, AGENT_NAMESPACE) or KARMADA_NAMESPACE


def restart_agents(gate: Gate, members: list[Obj]) -> None:
    """As `kubectl rollout restart` does, so an old Pod stays until a new one runs. A failure only costs time."""
    namespaces = {name_of(member): namespace_of_agent(member) for member in members}
    now = {"kubectl.kubernetes.io/restartedAt": datetime.now(UTC).isoformat()}

    def restart(member: proxy.ProxiedMember) -> None:
        remote, ref = (
            gate.to(member),
            Ref("apps/v1", "Deployment", manifests.AGENT, namespaces[member.member]),
        )
        if (agent := member.get(ref)) is None:
            return
        earlier = leases.candidates(remote, agent)
        remote.patch(ref, {"spec": {"template": {"metadata": {"annotations": now}}}})
        wait_for_rollout(
            remote, member.get(ref) or agent, invocation.at_most(_ROLLOUT_SECONDS), progress.ignore
        )
        if lease := leases.in_use(gate.cluster, manifests.agent_lease(member.member).name):
            leases.pass_on(remote, agent, earlier, lambda: gate.cluster, Ref.of(lease))

    if members:
        progress.tell("restarting the agents that the cluster proxy reaches")
        proxy.ask_each(gate.cluster, members, restart, _ANSWER_SECONDS)
