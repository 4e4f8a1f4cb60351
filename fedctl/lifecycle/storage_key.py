"""`fedctl encryption rotate`."""

from dataclasses import replace

from fedctl.base.advice import advised
from fedctl.base.errors import InputError, RefusedError
from fedctl.base.progress import Reporter
from fedctl.cert import storage_keys
from fedctl.config.components import API_SERVER
from fedctl.config.load.settings import Settings
from fedctl.config.phases import phase_of
from fedctl.init.steps import UPDATE
from fedctl.kube.gate import Gate
from fedctl.plane import engine
from fedctl.plane.engine import STORE, Operation, Outcome, running_install
from fedctl.plane.options import Options
from fedctl.plane.plan.request import Scope, request_for
from fedctl.plane.store import Store

COMMAND = "encryption rotate"


def rotate(gate: Gate, store: Store, settings: Settings, options: Options, reporter: Reporter) -> Outcome:
    """After an interrupted rotation it finishes that one, and makes no further key."""
    if needed := options.skipped & {"encryption", "certs", phase_of(API_SERVER)}:
        raise InputError(f"--skip-phases: a rotation needs {', '.join(sorted(needed))}")
    install = running_install(store, COMMAND)
    if not storage_keys.is_wanted(install.pki, install.config):
        raise RefusedError(
            "this control plane does not encrypt its Secrets", next_step=advised("init --encrypt-secrets")
        )
    request = replace(request_for(settings), scope=Scope(adds_storage_key=True))
    return engine.perform(Operation(COMMAND, (STORE, UPDATE)), gate, store, request, options, reporter)
