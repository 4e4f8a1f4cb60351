"""Finding the containers that a `logs` command means in each member, and streaming their lines."""

import math
import time
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from typing import NamedTuple

from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import Obj, Ref, annotation, dig, holds, name_of, uid_of
from fedctl.base.parallel import map_at_once
from fedctl.base.text import some_of
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError, UnreachableError
from fedctl.kube.http.limits import pause
from fedctl.kube.kinds import Kind
from fedctl.kube.paths import path_of
from fedctl.workloads import inventory
from fedctl.workloads.bindings import is_custom
from fedctl.workloads.inventory import Inventory
from fedctl.workloads.pods import PODS, pod_spec_of, selector_of
from fedctl.workloads.reading.get import Wanted
from fedctl.workloads.reading.places import Answers, Places, fetch

_DEFAULT_CONTAINER = "kubectl.kubernetes.io/default-container"
_LOOK_AGAIN_SECONDS = 0.5


@dataclass(frozen=True)
class LogQuery:
    namespace: str
    wanted: Wanted | None
    labels: str
    container: str
    all_pods: bool
    all_containers: bool
    parameters: Mapping[str, str]
    """Those of the Pod's log API."""
    most_followed: int
    wait_seconds: float
    ignores_errors: bool

    @property
    def follows(self) -> bool:
        return "follow" in self.parameters


class Source(NamedTuple):
    member: str
    pod: Ref
    container: str


OnLines = Callable[[Source, list[bytes]], None]
OnError = Callable[[str, FedctlError], None]


def _running_for(cluster: Cluster, obj: Obj) -> list[Obj]:
    """A Service goes by labels. Anything else goes by the owner, since two workloads may share a label."""
    namespace = Ref.of(obj).namespace
    if obj["kind"] != "Service":
        try:
            objects = Inventory(cluster, [namespace] if namespace else None)
            objects.read([inventory.PODS])
            objects.read_owners(objects.all(PODS))
            return objects.by_owner(PODS).get(uid_of(obj), [])
        except ApiError as error:
            # Permission to list Pods is enough to read their logs.
            if error.status != 403 or not selector_of(obj):
                raise
    return cluster.list(PODS._replace(namespace=namespace), labels=selector_of(obj))


def _pods_of(cluster: Cluster, obj: Obj, query: LogQuery) -> list[Obj]:
    if obj["kind"] == PODS.kind:
        return [obj]
    if not (selector_of(obj) or pod_spec_of(obj) or is_custom(Ref.of(obj))):
        raise InputError(f"{Ref.of(obj)} runs no Pods, so it has no log")
    deadline = time.monotonic() + query.wait_seconds
    while not (pods := _running_for(cluster, obj)) and time.monotonic() < deadline:
        pause(_LOOK_AGAIN_SECONDS, cluster.cancel)
    if obj["kind"] == "CronJob":
        pods.sort(key=lambda pod: pod["metadata"]["creationTimestamp"])
        return pods if query.all_pods else pods[-1:]
    pods.sort(
        key=lambda pod: (
            not holds(pod, "Ready"),
            dig(pod, "status", "phase") == "Pending",
            pod["metadata"]["creationTimestamp"],
        )
    )
    return pods if query.all_pods else pods[:1]


def _pods(places: Places, cluster: Cluster, query: LogQuery) -> list[Obj]:
    if (wanted := query.wanted) is None:
        return cluster.list(PODS._replace(namespace=query.namespace), labels=query.labels)

    def get(kind: Kind) -> Obj | None:
        return fetch(cluster, kind, kind.path(query.namespace, wanted.name))

    return [
        pod
        for obj in places.with_kinds(cluster, wanted.word, get)
        if obj
        for pod in _pods_of(cluster, obj, query)
    ]


def _containers(pod: Obj, query: LogQuery) -> list[str]:
    names = [
        entry["name"]
        for key in ("initContainers", "containers", "ephemeralContainers")
        for entry in pod["spec"].get(key, [])
    ]
    if query.container and query.container not in names:
        raise InputError(f"{Ref.of(pod)} has no container {query.container}; it has {some_of(names)}")
    default = annotation(pod, _DEFAULT_CONTAINER)
    return (
        names
        if query.all_containers
        else [query.container or (default if default in names else pod["spec"]["containers"][0]["name"])]
    )


def read(places: Places, query: LogQuery, on_lines: OnLines, on_error: OnError) -> Answers[int]:
    """How many containers each member had. `on_error` hears at once of each log that fails."""

    def in_one(member: str, cluster: Cluster) -> int:
        try:
            pods = _pods(places, cluster, query)
        except (ApiError, UnreachableError) as error:
            if query.follows:
                # The others may go on for hours.
                on_error(member, error)
            raise
        sources = [
            Source(member, PODS._replace(name=name_of(pod), namespace=Ref.of(pod).namespace), container)
            for pod in pods
            for container in _containers(pod, query)
        ]
        if query.follows and len(sources) > query.most_followed:
            refusal = InputError(
                f"that is {len(sources)} logs to follow on {member}; pass --max-log-requests {len(sources)}"
            )
            on_error(member, refusal)
            raise refusal

        def stream(source: Source) -> FedctlError | None:
            try:
                last = cluster.stream(
                    f"{path_of(source.pod)}/log",
                    {**query.parameters, "container": source.container},
                    lambda lines: on_lines(source, lines),
                    timeout=places.seconds,
                    silence=math.inf if query.follows else places.seconds,
                    action=f"read the log of {source.pod}",
                    accept="*/*",
                )
            except (ApiError, UnreachableError) as error:
                on_error(f"{member} pod/{source.pod.name}/{source.container}", error)
                # One log that the member refuses must not hide the others.
                if isinstance(error, UnreachableError) and not query.ignores_errors:
                    raise
                return error
            on_lines(source, [last] if last else [])
            return None

        errors = list(
            filter(None, map_at_once(stream, sources, max(len(sources), 1) if query.follows else 1))
        )
        if errors and not query.ignores_errors:
            raise errors[0]
        return len(sources)

    return places.ask(in_one, all_at_once=query.follows)
