"""The bindings as Karmada would rewrite them after a change of policies or templates."""

from collections import defaultdict
from collections.abc import Iterator, Mapping
from fractions import Fraction
from typing import NamedTuple

from fedctl.base.objects import Obj, Ref, dig
from fedctl.config.models.quantities import amount
from fedctl.workloads import bindings, selectors
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.inventory import replicas_of
from fedctl.workloads.pods import pod_spec_of

_CLAIMING = (bindings.POLICIES.key[:2], bindings.CLUSTER_POLICIES.key[:2])
_OVERRIDING = (bindings.OVERRIDES.key[:2], bindings.CLUSTER_OVERRIDES.key[:2])
_SIZED_KINDS = ("Deployment", "StatefulSet", "ReplicaSet", "Job", "Pod")
_FROM_THE_POLICY = (
    *("placement", "propagateDeps", "schedulerName", "suspension"),
    *("conflictResolution", "preserveResourcesOnDeletion", "failover"),
)


class Revision(NamedTuple):
    binding: Obj | None
    """None once the template is deleted."""
    doubt: str = ""


class Contest(NamedTuple):
    template: Obj
    claimants: list[Obj]
    """The policies that select it, the best first."""
    earlier: Ref | None
    """The one that has it now."""

    @property
    def holder(self) -> Obj | None:
        """A claim sticks for as long as its policy selects the object."""
        sticking = (policy for policy in self.claimants if Ref.of(policy) == self.earlier)
        return next(sticking, next(iter(self.claimants), None))


def with_changes(present: Mapping[Ref, Obj], changes: Mapping[Ref, Obj | None]) -> dict[Ref, Obj]:
    return {ref: obj for ref, obj in {**present, **changes}.items() if obj is not None}


def policies_in(objects: Mapping[Ref, Obj | None]) -> dict[Ref, Obj | None]:
    return {ref: obj for ref, obj in objects.items() if ref.key[:2] in _CLAIMING}


def overrides_in(objects: Mapping[Ref, Obj | None]) -> dict[Ref, Obj | None]:
    return {ref: obj for ref, obj in objects.items() if ref.key[:2] in _OVERRIDING}


def templates_in(objects: Mapping[Ref, Obj | None]) -> dict[Ref, Obj | None]:
    return {ref: obj for ref, obj in objects.items() if ref.key[:2] not in (*_CLAIMING, *_OVERRIDING)}


def is_skipped(namespace: str) -> bool:
    """By default Karmada propagates nothing from its own namespaces or those of Kubernetes."""
    own = namespace in ("karmada-system", "karmada-cluster")
    return own or namespace.startswith(("karmada-es-", "kube-"))


def kinds_selected_by(policy: Obj) -> Iterator[Ref]:
    for entry in selectors.selectors_of(policy):
        yield Ref(entry["apiVersion"], entry["kind"], "", Ref.of(policy).namespace)


def _requests(pod: Obj) -> dict[str, str]:
    """A Pod needs the sum of its containers, or the most that one init container does."""

    def of(container: Obj) -> dict[str, Fraction]:
        sizes = dig(container, "resources", "requests", default={})
        return {name: amount(str(size)) or Fraction() for name, size in sizes.items()}

    total: dict[str, Fraction] = defaultdict(Fraction)
    for name, size in (entry for container in pod["containers"] for entry in of(container).items()):
        total[name] += size
    for name, size in (
        entry for container in pod.get("initContainers") or [] for entry in of(container).items()
    ):
        total[name] = max(total[name], size)
    return {name: f"{int(size * 1000)}m" for name, size in total.items()}


def _bound(template: Obj, policy: Obj, binding: Obj | None) -> Obj:
    ref, pod = Ref.of(template), pod_spec_of(template)
    # The scheduler breaks a tie between equal weights by the UID.
    own, uid = bindings.binding_ref(ref), dig(template, "metadata", "uid", default="")
    binding = binding or {
        "apiVersion": own.api_version,
        "kind": own.kind,
        "metadata": {"name": own.name, "namespace": own.namespace},
        "spec": {"resource": bindings.ref_json(ref) | {"namespace": ref.namespace, "uid": uid}},
    }
    spec = {key: policy["spec"].get(key) for key in _FROM_THE_POLICY} | {
        "placement": policy["spec"].get("placement") or {}
    }
    if pod and ref.kind in _SIZED_KINDS and not bindings.is_custom(ref):
        replicas = replicas_of(template)
        spec["replicas"] = 1 if replicas is None else replicas
        # With any requirement, the scheduler sends a workload of no replicas to no member.
        on_nodes = dig(pod, "affinity", "nodeAffinity", "requiredDuringSchedulingIgnoredDuringExecution")
        has_any = (
            (requests := _requests(pod)) or on_nodes or pod.get("nodeSelector") or pod.get("tolerations")
        )
        binding = binding | {"spec": {k: v for k, v in binding["spec"].items() if k != "replicaRequirements"}}
        spec |= {"replicaRequirements": {"resourceRequest": requests}} if has_any else {}
    return bindings.with_spec(binding, **spec)


def _revised(contest: Contest, binding: Obj | None, *, is_edited: bool) -> Revision | None:
    """None if Karmada leaves the binding as it is. Without a policy, the copies stay where they are."""
    template, claimants, _ = contest
    if (policy := contest.holder) is None:
        return Revision(binding) if is_edited and binding and bindings.needed_by(binding) else None
    if dig(policy, "spec", "activationPreference") == "Lazy" and not is_edited:
        return None
    doubt = ""
    if policy is not claimants[0] and dig(claimants[0], "spec", "preemption") == "Always":
        doubt = f"{Ref.of(claimants[0])} takes it over if the feature gate PropagationPolicyPreemption is on"
    elif is_edited and binding and bindings.is_custom(Ref.of(template)) and bindings.has_replicas(binding):
        doubt = "only Karmada's interpreter for its kind knows its replicas"
    return Revision(_bound(template, policy, binding), doubt)


def contests(federation: Federation, objects: Mapping[Ref, Obj | None]) -> dict[Ref, Contest]:
    """For each template that changes, or that a changing policy selects, before or after."""
    changed, edited = policies_in(objects), templates_in(objects)
    if not (changed or edited):
        return {}
    concerned = [*filter(None, changed.values()), *filter(None, map(federation.policies.get, changed))]
    selected = federation.templates_of_kinds({kind for p in concerned for kind in kinds_selected_by(p)})
    versions = [
        selectors.Index(filter(None, found))
        for found in (changed.values(), map(federation.policies.get, changed))
    ]
    touched = {
        ref: obj
        for ref, obj in selected.items()
        if any(selectors.claimants(v.near(obj), obj) for v in versions)
    }
    every = selectors.Index(with_changes(federation.policies, changed).values())
    return {
        ref: Contest(
            template,
            selectors.claimants(every.near(template), template),
            bindings.claim_on(federation.bindings.get(ref) or template),
        )
        for ref, template in with_changes(touched, edited).items()
        if not is_skipped(ref.namespace)
    }


def revisions(federation: Federation, objects: Mapping[Ref, Obj | None]) -> dict[Ref, Revision]:
    edited = templates_in(objects)
    found = {ref: Revision(None) for ref, obj in edited.items() if obj is None and ref in federation.bindings}
    for ref, contest in contests(federation, objects).items():
        if revision := _revised(contest, federation.bindings.get(ref), is_edited=ref in edited):
            found[ref] = revision
    return found
