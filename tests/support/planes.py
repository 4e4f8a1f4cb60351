"""A control plane that a test installs with fedctl, beside any others in the same cluster."""

import base64
import itertools
import json
import secrets

import pytest

from tests.lab.images import SHELL_IMAGE, karmada_image_name
from tests.lab.kubectl import Kubectl
from tests.support.paths import CRD_BUNDLES

KARMADA_PROGRAMS = (
    "karmada-aggregated-apiserver",
    "karmada-controller-manager",
    "karmada-scheduler",
    "karmada-webhook",
)
WITHOUT_KARMADA = ("--skip-phases", ",".join(f"control-plane/{program}" for program in KARMADA_PROGRAMS))
# For a test of the data that needs the CRDs, since Works matter to it.
SKIPPING = ("--skip-phases", "control-plane/kube-controller-manager,webhooks,cluster-info")
LEAN = (*WITHOUT_KARMADA, *SKIPPING)
# These take half of an install's time, and a test of etcd's data needs none of them.
ONLY_THE_API_SERVER = ("--skip-phases", "control-plane/kube-controller-manager,crds,webhooks,cluster-info")

OFFICIAL_CRDS = CRD_BUNDLES / "v1.18.2/crds.tar.gz"
needs_official_crds = pytest.mark.skipif(
    not OFFICIAL_CRDS.exists(), reason=f"Karmada's official CRD bundle is not at {OFFICIAL_CRDS}"
)

# Kubernetes hands out the lowest NodePorts last, so no other Service gets one of these by chance.
_ports = itertools.cycle(range(30001, 30086))


def unused_port():
    return next(_ports)


class Plane:
    """As a context manager it purges at the end.

    Without `karmada`, Karmada's own binaries are left out. The flags in `always` go to every init.
    """

    def __init__(self, fedctl, host, *, storage="hostPath", karmada=False, namespace=None, always=()):
        self.fedctl, self.host, self.storage, self.karmada = fedctl, host, storage, karmada
        self.always = always
        self.namespace = namespace or f"plane-{secrets.token_hex(4)}"
        self.port = unused_port()
        self.etcd_folder = f"/var/lib/etcd-of-{self.namespace}"

    def __enter__(self):
        return self

    def __exit__(self, *_):
        self.purge()

    @property
    def settings(self):
        """The flags of a first init. Later runs find them stored."""
        storage = {
            "hostPath": ("--etcd-data", self.etcd_folder),
            "PVC": ("--storage-classes-name", "local"),
            "emptyDir": (),
        }[self.storage]
        helper = () if self.karmada else ("--helper-image", SHELL_IMAGE)
        return ("--port", self.port, "--etcd-storage-mode", self.storage, *storage, *helper)

    def init_arguments(self, *flags):
        skipping = () if self.karmada else WITHOUT_KARMADA
        return ("init", "--namespace", self.namespace, *skipping, *self.always, *flags)

    def install(self, *flags, **options):
        """`fedctl init` with this plane's settings, which `flags` overrule."""
        __tracebackhide__ = True
        return self.init(*self.settings, *flags, **options)

    def init(self, *flags, **options):
        """`fedctl init` with only these flags."""
        __tracebackhide__ = True
        return self.fedctl(*self.init_arguments(*flags), cluster=self.host, **options)

    def run(self, *command, **options):
        """Any other fedctl command that takes the host's flags."""
        __tracebackhide__ = True
        return self.fedctl(*command, "--namespace", self.namespace, cluster=self.host, **options)

    def purge(self):
        __tracebackhide__ = True
        self.run("deinit", "--purge-data", "--keep-members", "--yes")
        self.host.kubectl("delete", "namespace", self.namespace, "--ignore-not-found", "--wait=false")
        if self.storage == "PVC":
            self.host.recycle_volumes()

    @property
    def kubeconfig(self):
        """The file that init wrote into its default directory."""
        (path,) = self.fedctl.home.glob(f".local/share/fedctl/{self.namespace}-*/karmada-apiserver.config")
        return path

    @property
    def api(self):
        """kubectl on the control plane itself."""
        return Kubectl(self.kubeconfig)

    def kubectl(self, *args, **options):
        """kubectl on the host, in the control plane's namespace."""
        __tracebackhide__ = True
        return self.host.kubectl("--namespace", self.namespace, *args, **options)

    def get(self, *args):
        __tracebackhide__ = True
        return self.host.get("--namespace", self.namespace, *args)

    def pods(self):
        """Those that are not on their way out."""
        return [pod for pod in self.get("pods")["items"] if "deletionTimestamp" not in pod["metadata"]]

    def pod_uids(self):
        """By component."""
        uids = {}
        for pod in self.pods():
            uids.setdefault(pod["metadata"]["labels"]["app"], set()).add(pod["metadata"]["uid"])
        return uids

    def restarts(self):
        """By component."""
        counts = {}
        for pod in self.pods():
            app, statuses = pod["metadata"]["labels"]["app"], pod["status"].get("containerStatuses", [])
            counts[app] = counts.get(app, 0) + sum(status["restartCount"] for status in statuses)
        return counts

    def pki(self):
        """The stored keys and certificates, by file name."""
        data = self.get("secret", "fedctl-pki")["data"]
        return {name: base64.b64decode(value).decode() for name, value in data.items() if name != "format"}

    def state(self):
        return json.loads(base64.b64decode(self.get("secret", "fedctl-state")["data"]["state.json"]))

    def tag_karmada_images(self, tag, programs=KARMADA_PROGRAMS):
        """The same programs under another version, for an upgrade to go to."""
        for name in map(karmada_image_name, programs):
            self.host.add_image_name(name, f"{name.rpartition(':')[0]}:{tag}")

    def images(self):
        """By workload."""
        workloads = self.get("deployments,statefulsets")["items"]
        return {
            obj["metadata"]["name"]: obj["spec"]["template"]["spec"]["containers"][0]["image"]
            for obj in workloads
        }

    def versions(self):
        """What any write to the namespace's objects would change. A workload's status moves by itself."""
        kinds = "secrets,services,deployments,statefulsets,persistentvolumeclaims"
        return {
            f"{obj['kind']}/{meta['name']}": (meta["uid"], meta.get("generation") or meta["resourceVersion"])
            for obj in self.get(kinds)["items"]
            for meta in [obj["metadata"]]
        }
