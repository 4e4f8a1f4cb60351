"""fedctl for programs. docs/reference/python-api.md describes it.

Each function does what the command of its name does, prints nothing, and raises a FedctlError. The heavy imports wait
until it is called.
"""

from fedctl.api.admitting import Invitation, NewToken, create_token, delete_tokens, invite, list_tokens
from fedctl.api.backups import BackupFile, Restoration, RestorePlan, backup, restore
from fedctl.api.calls import Host
from fedctl.api.clients import client
from fedctl.api.control_plane import Installation, Status, install, kubeconfig, status
from fedctl.api.draining import Drainage, Return, Uncordoning, drain, uncordon
from fedctl.api.explaining import why, why_all
from fedctl.api.fleet import Fleet, apply_fleet, fleet_file, list_members
from fedctl.api.leaving import Leaving, unjoin, unregister
from fedctl.api.members import Membership, join, register, renew_member
from fedctl.api.orphans import Orphans, list_orphans, settle_orphans
from fedctl.api.tainting import Tainting, cordon, taint
from fedctl.base.changes import Change, ChangedField
from fedctl.base.errors import BusyError, FedctlError, IncompleteError, InputError, RefusedError
from fedctl.base.progress import Reporter

__all__ = [
    "BackupFile",
    "BusyError",
    "Change",
    "ChangedField",
    "Drainage",
    "FedctlError",
    "Fleet",
    "Host",
    "IncompleteError",
    "InputError",
    "Installation",
    "Invitation",
    "Leaving",
    "Membership",
    "NewToken",
    "Orphans",
    "RefusedError",
    "Reporter",
    "Restoration",
    "RestorePlan",
    "Return",
    "Status",
    "Tainting",
    "Uncordoning",
    "apply_fleet",
    "backup",
    "client",
    "cordon",
    "create_token",
    "delete_tokens",
    "drain",
    "fleet_file",
    "install",
    "invite",
    "join",
    "kubeconfig",
    "list_members",
    "list_orphans",
    "list_tokens",
    "register",
    "renew_member",
    "restore",
    "settle_orphans",
    "status",
    "taint",
    "uncordon",
    "unjoin",
    "unregister",
    "why",
    "why_all",
]
