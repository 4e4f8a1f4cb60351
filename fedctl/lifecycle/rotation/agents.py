"""Giving pull members' agents the kubeconfig of a rotation's present stage.

After `trust`, an agent gets both CAs and a certificate from the new one. Unless fedctl can restart it, it loads
them when the API server's certificate changes, since it exits once it cannot connect. After `reissue`, it
gets the new CA alone.
"""

from fedctl.base import invocation, progress
from fedctl.base.advice import advised
from fedctl.base.objects import Obj, annotation, dig, holds, name_of
from fedctl.config.components import AGGREGATED_API_SERVER
from fedctl.config.models.state import Rotation
from fedctl.config.phases import phase_of
from fedctl.lifecycle.rotation.loose_ends import LooseEnd, how_to_renew
from fedctl.member.cluster import redirection
from fedctl.member.cluster.agent_restart import restart_agents
from fedctl.member.cluster.lookup import list_members
from fedctl.member.cluster.record import CREDENTIAL_BEGINS
from fedctl.plane import operations
from fedctl.plane.apply.run import Run

_RENEWAL_SECONDS = 4
"""A running agent renews its Lease within this time."""
_RESTART_SECONDS = 330
"""An agent exits at each pause of the API, and after several restarts the kubelet waits five minutes for the next."""


def members_of(run: Run) -> list[Obj]:
    if phase_of(AGGREGATED_API_SERVER) in run.options.skipped:
        return []
    return list_members(run.control_plane().cluster)


def _waiting(run: Run, rotation: Rotation) -> list[Obj]:
    """A member that has registered again since it took the kubeconfig needs another."""
    return [
        member
        for member in members_of(run)
        if dig(member, "spec", "syncMode") == "Pull"
        and rotation.delivered.get(name_of(member)) != annotation(member, CREDENTIAL_BEGINS)
    ]


def deliver(run: Run, rotation: Rotation) -> None:
    gate = run.control_plane()
    able = [m for m in _waiting(run, rotation) if redirection.has_own_identity(gate.cluster, name_of(m))]
    if not able:
        return
    # A killed run may have left a Work with the kubeconfig of an earlier stage.
    redirection.withdraw(gate)
    expected = {
        name_of(member) for member in able if holds(member, "Ready") or name_of(member) in rotation.reached
    }
    progress.tell(f"waiting for {len(expected)} of {len(able)} agents to connect")
    connected = redirection.await_agents(gate.cluster, expected, invocation.at_most(_RENEWAL_SECONDS))
    if late := expected - connected:
        restart_agents(gate, [member for member in able if name_of(member) in late])
        connected |= redirection.await_agents(gate.cluster, late, invocation.wait_limit(_RESTART_SECONDS))
    # Recorded first, since an abort must go back to every agent that may have taken it.
    rotation = rotation.replace(reached=tuple(sorted({*rotation.reached, *connected})))
    run.record(rotation=rotation)
    taken = redirection.redirect(gate, able, run.install, connected=connected)
    noted = redirection.note_new_certificates(gate, taken)[CREDENTIAL_BEGINS]
    run.record(
        rotation=rotation.replace(
            delivered=rotation.delivered | dict.fromkeys(taken, noted),
            reached=tuple(sorted({*rotation.reached, *taken})),
        )
    )
    restart_agents(gate, [member for member in able if name_of(member) in taken])


def left_behind(run: Run, rotation: Rotation) -> list[LooseEnd]:
    """An abort does no harm to an agent that the rotation never reached."""
    cluster, found = run.control_plane().cluster, []
    for member in _waiting(run, rotation):
        name = name_of(member)
        if rotation.is_abort and name not in rotation.reached:
            continue
        if not redirection.has_own_identity(cluster, name):
            cause, step = (
                "its agent was deployed by hand, so fedctl cannot give it a kubeconfig",
                how_to_renew(member),
            )
        elif rotation.stage == "trust":
            resume = operations.ABORT_ROTATION if rotation.is_abort else operations.ROTATE_CA
            cause, step = "its agent is offline, and would be cut off", f"once it is back: {advised(resume)}"
        else:
            cause, step = (
                "its agent has not connected since the API server's certificate changed",
                how_to_renew(member),
            )
        found.append(LooseEnd(f"member {name}", cause, step))
    return found
