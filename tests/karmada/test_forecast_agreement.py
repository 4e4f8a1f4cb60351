"""The forecast against what then happens on a push and a pull member, for seeded changes of seeded applications.

With RECORD_FORECASTS=FILE it also writes the cases, which tests/unit/workloads replays without Karmada.
"""

import contextlib
import gzip
import json
import os
import random
import threading
import time
from collections import Counter, defaultdict
from pathlib import Path

import pytest

from fedctl.base.objects import Ref, dig, holds, lean, name_of
from fedctl.base.parallel import map_at_once
from fedctl.kube.auth.kubeconfig import load_target
from fedctl.kube.client import Cluster
from fedctl.kube.errors import ApiError
from fedctl.member.cluster.lookup import list_members
from fedctl.workloads import bindings
from fedctl.workloads.forecast.forecaster import Forecaster
from tests.lab.waiting import eventually
from tests.support import placing as make
from tests.support import random_changes as generated
from tests.support.placing import PULL, PUSH
from tests.support.random_changes import NAME
from tests.support.seeded import SEED
from tests.support.stand_in_operator import DEFINITION, WIDGETS, stand_in_operator, volumes

pytestmark = pytest.mark.timeout(3600)
AT_A_TIME, ROUNDS, ROUNDS_OF_EVICTIONS = 25, 8, 1
SETTINGS = (
    "--failover=automatic",
    "--karmada-controller-manager-extra-args=--resource-eviction-rate=20,--graceful-eviction-timeout=45s",
    # A member that is slow under this load must not be taken for a failed one.
    "--karmada-controller-manager-extra-args=--cluster-failure-threshold=10m,--cluster-monitor-grace-period=10m",
)
PODS = Ref("v1", "Pod")
TEMPLATE_KINDS = (
    *(Ref("apps/v1", kind) for kind in ("Deployment", "StatefulSet")),
    *(Ref("batch/v1", kind) for kind in ("Job", "CronJob")),
    *(Ref("v1", kind) for kind in ("Service", "Secret", "PersistentVolumeClaim")),
    WIDGETS,
)
ON_MEMBERS = (
    *TEMPLATE_KINDS,
    PODS,
    Ref("apps/v1", "ReplicaSet"),
    Ref("policy/v1", "PodDisruptionBudget"),
    Ref("v1", "Namespace"),
)
IN_THE_PLANE = (*TEMPLATE_KINDS, bindings.BINDINGS, bindings.POLICIES, bindings.OVERRIDES)


def by_namespace(cluster, kinds):
    found = defaultdict(list)
    for obj in (obj for listed in map_at_once(cluster.list, kinds, 3) for obj in listed):
        found[Ref.of(obj).namespace or name_of(obj)].append(lean(obj))
    return found


class Bench:
    def __init__(self, placing, members):
        self.placing, self.api, self.members = placing, placing.opened.cluster, members
        self._made = 0

    def states(self, cases, kinds=ON_MEMBERS):
        found = {name: by_namespace(member, kinds) for name, member in self.members.items()}
        return {case.namespace: {name: found[name][case.namespace] for name in found} for case in cases}

    def _unrest(self, namespace, objects):
        """What is still going to change by itself. A Pod that lacks its Secret stays as it is."""
        has_key = any(obj["kind"] == "Secret" for obj in objects)
        pods = [obj for obj in objects if obj["kind"] == "Pod"]
        for obj in objects:
            is_stuck = "secretName" in str(obj.get("spec")) and not has_key
            wanted = {
                "Widget": 1,
                "Job": 1,
                "Deployment": dig(obj, "spec", "replicas"),
                "StatefulSet": dig(obj, "spec", "replicas"),
            }
            is_up = holds(obj, "Ready") or dig(obj, "status", "phase") == "Succeeded"
            is_done = obj["kind"] == "Job" and dig(obj, "spec", "template", "spec", "containers")[0][
                "command"
            ] == ["true"]
            if (
                "deletionTimestamp" in obj["metadata"]
                or (obj["kind"] == "Pod" and not (is_up or is_stuck))
                or wanted.get(obj["kind"], len(pods)) != len(pods)
                or (is_done and not holds(obj, "Complete"))
            ):
                yield f"{namespace}: {Ref.of(obj)}"

    def at_rest(self, cases):
        def look():
            states, every = self.states(cases), bindings.list_bindings(self.api)
            busy = [
                text
                for ns, state in states.items()
                for objects in state.values()
                for text in self._unrest(ns, objects)
            ]
            assert not busy, busy
            for binding in (entry for entry in every if Ref.of(entry).namespace in states):
                assert not bindings.evictions_of(binding), Ref.of(binding)
                assert (
                    bindings.statuses_of(binding).keys()
                    == set(bindings.targets_of(binding)) & self.members.keys()
                    or PUSH not in self.names()
                ), Ref.of(binding)
            versions = [entry["metadata"]["generation"] for entry in every]
            return states, (versions, list(map(generated.placements_in, states.values())))

        def attempt():
            _, before = look()
            time.sleep(4)
            states, after = look()
            return before == after and states

        return eventually(attempt, 400, 2)

    def names(self):
        return list(map(name_of, list_members(self.api)))

    def change_members(self, edit):
        def write(name):
            cluster = self.api.get(Ref("cluster.karmada.io/v1alpha1", "Cluster", name))
            return self.api.replace(edit(cluster))

        for name in self.members:
            eventually(lambda name=name: write(name))

    def _have_habits(self, case, member, objects):
        for live in (obj for obj in objects if Ref.of(obj) == Ref.of(case.objects[-1])):
            if "own-secret" in case.habits:
                member.apply(make.secret(case.namespace))
            if "scaled" in case.habits:
                member.patch(Ref.of(live), {"spec": {"replicas": live["spec"]["replicas"] + 1}})
            if "run" in case.habits:
                member.apply(make.run_of(live))
            if "budget" in case.habits:
                member.apply(make.budget(case.namespace, NAME, minAvailable=1))

    def set_up(self, cases):
        """The members' objects, once the applications run."""
        for member in self.members.values():
            map_at_once(member.create, volumes(self._made, 2 * len(cases)))
        self._made += 2 * len(cases)

        def labelled(cluster):
            labels = {case.namespace: case.labels[name_of(cluster)] for case in cases}
            return cluster | {
                "metadata": cluster["metadata"] | {"labels": labels},
                "spec": cluster["spec"] | {"taints": []},
            }

        self.change_members(labelled)
        map_at_once(self.api.apply, [make.namespace_object(case.namespace) for case in cases])
        for are_policies in (True, False):
            time.sleep(2)
            objects = [
                obj
                for case in cases
                for obj in case.objects
                if ("karmada.io" in obj["apiVersion"]) == are_policies
            ]
            map_at_once(self.api.apply, objects, 4)

        def have_arrived():
            states = self.states(cases, TEMPLATE_KINDS)
            assert all(
                f"{c.objects[-1]['kind']}/{NAME}" in generated.placements_in(states[c.namespace])
                for c in cases
            )
            return True

        eventually(have_arrived, 240, 1)
        states = self.at_rest(cases)
        for case in cases:
            for name, member in self.members.items():
                self._have_habits(case, member, states[case.namespace][name])
        return self.at_rest(cases)

    @contextlib.contextmanager
    def lowest_ready(self, cases):
        """A count that is low only because a Pod moved between the two readings is not low the other way round."""
        lowest, done = {}, threading.Event()

        def count():
            while True:
                order = (PULL, PUSH, PULL)
                first, middle, last = (by_namespace(self.members[name], [PODS]) for name in order)
                for namespace in (case.namespace for case in cases):
                    ready = generated.ready_pods(middle[namespace]) + max(
                        generated.ready_pods(found[namespace]) for found in (first, last)
                    )
                    lowest[namespace] = min(ready, lowest.get(namespace, ready))
                if done.wait(0.5):
                    return

        thread = threading.Thread(target=count)
        thread.start()
        try:
            yield lowest
            assert thread.is_alive()
        finally:
            done.set()
            thread.join()

    def observe(self, cases, before, act):
        """What happens to each case when `act` is called, and what that returns."""
        with self.lowest_ready(cases) as lowest:
            result = act()
            time.sleep(3)
            after = self.at_rest(cases)
        return result, {
            ns: generated.what_happened(before[ns], after[ns], case.objects[-1]["kind"], lowest[ns])
            for case in cases
            for ns in [case.namespace]
        }

    def make_changes(self, cases):
        def changed(cluster):
            for case in cases:
                cluster = generated.changed_member(cluster, case.namespace, case.change)
            return cluster

        self.change_members(changed)
        map_at_once(self.api.apply, [obj for case in cases for obj in case.change.get("apply", [])], 4)
        map_at_once(
            self.api.delete, [Ref.of(obj) for case in cases for obj in case.change.get("delete", [])], 4
        )

    def clear(self, cases):
        def delete(obj):
            with contextlib.suppress(ApiError):
                self.api.delete(Ref.of(obj))

        map_at_once(delete, [obj for case in cases for obj in reversed(case.objects)], 4)


@pytest.fixture(scope="module")
def bench(lab, fedctl_for_module):
    with make.federation(lab, fedctl_for_module, *SETTINGS) as placing, contextlib.ExitStack() as stack:
        members = {PULL: placing.pull, PUSH: placing.push}
        for member in (placing.api, *members.values()):
            member.apply(DEFINITION)
        for member in members.values():
            stack.enter_context(stand_in_operator(member))
        clients = {
            name: stack.enter_context(Cluster(load_target(str(member.kubeconfig))))
            for name, member in members.items()
        }
        eventually(
            lambda: all(
                "Widget" in str(cluster["status"]) for cluster in list_members(placing.opened.cluster)
            )
        )
        yield Bench(placing, clients)


def cases_for(name):
    return [
        generated.case_of(random.Random(f"{SEED} {name} {at}"), f"{name}-{at}") for at in range(AT_A_TIME)
    ]


def assert_agreement(forecasts, happened, cases):
    wrong = [
        f"{ns}: {text}; {happened[ns]} after {json.dumps(case.change)[:300]} of {case.labels} {case.habits}"
        for case in cases
        for ns in [case.namespace]
        if (text := generated.disagreement(forecasts[ns], ns, happened[ns]))
    ]
    assert not wrong, "\n".join(wrong)


def test_the_forecast_is_what_then_happens(bench):
    every, forecasts, happened, records = [], {}, {}, []
    for number in range(ROUNDS):
        cases = cases_for(f"round{number}")
        cases = generated.evicted(cases) if number >= ROUNDS - ROUNDS_OF_EVICTIONS else cases
        before, clusters = bench.set_up(cases), list_members(bench.api)
        in_the_plane, forecaster = by_namespace(bench.api, IN_THE_PLANE), Forecaster(bench.placing.opened)
        for case in cases:
            proposal = generated.proposal_of(case.namespace, case.change, clusters)
            forecasts[case.namespace] = forecaster.foresee(proposal).as_json()
        happened |= bench.observe(cases, before, lambda cases=cases: bench.make_changes(cases))[1]
        records += [
            {
                "namespace": ns,
                "change": case.change,
                "plane": [
                    *(make.essence_of(c, [kind[0] for kind in TEMPLATE_KINDS]) for c in clusters),
                    *in_the_plane[ns],
                ],
                "members": before[ns],
                "happened": happened[ns],
            }
            for case in cases
            for ns in [case.namespace]
        ]
        if path := os.environ.get("RECORD_FORECASTS"):
            Path(path).write_bytes(gzip.compress(json.dumps(records).encode(), mtime=0))
        every += cases
        bench.clear(cases)
    losses = Counter(kind for found in happened.values() for kind in found["losses"] or ["none"])
    untold = sum(
        any(entry["decidedBy"] == "unknown" for entry in found["objects"]) for found in forecasts.values()
    )
    print(len(every), "changes:", losses, "; fedctl could not tell for", untold)
    assert_agreement(forecasts, happened, every)
    assert min(losses[kind] for kind in (*generated.OBSERVABLE, "replicas", "none")) >= 3
    assert untold < len(every) / 10


def test_a_drain_and_a_rebalance_lose_only_what_they_name_and_an_unjoin_too(bench):
    cases, fedctl = cases_for("whole"), bench.placing.fedctl
    before = bench.set_up(cases)
    steps = (
        ("drain", PUSH, "--yes", "--timeout=3m"),
        ("uncordon", PUSH, "--rebalance", "--timeout=3m"),
        ("unjoin", PUSH, "--yes", "--delete-volume-data", "--wait=5m"),
    )
    for words in steps:
        result, happened = bench.observe(
            cases, before, lambda words=words: fedctl(*words, "-o", "json", check=False, timeout=600)
        )
        assert result.stdout, result
        assert "timed out" not in result.stderr, result
        (about,) = result.json().get("members", [result.json()])
        assert about["forecast"]["objects"], result
        assert_agreement(dict.fromkeys(happened, about["forecast"]), happened, cases)
        if words[0] != "unjoin":
            assert {loss["kind"] for entry in about["forecast"]["objects"] for loss in entry["losses"]} <= {
                "copy"
            }
        before = bench.states(cases)
