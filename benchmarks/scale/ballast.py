"""ConfigMaps of random bytes that bring etcd to a given size, and the proof that they came back."""

import base64
import hashlib
import os

from fedctl.base.objects import Ref, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.plane.etcd import members as etcd_members
from fedctl.plane.store import Store
from tests.lab.commands import LabError

NAMESPACE = "default"
LABEL = "ballast"
OBJECT_BYTES = 100_000
CONFIG_MAPS = Ref("v1", "ConfigMap", "", NAMESPACE)


class Ballast:
    def __init__(self, plane):
        self._plane, self._digests = plane, {}

    def _api(self):
        return Cluster(load_target(str(self._plane.kubeconfig)), "control plane")

    def _etcd_bytes(self):
        with Cluster(load_target(str(self._plane.host.kubeconfig))) as host:
            install = Store(host, self._plane.namespace).install()
            with etcd_members.visit(host, install, etcd_members.etcd_pods(host, install)[0]) as etcd:
                return int(etcd.call("maintenance/status")["dbSize"])

    @staticmethod
    def _write(api, name):
        content = base64.b64encode(os.urandom(OBJECT_BYTES)).decode()
        metadata = {"name": name, "namespace": NAMESPACE, "labels": {LABEL: "true"}}
        made = {
            "apiVersion": "v1",
            "kind": "ConfigMap",
            "metadata": metadata,
            "binaryData": {"data": content},
        }
        return name, _digest(api.create(made))

    def fill_to(self, size):
        with self._api() as api:
            # etcd takes more room than the bytes that it is given, so the gap is closed in steps.
            while (missing := size - self._etcd_bytes()) > 0:
                numbers = range(len(self._digests), len(self._digests) + missing * 3 // 4 // OBJECT_BYTES + 1)
                self._digests |= map_at_once(lambda n: self._write(api, f"{LABEL}-{n}"), numbers, limit=4)

    def disturb(self):
        """So that a restore which left the data alone cannot pass."""
        with self._api() as api:
            api.delete(CONFIG_MAPS._replace(name=next(iter(self._digests))))
            self._write(api, f"{LABEL}-after-the-backup")

    def check(self):
        with self._api() as api:
            found = {name_of(obj): _digest(obj) for obj in api.list(CONFIG_MAPS, labels=LABEL)}
        if wrong := sorted({name for name, _ in found.items() ^ self._digests.items()}):
            raise LabError(f"afterwards, {len(wrong)} ConfigMaps are wrong; the first is {wrong[0]}")
        return len(found)


def _digest(config_map):
    return config_map["metadata"]["uid"], hashlib.sha256(config_map["binaryData"]["data"].encode()).digest()
