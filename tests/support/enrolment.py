"""What the tests of `register` and `join` share: the printed line, and a workload to follow."""

import base64
import re
from typing import NamedTuple

from tests.lab.images import IDLE, SHELL_IMAGE
from tests.lab.waiting import eventually


class Line(NamedTuple):
    address: str
    token: str
    pin: str

    @classmethod
    def printed_in(cls, text):
        return cls(
            *re.search(r"register (\S+) --token (\S+) --discovery-token-ca-cert-hash (\S+)", text).groups()
        )

    @classmethod
    def from_karmadactl(cls, karmadactl):
        """What its init prints is only an example, with a made-up address and token."""
        plane = karmadactl.data / "karmada-apiserver.config"
        return cls.printed_in(
            karmadactl("token", "create", "--print-register-command", "--kubeconfig", plane).stdout
        )

    @property
    def words(self):
        return ("register", self.address, "--token", self.token, "--discovery-token-ca-cert-hash", self.pin)


def workload(name, members):
    """A Deployment, and the policy that sends it to those members."""
    pod = {"containers": [{"name": "idle", "image": SHELL_IMAGE, "command": IDLE}]}
    deployment = {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": name},
        "spec": {
            "replicas": 1,
            "selector": {"matchLabels": {"app": name}},
            "template": {"metadata": {"labels": {"app": name}}, "spec": pod},
        },
    }
    policy = {
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "PropagationPolicy",
        "metadata": {"name": name},
        "spec": {
            "resourceSelectors": [{"apiVersion": "apps/v1", "kind": "Deployment", "name": name}],
            "placement": {"clusterAffinity": {"clusterNames": list(members)}},
        },
    }
    return deployment, policy


def await_replicas(cluster, name, count, timeout=120):
    __tracebackhide__ = True
    eventually(lambda: cluster.get("deployment", name)["status"].get("readyReplicas") == count, timeout, 0.5)


def assert_runs_a_deployment(api, member, name):
    """It arrives in the member, and its status comes back."""
    api.apply(*workload(name, [name]))
    await_replicas(member, name, 1)
    await_replicas(api, name, 1)


def pod_uids(cluster, app, namespace="default"):
    pods = cluster.get("pods", "--namespace", namespace, f"--selector=app={app}")["items"]
    return {pod["metadata"]["uid"] for pod in pods if "deletionTimestamp" not in pod["metadata"]}


def secret_value(cluster, namespace, name, key):
    return base64.b64decode(cluster.get("secret", name, "--namespace", namespace)["data"][key]).decode()


def ready_status(api, name):
    conditions = api.get("cluster", name)["status"].get("conditions", [])
    return next((entry["status"] for entry in conditions if entry["type"] == "Ready"), None)
