"""Seeded applications and changes, and comparing a forecast with what the members then had.

What happened is worked out here from the members' objects alone, without the code under test.
"""

import copy
from typing import NamedTuple

from fedctl.base.objects import Ref, dig, holds, labels_of, name_of
from fedctl.workloads.forecast.proposal import Proposal
from tests.lab.images import IDLE
from tests.support import placing as make
from tests.support.paths import CHECKOUT
from tests.support.placing import EVENLY, PULL, PUSH
from tests.support.stand_in_operator import STORAGE_CLASS, widget

RECORDING = CHECKOUT / "tests/unit/workloads/forecast-cases.json.gz"
MEMBERS = (PULL, PUSH)
NAME = "app"
OBSERVABLE = {"last-copy", "data", "empty-volume", "run", "repeat", "parted"}
"""These must be named exactly when they happen. A brief fall of ready replicas need not be caught."""
_WITH_KEY = {"volumes": [{"name": "key", "secret": {"secretName": "key"}}]}


class Case(NamedTuple):
    namespace: str
    objects: list
    """Templates come last."""
    labels: dict
    """By member, the value of the label that has the namespace's name."""
    habits: list
    """What then happens on the members: own-secret, scaled, run or budget."""
    change: dict


def _workload(chance, namespace):
    """With the habits that it needs, and the objects that go with it."""
    kind = chance.choice(
        ["Deployment"] * 5 + ["StatefulSet", "StatefulSet", "Job", "Job", "CronJob", "CronJob", "Widget"]
    )
    replicas, pod = chance.choice([1, 1, 2]), _WITH_KEY if chance.random() < 0.4 else {}
    if kind == "Deployment":
        has_volume = not pod and chance.random() < 0.25
        web = make.deployment(namespace, NAME, replicas, pod=make.mounting("data") if has_volume else pod)
        habits = [chance.choice(["scaled", "budget", "", ""])]
        web["metadata"]["labels"] = make.RETAINING if "scaled" in habits else {}
        return web, habits, [make.claim(namespace, "data", STORAGE_CLASS)] * has_volume
    if kind == "StatefulSet":
        keeping = {key: chance.choice(["Retain", "Delete"]) for key in ("whenDeleted", "whenScaled")}
        return (
            make.stateful_set(
                namespace, NAME, replicas, STORAGE_CLASS, persistentVolumeClaimRetentionPolicy=keeping
            ),
            [],
            [],
        )
    if kind == "Job":
        return make.job(namespace, NAME, chance.choice([["true"], IDLE])), [], []
    if kind == "CronJob":
        return make.cron_job(namespace, NAME, **pod), [chance.choice(["run", ""])], []
    return widget(namespace, NAME), [], []


def _placement(chance, namespace, home, away, workload):
    labelled = {"labelSelector": {"matchLabels": {namespace: "yes"}}}
    groups = [{"affinityName": "first", **labelled}, {"affinityName": "second", "clusterNames": [away]}]
    choices = [{"clusterAffinity": labelled}, {"clusterAffinities": groups}, {"clusterAffinities": groups}]
    choices += [{"clusterAffinity": labelled | {"clusterNames": [home]}}]
    can_divide = workload["kind"] in ("Deployment", "StatefulSet")
    return chance.choice(choices) | (
        {"replicaScheduling": EVENLY} if can_divide and chance.random() < 0.4 else {}
    )


def _companions(chance, namespace, workload, policy, home):
    """A Secret and a Service, each sent with the workload, sent apart from it, or not sent."""
    objects, habits = [], []
    wanted = [make.secret(namespace)] * ('"secretName"' in str(workload).replace("'", '"'))
    wanted += [make.service(namespace, NAME)] * (
        workload["kind"] not in ("Job", "CronJob") and chance.random() < 0.5
    )
    for obj in wanted:
        way = chance.choice(
            ["together", "apart", "everywhere", *["along", "own"] * (obj["kind"] == "Secret")]
        )
        if way == "together":
            policy["spec"]["resourceSelectors"].append(make.selector(obj))
        elif way == "along":
            policy["spec"]["propagateDeps"] = True
        elif way != "own":
            placement = make.on(home) if way == "apart" else {}
            objects.append(make.policy(obj, placement, name=obj["kind"].lower()))
        habits += ["own-secret"] * (way == "own")
        objects += [obj] * (way != "own")
    return objects, habits


def _change(chance, case, home, away):
    policy, workload = copy.deepcopy((case.objects[0], case.objects[-1]))
    has_replicas = workload["kind"] in ("Deployment", "StatefulSet")
    overrides = [obj for obj in case.objects if obj["kind"] == "OverridePolicy"]
    what = chance.choice(
        ["unlabel"] * 4 + ["swap", "label", "move", "move", "widen", "delete", "unclaim"]
        + ["scale", "override"] * 2 * has_replicas
        + ["drop-override"] * 3 * len(overrides)
    )  # fmt: skip
    if what in ("unlabel", "swap", "label"):
        values = {"unlabel": {home: "no"}, "swap": {home: "no", away: "yes"}, "label": {away: "yes"}}
        return {"labels": values[what]}
    if what in ("move", "widen"):
        kept = {k: v for k, v in policy["spec"]["placement"].items() if not k.startswith("clusterAffinit")}
        policy["spec"]["placement"] = kept | make.on(*([away] if what == "move" else MEMBERS))
        return {"apply": [policy]}
    if what == "scale":
        workload["spec"]["replicas"] = chance.choice(
            [n for n in (0, 1, 2, 3) if n != workload["spec"]["replicas"]]
        )
        return {"apply": [workload]}
    if what == "override":
        return {
            "apply": [
                make.override(workload, make.replacing("/spec/replicas", chance.randint(1, 3)), member=home)
            ]
        }
    return {"delete": {"delete": [workload], "unclaim": [policy], "drop-override": overrides}[what]}


def case_of(chance, namespace):
    home, away = chance.sample(MEMBERS, 2)
    workload, habits, volumes = _workload(chance, namespace)
    placement = _placement(chance, namespace, home, away, workload)
    policy = make.policy(workload, placement, **({"propagateDeps": True} if volumes else {}))
    companions, more_habits = _companions(chance, namespace, workload, policy, home)
    if workload["kind"] == "Deployment" and "scaled" not in habits and chance.random() < 0.25:
        companions.append(
            make.override(workload, make.replacing("/spec/replicas", 2), member=chance.choice(MEMBERS))
        )
    is_on_both = chance.random() < 0.3 and not any(obj["kind"] == "PropagationPolicy" for obj in companions)
    labels = {home: "yes", away: "yes" if is_on_both else "no"}
    rest = sorted([*companions, *volumes], key=lambda obj: "karmada.io" not in obj["apiVersion"])
    case = Case(namespace, [policy, *rest, workload], labels, [*habits, *more_habits], {})
    return case._replace(change=_change(chance, case, home, away))


def evicted(cases):
    """Each by a taint of its own, which the others tolerate."""
    keys = [case.namespace for case in cases]
    for case in cases:
        tolerations = [{"key": key, "operator": "Exists"} for key in keys if key != case.namespace]
        for policy in (obj for obj in case.objects if obj["kind"] == "PropagationPolicy"):
            policy["spec"]["placement"]["clusterTolerations"] = tolerations
    return [case._replace(change={"taint": next(iter(case.labels))}) for case in cases]


def changed_member(cluster, namespace, change):
    cluster, name = copy.deepcopy(cluster), name_of(cluster)
    if value := dig(change, "labels", name):
        cluster["metadata"]["labels"][namespace] = value
    if change.get("taint") == name:
        cluster["spec"]["taints"] = [
            *cluster["spec"].get("taints", []),
            {"key": namespace, "effect": "NoExecute"},
        ]
    return cluster


def proposal_of(namespace, change, clusters):
    members = {
        name_of(old): new for old in clusters if (new := changed_member(old, namespace, change)) != old
    }
    objects = {Ref.of(obj): obj for obj in change.get("apply", [])} | dict.fromkeys(
        map(Ref.of, change.get("delete", []))
    )
    return Proposal(members, objects, evicts=True)


def _living(objects, kind):
    return [obj for obj in objects if obj["kind"] == kind and "deletionTimestamp" not in obj["metadata"]]


def ready_pods(objects):
    return sum(
        holds(pod, "Ready") and pod["spec"]["restartPolicy"] == "Always" for pod in _living(objects, "Pod")
    )


def placements_in(state):
    """`state` has each member's objects of one namespace."""
    found = {}
    for member, objects in state.items():
        for obj in objects:
            is_karmadas = labels_of(obj).get("karmada.io/managed") and not obj["metadata"].get(
                "ownerReferences"
            )
            if is_karmadas and obj["kind"] != "Namespace" and "deletionTimestamp" not in obj["metadata"]:
                replicas = dig(obj, "spec", "replicas") or dig(obj, "spec", "parallelism", default=0)
                found.setdefault(f"{obj['kind']}/{name_of(obj)}", {})[member] = replicas
    return found


def _uids(state, kind, test=bool):
    return {
        obj["metadata"]["uid"] for objects in state.values() for obj in _living(objects, kind) if test(obj)
    }


def _mounting(objects):
    return sum("claimName" in str(pod["spec"]) for pod in _living(objects, "Pod"))


def _is_parted(before, after, kind, *, has_stopped):
    def members(state, of_kind):
        return {member for member, objects in state.items() if _living(objects, of_kind)}

    def lacking_the_key(state):
        needing = {m for m in members(state, kind) if "secretName" in str(_living(state[m], kind)[0]["spec"])}
        return needing - members(state, "Secret")

    def served(state):
        return members(state, "Service") & members(state, "Pod")

    newly_lacking = lacking_the_key(after) - lacking_the_key(before)
    lacks_the_key = newly_lacking & members(before, kind) or (newly_lacking and has_stopped)
    lost_its_service = (served(before) & members(after, kind)) - members(after, "Service")
    is_apart = served(before) and not served(after) and members(after, "Service") | members(after, "Pod")
    return bool(lacks_the_key or lost_its_service or is_apart)


def what_happened(before, after, kind, lowest_ready):
    """`kind` is the workload's."""
    old, new = placements_in(before), placements_in(after)
    had, has = old.get(f"{kind}/{NAME}", {}), new.get(f"{kind}/{NAME}", {})
    has_stopped = any(has.get(member, -1) < count for member, count in had.items())
    has_started = any(had.get(member, -1) < count for member, count in has.items())
    mounts = [_mounting(after[member]) - _mounting(before[member]) for member in MEMBERS]
    losses = {
        "last-copy": old.keys() - new.keys(),
        "replicas": lowest_ready < sum(map(ready_pods, before.values())),
        "data": _uids(before, "PersistentVolumeClaim") - _uids(after, "PersistentVolumeClaim"),
        "empty-volume": min(mounts) < 0 < max(mounts),
        "run": _uids(before, "Job", lambda job: not holds(job, "Complete")) - _uids(after, "Job"),
        "repeat": kind == "Job" and has_stopped and has_started,
        "parted": _is_parted(before, after, kind, has_stopped=has_stopped),
    }
    return {"before": old, "after": new, "losses": sorted(name for name, did in losses.items() if did)}


def disagreement(forecast, namespace, happened):
    """Empty if the forecast, as JSON, is what happened. Where it cannot tell, it must still name every loss."""
    outcomes = [entry for entry in forecast["objects"] if entry["object"]["namespace"] == namespace]
    foreseen = happened["before"] | {
        f"{e['object']['kind']}/{e['object']['name']}": e["after"] for e in outcomes
    }
    foreseen = {name: shares for name, shares in foreseen.items() if shares}
    named = {loss["kind"] for entry in outcomes for loss in entry["losses"] if not loss["when"]}
    named |= {"replicas"} if "copy" in named else set()
    if unnamed := set(happened["losses"]) - named:
        return f"it did not name {sorted(unnamed)}, only {sorted(named)}"
    if any(entry["decidedBy"] == "unknown" for entry in outcomes):
        return ""
    if foreseen != happened["after"]:
        return f"it foresaw {foreseen}, not {happened['after']}"
    needless = (named & OBSERVABLE) - set(happened["losses"])
    return f"it named {sorted(needless)}, which did not happen" if needless else ""
