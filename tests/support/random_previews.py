"""Seeded changes of policies, overrides and templates, and comparing a preview with what the members then had."""

import copy
import json
from typing import NamedTuple

from fedctl.base.objects import Ref, dig, name_of
from tests.support import placing as make
from tests.support.paths import CHECKOUT
from tests.support.placing import EVENLY, PULL, PUSH

RECORDING = CHECKOUT / "tests/unit/workloads/preview-cases.json.gz"
MEMBERS = (PULL, PUSH)
_MAIN = "/spec/template/spec/containers/0"


class Case(NamedTuple):
    name: str
    policies: list
    templates: list
    verb: str
    change: list


def _templates(chance, namespace, name):
    """The Deployment is paused, so it starts no Pods."""
    labels, volumes = {"case": name}, [{"name": "settings", "configMap": {"name": name}}]
    web = make.deployment(
        namespace, name, chance.randint(1, 5), labels | {"tier": "web"}, {"volumes": volumes}
    )
    images = ["app", "team/app:1.2", "one.test/team/app:1", "localhost:5000/app", f"app@sha256:{'a' * 64}"]
    web["spec"]["template"]["spec"]["containers"] = [
        {
            "name": "main",
            "image": chance.choice(images),
            "args": ["-a", "-b"],
            "env": [{"name": "A", "value": "1"}],
        },
        {"name": "proxy", "image": chance.choice(images), "command": ["run"]},
    ]
    web["spec"]["paused"] = True
    data = {
        "plain": "1",
        "a.json": '{"log":{"level":1},"hosts":["a"]}',
        "a.yaml": "log:\n  level: 1\nhosts: [a]\n",
    }
    return [make.config_map(namespace, name, labels) | {"data": data}, web]


def _affinity(chance):
    return chance.choice(
        [
            *(
                {"clusterNames": names}
                for names in ([PULL], [PUSH], [*MEMBERS], [*MEMBERS], ["esat"], [PULL, "wset"])
            ),
            *({"labelSelector": {"matchLabels": {"side": value}}} for value in (*MEMBERS, "north")),
            {"exclude": [chance.choice(MEMBERS)]},
            {},
        ]
    )


def _placement(chance):
    weights = [
        {"targetCluster": {"clusterNames": [name]}, "weight": chance.randint(1, 3)} for name in MEMBERS
    ]
    division = chance.choice([None, None, EVENLY, {"weightPreference": {"staticWeightList": weights}}])
    groups = [{"affinityName": name} | _affinity(chance) for name in ("first", "second")]
    where = {"clusterAffinities": groups} if chance.random() < 0.2 else {"clusterAffinity": _affinity(chance)}
    return where | ({"replicaScheduling": division} if division else {})


def _selector(chance, obj):
    by_label = {"name": "", "labelSelector": {"matchLabels": {"case": name_of(obj)}}}
    return make.selector(obj, **chance.choice([{}, {}, by_label]))


def _either_scope(chance, kind, name, namespace, spec):
    if chance.random() < 0.3:
        return make.thing("policy.karmada.io/v1alpha1", f"Cluster{kind}", name, spec=spec)
    return make.thing("policy.karmada.io/v1alpha1", kind, name, namespace, spec=spec)


def _policy(chance, templates, suffix):
    settings, web = templates
    way = chance.choice(["along", "together", "alone"])
    spec = {
        "resourceSelectors": [_selector(chance, obj) for obj in (web, *[settings] * (way == "together"))],
        "placement": _placement(chance),
        "priority": chance.randint(0, 2),
        "propagateDeps": way == "along",
    }
    return _either_scope(chance, "PropagationPolicy", f"{name_of(web)}-{suffix}", Ref.of(web).namespace, spec)


def _step(operator, path, value=None, key="path"):
    return {key: path, "operator": operator} | ({} if operator == "remove" else {"value": value})


def _overriders(chance, kind):
    operator, adds_or_removes = chance.choice(["add", "replace", "remove"]), chance.choice(["add", "remove"])
    choices = [
        {f"{section}Overrider": [{"operator": operator, "value": {chance.choice(["tier", "a.test/b"]): "x"}}]}
        for section in ("labels", "annotations")
    ]
    if kind == "ConfigMap":
        language = chance.choice(["json", "yaml"])
        inner = [
            _step(operator, chance.choice(["/log/level", "/hosts/0"]), chance.choice([2, "debug"]), "subPath")
        ]
        choices += [{"fieldOverrider": [{"fieldPath": f"/data/a.{language}", language: inner}]}] * 3
        return chance.choice([*choices, {"plaintext": [_step(operator, "/data/plain", "2")]}])
    component, value = chance.choice([("Registry", "two.test"), ("Repository", "other"), ("Tag", "v2")])
    image = {
        "component": component,
        "operator": "replace" if component == "Repository" else operator,
        "value": value,
    }
    words = {
        "containerName": chance.choice(["main", "proxy"]),
        "operator": adds_or_removes,
        "value": ["-b", "run"],
    }
    plain = [
        _step("add", f"{_MAIN}/env/-", {"name": f"V{chance.randint(0, 999)}", "value": "2"}),
        _step("replace", f"{_MAIN}/env/0/value", "3"),
        _step("replace", "/spec/replicas", chance.randint(1, 4)),
        _step("remove", f"{_MAIN}/args/-1"),
        _step("replace", "/spec/missing/field", 1),
    ]
    choices += [
        {"imageOverrider": [image]},
        {"imageOverrider": [image | {"predicate": {"path": f"{_MAIN}/image"}}]},
    ]
    choices += [{"commandOverrider": [words]}, {"argsOverrider": [words]}]
    return chance.choice([*choices, *({"plaintext": [step]} for step in plain)])


def _override(chance, templates, suffix, *, may_fail=True):
    obj = chance.choice([*templates, templates[1]])
    rules = [
        {"targetCluster": _affinity(chance), "overriders": _overriders(chance, obj["kind"])}
        for _ in range(chance.randint(1, 2))
    ]
    if not may_fail and ("missing" in json.dumps(rules) or '"remove"' in json.dumps(rules)):
        return _override(chance, templates, suffix, may_fail=False)
    spec = {"resourceSelectors": [_selector(chance, obj)], "overrideRules": rules}
    return _either_scope(chance, "OverridePolicy", f"{name_of(obj)}-{suffix}", Ref.of(obj).namespace, spec)


def _edited(chance, obj, templates):
    obj = copy.deepcopy(obj)
    spec = obj["spec"]
    if "Override" in obj["kind"]:
        return obj | {"spec": _override(chance, templates, "")["spec"]}
    if obj["kind"] == "Deployment":
        main = spec["template"]["spec"]["containers"][0]
        chance.choice(
            [
                lambda: spec.update(replicas=7),
                lambda: spec.pop("replicas"),
                lambda: main.update(image="app:3"),
                lambda: main.pop("args"),
            ]
        )()
        return obj
    edits = [
        *[{"placement": _placement(chance)}] * 4,
        {"placement": _placement(chance), "activationPreference": "Lazy"},
        {"propagateDeps": not spec["propagateDeps"]},
        {"resourceSelectors": [make.selector(templates[1], name="another")]},
    ]
    return obj | {"spec": spec | chance.choice(edits)}


def case_of(chance, namespace, name):
    templates = _templates(chance, namespace, name)
    policies = [_policy(chance, templates, suffix) for suffix in "ab"[: chance.choice([0, 1, 1, 1, 1, 2, 2])]]
    overrides = [
        _override(chance, templates, suffix, may_fail=False) for suffix in "cd"[: chance.randint(0, 2)]
    ]
    changes = [
        *[("apply", [_override(chance, templates, "e")])] * 2 * len(policies),
        ("apply", [_policy(chance, templates, "f")]),
        (
            "apply",
            [_policy(chance, templates, "f"), _override(chance, templates, "e", may_fail=False)][
                : 1 if policies else 2
            ],
        ),
        *(
            ("apply", [_edited(chance, obj, templates)])
            for obj in (*policies, *policies, *policies, *overrides, templates[1])
        ),
        *(("delete", [obj]) for obj in (*policies, *overrides)),
    ]
    return Case(name, [*policies, *overrides], templates, *chance.choice(changes))


def _plain(value):
    """A server drops what is empty."""
    if isinstance(value, list):
        return list(map(_plain, value))
    if not isinstance(value, dict):
        return value
    return {key: kept for key, entry in value.items() if (kept := _plain(entry)) not in ([], {}, None)}


def as_compared(obj):
    own = {
        section: {
            key: value
            for key, value in dig(obj, "metadata", section, default={}).items()
            if "karmada.io/" not in key and "kubernetes.io/" not in key
        }
        for section in ("labels", "annotations")
    }
    return _plain(own | {"spec": obj.get("spec"), "data": obj.get("data")})


def copies_in(on_members):
    return {
        f"{obj['kind']} on {member}": as_compared(obj)
        for member, objects in on_members.items()
        for obj in objects
    }


def claim_of(template):
    notes = dig(template, "metadata", "annotations", default={})
    return notes.get("propagationpolicy.karmada.io/name") or notes.get(
        "clusterpropagationpolicy.karmada.io/name"
    )


def disagreement(preview, before, happened):
    """Empty if the preview, as JSON, is what happened. `before` and `happened` have `copies` and `claims`."""
    copies, claims = dict(before["copies"]), dict(before["claims"])
    for entry in preview["manifests"]:
        copies |= {
            f"{entry['object']['kind']} on {name}": as_compared(entry["after"]) for name in entry["members"]
        }
    for outcome in preview["forecast"]["objects"]:
        for name in outcome["before"].keys() - outcome["after"].keys():
            del copies[f"{outcome['object']['kind']} on {name}"]
    claims |= {entry["object"]["kind"]: dig(entry, "after", "name") for entry in preview["claims"]}
    for key in sorted(copies.keys() | happened["copies"].keys()):
        if copies.get(key) != happened["copies"].get(key):
            return f"for the {key} it foresaw {copies.get(key)}, not {happened['copies'].get(key)}"
    if claims != happened["claims"]:
        return f"it foresaw the claims {claims}, not {happened['claims']}"
    kinds_before, kinds_after = ({key.split()[0] for key in found["copies"]} for found in (before, happened))
    named = {
        outcome["object"]["kind"]
        for outcome in preview["forecast"]["objects"]
        if any(loss["kind"] == "last-copy" for loss in outcome["losses"])
    }
    return f"it named the loss of {named}" if named != kinds_before - kinds_after else ""
