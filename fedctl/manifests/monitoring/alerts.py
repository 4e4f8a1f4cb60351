"""The alerts. Each has a section of its name in docs/guides/alerts.md."""

from collections.abc import Iterator
from typing import Literal, NamedTuple

from fedctl.base.objects import Obj
from fedctl.config.components import API_SERVER, ETCD
from fedctl.manifests.install import Install
from fedctl.manifests.monitoring.targets import JOB, OWN_METRICS


class Alert(NamedTuple):
    name: str
    severity: Literal["warning", "critical"]
    lasting: str
    expression: str
    """`OWN` stands for the labels that select this control plane's series."""
    summary: str
    app: str = ""


_LEADING = "etcd_server_has_leader{OWN}"
_REQUESTS = f'apiserver_request_total{{OWN, app="{API_SERVER.name}"'

# fmt: off
_OF_ETCD = (
    Alert("KarmadaEtcdNoLeader", "critical", "2m", f"(max({_LEADING}) or vector(0)) == 0",
          "etcd has no leader, so the control plane can neither read nor write."),
    Alert("KarmadaEtcdNearlyFull", "warning", "2m",
          "max(etcd_mvcc_db_total_size_in_bytes{OWN} / etcd_server_quota_backend_bytes{OWN}) > 0.8",
          "etcd uses {{ $value | humanizePercentage }} of its quota, and takes no writes once it is full."),
    Alert("KarmadaEtcdSlowDisk", "warning", "15m",
          "histogram_quantile(0.99, sum by (pod, le) (rate(etcd_disk_wal_fsync_duration_seconds_bucket{OWN}[5m])))"
          " > 0.5",
          "{{ $labels.pod }} needs {{ $value | humanizeDuration }} to write to its disk."),
)
_ALWAYS = (
    Alert("KarmadaApiErrors", "warning", "10m",
          f'sum(rate({_REQUESTS}, code=~"5.."}}[5m])) / sum(rate({_REQUESTS}}}[5m])) > 0.05',
          "The API server fails {{ $value | humanizePercentage }} of its requests."),
    Alert("KarmadaMemberNotReady", "critical", "2m", "max by (member) (fedctl_member_ready{OWN}) == 0",
          "The member {{ $labels.member }} is not Ready, and receives no changes."),
    Alert("KarmadaMemberCredentialExpiring", "warning", "10m",
          "min by (member) (fedctl_member_credential_expiration_timestamp_seconds{OWN}) - time() < 30 * 86400",
          "The credential of the member {{ $labels.member }} expires within 30 days, and nothing is renewing it."),
    Alert("KarmadaCertificateExpiring", "warning", "2m",
          "count(fedctl_certificate_expiration_timestamp_seconds{OWN} - time()"
          " < fedctl_certificate_warning_seconds{OWN})",
          "{{ $value }} of the control plane's certificates expire soon, or have expired."),
    Alert("KarmadaBackupFailed", "critical", "1m", 'max(fedctl_job_failed{OWN, task="backup"}) == 1',
          "The last scheduled backup has failed."),
    Alert("KarmadaJobFailed", "warning", "1m",
          'max by (task) (fedctl_job_failed{OWN, task!~"backup|metrics"}) == 1',
          "The last scheduled {{ $labels.task }} has failed."),
    Alert("KarmadaJobOverdue", "warning", "5m",
          "max by (task) (fedctl_job_deadline_timestamp_seconds{OWN}) < time()",
          "The scheduled task {{ $labels.task }} should have succeeded again by now."),
    Alert("KarmadaMetricsMissing", "warning", "15m",
          'absent(fedctl_job_deadline_timestamp_seconds{OWN, task="metrics"})',
          "fedctl's own metrics are missing, so no alert about members, backups or certificates can fire."),
)
# fmt: on


def _alerts(install: Install) -> Iterator[Alert]:
    running, members = install.config.running, install.config.etcd.local.replicas
    if ETCD in running:
        yield from _OF_ETCD
        if members > 1:
            summary = f"Only {{{{ $value }}}} of etcd's {members} members work."
            # A Pod that is gone has no series at all, so those that work are counted.
            yield Alert(
                "KarmadaEtcdMemberDown", "critical", "3m", f"count({_LEADING} == 1) < {members}", summary
            )
    for name in (*(entry.name for entry in running if entry is not ETCD), OWN_METRICS):
        summary = f"No Pod of {name} answers Prometheus."
        yield Alert(
            "KarmadaComponentDown", "critical", "5m", f'absent(up{{OWN, app="{name}"}} == 1)', summary, name
        )
    yield from _ALWAYS


def own_series(expression: str, namespace: str) -> str:
    return expression.replace("{OWN", f'{{job="{JOB}", namespace="{namespace}"')


def rule_groups(install: Install) -> list[Obj]:
    page, namespace = (
        f"{install.config.addons.monitoring.docs_url.rstrip('/')}/guides/alerts.md",
        install.namespace,
    )
    rules = [
        {
            "alert": alert.name,
            "expr": own_series(alert.expression, namespace),
            "for": alert.lasting,
            "labels": {"severity": alert.severity, "namespace": namespace}
            | ({"app": alert.app} if alert.app else {}),
            "annotations": {"summary": alert.summary, "runbook_url": f"{page}#{alert.name.lower()}"},
        }
        for alert in _alerts(install)
    ]
    return [{"name": f"{JOB}/{namespace}", "rules": rules}]
