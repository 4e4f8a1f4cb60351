"""`fedctl diff`."""

from functools import partial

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
    from fedctl.api.calls import read_flags
    from fedctl.base.text import split_commas
    from fedctl.cli.ui import values
    from fedctl.cli.ui.presenting import present

    form, chosen = options.output_format(output), parsing.leniency(skip, ignore)
    request = read_flags(typed, split_commas(unset or []), file=config)

    def show(result: api.Installation) -> None:
        values.print_with_values(result.changed_settings, result.changes)
        if result.forecast:
            print(*result.forecast.lines(), sep="\n")

    def as_json(result: api.Installation) -> dict[str, object]:
        about = {
            "namespace": result.namespace,
            "differs": bool(result.changes),
            "forecast": result.forecast and result.forecast.as_json(),
        }
        return about | values.as_json(result.changed_settings, result.changes)

    call = partial(api.install, settings=request, dry_run=True, **chosen)
    if present(lambda reporter: call(reporter=reporter), show, form, warns=True, as_json=as_json).changes:
        raise typer.Exit(DIFFERS)


def add_to(app: typer.Typer) -> None:
    options.command(app, "diff", EXAMPLES, ["Host cluster"])(diff)
