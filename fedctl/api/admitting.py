"""What admits a pull member: bootstrap tokens and invitations."""

import shlex
from collections.abc import Sequence
from dataclasses import dataclass, field
from datetime import timedelta
from pathlib import Path
from typing import TYPE_CHECKING

from fedctl.api.arguments import checked, several
from fedctl.api.calls import CURRENT_CONTEXT, Host, opened_plane
from fedctl.api.members import MemberSettings, member_of
from fedctl.base.advice import advised
from fedctl.base.changes import Change, real_changes
from fedctl.base.errors import FedctlError, InputError, not_one_of
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter

if TYPE_CHECKING:
    from fedctl.plane.access.tokens import Token


@dataclass(frozen=True)
class NewToken:
    token: "Token"
    register_command: str | None = field(repr=False)

    def as_json(self) -> Obj:
        return self.token.as_json() | {"registerCommand": self.register_command}


def token_problems(
    usages: Sequence[str] | None, groups: Sequence[str] | None, *, with_register_command: bool
) -> list[str]:
    from fedctl.plane.access.tokens import GROUP_FORM, USAGES

    usages = USAGES if usages is None else several(usages)
    problems = [f"--usages: {not_one_of(usage, USAGES)}" for usage in usages if usage not in USAGES]
    problems += [
        f"--groups: {group!r} is not of the form system:bootstrappers:NAME, in lower case"
        for group in several(groups or ())
        if not GROUP_FORM.fullmatch(group)
    ]
    if with_register_command and not set(USAGES) <= set(usages):
        problems.append(f"--print-register-command needs a token with --usages {','.join(USAGES)}")
    return problems


@checked
def create_token(
    host: Host = CURRENT_CONTEXT,
    *,
    ttl: timedelta = timedelta(hours=24),
    usages: Sequence[str] | None = None,
    groups: Sequence[str] | None = None,
    description: str = "",
    with_register_command: bool = False,
    timeout: float | None = 60,
    reporter: Reporter | None = None,
) -> NewToken:
    """It returns once a member can register with the token."""
    from fedctl.config.well_known import BOOTSTRAP_GROUP, CLUSTER_INFO
    from fedctl.member.join import bootstrap
    from fedctl.plane.access import tokens

    usages = tokens.USAGES if usages is None else tuple(several(usages))
    groups = (BOOTSTRAP_GROUP,) if groups is None else tuple(several(groups))
    problems = token_problems(usages, groups, with_register_command=with_register_command)
    if problems := problems + ["ttl cannot be negative"] * (ttl < timedelta()):
        raise InputError.of(problems)
    token = tokens.Token(
        expires=tokens.expiry_after(ttl), usages=usages, groups=groups, description=description
    )
    with opened_plane(host, reporter := reporter or Reporter()) as plane:
        must_register = with_register_command or token.can_register
        missing = bootstrap.check_objects(plane.cluster, reporter, must_register=must_register)
        line = (
            bootstrap.find_entrance(plane, reporter).register_line(token) if with_register_command else None
        )
        if with_register_command and not token.can_register:
            reporter.warn(f"only the group {BOOTSTRAP_GROUP} may register, unless you gave yours its roles")
        tokens.issue(
            plane.cluster, token, timeout, signed="signing" in usages and CLUSTER_INFO not in missing
        )
        if token.has_expired:
            reporter.warn(f"the token {token.id} has expired already; pass a longer --ttl")
    return NewToken(token, line)


def list_tokens(host: Host = CURRENT_CONTEXT, *, reporter: Reporter | None = None) -> "list[Token]":
    from fedctl.plane.access import tokens

    with opened_plane(host, reporter or Reporter(), changes=False) as plane:
        return tokens.list_tokens(plane.cluster)


@checked
def delete_tokens(
    tokens: str | Sequence[str],
    host: Host = CURRENT_CONTEXT,
    *,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> list[str]:
    """It takes whole tokens or their IDs, and returns the IDs. It raises, with the result, if one does not exist."""
    from fedctl.kube.gate import Gate
    from fedctl.plane.access.tokens import id_in, secret_ref

    found = list(map(id_in, [tokens] if isinstance(tokens, str) else tokens))
    # A token that is nearly right is still a secret, so it is never quoted.
    if wrong := [position for position, entry in enumerate(found, 1) if entry is None]:
        neither = "is neither an ID (6 lower-case letters or digits) nor a whole token"
        raise InputError.of([f"argument {position} {neither}" for position in wrong])
    ids = several(list(filter(None, found)))
    with opened_plane(host, reporter or Reporter()) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        deleted = [token_id for token_id in ids if gate.delete(secret_ref(token_id))]
        if unknown := [token_id for token_id in ids if token_id not in deleted]:
            raise FedctlError(
                f"there is no token {', '.join(unknown)}; an expired one is deleted by itself",
                result=deleted,
                next_step=f"see which there are: {advised('token list')}",
            )
    return deleted


@dataclass(frozen=True)
class Invitation:
    member: str
    path: Path | None
    expires: str | None
    text: str | None = field(repr=False)
    register_command: str
    changes: list[Change]

    def as_json(self) -> Obj:
        return {
            "changes": [change.as_json() for change in self.changes],
            "member": self.member,
            "file": str(self.path),
            "expires": self.expires,
            "registerCommand": self.register_command,
        }


@checked
def invite(
    name: str,
    host: Host = CURRENT_CONTEXT,
    settings: MemberSettings = None,
    *,
    file: str | Path = "",
    ttl: timedelta = timedelta(hours=1),
    replace: bool = False,
    dry_run: bool = False,
    reporter: Reporter | None = None,
) -> Invitation:
    """With "-" as the `file`, it writes none."""
    from fedctl.base.files import user_path, write_private
    from fedctl.kube.gate import Gate
    from fedctl.member.join import invitation_file
    from fedctl.member.join import invite as inviting

    inviting.check_lifetime(ttl)
    member = member_of(name, "Pull", settings)
    if path := None if file == "-" else user_path(str(file) or f"{member.name}.invitation"):
        invitation_file.require_free(path, member.name)
    with opened_plane(host, reporter := reporter or Reporter()) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        made = inviting.invite(plane, gate, member, ttl, reporter, replace=replace)
        if made and path:
            write_private(path, made.text.encode())
    return Invitation(
        member.name,
        path,
        f"{made.expires:%Y-%m-%dT%H:%M:%SZ}" if made else None,
        made.text if made else None,
        f"fedctl register --invitation {shlex.quote(str(path))}{' --replace' * replace}",
        real_changes(gate.changes),
    )
