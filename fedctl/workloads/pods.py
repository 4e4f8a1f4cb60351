"""The Pods that an object stands for, and what they need."""

from collections.abc import Iterator

from fedctl.base.objects import Obj, Ref, dig, holds
from fedctl.kube.client import Cluster
from fedctl.workloads.selectors import selector_text

PODS = Ref("v1", "Pod")
_IN_EVERY_NAMESPACE = (("ServiceAccount", "default"), ("ConfigMap", "kube-root-ca.crt"))


def pod_spec_of(obj: Obj | None) -> Obj | None:
    """None for an object that runs no Pods, or keeps their template somewhere unusual."""
    spec = dig(obj, "spec", "jobTemplate", "spec") or dig(obj, "spec")
    found: Obj | None = dig(spec, "template", "spec") or spec
    return found if dig(found, "containers") else None


def selector_of(obj: Obj) -> str:
    """Empty if it selects none. A Service and a ReplicationController have plain labels."""
    selector = dig(obj, "spec", "selector")
    if not isinstance(selector, dict):
        return ""
    is_plain = all(isinstance(value, str) for value in selector.values())
    return selector_text({"matchLabels": selector} if is_plain else selector)


def pods_of(cluster: Cluster, obj: Obj) -> list[Obj]:
    """Those that it runs."""
    if obj["kind"] == PODS.kind:
        return [obj]
    selector = selector_of(obj) if pod_spec_of(obj) else ""
    return cluster.list(PODS._replace(namespace=Ref.of(obj).namespace), labels=selector) if selector else []


def has_ended(pod: Obj) -> bool:
    return dig(pod, "status", "phase") in ("Succeeded", "Failed")


def is_serving(pod: Obj) -> bool:
    return holds(pod, "Ready") and not dig(pod, "metadata", "deletionTimestamp")


def runs_once(pod: Obj) -> bool:
    return dig(pod, "spec", "restartPolicy") in ("Never", "OnFailure")


def has_finished(job_status: Obj) -> bool:
    return any(holds({"status": job_status}, ending) for ending in ("Complete", "Failed"))


def _references(spec: Obj) -> Iterator[tuple[str, str | None, Obj]]:
    """The kind, the name, and the part of the spec that may call it optional."""
    for volume in spec.get("volumes") or []:
        yield "PersistentVolumeClaim", dig(volume, "persistentVolumeClaim", "claimName"), {}
        for source in (volume, *dig(volume, "projected", "sources", default=[])):
            yield "ConfigMap", dig(source, "configMap", "name"), source.get("configMap") or {}
            secret = source.get("secret") or {}
            yield "Secret", secret.get("secretName") or secret.get("name"), secret
        yield "Secret", dig(volume, "csi", "nodePublishSecretRef", "name"), {}
    for container in (*(spec.get("initContainers") or []), *(spec.get("containers") or [])):
        values = (entry.get("valueFrom") or {} for entry in container.get("env") or [])
        for source in (*(container.get("envFrom") or []), *values):
            for kind, prefix in (("ConfigMap", "configMap"), ("Secret", "secret")):
                named = source.get(f"{prefix}Ref") or source.get(f"{prefix}KeyRef") or {}
                yield kind, named.get("name"), named
    yield from (("Secret", entry.get("name"), {}) for entry in spec.get("imagePullSecrets") or [])
    yield "ServiceAccount", spec.get("serviceAccountName"), {}


def needs_of(obj: Obj | None, *, or_may_use: bool = False) -> list[Ref]:
    """What its Pods cannot start without, apart from what every namespace has."""
    namespace = dig(obj, "metadata", "namespace", default="")
    found = (
        Ref("v1", kind, name, namespace)
        for kind, name, source in _references(pod_spec_of(obj) or {})
        if name and (kind, name) not in _IN_EVERY_NAMESPACE and (or_may_use or not source.get("optional"))
    )
    return list(dict.fromkeys(found))
