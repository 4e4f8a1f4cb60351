"""What `promote` plans. tests/karmada/test_promote.py carries plans out."""

import json
import random

import pytest

from fedctl.base.errors import RefusedError
from fedctl.base.objects import Ref
from fedctl.workloads import overriding
from fedctl.workloads.forecast.federation import Federation
from fedctl.workloads.inventory import replicas_of, with_replicas
from fedctl.workloads.promotion import export, merging, plan
from fedctl.workloads.promotion.choosing import Choice
from fedctl.workloads.promotion.survey import Survey
from fedctl.workloads.reading.get import parse_words
from fedctl.workloads.templates import content_of
from tests.support import placing as make
from tests.support.random_copies import pair_of
from tests.support.seeded import SEED
from tests.support.stand_in_federation import StandInFederation, member

WEB, SHOP = make.deployment("shop"), make.namespace_object("shop")


def test_the_template_and_its_overrides_give_each_copy_back():
    for number in range(500):
        copies = dict(
            zip(("east", "west"), pair_of(random.Random(f"{SEED} {number}"), "shop", "web"), strict=True)
        )
        template, placement, overriders = merging.merged(copies)
        weights = (
            placement.get("replicaScheduling", {}).get("weightPreference", {}).get("staticWeightList", [])
        )
        shares = {entry["targetCluster"]["clusterNames"][0]: entry["weight"] for entry in weights}
        assert not shares or sum(shares.values()) == replicas_of(template)
        for name, own in copies.items():
            sent = with_replicas(template, shares[name]) if shares else template
            policy = make.override(template, overriders.get(name, {}))
            assert content_of(overriding.overridden(sent, [policy], member(name))) == content_of(own), number


def test_a_new_tag_reaches_a_member_that_has_its_own_registry():
    copies = {name: make.deployment("shop", image=f"{name}.test/app:1") for name in ("east", "west")}
    policy = make.override(WEB, merging.merged(copies).overriders["west"])
    sent = overriding.overridden(make.deployment("shop", image="east.test/app:2"), [policy], member("west"))
    assert sent == make.deployment("shop", image="west.test/app:2")


def planned(east, west=None, *words, in_the_plane=(), west_spec=None):
    on_members = {"east": [SHOP, *east], "west": [SHOP, *(east if west is None else west)]}
    others = [make.service("other"), make.stateful_set("other"), make.job("other"), make.claim("other")]
    federation = StandInFederation(
        [member("east"), member("west", **(west_spec or {})), *others, *in_the_plane], on_members
    )
    choice = Choice(parse_words(words) if words else [], "shop")
    surveys = {name: Survey(name, view, choice) for name, view in federation.members.items()}
    return plan.plan(Federation(federation.plane), surveys, choice, plan.Terms())


def promoted(made):
    return {f"{entry.moved.ref.kind}/{entry.moved.ref.name}" for entry in made.entries}


def test_a_workload_brings_what_it_uses_and_its_service_and_nothing_else():
    web = make.deployment("shop", envFrom=[{"secretRef": {"name": "key"}}])
    around = [
        make.secret("shop"),
        make.service("shop"),
        make.service("shop", "other"),
        make.config_map("shop"),
    ]
    assert promoted(planned([web, *around], None, "deployment/web")) == {
        "Deployment/web",
        "Secret/key",
        "Service/web",
    }


def test_no_policy_overwrites_and_each_survives_its_members_removal():
    policies = [
        obj for obj in planned([WEB, make.secret("shop")]).manifests if obj["kind"] == "PropagationPolicy"
    ]
    assert [
        (obj["spec"]["preserveResourcesOnDeletion"], "conflictResolution" in obj["spec"]) for obj in policies
    ] == [(True, False)] * 2


def test_the_systems_objects_and_owned_ones_are_skipped_in_silence():
    owned = make.owned_by(WEB | {"metadata": WEB["metadata"] | {"uid": "1"}}, make.config_map("shop"))
    others = [owned, make.config_map("shop", "kube-root-ca.crt"), make.claim("shop", "data-db-0")]
    made = planned([make.stateful_set("shop"), *others])
    assert (promoted(made), made.left) == ({"StatefulSet/db"}, [])


def marked(obj, **annotations):
    return obj | {"metadata": obj["metadata"] | {"annotations": annotations}}


SCALER = make.thing(
    "autoscaling/v2",
    "HorizontalPodAutoscaler",
    "db",
    "shop",
    spec={"scaleTargetRef": {"apiVersion": "apps/v1", "kind": "StatefulSet", "name": "db"}},
)


@pytest.mark.parametrize(
    ("east", "west", "level", "said"),
    [
        ([make.secret("shop")], [make.secret("shop") | {"data": {"key": "b3RoZXI="}}], "left", "it differs"),
        ([make.job("shop")], None, "left", "start it again"),
        ([make.stateful_set("shop"), SCALER], None, "left", "an autoscaler sets its replicas"),
        (
            [marked(WEB, **{"argocd.argoproj.io/tracking-id": "shop"})],
            [WEB],
            "refused",
            "Argo CD manages it on east",
        ),
        (
            [WEB],
            [make.deployment("shop", labels={"helm.toolkit.fluxcd.io/name": "a"})],
            "refused",
            "Flux manages it on west",
        ),
    ],
)
def test_what_cannot_be_promoted_safely_is_named(east, west, level, said):
    made = planned(east, west)
    (left,) = [entry for entry in made.left if entry.ref == Ref.of(east[0])]
    assert (left.level, said in left.reason) == (level, True), left
    assert Ref.of(east[0]) not in map(Ref.of, made.manifests)
    assert "b3RoZXI" not in json.dumps([made.manifests, made.left])


def test_it_leaves_what_a_taint_or_another_override_would_change():
    (left,) = planned([WEB], west_spec={"taints": [{"key": "full", "effect": "NoSchedule"}]}).left
    assert "would not send it to west" in left.reason
    (left,) = planned(
        [WEB], in_the_plane=[SHOP, make.override(WEB, make.replacing("/spec/replicas", 9))]
    ).left
    assert left.reason == "OverridePolicy shop/tweak would change its spec.replicas on east"


def test_files_have_no_secret_unless_asked_and_replace_no_edit(tmp_path):
    made = planned([WEB, make.secret("shop")])
    for with_secrets in (False, True):
        files = export.export(made, tmp_path / str(with_secrets), with_secrets=with_secrets, dry_run=False)
        assert ("czNjcjN0" in "".join(path.read_text() for path in files)) == with_secrets
    files[-1].write_text("edited")
    with pytest.raises(RefusedError, match=files[-1].name):
        export.export(made, tmp_path / "True", with_secrets=True, dry_run=False)
    assert files[-1].read_text() == "edited"
