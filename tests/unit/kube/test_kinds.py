from types import SimpleNamespace

import pytest

from fedctl.kube.errors import ApiError
from fedctl.kube.kinds import Kinds, UnknownKindError


def resource(plural, kind, *short_names, categories=None):
    return {
        "name": plural,
        "kind": kind,
        "namespaced": True,
        "shortNames": short_names,
        "categories": categories,
    }


ANSWERS_OF_1_26 = {
    "/api": {"versions": ["v1"]},
    "/apis": {
        "groups": [
            {
                "versions": [
                    {"groupVersion": name} for name in ("down.test/v1", "farm.test/v2", "farm.test/v1")
                ]
            }
        ]
    },
    "/api/v1": {
        "resources": [
            resource("services/status", "Service"),
            resource("services", "Service", "svc", "geese", categories=["all"]),
        ]
    },
    "/apis/farm.test/v2": {
        "resources": [resource("geese", "Goose", "gs", categories=["all"]), resource("services", "Service")]
    },
    "/apis/farm.test/v1": {"resources": [resource("geese", "Goose", "gs", categories=["all"])]},
}


@pytest.fixture(scope="module")
def kinds():
    def request(_, path, **__):
        if path not in ANSWERS_OF_1_26:
            raise ApiError(503, "ServiceUnavailable", "")
        return SimpleNamespace(json=lambda: ANSWERS_OF_1_26[path])

    return Kinds.of(SimpleNamespace(request=request))


@pytest.mark.parametrize(
    ("word", "path"),
    [
        ("svc", "/api/v1/services"),
        ("Service", "/api/v1/services"),
        ("services.farm.test", "/apis/farm.test/v2/services"),
        ("geese", "/apis/farm.test/v2/geese"),
        ("gs.v1.farm.test", "/apis/farm.test/v1/geese"),
    ],
)
def test_a_word_means_what_it_means_to_kubectl(kinds, word, path):
    assert kinds.named(word).path() == path


def test_a_category_has_each_kind_once(kinds):
    assert [kind[:2] for kind in kinds.named_or_in_category("all")] == [
        ("v1", "Service"),
        ("farm.test/v2", "Goose"),
    ]
    with pytest.raises(UnknownKindError, match="did you mean 'geese'"):
        kinds.named_or_in_category("gese")
