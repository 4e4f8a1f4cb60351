"""The sweep's commands that look after the data: backups, etcd's members, encryption and moving."""

from fedctl.base.objects import Ref
from tests.faults.scenarios import MEMBER, Restore, Scenario
from tests.lab.waiting import eventually
from tests.support.moving import on_host


class Backup(Scenario):
    """It deletes the backup before it."""

    def set_up(self):
        self._install()
        self.arguments = ("backup", "backups/", "--keep=1")
        self.plane.run(*self.arguments)


class Drill(Scenario):
    def set_up(self):
        self._install()
        self.archive = self.stage.folder / "backup.tar.gz"
        self.plane.run("backup", self.archive, "--overwrite")
        self.arguments = ("restore", "--drill", self.archive)

    def rewind(self):
        self.plane.kubectl("delete", "lease", "fedctl-last-drill", "--ignore-not-found")
        return super().rewind()


class KeepData(Drill):
    """Both of fedctl's Secrets were deleted."""

    def set_up(self):
        super().set_up()
        self.stage.authority_in_use = self.stage.stored_authority()
        self.arguments = ("restore", "--keep-data", self.archive)

    def rewind(self):
        earlier = super().rewind()
        self.plane.kubectl("delete", "secret", "fedctl-state", "fedctl-pki")
        return earlier


class RestoreOntoPvcs(Restore):
    etcd_members_on_pvcs = 3


class Defrag(Scenario):
    etcd_members_on_pvcs = 3

    def set_up(self):
        self._install()
        self.arguments = ("etcd", "defrag")


class Replace(Scenario):
    etcd_members_on_pvcs = 3

    def set_up(self):
        self._install()
        self.arguments = ("etcd", "replace", "etcd-1", "--yes")

    def rewind(self):
        self.cluster.recycle_volumes()
        return super().rewind()


class Grow(Scenario):
    """A new install is quicker than the opposite change, and leaves no trace of it."""

    etcd_members_on_pvcs, goal = 1, 3

    def set_up(self):
        self.arguments = self.plane.init_arguments(f"--etcd-replicas={self.goal}")

    def rewind(self):
        self._wipe()
        self._install()
        return super().rewind()


class Shrink(Grow):
    etcd_members_on_pvcs, goal = 3, 1


class Encrypt(Scenario):
    def set_up(self):
        self._install("--encrypt-secrets=false")
        self.arguments = self.plane.init_arguments("--encrypt-secrets")

    def rewind(self):
        self.plane.init("--encrypt-secrets=false", timeout=600)
        return super().rewind()


class Rotate(Scenario):
    def set_up(self):
        self._install("--encrypt-secrets")
        self.arguments = ("encryption", "rotate", *self.skipping)


class Move(Scenario):
    """With Karmada's binaries, a pull member follows it."""

    def set_up(self):
        self._install()
        self._member = self.stage.add_cluster("member") if self.stage.karmada else None
        self._register()
        self._moved = on_host(self.plane, self.stage.add_cluster("target"))
        self.arguments = ("move", "--to-kubeconfig", self._moved.host.kubeconfig, "--yes", *self.skipping)

    def _register(self, *flags):
        if self._member:
            self.stage.fedctl(*self.line.words, "--cluster-name", MEMBER, *flags, cluster=self._member)
            with self.stage.control_plane() as api:
                for request in api.list(Ref("certificates.k8s.io/v1", "CertificateSigningRequest")):
                    api.delete(Ref.of(request))

    def rewind(self):
        if "move" in self.plane.state():
            self._moved.purge()
            self.plane.run("move", "--abort", "--force", "--yes", *self.skipping, timeout=600)
            self.plane.init()
            self._register("--replace")
            namespace = Ref("v1", "Namespace", self.plane.namespace)
            eventually(lambda: self.stage.apis["target"].get(namespace) is None, timeout=180, interval=0.5)
        return super().rewind()
