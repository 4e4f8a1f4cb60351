"""`fedctl kubeconfig`."""

import sys
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import InputError
from fedctl.cli.args import member_options, options, parsing
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.api import Host

EXAMPLES = """
  (umask 077; fedctl kubeconfig > karmada.config)

  # A user's credential for a working day; its permissions are those that you bind to the user or group
  fedctl kubeconfig --user alice --group developers --ttl 8h > alice.config

  # One file for everyone who has an account with your OIDC provider
  fedctl kubeconfig --oidc > team.config

  # After a copy has leaked
  fedctl kubeconfig --revoke

  # As a context in your own kubeconfig
  fedctl kubeconfig --merge
  kubectl --context karmada-apiserver get clusters

  # For any tool, on a member that only the control plane can reach
  (umask 077; fedctl kubeconfig --member east > east.config)
"""


def _retired_authorities(host: "Host") -> tuple[str, ...]:
    from fedctl.plane.access.host import open_host

    with open_host(host.kubeconfig, host.context, host.namespace) as (_, store):
        return store.stored.state.retired_authorities if store.stored else ()


def _merge(host: "Host", content: str, name: str, form: str, *, dry_run: bool) -> None:
    from fedctl.cli.ui.output import print_json
    from fedctl.lifecycle.certs import credential

    path = credential.own_kubeconfig()
    changed, copy = credential.merge(
        content, name, path, dry_run=dry_run, retired=lambda: _retired_authorities(host)
    )
    if form == "json":
        print_json(
            {
                "dryRun": dry_run,
                "file": str(path),
                "context": name,
                "changed": changed,
                "backup": copy and str(copy),
            }
        )
        return
    print(
        f"{path} {'would get' if dry_run and changed else 'has'} the context {name}; the current context stays."
    )
    if copy:
        print(f"The file as it was is {copy}", file=sys.stderr)


def _revoke(kubeconfig: str, context: str, namespace: str, form: str, *, dry_run: bool) -> None:
    from fedctl.cli.ui import advice
    from fedctl.cli.ui.output import changes_json, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.certs.revoke import revoke
    from fedctl.plane.access import local_files
    from fedctl.plane.access.host import open_host

    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        outcome = revoke(Gate(host, dry_run=dry_run), store, reporter)
    path = None if dry_run else str(local_files.data_directory(outcome.install) / local_files.KUBECONFIG)
    if form == "json":
        print_json(changes_json(outcome.changes, reporter.warnings, dry_run=dry_run) | {"kubeconfig": path})
    elif dry_run:
        print_changes(outcome.changes, dry_run=True)
    else:
        print(f"Every earlier copy of the administrator's kubeconfig is revoked. The new one is {path}.")
        print(
            advice.in_prose(
                "An intruder could have made other credentials. To end those: fedctl certs rotate-ca"
            )
        )


def _for_member(host: "Host", member: str, name: str, issued: str) -> str:
    from fedctl import api
    from fedctl.cli.ui.reporting import Lines
    from fedctl.kube.auth.kubeconfig import parse_target
    from fedctl.member.cluster.proxy import kubeconfig_for

    with member_options.opened_plane(host.kubeconfig, host.context, host.namespace, Lines()) as plane:
        # Through the host, fedctl itself is in system:masters, and that credential is not for handing out.
        issued = issued or (api.kubeconfig(host, reporter=Lines()) if plane.host else "")
        user = parse_target(issued, "the new kubeconfig") if issued else None
        return kubeconfig_for(plane, member, name, Lines(), user)


def kubeconfig(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    user: Annotated[
        str | None, text("--user", metavar="NAME", help="Issue a credential for this user.")
    ] = None,
    groups: Annotated[
        list[str] | None, text("--group", metavar="NAME", help="A group of that user; repeatable.")
    ] = None,
    ttl: Annotated[
        str, text("--ttl", metavar="DURATION", help="The lifetime. Default: 24h for a user.")
    ] = "",
    merge: Annotated[
        bool, boolean_flag("--merge", help="Add it to your own kubeconfig, and do not print it.")
    ] = False,
    name: Annotated[
        str,
        text("--name", metavar="NAME", help="The name of the merged context. Default: karmada-apiserver."),
    ] = "",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
    member: Annotated[
        str | None,
        text("--member", metavar="NAME", help="For this member, through the control plane's cluster proxy."),
    ] = None,
    oidc: Annotated[
        bool, boolean_flag("--oidc", help="Without a credential: its user logs in through kubelogin.")
    ] = False,
    revoke: Annotated[
        bool,
        boolean_flag(
            "--revoke", help="End every copy of the administrator's kubeconfig, and write a new one."
        ),
    ] = False,
    _timeout: member_options.ShorterWaits = "",
) -> None:
    """Print a kubeconfig for the control plane or a member: an administrator's, or a new one for another user.

    It needs only access to the host. With --member, the control plane's own kubeconfig does too.
    """
    from fedctl import api
    from fedctl.base.documents import parse_yaml
    from fedctl.base.durations import parse_duration
    from fedctl.cert.kubeconfig import CONTEXT, OIDC_USER
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import Lines
    from fedctl.config.models import values

    form, groups = options.output_format(output, "yaml"), list(dict.fromkeys(groups or []))
    if revoke:
        if user is not None or member is not None or groups or ttl or oidc or merge or name:
            raise InputError(
                "--revoke ends the administrator's kubeconfig, and takes no flag that describes another",
                next_step="to end a user's access, delete that user's role bindings",
            )
        _revoke(kubeconfig, context, namespace, form, dry_run=dry_run)
        return
    if (name or dry_run) and not merge:
        raise InputError("--name and --dry-run need --merge")
    lifetime = parse_duration(parsing.parsed("--ttl", values.lifetime, ttl)) if ttl else None
    host = api.Host(kubeconfig, context, namespace)
    name = name or "".join(
        [f"{user or OIDC_USER}@" if user or oidc else "", CONTEXT, f"/{member}" if member else ""]
    )
    is_issued = member is None or user is not None or groups or ttl or oidc
    content = (
        api.kubeconfig(host, user=user, groups=groups, ttl=lifetime, oidc=oidc, reporter=Lines())
        if is_issued
        else ""
    )
    if member is not None:
        content = _for_member(host, member, name, content)
    if merge:
        _merge(host, content, name, form, dry_run=dry_run)
    elif form == "json":
        print_json(parse_yaml(content, "the kubeconfig")[0])
    else:
        print(content, end="")


def add_to(app: typer.Typer) -> None:
    options.command(app, "kubeconfig", EXAMPLES)(kubeconfig)
