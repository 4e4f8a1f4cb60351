"""What letting a restored control plane's Works go would do to a member."""

import pytest

from fedctl.lifecycle.restore.suspension import Effect, compare

HELD = {"annotations": {"fedctl.io/held-by-restore": "true"}}
ENDING = {"deletionTimestamp": "2026-01-01T00:00:00Z"}
WEB = "Deployment default/web"


def deployment(replicas=1, containers=({"name": "web", "image": "web:1"},), **metadata):
    return {
        "apiVersion": "apps/v1",
        "kind": "Deployment",
        "metadata": {"name": "web", "namespace": "default", **metadata},
        "spec": {"replicas": replicas, "template": {"spec": {"containers": list(containers)}}},
    }


def plain(kind, data, **fields):
    return {
        "apiVersion": "v1",
        "kind": kind,
        "metadata": {"name": "a", "namespace": "b"},
        "data": data,
        **fields,
    }


def work(manifest, metadata=None, **spec):
    return {"metadata": metadata or {}, "spec": {"workload": {"manifests": [manifest]}, **spec}}


def sent_to(member):
    return {"work.karmada.io/namespace": f"karmada-es-{member}"}


def test_what_the_member_added_itself_is_no_change():
    containers = [{"name": "web", "image": "web:1", "imagePullPolicy": "Always"}]
    live = deployment(1, containers, uid="1", annotations=sent_to("east")) | {"status": {"replicas": 1}}
    effect = compare("east", [work(deployment())], [live])
    assert (effect, effect.lines()) == (Effect("east"), ["east:", "  nothing changes"])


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
    assert compare("east", [work(saved)], [live]) == Effect("east", rolled_back=[f"{WEB} ({fields})"])


def test_a_secrets_changed_and_added_keys_are_named_without_their_values():
    effect = compare(
        "east", [work(plain("Secret", {"k": "b2xk"}))], [plain("Secret", {"k": "bmV3", "n": "eA=="})]
    )
    assert effect.lines() == ["east:", "  rolled back: Secret b/a (data.k, data.n)"]


def test_a_token_that_the_member_filled_in_is_no_change():
    kind = {"type": "kubernetes.io/service-account-token"}
    live = plain("Secret", {"token": "eA=="}, **kind)
    assert compare("east", [work(plain("Secret", {}, **kind))], [live]) == Effect("east")


def test_a_long_list_of_fields_is_cut():
    saved, live = (plain("ConfigMap", dict.fromkeys("abcde", value)) for value in "12")
    assert compare("east", [work(saved)], [live]).rolled_back == [
        "ConfigMap b/a (data.a, data.b, data.c, data.d, ...)"
    ]


def test_another_version_of_the_api_is_the_same_object():
    live = deployment(annotations=sent_to("east"))
    assert compare("east", [work(deployment() | {"apiVersion": "apps/v1beta2"})], [live]) == Effect("east")


def test_a_missing_object_is_recreated_unless_its_owner_suspended_the_work():
    assert compare("east", [work(deployment(), HELD, suspendDispatching=True)], []).recreated == [WEB]
    assert compare("east", [work(deployment(), suspendDispatching=True)], []) == Effect("east")


def test_a_work_that_was_ending_deletes_only_what_is_still_there():
    assert compare("east", [work(deployment(), ENDING)], [deployment()]) == Effect("east", deleted=[WEB])
    assert compare("east", [work(deployment(), ENDING)], []) == Effect("east")


def test_only_what_was_sent_to_this_member_is_orphaned():
    assert compare("east", [], [deployment(annotations=sent_to("east"))]) == Effect("east", orphaned=[WEB])
    assert compare("east", [], [deployment(annotations=sent_to("west"))]) == Effect("east")
    derived = deployment(annotations=sent_to("east"), ownerReferences=[{"name": "parent"}])
    assert compare("east", [], [derived]) == Effect("east")


def test_a_member_that_could_not_be_seen_is_not_called_unchanged():
    assert Effect("east", unknown="unknown (down)").lines() == ["east:", "  unknown (down)"]


def test_an_unmanaged_object_of_the_same_name_is_left_alone_unless_the_policy_overwrites():
    overwriting = deployment(annotations={"work.karmada.io/conflict-resolution": "overwrite"})
    left, taken = (
        compare("east", [work(obj)], [], has_unmanaged=bool) for obj in (deployment(), overwriting)
    )
    assert left == Effect("east", in_conflict=[WEB])
    assert taken == Effect("east", rolled_back=[f"{WEB} (it overwrites an unmanaged object)"])


@pytest.mark.parametrize("live", [[], [deployment(annotations=sent_to("east"))]], ids=["missing", "running"])
def test_an_object_that_had_no_work_yet_is_listed_and_is_no_orphan(live):
    assert compare("east", [], live, unplaced=[deployment()]) == Effect("east", unplaced=[WEB])
    placed = compare("east", [], live, placed=[deployment()])
    assert (placed.orphaned, len(placed.rolled_back), placed.recreated) == (
        [],
        len(live),
        [] if live else [WEB],
    )
