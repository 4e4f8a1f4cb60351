"""The parts of leaving that need no cluster."""

import json

import pytest

from fedctl.base.objects import Ref
from fedctl.kube.errors import ApiError
from fedctl.member.cluster import works
from fedctl.member.leave import impact
from fedctl.member.leave.departure import Departure
from fedctl.member.leave.footprint import Footprint
from fedctl.member.leave.impact import Item

READY = {"status": {"conditions": [{"type": "Ready", "status": "True"}]}}
JOINED = "2026-01-02T00:00:00Z"
SEEING = object()


def manifest(kind, name, namespace="", api_version="v1"):
    return {"apiVersion": api_version, "kind": kind, "metadata": {"name": name, "namespace": namespace}}


WEB = manifest("Deployment", "web", "shop", "apps/v1")
SHOP = manifest("Namespace", "shop")


def work(name, *manifests, applied="True", finalizers=(works.EXECUTION,), deleted=None, **spec):
    return {
        "metadata": {"name": name, "finalizers": list(finalizers), "deletionTimestamp": deleted},
        "spec": {"workload": {"manifests": list(manifests)}, **spec},
        "status": {"conditions": [{"type": "Applied", "status": applied}] if applied else []},
    }


@pytest.mark.parametrize(
    ("given", "ending", "finalizers", "preserves"),
    [
        (work("w", WEB), "delete", [works.EXECUTION, works.HOLD], None),
        (work("w", WEB), "release", [works.EXECUTION, works.HOLD], True),
        (work("w", WEB, applied="False"), "release", [works.HOLD], True),
        (work("w", WEB, finalizers=["theirs", works.EXECUTION]), "ignore", ["theirs", works.HOLD], True),
        (work("w", WEB, deleted=JOINED), "release", [works.EXECUTION], True),
        (work("w", WEB, preserveResourcesOnDeletion=True), "delete", [works.EXECUTION, works.HOLD], True),
    ],
)
def test_a_work_is_prepared_for_its_ending(given, ending, finalizers, preserves):
    prepared = works.prepared(given, ending)
    assert works.finalizers_of(prepared) == finalizers
    assert prepared["spec"].get("preserveResourcesOnDeletion") is preserves
    assert works.manifests_of(prepared) == ([] if ending == "ignore" else [WEB])
    assert works.prepared(prepared, ending) == prepared


def test_works_tell_what_goes_and_what_is_nowhere_else():
    found = [
        work("shop", SHOP),
        work("web", WEB),
        work("promoted", manifest("Secret", "key", "shop"), preserveResourcesOnDeletion=True),
        work("reported", manifest("EndpointSlice", "web", "shop"), finalizers=()),
    ]
    items = impact.items_of(found, READY, {"shop": ["west"]})
    assert [(item.work, item.goes, item.elsewhere) for item in items] == [
        ("web", True, []),
        ("promoted", False, []),
        ("shop", True, ["west"]),
    ]


def test_what_never_reached_a_dead_member_does_not_block_it():
    found = [work("web", WEB), work("shop", SHOP, applied=None)]
    assert [item.work for item in impact.items_of(found, {}, None)] == ["web"]


@pytest.mark.parametrize(
    ("metadata", "ending"),
    [
        ({"labels": {works.MANAGED: "true"}, "creationTimestamp": "2026-01-03T00:00:00Z"}, "delete"),
        ({"labels": {works.MANAGED: "true"}, "creationTimestamp": "2026-01-01T00:00:00Z"}, "release"),
        ({"creationTimestamp": "2026-01-03T00:00:00Z"}, "ignore"),
    ],
)
def test_only_a_namespace_that_karmada_made_goes(metadata, ending):
    assert impact.judged_by_live(Item("shop", SHOP), {"metadata": metadata}, JOINED).ending == ending


def namespace_after(monkeypatch, contents, web):
    monkeypatch.setattr(impact, "contents_of", lambda *_: {Ref.of(SHOP): contents()})
    return impact.spare_containers(SEEING, [web, Item("shop", SHOP)])[1]


def test_a_namespace_goes_with_what_goes_anyway_in_any_api_version(monkeypatch):
    assert namespace_after(monkeypatch, lambda: [WEB | {"apiVersion": "apps/v2"}], Item("web", WEB)).goes


def test_a_namespace_stays_for_a_kept_object_and_for_a_namesake_of_another_group(monkeypatch):
    kept = namespace_after(monkeypatch, lambda: [WEB], Item("web", WEB).kept("preserved"))
    assert (kept.goes, kept.own_objects) == (False, (Ref.of(WEB),))
    assert not namespace_after(
        monkeypatch, lambda: [WEB | {"apiVersion": "a.test/v1"}], Item("web", WEB)
    ).goes


def test_a_namespace_that_cannot_be_seen_into_stays(monkeypatch):
    def refuse():
        raise ApiError(503, "ServiceUnavailable", "an API is down")

    failed = namespace_after(monkeypatch, refuse, Item("web", WEB))
    web, unseen = impact.spare_containers(None, [Item("web", WEB), Item("shop", SHOP)])
    assert (web.goes, failed.goes, unseen.goes) == (True, False, False)
    assert "cannot be known" in unseen.reason
    assert "an API is down" in failed.reason


def test_the_objects_of_one_work_stay_together():
    web, _ = impact.spare_containers(None, [Item("both", WEB), Item("both", SHOP)])
    assert (web.goes, web.reason) == (False, "it shares a Work with Namespace shop")


def departure(elsewhere):
    notes = Ref("v1", "ConfigMap", "notes", "shop")
    items = (
        Item("web", WEB, elsewhere=elsewhere),
        Item("role", manifest("ClusterRole", "karmada-impersonator")),
        Item("shop", SHOP, "release", "deleting it would also delete", ["west"], (notes,)),
    )
    return Departure("east", "Push", "ns", READY, items, Footprint("uid", namespaces=("karmada-cluster",)))


def test_the_listing():
    assert departure([]).lines() == [
        "The member east (push mode) leaves the federation.",
        "Karmada's own accounts and roles are deleted from east.",
        "To stay on east:",
        "  Namespace shop: deleting it would also delete ConfigMap shop/notes",
    ]


def test_the_listing_admits_what_an_agent_cannot_know():
    unsure = departure(None)
    assert json.loads(json.dumps(unsure.as_json()))["delete"] == [
        {"apiVersion": "apps/v1", "kind": "Deployment", "namespace": "shop", "name": "web", "onlyHere": None}
    ]


@pytest.mark.parametrize("verb", ["unjoin", "unregister"])
@pytest.mark.parametrize(
    ("words", "named"),
    [
        (["East!"], "NAME"),
        ([""], "NAME"),
        (["east", "--wait", "soon"], "--wait"),
        (["east", "-o", "x"], "--output"),
    ],
)
def test_bad_input_is_named_before_any_kubeconfig_is_read(fedctl, verb, words, named):
    result = fedctl(verb, *words, check=False)
    assert (result.returncode, result.stdout) == (2, "")
    assert f"{named}: " in result.stderr
