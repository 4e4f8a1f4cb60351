"""`fedctl certs`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import FedctlError
from fedctl.cli.args import options, parsing
from fedctl.cli.args.options import text
from fedctl.cli.commands import rotate_ca
from fedctl.config.flags import FEW_SETTINGS, only

if TYPE_CHECKING:
    from fedctl.api.parts import Lifetime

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
    from fedctl import api
    from fedctl.base.durations import parse_duration
    from fedctl.cli.ui.presenting import present

    form, margin = options.output_format(output), parsing.parsed("--within", parse_duration, within)
    found = present(
        lambda reporter: api.certificates(api.Host(kubeconfig, context, namespace), reporter=reporter),
        _print_lifetimes,
        form,
        as_json=lambda found: {"certificates": [entry.as_json() for entry in found]},
    )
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
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.base.durations import parse_duration
    from fedctl.cli.ui.output import print_changes
    from fedctl.cli.ui.presenting import present

    form, chosen = options.output_format(output), parsing.leniency(skip, ignore)
    margin = parsing.parsed("--if-expiring-within", parse_duration, within) if within else None
    call = partial(
        api.renew_certificates,
        api.Host(kubeconfig, context, namespace),
        read_flags(typed),
        if_expiring_within=margin,
        dry_run=dry_run,
        **chosen,
    )

    def show(result: "api.Report[list[Lifetime]]") -> None:
        print_changes(result.changes or (), dry_run=dry_run)
        if not dry_run:
            renewed = "Renewed. " * result.facts["renewed"]
            print(f"{renewed}The first certificate to expire has {result.detail[0].left_text} left.")

    present(lambda reporter: call(reporter=reporter), show, form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    certs = options.group("The control plane's certificates.")
    options.command(certs, "check")(check)
    options.command(certs, "renew", RENEW_EXAMPLES, topics=only(*FEW_SETTINGS["certs renew"]))(renew)
    rotate_ca.add_to_group(certs)
    app.add_typer(certs, name="certs")
