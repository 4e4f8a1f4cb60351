"""`fedctl maintenance run`: what each CronJob does. It takes its settings from the stored ones."""

import contextlib
import os
from collections.abc import Callable, Iterator
from pathlib import Path

from fedctl.base.advice import advised
from fedctl.base.errors import BusyError, RefusedError
from fedctl.base.objects import Ref
from fedctl.base.progress import Reporter
from fedctl.config.models.state import LATEST_DEFAULTS
from fedctl.health import metrics
from fedctl.kube.client import Cluster
from fedctl.kube.gate import Gate
from fedctl.kube.watch import poll
from fedctl.lifecycle import etcd_care
from fedctl.lifecycle.backup import create, encryption, places
from fedctl.lifecycle.backup.archive import read_backup
from fedctl.lifecycle.certs import renew
from fedctl.lifecycle.restore.drill import drill
from fedctl.manifests import maintenance as manifests
from fedctl.manifests.install import Install
from fedctl.manifests.monitoring import METRICS_FILE, OWN_METRICS
from fedctl.plane import engine, operations
from fedctl.plane.apply import ownership
from fedctl.plane.options import Options
from fedctl.plane.plan.request import request_for
from fedctl.plane.store import Store, TooNewError

_LOCK_SECONDS, _ASK_AGAIN_SECONDS = 1800, 2
_NOTHING_DUE = "No certificate is due, so nothing was changed."


def _backups(install: Install) -> str:
    backup = install.config.maintenance.backup
    if Path(manifests.BUCKETS_CA_FILE).exists():
        os.environ["AWS_CA_BUNDLE"] = manifests.BUCKETS_CA_FILE
    return f"{manifests.BACKUP_DIRECTORY}/" if backup.claim else backup.destination


def _back_up(gate: Gate, store: Store, reporter: Reporter) -> str:
    install = store.install()
    settings, with_data = install.config.maintenance.backup, install.config.storage != "external"
    keys = encryption.recipients(settings.recipients, ())
    if settings.claim and not os.access(manifests.BACKUP_DIRECTORY, os.W_OK):
        raise RefusedError(f"the Job may not write to the PVC {settings.claim}", next_step=ownership.ADVICE)
    with contextlib.ExitStack() as stack:
        destination = places.destination(_backups(install), stack)
        path, surplus = places.choose(
            destination, install, settings.keep, with_data=with_data, is_encrypted=True
        )
        create.back_up_and_retain(gate.cluster, install, path, surplus, keys, reporter, with_data=with_data)
    return f"Wrote and verified {path}, and deleted {len(surplus)} older backups."


def _drill(gate: Gate, store: Store, reporter: Reporter) -> str:
    install = store.install()
    with contextlib.ExitStack() as stack:
        directory = places.destination(_backups(install), stack)
        assert isinstance(directory, places.Directory)
        backup = read_backup(directory.newest(install), encryption.identities([manifests.IDENTITY_FILE]))
        counts = drill(gate, store, backup, request_for(), reporter)
    return f"Read all {sum(counts.values())} objects of {backup.path}."


def _defragment(gate: Gate, store: Store, reporter: Reporter) -> str:
    before, after = (
        sum(member.size for member in side) for side in etcd_care.defragment(gate, store, reporter)
    )
    return f"Defragmented etcd from {before / 2**20:.1f} MiB to {after / 2**20:.1f} MiB."


def _renew(gate: Gate, store: Store, reporter: Reporter) -> str:
    install = store.install()
    operations.require_allowed(install.state, renew.PURPOSE)
    is_due = renew.is_due(install, install.config.renewal_margin)
    renew.renew_certificates_only(gate, store, install, Options(), reporter, reissue=is_due)
    return "Renewed the certificates." if is_due else "Every component has the stored certificates."


def _measure(host: Cluster, install: Install, reporter: Reporter) -> str:
    text = metrics.exposition(metrics.collect(host, install, reporter))
    Gate(host).patch(Ref("v1", "ConfigMap", OWN_METRICS, install.namespace), {"data": {METRICS_FILE: text}})
    return "Refreshed the metrics."


_UNDER_THE_LOCK: dict[str, Callable[[Gate, Store, Reporter], str]] = {
    "backup": _back_up,
    "drill": _drill,
    "defrag": _defragment,
    "renewal": _renew,
}


@contextlib.contextmanager
def _advising_a_newer_image() -> Iterator[None]:
    try:
        yield
    except TooNewError as error:
        error.cause = f"this image of fedctl is older than the control plane's state: {error.cause}"
        error.next_step = (
            f"build the image of the fedctl that you use, then: {advised('init --fedctl-image IMAGE')}"
        )
        raise


def _read(host: Cluster, namespace: str, task: str) -> Store:
    """A person may pass over what a newer fedctl has added to the state. Nobody watches a Job do that."""
    with _advising_a_newer_image():
        store = Store(host, namespace)
        state = store.install().state
        unknown = [
            *(f"the key {key}" for key in state.model_extra or ()),
            *([f"version {state.defaults} of the defaults"] if state.defaults > LATEST_DEFAULTS else []),
            *([] if store.install().is_of_a_known_release else [f"Karmada {state.karmada_version}"]),
        ]
        if unknown:
            raise TooNewError(f"it does not know {unknown[0]}")
    if task not in store.install().config.schedules:
        raise RefusedError(f"this control plane has no schedule for the task {task}")
    return store


def _await_lock(gate: Gate, namespace: str, task: str, stack: contextlib.ExitStack) -> None:
    holder = ""

    def attempt() -> bool | None:
        nonlocal holder
        try:
            stack.enter_context(engine.locked(gate, namespace, f"the scheduled {task}"))
        except BusyError as error:
            holder = error.cause.partition(", since")[0]
            return None
        return True

    poll(
        gate.cluster,
        attempt,
        timeout=_LOCK_SECONDS,
        what="the lock",
        interval=_ASK_AGAIN_SECONDS,
        state=lambda: holder,
    )


def run(host: Cluster, namespace: str, task: str, reporter: Reporter) -> str:
    """What it did, in a sentence."""
    install, gate = _read(host, namespace, task).install(), Gate(host)
    if task == "metrics":
        return _measure(host, install, reporter)
    if task == "renewal" and not renew.has_work(host, install, install.config.renewal_margin):
        return _NOTHING_DUE
    with contextlib.ExitStack() as stack:
        _await_lock(gate, namespace, task, stack)
        # The run that held the lock may have changed anything.
        return _UNDER_THE_LOCK[task](gate, _read(host, namespace, task), reporter)
