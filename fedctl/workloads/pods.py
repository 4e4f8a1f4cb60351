"""The Pods that an object stands for."""

from fedctl.base.objects import Obj, Ref, dig
from fedctl.kube.client import Cluster
from fedctl.workloads.selectors import selector_text

PODS = Ref("v1", "Pod")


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
