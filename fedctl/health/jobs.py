"""How the scheduled Jobs have fared, from the CronJobs, the Jobs that they keep, and those Jobs' Pods."""

from collections.abc import Iterator
from datetime import UTC, datetime, timedelta
from typing import NamedTuple

from fedctl.base.advice import advised_kubectl
from fedctl.base.durations import format_duration
from fedctl.base.objects import Obj, Ref, condition, dig, holds, labels_of, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.secrecy import redacted
from fedctl.check import pods
from fedctl.config.schedules import next_run
from fedctl.health.lines import Line
from fedctl.kube.client import Cluster
from fedctl.manifests import maintenance
from fedctl.manifests.install import Install

_TIME_TO_START = timedelta(minutes=1)


class Failure(NamedTuple):
    time: datetime
    cause: str
    next_step: str


class History(NamedTuple):
    task: str
    last_success: datetime | None
    last_failure: Failure | None
    deadline: datetime
    """By when it should have succeeded again."""
    is_suspended: bool

    @property
    def is_failing(self) -> bool:
        return bool(
            self.last_failure and not (self.last_success and self.last_success >= self.last_failure.time)
        )

    def as_json(self) -> Obj:
        failure = self.last_failure
        return {
            "task": self.task,
            "lastSuccess": self.last_success and f"{self.last_success:%Y-%m-%dT%H:%M:%SZ}",
            "lastFailure": failure and {"time": f"{failure.time:%Y-%m-%dT%H:%M:%SZ}", "cause": failure.cause},
            "failing": self.is_failing,
        }


def _created(obj: Obj) -> datetime:
    return datetime.fromisoformat(obj["metadata"]["creationTimestamp"])


def _how_it_ended(pod: Obj) -> str:
    """For a container that fails, the kubelet keeps the end of its log, where fedctl's error is."""
    said = dig(next(iter(pods.containers(pod)), {}), "state", "terminated", "message", default="")
    errors = [
        line.removeprefix("Error: ") for line in redacted(said).splitlines() if line.startswith("Error: ")
    ]
    return errors[-1][:300] if errors else str(pods.trouble_of(pod) or "")


def _failure_of(job: Obj, every_pod: list[Obj]) -> Failure | None:
    """A Job whose Pod cannot start counts too, long before Kubernetes gives up on it."""
    kubectl = advised_kubectl(f"-n {job['metadata']['namespace']}")
    own = [pod for pod in every_pod if labels_of(pod).get("job-name") == name_of(job)]
    pod, failed = max(own, key=_created, default=None), condition(job, "Failed")
    if holds(job, "Failed"):
        cause = (pod and _how_it_ended(pod)) or failed.get("message") or failed.get("reason", "")
        look = f"logs {name_of(pod)}" if pod and pods.has_run(pod) else f"describe job {name_of(job)}"
        return Failure(datetime.fromisoformat(failed["lastTransitionTime"]), cause, f"{kubectl} {look}")
    if holds(job, "Complete") or datetime.now(UTC) - _created(pod or job) < _TIME_TO_START:
        return None
    if pod is None:
        return Failure(datetime.now(UTC), "its Job has no Pod", f"{kubectl} describe job {name_of(job)}")
    if pods.has_run(pod):
        return None
    cause = f"its Pod does not start ({pods.trouble_of(pod)})"
    return Failure(datetime.now(UTC), cause, f"{kubectl} describe pod {name_of(pod)}")


def _history(cron_job: Obj, every_job: list[Obj], every_pod: list[Obj]) -> History:
    task = labels_of(cron_job)[maintenance.TASK_LABEL]
    jobs = [job for job in every_job if labels_of(job)[maintenance.TASK_LABEL] == task]
    stamps = [
        dig(cron_job, "status", "lastSuccessfulTime"),
        *(dig(job, "status", "completionTime") for job in jobs),
    ]
    success = max(map(datetime.fromisoformat, filter(None, stamps)), default=None)
    failure = max(filter(None, (_failure_of(job, every_pod) for job in jobs)), default=None)
    due = next_run(cron_job["spec"]["schedule"], success or _created(cron_job))
    deadline = due + timedelta(seconds=maintenance.time_limit(task))
    return History(task, success, failure, deadline, bool(cron_job["spec"].get("suspend")))


def histories(host: Cluster, install: Install) -> list[History]:
    """A CronJob that is missing has none. It shows as drift."""
    schedules = install.config.schedules
    if not schedules:
        return []
    kinds = [("batch/v1", "CronJob"), ("batch/v1", "Job"), ("v1", "Pod")]
    cron_jobs, jobs, their_pods = map_at_once(
        lambda kind: host.list(Ref(*kind, "", install.namespace), labels=maintenance.TASK_LABEL), kinds
    )
    # Someone may have edited the schedule into a form that only Kubernetes reads.
    return [
        _history(obj | {"spec": obj["spec"] | {"schedule": schedules[task]}}, jobs, their_pods)
        for obj in cron_jobs
        if (task := labels_of(obj)[maintenance.TASK_LABEL]) in schedules
    ]


def _ago(moment: datetime) -> str:
    return f"{format_duration(datetime.now(UTC) - moment)} ago"


def lines(found: list[History], namespace: str) -> Iterator[Line]:
    """The control plane works without its Jobs, so none of these fails `status` or blocks an upgrade."""
    for entry in found:
        failure, cron_job = entry.last_failure, f"cronjob {maintenance.name_of_task(entry.task)}"
        text = f"last success {_ago(entry.last_success)}" if entry.last_success else "no success yet"
        text += f"; last failure {_ago(failure.time)}: {failure.cause}" if failure else ""
        step = ""
        if entry.is_suspended:
            text, step = (
                f"suspended; {text}",
                advised_kubectl(f"""-n {namespace} patch {cron_job} -p '{{"spec":{{"suspend":false}}}}'"""),
            )
        elif failure and entry.is_failing:
            step = failure.next_step
        elif entry.deadline < datetime.now(UTC):
            text, step = f"overdue; {text}", advised_kubectl(f"-n {namespace} describe {cron_job}")
        yield Line("Maintenance", entry.task, "warning" if step else "ok", text, step)
