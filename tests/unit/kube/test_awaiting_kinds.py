"""The wait for a new CRD, against a stand-in API server."""

import pytest

from fedctl.init.phases.crds import await_served
from fedctl.kube.errors import WaitTimeoutError
from tests.unit.kube.stand_ins import answer, refuse

MICE = {
    "apiVersion": "apiextensions.k8s.io/v1",
    "kind": "CustomResourceDefinition",
    "metadata": {"name": "mice.zoo.test"},
    "spec": {
        "group": "zoo.test",
        "names": {"plural": "mice"},
        "versions": [
            {"name": "v1", "served": True, "storage": False},
            {"name": "v2", "served": True, "storage": True},
        ],
    },
}


def serving(*plurals):
    return answer({"resources": [{"name": plural} for plural in plurals]})


def test_a_kind_is_listed_in_its_stored_version_once_discovery_shows_it(api, cluster):
    api.script = [refuse(404), serving("dodos"), serving("dodos", "mice"), answer({"items": []})]
    await_served(cluster, MICE, 5)
    assert [seen.path for seen in api.seen] == [*["/apis/zoo.test/v2"] * 3, "/apis/zoo.test/v2/mice"]


def test_a_kind_that_discovery_never_shows_is_named(api, cluster):
    api.script = [serving("dodos")]
    with pytest.raises(WaitTimeoutError, match=r"mice\.zoo\.test to be established"):
        await_served(cluster, MICE, 0.2)
