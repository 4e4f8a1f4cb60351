"""`fedctl members renew`: an administrator gives an agent the certificate that it cannot get by itself."""

from fedctl.base.advice import advised
from fedctl.base.errors import RefusedError
from fedctl.base.objects import dig
from fedctl.base.progress import Reporter
from fedctl.config.models.member import Member
from fedctl.kube.gate import Gate
from fedctl.member.cluster import membership
from fedctl.member.cluster.installed import find_agent
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.record import Intent
from fedctl.member.join import pull
from fedctl.member.join.bootstrap import find_entrance
from fedctl.member.join.push import Enrolment
from fedctl.member.join.registrar import AdminRegistrar


def _require_its_agent(plane: Plane, remote: Gate, member: Member) -> None:
    """With a wrong kubeconfig, a renewal must not put another cluster in the member's place."""
    name, known = member.name, plane.cluster.get(cluster_ref(member.name))
    if known is None:
        raise RefusedError(f"there is no member {name}", next_step=advised("members list"))
    if dig(known, "spec", "syncMode") != "Pull":
        raise RefusedError(
            f"{name} is a push member, which has no agent",
            next_step=advised(f"join {name} --cluster-kubeconfig FILE --replace"),
        )
    if dig(known, "spec", "id") != membership.identity_of(remote.cluster):
        raise RefusedError(
            f"the cluster at {remote.cluster.target.server} is not the member {name}",
            next_step=f"pass that member's kubeconfig; or, if it was rebuilt: {advised(f'invite {name} --replace')}",
        )
    if not find_agent(remote.cluster, member.agent.namespace).stored:
        raise RefusedError(
            f"fedctl did not install the agent of {name}",
            next_step=advised(f"invite {name} --replace"),
        )


def renew_agent(
    plane: Plane, remote: Gate, member: Member, timeout: float | None, reporter: Reporter
) -> Enrolment:
    _require_its_agent(plane, remote, member)
    registrar = AdminRegistrar(plane.cluster, *find_entrance(plane, reporter), timeout)
    with reporter.task("renew"):
        return pull.register(
            remote, registrar, member, Intent(timeout=timeout, new_certificate=True), reporter, "renew"
        )
