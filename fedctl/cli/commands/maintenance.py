"""`fedctl maintenance`."""

from typing import Annotated

import typer

from fedctl.cli.args import options, parsing

_TASKS = ("backup", "drill", "defrag", "renewal", "metrics")

RUN_EXAMPLES = """
  # To run a task now, start its Job, which has the credentials and the volumes
  kubectl -n karmada-system create job backup-now --from=cronjob/fedctl-backup
"""


def run(
    task: Annotated[str, typer.Argument(metavar="TASK", help=f"{', '.join(_TASKS)}.", show_default=False)],
    kubeconfig: options.Kubeconfig = "",
    context: options.Context = "",
    namespace: options.Namespace = "",
) -> None:
    """Do one scheduled task with the stored settings, after waiting for the lock. The CronJobs run this."""
    from fedctl.cli.ui.reporting import reporting
    from fedctl.config.models.values import dns_label, one_of
    from fedctl.kube.auth.kubeconfig import load_target
    from fedctl.kube.client import Cluster
    from fedctl.lifecycle import maintenance
    from fedctl.plane.store import locate

    task = parsing.parsed("TASK", one_of(*_TASKS), task)
    namespace = namespace and parsing.parsed("--namespace", dns_label, namespace)
    with Cluster(load_target(kubeconfig or None, context or None)) as host, reporting() as reporter:
        result = maintenance.run(host, locate(host, namespace), task, reporter)
    print(result)


def add_to(app: typer.Typer) -> None:
    group = options.group("The tasks that run on a schedule, in the host cluster.")
    options.command(group, "run", RUN_EXAMPLES)(run)
    app.add_typer(group, name="maintenance")
