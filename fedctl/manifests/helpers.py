"""Short-lived Pods that look at etcd's data or delete it."""

import posixpath
import secrets

from fedctl.base.objects import Obj, name_of, secret
from fedctl.config.components import API_SERVER, ETCD, Component
from fedctl.manifests import arguments, host, images, resources
from fedctl.manifests.install import Install
from fedctl.manifests.patch import patched
from fedctl.manifests.render import render

RESTORE_SCRATCH = "/data/fedctl-restore"
KEPT_PREFIX = "/data/member.before-restore-"
STANDING_BY = "sleep 7200"
"""The script of a Pod that starts ahead of time, and is given its work later."""
_IDENTITY = ("runAsUser", "runAsGroup", "fsGroup", "supplementalGroups", "seLinuxOptions")


def _helper(install: Install, name: str, image: str, command: list[str], volume: Obj, *, writes: bool) -> Obj:
    """It goes where the component that uses the data may go, and as the same user."""
    component = API_SERVER if install.config.storage == "external" else ETCD
    settings = install.config.workload(component)
    values = host.pod_values(
        install, on_etcd_folder="hostPath" in volume, on_etcd_claim="persistentVolumeClaim" in volume
    )
    values |= {"name": name, "image": image, "command": command, "volume": volume, "writes": writes}
    (pod,) = render(
        "host/helper", install.labels, **values, tolerations=host.tolerations(component, install.config)
    )
    security = settings.security_context.explicit()
    identity = {key: security[key] for key in _IDENTITY if key in security}
    if identity.get("runAsUser") is not None:
        identity["runAsNonRoot"] = identity["runAsUser"] != 0
    # As for the component itself, null takes fedctl's value away.
    pod["spec"]["securityContext"] = patched(pod["spec"]["securityContext"], identity)
    if not values["node"]:
        pod["spec"] |= {"nodeSelector": settings.node_selector}
    container = pod["spec"]["containers"][0] | {"resources": settings.resources.explicit()}
    pod["spec"]["containers"] = [
        resources.completed(container, resources.HELPER, install.config.resource_limits)
    ]
    return pod


def running_once(install: Install, image: str, command: list[str]) -> Obj:
    """A Pod that touches no data."""
    return _helper(install, "fedctl-trial", image, command, {"emptyDir": {}}, writes=False)


def puller(install: Install, components: list[Component]) -> Obj:
    """One Pod holds one place in the kubelet's queue, and its images are pulled in the order of its containers."""
    pod = _helper(install, "fedctl-pull", "", [], {"emptyDir": {}}, writes=False)
    (usual,) = pod["spec"]["containers"]
    pod["spec"]["containers"] = [
        patched(usual, {"securityContext": {"capabilities": {"add": list(entry.capabilities)}}})
        | {
            "name": entry.name,
            "image": images.image_of(entry, install.config, install.state.release),
            "command": [entry.program, "-h" if entry.origin == "nginx" else "--help"],
        }
        for entry in components
    ]
    return pod


def directory_probe(install: Install) -> Obj:
    """A Pod whose command is etcd's `member` directory. The runtime's refusal says at once whether that exists.

    A hostPath's type check would be made by the kubelet, which on Talos and RKE1 does not see the node's files.
    """
    volume = {"hostPath": {"path": install.config.etcd.local.data_path, "type": "DirectoryOrCreate"}}
    image = images.image_of(ETCD, install.config, install.state.release)
    return _helper(install, "fedctl-probe", image, ["/data/member"], volume, writes=False)


def on_volume(install: Install, claim: str | None, script: str, image: str = "") -> Obj:
    """Runs a shell script with etcd's PVC, or else its directory on the node, at /data."""
    directory = {"hostPath": {"path": install.state.etcd_folder, "type": "DirectoryOrCreate"}}
    volume = {"persistentVolumeClaim": {"claimName": claim}} if claim else directory
    image = image or images.helper_image(install.config, install.state.release)
    return _helper(install, "fedctl-data", image, ["sh", "-c", script], volume, writes=True)


def data_deleter(install: Install, image: str, claim: str | None) -> Obj:
    """Removes what etcd and an unfinished restore made, and whatever else the volume holds stays."""
    restore = install.state.restore
    kept = f" {KEPT_PREFIX}{restore.mark}" if restore and not restore.keeps_foreign_data else ""
    return on_volume(
        install,
        claim,
        f"rm -rf /data/member {RESTORE_SCRATCH}{kept} && sync && test ! -e /data/member",
        image,
    )


def external_etcd_files(install: Install) -> dict[str, str]:
    return {name: text for name, text in install.pki.items() if name.startswith("external-etcd-")}


def etcd_trial(install: Install) -> Obj:
    """Asks an external etcd for its health, and for the key that tells whose data is under the prefix."""
    etcd, storage = install.config.etcd.external, arguments.storage_arguments(install, "")
    flags = {
        "endpoints": "etcd-servers",
        "cacert": "etcd-cafile",
        "cert": "etcd-certfile",
        "key": "etcd-keyfile",
    }
    options = [f"--{flag}={storage[source]}" for flag, source in flags.items() if source in storage]
    etcdctl = ["/usr/local/bin/etcdctl", *options, "--dial-timeout=4s", "--command-timeout=4s"]
    key = posixpath.join(
        "/", etcd.key_prefix or "registry", "configmaps/kube-system/extension-apiserver-authentication"
    )
    name = f"fedctl-etcd-trial-{secrets.token_hex(3)}"
    image = images.image_of(ETCD, install.config, install.state.release)
    pod = _helper(install, name, image, [], {"secret": {"secretName": name}}, writes=False)
    container = pod["spec"]["containers"][0] | {
        "volumeMounts": [{"name": "data", "mountPath": arguments.PKI}]
    }
    pod["metadata"]["name"] = name
    pod["spec"]["containers"] = [
        container | {"name": "health", "command": [*etcdctl, "endpoint", "health"]},
        container
        | {"name": "owner", "command": [*etcdctl, "get", "--print-value-only", arguments.as_text(key)]},
    ]
    return pod


def etcd_trial_secret(install: Install, pod: Obj) -> Obj:
    files = secret(name_of(pod), install.namespace, install.labels, external_etcd_files(install))
    owner = {"apiVersion": "v1", "kind": "Pod", "name": name_of(pod), "uid": pod["metadata"]["uid"]}
    files["metadata"]["ownerReferences"] = [owner]
    return files
