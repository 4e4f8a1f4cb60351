"""`fedctl kubeconfig`."""

import typer

from fedctl.cli import options

EXAMPLES = """
  (umask 077; fedctl kubeconfig > karmada.config)
  kubectl --kubeconfig karmada.config get clusters
"""


def kubeconfig(
    kubeconfig: options.Kubeconfig = "", context: options.Context = "", namespace: options.Namespace = ""
) -> None:
    """Print an administrator's kubeconfig for the control plane. It needs only access to the host."""
    from fedctl.cli.host import open_host
    from fedctl.cli.reporting import Lines
    from fedctl.init.access import with_valid_admin

    with open_host(kubeconfig, context, namespace) as (_, store):
        install = store.install()
    usable = with_valid_admin(install)
    if usable is not install:
        Lines().warn(
            "the stored certificate has expired, so this one lasts a day; `fedctl init` issues new ones"
        )
    if install.state.operation:
        Lines().warn("this control plane is not running; `fedctl init` brings it back")
    print(usable.admin_kubeconfig(), end="")


def add_to(app: typer.Typer) -> None:
    options.command(app, "kubeconfig", EXAMPLES)(kubeconfig)
