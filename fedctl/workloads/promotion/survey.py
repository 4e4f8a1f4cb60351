"""What one member has of the objects to promote, and what stands around them."""

import functools
import re

from fedctl.base.objects import Obj, Ref, annotation, dig, name_of
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.kinds import Kinds
from fedctl.workloads.promotion.choosing import (
    AUTOSCALERS,
    COMPANIONS,
    Choice,
    companions_of,
    listed,
    target_of,
)

DEFINITIONS = Ref("apiextensions.k8s.io/v1", "CustomResourceDefinition")
HELM_RELEASE, HELM_NAMESPACE = "meta.helm.sh/release-name", "meta.helm.sh/release-namespace"
_STATEFUL_SETS = Ref("apps/v1", "StatefulSet")


class Survey:
    def __init__(self, name: str, view: Cluster, choice: Choice) -> None:
        self.name, self.view, self.kinds = name, view, Kinds.learnt_by(view)
        self.chosen, self.unknown_kind = choice.among(view, self.kinds)
        around = self.chosen
        if choice.named or choice.labels:
            kinds = [*(COMPANIONS if choice.with_companions else [AUTOSCALERS]), _STATEFUL_SETS]
            around = listed(view, [kind._replace(namespace=choice.namespace) for kind in kinds])
        self._around = around
        self.autoscaled = {target_of(obj) for ref, obj in around.items() if ref.kind == AUTOSCALERS.kind}
        self._claim_names = [
            rf"{re.escape(name_of(claim))}-{re.escape(ref.name)}-[0-9]+"
            for ref, obj in around.items()
            if ref[:2] == _STATEFUL_SETS[:2]
            for claim in dig(obj, "spec", "volumeClaimTemplates", default=[])
        ]
        self.definition_of = functools.cache(self._definition_of)
        self._records = functools.cache(self._read_records)

    def companions_of(self, users: list[Obj]) -> set[Ref]:
        return companions_of(users, self._around)

    def copy_of(self, ref: Ref) -> Obj | None:
        return self.chosen.get(ref) or self._around.get(ref)

    def is_a_stateful_sets(self, ref: Ref) -> bool:
        return ref.kind == "PersistentVolumeClaim" and any(
            re.fullmatch(own, ref.name) for own in self._claim_names
        )

    def _definition_of(self, kind: Ref) -> Obj | None:
        """None for a kind that no CRD defines."""
        served = self.kinds.exactly(*kind[:2])
        if served is None or "." not in kind.group:
            return None
        return self.view.get(DEFINITIONS._replace(name=f"{served.plural}.{served.group}"))

    def _read_records(self, namespace: str, release: str) -> str:
        for kind in ("Secret", "ConfigMap"):
            ref, labels = Ref("v1", kind, "", namespace), f"owner=helm,name={release}"
            if self.view.list_with_version(ref, labels=labels, accept=METADATA_ONLY)[0]:
                return f"{kind.lower()}s -n {namespace} -l {labels}"
        return ""

    def helm_records_of(self, obj: Obj) -> str:
        """The arguments with which kubectl finds the records of its release. Without those, Helm has forgotten it."""
        release, namespace = (
            annotation(obj, HELM_RELEASE),
            annotation(obj, HELM_NAMESPACE) or Ref.of(obj).namespace,
        )
        is_plain = re.fullmatch(r"[-.a-z0-9]+ [-a-z0-9]+", f"{release} {namespace}")
        return self._records(namespace, release) if is_plain else ""
