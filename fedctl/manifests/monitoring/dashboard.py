"""The Grafana dashboard."""

from typing import NamedTuple

from fedctl.base.objects import Obj, digest
from fedctl.config.components import API_SERVER
from fedctl.manifests.monitoring.alerts import own_series


class Panel(NamedTuple):
    title: str
    unit: str
    expression: str
    legend: str = ""
    """Without one, the panel shows a single number."""


def _slowest(metric: str, more: str = "") -> str:
    return f"histogram_quantile(0.99, sum by (le) (rate({metric}_bucket{{OWN{more}}}[5m])))"


_API = f', app="{API_SERVER.name}"'
_WIDTH, _OF_A_NUMBER, _OF_A_GRAPH = 24, (4, 4), (8, 8)

# fmt: off
_PANELS = (
    Panel("Members Ready", "none", "sum(fedctl_member_ready{OWN})"),
    Panel("Members not Ready", "none", "sum(1 - fedctl_member_ready{OWN})"),
    Panel("Age of the last backup", "s", "time() - max(fedctl_last_backup_timestamp_seconds{OWN} > 0)"),
    Panel("Age of the last drill", "s", "time() - max(fedctl_last_drill_timestamp_seconds{OWN} > 0)"),
    Panel("First certificate expires in", "s", "min(fedctl_certificate_expiration_timestamp_seconds{OWN}) - time()"),
    Panel("Failed Jobs", "none", "sum(fedctl_job_failed{OWN})"),
    Panel("Pods that answer", "none", "sum by (app) (up{OWN})", "{{app}}"),
    Panel("API requests", "reqps", f"sum by (code) (rate(apiserver_request_total{{OWN{_API}}}[5m]))", "{{code}}"),
    Panel("API latency", "s", _slowest("apiserver_request_duration_seconds", f'{_API}, verb!~"WATCH|CONNECT"'), "p99"),
    Panel("etcd's share of its quota", "percentunit",
          "etcd_mvcc_db_total_size_in_bytes{OWN} / etcd_server_quota_backend_bytes{OWN}", "{{pod}}"),
    Panel("etcd's disk latency", "s", _slowest("etcd_disk_wal_fsync_duration_seconds"), "p99"),
    Panel("etcd's elections in an hour", "none", "increase(etcd_server_leader_changes_seen_total{OWN}[1h])", "{{pod}}"),
    Panel("Scheduling attempts", "ops",
          "sum by (result) (rate(karmada_scheduler_schedule_attempts_total{OWN}[5m]))", "{{result}}"),
    Panel("Policies applied", "ops", "sum by (result) (rate(policy_apply_attempts_total{OWN}[5m]))", "{{result}}"),
    Panel("Bindings turned into Works", "ops",
          "sum by (result) (rate(binding_sync_work_duration_seconds_count{OWN}[5m]))", "{{result}}"),
    Panel("Controllers' errors", "ops",
          "topk(5, sum by (controller) (rate(controller_runtime_reconcile_errors_total{OWN}[5m])))", "{{controller}}"),
    Panel("Longest work queues", "none", "topk(5, sum by (app, name) (workqueue_depth{OWN}))", "{{app}} {{name}}"),
    Panel("Memory", "bytes", "sum by (app) (process_resident_memory_bytes{OWN})", "{{app}}"),
)
# fmt: on


def dashboard(namespace: str) -> Obj:
    source, panels, x, y = {"type": "prometheus", "uid": "${datasource}"}, list[Obj](), 0, 0
    for number, panel in enumerate(_PANELS, 1):
        width, height = _OF_A_GRAPH if panel.legend else _OF_A_NUMBER
        query = {"refId": "A", "expr": own_series(panel.expression, namespace), "legendFormat": panel.legend}
        panels.append(
            {
                "id": number,
                "type": "timeseries" if panel.legend else "stat",
                "title": panel.title,
                "datasource": source,
                "gridPos": {"x": x, "y": y, "w": width, "h": height},
                "fieldConfig": {"defaults": {"unit": panel.unit, "color": {"mode": "palette-classic"}}},
                "targets": [query],
            }
        )
        x, y = (x + width, y) if x + width < _WIDTH else (0, y + height)
    return {
        "uid": f"karmada-{digest(namespace)[:12]}",
        "title": f"Karmada in {namespace}",
        "tags": ["karmada"],
        "schemaVersion": 39,
        "time": {"from": "now-6h", "to": "now"},
        "refresh": "1m",
        "templating": {"list": [{"name": "datasource", "type": "datasource", "query": "prometheus"}]},
        "panels": panels,
    }
