"""`fedctl invite`: an agent's roles, a signing request for its name, and a token that may approve only that request.

No certificate exists until the token is used, and Kubernetes signs a request once.
"""

import secrets
from datetime import UTC, datetime, timedelta

from fedctl.base import invocation
from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.objects import Obj, Ref, dig, encode, name_of
from fedctl.base.progress import Reporter
from fedctl.cert import issue, pem
from fedctl.cert.request import REQUESTS, SHORTEST_SECONDS, SIGNER, request_object, signing_request
from fedctl.config.models.member import Member
from fedctl.kube.auth.target import Target
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.paths import path_of
from fedctl.kube.watch import poll
from fedctl.manifests import member as manifests
from fedctl.member.cluster import membership, record
from fedctl.member.cluster.lookup import cluster_ref
from fedctl.member.cluster.plane import Plane
from fedctl.member.join import invitation_file
from fedctl.member.join.agent_roles import grant_roles
from fedctl.member.join.bootstrap import find_entrance
from fedctl.member.join.invitation_file import InvitationFile
from fedctl.member.join.registrar import agent_defaults, new_user

_INVITED = "fedctl:invited"
"""Karmada approves an administrator's request for an agent at once, unless it names a second group."""
_GRACE = timedelta(seconds=75)
"""The API server accepts a token for a minute past its end, and remembers its answer for ten seconds."""
_SHORTEST, _LONGEST = timedelta(minutes=12), timedelta(hours=24)
"""A token lasts at least ten minutes, and Kubernetes deletes an unapproved request after a day."""


def check_lifetime(lifetime: timedelta) -> None:
    if not _SHORTEST <= lifetime <= _LONGEST:
        raise InputError("--ttl: an invitation lasts from 12m to 24h")


def _require_vacant(known: Obj | None, *, replace: bool) -> None:
    if known and dig(known, "spec", "syncMode") != "Pull":
        raise RefusedError(
            f"{name_of(known)} is a push member, and an invitation admits a pull member",
            next_step=f"choose another name, or remove that member first: {membership.leave_command(known)}",
        )
    if known and not replace:
        raise RefusedError(
            f"{name_of(known)} is a member already, and whoever has the invitation could take its place",
            next_step="choose another name; or, to let it register again: "
            f"{advised(f'invite {name_of(known)} --replace')}",
        )


def _token_of(control_plane: Cluster, account: Obj, lifetime: timedelta) -> str:
    body = {"spec": {"expirationSeconds": int((lifetime - _GRACE).total_seconds())}}
    answer = control_plane.request("POST", f"{path_of(Ref.of(account))}/token", body=body)
    return str(answer.json()["status"]["token"])


def _await_usable(control_plane: Cluster, token: str, request: Ref) -> None:
    """The API server learns of new roles from a cache of its own."""
    own = control_plane.target
    target = Target(
        own.server,
        own.ca_pem,
        token=token,
        insecure=own.insecure,
        tls_server_name=own.tls_server_name,
        proxy_url=own.proxy_url,
    )
    with Cluster(target, control_plane.name, control_plane.cancel) as holder:
        poll(
            holder,
            lambda: holder.get(request),
            timeout=invocation.wait_limit(40),
            what="the invitation to take effect",
        )


def invite(
    plane: Plane, gate: Gate, member: Member, lifetime: timedelta, reporter: Reporter, *, replace: bool
) -> InvitationFile | None:
    """It ends any earlier invitation for that name. None in a dry run."""
    cluster, name = gate.cluster, member.name
    known, entrance = cluster.get(cluster_ref(name)), find_entrance(plane, reporter)
    _require_vacant(known, replace=replace)
    member = record.settled(member, known)
    for earlier in cluster.list(REQUESTS, labels=f"{manifests.INVITATION_FOR}={name}"):
        gate.delete(Ref.of(earlier))
    defaults, key = agent_defaults(cluster), pem.key_text(issue.new_key())
    user = new_user(name, key, defaults)
    # The member's present agent keeps its roles until the invited one has registered.
    present = manifests.user_in(known and cluster.get(manifests.agent_binding(name)))
    grant_roles(gate, member, present, known, invited=user)
    text, _ = signing_request(user, manifests.AGENT_GROUP, key, also_in=_INVITED)
    request = gate.create(
        request_object(
            f"invitation-{secrets.token_hex(4)}",
            text,
            SHORTEST_SECONDS,
            manifests.OWNER | {manifests.INVITATION_FOR: name},
        )
    )
    owner = {field: request[field] for field in ("apiVersion", "kind")} | {
        field: request["metadata"].get(field) for field in ("name", "uid")
    }
    account, *_ = [
        gate.create(obj | {"metadata": obj["metadata"] | {"ownerReferences": [owner]}})
        for obj in manifests.invitation(name, name_of(request), SIGNER)
    ]
    if gate.dry_run:
        return None
    token = _token_of(cluster, account, lifetime)
    expires = datetime.now(UTC).replace(microsecond=0) + lifetime
    _await_usable(cluster, token, Ref.of(request))
    return InvitationFile.model_validate(
        {
            "apiVersion": invitation_file.API_VERSION,
            "kind": invitation_file.KIND,
            "member": name,
            "clusterNamespace": member.cluster_namespace,
            "server": entrance.server,
            "expires": expires,
            "agentDefaults": defaults,
            "request": name_of(request),
            "certificateAuthorityData": encode(entrance.authority),
            "token": token,
            "keyData": encode(key),
        }
    )
