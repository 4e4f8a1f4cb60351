"""`preview`, on the changes that tests/karmada/test_preview.py recorded, and on files as people write them."""

import gzip
import itertools
import json

import pytest

from fedctl.base.documents import dump_yaml
from fedctl.base.errors import InputError
from fedctl.workloads import overriding
from fedctl.workloads.preview import inputs
from fedctl.workloads.preview.files import manifests_in
from tests.support import placing as make
from tests.support import random_previews as generated
from tests.support.stand_in_federation import StandInFederation, binding_of, member, sent, with_pods, work_of

WEB, KEY = make.deployment("shop", replicas=2), make.secret("shop")
POLICY = make.policy(WEB, make.on("east"))


@pytest.fixture
def saved(tmp_path):
    def save(*objects, text=""):
        (path := tmp_path / "change.yaml").write_bytes((text or dump_yaml(*objects)).encode())
        return path

    return save


@pytest.fixture(scope="module")
def cases():
    return json.loads(gzip.decompress(generated.RECORDING.read_bytes()))


def disagreements(cases, saved):
    for case in cases:
        federation = StandInFederation(case["plane"], case["members"])
        preview = federation.preview(saved(*case["change"]), deletes=case["verb"] == "delete")
        if text := generated.disagreement(preview.as_json(), case, case["happened"]):
            yield f"{case['name']}: {text}"


def test_it_foresees_every_recorded_change(cases, saved):
    assert len(cases) >= 200
    assert list(disagreements(cases, saved)) == []


@pytest.mark.parametrize(
    ("owner", "name", "wrong"),
    [
        (overriding, "_with_images", lambda obj, _: obj),
        (overriding, "_with_words", lambda obj, *_: obj),
        (inputs, "applied", lambda _, manifest, __: manifest),
    ],
    ids=["images", "arguments", "merging"],
)
def test_the_recording_notices_a_wrong_rule(cases, saved, monkeypatch, owner, name, wrong):
    monkeypatch.setattr(owner, name, wrong)
    assert any(disagreements(cases, saved))


@pytest.fixture
def shop():
    """The Deployment and a Secret run on east."""
    in_the_plane, on_east = [member("east", labels={"env": "prod"}), member("west")], []
    for template, count in ((WEB, 2), (KEY, 0)):
        name = template["metadata"]["name"]
        marks = {"propagationpolicy.karmada.io/name": name, "propagationpolicy.karmada.io/namespace": "shop"}
        claimed = template | {"metadata": template["metadata"] | {"annotations": marks}}
        live = sent(template, "east")
        in_the_plane += [claimed, make.policy(template, make.on("east")), work_of(live, "east")]
        in_the_plane.append(binding_of(template, {"east": count}, make.on("east")))
        on_east += with_pods(live) if count else [live]
    namespace = make.namespace_object("shop")
    return StandInFederation([namespace, *in_the_plane], {"east": [namespace, *on_east], "west": [namespace]})


def test_a_mistyped_member_is_named_with_what_it_costs(shop, saved):
    preview = shop.preview(saved(make.policy(WEB, make.on("esat"))))
    assert preview.lines() == [
        "In the control plane: 1 updated.",
        "Warning: PropagationPolicy shop/web: clusterNames has esat, which is not a member; did you mean east?",
        "",
        "Deployment shop/web: east (2) -> no member [the scheduler decides]",
        "  PropagationPolicy shop/web claims it",
        "  no member fits its policy",
        "  LOSS: it is deleted from east, and then runs nowhere",
        "  LOSS: its ready replicas fall from 2 to 0",
        "",
        "1 object affected, 1 with a loss.",
    ]


@pytest.mark.parametrize(
    ("obj", "said"),
    [
        (
            make.policy(WEB, {"clusterAffinity": {"labelSelector": {"matchLabels": {"env": "prd"}}}}),
            "no member matches",
        ),
        (make.policy(WEB, name="other", selecting={"name": "wbe"}), "matches no object; did you mean web?"),
        (make.policy(WEB, name="other", selecting={"apiVersion": "apps/v2"}), "apps/v1"),
        (make.policy(WEB, name="other", priority=9), "PropagationPolicy shop/web has claimed that"),
        (make.policy(WEB, make.on("west"), activationPreference="Lazy"), "it is Lazy"),
        (make.override(WEB, make.replacing("/spec/replicas", 5), member="west"), "it changes nothing"),
        (make.config_map("shop"), "no policy selects it"),
        (make.config_map("shpo"), "has no namespace shpo"),
    ],
)
def test_what_matches_nothing_or_has_no_effect_is_named(shop, saved, obj, said):
    assert said in "\n".join(text for _, text in shop.preview(saved(obj)).findings)


def test_a_selector_for_a_version_that_does_not_exist_hides_no_loss(shop, saved):
    idle = make.policy(WEB, name="other", selecting={"apiVersion": "apps/v2"})
    for objects in itertools.permutations([idle, make.policy(WEB, make.on("esat"))]):
        assert "last-copy" in [loss.kind for _, loss in shop.preview(saved(*objects)).forecast.losses]


@pytest.mark.parametrize(("pod", "is_deleted"), [({}, False), ({"nodeSelector": {"pool": "a"}}, True)])
def test_scaling_to_nothing_deletes_a_workload_that_has_requirements(shop, saved, pod, is_deleted):
    (outcome,) = shop.preview(saved(make.deployment("shop", replicas=0, pod=pod))).forecast.objects
    assert outcome.after == ({} if is_deleted else {"east": 0})


def test_a_sound_change_has_no_warning_and_shows_the_members_manifest(shop, saved):
    change = make.override(WEB, make.replacing("/spec/template/spec/containers/0/image", "app:2"))
    preview = shop.preview(saved(change))
    assert (list(preview.findings), preview.forecast.losses) == ([], [])
    assert "+         image: app:2" in preview.lines()


def test_no_form_shows_a_secrets_value(shop, saved):
    change = make.thing("v1", "Secret", "key", "shop", stringData={"key": "n3w-v4lue"})
    change["metadata"]["annotations"] = {"copy": "n3w-v4lue"}
    preview = shop.preview(saved(change, make.override(KEY, make.replacing("/data/key", "b3ZlcnIxZGU="))))
    for text in (
        "\n".join(preview.lines()),
        preview.markdown(),
        json.dumps(preview.as_json()),
        repr(preview),
    ):
        assert not any(value in text for value in ("n3w-v4lue", "bjN3LXY0bHVl", "czNjcjN0", "b3ZlcnIxZGU"))
    assert "<masked> (changed)" in preview.markdown()


def test_no_text_of_the_users_becomes_markdown_or_overflows_a_comment(shop, saved):
    notes = make.config_map("shop") | {"data": {"a": "```\n@everyone\n" * 20_000}}
    text = shop.preview(saved(notes, make.policy(notes, make.on("east"), name="notes"))).markdown()
    assert len(text) < 65_536
    assert [line for line in text.splitlines() if line.startswith("`")] == ["````diff", "````"]


@pytest.mark.parametrize(
    ("old", "new", "said"),
    [
        ("clusterNames", "clusterName", "unknown field; did you mean 'clusterNames'?"),
        ("- east", "- no", "put a number, true, false, yes or no in quotes"),
        ("kind: PropagationPolicy", "kind: PropogationPolicy", "did you mean 'PropagationPolicy'?"),
        ("karmada.io/v1alpha1", "karmada.io/v1", "it has PropagationPolicy in policy.karmada.io/v1alpha1"),
        ("spec:", "spec:\n  preemption: Allways", "Always"),
        ("spec:", "spec:\n  placement: {}", "placement"),
        ("metadata:\n  name: web", "metadata:", "metadata.name: this is required"),
    ],
)
def test_a_wrong_file_is_refused_with_its_line(shop, saved, old, new, said):
    with pytest.raises(InputError, match=r"change\.yaml, line \d") as raised:
        shop.preview(saved(text=dump_yaml(POLICY).replace(old, new)))
    assert said in str(raised.value)


@pytest.mark.parametrize(
    "as_saved",
    [
        lambda text: "\ufeff" + text.replace("\n", "\r\n"),
        lambda text: f"# A comment\n---\n---\n{text}---\n",
        lambda _: json.dumps({"apiVersion": "v1", "kind": "List", "items": [POLICY]}, indent="\t"),
    ],
    ids=["windows", "empty-documents", "list"],
)
def test_a_file_is_read_however_it_was_saved(saved, as_saved):
    path = saved(text=as_saved(dump_yaml(POLICY)))
    assert [manifest.obj for manifest in manifests_in([str(path)], is_recursive=False)] == [POLICY]


def test_values_are_read_as_kubectl_reads_them(saved):
    (manifest,) = manifests_in(
        [str(saved(text=dump_yaml(KEY) + "values: [2.0, 1.5, 1e3, y, 'y', 0o17]"))], is_recursive=False
    )
    assert json.dumps(manifest.obj["values"]) == '[2, 1.5, 1000, true, "y", 15]'


def test_a_directory_is_read_as_kubectl_reads_it(tmp_path):
    (tmp_path / "inner").mkdir()
    for name, obj in {"a.yml": POLICY, "b.json": KEY, "README.md": WEB, "inner/c.yaml": WEB}.items():
        (tmp_path / name).write_text(json.dumps(obj))
    for is_recursive, expected in ((False, [POLICY, KEY]), (True, [POLICY, KEY, WEB])):
        assert [found.obj for found in manifests_in([str(tmp_path)], is_recursive=is_recursive)] == expected
