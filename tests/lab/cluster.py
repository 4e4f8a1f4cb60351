"""One cluster. All that is known of it is in its directory, so any process can remove it."""

import json
import shutil
import tempfile
import threading
from functools import cached_property
from pathlib import Path

from tests.lab import boot, cgroups, images, network, node_files, tools, volumes
from tests.lab.kubectl import Kubectl
from tests.lab.node import Node
from tests.lab.signals import uninterrupted

CTR = ("ctr", "--namespace=k8s.io")


class Cluster(Kubectl):
    def __init__(self, folder, desk):
        super().__init__(folder / "kubeconfig")
        self.folder, self.name, self.desk = folder, folder.name, desk
        self.control_plane = Node(self, 0)
        self.network_namespace = self.control_plane.network_namespace
        self.nodes = self._find_nodes()
        self.is_frozen = False
        self._going_down = threading.Lock()

    def __repr__(self):
        return f"Cluster({self.name})"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.down()

    @property
    def ip(self):
        """The API server's address, which is the node's too if there is only one."""
        return self.control_plane.ip

    @cached_property
    def ip6(self):
        return (self.folder / "ip6").read_text()

    @property
    def machines(self):
        return list(dict.fromkeys([self.control_plane, *self.nodes]))

    @property
    def running_nodes(self):
        return [node for node in self.nodes if node.is_running]

    def start(self, plan, store, say, *, tied):
        if plan.nodes > 1:
            for number in range(1, plan.nodes + 1):
                Node(self, number).folder.mkdir(parents=True)
            self.nodes = self._find_nodes()
        self._wire(plan)
        node_files.write(self, plan)
        environment = plan.environment | {"PATH": tools.search_path_in_node(plan.kubernetes)}
        (self.folder / "launch.json").write_text(json.dumps({"environment": environment, "tied": tied}))
        for node in self.nodes:
            store.link_into(node.folder / "lib/containerd", say)
        for machine in self.machines:
            machine.launch()
        boot.finish(self, plan.profile)
        plan.profile.install(self)

    def init_pid(self):
        return self.nodes[0].init_pid()

    def node_command(self, *command):
        return self.nodes[0].node_command(*command)

    def on_node(self, *command, check=True):
        """On the first node."""
        __tracebackhide__ = True
        return self.nodes[0].on_node(*command, check=check)

    def image_names(self):
        """Those that every running node has."""
        return set.intersection(*(set(said.split()) for said in self._images("list", "--quiet")))

    def add_image_name(self, existing, new):
        """Both names in full, with their registry and tag."""
        self._images("tag", "--force", existing, new)

    def import_image(self, archive):
        self._images("import", archive)

    def load(self, image):
        """Build an `images.Image` and import it."""
        with tempfile.TemporaryDirectory(dir=self.folder) as scratch:
            images.write_archive(image, archive := Path(scratch, "image.tar"))
            self.import_image(archive)

    def trust_registry(self, address, ca_file):
        """Let the nodes pull from HOST:PORT, whose certificate that authority signed."""
        for node in self.nodes:
            folder = node.folder / "certs.d" / address
            folder.mkdir(parents=True, exist_ok=True)
            shutil.copy(ca_file, folder / "ca.crt")

    def recycle_volumes(self):
        """Wipe and offer again each `local` volume whose PVC is gone. Returns their names."""
        return volumes.recycle(self)

    def freeze(self):
        """Stop every process and Pod. The kernel still accepts connections, but nothing answers."""
        self._set_frozen(True)

    def thaw(self):
        self._set_frozen(False)

    def take_cpu_priority(self):
        """For a test that would fail if other tests' clusters starved this one."""
        for machine in self.machines:
            cgroups.multiply_cpu_share(machine.cgroups(), 8)

    def down(self):
        with uninterrupted(), self._going_down:
            for machine in self.machines:
                machine.kill()
                network.remove(machine.network_namespace)
            if self.folder.exists():
                shutil.rmtree(self.folder)

    def _find_nodes(self):
        numbers = sorted(int(folder.name) for folder in self.folder.glob("nodes/*"))
        return [Node(self, number) for number in numbers] or [self.control_plane]

    def _wire(self, plan):
        for machine in self.machines:
            machine.attach()
        if plan.ipv6_first:
            (self.folder / "ip6").write_text(network.add_ipv6(self.desk, self.network_namespace, self.ip))
        for machine in self.machines:
            routes = [
                f"route add {node.pod_range} via {node.ip}" for node in self.nodes if node is not machine
            ]
            network.configure(machine.network_namespace, *routes)

    def _images(self, *command):
        return [node.on_node(*CTR, "images", *command) for node in self.running_nodes]

    def _set_frozen(self, frozen):
        for machine in self.machines:
            if machine.is_running:
                cgroups.set_frozen(machine.cgroups(), frozen)
        self.is_frozen = frozen
