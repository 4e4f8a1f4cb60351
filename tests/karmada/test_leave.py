"""`unjoin` and `unregister` with Karmada's own binaries, its control plane in a namespace of another name.

Most of a test's time is Karmada's waiting, so each scenario runs for both modes at once.
"""

import contextlib
import functools
import os
import pty
import subprocess
import time
from dataclasses import dataclass
from types import SimpleNamespace

import pytest

from fedctl.base.parallel import map_at_once
from tests.lab.waiting import eventually
from tests.support.enrolment import Line, await_replicas, pod_uids, ready_status, workload
from tests.support.planes import Plane

RBAC = "clusterroles,clusterrolebindings,roles,rolebindings"


@dataclass
class Member:
    name: str
    cluster: object
    plane: Plane
    line: Line

    @property
    def is_pulled(self):
        return self.name == "west"

    @property
    def verb(self):
        return "unregister" if self.is_pulled else "unjoin"

    @property
    def own(self):
        return ("--cluster-kubeconfig", self.cluster.kubeconfig)

    @property
    def admin(self):
        return ("--karmada-config" if self.is_pulled else "--kubeconfig", self.plane.kubeconfig)

    @property
    def usual(self):
        """As karmadactl is called: `unregister` gets by with the agent's credentials."""
        return self.own if self.is_pulled else (*self.own, *self.admin)

    @property
    def registration(self):
        return (*self.line.words, "--cluster-name", self.name, "--kubeconfig", self.cluster.kubeconfig)

    def enter(self):
        """The agent goes into a namespace of the same name as the control plane's."""
        pulled = (*self.registration, "--namespace", self.plane.namespace)
        self.plane.fedctl(*(pulled if self.is_pulled else ("join", self.name, *self.usual)))

    def leave(self, *flags, **options):
        __tracebackhide__ = True
        return self.plane.fedctl(self.verb, self.name, *flags, **options)

    def run(self, app, namespace="default"):
        """Propagate a Deployment to it alone, and return the UIDs of its Pods."""
        objects = workload(app, [self.name])
        for obj in objects:
            obj["metadata"]["namespace"] = namespace
        self.plane.api.apply(*objects)
        eventually(
            lambda: self.cluster.get("deployment", app, "-n", namespace)["status"]["readyReplicas"], 120, 1
        )
        return pod_uids(self.cluster, app, namespace)

    @property
    def is_registered(self):
        return exists(self.plane.api, "cluster", self.name)

    def traces_in_member(self):
        kinds = "clusterroles,clusterrolebindings,serviceaccounts,secrets,deployments,namespaces"
        return [name for name in living(self.cluster, kinds) if "karmada" in name or "fedctl" in name]

    def traces_in_plane(self):
        kinds = f"clusters.cluster.karmada.io,namespaces,secrets,works,{RBAC}"
        return [name for name in living(self.plane.api, kinds) if self.name in name]

    def assert_left_cleanly(self):
        assert not self.is_registered
        assert self.traces_in_member() == []
        eventually(lambda: self.traces_in_plane() == [], 90, 2)


def living(cluster, kinds):
    objects = cluster.get(kinds, "--all-namespaces")["items"]
    return [
        f"{obj['kind']} {meta.get('namespace', '')}/{meta['name']}"
        for obj in objects
        if "deletionTimestamp" not in (meta := obj["metadata"]) and meta["name"] != "default"
    ]


def exists(cluster, *what):
    text = cluster.kubectl("get", *what, "--ignore-not-found", "--output=jsonpath={.metadata}")
    return bool(text) and "deletionTimestamp" not in text


def by_name(entries):
    return {entry["name"]: entry for entry in entries}


def gadget_crd(plural):
    schema = {"openAPIV3Schema": {"type": "object"}}
    return {
        "apiVersion": "apiextensions.k8s.io/v1",
        "kind": "CustomResourceDefinition",
        "metadata": {"name": f"{plural}.example.test"},
        "spec": {
            "group": "example.test",
            "scope": "Namespaced",
            "names": {"plural": plural, "kind": plural[:-1].title()},
            "versions": [{"name": "v1", "served": True, "storage": True, "schema": schema}],
        },
    }


def everywhere(crd):
    selector = {"apiVersion": crd["apiVersion"], "kind": crd["kind"], "name": crd["metadata"]["name"]}
    return {
        "apiVersion": "policy.karmada.io/v1alpha1",
        "kind": "ClusterPropagationPolicy",
        "metadata": {"name": crd["spec"]["names"]["plural"]},
        "spec": {"resourceSelectors": [selector], "placement": {"clusterAffinity": {}}},
    }


@contextlib.contextmanager
def two_clusters(lab, host, fedctl):
    """Neither is a member yet."""
    clusters = {"east": lab.up("leaves-east", preload=False), "west": lab.up("leaves-west")}
    with Plane(fedctl, host, karmada=True) as plane:
        line = Line.printed_in(plane.install().stdout)
        both = [Member(name, cluster, plane, line) for name, cluster in clusters.items()]
        try:
            yield both
        finally:
            for member in both:
                member.cluster.down()


@pytest.fixture(scope="module")
def shared(lab, host, fedctl_for_module):
    """The tests that change nothing share one furnished federation, until another test needs the room."""
    with contextlib.ExitStack() as stack:

        @functools.cache
        def furnished():
            stack.callback(furnished.cache_clear)
            return furnish_both(stack.enter_context(two_clusters(lab, host, fedctl_for_module)))

        yield SimpleNamespace(furnished=furnished, discard=stack.close)


@pytest.fixture
def furnished(shared):
    return shared.furnished()


@pytest.fixture
def members(shared, lab, host, fedctl):
    shared.discard()
    with two_clusters(lab, host, fedctl) as both:
        yield both


def furnish_both(members):
    """Both are members, with a workload each and with objects of their own among Karmada's."""
    api = members[0].plane.api
    for member in members:
        member.cluster.kubectl("create", "namespace", "older")
        member.cluster.kubectl("create", "namespace", member.plane.namespace)
        member.cluster.kubectl("create", "configmap", "neighbour", "-n", member.plane.namespace)
    map_at_once(Member.enter, members)
    for name in ("shop", "mixed", "older"):
        api.kubectl("create", "namespace", name)
    crds = [gadget_crd("gadgets"), gadget_crd("widgets")]
    api.apply(*crds, *map(everywhere, crds))

    def furnish(member):
        member.run(f"{member.name}-shop", "shop")
        eventually(lambda: member.cluster.kubectl("create", "configmap", "notes", "-n", "mixed"))
        gadget = {"apiVersion": "example.test/v1", "kind": "Gadget", "metadata": {"name": "mine"}}
        eventually(lambda: member.cluster.apply(gadget), interval=1)
        eventually(lambda: exists(member.cluster, "crd", "widgets.example.test"))

    map_at_once(furnish, members)
    return members


def test_the_listing_says_what_goes_and_what_stays(furnished):
    def scenario(member):
        before = member.traces_in_plane(), member.traces_in_member()
        # The second has no kubeconfig of the member's, and looks through the control plane.
        for flags in ((*member.own, *member.admin), member.admin):
            plan = member.leave(*flags, "--dry-run", "-o", "json").json()
            assert ("deleted", "Cluster") in {
                (change["action"], change["kind"]) for change in plan["changes"]
            }
            going, kept = by_name(plan["delete"]), by_name(plan["keep"])
            assert {name: entry["onlyHere"] for name, entry in going.items()} == {
                f"{member.name}-shop": True,
                "shop": False,
                "widgets.example.test": False,
            }, plan
            assert {name: list(by_name(entry["ownObjects"])) for name, entry in kept.items()} == {
                "mixed": ["notes"],
                "gadgets.example.test": ["mine"],
                "older": [],
            }
        assert (member.traces_in_plane(), member.traces_in_member()) == before

    map_at_once(scenario, furnished)


def test_the_wrong_mode_and_the_wrong_cluster_are_refused(furnished):
    east, west = furnished
    before = [(member.traces_in_plane(), member.traces_in_member()) for member in furnished]
    for words, advice in [
        (("unjoin", "west", *east.admin), "fedctl unregister west"),
        (("unregister", "east", *west.admin, "--force"), "fedctl unjoin east"),
        (("unregister", "east", *east.own), "fedctl unjoin east"),
        (("unregister", "east", *west.own), "is that of west"),
        (("unjoin", "east", *east.admin, *west.own), "is not the cluster that joined as east"),
        (("unregister", "west", *west.admin, *east.own), "is not the cluster that joined as west"),
    ]:
        refusal = east.plane.fedctl(*words, check=False)
        assert (refusal.returncode, advice in refusal.stderr) == (3, True), refusal
    assert [(member.traces_in_plane(), member.traces_in_member()) for member in furnished] == before


def test_a_terminal_is_asked_first(furnished):
    east, _ = furnished
    keyboard, terminal = pty.openpty()
    try:
        process = east.plane.fedctl.start(
            "unjoin", "east", *east.usual, stdin=terminal, stderr=subprocess.STDOUT
        )
        os.write(keyboard, b"n\n")
        text, _ = process.communicate(timeout=120)
    finally:
        os.close(keyboard)
        os.close(terminal)
    assert process.returncode == 3
    assert text.index("Deployment shop/east-shop: east (1) -> no member") < text.index(
        "Remove east from the federation? [y/N]"
    )
    assert east.is_registered


def test_leaving_deletes_only_what_it_listed_and_can_be_repeated(furnished, shared, request):
    request.addfinalizer(shared.discard)

    def scenario(member):
        cluster = member.cluster
        refusal = member.leave(*member.usual, check=False)
        assert (refusal.returncode, member.is_registered) == (3, True), refusal
        assert f"LOSS: it is deleted from {member.name}, and" in refusal.stderr
        result = member.leave(*member.usual, "--wait", "2m", "--yes")
        assert "Namespace mixed: deleting it would also delete ConfigMap mixed/notes" in result.stdout
        assert result.stdout.endswith(f"The member {member.name} has left.\n"), result
        assert "Warning" not in result.stderr
        member.assert_left_cleanly()
        assert not exists(cluster, "deployment", f"{member.name}-shop", "-n", "shop")
        assert not exists(cluster, "namespace", "shop")
        assert not exists(cluster, "crd", "widgets.example.test")
        assert exists(cluster, "configmap", "notes", "-n", "mixed")
        assert exists(cluster, "configmap", "neighbour", "-n", member.plane.namespace)
        assert exists(cluster, "namespace", member.plane.namespace)
        assert exists(cluster, "gadget", "mine")
        assert exists(cluster, "namespace", "mixed")
        assert exists(cluster, "namespace", "older")
        assert "Nothing to do" in member.leave(*member.usual).stdout

    map_at_once(scenario, furnished)


def test_kept_workloads_run_on_after_karmadactl_brought_the_members_in(members, karmadactl):
    east, west = members
    east.plane.api.kubectl("create", "namespace", "shop")
    karmadactl("join", "east", *east.usual)
    karmadactl(*west.registration)

    def scenario(member):
        eventually(lambda: ready_status(member.plane.api, member.name) == "True", 120, 1)
        app = f"{member.name}-kept"
        pods = member.run(app, "shop")
        member.cluster.kubectl("create", "configmap", "mine", "-n", "karmada-cluster")
        result = member.leave(*member.usual, "--keep-workloads", "--wait", "2m")
        assert f"it keeps running on {member.name}, unmanaged" in result.stderr
        assert "Namespace karmada-cluster: it also holds ConfigMap karmada-cluster/mine" in result.stdout
        eventually(lambda: member.traces_in_plane() == [], 60, 2)
        assert member.traces_in_member() == ["Namespace /karmada-cluster"]
        assert pod_uids(member.cluster, app, "shop") == pods
        assert member.cluster.get("deployments", "-n", "shop", "--selector=karmada.io/managed")["items"] == []
        assert exists(member.cluster, "namespace", "shop")
        member.cluster.kubectl("delete", "configmap", "mine", "-n", "karmada-cluster")

    map_at_once(scenario, members)


def test_the_impersonator_stays_for_another_federation(members):
    east, _ = members
    other = ("clusterrolebinding", "karmada-controller-manager:karmada-elsewhere")
    east.enter()
    east.cluster.kubectl("create", *other, "--clusterrole=view")
    eventually(lambda: exists(east.cluster, "clusterrolebinding", "karmada-impersonator"))
    role = eventually(lambda: east.cluster.get("clusterrole", "karmada-impersonator"))["metadata"]
    assert "also a member as elsewhere" in east.leave(*east.usual, "--wait", "2m").stdout
    assert east.cluster.get("clusterrole", "karmada-impersonator")["metadata"] == role
    assert exists(east.cluster, "secret", "karmada-impersonator", "-n", "karmada-cluster")
    assert not exists(east.cluster, "serviceaccount", "karmada-east", "-n", "karmada-cluster")
    east.cluster.kubectl("delete", *other)


def test_a_stopped_member_leaves_only_by_force_and_is_cleaned_later(members):
    def scenario(member):
        member.enter()
        app = f"{member.name}-stuck"
        member.run(app)
        await_replicas(member.plane.api, app, 1)
        # Karmada's own workload proves nothing: a deletion that was on its way takes effect at the thaw.
        member.cluster.apply(workload("own", [])[0])
        await_replicas(member.cluster, "own", 1)
        pods = pod_uids(member.cluster, "own")
        member.cluster.freeze()
        try:
            flags = (*member.own, *member.admin) if member.is_pulled else member.admin
            failure = member.leave(*flags, "--wait", "5s", "--yes", check=False)
            assert failure.returncode == 1, failure
            assert f"Deployment default/{app} is still to be deleted" in failure.stderr
            assert f"fedctl {member.verb} {member.name} --force" in failure.stderr
            assert member.is_registered
            started = time.monotonic()
            stays = member.leave(*member.admin, "--force", "--yes", "--wait", "5s", "-o", "json").json()[
                "stays"
            ]
            assert time.monotonic() - started < 90
            assert any(line.startswith(f"Deployment default/{app}:") for line in stays), stays
            assert any("--cluster-kubeconfig" in line for line in stays)
            eventually(lambda: member.traces_in_plane() == [], 60, 2)
        finally:
            member.cluster.thaw()
        eventually(member.traces_in_member)
        member.leave(*member.own, *member.admin)
        member.assert_left_cleanly()
        assert pod_uids(member.cluster, "own") == pods

    map_at_once(scenario, members)


def test_a_rebuilt_member_leaves_by_force_and_the_new_cluster_is_not_touched(lab, members):
    map_at_once(Member.enter, members)
    map_at_once(lambda member: member.run(f"{member.name}-lost"), members)
    for member in members:
        member.cluster.down()
    rebuilt = lab.up("leaves-east", preload=False)
    rebuilt.kubectl("create", "namespace", "karmada-cluster")
    rebuilt.kubectl("label", "namespace", "karmada-cluster", "karmada.io/system=true")

    def scenario(member):
        member.cluster = rebuilt
        flags = (*member.own, *member.admin, "--wait", "5s")
        refusal = member.leave(*flags, check=False)
        assert (refusal.returncode, "was rebuilt" in refusal.stderr) == (3, True), refusal
        assert "it is not touched" in member.leave(*flags, "--force", "--yes").stderr
        assert not member.is_registered
        assert "Nothing to do" in member.leave(*flags).stdout
        eventually(lambda: member.traces_in_plane() == [], 60, 2)
        assert exists(rebuilt, "namespace", "karmada-cluster")

    map_at_once(scenario, members)
