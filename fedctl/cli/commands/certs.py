"""`fedctl certs`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import FedctlError
from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import text
from fedctl.cli.commands import rotate_ca
from fedctl.config.flags import only

if TYPE_CHECKING:
    from fedctl.cert.expiry import Lifetime

RENEW_EXAMPLES = """
  fedctl certs renew

  # From cron: it changes nothing until one of them has under 30 days left
  fedctl certs renew --if-expiring-within 30d
"""


def _print_lifetimes(lifetimes: "list[Lifetime]") -> None:
    from fedctl.cli.ui.table import print_table

    rows = [[e.name, f"{e.expires:%Y-%m-%d %H:%M} UTC", e.left_text, e.signer or "-"] for e in lifetimes]
    print_table(["CERTIFICATE", "EXPIRES", "LEFT", "RENEWED UNDER"], rows)


def check(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    within: Annotated[
        str, text("--within", metavar="DURATION", help="Also fail if one expires this soon.")
    ] = "0",
    output: options.Output = "text",
) -> None:
    """Show when each certificate expires, and fail if one has."""
    from fedctl.base.durations import parse_duration
    from fedctl.cert.expiry import lifetimes
    from fedctl.cli.ui.output import print_json
    from fedctl.plane.access.host import open_host

    form, margin = options.output_format(output), parsing.parsed("--within", parse_duration, within)
    with open_host(kubeconfig, context, namespace) as (_, store):
        install = store.install()
    install.pki.authority()
    found = lifetimes(install.pki, install.config)
    if form == "json":
        print_json({"certificates": [entry.as_json() for entry in found]})
    else:
        _print_lifetimes(found)
    if due := [entry for entry in found if entry.left <= margin]:
        state = f"expire within {within}" if margin else "have expired"
        raise FedctlError(
            f"{len(due)} of {len(found)} certificates {state}",
            next_step="; ".join(dict.fromkeys(entry.remedy for entry in due)),
        )


def renew(
    typed: dict[str, list[str]],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    within: Annotated[
        str, text("--if-expiring-within", metavar="DURATION", help="Renew only if one expires this soon.")
    ] = "",
    skip: parsing.SkipPhases = None,
    ignore: parsing.IgnoreChecks = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Reissue every certificate, also after expiry, and restart what uses it. The CAs and names stay."""
    from fedctl.base.durations import parse_duration
    from fedctl.cert.expiry import lifetimes
    from fedctl.cli.ui.output import changes_json, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle.certs import renew as renewal
    from fedctl.plane.access.host import open_host
    from fedctl.plane.plan.request import read_request

    form, chosen = (
        options.output_format(output),
        parsing.run_options("certs renew", skip, ignore, dry_run=dry_run),
    )
    margin = parsing.parsed("--if-expiring-within", parse_duration, within) if within else None
    settings = read_request(typed).settings
    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        outcome = renewal.renew(Gate(host, dry_run=dry_run), store, settings, margin, chosen, reporter)
    found, renewed = lifetimes(outcome.install.pki, outcome.install.config), outcome.install.pki != store.pki
    if form == "json":
        certificates = [entry.as_json() for entry in found]
        print_json(
            changes_json(outcome.changes, reporter.warnings, dry_run=dry_run)
            | {"renewed": renewed, "certificates": certificates}
        )
        return
    print_changes(outcome.changes, dry_run=dry_run)
    if not dry_run:
        print(f"{'Renewed. ' * renewed}The first certificate to expire has {found[0].left_text} left.")


def add_to(app: typer.Typer) -> None:
    certs = options.group("The control plane's certificates.")
    options.command(certs, "check")(check)
    settings = only(
        "certificates.validityPeriod",
        "certificates.keyAlgorithm",
        "karmadaDataPath",
        "waitComponentReadyTimeout",
    )
    options.command(certs, "renew", RENEW_EXAMPLES, topics=settings)(renew)
    rotate_ca.add_to_group(certs)
    app.add_typer(certs, name="certs")
