"""`fedctl diff`."""

import typer

from fedctl.cli.args import options, parsing

EXAMPLES = """
  # Has anyone edited the control plane's objects?
  fedctl diff

  # What would this file change?
  fedctl diff --config karmada.yaml
"""
DIFFERS = 1


def diff(
    typed: dict[str, list[str]],
    config: options.ConfigFile = "",
    unset: parsing.Unset = None,
    skip: parsing.SkipPhases = None,
    ignore: parsing.IgnoreChecks = None,
    output: options.Output = "text",
) -> None:
    """Show what init would change, with old and new values. Secrets are masked.

    It takes every setting of init. It exits with 0 if nothing would change, 1 if something would, and more on an error.
    """
    from fedctl import api
    from fedctl.cli.ui import values
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.config.load.settings import split_commas
    from fedctl.plane.plan.request import read_request

    form, chosen = options.output_format(output), parsing.run_options("init", skip, ignore, dry_run=True)
    request = read_request(typed, split_commas(unset or []), file=config)
    with reporting() as reporter:
        result = api.install(
            settings=request,
            dry_run=True,
            skip_phases=chosen.skipped,
            ignore_checks=chosen.ignored,
            reporter=reporter,
        )
    if form == "json":
        about = {
            "namespace": result.namespace,
            "differs": bool(result.changes),
            "forecast": result.forecast and result.forecast.as_json(),
            "warnings": reporter.warnings,
        }
        print_json(about | values.as_json(result.changed_settings, result.changes))
    else:
        values.print_with_values(result.changed_settings, result.changes)
        if result.forecast:
            print(*result.forecast.lines(), sep="\n")
    if result.changes:
        raise typer.Exit(DIFFERS)


def add_to(app: typer.Typer) -> None:
    options.command(app, "diff", EXAMPLES, ["Host cluster"])(diff)
