"""A stand-in for an operator. For each Widget it makes a PVC, and a Pod that mounts it."""

import contextlib
import threading

from fedctl.base.errors import FedctlError
from fedctl.base.objects import Ref, name_of
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from tests.support.placing import claim, deployment, mounting, owned_by, thing

WIDGETS = Ref("example.test/v1", "Widget")
STORAGE_CLASS = "plenty"
DEFINITION = thing(
    "apiextensions.k8s.io/v1",
    "CustomResourceDefinition",
    "widgets.example.test",
    spec={
        "group": "example.test",
        "scope": "Namespaced",
        "names": {"plural": "widgets", "kind": "Widget"},
        "versions": [
            {
                "name": "v1",
                "served": True,
                "storage": True,
                "schema": {
                    "openAPIV3Schema": {"type": "object", "x-kubernetes-preserve-unknown-fields": True}
                },
            }
        ],
    },
)


def widget(namespace, name="db"):
    return thing(*WIDGETS[:2], name, namespace, spec={"size": "small"})


def volumes(first, count):
    spec = {
        "storageClassName": STORAGE_CLASS,
        "capacity": {"storage": "1Mi"},
        "accessModes": ["ReadWriteOnce"],
    }
    return [
        thing(
            "v1",
            "PersistentVolume",
            f"plenty-{at}",
            spec=spec | {"hostPath": {"path": f"/var/lib/plenty/{at}"}},
        )
        for at in range(first, first + count)
    ]


def parts_of(live):
    name, namespace = name_of(live), Ref.of(live).namespace
    template = deployment(namespace, name, pod=mounting(name))["spec"]["template"]
    pod = thing("v1", "Pod", name, namespace, template["metadata"]["labels"], spec=template["spec"])
    return [owned_by(live, obj) for obj in (claim(namespace, name, STORAGE_CLASS), pod)]


@contextlib.contextmanager
def stand_in_operator(member):
    done, served = threading.Event(), set()

    def serve(cluster):
        while not done.wait(1):
            # Its CRD, or a new namespace's ServiceAccount, may not be there yet.
            with contextlib.suppress(FedctlError):
                for live in cluster.list(WIDGETS):
                    for obj in parts_of(live) if live["metadata"]["uid"] not in served else ():
                        cluster.apply(obj)
                    served.add(live["metadata"]["uid"])

    with Cluster(load_target(str(member.kubeconfig))) as cluster:
        thread = threading.Thread(target=serve, args=(cluster,))
        thread.start()
        try:
            yield
        finally:
            done.set()
            thread.join()
