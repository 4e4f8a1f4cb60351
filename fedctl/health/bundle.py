"""`fedctl support-bundle`: what someone else needs in order to diagnose a problem, and no secret."""

import contextlib
import io
import json
import tarfile
import time
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from pathlib import Path
from typing import Any

from fedctl import __version__
from fedctl.base import invocation
from fedctl.base.documents import dump_yaml
from fedctl.base.errors import CancelledError, FedctlError
from fedctl.base.files import private_draft
from fedctl.base.objects import Obj, Ref, dig, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.progress import Reporter
from fedctl.base.secrecy import Scrubber
from fedctl.config.well_known import CLUSTERS
from fedctl.health.report import examine
from fedctl.kube.client import Cluster
from fedctl.manifests.install import Install
from fedctl.member.cluster.works import WORKS
from fedctl.plane.access import admin
from fedctl.plane.store import settings_to_store
from fedctl.workloads.bindings import evictions_of, list_bindings

_LOG_LINES = 5000
_IN_HOST = (
    *(("apps/v1", kind) for kind in ("Deployment", "StatefulSet")),
    *(("v1", kind) for kind in ("Pod", "Service", "PersistentVolumeClaim", "Secret")),
    ("policy/v1", "PodDisruptionBudget"),
)
_IN_CONTROL_PLANE = (
    CLUSTERS,
    Ref("apiregistration.k8s.io/v1", "APIService"),
    Ref("admissionregistration.k8s.io/v1", "MutatingWebhookConfiguration"),
    Ref("admissionregistration.k8s.io/v1", "ValidatingWebhookConfiguration"),
    Ref("coordination.k8s.io/v1", "Lease"),
    Ref("v1", "Event"),
)


def _collect(sources: dict[str, Callable[[], Any]]) -> dict[str, Any]:
    def read(name: str) -> tuple[str, Any]:
        try:
            return name, sources[name]()
        except CancelledError:
            raise
        except FedctlError as error:
            return f"{name}.error", f"{error}\n"

    return dict(map_at_once(read, list(sources)))


def _list(cluster: Cluster, ref: Ref) -> list[Obj]:
    """The managed fields would take half the memory, only to be dropped later."""

    def trim(obj: Obj) -> Obj:
        obj["metadata"].pop("managedFields", None)
        return obj

    return cluster.list_with_version(ref, trim=trim)[0]


def _bindings(cluster: Cluster) -> list[Obj]:
    """Without the status of the objects on the members, in which a custom resource may keep anything."""
    found = list_bindings(cluster)
    for entry in (
        entry for binding in found for entry in dig(binding, "status", "aggregatedStatus", default=[])
    ):
        entry.pop("status", None)
    for task in (task for binding in found for task in evictions_of(binding)):
        task.pop("preservedLabelState", None)
    return found


def _conditions_of_works(cluster: Cluster) -> list[Obj]:
    """A Work's manifests and annotations hold users' own objects and overrides, Secrets among them."""
    kept = (
        "name",
        "namespace",
        "labels",
        "generation",
        "creationTimestamp",
        "deletionTimestamp",
        "finalizers",
    )

    def trim(work: Obj) -> Obj:
        return {
            "metadata": {key: work["metadata"][key] for key in kept if key in work["metadata"]},
            "status": {"conditions": dig(work, "status", "conditions", default=[])},
        }

    return cluster.list_with_version(WORKS, trim=trim)[0]


def _log_sources(host: Cluster, pod: Obj) -> dict[str, Callable[[], str]]:
    sources: dict[str, Callable[[], str]] = {}
    for status in dig(pod, "status", "containerStatuses", default=[]):
        read = partial(host.logs, pod["metadata"]["namespace"], name_of(pod), status["name"], tail=_LOG_LINES)
        sources[f"logs/{name_of(pod)}/{status['name']}.log"] = read
        if status.get("restartCount"):
            sources[f"logs/{name_of(pod)}/{status['name']}.previous.log"] = partial(read, previous=True)
    return sources


def _contents(host: Cluster, install: Install, reporter: Reporter) -> dict[str, Any]:
    namespace, own = install.namespace, install.pod_selector()
    sources: dict[str, Callable[[], Any]] = {
        "status.yaml": lambda: [line.as_json() for line in examine(host, install).lines],
        "config.yaml": lambda: settings_to_store(install),
        "state.yaml": lambda: {"fedctl": __version__, **install.state.model_dump(mode="json", by_alias=True)},
        "host/version.yaml": lambda: host.request("GET", "/version").json(),
        "host/Node.yaml": partial(host.list, Ref("v1", "Node")),
        "host/Event.yaml": partial(host.list, Ref("v1", "Event", "", namespace)),
        **{
            f"host/{kind}.yaml": partial(host.list, Ref(api, kind, "", namespace), labels=own)
            for api, kind in _IN_HOST
        },
    }
    for pod in host.list(Ref("v1", "Pod", "", namespace), labels=own):
        sources |= _log_sources(host, pod)
    with contextlib.ExitStack() as stack:
        opened = _collect(
            {"control-plane": lambda: stack.enter_context(admin.connect(host, install, reporter))}
        )
        if cluster := opened.pop("control-plane", None):
            sources |= {
                f"control-plane/{ref.kind}.yaml": partial(_list, cluster, ref) for ref in _IN_CONTROL_PLANE
            }
            sources["control-plane/bindings.yaml"] = partial(_bindings, cluster)
            sources["control-plane/Work.yaml"] = partial(_conditions_of_works, cluster)
        return opened | _collect(sources)


def _as_text(value: Any, scrubber: Scrubber) -> str:
    """A list is written entry by entry, since PyYAML first builds a node for every value."""
    if isinstance(value, str):
        return value
    parts = ([entry] for entry in value) if value and isinstance(value, list) else [value]
    return "".join(dump_yaml(scrubber.value(part), quickly=True) for part in parts)


def collect(host: Cluster, install: Install, reporter: Reporter) -> dict[str, str]:
    """The bundle's files, by name."""
    scrubber = Scrubber()
    # Advice in its short form names no file or context of this machine.
    with invocation.running(replace(invocation.current(), spell=None)):
        contents = _contents(host, install, reporter)
    texts = {name: _as_text(contents.pop(name), scrubber) for name in list(contents)}
    texts["format.json"] = json.dumps({"kind": "fedctl support bundle", "format": 1})
    # Only now does the scrubber know every value that it must hide.
    return {name: scrubber.text(text) for name, text in texts.items()}


def write(path: Path, files: dict[str, str]) -> None:
    with private_draft(path) as file, tarfile.open(fileobj=file, mode="w:gz", compresslevel=6) as archive:
        for name, text in sorted(files.items()):
            entry = tarfile.TarInfo(f"fedctl-support/{name}")
            entry.size, entry.mode, entry.mtime = len(text.encode()), 0o600, int(time.time())
            archive.addfile(entry, io.BytesIO(text.encode()))
