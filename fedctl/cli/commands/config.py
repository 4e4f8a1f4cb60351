"""`fedctl config`."""

from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.base.errors import InputError
from fedctl.base.text import counted
from fedctl.cli.args import options, parsing

if TYPE_CHECKING:
    from fedctl.config.load.file import Document


def print_sample() -> None:
    """Print a commented config file with the defaults."""
    from fedctl.config.load.schema import sample

    print(sample(), end="")


def print_schema() -> None:
    """Print the config file's JSON Schema, for an editor."""
    from fedctl.cli.ui.output import print_json
    from fedctl.config.load.schema import json_schema

    print_json(json_schema())


def _validate_fleet(document: "Document", form: str) -> None:
    from fedctl.cli.ui.output import print_json
    from fedctl.member.fleet.targets import load_candidates

    names = [candidate.member.name for candidate in load_candidates(document)]
    if form == "json":
        print_json({"valid": True, "warnings": [], "settings": None, "members": names})
    else:
        print(f"The fleet file is valid, and lists {counted(len(names), 'member')}.")


def validate(
    typed: dict[str, list[str]],
    file: Annotated[
        str, typer.Argument(metavar="FILE", help="The file, or - for stdin.", show_default=False)
    ] = "",
    config: Annotated[str, typer.Option("--config", "-f", hidden=True)] = "",
    output: options.Output = "text",
) -> None:
    """Check a config or fleet file, and the files that it names, without a cluster. It takes init's flags too."""
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import Lines
    from fedctl.config.load import rules
    from fedctl.config.load.init_file import FleetFileError
    from fedctl.manifests.blueprint import try_rendering
    from fedctl.plane.plan.request import read_request

    form = options.output_format(output)
    if bool(file) == bool(config):
        raise InputError("name one file to check")
    try:
        request, reporter = read_request(typed, file=file or config), Lines()
    except FleetFileError as other:
        _validate_fleet(other.document, form)
        return
    try_rendering(request.config, request.supplied)
    for warning in (*request.warnings, *rules.advice(request.config)):
        reporter.warn(warning)
    if form == "json":
        print_json({"valid": True, "warnings": reporter.warnings, "settings": request.settings})
    else:
        print("The config is valid.")


def view(
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
    output: Annotated[str, options.text("--output", "-o", metavar="FORMAT", help="yaml or json.")] = "yaml",
) -> None:
    """Print the settings that a control plane has stored, as a file that `init --config` takes."""
    from fedctl.base.documents import dump_yaml
    from fedctl.cli.ui.output import print_json
    from fedctl.config.flags import NAMESPACE
    from fedctl.config.load.init_file import as_file, to_file_form
    from fedctl.config.load.settings import put
    from fedctl.plane.access.host import open_host

    form = options.output_format(output, "yaml")
    with open_host(kubeconfig, context, namespace) as (_, store):
        settings = to_file_form(store.install().config)
    put(settings, NAMESPACE, store.namespace)
    if form == "json":
        print_json(as_file(settings))
    else:
        print(dump_yaml(as_file(settings)), end="")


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

    from fedctl.base.files import user_path
    from fedctl.cli.ui.output import print_json
    from fedctl.cli.ui.reporting import Lines
    from fedctl.config.load import rules
    from fedctl.config.load.init_file import gather
    from fedctl.config.models.values import object_name
    from fedctl.init import export as exporting
    from fedctl.manifests.blueprint import try_rendering
    from fedctl.manifests.export import NAMESPACE_FILE, files

    form, reporter, place = options.output_format(output), Lines(), user_path(directory)
    files_secret = files_secret and parsing.parsed("--files-secret", object_name, files_secret)
    given = gather(typed, config)
    if problems := given.wrong_values + given.conflicts:
        raise InputError.of(problems)
    settings = exporting.settings_for_the_job(given.config, files_secret)
    try_rendering(given.config, {})
    for warning in (*given.warnings, *rules.advice(given.config)):
        reporter.warn(warning)
    written = exporting.write(place, files(given.config, settings, files_secret), config, dry_run=dry_run)
    if form == "json":
        about = {"directory": str(place), "files": list(map(str, written)), "warnings": reporter.warnings}
        print_json({"dryRun": dry_run} | about)
        return
    lines = [f"{'Would write' if dry_run else 'Wrote'} {path}." for path in written]
    print("\n".join(lines) or "Nothing to change.")
    if not dry_run:
        print(f"To create the namespace, once: kubectl apply -f {shlex.quote(str(place / NAMESPACE_FILE))}")
        print(f"To install it, or to apply a change: kubectl apply -k {shlex.quote(str(place))}")


def supersede(
    job: Annotated[str, typer.Argument(metavar="JOB", help="The Job that is starting.", show_default=False)],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
) -> None:
    """Delete the exported Jobs that are older than this one. Each exported Job runs this first."""
    from fedctl.init import export as exporting
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.kube.gate import Gate
    from fedctl.plane.store import locate

    with Cluster(load_target(kubeconfig or None, context or None)) as host:
        for name in exporting.supersede(Gate(host), locate(host, namespace), job):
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
