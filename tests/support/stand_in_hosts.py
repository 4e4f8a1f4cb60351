"""Stand-ins for two host clusters, in memory, on which fedctl's commands run in this process.

The stages, the store and the shell scripts are fedctl's own. What would wait for a Pod is replaced: a workload runs
as soon as it exists, and etcd's data is one JSON file in a directory, in which each Secret names its storage key.
"""

import contextlib
import copy
import hashlib
import json
import shutil
import subprocess
import threading
from functools import cache
from pathlib import Path
from unittest.mock import Mock

from fedctl.base.objects import Ref, dig, secret_text
from fedctl.cert import storage_keys
from fedctl.cert.pki import Pki
from fedctl.config import components
from fedctl.config.phases import phase_of
from fedctl.health.report import Report
from fedctl.init import runner
from fedctl.kube.client import Cluster
from fedctl.kube.errors import UnreachableError
from fedctl.kube.gate import is_ours
from fedctl.kube.http.response import Response
from fedctl.kube.paths import path_of
from fedctl.lifecycle.backup.archive import read_backup
from fedctl.manifests import restore as scripts
from fedctl.manifests.crds import bundled
from fedctl.plane.access import admin
from tests.support import stand_in_api, stand_in_karmadactl

NAMESPACE = "karmada-system"
SECRETS = f"/api/v1/namespaces/{NAMESPACE}/secrets/"
NOTE = "/api/v1/namespaces/default/secrets/note"
_MARKER = "/api/v1/namespaces/kube-system/configmaps/fedctl-install"
_AUTHENTICATION = "/api/v1/namespaces/kube-system/configmaps/extension-apiserver-authentication"
_A_KARMADA_CRD = "/apis/apiextensions.k8s.io/v1/customresourcedefinitions/works.work.karmada.io"
_SERVERS = (
    f"/apis/apps/v1/namespaces/{NAMESPACE}/statefulsets/etcd",
    f"/apis/apps/v1/namespaces/{NAMESPACE}/deployments/karmada-apiserver",
)
_NOTHING_TO_DO = (
    "plane.apply.trial.prove",
    "plane.apply.trial.findings",
    "init.phases.encryption._drop_earlier_values",
    "plane.apply.trial.refusals",
    "init.phases.etcd.wait_for_rollout",
    "plane.etcd.room.clear_alarm",
    "plane.etcd.resize.problems",
    "plane.etcd.survey.survey",
    "plane.writability.of_the_running",
    "plane.helper_pods.await_standing_by",
    "check.cluster.require_streams",
    "lifecycle.restore.checks.prove",
    "lifecycle.restore.suspension.suspend",
    "lifecycle.restore.suspension.resume",
    "lifecycle.rotation.loose_ends.exposed",
    "lifecycle.upgrade.removed_values.findings",
    "lifecycle.upgrade.ungraded_requests.findings",
    "lifecycle.move.plan.source_pod",
    "lifecycle.move.write_stop.fingerprint",
    "lifecycle.move.write_stop.poll",
)


class Killed(BaseException):
    """From the moment of the kill, nothing that the command tries has any effect."""


class Host:
    def __init__(self, folder, address):
        self.address, self.disk, self.kubeconfig = address, folder / "disk", folder / "kubeconfig"
        self.is_gone = False
        self.disk.mkdir(parents=True)
        cluster = {"name": "host", "cluster": {"server": f"https://{address}:6443"}}
        context = {"name": "host", "context": {"cluster": "host", "user": "host"}}
        users = [{"name": "host", "user": {"token": "stand-in"}}]
        self.kubeconfig.write_text(
            json.dumps(
                {"clusters": [cluster], "contexts": [context], "users": users, "current-context": "host"}
            )
        )
        status = {
            "addresses": [{"type": "InternalIP", "address": address}],
            "conditions": [{"type": "Ready", "status": "True"}],
        }
        self.objects = {"/api/v1/nodes/node": {"metadata": {"name": "node"}, "spec": {}, "status": status}}

    @property
    def data_file(self):
        return self.disk / "member/db"

    @property
    def is_serving(self):
        return not self.is_gone and self.data_file.exists() and all(map(self.objects.get, _SERVERS))

    @property
    def mounted_keys(self):
        own, karmadactls = (
            self.objects.get(SECRETS + name) for name in ("karmada-apiserver-cert", "karmada-cert")
        )
        return Pki(secret_text(own or karmadactls))

    def put(self, obj, manager="kubectl"):
        stand_in_api.answer(
            self.objects, "PATCH", path_of(Ref.of(obj)), {"fieldManager": manager}, obj, "apply"
        )

    def start_empty_etcd(self):
        self.data_file.parent.mkdir(exist_ok=True)
        self.data_file.write_text(
            json.dumps({_AUTHENTICATION: {"metadata": {"uid": "", "generation": 1, "managedFields": []}}})
        )

    def follow_karmadactls_etcd(self):
        """Its Pod exists for as long as its StatefulSet does."""
        place = {"name": "etcd-0", "namespace": NAMESPACE, "labels": {"app": "etcd"}}
        pod = {"apiVersion": "v1", "kind": "Pod", "metadata": place, "spec": {"nodeName": "node"}}
        workload = self.objects.get(path_of(Ref("apps/v1", "StatefulSet", "etcd", NAMESPACE)))
        if workload and not is_ours(workload):
            self.put(pod)
        else:
            self.objects.pop(path_of(Ref.of(pod)), None)

    def install_as_karmadactl(self):
        for obj in stand_in_karmadactl.objects(NAMESPACE, self.address, 32443, "/var/lib/karmada-etcd"):
            self.put(obj)
        self.follow_karmadactls_etcd()
        self.start_empty_etcd()
        definition = next(crd for crd in bundled() if path_of(Ref.of(crd)) == _A_KARMADA_CRD)
        definition = definition | {"agentsTrust": self.mounted_keys.ca_hash}
        self.inside("PATCH", _A_KARMADA_CRD, {}, definition, "apply")

    def volume_of(self, pod):
        """The first member's stands for the node's directory too."""
        claims = (
            dig(volume, "persistentVolumeClaim", "claimName", default="") for volume in pod["spec"]["volumes"]
        )
        index = "".join(claims)[-1:].strip("0")
        (folder := self.disk / index).mkdir(exist_ok=True)
        return folder

    def copies_of_data(self):
        return [json.loads(path.read_text()) for path in self.disk.glob("member*/db")]

    def inside(self, method, path, *request):
        """As the control plane's API server."""
        data, keys = json.loads(self.data_file.read_text()), self.mounted_keys
        if path in data and data[path].get("storageKey", "") not in ("", *_storage_keys_in(keys)):
            return 500, {"kind": "Status", "message": "no matching prefix found"}
        result = stand_in_api.answer(data, method, path, *request)
        if method != "GET":
            if "/secrets/" in path and path in data:
                data[path]["storageKey"] = storage_keys.writer(keys)
            self.data_file.write_text(json.dumps(data))
        return result


def _storage_keys_in(files):
    listed = (
        json.loads(files[storage_keys.FILE])["resources"][0]["providers"]
        if storage_keys.FILE in files
        else []
    )
    return [entry["secretbox"]["keys"][0]["name"] for entry in listed if "secretbox" in entry]


@cache
def _keys_among(files):
    """A CA counts only with its key."""
    pki = Pki(dict(files))
    return {*_storage_keys_in(pki), *(pki.trusted_hashes if {"ca.key", "ca.crt"} <= pki.keys() else ())}


@cache
def _keys_in_backup(path, _content):
    return _keys_among(tuple(read_backup(path, []).pki.items()))


def keys_needed_by(data):
    ca = data.get(_MARKER, {}).get("data", {}).get("ca")
    return {ca, *(obj.get(field) for obj in data.values() for field in ("storageKey", "agentsTrust"))} - {
        None,
        "",
    }


class World:
    def __init__(self, folder, monkeypatch):
        self.folder, self._lock = folder, threading.RLock()
        self.old, self.new = Host(folder / "old", "192.0.2.1"), Host(folder / "new", "192.0.2.2")
        self.backup = folder / "backup.tar.gz"
        self.writes, self.kill_at, self.lost_keys = [], None, []
        self._patch(monkeypatch)

    @property
    def hosts(self):
        return [host for host in (self.old, self.new) if not host.is_gone]

    def keys_at_hand(self):
        secrets = (
            obj for host in self.hosts for path, obj in host.objects.items() if path.startswith(SECRETS)
        )
        keys = set().union(
            *(_keys_among(tuple(secret_text(obj).items())) for obj in secrets if _has_keys(obj))
        )
        return keys | (
            _keys_in_backup(self.backup, self.backup.read_bytes()) if self.backup.exists() else set()
        )

    def keys_needed(self):
        return {key for host in self.hosts for data in host.copies_of_data() for key in keys_needed_by(data)}

    def save(self):
        """Returns the function that goes back to this moment."""
        hosts = (self.old, self.new)
        objects = copy.deepcopy([host.objects for host in hosts])
        files = {path: path.read_bytes() for host in hosts for path in host.disk.rglob("*") if path.is_file()}
        files |= {path: path.read_bytes() for path in self.folder.glob(self.backup.name)}
        folders = [path for host in hosts for path in (host.disk, *host.disk.rglob("*")) if path.is_dir()]

        def go_back():
            for host, own in zip(hosts, copy.deepcopy(objects), strict=True):
                host.objects, host.is_gone = own, False
                shutil.rmtree(host.disk)
            self.backup.unlink(missing_ok=True)
            for path in folders:
                path.mkdir(parents=True, exist_ok=True)
            for path, content in files.items():
                path.write_bytes(content)

        return go_back

    @contextlib.contextmanager
    def _writing(self, what):
        with self._lock:
            if self.kill_at is not None and len(self.writes) >= self.kill_at:
                raise Killed
            self.writes.append(what)
            before = self.keys_at_hand()
            yield
            if lost := (before - self.keys_at_hand()) & self.keys_needed():
                self.lost_keys.append(f"{what} lost {', '.join(lost)}")

    def _host_of(self, cluster):
        (host,) = (host for host in (self.old, self.new) if f"//{host.address}:" in cluster.target.server)
        return host

    def _request(self, cluster, method, path, *, query=None, body=None, content_type="", action="", **_):
        host, is_to_host = self._host_of(cluster), cluster.target.server.endswith(":6443")
        request = (method, path, query or {}, body, content_type)
        is_write = not (method == "GET" or "dryRun" in (query or {}) or path.endswith("reviews"))
        with self._writing(f"{method} {path}") if is_write else self._lock:
            if host.is_gone or not (is_to_host or host.is_serving):
                raise UnreachableError(f"cannot reach {cluster.target.server}")
            status, obj = stand_in_api.answer(host.objects, *request) if is_to_host else host.inside(*request)
            if is_write and "/statefulsets" in path:
                host.follow_karmadactls_etcd()
            response = Response(status, {}, json.dumps(obj).encode(), cluster.name)
        if status >= 300:
            raise response.refusal(action)
        return response

    def _run_inside(self, gate, pod, command, what, pieces=(), **_):
        self._on_disk(self._host_of(gate.cluster).volume_of(pod), command, what, b"".join(pieces))

    def _on_disk(self, disk, command, what, given=b""):
        with self._writing(f"on the volume: {what}"):
            if command[0] == scripts.ETCDUTL:
                member = Path(scripts.UNPACKED.replace("/data", str(disk)), "member")
                member.mkdir(parents=True)
                (member / "db").write_bytes(Path(command[3].replace("/data", str(disk))).read_bytes()[:-32])
            else:
                script = "sync() { :; }; " + command[2].replace("/data", str(disk))
                subprocess.run(["sh", "-c", script], input=given, check=True, capture_output=True)

    def _await_end(self, cluster, pod, what, _timeout, or_until=lambda _: False):
        disk, command = self._host_of(cluster).volume_of(pod), pod["spec"]["containers"][0]["command"]
        if command[0] == "sh":
            self._on_disk(disk, command, what)
        else:
            cause = "is a directory" if (disk / "member").exists() else "no such file or directory"
            ending = {"reason": "StartError", "exitCode": 128, "message": f"exec {command[0]}: {cause}"}
            or_until(pod | {"status": {"containerStatuses": [{"state": {"terminated": ending}}]}})
        return pod | {"status": {"phase": "Succeeded"}}

    def _start(self, run, component):
        secret = next(
            obj for obj in run.blueprint.components[component] if obj["metadata"]["name"].endswith("-cert")
        )
        for obj in (secret, run.blueprint.workloads[component]):
            run.host.ensure(obj)

    def _roll_etcd(self, run):
        host = self._host_of(run.host.cluster)
        run.host.ensure(run.blueprint.workloads[components.ETCD])
        for claim in scripts.claims(run.install):
            host.put(claim | {"status": {"phase": "Bound"}})
        if not host.data_file.exists():
            with self._writing("etcd starts empty"):
                host.start_empty_etcd()

    def _start_api_server(self, run):
        run.unblocked["etcd"].wait()
        self._start(run, components.API_SERVER)
        run.control_plane()

    @contextlib.contextmanager
    def _snapshot(self, cluster, install, _):
        with self._connect(cluster, install, None):
            data = self._host_of(cluster).data_file.read_bytes()
        yield len(data) + 32, iter([data + hashlib.sha256(data).digest()])

    @contextlib.contextmanager
    def _connect(self, cluster, install, _, *, as_mover=False):
        host = self._host_of(cluster)
        if not host.is_serving:
            raise UnreachableError("no API server runs")
        if not set(host.mounted_keys.trusted_hashes) & set(install.pki.trusted_hashes):
            raise UnreachableError("the API server has another CA")
        with Cluster(admin.admin_target(install, as_mover=as_mover), admin.NAME) as control_plane:
            yield control_plane

    def _patch(self, monkeypatch):
        def replace(name, value):
            monkeypatch.setattr(f"fedctl.{name}", value)

        def snapshots(cluster, ref, *, labels="", **_):
            found = [cluster.get(ref)] if ref.name else cluster.list(ref, labels=labels)
            yield list(filter(None, found))
            raise AssertionError(f"nothing would end this wait for {ref}")

        for name in _NOTHING_TO_DO:
            replace(name, lambda *_, **__: [])
        replace(
            "kube.http.transport.Transport.exchange", Mock(side_effect=AssertionError("no socket is used"))
        )
        replace("kube.client.Cluster.request", lambda *given, **named: self._request(*given, **named))
        replace("kube.watch.snapshots", snapshots)
        replace("plane.engine.Lock", lambda *_: contextlib.nullcontext(Mock()))
        replace("plane.access.admin.connect", self._connect)
        replace("init.phases.etcd._roll", self._roll_etcd)
        replace("plane.etcd.resize.converge", lambda gate, _, workload, *__: gate.ensure(workload))
        replace("plane.apply.prepull.meanwhile", lambda _: contextlib.nullcontext())
        replace("plane.helper_pods.running", lambda _, pod: contextlib.nullcontext(pod))
        replace("plane.helper_pods.await_end", self._await_end)
        replace("plane.helper_pods.run_inside", self._run_inside)
        replace("plane.plan.preflight.host_checks.CHECKS", ())
        replace("plane.plan.preflight.find_domain", lambda *_: "cluster.local")
        replace("plane.plan.admission.review", lambda _, blueprint: (blueprint, []))
        replace("lifecycle.backup.create._snapshot", self._snapshot)
        replace("lifecycle.upgrade.plan.examine", lambda *_, **__: Report())
        replace("init.starting.start", self._start)
        signer = components.KUBE_CONTROLLER_MANAGER
        bodies = {
            phase_of(components.API_SERVER): self._start_api_server,
            phase_of(signer): lambda run: self._start(run, signer),
        }
        phases = [
            phase
            if phase.name in ("etcd", "prune", "kubeconfig", "encryption")
            else phase._replace(body=bodies.get(phase.name, lambda _: None))
            for phase in runner.PHASES
        ]
        replace("init.runner.PHASES", phases)


def _has_keys(secret):
    return bool({"ca.key", storage_keys.FILE} & secret["data"].keys())


def write_note(host, text):
    secret = {"apiVersion": "v1", "kind": "Secret", "metadata": {"name": "note", "namespace": "default"}}
    host.inside("PATCH", NOTE, {}, secret | {"text": text}, "apply")


def read_note(host):
    """Through the API server, so only with its key."""
    return host.inside("GET", NOTE, {}, None, "")[1].get("text") if host.is_serving else None
