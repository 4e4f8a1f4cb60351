"""`fedctl init`."""

from functools import partial
from typing import Annotated

import typer

from fedctl.cli.args import member_options, options, parsing
from fedctl.cli.args.options import boolean_flag, text
from fedctl.cli.args.parsing import parsed_or_noted

EXAMPLES = """
  # Install, with etcd's data on one node
  fedctl init

  # In mainland China, with Karmada's own images in your registry
  fedctl init --private-image-registry registry.example.com/karmada

  # Only the etcd and Kubernetes images from the Chinese mirror
  fedctl init --kube-image-mirror-country cn

  # Highly available, behind a load balancer
  fedctl init --profile ha --storage-classes-name fast --service-type LoadBalancer

  # From a file; `fedctl config print` gives one to start from
  fedctl init --config karmada.yaml

  # Later: see what one more name would change; all other settings are stored
  fedctl init --cert-external-dns karmada.example.com --dry-run
"""


def init(
    typed: dict[str, list[str]],
    config: options.ConfigFile = "",
    dry_run: options.DryRun = False,
    output: Annotated[
        str,
        text("--output", "-o", metavar="FORMAT", help="text, json, or with --dry-run yaml (host objects)."),
    ] = "text",
    unset: parsing.Unset = None,
    skip_phases: Annotated[
        list[str] | None,
        text("--skip-phases", metavar="PHASES", help="Phases to leave out, separated by commas."),
    ] = None,
    ignore: Annotated[
        list[str] | None,
        text(
            "--ignore-preflight-errors",
            metavar="CHECKS",
            help="Treat the failures of these checks, or of all, as warnings.",
        ),
    ] = None,
    token_ttl: Annotated[
        str,
        text(
            "--token-ttl",
            metavar="DURATION",
            help="Issue a token with this lifetime; 0 never expires. Default: 24h, in a first install only.",
        ),
    ] = "",
    skip_token_print: Annotated[
        bool, boolean_flag("--skip-token-print", help="Keep the token out of the output.")
    ] = False,
    yes: Annotated[
        bool, boolean_flag("--yes", "-y", help="Turn failover on even if that may cost a workload.")
    ] = False,
    deletes_data: member_options.DeleteVolumeData = False,
) -> None:
    """Install a Karmada control plane into a cluster; or resume, repair or change the one there.

    Settings are stored in the cluster, so a later run needs only the flags that change.
    """
    from fedctl.api.calls import read_flags
    from fedctl.base.durations import parse_duration
    from fedctl.base.text import split_commas
    from fedctl.config.phases import ignored_checks, skipped_phases

    problems: list[str] = []
    form = parsed_or_noted("--output", lambda given: options.output_format(given, "yaml"), output, problems)
    if form == "yaml" and not dry_run:
        problems.append("--output yaml needs --dry-run")
    skipped = parsed_or_noted("--skip-phases", skipped_phases, split_commas(skip_phases or []), problems)
    ignored = parsed_or_noted(
        "--ignore-preflight-errors", ignored_checks, split_commas(ignore or []), problems
    )
    ttl = parsed_or_noted("--token-ttl", parse_duration, token_ttl, problems) if token_ttl else None
    request = read_flags(typed, split_commas(unset or []), problems, config)

    from fedctl import api
    from fedctl.cli.ui import consent
    from fedctl.cli.ui.init_result import show_installation
    from fedctl.cli.ui.reporting import reporting

    asking = consent.Asking(
        "Turn failover on?", yes, deletes_data, dry_run, form == "json", keeps_stdout=form == "yaml"
    )
    with reporting() as reporter:
        result = api.install(
            settings=request,
            dry_run=dry_run,
            skip_phases=skipped,
            ignore_checks=ignored,
            token_ttl=ttl,
            approve_forecast=partial(consent.show_and_ask, asking, reporter),
            delete_volume_data=deletes_data,
            reporter=reporter,
        )
        if dry_run and result.forecast:
            consent.show_and_ask(asking, reporter, result.forecast)
    show_installation(result, skipped, reporter, form, dry_run=dry_run, show_token=not skip_token_print)


def add_to(app: typer.Typer) -> None:
    from fedctl.config.phases import CHECK_NAMES, PHASES

    phases = "\n".join(f"  {phase.name:44} {phase.summary}" for phase in PHASES)
    checks = f"  {', '.join(CHECK_NAMES[:7])},\n  {', '.join(CHECK_NAMES[7:])}"
    options.command(app, "init", f"{EXAMPLES}\nPhases:\n{phases}\n\nChecks:\n{checks}")(init)
