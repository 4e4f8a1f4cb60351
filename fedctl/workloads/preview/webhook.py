"""What Karmada's webhook adds to a policy, and the commonest reasons for which it refuses one."""

import copy
from collections.abc import Iterator
from typing import Any

from fedctl.base.objects import Obj, Ref, dig
from fedctl.config.load.validation import Location
from fedctl.workloads.selectors import selectors_of

_LOCATIONS = ("provider", "region", "zone")


def completed(policy: Obj) -> Obj:
    policy, namespace = copy.deepcopy(policy), Ref.of(policy).namespace
    for selector in selectors_of(policy):
        if namespace and not selector.get("namespace"):
            selector["namespace"] = namespace
        if selector.get("kind") == "ServiceImport" and "Propagation" in policy["kind"]:
            policy["spec"]["propagateDeps"] = True
    placement = dig(policy, "spec", "placement", default={})
    for constraint in placement.get("spreadConstraints") or []:
        if not (constraint.get("spreadByField") or constraint.get("spreadByLabel")):
            constraint["spreadByField"] = "cluster"
        constraint["minGroups"] = constraint.get("minGroups") or 1
    if dig(placement, "replicaScheduling", "replicaSchedulingType") == "Divided":
        placement["replicaScheduling"].setdefault("replicaDivisionPreference", "Weighted")
    return policy


def affinities_in(value: Any, at: Location = ("spec",)) -> Iterator[tuple[Location, Obj]]:
    """Each part of a policy's spec that chooses members."""
    if isinstance(value, list):
        for index, entry in enumerate(value):
            yield from affinities_in(entry, (*at, index))
    elif isinstance(value, dict):
        if value.keys() & {"clusterNames", "exclude", "labelSelector", "fieldSelector"}:
            yield at, value
        for key in value.keys() - {"resourceSelectors", "overriders", "labelSelector"}:
            yield from affinities_in(value[key], (*at, key))


def _of_spread(constraints: list[Obj]) -> Iterator[str]:
    fields = [entry["spreadByField"] for entry in constraints if entry.get("spreadByField")]
    if fields and "cluster" not in fields:
        yield "one of them must have spreadByField: cluster"
    if len(fields) != len(set(fields)):
        yield "two of them spread by the same field"
    if any(0 < entry.get("maxGroups", 0) < entry["minGroups"] for entry in constraints):
        yield "maxGroups is below minGroups"


def refusals(policy: Obj) -> Iterator[tuple[Location, str]]:
    spec, namespace = policy["spec"], Ref.of(policy).namespace
    placement = spec.get("placement") or {}
    for index, selector in enumerate(selectors_of(policy)):
        if namespace and selector["namespace"] != namespace:
            yield (
                ("spec", "resourceSelectors", index),
                f"it can select only in its own namespace, {namespace}",
            )
        if spec.get("preemption") == "Always" and not selector.get("name"):
            yield ("spec", "resourceSelectors", index), "with preemption: Always, it must have a name"
    if {"clusterAffinity", "clusterAffinities"} <= placement.keys():
        # Applying a file removes only the fields that were applied before.
        yield (
            ("spec", "placement"),
            "it would have both clusterAffinity and clusterAffinities; set one to null",
        )
    if "overrideRules" in spec and (spec.get("overriders") or "targetCluster" in spec):
        yield ("spec", "overrideRules"), "this cannot stand beside overriders or targetCluster"
    for text in _of_spread(placement.get("spreadConstraints") or []):
        yield ("spec", "placement", "spreadConstraints"), text
    for at, affinity in affinities_in(spec):
        for rule in dig(affinity, "fieldSelector", "matchExpressions", default=[]):
            if rule["key"] not in _LOCATIONS or rule["operator"] not in ("In", "NotIn"):
                yield (*at, "fieldSelector"), "it takes only provider, region or zone, with In or NotIn"
