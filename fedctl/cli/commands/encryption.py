"""`fedctl encryption`."""

import typer

from fedctl.cli.args import options, parsing
from fedctl.config.flags import only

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
    from fedctl.cert import storage_keys
    from fedctl.cli.ui import advice
    from fedctl.cli.ui.output import changes_json, print_changes, print_json
    from fedctl.cli.ui.reporting import reporting
    from fedctl.kube.gate import Gate
    from fedctl.lifecycle import storage_key
    from fedctl.plane.access.host import open_host
    from fedctl.plane.plan.request import read_request

    form = options.output_format(output)
    chosen = parsing.run_options(storage_key.COMMAND, skip, ignore, dry_run=dry_run)
    settings = read_request(typed).settings
    with open_host(kubeconfig, context, namespace) as (host, store), reporting() as reporter:
        outcome = storage_key.rotate(Gate(host, dry_run=dry_run), store, settings, chosen, reporter)
    key = None if dry_run else storage_keys.writer(outcome.install.pki)
    if form == "json":
        print_json(changes_json(outcome.changes, reporter.warnings, dry_run=dry_run) | {"key": key})
        return
    print_changes(outcome.changes, dry_run=dry_run)
    if key:
        print(
            advice.in_prose(f"The key is now {key}. No backup holds it yet, so take one: fedctl backup FILE")
        )


def add_to(app: typer.Typer) -> None:
    group = options.group("The key that encrypts Secrets and Works in etcd.")
    options.command(group, "rotate", EXAMPLES, topics=only("waitComponentReadyTimeout"))(rotate)
    app.add_typer(group, name="encryption")
