"""For the sweep's everyday commands: what each runs on, and the cheapest way back to the state before it."""

import itertools
import shutil

from fedctl.base.objects import Ref, dig
from fedctl.manifests.member import agent_lease
from tests.faults.outcome import identities
from tests.faults.stage import NO_ELECTION
from tests.lab.waiting import eventually
from tests.support import releases
from tests.support.enrolment import Line

MEMBER = "east"
_TEXT = {"text": "as it was"}


def note(name, data=_TEXT):
    metadata = {"name": name, "namespace": "default", "labels": {"kind": "note"}}
    return {"apiVersion": "v1", "kind": "ConfigMap", "metadata": metadata, "data": data}


def _users_objects():
    placement = {
        "resourceSelectors": [
            {"apiVersion": "v1", "kind": "ConfigMap", "labelSelector": {"matchLabels": {"kind": "note"}}}
        ],
        "placement": {"clusterAffinity": {"clusterNames": [MEMBER]}},
    }
    policy = {"apiVersion": "policy.karmada.io/v1alpha1", "kind": "PropagationPolicy", "spec": placement}
    password = {"apiVersion": "v1", "kind": "Secret", "stringData": {"password": "of the user's"}}
    named = {"metadata": {"name": "users-own", "namespace": "default"}}
    return [note("sent"), policy | named, password | named]


class Scenario:
    """The commands that change a running control plane, with a user's objects in it."""

    needs_karmada = False
    etcd_members_on_pvcs = 0
    """Otherwise one member runs on a hostPath."""
    must_keep = (
        "key: ca.key",
        "control plane: ConfigMap default/sent",
        "control plane: PropagationPolicy default/users-own",
        "control plane: Secret default/users-own",
    )
    """Runs are compared with an undisturbed one, which must not lose these either."""

    def __init__(self, stage):
        self.stage, self.plane, self.cluster = stage, stage.plane, stage.plane.host
        self.skipping = stage.skipping

    def set_up(self):
        self._install()

    def _install(self, *flags):
        if self.etcd_members_on_pvcs:
            self.plane.storage, flags = "PVC", (f"--etcd-replicas={self.etcd_members_on_pvcs}", *flags)
        flags = (*self.stage.install_flags, "--token-ttl=24h", *flags)
        self.line = Line.printed_in(self.plane.install(*flags, timeout=600).stdout)
        with self.stage.control_plane() as api:
            for obj in _users_objects():
                api.apply(obj)
            if self.stage.karmada:
                binding = Ref("work.karmada.io/v1alpha2", "ResourceBinding", "sent-configmap", "default")
                eventually(lambda: dig(api.get(binding), "status", "conditions"))

    def _wipe(self):
        host, namespace = self.stage.apis["host"], Ref("v1", "Namespace", self.plane.namespace)
        pods = Ref("v1", "Pod", "", namespace.name)
        # The namespace's controller would take several passes, and give each Pod its grace period.
        for kind in ("Deployment", "ReplicaSet", "StatefulSet"):
            for workload in host.list(Ref("apps/v1", kind, "", namespace.name)):
                host.delete(Ref.of(workload))
        for pod in host.list(pods):
            host.delete(Ref.of(pod), grace_seconds=1)
        host.delete(namespace)
        eventually(lambda: host.get(namespace) is None, timeout=180, interval=0.5)
        self.cluster.recycle_volumes()
        self.cluster.on_node("rm", "-rf", self.plane.etcd_folder)
        shutil.rmtree(self.stage.fedctl.home / ".local", ignore_errors=True)

    def lasting_authority(self):
        """The hash of the CA that the command must end with, if that is stored already."""
        return self.stage.authority_hash()

    def rewind(self):
        """To the state in which the command starts. Returns the identities that an outcome is relative to."""
        return identities(eventually(self.stage.snapshot))


class Init(Scenario):
    must_keep = ()

    def set_up(self):
        self.arguments = self.plane.init_arguments(*self.plane.settings, *self.stage.install_flags)

    def rewind(self):
        self._wipe()
        return set()


class Register(Scenario):
    needs_karmada = True

    def set_up(self):
        self._install()
        self.cluster = self.stage.add_cluster("member")
        self.arguments = (*self.line.words, "--cluster-name", MEMBER)
        # The first member makes Karmada create what later ones find there.
        self.stage.fedctl(*self.arguments, cluster=self.cluster)

    def rewind(self):
        leave = ("unregister", MEMBER, "--cluster-kubeconfig", self.cluster.kubeconfig, "--yes")
        self.stage.fedctl(*leave, cluster=self.plane.host, timeout=600)
        with self.stage.control_plane() as api:
            for request in api.list(Ref("certificates.k8s.io/v1", "CertificateSigningRequest")):
                api.delete(Ref.of(request))
            # An agent may not delete its Lease, and the next one would wait for it.
            api.delete(agent_lease(MEMBER))
        return super().rewind()


class Renew(Scenario):
    def set_up(self):
        self._install()
        self.arguments = ("certs", "renew", *self.skipping)


class RotateCa(Scenario):
    """With Karmada's binaries, it has a pull member."""

    must_keep = Scenario.must_keep[1:]

    def set_up(self):
        self._install()
        if self.stage.karmada:
            self.stage.fedctl(
                *self.line.words, "--cluster-name", MEMBER, cluster=self.stage.add_cluster("member")
            )
        self.arguments = ("certs", "rotate-ca", "--yes", *self.skipping)

    def lasting_authority(self):
        """A run that is killed after its last write has finished, so the next one begins another rotation."""
        rotation = self.plane.state().get("rotation")
        self._first = self._first or (rotation and rotation["began"])
        return rotation["targets"]["ca"] if rotation and rotation["began"] == self._first else None

    def rewind(self):
        self._first = None
        if member := self.stage.clusters.get("member"):
            # Its restarts in the last rotation would make the kubelet back off for minutes in this one.
            member.kubectl("delete", "pods", "--all", "--namespace=karmada-system")
            member.kubectl("rollout", "status", "deployment/karmada-agent", "--namespace=karmada-system")
        return super().rewind()


class Restore(Scenario):
    """Over the running control plane, whose push member has followed a change since the backup."""

    def set_up(self):
        self._install()
        if self.stage.karmada:
            member = self.stage.add_cluster("member")
            self.stage.fedctl("join", MEMBER, "--cluster-kubeconfig", member.kubeconfig, cluster=self.cluster)
        else:
            self._add_a_work()
        self._await_in_member(_TEXT)
        archive = self.stage.folder / "backup.tar.gz"
        self.plane.run("backup", archive, "--overwrite")
        self._backed_up = super().rewind()
        self.arguments = ("restore", archive, "--yes", *self.skipping)

    def _add_a_work(self):
        """Something to hold and release, where no controller makes any."""
        work = {
            "apiVersion": "work.karmada.io/v1alpha1",
            "kind": "Work",
            "metadata": note("sent")["metadata"],
        }
        with self.stage.control_plane() as api:
            api.apply(work | {"spec": {"workload": {"manifests": [note("sent")]}}})

    def _await_in_member(self, data):
        if member := self.stage.apis.get("member"):
            eventually(lambda: member.get(Ref.of(note("sent")))["data"] == data, timeout=120)

    def rewind(self):
        later = {"text": "changed since"}
        with self.stage.control_plane() as api:
            api.patch(Ref.of(note("sent")), {"data": later})
            api.delete(Ref("v1", "Secret", "users-own", "default"))
            api.apply(note("added-since") | {"metadata": {"name": "added-since", "namespace": "default"}})
        self._await_in_member(later)
        return self._backed_up


class Upgrade(Scenario):
    """Without Karmada's binaries only the version and one component's arguments can change."""

    # An earlier scenario may have upgraded the same control plane.
    _patches = itertools.count(10)

    def set_up(self):
        self.arguments = ("upgrade", "apply")
        if self.stage.karmada:
            releases.load_images(releases.PREVIOUS, self.cluster)
            self._install(f"--karmada-version={releases.PREVIOUS}")
        else:
            self._install()
            patch = next(self._patches)
            changed = f"--to=v1.18.{patch}", f"{NO_ELECTION},--concurrent-gc-syncs={patch}"
            self.arguments += (*changed, *self.skipping, "--ignore-preflight-errors=Health")
        self._state = Ref("v1", "Secret", "fedctl-state", self.plane.namespace)
        self._old_state = self.stage.apis["host"].get(self._state)["data"]

    def rewind(self):
        """fedctl never goes down a version, but it does make the cluster follow the stored state."""
        host = self.stage.apis["host"]
        host.patch(self._state, {"data": self._old_state})
        self.plane.init("--skip-phases=verify", timeout=600)
        # The next upgrade would otherwise find its ReplicaSets made.
        for replica_set in host.list(Ref("apps/v1", "ReplicaSet", "", self.plane.namespace)):
            if not replica_set["spec"]["replicas"]:
                host.delete(Ref.of(replica_set))
        for backup in self.plane.kubeconfig.parent.glob("before-upgrade-*"):
            backup.unlink()
        return super().rewind()
