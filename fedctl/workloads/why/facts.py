"""What the control plane holds about one object: read for that object alone, or for all at once."""

from collections import defaultdict
from collections.abc import Callable, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import partial
from typing import Any

from fedctl.base.advice import advised
from fedctl.base.errors import FedctlError, nearest
from fedctl.base.objects import Obj, Ref, dig, lean, name_of
from fedctl.base.parallel import map_at_once
from fedctl.base.text import some_of
from fedctl.config.load.argument_rules import Given
from fedctl.config.models.member import EXECUTION_PREFIX
from fedctl.kube.client import Cluster
from fedctl.kube.discovery import METADATA_ONLY
from fedctl.kube.errors import ApiError
from fedctl.kube.kinds import Kind, Kinds
from fedctl.kube.obstacles import time_of_event
from fedctl.member.cluster import controller_manager
from fedctl.member.cluster.lookup import list_members
from fedctl.member.cluster.plane import Plane
from fedctl.member.cluster.works import WORKS
from fedctl.workloads import advice, bindings
from fedctl.workloads.behaviour import Behaviour, behaviour_of
from fedctl.workloads.bindings import CLUSTER_OVERRIDES, CLUSTER_POLICIES, OVERRIDES, POLICIES
from fedctl.workloads.selectors import selectors_of

_EVENTS = Ref("v1", "Event")
_WORKLOAD_KINDS = ("deployments.apps", "statefulsets.apps", "daemonsets.apps", "jobs.batch", "cronjobs.batch")


@dataclass(frozen=True)
class Facts:
    template: Obj
    """The object in the control plane. Only its metadata is certain to be there."""
    kinds: Kinds
    members: Mapping[str, Obj]
    arguments: Given | None = None
    """Those of karmada-controller-manager."""
    policies: list[Obj] = field(default_factory=list)
    overrides: list[Obj] = field(default_factory=list)
    binding: Obj | None = None
    neighbours: list[Obj] = field(default_factory=list)
    works: Mapping[str, Obj] = field(default_factory=dict)
    warnings: list[Obj] = field(default_factory=list)
    behaviour: Behaviour = field(default_factory=Behaviour)

    @property
    def ref(self) -> Ref:
        return Ref.of(self.template)

    @property
    def claim(self) -> Ref | None:
        return bindings.claim_on(self.template)

    @property
    def policy(self) -> Obj | None:
        claim = self.claim
        return next((policy for policy in self.policies if Ref.of(policy) == claim), None)

    def last_warning(self, *reasons: str, about: str = "") -> str:
        found = [
            event
            for event in self.warnings
            if event.get("reason") in reasons and about in event.get("message", "")
        ]
        return str(max(found, key=time_of_event).get("message", "")) if found else ""


def _together(**reads: Callable[[], Any]) -> dict[str, Any]:
    return dict(zip(reads, map_at_once(lambda read: read(), reads.values()), strict=True))


def _if_permitted(cluster: Cluster, ref: Ref, fields: str = "") -> list[Obj]:
    """For what only adds detail."""
    try:
        return cluster.list(ref, fields=fields)
    except ApiError as error:
        if error.status != 403:
            raise
        return []


def _of_both_scopes(cluster: Cluster, namespaced: Ref, cluster_wide: Ref, namespace: str | None) -> list[Obj]:
    """`namespace` is None for all of them, and empty for none."""
    within = [] if namespace == "" else cluster.list(namespaced._replace(namespace=namespace or ""))
    return [*within, *cluster.list(cluster_wide)]


def _names_and_labels(cluster: Cluster, kind: Kind, namespace: str) -> list[Obj]:
    return cluster.list_with_version(kind.ref(namespace), path=kind.path(namespace), accept=METADATA_ONLY)[0]


def _by_member(works: Iterable[Obj]) -> dict[str, Obj]:
    return {Ref.of(work).namespace.removeprefix(EXECUTION_PREFIX): work for work in works}


def _absent(cluster: Cluster, kind: Kind, ref: Ref) -> FedctlError:
    try:
        others = list(map(Ref.of, _names_and_labels(cluster, kind, "")))
    except ApiError:
        others = []
    guess = nearest(ref.name, (other.name for other in others if other.namespace == ref.namespace))
    namesakes = [other for other in others if other.name == ref.name]
    likely = namesakes[0] if namesakes else ref._replace(name=guess) if guess else None
    elsewhere = f"; it is in {some_of(other.namespace for other in namesakes)}" if namesakes else ""
    return FedctlError(
        f"the control plane has no {ref}{elsewhere}",
        next_step=advice.why(likely)
        if likely
        else f"see which there are: {advised(f'get {advice.kind_word(ref)} -A')}",
    )


def _template(cluster: Cluster, word: str, name: str, namespace: str) -> tuple[Kinds, Obj]:
    kinds = Kinds.of(cluster)
    # Karmada sees each kind in its preferred version alone.
    kind = kinds.preferred(kinds.named(word))
    ref = kind.ref(namespace, name)
    try:
        found = cluster.request("GET", kind.path(namespace, name), action=f"get {ref}").json()
    except ApiError as error:
        raise (_absent(cluster, kind, ref) if error.status == 404 else error) from None
    return kinds, {"apiVersion": kind.api_version, "kind": kind.kind, "metadata": found["metadata"]} | (
        {"status": found.get("status")} if kind.group.endswith(".karmada.io") else {}
    )


def _from_the_binding_on(cluster: Cluster, ref: Ref) -> dict[str, Any]:
    binding = cluster.get(bindings.binding_ref(ref))
    selector = bindings.id_selector(binding) if binding else ""
    has_groups = any(dig(binding, "spec", "workloadAffinityGroups", default={}).values())
    return {
        "binding": binding,
        "works": _by_member(cluster.list(WORKS, labels=selector) if selector else []),
        "neighbours": bindings.list_bindings(cluster, namespace=ref.namespace) if has_groups else [],
    }


def _policies_astray(cluster: Cluster, kind: Kind, ref: Ref) -> list[Obj]:
    """Those of other namespaces, unless they have an object of this name to select there."""
    try:
        namesakes, _ = cluster.list_with_version(
            kind.ref(name=ref.name), path=kind.path(), accept=METADATA_ONLY
        )
    except ApiError:
        return []
    served = {Ref.of(obj).namespace for obj in namesakes}
    return [policy for policy in _if_permitted(cluster, POLICIES) if Ref.of(policy).namespace not in served]


def _own_facts(cluster: Cluster, word: str, name: str, namespace: str) -> Facts:
    kinds, template = _template(cluster, word, name, namespace)
    ref, uid = Ref.of(template), template["metadata"].get("uid")
    events = _EVENTS._replace(namespace=ref.namespace or "default")
    found = _together(
        chain=partial(_from_the_binding_on, cluster, ref),
        policies=partial(_of_both_scopes, cluster, POLICIES, CLUSTER_POLICIES, ref.namespace),
        overrides=partial(_of_both_scopes, cluster, OVERRIDES, CLUSTER_OVERRIDES, ref.namespace),
        warnings=partial(_if_permitted, cluster, events, f"involvedObject.uid={uid},type=Warning"),
    )
    if not (bindings.claim_on(template) or found["chain"]["binding"]):
        found["policies"] += _policies_astray(cluster, kinds.preferred(kinds.named(word)), ref)
    return Facts(template, kinds, {}, **found.pop("chain"), **found)


def _members(cluster: Cluster) -> dict[str, Obj]:
    return {name_of(member): member for member in sorted(list_members(cluster), key=name_of)}


def about_one(plane: Plane, word: str, name: str, namespace: str) -> Facts:
    found = _together(
        own=partial(_own_facts, plane.cluster, word, name, namespace),
        members=partial(_members, plane.cluster),
        behaviour=partial(behaviour_of, plane),
        arguments=partial(controller_manager.arguments_in, plane),
    )
    own: Facts = found.pop("own")
    return replace(own, **found)


def _grouped(objects: Iterable[Obj], keys_of: Callable[[Obj], Iterable[str]]) -> dict[str, list[Obj]]:
    groups = defaultdict(list)
    for obj in objects:
        for key in keys_of(obj):
            groups[key].append(obj)
    return groups


def _by_namespace(objects: Iterable[Obj]) -> dict[str, list[Obj]]:
    return _grouped(objects, lambda obj: [Ref.of(obj).namespace])


def _templates(cluster: Cluster, kinds: Kinds, bound: Mapping[Ref, Obj], namespace: str) -> list[Obj]:
    """Every object that has a binding, and the usual workloads even if they have none."""
    usual = list(map(kinds.named, _WORKLOAD_KINDS))
    others = filter(None, (kinds.exactly(*pair) for pair in {ref[:2] for ref in bound}))
    lists = map_at_once(
        lambda kind: _names_and_labels(cluster, kind, namespace), dict.fromkeys([*usual, *others])
    )
    usual_pairs = {kind[:2] for kind in usual}
    return [obj for found in lists for obj in found if Ref.of(obj) in bound or Ref.of(obj)[:2] in usual_pairs]


def about_all(plane: Plane, namespace: str = "") -> Iterator[Facts]:
    """From a number of lists that does not grow with the workloads."""
    cluster = plane.cluster
    found = _together(
        kinds=partial(Kinds.of, cluster),
        members=partial(_members, cluster),
        behaviour=partial(behaviour_of, plane),
        arguments=partial(controller_manager.arguments_in, plane),
        bindings=partial(bindings.list_bindings, cluster, namespace=namespace),
        works=lambda: cluster.list_with_version(WORKS, trim=lean)[0],
        policies=partial(_of_both_scopes, cluster, POLICIES, CLUSTER_POLICIES, None),
        overrides=partial(_of_both_scopes, cluster, OVERRIDES, CLUSTER_OVERRIDES, namespace or None),
        warnings=partial(_if_permitted, cluster, _EVENTS._replace(namespace=namespace), "type=Warning"),
    )
    bound = {bindings.object_of(binding): binding for binding in found["bindings"]}
    policies, overrides, neighbours = (
        _by_namespace(found[key]) for key in ("policies", "overrides", "bindings")
    )
    naming = _grouped(
        found["policies"], lambda policy: {entry.get("name", "") for entry in selectors_of(policy)}
    )
    works = _grouped(found["works"], lambda work: filter(None, [bindings.id_selector(work)]))
    warnings = _grouped(found["warnings"], lambda event: [dig(event, "involvedObject", "uid", default="")])
    templates = {Ref.of(obj): obj for obj in _templates(cluster, found["kinds"], bound, namespace)}
    for ref, template in sorted(templates.items(), key=lambda entry: str(entry[0])):
        binding, scopes = bound.get(ref), {"", ref.namespace}
        # Within one namespace, it cannot be seen whether the others have an object of this name.
        elsewhere = [] if binding or namespace else naming[ref.name]
        astray = [
            p
            for p in elsewhere
            if (home := Ref.of(p).namespace) and ref._replace(namespace=home) not in templates
        ]
        yield Facts(
            template,
            found["kinds"],
            found["members"],
            found["arguments"],
            [*(policy for scope in scopes for policy in policies[scope]), *astray],
            [override for scope in scopes for override in overrides[scope]],
            binding,
            neighbours[ref.namespace],
            _by_member(works[bindings.id_selector(binding)] if binding else []),
            warnings[template["metadata"]["uid"]],
            found["behaviour"],
        )
