"""`fedctl images`."""

import typer

from fedctl.base.errors import InputError
from fedctl.cli import options

EXAMPLES = """
  # What a private registry must hold, and under which names
  fedctl images list --private-image-registry registry.example.com/karmada
"""


def list_images(typed: dict[str, list[str]], output: options.Output = "text") -> None:
    """Print the images that a control plane and its agents use, one a line.

    It takes every setting of `init`, and needs no cluster.
    """
    from fedctl.cli.output import print_json
    from fedctl.cli.reporting import Lines
    from fedctl.config.releases import DEFAULT_RELEASE
    from fedctl.config.settings import from_flags
    from fedctl.config.validation import validate
    from fedctl.manifests import images

    form = options.output_format(output)
    settings, problems = from_flags(typed)
    verdict = validate(settings)
    if problems := problems + verdict.wrong_values + verdict.conflicts:
        raise InputError.of(problems)
    for note in images.notes(verdict.config, DEFAULT_RELEASE):
        Lines().note(note)
    names = images.all_images(verdict.config, DEFAULT_RELEASE)
    if form == "json":
        print_json({"images": names})
    else:
        print("\n".join(names))


def add_to(app: typer.Typer) -> None:
    images = options.group("The container images of a control plane.")
    options.command(images, "list", EXAMPLES, shown_settings=["Images"])(list_images)
    app.add_typer(images, name="images")
