"""`fedctl maintenance`."""

from functools import partial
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
    from fedctl.api import Host, jobs
    from fedctl.cli.ui.presenting import present
    from fedctl.config.models.values import dns_label, one_of

    task = parsing.parsed("TASK", one_of(*_TASKS), task)
    namespace = namespace and parsing.parsed("--namespace", dns_label, namespace)
    present(partial(jobs.run_task, task, Host(kubeconfig, context, namespace)), print)


def add_to(app: typer.Typer) -> None:
    group = options.group("The tasks that run on a schedule, in the host cluster.")
    options.command(group, "run", RUN_EXAMPLES)(run)
    app.add_typer(group, name="maintenance")
