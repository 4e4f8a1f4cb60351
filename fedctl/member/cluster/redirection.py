"""Giving pull members' agents another kubeconfig through the control plane, with no access to the members.

A Work has each agent overwrite its own Secret. An agent reads that only when it starts, and it exits as soon as it
cannot renew its Lease. So it comes up with the new kubeconfig once the control plane that it knows has stopped.
"""

import contextlib
from collections.abc import Callable, Collection
from datetime import UTC, datetime, timedelta

from fedctl.base.objects import Obj, Ref, annotation, dig, holds, name_of
from fedctl.base.parallel import map_at_once
from fedctl.cert import kubeconfig
from fedctl.cert.pki import authority_for_users, issue_pair
from fedctl.cert.table import Leaf
from fedctl.config.models.member import CLUSTER_NAMESPACE
from fedctl.kube.client import Cluster
from fedctl.kube.errors import WaitTimeoutError
from fedctl.kube.gate import Gate
from fedctl.kube.watch import wait_for
from fedctl.manifests import member as manifests
from fedctl.manifests.install import Install
from fedctl.member.cluster import works
from fedctl.member.cluster.agent_restart import namespace_of_agent, restart_agents
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.member.cluster.record import AGENT_NAMESPACE, validity_notes
from fedctl.plane.apply.leases import LEASES

_NAME = "fedctl-agent-kubeconfig"
_LIFETIME = timedelta(days=365)
_APPLYING_SECONDS = 30
_PROMPT_SECONDS, _WATCH_BACK_OFF_SECONDS = 2, 65
"""After several restarts of the API server, a connected agent waits up to a minute before it watches Works again."""
_WORKS, _BY_NAME = works.WORKS, f"metadata.name={_NAME}"


def has_own_identity(control_plane: Cluster, member: str) -> bool:
    """An agent that was deployed by hand may use any credential, and a certificate in its name would allow nothing."""
    return bool(_user_of(control_plane, member))


def _user_of(control_plane: Cluster, member: str) -> str:
    return manifests.user_in(control_plane.get(manifests.agent_binding(member)))


def _work(cluster: Obj, user: str, install: Install) -> Obj:
    """The agent's present key never leaves the member, so it gets a new one."""
    name = name_of(cluster)
    leaf = Leaf("agent", "ca", user, group=manifests.AGENT_GROUP)
    pair = issue_pair(leaf, authority_for_users(install.pki, install.state), _LIFETIME, [])
    rotation = install.state.rotation
    # Once the API server's certificate is from the CA that stays, an agent has no reason to trust the other.
    authorities = install.pki.trusted() if rotation and rotation.stage == "trust" else install.pki["ca.crt"]
    text = kubeconfig.kubeconfig(install.server, authorities, name, pair["agent.crt"], pair["agent.key"])
    secret = manifests.agent_kubeconfig(namespace_of_agent(cluster), text)
    secret["metadata"]["annotations"] = {"work.karmada.io/conflict-resolution": "overwrite"}
    if not annotation(cluster, AGENT_NAMESPACE):
        # It is karmadactl's, and must not come to look like fedctl's.
        del secret["metadata"]["labels"]
    return {
        "apiVersion": _WORKS.api_version,
        "kind": _WORKS.kind,
        "metadata": {
            "name": _NAME,
            "namespace": manifests.execution_space(name),
            "finalizers": [works.EXECUTION],
        },
        "spec": {"workload": {"manifests": [secret]}, "preserveResourcesOnDeletion": True},
    }


def withdraw(gate: Gate) -> None:
    left = gate.cluster.list(_WORKS, fields=_BY_NAME)
    works.drop_finalizers(gate, left)
    map_at_once(gate.delete, list(map(Ref.of, left)))


def redirect(gate: Gate, clusters: list[Obj], to: Install, *, connected: Collection[str] = ()) -> set[str]:
    """The members whose agents have taken the kubeconfig for `to`. `gate` leads to the control plane that they know.

    An agent that is known to be `connected` is restarted if it lags, and is given longer.
    """
    cluster, applied = gate.cluster, set[str]()
    map_at_once(
        lambda entry: gate.create_unless_there(_work(entry, _user_of(cluster, name_of(entry)), to)), clusters
    )

    def lagging(among: list[Obj], seconds: float) -> list[Obj]:
        def rest(found: list[Obj]) -> list[Obj]:
            applied.update(work["metadata"]["namespace"] for work in found if holds(work, "Applied"))
            return [entry for entry in among if manifests.execution_space(name_of(entry)) not in applied]

        await_works(lambda found: not rest(found), seconds)
        return rest([])

    def await_works(done: Callable[[list[Obj]], bool], seconds: float) -> None:
        with contextlib.suppress(WaitTimeoutError):
            wait_for(cluster, _WORKS, done, timeout=seconds, what="the agents", fields=_BY_NAME)

    def are_released(found: list[Obj]) -> bool:
        return not any(work["metadata"]["namespace"] in applied for work in found)

    if late := lagging([entry for entry in clusters if name_of(entry) in connected], _PROMPT_SECONDS):
        restart_agents(gate, late)
        lagging(late, _WATCH_BACK_OFF_SECONDS - _APPLYING_SECONDS)
    lagging(clusters, _APPLYING_SECONDS)
    # As the Work is deleted, the agent takes Karmada's marks off the Secret again.
    map_at_once(gate.delete, [_WORKS._replace(name=_NAME, namespace=namespace) for namespace in applied])
    await_works(are_released, _APPLYING_SECONDS)
    withdraw(gate)
    return {name_of(entry) for entry in clusters if manifests.execution_space(name_of(entry)) in applied}


def note_new_certificates(gate: Gate, members: set[str]) -> dict[str, str]:
    """For `members list`. `gate` leads to the control plane that they were redirected to. Returns the annotations."""
    now = datetime.now(UTC)
    notes = validity_notes(now, now + _LIFETIME)
    map_at_once(
        lambda name: gate.patch(cluster_ref(name), {"metadata": {"annotations": notes}}), sorted(members)
    )
    return notes


def await_agents(control_plane: Cluster, members: set[str], timeout: float | None) -> set[str]:
    """Those that renew a Lease here in that time. In copied data, a Cluster is Ready whether they do or not."""
    # An agent renews its leader's Lease every 2 s, and the member's own every 10 s.
    leaders = {manifests.agent_lease(name).name: name for name in members}
    at_first: dict[Ref, str] | None = None
    connected = set[str]()

    def member_of(lease: Ref) -> str:
        is_own = lease.namespace == CLUSTER_NAMESPACE and lease.name in members
        return lease.name if is_own else leaders.get(lease.name, "")

    def have_renewed(leases: list[Obj]) -> bool:
        nonlocal at_first
        renewals = {Ref.of(lease): dig(lease, "spec", "renewTime", default="") for lease in leases}
        at_first = renewals if at_first is None else at_first
        connected.update(member_of(ref) for ref, moment in renewals.items() if moment != at_first.get(ref))
        return members <= connected

    with contextlib.suppress(WaitTimeoutError):
        wait_for(
            control_plane,
            LEASES,
            have_renewed,
            timeout=timeout,
            what="the agents to connect",
            state=lambda: "",
        )
    return members & connected
