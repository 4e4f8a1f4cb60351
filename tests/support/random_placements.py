"""Seeded random members, workloads and policies, and comparing a forecast with what the real scheduler did."""

import copy
import re

from fedctl.base.objects import condition
from fedctl.workloads import bindings
from fedctl.workloads.scheduler.deciding import Scheduler
from tests.support.paths import CHECKOUT
from tests.support.placing import BY_ROOM, EVENLY, config_map, deployment, thing

RECORDING = CHECKOUT / "tests/unit/workloads/scheduler-decisions.json.gz"
NAMES = [f"m{number}" for number in range(10)]
_FIELDS = {"provider": ["aws", "gcp"], "region": ["r1", "r2", "r3", "r4"], "zone": ["a", "b", "c"]}
_LABELS = {"env": ["prod", "test"], "disk": ["ssd", "hdd"]}
_TAINTS = [{"key": "gpu", "value": "yes", "effect": "NoSchedule"}, {"key": "old", "effect": "NoExecute"}]
_FILTERS_BY_MESSAGE = {
    "API resource": "APIEnablement",
    "untolerated taint": "TaintToleration",
    "cluster affinity": "ClusterAffinity",
    "property": "SpreadConstraint",
    "eviction": "ClusterEviction",
}


def _some(chance, items, share):
    return [item for item in items if chance.random() < share]


def member(chance, name):
    spec = {key: chance.choice(_FIELDS[key]) for key in _some(chance, ("provider", "region"), 0.85)}
    spec |= {
        "zones": _some(chance, _FIELDS["zone"], 0.5),
        "taints": _some(chance, _TAINTS, 0.15),
        "syncMode": "Pull",
    }
    apis = [
        ("v1", "configmaps", "ConfigMap"),
        *_some(chance, [("apps/v1", "deployments", "Deployment")], 0.85),
    ]
    summary = {
        "allocatable": {
            "cpu": str(chance.randint(2, 16)),
            "memory": f"{chance.randint(4, 40)}Gi",
            "pods": str(chance.randint(8, 60)),
        },
        "allocated": {
            "cpu": f"{chance.randint(0, 1900)}m",
            "memory": "1500Mi",
            "pods": str(chance.randint(0, 8)),
        },
        "allocatableModelings": [{"grade": grade, "count": chance.randint(0, 2)} for grade in range(4)]
        if chance.random() < 0.5
        else [],
    }
    enablements = [
        {"groupVersion": group, "resources": [{"name": plural, "kind": kind}]} for group, plural, kind in apis
    ]
    labels = {key: chance.choice(_LABELS[key]) for key in _some(chance, _LABELS, 0.8)}
    status = {"resourceSummary": summary, "apiEnablements": enablements}
    return thing("cluster.karmada.io/v1alpha1", "Cluster", name, labels=labels, spec=spec, status=status)


def _requirement(chance, choices, operators):
    key, operator = chance.choice(list(choices)), chance.choice(operators)
    values = {"values": chance.sample(choices[key], chance.randint(1, 2))} if operator.endswith("In") else {}
    return {"key": key, "operator": operator, **values}


def affinity(chance):
    parts = {
        "clusterNames": chance.sample(NAMES, chance.randint(1, 7)),
        "exclude": chance.sample(NAMES, chance.randint(1, 3)),
        "labelSelector": chance.choice(
            [
                {"matchLabels": {"env": chance.choice(_LABELS["env"])}},
                {
                    "matchExpressions": [
                        _requirement(chance, _LABELS, ["In", "NotIn", "Exists", "DoesNotExist"])
                    ]
                },
            ]
        ),
        "fieldSelector": {"matchExpressions": [_requirement(chance, _FIELDS, ["In", "NotIn"])]},
    }
    return {key: parts[key] for key in _some(chance, parts, 0.35)}


def _spreading(chance):
    def bounds(most):
        least = chance.randint(1, most)
        return {"minGroups": least} | (
            {"maxGroups": least + chance.randint(0, 2)} if chance.random() < 0.93 else {}
        )

    if chance.random() < 0.05:
        return [{"spreadByLabel": "env"}]
    fields = [*_some(chance, ["region"], 0.5), *_some(chance, ["zone", "provider"], 0.12)]
    return [{"spreadByField": field, **bounds(2)} for field in fields] + [
        {"spreadByField": "cluster", **bounds(3)}
    ]


def placement(chance):
    weights = [
        {"targetCluster": affinity(chance), "weight": chance.randint(1, 5)}
        for _ in range(chance.randint(1, 3))
    ]
    packed = {"replicaSchedulingType": "Divided", "replicaDivisionPreference": "Aggregated"}
    static = EVENLY | {"weightPreference": {"staticWeightList": weights}}
    strategy = chance.choice(
        [None, {"replicaSchedulingType": "Duplicated"}, EVENLY, static, BY_ROOM, BY_ROOM, packed, packed]
    )
    tolerations = [
        _TAINTS[0],
        {"key": "gpu", "value": "no"},
        {"key": "old", "operator": "Exists"},
        {"operator": "Exists", "effect": "NoSchedule"},
    ]
    made = {"replicaScheduling": strategy, "clusterTolerations": _some(chance, tolerations, 0.25)}
    if chance.random() < 0.3:
        made["clusterAffinities"] = [
            {"affinityName": f"group{at}", **affinity(chance)} for at in range(chance.randint(1, 3))
        ]
        for term in _some(chance, made["clusterAffinities"], 0.5 * (strategy in (BY_ROOM, packed))):
            term.setdefault("clusterNames", chance.sample(NAMES, 2))
            term["overflowAffinities"] = [
                {"affinityName": f"spill{at}", "exclude": NAMES[:1], **affinity(chance)}
                for at in range(chance.randint(1, 2))
            ]
    else:
        made["clusterAffinity"] = affinity(chance)
    made["spreadConstraints"] = _spreading(chance) if chance.random() < 0.45 else None
    return {key: value for key, value in made.items() if value}


def workload(chance, namespace, name):
    if chance.random() < 0.12:
        return config_map(namespace, name)
    requests = chance.choice(
        [{}, {}, {"cpu": "250m"}, {"cpu": "1", "memory": "3Gi"}, {"memory": "700Mi"}, {"cpu": "4"}]
    )
    return deployment(
        namespace,
        name,
        chance.choice([0, 1, 2, 3, 5, 6, 7, 11, 20, 45, 130]),
        resources={"requests": requests},
    )


def essence(binding):
    """What the scheduler goes by."""
    spec = copy.deepcopy(binding["spec"])
    return {"spec": spec, "status": {"schedulerObservingAffinityName": bindings.term_of(binding)}}


def outcome_of(binding):
    reported = condition(binding, "Scheduled")
    if reported["status"] == "True":
        return {"replicas": bindings.shares_of(binding), "group": bindings.term_of(binding)}
    return {"failure": reported["reason"], "message": reported["message"]}


def disagreement(case, members):
    """Empty if fedctl foresees the very replicas, or the failure, that the scheduler reported."""
    binding, outcome = case["binding"], case["outcome"]
    result = Scheduler(members).settle(binding, afresh="rescheduleTriggeredAt" in binding["spec"])
    if "failure" not in outcome:
        foreseen = {"replicas": result.shares, "group": result.term}
        return (
            "" if not result.reason and foreseen == outcome else f"{result.reason or foreseen}, not {outcome}"
        )
    if result.reason != outcome["failure"]:
        return f"{result.reason or result.shares}, not {outcome}"
    # The scheduler counts each member once, for whichever of its filters happened to fail first.
    counts = dict.fromkeys(_FILTERS_BY_MESSAGE.values(), 0)
    for count, text in re.findall(r"(\d+) cluster\(s\) ([^,]*)", outcome["message"]):
        counts[next(name for words, name in _FILTERS_BY_MESSAGE.items() if words in text)] += int(count)
    for name, count in counts.items() if result.reason == "NoClusterFit" else ():
        among = [found for found in result.rejections.values() if name in found]
        if not sum(len(found) == 1 for found in among) <= count <= len(among):
            return f"{len(among)} members fail {name}, but: {outcome['message']}"
    return ""
