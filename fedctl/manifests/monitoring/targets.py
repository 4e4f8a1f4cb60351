"""What Prometheus scrapes, as ServiceMonitors and as a scrape config. Both give every series the same labels."""

from typing import NamedTuple

from fedctl.base.objects import Obj, digest
from fedctl.config.components import KUBE_CONTROLLER_MANAGER, Component, Metrics
from fedctl.manifests.install import Install

JOB = "karmada"
"""One name for all, since the usual rules for a host's own `etcd` and `apiserver` go by the job's name."""
OWN_METRICS = "fedctl-metrics"
"""The ConfigMap that the Job writes, and the Deployment that serves it as a file."""
METRICS_FILE = "metrics.txt"
CLIENT_SECRET = "fedctl-metrics-client"
TARGET_LABEL = "fedctl.io/metrics-of"
_MOUNTED_SECRET = f"/etc/prometheus/secrets/{CLIENT_SECRET}"


class Target(NamedTuple):
    app: str
    metrics: Metrics
    path: str = "/metrics"
    server_name: str = ""
    """Empty if its certificate cannot be verified."""

    @property
    def service(self) -> str:
        name = self.app if self.app == OWN_METRICS else f"{self.app}-metrics"
        return name if len(name) <= 63 else f"metrics-{digest(self.app)[:16]}"

    @property
    def label(self) -> dict[str, str]:
        return {TARGET_LABEL: self.app}


def targets_of(install: Install) -> list[Target]:
    def of(component: Component) -> Target:
        # It makes its own certificate as it starts.
        is_signed = component is not KUBE_CONTROLLER_MANAGER
        return Target(
            component.name,
            component.metrics,
            server_name=f"{component.name}.{install.namespace}.svc" * is_signed,
        )

    return [*map(of, install.config.running), Target(OWN_METRICS, Metrics(), f"/{METRICS_FILE}")]


def service_monitor_spec(target: Target) -> Obj:
    relabelings = [
        {"targetLabel": "job", "replacement": JOB},
        {"targetLabel": "app", "replacement": target.app},
    ]
    endpoint: Obj = {
        "port": "metrics",
        "path": target.path,
        "scheme": target.metrics.scheme,
        "relabelings": relabelings,
    }
    if target.metrics.scheme == "https":
        ca, certificate, key = (
            {"name": CLIENT_SECRET, "key": key} for key in ("ca.crt", "tls.crt", "tls.key")
        )
        trust = (
            {"ca": {"secret": ca}, "serverName": target.server_name}
            if target.server_name
            else {"insecureSkipVerify": True}
        )
        endpoint["tlsConfig"] = {"cert": {"secret": certificate}, "keySecret": key, **trust}
    return {"selector": {"matchLabels": target.label}, "endpoints": [endpoint]}


def scrape_config(target: Target, namespace: str) -> Obj:
    config: Obj = {
        "job_name": f"{JOB}/{namespace}/{target.app}",
        "scheme": target.metrics.scheme,
        "metrics_path": target.path,
        "kubernetes_sd_configs": [{"role": "endpoints", "namespaces": {"names": [namespace]}}],
        "relabel_configs": [
            {"source_labels": ["__meta_kubernetes_service_name"], "regex": target.service, "action": "keep"},
            # A Pod's other ports are listed too.
            {
                "source_labels": ["__meta_kubernetes_endpoint_port_name"],
                "regex": "metrics",
                "action": "keep",
            },
            {"source_labels": ["__meta_kubernetes_pod_name"], "target_label": "pod"},
            *(
                {"target_label": name, "replacement": value}
                for name, value in {"job": JOB, "namespace": namespace, "app": target.app}.items()
            ),
        ],
    }
    if target.metrics.scheme == "https":
        ca = {"ca_file": f"{_MOUNTED_SECRET}/ca.crt", "server_name": target.server_name}
        client = {"cert_file": f"{_MOUNTED_SECRET}/tls.crt", "key_file": f"{_MOUNTED_SECRET}/tls.key"}
        config["tls_config"] = client | (ca if target.server_name else {"insecure_skip_verify": True})
    return config
