"""`fedctl images`."""

from functools import partial
from typing import TYPE_CHECKING, Annotated

import typer

from fedctl.cli.args import options, parsing

if TYPE_CHECKING:
    from fedctl.api import Report
    from fedctl.api.images import Access

LIST_EXAMPLES = """
  # What a private registry must hold, and under which names
  fedctl images list --private-image-registry registry.example.com/karmada
"""
SAVE_EXAMPLES = """
  # On a machine that reaches the public registries
  fedctl images save karmada-images.tar --arch amd64,arm64
"""
PUSH_EXAMPLES = """
  # Inside the closed network
  fedctl images push karmada-images.tar --to registry.example.com/karmada --ca-file ca.crt
  fedctl init --private-image-registry registry.example.com/karmada
"""
MIRROR_EXAMPLES = """
  # From the public registries
  fedctl images mirror --to registry.example.com/karmada

  # From one private registry to another
  fedctl images mirror --private-image-registry hub.example.com/karmada --to edge.example.com/karmada
"""

_DEFAULT_TIMEOUT = "1h"

Archive = Annotated[str, typer.Argument(metavar="FILE", help="The archive.", show_default=False)]
To = Annotated[
    str, options.text("--to", metavar="REGISTRY", help="What init will get as --private-image-registry.")
]
Architectures = Annotated[
    list[str] | None,
    options.text(
        "--arch",
        metavar="NAMES",
        help="The nodes' architectures, separated by commas, or all. Default: amd64.",
    ),
]
CaFiles = Annotated[
    list[str] | None,
    options.text("--ca-file", metavar="FILE", help="A registry's certificate authority, in PEM. Repeatable."),
]
InsecureHosts = Annotated[
    list[str] | None,
    options.text(
        "--insecure-registry",
        metavar="HOST",
        help="Allow plain HTTP or any certificate for this registry. Repeatable.",
    ),
]
Timeout = Annotated[
    str,
    options.text(
        "--timeout", metavar="DURATION", help="For one platform of one image; 0 for none. Default: 1h."
    ),
]
DropArchitectures = Annotated[
    bool,
    options.boolean_flag(
        "--drop-architectures", help="Replace a tag even if it then serves fewer architectures."
    ),
]
Sha256 = Annotated[
    str,
    options.text(
        "--sha256", metavar="DIGEST", help="Refuse the file unless it has this checksum, which save printed."
    ),
]


def list_images(
    typed: dict[str, list[str]], config: options.ConfigFile = "", output: options.Output = "text"
) -> None:
    """Print the images that a control plane and its agents use, one a line.

    It takes every setting of `init`, and needs no cluster.
    """
    from fedctl.api import images
    from fedctl.cli.ui.presenting import present

    form = options.output_format(output)
    present(
        partial(images.list_images, typed, config),
        lambda result: print("\n".join(result.facts["images"])),
        form,
    )


def save_images(
    file: Archive,
    typed: dict[str, list[str]],
    arch: Architectures = None,
    ca_files: CaFiles = None,
    insecure: InsecureHosts = None,
    timeout: Timeout = _DEFAULT_TIMEOUT,
    config: options.ConfigFile = "",
    output: options.Output = "text",
) -> None:
    """Write the images of `images list` into one OCI archive.

    The settings say where the images come from. It needs skopeo, and uses your Docker logins.
    """
    from fedctl.api import images
    from fedctl.cli.ui.presenting import present

    form, access = options.output_format(output), _access(ca_files, insecure, timeout)
    present(partial(images.save_images, file, typed, config, arch or (), access), _print_saved, form)


def push_images(
    file: Archive,
    to: To,
    sha256: Sha256 = "",
    drop_architectures: DropArchitectures = False,
    ca_files: CaFiles = None,
    insecure: InsecureHosts = None,
    timeout: Timeout = _DEFAULT_TIMEOUT,
    output: options.Output = "text",
) -> None:
    """Verify an archive of `images save`, and load it into a private registry.

    It sends only what the registry lacks. It needs skopeo, and uses your Docker logins.
    """
    from fedctl.api import images
    from fedctl.cli.ui.presenting import present
    from fedctl.config.models import values

    form, access = options.output_format(output), _access(ca_files, insecure, timeout)
    checksum = sha256 and parsing.parsed("--sha256", values.sha256, sha256)
    present(
        partial(images.push_images, file, to, checksum, access, drop_architectures=drop_architectures),
        _print_loaded,
        form,
    )


def mirror_images(
    to: To,
    typed: dict[str, list[str]],
    arch: Architectures = None,
    drop_architectures: DropArchitectures = False,
    ca_files: CaFiles = None,
    insecure: InsecureHosts = None,
    timeout: Timeout = _DEFAULT_TIMEOUT,
    config: options.ConfigFile = "",
    output: options.Output = "text",
) -> None:
    """Copy the images of `images list` straight into a private registry.

    The settings say where the images come from. It needs skopeo, and uses your Docker logins.
    """
    from fedctl.api import images
    from fedctl.cli.ui.presenting import present

    form, access = options.output_format(output), _access(ca_files, insecure, timeout)
    present(
        partial(
            images.mirror_images, to, typed, config, arch or (), access, drop_architectures=drop_architectures
        ),
        _print_loaded,
        form,
    )


def _access(ca_files: list[str] | None, insecure: list[str] | None, timeout: str) -> "Access":
    from fedctl.api.images import Access
    from fedctl.base.durations import parse_duration

    return Access(ca_files or (), insecure or (), parsing.parsed("--timeout", parse_duration, timeout))


def _print_saved(result: "Report[str]") -> None:
    saved = result.facts
    for image in saved["images"]:
        print(f"saved {image['source']} ({', '.join(image['architectures'])})")
    print(f"Wrote {saved['file']}: {len(saved['images'])} images, {result.detail}, SHA-256 {saved['sha256']}")


def _print_loaded(result: "Report[None]") -> None:
    for image in result.facts["images"]:
        print(f"{image['action']} {image['name']} ({', '.join(image['architectures'])})")
    print(f"Install from there with: fedctl init --private-image-registry {result.facts['registry']}")


def add_to(app: typer.Typer) -> None:
    images = options.group("The container images of a control plane.")
    options.command(images, "list", LIST_EXAMPLES, shown_settings=["Version", "Images"])(list_images)
    options.command(images, "save", SAVE_EXAMPLES, shown_settings=["Version", "Images"])(save_images)
    options.command(images, "push", PUSH_EXAMPLES)(push_images)
    options.command(images, "mirror", MIRROR_EXAMPLES, shown_settings=["Version", "Images"])(mirror_images)
    app.add_typer(images, name="images")
