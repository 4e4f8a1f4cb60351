"""What `fedctl init` prints at its end."""

import shlex

from fedctl.api.control_plane import Installation
from fedctl.base.advice import advised
from fedctl.base.documents import dump_yaml
from fedctl.base.objects import Obj
from fedctl.cli.ui import values
from fedctl.cli.ui.output import change_line, print_json
from fedctl.cli.ui.reporting import Lines
from fedctl.config.phases import PHASES

_OPTIONAL_PHASES = {"preflight", "certs", "kubeconfig", "bootstrap-token", "prune", "show-join-command"}


def _as_json(
    result: Installation, skipped: frozenset[str], reporter: Lines, *, dry_run: bool, show_token: bool
) -> Obj:
    return {
        "namespace": result.namespace,
        "karmadaVersion": result.karmada_version,
        "dryRun": dry_run,
        "server": result.server,
        "certificateNames": result.certificate_names,
        "caCertHash": result.ca_cert_hash,
        "kubeconfig": result.kubeconfig and str(result.kubeconfig),
        "token": result.token if show_token else None,
        "tokenExpires": result.token_expires,
        "registerCommand": result.register_command if show_token else None,
        "skippedPhases": [phase.name for phase in PHASES if phase.name in skipped],
        "changes": [change.as_json() for change in result.changes],
        "forecast": result.forecast and result.forecast.as_json(),
        "warnings": reporter.warnings,
        "phaseSeconds": reporter.seconds,
    } | (values.as_json(result.changed_settings, result.changes) if dry_run else {})


def _print_changes(result: Installation, *, dry_run: bool) -> None:
    if not result.changes:
        print("Nothing to change.")
    elif dry_run:
        values.print_with_values(result.changed_settings, result.changes)
    elif not result.is_new:
        print("\n".join(change_line(change, dry_run=False) for change in result.changes))


def _print_summary(result: Installation, skipped: frozenset[str], *, show_token: bool) -> None:
    what = f"Karmada {result.karmada_version} in the namespace {result.namespace}"
    if left_out := [p.name for p in PHASES if p.name in skipped - _OPTIONAL_PHASES]:
        print(f"\n{what} is installed without these phases: {', '.join(left_out)}")
    else:
        print(f"\n{what} is ready.")
    names = [
        name for name in result.certificate_names if not name.startswith(("karmada-apiserver", "kubernetes"))
    ]
    print(f"Its API server is {result.server}, with a certificate for {', '.join(names)}.")
    if result.kubeconfig:
        listed = "namespaces" if left_out else "clusters"
        print(
            f"\nTo use it:\n\n  export KUBECONFIG={shlex.quote(str(result.kubeconfig))}\n  kubectl get {listed}"
        )
    else:
        print(f"\nTo get its kubeconfig: {advised('kubeconfig')}")
    if not result.takes_tokens:
        print(f"\nTo add a member: {advised('invite NAME')}")
    elif not result.token and "show-join-command" not in skipped:
        print(f"\nTo add a member: {advised('token create --print-register-command')}")
    if result.token and result.register_command and "show-join-command" not in skipped:
        validity = f"is valid until {result.token_expires}" if result.token_expires else "never expires"
        print(f"\nTo add a member, run this with the member's kubeconfig (the token {validity}):\n")
        print(
            result.register_command
            if show_token
            else result.register_command.replace(result.token, "<withheld>")
        )


def show_installation(
    result: Installation,
    skipped: frozenset[str],
    reporter: Lines,
    form: str,
    *,
    dry_run: bool,
    show_token: bool,
) -> None:
    if form == "yaml":
        print(dump_yaml(*result.host_objects), end="")
    elif form == "json":
        print_json(_as_json(result, skipped, reporter, dry_run=dry_run, show_token=show_token))
    else:
        _print_changes(result, dry_run=dry_run)
        if not dry_run:
            _print_summary(result, skipped, show_token=show_token)
