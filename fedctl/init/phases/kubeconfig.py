"""The administrator's kubeconfig, on this machine."""

from fedctl.config.components import API_SERVER
from fedctl.config.phases import phase_of
from fedctl.init.phases import Phase
from fedctl.plane.access import local_files
from fedctl.plane.apply.run import Run


def _write(run: Run) -> None:
    if not run.host.dry_run:
        local_files.write(run.install, run.reporter)


PHASE = Phase("kubeconfig", _write, needs=(phase_of(API_SERVER),))
