"""fedctl for programs. docs/reference/python-api.md describes it.

Each function does what the command of its name does, prints nothing, and raises a FedctlError. The heavy imports wait
until it is called.
"""

from fedctl.api.addons import disable_addons, enable_addons, list_addons
from fedctl.api.admitting import Invitation, NewToken, create_token, delete_tokens, invite, list_tokens
from fedctl.api.adopting import abort_adoption, adopt
from fedctl.api.backups import BackupFile, Restoration, RestorePlan, backup, restore
from fedctl.api.calls import Host
from fedctl.api.clients import client
from fedctl.api.configuring import stored_config
from fedctl.api.control_plane import Installation, Status, install, kubeconfig, status
from fedctl.api.diagnosing import support_bundle, verify
from fedctl.api.draining import Drainage, Return, Uncordoning, drain, uncordon
from fedctl.api.etcd import defragment_etcd, etcd_status, replace_etcd_members
from fedctl.api.explaining import why, why_all
from fedctl.api.fleet import Fleet, apply_fleet, fleet_file, list_members
from fedctl.api.keys import certificates, renew_certificates, revoke_kubeconfig, rotate_ca, rotate_storage_key
from fedctl.api.kubeconfigs import member_kubeconfig
from fedctl.api.leaving import Leaving, unjoin, unregister
from fedctl.api.members import Membership, join, register, renew_member
from fedctl.api.moving import abort_move, finish_move, move
from fedctl.api.orphans import Orphans, list_orphans, settle_orphans
from fedctl.api.previewing import preview
from fedctl.api.promoting import demote, promote
from fedctl.api.recovering import abort_restore, drill, restore_secrets
from fedctl.api.removing import uninstall
from fedctl.api.results import Report
from fedctl.api.tainting import Tainting, cordon, taint
from fedctl.api.upgrading import abort_upgrade, plan_upgrade, upgrade
from fedctl.base.changes import Change, ChangedField
from fedctl.base.errors import BusyError, FedctlError, InputError, RefusedError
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
    "InputError",
    "Installation",
    "Invitation",
    "Leaving",
    "Membership",
    "NewToken",
    "Orphans",
    "RefusedError",
    "Report",
    "Reporter",
    "Restoration",
    "RestorePlan",
    "Return",
    "Status",
    "Tainting",
    "Uncordoning",
    "abort_adoption",
    "abort_move",
    "abort_restore",
    "abort_upgrade",
    "adopt",
    "apply_fleet",
    "backup",
    "certificates",
    "client",
    "cordon",
    "create_token",
    "defragment_etcd",
    "delete_tokens",
    "demote",
    "disable_addons",
    "drain",
    "drill",
    "enable_addons",
    "etcd_status",
    "finish_move",
    "fleet_file",
    "install",
    "invite",
    "join",
    "kubeconfig",
    "list_addons",
    "list_members",
    "list_orphans",
    "list_tokens",
    "member_kubeconfig",
    "move",
    "plan_upgrade",
    "preview",
    "promote",
    "register",
    "renew_certificates",
    "renew_member",
    "replace_etcd_members",
    "restore",
    "restore_secrets",
    "revoke_kubeconfig",
    "rotate_ca",
    "rotate_storage_key",
    "settle_orphans",
    "status",
    "stored_config",
    "support_bundle",
    "taint",
    "uncordon",
    "uninstall",
    "unjoin",
    "unregister",
    "upgrade",
    "verify",
    "why",
    "why_all",
]
