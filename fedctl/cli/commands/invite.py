"""`fedctl invite`."""

from functools import partial
from typing import Annotated

import typer

from fedctl.base.errors import InputError
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import boolean_flag, text

EXAMPLES = """
  fedctl invite east

  # Whoever you send the file to runs, with the member's kubeconfig:
  fedctl register --invitation east.invitation
"""


def invite(
    name: shared.MemberName,
    file: Annotated[
        str, text("--file", metavar="FILE", help="Where to write it; - prints it. Default: NAME.invitation.")
    ] = "",
    ttl: Annotated[str, text("--ttl", metavar="DURATION", help="From 12m to 24h. Default: 1h.")] = "1h",
    replace: Annotated[
        bool, boolean_flag("--replace", help="Let a pull member that exists register again, or be replaced.")
    ] = False,
    cluster_namespace: shared.ClusterNamespace = "",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Write a short-lived file that admits one pull member, once."""
    from fedctl import api
    from fedctl.base.durations import parse_duration
    from fedctl.cli.ui.enrolment import member_from_flags
    from fedctl.cli.ui.output import print_changes
    from fedctl.cli.ui.presenting import present

    form, lifetime = options.output_format(output), parsing.parsed("--ttl", parse_duration, ttl)
    flags = {
        "name": ("NAME", name),
        "mode": ("", "Pull"),
        "clusterNamespace": ("--cluster-namespace", cluster_namespace),
    }
    member, host = member_from_flags(flags, []), api.Host(kubeconfig, context, namespace)
    if file == "-" and form == "json":
        raise InputError("--file - prints the invitation, so it cannot be combined with -o json")

    def show(made: api.Invitation) -> None:
        if made.text is None:
            print_changes(made.changes, dry_run=True)
        elif made.path is None:
            print(made.text, end="")
        else:
            print(f"{made.path} admits {name} once, until {made.expires}. Send it as you would a password.")
            print(f"To use it, run this with the member's kubeconfig:\n\n{made.register_command}")

    call = partial(api.invite, name, host, member, file=file, ttl=lifetime, replace=replace, dry_run=dry_run)
    present(lambda reporter: call(reporter=reporter), show, form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    options.command(app, "invite", EXAMPLES)(invite)
