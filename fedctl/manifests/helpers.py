"""Short-lived Pods that look at etcd's data or erase it."""

from fedctl.base.objects import Obj
from fedctl.config.components import ETCD
from fedctl.manifests import host, images
from fedctl.manifests.install import Install
from fedctl.manifests.render import render

ERASE = "rm -rf /data/member && sync && test ! -e /data/member"


def _helper(install: Install, name: str, image: str, command: list[str], volume: Obj, *, writes: bool) -> Obj:
    values = host.pod_values(install, on_etcd_folder="hostPath" in volume)
    values |= {"name": name, "image": image, "command": command, "volume": volume, "writes": writes}
    return render(
        "host/helper", install.labels, **values, tolerations=host.tolerations(ETCD, install.config)
    )[0]


def folder_probe(install: Install) -> Obj:
    """A Pod that can start only if etcd's folder holds data; that needs no shell, and no image if it does not."""
    volume = {"hostPath": {"path": f"{install.config.etcd.local.data_path}/member", "type": "Directory"}}
    image = images.image_of(ETCD, install.config, install.state.release)
    return _helper(install, "fedctl-probe", image, [ETCD.program, "--version"], volume, writes=False)


def eraser(install: Install, image: str, claim: str | None) -> Obj:
    """Removes the one folder that etcd made, and whatever else the volume holds stays."""
    folder = {"hostPath": {"path": install.state.etcd_folder, "type": "DirectoryOrCreate"}}
    volume = {"persistentVolumeClaim": {"claimName": claim}} if claim else folder
    return _helper(install, "fedctl-erase", image, ["sh", "-c", ERASE], volume, writes=True)
