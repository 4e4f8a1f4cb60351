"""An etcd that reaches its quota gets room by the commands that `status` prints."""

import json

from tests.lab.waiting import eventually
from tests.support.federation import await_health
from tests.support.fixes import follow


def test_a_full_etcd_of_mostly_free_pages_is_repaired_as_status_says(plane, federation):
    def finding():
        findings = plane.run("status", "--output=json", check=False).json()["findings"]
        return next(entry for entry in findings if entry["subject"] == "etcd-0")

    quota, compaction = f"--quota-backend-bytes={24 * 2**20}", "--etcd-compaction-interval=2s"
    plane.init(f"--etcd-extra-args={quota}", f"--karmada-apiserver-extra-args={compaction}")
    assert plane.restarts()["karmada-apiserver"] == 0
    filler = {"apiVersion": "v1", "kind": "ConfigMap", "data": {"filler": "x" * 10**6}}
    items = [filler | {"metadata": {"name": f"filler-{n}", "labels": {"filler": "yes"}}} for n in range(30)]
    listed = json.dumps({"apiVersion": "v1", "kind": "List", "items": items})
    assert "space exceeded" in plane.api.run("create", "--filename=-", stdin=listed, check=False).stderr

    assert "NOSPACE" in finding()["text"]
    follow(finding()["next"], plane.fedctl, plane.host)
    plane.api.kubectl("create", "configmap", "written")
    plane.api.kubectl("delete", "configmaps", "--selector=filler=yes")

    size = plane.run("etcd", "status", "--output=json").json()["members"][0]["bytes"]
    plane.init(f"--etcd-extra-args=--quota-backend-bytes={int(size / 0.83)}", timeout=400)
    follow(
        eventually(lambda: "defrag" in (step := finding()["next"] or "") and step), plane.fedctl, plane.host
    )
    assert finding()["level"] == "ok"
    await_health(plane)
    federation.assert_propagates("with-room")
