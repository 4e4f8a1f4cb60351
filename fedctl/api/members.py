"""Adding a member cluster, in push or pull mode."""

import contextlib
import dataclasses
from collections.abc import Mapping, Sequence
from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Any, TypeAlias

from fedctl.api.arguments import checked
from fedctl.api.calls import CURRENT_CONTEXT, Host, as_one_command, opened_plane
from fedctl.base.changes import Change, real_changes
from fedctl.base.errors import InputError
from fedctl.base.objects import Obj, dig, holds
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.config.models.member import Member
    from fedctl.member.join.invitation_file import InvitationFile
    from fedctl.member.join.push import Enrolment

MemberSettings: TypeAlias = "Mapping[str, Any] | Member | None"
"""An entry of a fleet file. The command line passes the Member that it has made of its flags."""

_OWN_ARGUMENTS = ("name", "mode", "kubeconfig", "context")


@dataclasses.dataclass(frozen=True)
class Membership:
    name: str
    mode: str
    standing: str
    """new, same or rebuilt: what the cluster was to the control plane before."""
    ready: bool
    endpoint: str | None
    kubernetes_version: str | None
    changes: list[Change]

    def as_json(self) -> Obj:
        return {
            "name": self.name,
            "mode": self.mode,
            "standing": self.standing,
            "ready": self.ready,
            "endpoint": self.endpoint,
            "kubernetesVersion": self.kubernetes_version,
            "changes": [change.as_json() for change in self.changes],
        }


def membership_of(enrolment: "Enrolment", changes: list[Change]) -> Membership:
    cluster, member = enrolment.cluster, enrolment.member
    return Membership(
        member.name,
        member.mode,
        enrolment.standing,
        holds(cluster, "Ready"),
        dig(cluster, "spec", "apiEndpoint"),
        dig(cluster, "status", "kubernetesVersion"),
        real_changes(changes),
    )


def member_of(name: str, mode: str, settings: MemberSettings) -> "Member":
    from pydantic import ValidationError

    from fedctl.config.load.validation import explain
    from fedctl.config.models.member import Member

    if isinstance(settings, Member):
        return settings
    if misplaced := [key for key in _OWN_ARGUMENTS if key in (settings or {})]:
        raise InputError(
            f"settings: {', '.join(misplaced)} cannot be set here; the function's arguments decide that"
        )
    try:
        return Member.model_validate({**(settings or {}), "name": name, "mode": mode})
    except ValidationError as failure:
        problems = [f"{'.'.join(map(str, entry['loc']))}: {explain(entry)}" for entry in failure.errors()]
        raise InputError.of(problems) from None


@checked
def join(
    name: str,
    host: Host = CURRENT_CONTEXT,
    settings: MemberSettings = None,
    *,
    member_kubeconfig: str = "",
    member_context: str = "",
    replace: bool = False,
    timeout: float | None = 120,
    dry_run: bool = False,
    as_user: str = "",
    as_groups: Sequence[str] = (),
    as_uid: str = "",
    reporter: Reporter | None = None,
) -> Membership:
    """Push mode. `host` may also name the control plane's own kubeconfig."""
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster.plane import open_plane
    from fedctl.member.cluster.record import Intent
    from fedctl.member.join import push

    reporter = reporter or Reporter()
    with as_one_command(reporter), contextlib.ExitStack() as stack:
        if problems := join_problems(host, member_kubeconfig or member_context, as_user, as_groups or as_uid):
            raise InputError.of(problems)
        member = member_of(name, "Push", settings)
        member_target = load_target(member_kubeconfig, member_context)
        plane_target = load_target(host.kubeconfig, host.context)
        if not (member.endpoint or member_target.server.startswith("https://")):
            raise InputError(f"the control plane would send its token in the clear to {member_target.server}")
        plane = stack.enter_context(open_plane(plane_target, reporter, host.namespace))
        control_plane = plane.cluster
        if as_user:
            acting = dataclasses.replace(
                control_plane.target, as_user=as_user, as_groups=tuple(as_groups), as_uid=as_uid
            )
            control_plane = stack.enter_context(Cluster(acting, control_plane.name))
        gate, remote = (
            Gate(control_plane, dry_run=dry_run),
            stack.enter_context(Cluster(member_target, f"member {name}")),
        )
        enrolment = push.join(
            gate, plane.host, gate.to(remote), member, Intent(replace, timeout=timeout), reporter
        )
    return membership_of(enrolment, gate.changes)


def join_problems(host: Host, names_member: str, as_user: str, more_identity: object) -> list[str]:
    problems = []
    if not (host.kubeconfig or host.context or names_member):
        problems.append("say which cluster is to join, with --cluster-kubeconfig or --cluster-context")
    if more_identity and not as_user:
        problems.append("--karmada-as-group and --karmada-as-uid need --karmada-as")
    return problems


def register_problems(address: str, token: str, hashes: Sequence[str], *, unpinned: bool) -> list[str]:
    from fedctl.member.join.discovery import read_invitation

    read_invitation(address, token, hashes, problems := list[str](), unpinned=unpinned)
    return problems


@checked
def register(
    address: str = "",
    token: str = "",
    ca_cert_hashes: str | Sequence[str] = (),
    settings: MemberSettings = None,
    *,
    name: str = "",
    member_kubeconfig: str = "",
    member_context: str = "",
    replace: bool = False,
    timeout: float | None = 300,
    discovery_timeout: float | None = None,
    skip_ca_verification: bool = False,
    invitation: str | Path = "",
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Membership:
    """Pull mode. Without a `name`, the member keeps its agent's, or takes that of its context's cluster.

    The file of an `invitation` takes the place of the address, the token, the hashes and the name.
    """
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.kube.gate import Gate
    from fedctl.member.cluster.membership import identity_of
    from fedctl.member.cluster.record import Intent
    from fedctl.member.join import invitation_file, pull
    from fedctl.member.join.discovery import read_invitation
    from fedctl.member.join.invited import InvitedRegistrar
    from fedctl.member.join.registrar import TokenRegistrar

    reporter, problems = reporter or Reporter(), list[str]()
    with as_one_command(reporter), contextlib.ExitStack() as stack:
        hashes = [ca_cert_hashes] if isinstance(ca_cert_hashes, str) else ca_cert_hashes
        line = read_invitation(
            address, token, hashes, [] if invitation else problems, unpinned=skip_ca_verification
        )
        if invitation and (address or token or hashes or skip_ca_verification or discovery_timeout):
            problems.append("--invitation takes the place of HOST:PORT, --token and the --discovery flags")
        if problems:
            raise InputError.of(problems)
        invited = invitation_file.read(invitation) if invitation else None
        member = member_of(name or "unnamed", "Pull", settings)
        member = _as_invited(member, name, invited) if invited else member
        target = load_target(member_kubeconfig, member_context)
        gate = Gate(remote := stack.enter_context(Cluster(target, "member")), dry_run=dry_run)
        try:
            if not (name or invited):
                member = member.model_copy(update={"name": pull.default_name(remote, member)})
        except ValueError as error:
            raise InputError(
                f"the context's cluster gives no name: {error}", next_step="pass --cluster-name"
            ) from None
        tell, sender = partial(reporter.detail, "register"), f"{member.name} at {remote.target.server}"
        registrar = (
            InvitedRegistrar(invited, identity_of(remote), timeout, tell, remote.cancel)
            if invited
            else TokenRegistrar(
                dataclasses.replace(line, patience=discovery_timeout), timeout, tell, remote.cancel, sender
            )
        )
        with registrar, reporter.task("register"):
            enrolment = pull.register(
                gate, registrar, member, Intent(replace, timeout=timeout), reporter, "register"
            )
    return membership_of(enrolment, gate.changes)


@checked
def renew_member(
    name: str,
    host: Host = CURRENT_CONTEXT,
    *,
    member_kubeconfig: str = "",
    member_context: str = "",
    timeout: float | None = 300,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Membership:
    """Gives a pull member's agent a new certificate."""
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.kube.gate import Gate
    from fedctl.member.join.renewal import renew_agent

    reporter, member = reporter or Reporter(), member_of(name, "Pull", None)
    if not (member_kubeconfig or member_context):
        raise InputError("say how to reach the member, with --cluster-kubeconfig or --cluster-context")
    target = load_target(member_kubeconfig, member_context)
    with Cluster(target, f"member {name}") as remote, opened_plane(host, reporter) as plane:
        enrolment = renew_agent(plane, gate := Gate(remote, dry_run=dry_run), member, timeout, reporter)
    return membership_of(enrolment, gate.changes)


def _as_invited(member: "Member", name: str, invited: "InvitationFile") -> "Member":
    if name not in ("", invited.member):
        raise InputError(f"--cluster-name: the invitation admits only {invited.member}")
    if (
        "cluster_namespace" in member.model_fields_set
        and member.cluster_namespace != invited.cluster_namespace
    ):
        raise InputError(f"--cluster-namespace: the invitation allows only {invited.cluster_namespace}")
    return member.model_copy(update={"name": invited.member, "cluster_namespace": invited.cluster_namespace})
