"""`fedctl preview`."""

from typing import Annotated

import typer

from fedctl.base.errors import RefusedError
from fedctl.cli.args import member_options as shared
from fedctl.cli.args import options
from fedctl.cli.args.options import boolean_flag, text

EXAMPLES = """
  fedctl preview -f policy.yaml
  kubectl kustomize apps | fedctl preview -f - -o markdown
  fedctl preview --delete -f policy.yaml
"""


def preview(
    files: Annotated[
        list[str] | None,
        text("--filename", "-f", metavar="FILE", help="A file or a directory of manifests, or - for stdin."),
    ] = None,
    recursive: Annotated[bool, boolean_flag("--recursive", "-R", help="Read subdirectories too.")] = False,
    delete: Annotated[bool, boolean_flag("--delete", help="Preview deleting these objects.")] = False,
    object_namespace: shared.ObjectNamespace = "",
    output: Annotated[str, text("--output", "-o", metavar="FORMAT", help="text, json or markdown.")] = "text",
    kubeconfig: shared.PlaneKubeconfig = "",
    context: shared.PlaneContext = "",
    namespace: shared.PlaneNamespace = "",
) -> None:
    """Show what applying policies, overrides or templates would do to each member. Exits with 3 on a loss."""
    from fedctl import api
    from fedctl.cli.ui.presenting import present

    form, within = options.output_format(output, "markdown"), shared.checked_namespace(object_namespace)
    host = api.Host(kubeconfig, context, namespace)
    result = present(
        lambda reporter: api.preview(
            files or [], host, namespace=within, recursive=recursive, delete=delete, reporter=reporter
        ),
        lambda found: print(found.markdown() if form == "markdown" else "\n".join(found.lines())),
        form,
    )
    if result.forecast.losses:
        raise typer.Exit(RefusedError.exit_code)


def add_to(app: typer.Typer) -> None:
    options.command(app, "preview", EXAMPLES)(preview)
