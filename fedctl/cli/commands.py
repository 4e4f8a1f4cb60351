"""Every command, in the order in which help lists them."""

import typer

from fedctl.cli import deinit, images, init, join, kubeconfig, register


def add_all(app: typer.Typer) -> None:
    for module in (init, deinit, kubeconfig, register, join, images):
        module.add_to(app)
