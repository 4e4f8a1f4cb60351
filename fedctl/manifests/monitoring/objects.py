"""The add-on's objects."""

import json

from fedctl.base.documents import dump_yaml
from fedctl.base.objects import Obj, secret
from fedctl.cert.table import SCRAPER, leaf
from fedctl.config.components import Metrics
from fedctl.manifests import own_pods
from fedctl.manifests.install import Install
from fedctl.manifests.monitoring import targets
from fedctl.manifests.monitoring.alerts import rule_groups
from fedctl.manifests.monitoring.dashboard import dashboard
from fedctl.manifests.monitoring.targets import OWN_METRICS
from fedctl.manifests.render import render

OPERATOR_API = "monitoring.coreos.com/v1"


def _object(install: Install, api_version: str, kind: str, name: str, labels: Obj, **content: Obj) -> Obj:
    metadata = {"name": name, "namespace": install.namespace, "labels": labels | install.labels}
    return {"apiVersion": api_version, "kind": kind, "metadata": metadata, **content}


def _file_server(install: Install) -> Obj:
    """Python's own. It runs no code of fedctl's, has no credentials, and sees only the ConfigMap."""
    port, selector = Metrics().port, {"app": OWN_METRICS}
    pod = own_pods.template(
        install,
        selector | install.labels,
        ["python3", "-m", "http.server", str(port), "--bind", "$(POD_IP)", "--directory", "/metrics"],
        volumes={"metrics": ("/metrics", {"configMap": {"name": OWN_METRICS}})},
    )
    # It does not react to SIGTERM.
    pod["spec"]["terminationGracePeriodSeconds"] = 1
    pod["spec"]["containers"][0] |= {
        "env": [{"name": "POD_IP", "valueFrom": {"fieldRef": {"fieldPath": "status.podIP"}}}],
        "ports": [{"name": "metrics", "containerPort": port, "protocol": "TCP"}],
        "readinessProbe": {"tcpSocket": {"port": port}, "periodSeconds": 5},
    }
    spec = {"replicas": 1, "revisionHistoryLimit": 3, "selector": {"matchLabels": selector}, "template": pod}
    return _object(install, "apps/v1", "Deployment", OWN_METRICS, selector, spec=spec)


def _for_prometheus(install: Install) -> list[Obj]:
    settings, every = install.config.addons.monitoring, targets.targets_of(install)
    rules = {"groups": rule_groups(install)}
    if settings.prometheus_operator:
        monitors = [(target.service, targets.service_monitor_spec(target)) for target in every]
        return [
            *(
                _object(install, OPERATOR_API, "ServiceMonitor", name, settings.labels, spec=spec)
                for name, spec in monitors
            ),
            _object(install, OPERATOR_API, "PrometheusRule", "fedctl", settings.labels, spec=rules),
        ]
    scraping = {"scrape_configs": [targets.scrape_config(target, install.namespace) for target in every]}
    files = {"scrape.yaml": dump_yaml(scraping), "rules.yaml": dump_yaml(rules)}
    return [_object(install, "v1", "ConfigMap", "fedctl-prometheus", settings.labels, data=files)]


def host_objects(install: Install) -> list[Obj]:
    """The last is the Deployment."""
    settings, namespace, pki = install.config.addons.monitoring, install.namespace, install.pki
    if not settings.enabled:
        return []
    client = {"ca.crt": pki.trusted(), "tls.crt": pki[f"{SCRAPER}.crt"], "tls.key": pki[f"{SCRAPER}.key"]}
    board = {f"karmada-{namespace}.json": json.dumps(dashboard(namespace), indent=1)}
    return [
        secret(targets.CLIENT_SECRET, namespace, install.labels, client),
        *(
            service
            for target in targets.targets_of(install)
            for service in render("host/metrics_service", install.labels, target=target, namespace=namespace)
        ),
        *_for_prometheus(install),
        # Grafana's Helm chart loads the ConfigMaps that have this label.
        _object(
            install,
            "v1",
            "ConfigMap",
            "fedctl-dashboard",
            {"grafana_dashboard": "1"} | settings.labels,
            data=board,
        ),
        # Its content is the Job's.
        _object(install, "v1", "ConfigMap", OWN_METRICS, {}),
        _file_server(install),
    ]


def control_plane_objects(install: Install) -> list[Obj]:
    is_enabled = install.config.addons.monitoring.enabled
    return (
        render("control_plane/metrics_rbac", install.labels, user=leaf(SCRAPER).common_name)
        if is_enabled
        else []
    )
