"""A lab: one desk and the clusters wired to it, kept apart from every other lab on the machine."""

import fcntl
import hashlib
import os
import re
import secrets
import shutil
import sys

from tests.lab import network, stores, tools
from tests.lab.admission import profile
from tests.lab.cluster import Cluster
from tests.lab.commands import LabError
from tests.lab.plan import Plan
from tests.lab.signals import uninterrupted
from tests.lab.state import STATE, locked

RUNS, NAMED = STATE / "runs", STATE / "named"
# Where many clusters share few cores, Go's programs trade memory for time. Benchmarks run without it.
THRIFT = {"GOMAXPROCS": "1", "GOGC": "300"}
CLUSTER_NAME = re.compile(r"[a-z0-9]([-a-z0-9]{0,61}[a-z0-9])?")


def say_on_stderr(message):
    print(f"lab: {message}", file=sys.stderr, flush=True)


def set_up(karmada_bin, say=say_on_stderr):
    """Install and build what is missing. It may download, so it comes before `Lab.enter`."""
    tools.install(say)
    stores.full_store(karmada_bin).prepare(say)
    remove_abandoned_runs()


def remove_abandoned_runs():
    with locked("runs"):
        for folder in list(RUNS.glob("*")):
            with (folder / "owner").open("a") as owner:
                try:
                    fcntl.flock(owner, fcntl.LOCK_EX | fcntl.LOCK_NB)
                except BlockingIOError:
                    continue
                Lab(folder).remove()


class Lab:
    desk_ip = network.DESK_IP

    def __init__(self, folder, karmada_bin=None, owner=None):
        self.folder, self.karmada_bin = folder, karmada_bin
        self.desk = f"fedctl-{hashlib.sha256(bytes(folder)).hexdigest()[:10]}"
        self._owner = owner
        self._started = {}
        self.environment = {}
        """For every cluster that is started with no `environment` of its own."""

    @classmethod
    def for_this_process(cls, karmada_bin):
        """A new lab that ends with this process. The lock on `owner` tells other runs that it lives."""
        with locked("runs"):
            folder = RUNS / secrets.token_hex(4)
            folder.mkdir(parents=True, mode=0o700)
            owner = (folder / "owner").open("w")
            fcntl.flock(owner, fcntl.LOCK_EX)
        return cls(folder, karmada_bin, owner)

    @classmethod
    def named(cls, karmada_bin=None):
        """The one lab whose clusters outlive the command that starts them."""
        NAMED.mkdir(parents=True, exist_ok=True, mode=0o700)
        return cls(NAMED, karmada_bin)

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.close()

    def enter(self):
        """Move this process to the desk for good. Call it before any thread starts."""
        with locked("runs"):
            if not network.exists(self.desk):
                network.create_desk(self.desk)
        network.enter(self.desk)
        for name in [name for name in os.environ if name.lower().endswith("_proxy")]:
            del os.environ[name]
        os.environ["PATH"] = tools.search_path()
        os.environ["KUBECACHEDIR"] = str(self.folder / "kubectl-cache")

    def up(
        self,
        name,
        *,
        domain="cluster.local",
        preload=True,
        ipv6_first=False,
        environment=None,
        admission=None,
        nodes=1,
        kubernetes=tools.KUBERNETES_VERSION,
    ):
        """Start a cluster. With `preload=False` its nodes have BusyBox and no other image.

        With `ipv6_first` it is dual-stack, and a Service that names no family gets IPv6.
        The variables of `environment` go to every program on the nodes, and into every container.
        `admission` names one of `admission.PROFILES`. With several `nodes`, the control plane is on none.
        `kubernetes` is the version of the cluster's own programs, not of the images.
        """
        plan = Plan(
            domain, ipv6_first, environment or self.environment, profile(admission), nodes, kubernetes
        )
        cluster = Cluster(self._folder_of(name), self.desk)
        try:
            cluster.folder.mkdir(parents=True)
        except FileExistsError:
            raise LabError(f"{name} is already up") from None
        self._started[name] = cluster
        try:
            store = stores.full_store(self.karmada_bin) if preload else stores.shell_store()
            cluster.start(plan, store, say_on_stderr, tied=self._owner is not None)
        except BaseException:
            cluster.down()
            raise
        return cluster

    def cluster(self, name):
        folder = self._folder_of(name)
        if not folder.exists():
            raise LabError(f"no cluster named {name} is up")
        return self._started.get(name) or Cluster(folder, self.desk)

    def clusters(self):
        return [self.cluster(folder.name) for folder in sorted(self.folder.glob("clusters/*"))]

    def remove(self):
        for cluster in self.clusters():
            cluster.down()
        network.remove(self.desk)
        shutil.rmtree(self.folder)

    def close(self):
        with uninterrupted():
            for cluster in self.clusters():  # The slow part, so before the lock that other runs wait for.
                cluster.down()
            with locked("runs"), self._owner:
                self.remove()

    def _folder_of(self, name):
        if not CLUSTER_NAME.fullmatch(name):
            raise LabError(f"{name!r} cannot name a cluster: use lower-case letters, digits and hyphens")
        return self.folder / "clusters" / name
