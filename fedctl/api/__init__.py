"""fedctl for programs. docs/reference/python-api.md describes it.

Each function does what the command of its name does, prints nothing, and raises a FedctlError. The heavy imports wait
until it is called.
"""

from fedctl.api.backups import BackupFile, Restoration, RestorePlan, backup, restore
from fedctl.api.calls import Host
from fedctl.api.clients import client
from fedctl.api.control_plane import Installation, Status, install, kubeconfig, status
from fedctl.api.members import Membership, join, register
from fedctl.base.changes import Change, ChangedField
from fedctl.base.errors import BusyError, FedctlError, InputError, RefusedError
from fedctl.base.progress import Reporter

__all__ = [
    "BackupFile",
    "BusyError",
    "Change",
    "ChangedField",
    "FedctlError",
    "Host",
    "InputError",
    "Installation",
    "Membership",
    "RefusedError",
    "Reporter",
    "Restoration",
    "RestorePlan",
    "Status",
    "backup",
    "client",
    "install",
    "join",
    "kubeconfig",
    "register",
    "restore",
    "status",
]
