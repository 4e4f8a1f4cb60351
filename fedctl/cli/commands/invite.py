"""`fedctl invite`."""

import shlex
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
    from fedctl.base.durations import parse_duration
    from fedctl.base.files import user_path, write_private
    from fedctl.cli.ui.enrolment import member_from_flags
    from fedctl.cli.ui.output import changes_json, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.member.join import invitation_file
    from fedctl.member.join import invite as inviting

    form, lifetime = options.output_format(output), parsing.parsed("--ttl", parse_duration, ttl)
    inviting.check_lifetime(lifetime)
    flags = {
        "name": ("NAME", name),
        "mode": ("", "Pull"),
        "clusterNamespace": ("--cluster-namespace", cluster_namespace),
    }
    member = member_from_flags(flags, [])
    path = None if file == "-" else user_path(file or f"{member.name}.invitation")
    if path:
        invitation_file.require_free(path, member.name)
    elif form == "json":
        raise InputError("--file - prints the invitation, so it cannot be combined with -o json")
    with reporting() as reporter, shared.opened_plane(kubeconfig, context, namespace, reporter) as plane:
        gate = Gate(plane.cluster, dry_run=dry_run)
        made = inviting.invite(plane, gate, member, lifetime, reporter, replace=replace)
    if made and path:
        write_private(path, made.text.encode())
    expires = made and f"{made.expires:%Y-%m-%dT%H:%M:%SZ}"
    line = f"fedctl register --invitation {shlex.quote(str(path))}{' --replace' * replace}"
    if form == "json":
        about = {"member": member.name, "file": str(path), "expires": expires, "registerCommand": line}
        print_json(changes_json(gate.changes, reporter.warnings, dry_run=dry_run) | about)
    elif made is None:
        print_changes(gate.changes, dry_run=True)
    elif path is None:
        print(made.text, end="")
    else:
        print(f"{path} admits {member.name} once, until {expires}. Send it as you would a password.")
        print(f"To use it, run this with the member's kubeconfig:\n\n{line}")


def add_to(app: typer.Typer) -> None:
    options.command(app, "invite", EXAMPLES)(invite)
