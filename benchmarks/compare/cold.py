"""What a cold install downloads, and how long a node needs for that alone."""

import time

from benchmarks.compare import finish
from fedctl.base.objects import Ref
from fedctl.kube.watch import wait_for
from tests.lab import images, machine
from tests.lab.slow_registry import SlowRegistry

WORK = "cold init"
PULL_ALONE = "pull"
"""It takes its turn as a third program."""


def image_names():
    """fedctl installs these by default, and karmadactl all but the last."""
    kubernetes = (f"{program}:{images.KUBE_TAG}" for program in ("kube-apiserver", "kube-controller-manager"))
    return [
        *(f"registry.k8s.io/{image}" for image in (f"etcd:{images.ETCD_TAG}", *kubernetes)),
        *map(images.karmada_image_name, machine.CONTROL_PLANE_PROGRAMS),
        images.NGINX_IMAGE,
    ]


def _helper_images():
    """A lab node is born with these, and a real one is not."""
    return [image for image in images.shell_images() if images.PAUSE_IMAGE not in image.names]


def registry(folder, karmada_bin, megabits):
    known = [*images.kubernetes_images(), *images.karmada_images(karmada_bin)]
    installed = [image for image in known if set(image.names) & set(image_names())]
    return SlowRegistry(folder, [*installed, *_helper_images()], megabits=megabits)


def connect(host, server):
    """Afterwards the node has only its sandbox image, and must download any other."""
    names = [name for image in _helper_images() for name in image.names]
    host.on_node("ctr", "--namespace=k8s.io", "images", "remove", *names)
    server.serve(host)


def sizes(server):
    names = image_names()
    rows = [(f"`{name}`", server.size_of(name)) for name in names]
    rows.append(("All, with shared layers counted once", server.size_of(*names)))
    return [(title, f"{size / 1e6:.1f} MB") for title, size in rows]


def require_pulled(host, *, with_filter):
    if missing := set(image_names()[: None if with_filter else -1]) - host.image_names():
        raise SystemExit(f"the install did not pull {', '.join(sorted(missing))}")


def _pod(image):
    # Its command does not exist, so that no program takes CPU time from the other pulls.
    spec = {"restartPolicy": "Never", "containers": [{"name": "pull", "image": image, "command": ["/none"]}]}
    metadata = {"name": image.rpartition("/")[2].partition(":")[0], "namespace": "default"}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec}


def seconds_to_pull(host):
    """From the creation of a Pod for each image, all at once, until the kubelet reports the last pull."""
    names = image_names()

    def all_are_pulled(events):
        pulled = {event["involvedObject"]["name"] for event in events if event["reason"] == "Pulled"}
        return len(pulled) == len(names)

    with finish.connect(host.kubeconfig) as api:
        api.request("GET", "/version")
        started = time.monotonic()
        for image in names:
            api.create(_pod(image))
        events = Ref("v1", "Event", "", "default")
        wait_for(api, events, all_are_pulled, timeout=finish.PATIENCE, what="the images")
        return time.monotonic() - started
