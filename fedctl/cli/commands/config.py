"""`fedctl config`."""

from functools import partial
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import InputError
from fedctl.base.text import counted
from fedctl.cli.args import options, parsing

if TYPE_CHECKING:
    from fedctl.api import Report


def print_sample() -> None:
    """Print a commented config file with the defaults."""
    from fedctl.config.load.schema import sample

    print(sample(), end="")


def print_schema() -> None:
    """Print the config file's JSON Schema, for an editor."""
    from fedctl.cli.ui.output import print_json
    from fedctl.config.load.schema import json_schema

    print_json(json_schema())


def _show_verdict(result: "Report[None]") -> None:
    if (members := result.facts.get("members")) is None:
        print("The config is valid.")
    else:
        print(f"The fleet file is valid, and lists {counted(len(members), 'member')}.")


def validate(
    typed: dict[str, list[str]],
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The file, or - for stdin.", show_default=False)
    ] = "",
    config: Annotated[str, typer.Option("--config", "-f", hidden=True)] = "",
    output: options.Output = "text",
) -> None:
    """Check a config or fleet file, and the files that it names, without a cluster. It takes init's flags too."""
    from fedctl.api.configuring import validate_file
    from fedctl.cli.ui.presenting import present

    form = options.output_format(output)
    if bool(file) == bool(config):
        raise InputError("name one file to check")
    present(partial(validate_file, file or config, typed), _show_verdict, form, warns=True)


def view(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    output: Annotated[str, options.text("--output", "-o", metavar="FORMAT", help="yaml or json.")] = "yaml",
) -> None:
    """Print the settings that a control plane has stored, as a file that `init --config` takes."""
    from fedctl import api
    from fedctl.base.documents import dump_yaml
    from fedctl.cli.ui.presenting import present

    form, host = options.output_format(output, "yaml"), api.Host(kubeconfig, context, namespace)
    present(
        lambda reporter: api.stored_config(host, reporter=reporter),
        lambda file: print(dump_yaml(file), end=""),
        form,
        as_json=dict,
    )


def export(
    typed: dict[str, list[str]],
    directory: Annotated[
        str, typer.Argument(metavar="DIRECTORY", help="Default: karmada.", show_default=False)
    ] = "karmada",
    config: options.ConfigFile = "",
    files_secret: Annotated[
        str,
        options.text(
            "--files-secret",
            metavar="NAME",
            help="A Secret of yours with the files that the config names, such as a CA.",
        ),
    ] = "",
    dry_run: options.DryRun = False,
    output: options.Output = "text",
) -> None:
    """Write a kustomization whose Job runs `fedctl init`. It needs no cluster, and takes init's flags too."""
    import shlex

    from fedctl.api import configuring
    from fedctl.cli.ui.presenting import present
    from fedctl.config.models.values import object_name

    def show(result: "Report[Path]") -> None:
        lines = [f"{'Would write' if dry_run else 'Wrote'} {path}." for path in result.facts["files"]]
        print("\n".join(lines) or "Nothing to change.")
        if not dry_run:
            print(f"To create the namespace, once: kubectl apply -f {shlex.quote(str(result.detail))}")
            print(
                f"To install it, or to apply a change: kubectl apply -k {shlex.quote(result.facts['directory'])}"
            )

    form = options.output_format(output)
    secret = files_secret and parsing.parsed("--files-secret", object_name, files_secret)
    present(
        partial(configuring.export, directory, config, typed, secret, dry_run=dry_run),
        show,
        form,
        dry_run=dry_run,
    )


def supersede(
    job: Annotated[str, typer.Argument(metavar="JOB", help="The Job that is starting.", show_default=False)],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
) -> None:
    """Delete the exported Jobs that are older than this one. Each exported Job runs this first."""
    from fedctl.api import Host, jobs

    for name in jobs.supersede(job, Host(kubeconfig, context, namespace)):
        print(f"Deleted the Job {name}.")


def add_to(app: typer.Typer) -> None:
    config = options.group("The config file of a control plane.")
    options.command(config, "print", "\n  fedctl config print > karmada.yaml")(print_sample)
    options.command(config, "validate", "\n  fedctl config validate karmada.yaml", shown_settings=[])(
        validate
    )
    options.command(config, "schema")(print_schema)
    options.command(config, "view")(view)
    example = (
        "\n  fedctl config export karmada --config karmada.yaml --fedctl-image registry.example.com/fedctl:1"
    )
    options.command(config, "export", example, shown_settings=["Images"])(export)
    options.command(config, "supersede")(supersede)
    app.add_typer(config, name="config")
