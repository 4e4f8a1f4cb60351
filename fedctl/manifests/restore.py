"""The Pod that turns a snapshot into one etcd member's data, and the scripts that tidy up after it."""

from fedctl.base.objects import Obj
from fedctl.config.components import ETCD
from fedctl.manifests import arguments, helpers, host, images
from fedctl.manifests.install import Install

RECEIVER = "receive"
ETCDUTL = "/usr/local/bin/etcdutl"
SHELL_TRIAL = "for p in head sha256sum mkdir rmdir mv rm sleep sync; do command -v $p || exit 127; done"
"""Fails if the helper image lacks a program that the scripts below use."""
WRITE_TRIAL = "mkdir -p /data/fedctl-trial && rmdir /data/fedctl-trial"
_NODE = "kubernetes.io/hostname"
_SCRATCH = helpers.RESTORE_SCRATCH
_SNAPSHOT = f"{_SCRATCH}/snapshot.db"
UNPACKED = f"{_SCRATCH}/new"
_AWAIT_FILE = f"rm -rf {_SCRATCH} && mkdir {_SCRATCH} && until [ -e {_SNAPSHOT} ]; do sleep 0.2; done"


def kept_directory(mark: str) -> str:
    return f"{helpers.KEPT_PREFIX}{mark}"


def receive_command(size: int, sha256: str) -> list[str]:
    part = f"{_SCRATCH}/part"
    script = (
        f"until [ -d {_SCRATCH} ] && [ ! -e {part} ]; do sleep 0.1; done; "
        f"head -c {size} > {part} && echo '{sha256}  {part}' | sha256sum -c >&2 && "
        # Once the file is in place the container ends, and with it this command; so the command ends first.
        f"{{ (sleep 0.5; mv {part} {_SNAPSHOT}) </dev/null >/dev/null 2>&1 & }}"
    )
    return ["sh", "-c", script]


def _swap_in(mark: str) -> str:
    """Safe to repeat: the kept directory, once there, says that `member` is no longer the original.

    Without a mark nothing is kept.
    """
    kept = kept_directory(mark)
    keeping = (
        f"if [ ! -e {kept} ]; then "
        f"if [ -e /data/member ]; then mv /data/member {kept}; else mkdir {kept}; fi; fi; "
    )
    return (
        f"set -e; {keeping if mark else ''}"
        f"rm -rf /data/member; mv {UNPACKED}/member /data/member; rm -rf {_SCRATCH}; sync"
    )


def swap_back(mark: str) -> str:
    kept = kept_directory(mark)
    return (
        f"set -e; rm -rf {_SCRATCH}; if [ -e {kept} ]; then rm -rf /data/member; "
        f"rmdir {kept} 2>/dev/null || mv {kept} /data/member; fi; sync"
    )


def discard_kept(mark: str, *, unless_used: bool) -> str:
    return (
        f"rmdir {kept_directory(mark)} 2>/dev/null; true" if unless_used else f"rm -rf {kept_directory(mark)}"
    )


def claims(install: Install) -> list[Obj]:
    """As etcd's StatefulSet would make them."""
    templates = host.component_objects(ETCD, install)[-1]["spec"].get("volumeClaimTemplates", [])
    return [
        {
            "apiVersion": ref.api_version,
            "kind": ref.kind,
            "metadata": {
                "name": ref.name,
                "namespace": ref.namespace,
                "labels": install.labels | host.selector(ETCD),
            },
            "spec": template["spec"],
        }
        for template in templates
        for ref in host.claims(install)
    ]


def unpacking(with_shell: Obj, etcd_image: str, *arguments: str) -> list[Obj]:
    """The init containers that receive a snapshot and unpack it. `with_shell` is a helper's container."""
    etcdutl = [ETCDUTL, "snapshot", "restore", _SNAPSHOT, f"--data-dir={UNPACKED}", *arguments]
    return [
        with_shell | {"name": RECEIVER, "command": ["sh", "-c", _AWAIT_FILE]},
        with_shell | {"name": "restore", "image": etcd_image, "command": etcdutl},
    ]


def loader(install: Install, index: int, claim: str | None, mark: str) -> Obj:
    etcd = arguments.arguments_of(ETCD, install)
    name = f"etcd-{index}"
    peer_url = (etcd["initial-advertise-peer-urls"] or "").replace("$(POD_NAME)", name)
    pod = helpers.on_volume(install, claim, _swap_in(mark))
    pod["spec"]["initContainers"] = unpacking(
        pod["spec"]["containers"][0],
        images.image_of(ETCD, install.config, install.state.release),
        f"--name={name}",
        f"--initial-cluster={etcd['initial-cluster']}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster-token={mark or install.state.install_id}",
        # Clients that saw a later revision must be made to list again, and not wait for it.
        *("--bump-revision=1000000000", "--mark-compacted"),
    )
    return spread_as_etcd(pod, install) if claim else pod


def spread_as_etcd(pod: Obj, install: Install) -> Obj:
    """The first Pod to use a PVC decides where its volume is, so it spreads as etcd's own would.

    It avoids the other helpers, and not the etcd that may still run: a PVC in use can be shared only on its node.
    """
    own = host.component_objects(ETCD, install)[-1]["spec"]["template"]["spec"]
    helpers_only = {"labelSelector": {"matchLabels": {"app": "fedctl-helper"}}}
    # The scheduler ignores every one of these constraints on nodes that have no zone, so they are not enough.
    spread = helpers_only | {"maxSkew": 1, "whenUnsatisfiable": "ScheduleAnyway"}
    apart = {"weight": 100, "podAffinityTerm": helpers_only | {"topologyKey": _NODE}}
    placement = {
        "affinity": own["affinity"]
        | {"podAntiAffinity": {"preferredDuringSchedulingIgnoredDuringExecution": [apart]}},
        "topologySpreadConstraints": [
            spread | {"topologyKey": key} for key in ("topology.kubernetes.io/zone", _NODE)
        ],
    }
    return pod | {"spec": pod["spec"] | placement}


# The name in release 0.1.0.
kept_folder = kept_directory
