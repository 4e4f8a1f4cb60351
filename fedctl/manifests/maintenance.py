"""The CronJobs of scheduled maintenance. Each has a ServiceAccount that may do only what its task needs."""

from collections.abc import Callable
from dataclasses import replace

from fedctl.base.objects import MANAGED_BY_LABEL, Obj, Ref, name_of
from fedctl.cert.pki import Pki
from fedctl.config.components import ETCD, etcd_members, pair
from fedctl.config.well_known import LAST_BACKUP, LAST_DRILL, LOCK, PKI_SECRET, STATE_SECRET
from fedctl.manifests import monitoring, own_pods
from fedctl.manifests.host import component_objects
from fedctl.manifests.install import Install
from fedctl.manifests.own_pods import rule
from fedctl.manifests.references import pod_spec_of, references
from fedctl.manifests.render import render

TASK_LABEL = "fedctl.io/task"
BACKUP_DIRECTORY = "/backups"
IDENTITY_FILE = "/identity/identity"
BUCKETS_CA_FILE = "/s3/ca.crt"
"""It is there if the Secret with the credentials has that key."""
_USE_THE_BACKUPS = ("backup", "drill")
_LEASES = ("coordination.k8s.io", "leases")


def name_of_task(task: str) -> str:
    """Of its CronJob, its ServiceAccount and its Role."""
    return f"fedctl-{task}"


def time_limit(task: str) -> int:
    """In seconds, with the wait for the lock and one retry."""
    return 300 if task == "metrics" else 2 * 3600


def _labels(task: str) -> dict[str, str]:
    return {"app": "fedctl-maintenance", TASK_LABEL: task, MANAGED_BY_LABEL: "fedctl"}


def _pod(install: Install, task: str) -> Obj:
    settings, volumes = install.config.maintenance, dict[str, tuple[str, Obj]]()
    backup, uses_backups = settings.backup, task in _USE_THE_BACKUPS
    if uses_backups and backup.claim:
        volumes["backups"] = BACKUP_DIRECTORY, {"persistentVolumeClaim": {"claimName": backup.claim}}
    if task == "drill":
        directory, _, key = IDENTITY_FILE.rpartition("/")
        source = {"secretName": settings.drill.identity_secret, "items": [{"key": key, "path": key}]}
        volumes["identity"] = directory, {"secret": source | {"defaultMode": 0o440}}
    if uses_backups and backup.credentials_secret:
        directory, _, key = BUCKETS_CA_FILE.rpartition("/")
        source = {"secretName": backup.credentials_secret, "items": [{"key": key, "path": key}]}
        volumes["buckets-ca"] = directory, {"secret": source | {"optional": True}}
    command = ["fedctl", "maintenance", "run", task, "--namespace", install.namespace]
    pod = own_pods.template(install, _labels(task), command, account=name_of_task(task), volumes=volumes)
    if uses_backups and backup.credentials_secret:
        pod["spec"]["containers"][0]["envFrom"] = [{"secretRef": {"name": backup.credentials_secret}}]
    return pod


def users_objects(install: Install) -> dict[Ref, bool]:
    """The user's own Secrets and ConfigMaps that the settings refer to, with whether a Pod can start without each."""
    config = install.config
    files = (file for entry in config.running for file in (*config.files_of(entry), *pair(entry.identity)))
    # No reference depends on a certificate, and a control plane that lacks one can still be backed up.
    complete = replace(install, pki=Pki(dict.fromkeys(files, "")) | install.pki)
    objects = [obj for component in config.running for obj in component_objects(component, complete)]
    found: dict[Ref, bool] = {}
    for reference in references(
        [*map(pod_spec_of, objects), *(_pod(install, task) for task in config.schedules)]
    ):
        ref = Ref("v1", reference.kind, reference.name, install.namespace)
        found[ref] = found.get(ref, True) and reference.is_optional
    own = set(map(Ref.of, objects))
    return {ref: is_optional for ref, is_optional in found.items() if ref not in own}


def _to_lock() -> list[Obj]:
    """RBAC cannot limit `create` to one name."""
    return [*rule(*_LEASES, "create"), *rule(*_LEASES, "get list update delete", [LOCK])]


def _to_run_the_engine(install: Install) -> list[Obj]:
    return [*_to_lock(), *rule("", "namespaces", "get", [install.namespace]), *rule("", "pods", "list")]


def _to_reach_etcd(install: Install) -> list[Obj]:
    members = etcd_members(install.config.etcd.local.replicas if install.config.storage != "external" else 0)
    return rule("", "pods/portforward", "get create", members)


def _to_back_up(install: Install) -> list[Obj]:
    wanted = users_objects(install)
    return [
        *_to_lock(),
        *rule("", "pods", "list"),
        *_to_reach_etcd(install),
        *rule("", "secrets", "get", [ref.name for ref in wanted if ref.kind == "Secret"]),
        *rule("", "configmaps", "get", [ref.name for ref in wanted if ref.kind == "ConfigMap"]),
        *rule(*_LEASES, "get update", [LAST_BACKUP]),
    ]


def _to_drill(install: Install) -> list[Obj]:
    """The copies of the backup's Secrets and ConfigMaps are deleted with the Pod that owns them."""
    return [
        *_to_run_the_engine(install),
        *rule("", "pods", "get watch create delete"),
        *rule("", "pods/exec pods/portforward", "get create"),
        *rule("", "pods/log", "get"),
        *rule("", "events", "list"),
        *rule("", "secrets configmaps", "create"),
        *rule(*_LEASES, "get update", [LAST_DRILL]),
    ]


def _to_renew(install: Install, objects: list[Obj]) -> list[Obj]:
    def named(kind: str) -> list[str]:
        return [name_of(obj) for obj in objects if obj["kind"] == kind]

    members = etcd_members(install.config.etcd.local.replicas) if ETCD in install.config.running else []
    return [
        *_to_run_the_engine(install),
        *rule("", "secrets", "update", [PKI_SECRET]),
        *rule("", "secrets", "get create patch", named("Secret")),
        *rule("apps", "deployments", "get list watch patch", named("Deployment")),
        *rule("apps", "replicasets", "list"),
        *rule("", "pods", "patch", members),
        *rule("", "events", "list"),
    ]


def _to_measure(install: Install) -> list[Obj]:
    return [
        *rule(*_LEASES, "get", [LAST_BACKUP, LAST_DRILL]),
        *rule("batch", "cronjobs jobs", "list"),
        *rule("", "pods", "list"),
        *rule("", "configmaps", "patch", [monitoring.OWN_METRICS]),
    ]


def _rules(install: Install, task: str, others: list[Obj]) -> list[Obj]:
    own: dict[str, Callable[[], list[Obj]]] = {
        "backup": lambda: _to_back_up(install),
        "drill": lambda: _to_drill(install),
        "defrag": lambda: [*_to_run_the_engine(install), *_to_reach_etcd(install)],
        "renewal": lambda: _to_renew(install, others),
        "metrics": lambda: _to_measure(install),
    }
    return [*rule("", "secrets", "get", [STATE_SECRET, PKI_SECRET]), *own[task]()]


def objects(install: Install, others: list[Obj]) -> list[Obj]:
    """`others` are the control plane's other objects in the host. Each CronJob comes after its account."""
    found: list[Obj] = []
    for task, schedule in install.config.schedules.items():
        name, namespace = name_of_task(task), install.namespace
        annotations = (
            install.config.maintenance.service_account_annotations if task in _USE_THE_BACKUPS else {}
        )
        found += own_pods.account(name, namespace, install.labels, _rules(install, task, others), annotations)
        found += render(
            "host/cron_job",
            install.labels,
            name=name,
            namespace=namespace,
            labels=_labels(task),
            schedule=schedule,
            retries=0 if task == "metrics" else 1,
            seconds=time_limit(task),
            pod=_pod(install, task),
        )
    return found


def trial(install: Install) -> Obj:
    """A Pod that ends well if the image has a fedctl that knows these Jobs."""
    made = own_pods.template(install, {"app": "fedctl-helper"}, ["fedctl", "maintenance", "run", "--help"])
    place = {"generateName": "fedctl-trial-", "namespace": install.namespace}
    spec = made["spec"] | {"restartPolicy": "Never", "terminationGracePeriodSeconds": 1}
    return {"apiVersion": "v1", "kind": "Pod", "metadata": made["metadata"] | place, "spec": spec}
