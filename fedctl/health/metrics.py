"""The metrics that no component has, in Prometheus' text format."""

import json
import math
from collections.abc import Iterable, Iterator
from dataclasses import replace
from datetime import datetime
from typing import NamedTuple

from fedctl.base.durations import parse_duration
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.objects import Obj
from fedctl.base.progress import Reporter
from fedctl.cert.expiry import SOON, lifetimes
from fedctl.config.components import API_PORT, API_SERVER
from fedctl.health import jobs
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install
from fedctl.member.cluster import roster
from fedctl.plane import backup_record
from fedctl.plane.access import admin

MEANINGS = {
    "fedctl_healthy": "1 if `fedctl status` finds nothing broken.",
    "fedctl_certificate_expiration_timestamp_seconds": "When the certificate expires.",
    "fedctl_certificate_warning_seconds": "With less than this left, the certificate should have been renewed.",
    "fedctl_last_backup_timestamp_seconds": "When the last backup was verified; 0 if none is recorded.",
    "fedctl_last_drill_timestamp_seconds": "When a backup last passed a drill; 0 if none is recorded.",
    "fedctl_job_last_success_timestamp_seconds": "When the scheduled task last succeeded; 0 if it never has.",
    "fedctl_job_failed": "1 if the scheduled task has failed since its last success.",
    "fedctl_job_deadline_timestamp_seconds": "By when the scheduled task should have succeeded again.",
    "fedctl_member_ready": "1 if the member is Ready.",
    "fedctl_member_credential_expiration_timestamp_seconds": "When it expires; +Inf if no such date is known.",
}


class Sample(NamedTuple):
    name: str
    value: float
    labels: tuple[tuple[str, str], ...] = ()


def _time(moment: datetime | None) -> int:
    return int(moment.timestamp()) if moment else 0


def _of_certificates(install: Install) -> Iterator[Sample]:
    config = install.config
    renewed_at = (
        config.renewal_margin
        if "renewal" in config.schedules
        else parse_duration(config.certificates.validity_period)
    )
    for entry in lifetimes(install.pki, config):
        # A certificate that is renewed on time never comes this close to its end.
        warning, labels = min(SOON, renewed_at / 2) if entry.signer else SOON, (("certificate", entry.name),)
        yield Sample("fedctl_certificate_expiration_timestamp_seconds", _time(entry.expires), labels)
        yield Sample("fedctl_certificate_warning_seconds", int(warning.total_seconds()), labels)


def of_host(
    install: Install, records: backup_record.Records, histories: list[jobs.History]
) -> Iterator[Sample]:
    yield from _of_certificates(install)
    for event, record in records.items():
        yield Sample(f"fedctl_last_{event}_timestamp_seconds", _time(record.time if record else None))
    for entry in histories:
        labels = (("task", entry.task),)
        yield Sample("fedctl_job_last_success_timestamp_seconds", _time(entry.last_success), labels)
        yield Sample("fedctl_job_failed", int(entry.is_failing), labels)
        yield Sample("fedctl_job_deadline_timestamp_seconds", _time(entry.deadline), labels)


def of_members(members: Iterable[Obj]) -> Iterator[Sample]:
    """Karmada's own `cluster_ready_state` of a pull member comes from its agent, and vanishes with it."""
    for member in members:
        labels, expires = (("member", member["name"]),), member["credential"]["expires"]
        yield Sample("fedctl_member_ready", int(member["ready"]), labels)
        end = _time(datetime.fromisoformat(expires)) if expires else math.inf
        yield Sample("fedctl_member_credential_expiration_timestamp_seconds", end, labels)


def collect(host: Cluster, install: Install, reporter: Reporter) -> list[Sample]:
    """From a Pod in the host. While the control plane is down, the members are left out."""
    samples = list(
        of_host(install, backup_record.read_all(host, install.namespace), jobs.histories(host, install))
    )
    target = replace(
        admin.admin_target(install), server=f"https://{install.service_host(API_SERVER)}:{API_PORT}"
    )
    try:
        with Cluster(target, admin.NAME, host.cancel) as control_plane:
            samples += of_members(summary.as_json() for summary in roster.summarise(control_plane))
    except CancelledError:
        raise
    except FedctlError as error:
        reporter.warn(f"the metrics lack the members: {error.cause}")
    return samples


def exposition(samples: Iterable[Sample]) -> str:
    by_name: dict[str, list[str]] = {}
    for name, value, labels in samples:
        # Names of Kubernetes objects and of keys in a Secret, which Prometheus quotes as JSON does.
        pairs = ",".join(f"{key}={json.dumps(text)}" for key, text in labels)
        line = f"{name}{f'{{{pairs}}}' if pairs else ''} {'+Inf' if value == math.inf else value}\n"
        by_name.setdefault(name, []).append(line)
    return "".join(
        f"# HELP {name} {MEANINGS[name]}\n# TYPE {name} gauge\n{''.join(lines)}"
        for name, lines in by_name.items()
    )
