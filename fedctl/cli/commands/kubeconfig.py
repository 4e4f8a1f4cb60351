"""`fedctl kubeconfig`."""

import sys
from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.advice import advised
from fedctl.base.errors import InputError
from fedctl.cli.args import member_options, options, parsing
from fedctl.cli.args.options import boolean_flag, text

if TYPE_CHECKING:
    from fedctl.api import Report
    from fedctl.cli.ui.reporting import Lines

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


def _show_merge(result: "Report[None]", *, dry_run: bool) -> None:
    facts = result.facts
    has = "would get" if dry_run and facts["changed"] else "has"
    print(f"{facts['file']} {has} the context {facts['context']}; the current context stays.")
    if facts["backup"]:
        print(f"The file as it was is {facts['backup']}", file=sys.stderr)


def _revoked(result: "Report[None]") -> str:

    return (
        f"Every earlier copy of the administrator's kubeconfig is revoked. "
        f"The new one is {result.facts['kubeconfig']}.\n"
    ) + (f"An intruder could have made other credentials. To end those: {advised('certs rotate-ca')}")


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
    from fedctl.api.kubeconfigs import context_name, merge_kubeconfig
    from fedctl.base.documents import parse_yaml
    from fedctl.base.durations import parse_duration
    from fedctl.cli.ui.presenting import present, present_change
    from fedctl.config.models import values

    host = api.Host(kubeconfig, context, namespace)
    form, groups = options.output_format(output, "yaml"), list(dict.fromkeys(groups or []))
    if revoke:
        if user is not None or member is not None or groups or ttl or oidc or merge or name:
            raise InputError(
                "--revoke ends the administrator's kubeconfig, and takes no flag that describes another",
                next_step="to end a user's access, delete that user's role bindings",
            )
        present_change(partial(api.revoke_kubeconfig, host), form, _revoked, dry_run=dry_run)
        return
    if (name or dry_run) and not merge:
        raise InputError("--name and --dry-run need --merge")
    lifetime = parse_duration(parsing.parsed("--ttl", values.lifetime, ttl)) if ttl else None
    name = name or context_name(user, member, oidc=oidc)

    def issue(reporter: "Lines") -> str:
        call = api.kubeconfig if member is None else partial(api.member_kubeconfig, member, context=name)
        return call(host, user=user, groups=groups, ttl=lifetime, oidc=oidc, reporter=reporter)

    if merge:
        present(
            lambda reporter: merge_kubeconfig(issue(reporter), name, host, dry_run=dry_run),
            partial(_show_merge, dry_run=dry_run),
            form,
            dry_run=dry_run,
            warns=False,
        )
    else:
        present(issue, sys.stdout.write, form, as_json=lambda text: parse_yaml(text, "the kubeconfig")[0])


def add_to(app: typer.Typer) -> None:
    options.command(app, "kubeconfig", EXAMPLES)(kubeconfig)
