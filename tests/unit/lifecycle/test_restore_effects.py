"""What letting a restored control plane's Works go would do to a member."""

import json

import pytest

from fedctl.lifecycle.restore.resuming import Effect, review
from tests.support import placing as make
from tests.support.placing import on, thing
from tests.support.stand_in_federation import StandInFederation, binding_of, member, sent, with_pods, work_of

HELD = {"annotations": {"fedctl.io/held-by-restore": "true"}}
ENDING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
WEB = "Deployment default/web"


def deployment(replicas=1, containers=({"name": "web", "image": "web:1"},), **metadata):
    made = make.deployment("default", replicas=replicas, pod={"containers": list(containers)})
    return made | {"metadata": made["metadata"] | metadata}


def plain(kind, data, **fields):
    return thing("v1", kind, "a", "b", data=data, **fields)


def work(manifest, metadata=None, **spec):
    made = work_of(manifest, "east", **spec)
    return made | {"metadata": made["metadata"] | (metadata or {})}


def reviewed(in_the_plane, on_members, earlier=()):
    federation = StandInFederation([member("east"), *in_the_plane], on_members)
    with federation.reachable():
        return review(federation.plane, earlier)


def effect_of(in_the_plane, managed, own=()):
    return reviewed(in_the_plane, {"east": [*(sent(obj, "east") for obj in managed), *own]})[1][0]


def test_what_the_member_added_itself_is_no_change():
    containers = [{"name": "web", "image": "web:1", "imagePullPolicy": "Always"}]
    live = sent(deployment(1, containers), "east", status={"replicas": 1})
    forecast, effects = reviewed([work(deployment())], {"east": [live]})
    assert (effects, forecast.lines()) == ([Effect("east")], ["Forecast: no workload is affected."])


@pytest.mark.parametrize(
    ("saved", "live", "fields"),
    [
        (deployment(1), deployment(3), "spec.replicas"),
        (deployment(0), deployment(3), "spec.replicas"),
        (deployment(3), deployment(0), "spec.replicas"),
        (
            deployment(),
            deployment(1, [{"name": "web", "image": "web:2", "imagePullPolicy": "Always"}]),
            "spec.template.spec.containers[0].image",
        ),
        (
            deployment(),
            deployment(1, [{"name": "web", "image": "web:1"}, {"name": "added"}]),
            "spec.template.spec.containers",
        ),
    ],
)
def test_a_later_change_is_rolled_back_by_field(saved, live, fields):
    assert effect_of([work(saved)], [live]) == Effect("east", rolled_back=[f"{WEB} ({fields})"])


def test_a_secrets_changed_and_added_keys_are_named_without_their_values():
    live = sent(plain("Secret", {"k": "bmV3", "n": "eA=="}), "east")
    forecast, (effect,) = reviewed([work(plain("Secret", {"k": "b2xk"}))], {"east": [live]})
    assert effect.rolled_back == ["Secret b/a (data.k, data.n)"]
    assert forecast.lines()[2] == "    on east: data.k: <masked> -> <masked>; data.n: <masked> -> (none)"
    assert not any(value in json.dumps(forecast.as_json()) for value in ("bmV3", "eA==", "b2xk"))


def test_a_token_that_the_member_filled_in_is_no_change():
    kind = {"type": "kubernetes.io/service-account-token"}
    live = plain("Secret", {"token": "eA=="}, **kind)
    assert effect_of([work(plain("Secret", {}, **kind))], [live]) == Effect("east")


def test_a_long_list_of_fields_is_cut():
    saved, live = (plain("ConfigMap", dict.fromkeys("abcde", value)) for value in "12")
    assert effect_of([work(saved)], [live]).rolled_back == [
        "ConfigMap b/a (data.a, data.b, data.c, data.d, ...)"
    ]


def test_another_version_of_the_api_is_the_same_object():
    older = deployment() | {"apiVersion": "apps/v1beta2"}
    assert effect_of([work(older)], [deployment(), older]) == Effect("east")


def test_a_missing_object_is_recreated_unless_its_owner_suspended_the_work():
    assert effect_of([work(deployment(), HELD, suspendDispatching=True)], []).recreated == [WEB]
    assert effect_of([work(deployment(), suspendDispatching=True)], []) == Effect("east")


def test_a_work_that_was_ending_deletes_only_what_is_still_there():
    assert effect_of([work(deployment(), ENDING)], [deployment()]) == Effect("east", deleted=[WEB])
    assert effect_of([work(deployment(), ENDING)], []) == Effect("east")


def test_only_what_was_sent_to_this_member_is_orphaned():
    assert effect_of([], [deployment()]) == Effect("east", orphaned=[WEB])
    assert effect_of([], [], [sent(deployment(), "west")]) == Effect("east")
    derived = deployment(ownerReferences=[{"name": "parent"}])
    assert effect_of([], [derived]) == Effect("east")


def test_a_member_that_could_not_be_seen_is_not_called_unchanged():
    forecast, (unseen, forgotten) = reviewed([work(deployment())], {}, earlier=["east", "west"])
    assert ("does not answer" in unseen.unknown, "no longer a member" in forgotten.unknown) == (True, True)
    assert [loss.kind for _, loss in forecast.losses] == ["unseen"]


def test_an_unmanaged_object_of_the_same_name_is_left_alone_unless_the_policy_overwrites():
    overwriting = deployment(annotations={"work.karmada.io/conflict-resolution": "overwrite"})
    left, taken = (effect_of([work(obj)], [], [deployment()]) for obj in (deployment(), overwriting))
    assert left == Effect("east", in_conflict=[WEB])
    assert taken == Effect("east", rolled_back=[f"{WEB} (it overwrites an unmanaged object)"])


@pytest.mark.parametrize("live", [[], [deployment(3)]], ids=["missing", "running"])
def test_an_object_that_had_no_work_yet_is_listed_and_is_no_orphan(live):
    selected = [deployment(), make.policy(deployment())]
    assert effect_of(selected, live) == Effect("east", unplaced=[WEB])
    placed = effect_of([*selected, binding_of(deployment(), {"east": 1}, {})], live)
    assert (placed.orphaned, len(placed.rolled_back), placed.recreated) == (
        [],
        len(live),
        [] if live else [WEB],
    )


def test_a_database_that_has_moved_since_would_start_without_its_data():
    database = make.stateful_set("shop")
    plane = [member("west"), database, binding_of(database, {"east": 1}, on("east")), work(database)]
    on_west = [*with_pods(sent(database, "west")), make.claim("shop", "data-db-0")]
    forecast, _ = reviewed(plane, {"east": [], "west": on_west})
    assert [loss.text for _, loss in forecast.losses] == [
        "it starts on east without the data in PVC data-db-0 on west"
    ]
    assert forecast.loses_data


def test_a_job_that_was_deleted_since_would_run_again():
    done = make.job("shop")
    forecast, _ = reviewed([binding_of(done, {"east": 1}, {}), work(done)], {"east": []})
    assert [loss.kind for _, loss in forecast.losses] == ["repeat"]
