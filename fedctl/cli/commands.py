"""Every command, in the order in which help lists them."""

import typer

from fedctl.cli import (
    addons,
    config,
    deinit,
    images,
    init,
    join,
    kubeconfig,
    leave,
    members,
    register,
    taints,
    tokens,
)


def add_all(app: typer.Typer) -> None:
    for module in (
        init,
        deinit,
        kubeconfig,
        register,
        join,
        leave,
        members,
        tokens,
        taints,
        addons,
        config,
        images,
    ):
        module.add_to(app)
