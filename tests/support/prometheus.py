"""A real Prometheus in the host cluster, set up as the manual says, and asked through the host's API."""

import json
import re
from urllib.parse import quote

import yaml

from tests.lab import images, tools
from tests.lab.waiting import eventually

_IMAGE = "docker.io/lab/prometheus:1"
_CLIENT = "fedctl-metrics-client"


def metric_names(expression):
    """Every metric of fedctl's queries has its labels after it."""
    return set(re.findall(r"(\w+)\{job=", expression))


class Prometheus:
    def __init__(self, plane):
        self._plane = plane
        plane.host.load(images.Image([_IMAGE], {"/bin/prometheus": str(tools.PROMETHEUS_PROGRAM)}))
        given = plane.get("configmap", "fedctl-prometheus")["data"]
        self.rules = [
            rule for group in yaml.safe_load(given["rules.yaml"])["groups"] for rule in group["rules"]
        ]
        own = {
            "global": {"scrape_interval": "20s", "evaluation_interval": "10s"},
            "rule_files": ["/fedctl/rules.yaml"],
        }
        config = json.dumps(own | yaml.safe_load(given["scrape.yaml"]))
        plane.kubectl("create", "configmap", "prometheus", f"--from-literal=prometheus.yaml={config}")
        plane.kubectl("create", "serviceaccount", "prometheus")
        plane.kubectl(
            "create", "role", "prometheus", "--verb=list,watch", "--resource=endpoints,services,pods"
        )
        plane.kubectl(
            "create",
            "rolebinding",
            "prometheus",
            "--role=prometheus",
            f"--serviceaccount={plane.namespace}:prometheus",
        )
        volumes = {
            "/config": {"configMap": {"name": "prometheus"}},
            "/fedctl": {"configMap": {"name": "fedctl-prometheus"}},
            f"/etc/prometheus/secrets/{_CLIENT}": {"secret": {"secretName": _CLIENT}},
            "/data": {"emptyDir": {}},
        }
        container = {
            "name": "prometheus",
            "image": _IMAGE,
            "command": [
                "/bin/prometheus",
                "--config.file=/config/prometheus.yaml",
                "--storage.tsdb.path=/data",
            ],
            "volumeMounts": [{"name": f"v{n}", "mountPath": path} for n, path in enumerate(volumes)],
        }
        spec = {
            "serviceAccountName": "prometheus",
            "containers": [container],
            "volumes": [{"name": f"v{n}", **source} for n, source in enumerate(volumes.values())],
        }
        metadata = {"name": "prometheus", "namespace": plane.namespace, "labels": {"app": "prometheus"}}
        plane.host.apply({"apiVersion": "v1", "kind": "Pod", "metadata": metadata, "spec": spec})
        eventually(self.targets, 120, 2)

    def _get(self, path):
        proxy = f"/api/v1/namespaces/{self._plane.namespace}/pods/prometheus:9090/proxy/api/v1"
        return json.loads(self._plane.host.kubectl("get", "--raw", f"{proxy}/{path}"))["data"]

    def targets(self):
        """Each one's component, health and last error."""
        found = self._get("targets?state=active")["activeTargets"]
        return sorted((entry["labels"]["app"], entry["health"], entry["lastError"]) for entry in found)

    def query(self, expression):
        return self._get(f"query?query={quote(expression)}")["result"]

    def alerts(self, *states):
        return {
            entry["labels"]["alertname"]: entry["labels"]
            for entry in self._get("alerts")["alerts"]
            if entry["state"] in states
        }
