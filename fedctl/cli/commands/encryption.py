"""`fedctl encryption`."""

from functools import partial

import typer

from fedctl.base.advice import advised
from fedctl.cli.args import options, parsing
from fedctl.config.flags import FEW_SETTINGS, only

EXAMPLES = """
  # Turn encryption on
  fedctl init --encrypt-secrets

  # Later: replace the key
  fedctl encryption rotate
"""


def rotate(
    typed: dict[str, list[str]],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    skip: parsing.SkipPhases = None,
    ignore: parsing.IgnoreChecks = None,
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Encrypt the stored Secrets and Works with a new key, and drop the old one."""
    from fedctl import api
    from fedctl.api.calls import read_flags
    from fedctl.cli.ui.output import print_changes
    from fedctl.cli.ui.presenting import present

    def show(result: api.Report[None]) -> None:
        print_changes(result.changes or (), dry_run=dry_run)
        if key := result.facts["key"]:
            print(f"The key is now {key}. No backup holds it yet, so take one: {advised('backup FILE')}")

    form, chosen = options.output_format(output), parsing.leniency(skip, ignore)
    call = partial(
        api.rotate_storage_key,
        api.Host(kubeconfig, context, namespace),
        read_flags(typed),
        dry_run=dry_run,
        **chosen,
    )
    present(lambda reporter: call(reporter=reporter), show, form, dry_run=dry_run)


def add_to(app: typer.Typer) -> None:
    group = options.group("The key that encrypts Secrets and Works in etcd.")
    options.command(group, "rotate", EXAMPLES, topics=only(*FEW_SETTINGS["encryption rotate"]))(rotate)
    app.add_typer(group, name="encryption")
