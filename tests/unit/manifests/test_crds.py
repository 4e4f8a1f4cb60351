import hashlib
import json

import pytest
import yaml

from fedctl.base.errors import FedctlError, InputError
from fedctl.base.objects import name_of
from fedctl.manifests import crds
from fedctl.manifests.crd_format import expand


def containers(value):
    if isinstance(value, dict | list):
        yield id(value)
        for entry in value.values() if isinstance(value, dict) else value:
            yield from containers(entry)


def test_bundled_crds_share_no_object_within_or_between_calls():
    twice = [crds.bundled(), crds.bundled()]
    identities = list(containers(twice))
    assert len(identities) == len(set(identities))


def test_the_crds_of_v1_18_are_those_of_release_0_1_0():
    """Even a reworded description would make `status` fail on every control plane that it installed."""
    text = json.dumps(crds.bundled((1, 18)), sort_keys=True)
    released = "0e7b5fa3d668843a1d7d1b41b7bdeb9ad4ebdf4a0e8dc33a21c7ca4a11c8e55f"
    assert hashlib.sha256(text.encode()).hexdigest() == released


def test_conversion_goes_on_copies_of_the_crds_with_several_versions():
    plain = crds.bundled()
    converted = crds.with_conversion(plain, "https://webhook.example/convert", "PEM")
    assert [name_of(crd) for crd in converted if "conversion" in crd["spec"]] == [
        name_of(crd) for crd in plain if len(crd["spec"]["versions"]) > 1
    ]
    assert not any("conversion" in crd["spec"] for crd in plain)
    assert set(containers(plain)).isdisjoint(containers(converted))


def test_a_wheel_has_its_crds_beside_the_module(tmp_path, monkeypatch):
    expected = crds.bundled()
    (tmp_path / "bundled_crds").symlink_to(crds.bundled_directory())
    monkeypatch.setattr(crds, "__file__", str(tmp_path / "crds.py"))
    assert crds.bundled_directory() == tmp_path / "bundled_crds"
    assert crds.bundled() == expected


def test_an_installation_without_its_crds_says_so(tmp_path, monkeypatch):
    monkeypatch.setattr(crds, "__file__", str(tmp_path / "fedctl" / "manifests" / "crds.py"))
    with pytest.raises(FedctlError, match="own CRDs are missing"):
        crds.bundled()


def schema_of(types):
    resource = {"names": {"plural": "things"}, "versions": [{"name": "v1", "schema": {"$ref": "Top"}}]}
    document = {"group": "example.com", "resources": [resource], "types": yaml.safe_load(types)}
    (crd,) = expand([("api.yaml", document)])
    return crd["spec"]["versions"][0]["schema"]["openAPIV3Schema"]


def test_keys_beside_a_ref_add_fields_and_replace_the_rest():
    assert schema_of("""
        Base: {description: old, required: [z], properties: {z: {items: {type: string}}}}
        Top: {$ref: Base, description: new, required: [items], properties: {items: {type: integer}}}
    """) == {
        "type": "object",
        "description": "new",
        "required": ["items", "z"],
        "properties": {"z": {"type": "array", "items": {"type": "string"}}, "items": {"type": "integer"}},
    }


def chain(length, link):
    links = [f"T{n}: {link.replace('NEXT', f'{{$ref: T{n + 1}}}')}" for n in range(length)]
    return "\n".join(["Top: {$ref: T0}", *links, f"T{length}: {{type: string}}"])


@pytest.mark.parametrize(
    ("types", "message"),
    [
        ("Top: {$ref: Typo}", "no file defines the type Typo, used by Top"),
        ("{Top: {items: {$ref: A}}, A: {$ref: Top}}", "contains itself: Top > A > Top"),
        ("Top: {properties: [a]}", "not in the compact format"),
        ("Top: text", "not in the compact format"),
        ("[Top]", "must map names to schemas"),
        pytest.param(chain(30, "{properties: {a: NEXT, b: NEXT}}"), "expand to more than", id="doubling"),
        pytest.param(chain(500, "NEXT"), "nested deeper", id="deep"),
    ],
)
def test_a_faulty_type_is_explained(types, message):
    with pytest.raises(InputError, match=f"^api.yaml: .*{message}"):
        schema_of(types)


def test_a_type_is_defined_once():
    with pytest.raises(InputError, match=r"b\.yaml: already defined in another file: A"):
        expand([("a.yaml", {"types": {"A": {}}}), ("b.yaml", {"types": {"A": {}}})])


def test_a_resource_needs_its_versions():
    with pytest.raises(InputError, match="lacks the key 'versions'"):
        expand([("a.yaml", {"group": "example.com", "resources": [{}]})])
