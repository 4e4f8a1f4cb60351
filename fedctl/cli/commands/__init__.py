"""One module for each command, or for a few that belong together."""

import importlib
from collections.abc import Collection

import typer

MODULES = {
    "init": ["init"],
    "diff": ["diff"],
    "health": ["status", "verify", "support-bundle"],
    "kubeconfig": ["kubeconfig"],
    "backup": ["backup", "restore"],
    "move": ["move"],
    "upgrade": ["upgrade"],
    "certs": ["certs"],
    "etcd": ["etcd"],
    "encryption": ["encryption"],
    "maintenance": ["maintenance"],
    "adopt": ["adopt"],
    "deinit": ["deinit"],
    "invite": ["invite"],
    "register": ["register"],
    "join": ["join"],
    "leave": ["unjoin", "unregister"],
    "members": ["members"],
    "tokens": ["token"],
    "taints": ["cordon", "uncordon", "taint"],
    "drain": ["drain"],
    "orphans": ["orphans"],
    "preview": ["preview"],
    "promote": ["promote", "demote"],
    "why": ["why"],
    "get": ["get"],
    "logs": ["logs"],
    "addons": ["addons"],
    "config": ["config"],
    "images": ["images"],
    "completion": ["completion"],
}
"""With the commands that each adds."""
JOBS = {
    "Install and change": ["init", "diff", "addons", "upgrade", "adopt", "move", "deinit"],
    "Check": ["status", "verify", "support-bundle"],
    "Data and keys": ["backup", "restore", "etcd", "encryption", "certs", "kubeconfig", "maintenance"],
    "Members": ["members", "join", "register", "invite", "token", "unjoin", "unregister"],
    "Workloads": [
        "preview",
        "promote",
        "demote",
        "why",
        "get",
        "logs",
        "drain",
        "cordon",
        "uncordon",
        "taint",
        "orphans",
    ],
    "Without a cluster": ["config", "images", "completion", "version"],
}
"""How the main help groups them."""


def add_all(app: typer.Typer, modules: Collection[str] = MODULES) -> None:
    for name in modules:
        importlib.import_module(f"{__name__}.{name}").add_to(app)
