"""The Pod that turns a snapshot into one etcd member's data, and the scripts that tidy up after it."""

from fedctl.base.objects import Obj, dig, labels_of
from fedctl.config.components import ETCD
from fedctl.manifests import arguments, helpers, host, images
from fedctl.manifests.install import Install

RECEIVER, UNPACKER = "receive", "restore"
ETCDUTL = "/usr/local/bin/etcdutl"
SHELL_TRIAL = "for p in df head sha256sum mkdir rmdir mv rm sleep sync; do command -v $p || exit 127; done"
"""Fails if the helper image lacks a program that the scripts below use."""
_LOG_BYTES = 2 * 64 * 10**6
"""etcd allocates two files of its write-ahead log as it starts."""
_ON_A_CLAIM = {"fedctl.io/uses": "etcd-data"}
_SCRATCH = helpers.RESTORE_SCRATCH
_SNAPSHOT = f"{_SCRATCH}/snapshot.db"
UNPACKED = f"{_SCRATCH}/new"
# etcd's image has no shell and no sleep. This waits for a server that never comes.
_IDLE = [
    "/usr/local/bin/etcdctl",
    "--endpoints=127.0.0.1:1",
    "--dial-timeout=2h",
    "--command-timeout=2h",
    "alarm",
    "list",
]
_AWAIT_FILE = f"rm -rf {_SCRATCH} && mkdir {_SCRATCH} && until [ -e {_SNAPSHOT} ]; do sleep 0.2; done"


def room_for(snapshot_bytes: int) -> int:
    """In MiB. The snapshot and its unpacked copy lie beside the data that they replace."""
    return (2 * snapshot_bytes + _LOG_BYTES) // 2**20 + 1


def write_trial(mebibytes: int) -> str:
    return (
        "mkdir -p /data/fedctl-trial && rmdir /data/fedctl-trial && df -Pk /data | { read _; read _ _ _ free _; "
        f'[ "$free" -ge {mebibytes * 1024} ] || {{ echo "only $((free / 1024)) MiB are free"; exit 1; }}; }}'
    )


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


def store_command(size: int, sha256: str) -> list[str]:
    """For the loader. The protocol cannot close standard input, so the command knows how much to read."""
    checking = f"echo '{sha256}  {_SNAPSHOT}' | sha256sum -c >&2"
    return [
        "sh",
        "-c",
        f"rm -rf {_SCRATCH} && mkdir {_SCRATCH} && head -c {size} > {_SNAPSHOT} && {checking}",
    ]


def swap_in(mark: str) -> str:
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


def _unpack_command(*arguments: str) -> list[str]:
    return [ETCDUTL, "snapshot", "restore", _SNAPSHOT, f"--data-dir={UNPACKED}", *arguments]


def unpacking(with_shell: Obj, etcd_image: str) -> list[Obj]:
    """The init containers that receive a snapshot and unpack it. `with_shell` is a helper's container."""
    return [
        with_shell | {"name": RECEIVER, "command": ["sh", "-c", _AWAIT_FILE]},
        with_shell | {"name": UNPACKER, "image": etcd_image, "command": _unpack_command()},
    ]


def unpack_command(install: Install, index: int, mark: str) -> list[str]:
    """For the loader. It makes the data of that member."""
    etcd, name = arguments.arguments_of(ETCD, install), f"{ETCD.name}-{index}"
    peer_url = (etcd["initial-advertise-peer-urls"] or "").replace("$(POD_NAME)", name)
    return _unpack_command(
        f"--name={name}",
        f"--initial-cluster={etcd['initial-cluster']}",
        f"--initial-advertise-peer-urls={peer_url}",
        f"--initial-cluster-token={mark or install.state.install_id}",
        # Clients that saw a later revision must be made to list again, and not wait for it.
        *("--bump-revision=1000000000", "--mark-compacted"),
    )


def standing_loader(install: Install, claim: str | None) -> Obj:
    """A shell and etcd's tools on one volume, which wait for commands. Each init container would cost a second."""
    pod = helpers.on_volume(install, claim, helpers.STANDING_BY)
    (shell,) = pod["spec"]["containers"]
    image = images.image_of(ETCD, install.config, install.state.release)
    pod["spec"]["containers"].append(shell | {"name": UNPACKER, "image": image, "command": _IDLE})
    return spread_as_etcd(pod, install) if claim else pod


def _for_loaders(term: Obj) -> Obj:
    """A term that keeps etcd's Pods apart keeps these Pods apart instead. Any other term stays as it is."""
    if "podAffinityTerm" in term:
        return term | {"podAffinityTerm": _for_loaders(term["podAffinityTerm"])}
    selector = dig(term, "labelSelector", default={})
    apps = [dig(selector, "matchLabels", "app")]
    for rule in selector.get("matchExpressions", []):
        apps += rule["values"] if (rule["key"], rule["operator"]) == ("app", "In") else []
    return term | {"labelSelector": {"matchLabels": _ON_A_CLAIM}} if ETCD.name in apps else term


def spread_as_etcd(pod: Obj, install: Install) -> Obj:
    """The first Pod to use a PVC decides where its volume is, so it spreads as etcd's own would.

    It avoids the Pods on the other PVCs, and not the etcd that may still run: a PVC in use can be shared only on
    its node.
    """
    own = host.component_objects(ETCD, install)[-1]["spec"]["template"]["spec"]
    apart = dig(own, "affinity", "podAntiAffinity", default={})
    placement = {
        "affinity": own["affinity"]
        | {"podAntiAffinity": {kind: list(map(_for_loaders, terms)) for kind, terms in apart.items()}},
        "topologySpreadConstraints": list(map(_for_loaders, own.get("topologySpreadConstraints", []))),
    }
    metadata = pod["metadata"] | {"labels": labels_of(pod) | _ON_A_CLAIM}
    return pod | {"metadata": metadata, "spec": pod["spec"] | placement}
