"""Which objects of a cluster the user means, and which others belong with those."""

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from typing import NamedTuple

from fedctl.base.objects import Obj, Ref, dig, labels_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.client import Cluster
from fedctl.kube.kinds import Kind, Kinds, UnknownKindError
from fedctl.workloads import pods
from fedctl.workloads.reading.get import Wanted

AUTOSCALERS = Ref("autoscaling/v2", "HorizontalPodAutoscaler")
COMPANIONS = (
    *(
        Ref("v1", kind)
        for kind in ("ConfigMap", "Secret", "ServiceAccount", "PersistentVolumeClaim", "Service")
    ),
    AUTOSCALERS,
)
_PASSING = (("", "Event"), ("events.k8s.io", "Event"), ("coordination.k8s.io", "Lease"))


class Choice(NamedTuple):
    named: Sequence[Wanted]
    """Without any, every kind."""
    namespace: str
    labels: str = ""
    with_companions: bool = True

    def _kinds(self, kinds: Kinds) -> Iterator[tuple[Kind, str]]:
        for word, name in self.named:
            yield from ((kind, name) for kind in kinds.named_or_in_category(word))
        for kind in () if self.named else dict.fromkeys(map(kinds.preferred, kinds.served)):
            is_passing = (kind.group, kind.kind) in _PASSING or kind.group.endswith("metrics.k8s.io")
            if kind.is_namespaced and kind.is_listable and not is_passing:
                yield kind, ""

    def among(self, cluster: Cluster, kinds: Kinds) -> tuple[dict[Ref, Obj], UnknownKindError | None]:
        """Also the error, if the cluster lacks a kind that another may have."""
        known, lacking = [], None
        for wanted in self.named:
            try:
                known += list(self._replace(named=[wanted])._kinds(kinds))
            except UnknownKindError as error:
                lacking = error
        refs = [
            kind.ref(self.namespace, name) for kind, name in (known if self.named else self._kinds(kinds))
        ]
        return listed(cluster, refs, self.labels), lacking

    def is_named(self, ref: Ref, kinds: Kinds) -> bool:
        """By its own name, so that leaving it out is a refusal."""
        return any(name == ref.name and names_the_kind(word, ref, kinds) for word, name in self.named)


def names_the_kind(word: str, ref: Ref, kinds: Kinds) -> bool:
    try:
        return ref.key[:2] in [(kind.group, kind.kind) for kind in kinds.named_or_in_category(word)]
    except UnknownKindError:
        return False


def listed(cluster: Cluster, refs: Collection[Ref], labels: str = "") -> dict[Ref, Obj]:
    lists = map_at_once(lambda ref: cluster.list(ref, labels=labels), refs)
    return {Ref.of(obj): obj for found in lists for obj in found}


def target_of(autoscaler: Obj) -> Ref:
    """As a key."""
    target, namespace = autoscaler["spec"]["scaleTargetRef"], Ref.of(autoscaler).namespace
    return Ref(target.get("apiVersion", "apps/v1"), target["kind"], target["name"], namespace).key


def _pod_labels(obj: Obj) -> dict[str, str]:
    spec = dig(obj, "spec", "jobTemplate", "spec") or dig(obj, "spec")
    return labels_of(obj if obj["kind"] == "Pod" else dig(spec, "template")) if pods.pod_spec_of(obj) else {}


def companions_of(users: Iterable[Obj], candidates: Mapping[Ref, Obj]) -> set[Ref]:
    """What their Pods use, the Services in front of those, and their autoscalers."""
    services = {
        ref: dig(obj, "spec", "selector") for ref, obj in candidates.items() if ref[:2] == ("v1", "Service")
    }
    scalers = {target_of(obj): ref for ref, obj in candidates.items() if ref.kind == AUTOSCALERS.kind}
    found: set[Ref] = set()
    for user in users:
        labels = _pod_labels(user).items()
        found.update(pods.needs_of(user, or_may_use=True), filter(None, [scalers.get(Ref.of(user).key)]))
        found.update(ref for ref, selector in services.items() if selector and selector.items() <= labels)
    return found & candidates.keys()
