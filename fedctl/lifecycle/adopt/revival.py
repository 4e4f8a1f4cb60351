"""Rolling back karmadactl's etcd in an emptyDir. Its Pod had our Pod's name, so only our copy of its data is left."""

from fedctl.base.objects import Obj, Ref, dig
from fedctl.kube.client import Cluster
from fedctl.kube.gate import is_ours
from fedctl.manifests import host as manifests
from fedctl.manifests.install import Install


def _etcd_in(copies: list[Obj]) -> Obj:
    return next((copy["object"] for copy in copies if copy["object"]["kind"] == "StatefulSet"), {})


def _is_data(volume: Obj) -> bool:
    return bool(volume["name"] == "etcd-data")


def is_needed(host: Cluster, copies: list[Obj]) -> bool:
    """Also once an earlier rollback has begun it."""
    etcd = _etcd_in(copies)
    volumes = dig(etcd, "spec", "template", "spec", "volumes", default=[])
    if not any("emptyDir" in volume for volume in filter(_is_data, volumes)):
        return False
    live = host.get(Ref.of(etcd))
    if live is None or is_ours(live):
        return True
    return not any(
        "emptyDir" in volume for volume in filter(_is_data, live["spec"]["template"]["spec"]["volumes"])
    )


def on_our_volume(install: Install, copies: list[Obj]) -> list[Obj]:
    """The copies, with one etcd member on the directory or the first PVC that the data was copied to."""
    etcd, claims = _etcd_in(copies), manifests.claims(install)
    pod = etcd["spec"]["template"]["spec"]
    source: Obj = {"hostPath": {"path": install.state.etcd_folder}}
    if claims:
        source = {"persistentVolumeClaim": {"claimName": claims[0].name}}
    # The copy may name several members.
    containers = [
        entry | {"command": [*entry["command"], "--force-new-cluster"]} for entry in pod["containers"][:1]
    ]
    pod = pod | {
        "containers": containers,
        "volumes": [
            {"name": volume["name"]} | source if _is_data(volume) else volume for volume in pod["volumes"]
        ],
    }
    pod |= {} if claims else {"nodeName": install.state.etcd_node}
    spec = etcd["spec"] | {"replicas": 1, "template": etcd["spec"]["template"] | {"spec": pod}}
    others = [copy for copy in copies if copy["object"]["kind"] not in ("Pod", "StatefulSet")]
    return [*others, {"object": etcd | {"spec": spec}, "wasReady": True}]
